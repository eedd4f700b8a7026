"""What scoring needs to know about a model, read without TensorFlow."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.model_card import CARD_IN_EXPORT, ModelCard, read_card
from exobeam.configs.model_layout import find_export, model_path
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.configs.processing import ProcessingSettings
from exobeam.configs.views import ViewSettings
from exobeam.errors import InputError
from exobeam.text import plural
from exobeam.user_code import search_path

_log = logging.getLogger(__name__)

# Overrides for a job that judges events, so that no label and no split leaves one out.
EVERY_EVENT = {
    "events.include_unlabelled": True,
    "events.any_label": True,
    "events.drop_positives_without_transit": False,
    "injection": {"per_star": 0, "false_alarms_per_star": 0},
    "split": {"method": "star", "train_ids": [], "val_ids": [], "test_ids": []},
}


def event_model(model_dir: storage.PathLike | None, exporter: str = "final") -> tuple[str, ModelCard]:
    """An export's path and its card. With no folder, they are the built-in model's."""
    export = find_export(model_path(model_dir), exporter)
    card = read_card(storage.join(export, CARD_IN_EXPORT))
    if card.inputs.kind.reads != "events":
        raise InputError(
            f"{export} models whole light curves, and does not score events: use `exobeam evaluate`"
        )
    return export, card


def model_settings(
    model_dir: storage.PathLike | None = None, config: Config = None, *, exporter: str = "final"
) -> Settings:
    """The settings that prepare light curves as a model's training data were prepared.

    Args:
        model_dir: a model's folder, or one export; the built-in model unless given.
        config: says how to read the table and where to run; it cannot change the preprocessing.

    Raises:
        InputError: a plug-in is missing, or is not the source that the model was trained with.
    """
    return settings_for(event_model(model_dir, exporter)[1], load_settings(config))


def settings_for(card: ModelCard, settings: Settings) -> Settings:
    """`settings` with the model's own preprocessing. Every event is scored, whatever its label."""
    # Overrides merge, so a custom view that the model does not have would otherwise stay.
    reset = {"sets": {}, "processing": ProcessingSettings(), "views": ViewSettings()}
    merged = load_settings(settings.model_copy(update=reset), card.preprocessing | EVERY_EVENT)

    # A reader for files that the model never saw changes nothing about those that it did.
    readers = [name for name in settings.light_curves.products if ":" in name]
    found: dict[str, object] = {
        "light_curves.products": [*dict.fromkeys([*merged.light_curves.products, *readers])]
    }
    # This describes the files at hand, and not how the model wants them prepared.
    if settings.light_curves.csv_time_system:
        found["light_curves.csv_time_system"] = settings.light_curves.csv_time_system
    folders = [record.folder for record in card.plug_ins.values() if record.folder not in search_path()]
    if folders and not merged.paths.code_dir:
        found["paths.code_dir"] = folders[0]
    merged = load_settings(merged, found)
    load_plug_ins(merged, card.plug_ins)
    return merged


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
        hint = (
            f" If {' or '.join(card.user_steps)} made it, score in a pipeline with that step."
            if card.user_steps
            else ""
        )
        _log.warning(
            "%s does not give %s, which the model reads: its scores will be poorer.%s",
            source,
            ", ".join(absent),
            hint,
        )


def warn_of_user_steps(card: ModelCard, applied: Sequence[str] = ()) -> None:
    """A model's card names the user's own steps that its training data went through, and cannot run them."""
    if card.user_steps and not applied:
        _log.warning(
            "The model's training data went through %s, which is not applied here. If that changed the "
            "data, score in a pipeline with the same step, or make it a plug-in.",
            " and ".join(card.user_steps),
        )


def outside_training(card: ModelCard, mission: str, inputs: Mapping[str, Any]) -> str:
    """How one event is unlike anything that the model was trained on; empty if it is not."""
    remarks = [f"mission {mission}"] if mission and card.missions and mission not in card.missions else []
    for name, (low, high) in card.ranges.items():
        # A little beyond the range is to be expected of new data.
        if name in inputs and (inputs[name] < low - abs(low) / 2 or inputs[name] > high + abs(high) / 2):
            remarks.append(f"{name} {float(inputs[name]):.3g} (trained on {low:.3g} to {high:.3g})")
    return "; ".join(remarks)


def warn_of_outsiders(remarks: Iterable[str]) -> None:
    """`remarks` are each scored event's `outside_training`."""
    if said := sorted(filter(None, remarks)):
        _log.warning(
            "The score may mislead for %s unlike what the model was trained on, such as: %s",
            plural(len(said), "event"),
            said[0],
        )
