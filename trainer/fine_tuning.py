"""Starting a training from another model's weights."""

import logging
from dataclasses import dataclass
from typing import Any

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model import ModelSettings
from exobeam.configs.model_card import CARD, ModelCard, Schema, read_card
from exobeam.configs.preparation import check_preparation
from exobeam.configs.settings import differences
from exobeam.configs.tasks import TASKS
from exobeam.errors import InputError
from exobeam.trainer import checkpoints
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.discovery import Sample
from exobeam.trainer.model_folder import open_model_folder
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.variable_names import model_variables

_log = logging.getLogger(__name__)
# These settings of `model` change no weight's shape or meaning, so a fine-tuning may have its own.
_FREE = ("calibrate", "augmentation")


@dataclass(frozen=True)
class StartingModel:
    """The model that `training.start_from` names."""

    folder: str
    card: ModelCard

    @classmethod
    def of(cls, settings: Settings) -> "StartingModel | None":
        if settings.training.start_from is None:
            return None
        folder = layout.model_in_use(layout.model_path(settings.training.start_from))
        if not storage.list_folder(storage.join(folder, layout.CHECKPOINTS)).files:
            raise InputError(
                f"cannot start from {folder}: give a model's whole folder, which has checkpoints, or "
                f"`built-in`"
            )
        card = read_card(storage.join(folder, CARD))
        if card.inputs.kind.reads != TASKS[settings.task.type].reads:
            raise InputError(f"cannot start from {folder}, which reads {card.inputs.kind.reads}")
        return cls(folder, card)

    def applied_to(self, settings: Settings) -> Settings:
        """`settings` with this model's network, and with its preprocessing for shards that state none."""
        own = load_settings(storage.join(self.folder, CONFIG)).model
        model = own.model_copy(update={name: getattr(settings.model, name) for name in _FREE})
        changes = differences(settings.model.model_dump(mode="json"), model.model_dump(mode="json"))
        if changes and settings.model != ModelSettings():
            _log.warning(
                "The network is that of %s, so settings of `model` give way: %s", self.folder, changes[0]
            )
        return load_settings(settings.model_copy(update={"model": model}), self.card.preprocessing)

    def schema_for(self, sample: Sample, settings: Settings) -> Schema:
        """Its own inputs, for the task of `settings`. A scalar that the data lack counts as missing."""
        config = "built-in" if layout.is_built_in(self.folder) else storage.join(self.folder, CONFIG)
        for one in sample.data.sets:
            check_preparation(one, self.card, remedy=f"Prepare it with --config {config}.")
        inputs = self.card.inputs
        if absent := [name for name, spellings in inputs.scalars.items() if not sample.present(spellings)]:
            _log.warning("%s lacks %s, which will count as missing.", sample.data, ", ".join(absent))
        return Schema(
            task=settings.task.type, views=inputs.views, scalars=inputs.scalars, target=settings.task.target
        )

    def stars(self) -> list[str]:
        path = storage.join(self.folder, layout.TRAIN_STARS)
        return storage.read_bytes(path).decode().split() if storage.exists(path) else []

    def load_into(self, learner: Learner, data: TrainingData) -> None:
        """Give `learner` these weights.

        If it has other outputs, its last layer and its trees start afresh.
        """
        with open_model_folder(self.folder) as folder:
            path = checkpoints.list_checkpoints(folder.checkpoints)[-1]
            stored: dict[str, Any] = checkpoints.load_checkpoint(path, ("model",))[1]["model"]
        variables, same_outputs = (
            model_variables(learner),
            _outputs(self.card.inputs) == _outputs(learner.schema),
        )
        stored = checkpoints.by_name(variables, stored)
        if not same_outputs:
            # In a network of the user's own, the last layer is told only by its other shape.
            fresh = [
                x
                for x in variables
                if "head.logits" in x or x not in stored or stored[x].shape != tuple(variables[x].shape)
            ]
            stored |= {name: variables[name].numpy() for name in fresh}
        checkpoints.assign(variables, stored, self.folder)
        learner.adapt_to(data, same_outputs=same_outputs)


def _outputs(schema: Schema) -> object:
    """What a model's outputs mean. Two classes are negative and positive, whatever their labels."""
    is_plain = schema.task == "binary" and len(schema.classes) == 2
    return schema.task, schema.target, () if is_plain else schema.classes
