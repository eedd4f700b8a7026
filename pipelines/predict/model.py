"""What scoring needs to know about a model, read without TensorFlow."""

import logging
import math
from collections.abc import Mapping

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.model_card import CARD_IN_EXPORT, ModelCard, read_card
from exobeam.configs.model_layout import find_export
from exobeam.errors import InputError

_log = logging.getLogger(__name__)


def event_model(model_dir: storage.PathLike, exporter: str = "final") -> tuple[str, ModelCard]:
    """An export's path and its card."""
    export = find_export(storage.canonical(model_dir), exporter)
    card = read_card(storage.join(export, CARD_IN_EXPORT))
    if card.inputs.task == "sequence":
        raise InputError(
            f"{export} models whole light curves, and does not score events: use `exobeam evaluate`"
        )
    return export, card


def settings_for(card: ModelCard, settings: Settings) -> Settings:
    """`settings` with the model's own preprocessing. Every event is scored, whatever its label."""
    fixed = {
        "events.include_unlabelled": True,
        "events.any_label": True,
        "injection.per_star": 0,
        "split": {"method": "star", "train_ids": [], "val_ids": [], "test_ids": []},
    }
    return load_settings(settings.model_copy(update={"sets": {}}), card.preprocessing | fixed)


def check_inputs(card: ModelCard, features: Mapping[str, FeatureSpec], source: str) -> None:
    """Refuse data that lack a view, and warn of scalars that will count as missing."""
    for name, shape in card.inputs.views.items():
        if name not in features:
            raise InputError(f"the model reads the view {name}, which {source} does not give")
        if math.prod(features[name].shape) != math.prod(shape):
            raise InputError(
                f"the model reads {math.prod(shape)} bins of {name}, and {source} gives "
                f"{math.prod(features[name].shape)}"
            )
    absent = [
        name for name, spellings in card.inputs.scalars.items() if not features.keys() & {name, *spellings}
    ]
    if absent:
        _log.warning(
            "%s lacks %s, which the model reads: its scores will be poorer.", source, ", ".join(absent)
        )
