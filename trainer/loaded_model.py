"""Loads an exported model together with its model card."""

from exobeam import storage
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.served_model import ServedModel


class LoadedModel(ServedModel):
    def __init__(self, path: str) -> None:
        self.card = read_card(storage.join(path, CARD_IN_EXPORT))
        super().__init__(path)
