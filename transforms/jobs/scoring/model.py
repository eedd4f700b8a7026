"""Finds and loads a model, and checks settings and data against its card before TensorFlow is loaded."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.earlier_releases import products_for_model
from exobeam.configs.inputs import COLUMNS_OF_OWN_TABLES
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.model_card import CARD_IN_EXPORT, ModelCard, read_card
from exobeam.configs.model_layout import ONNX_FILE, find_export, is_built_in, model_path
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.configs.processing import ProcessingSettings
from exobeam.configs.views import ViewSettings
from exobeam.errors import InputError
from exobeam.served_model import PortableModel, ServedModel
from exobeam.text import plural
from exobeam.user_code import search_path

_log = logging.getLogger(__name__)

# Jobs that score or vet apply these overrides, so that no event is left out for its label or its split.
KEEP_EVERY_EVENT = {
    "events.include_unlabelled": True,
    "events.any_label": True,
    "events.drop_positives_without_transit": False,
    "injection": {"per_star": 0, "false_alarms_per_star": 0},
    "split": {"method": "star", "train_ids": [], "val_ids": [], "test_ids": []},
}


def find_scoring_model(model_dir: storage.PathLike | None, exporter: str = "final") -> tuple[str, ModelCard]:
    """Returns the export path and the card of a model of events or of stars; the built-in one for None."""
    export = find_export(model_path(model_dir), exporter)
    card = read_card(storage.join(export, CARD_IN_EXPORT))
    if card.inputs.kind.reads != "events":
        raise InputError(
            f"{export} models whole light curves, and does not score events: use `exobeam evaluate`"
        )
    return export, card


def find_event_model(model_dir: storage.PathLike | None, exporter: str = "final") -> tuple[str, ModelCard]:
    export, card = find_scoring_model(model_dir, exporter)
    if card.inputs.of_stars:
        raise InputError(
            f"{export} classifies stars, and does not score events: use `exobeam predict --stars`"
        )
    return export, card


def load_model(export: str) -> ServedModel | PortableModel:
    """Loads an export. The built-in model needs no TensorFlow and, as it never changes, is kept."""
    return _load_once(storage.join(export, ONNX_FILE)) if is_built_in(export) else ServedModel(export)


_load_once = cache(PortableModel)


def model_settings(
    model_dir: storage.PathLike | None = None, config: Config = None, *, exporter: str = "final"
) -> Settings:
    """Returns the settings that prepare light curves exactly as a model's training data were prepared.

    Give them to `ReadStars` in a chain that ends in `ScoreExamples`. They keep every event, whatever its
    label.

    Args:
        model_dir: a model's folder, or one export. The default is the built-in model.
        config: a preset's name, a file or `Settings` that says how to read the table and where to run.
            It cannot change the preprocessing. None means the default settings.
        exporter: the name of the exporter whose newest export is used.

    Returns:
        `config` as `Settings`, with the model's preprocessing in place of its own.

    Raises:
        InputError: the folder has no such export, the model does not score events, or a plug-in is
            missing or is not the source that the model was trained with.
        SettingsError: `config` is not valid.

    Example:
        >>> stars = pipeline | ReadStars(events="tces.csv", data_dir="kepler", config=model_settings("model"))
    """
    _, card = find_scoring_model(model_dir, exporter)
    return settings_for_card(card, load_settings(config))


def settings_for_card(card: ModelCard, settings: Settings) -> Settings:
    """Returns `settings` with the model's own preprocessing, and with every event kept whatever its label."""
    # Overrides are merged in, so without this reset a custom view that the model lacks would stay.
    reset = {"sets": {}, "processing": ProcessingSettings(), "views": ViewSettings()}
    merged = load_settings(settings.model_copy(update=reset), card.preprocessing | KEEP_EVERY_EVENT)

    products = products_for_model(merged.light_curves.products, settings.light_curves.products)
    overrides: dict[str, object] = {"light_curves.products": products}
    # These describe the user's files at hand, not how they are prepared.
    for name in ("csv_time_system", *COLUMNS_OF_OWN_TABLES):
        if value := getattr(settings.light_curves, name):
            overrides[f"light_curves.{name}"] = value
    plug_in_folders = [
        record.folder for record in card.plug_ins.values() if record.folder not in ("", *search_path())
    ]
    if plug_in_folders and not merged.paths.code_dir:
        overrides["paths.code_dir"] = plug_in_folders[0]
    merged = load_settings(merged, overrides)
    load_plug_ins(merged, card.plug_ins)
    return merged


def check_inputs(card: ModelCard, features: Mapping[str, FeatureSpec], source: str) -> None:
    """Raises if `source` lacks a view that the model reads, and warns if it lacks a scalar."""
    require_views(card, features, source)
    warn_of_absent_scalars(card, features, source)


def require_views(card: ModelCard, features: Mapping[str, FeatureSpec], source: str) -> None:
    for name, shape in card.inputs.views.items():
        if name not in features:
            raise InputError(f"the model reads the view {name}, which {source} does not give")
        if math.prod(features[name].shape) != math.prod(shape):
            raise InputError(
                f"the model reads {math.prod(shape)} bins of {name}, and {source} gives "
                f"{math.prod(features[name].shape)}"
            )


def warn_of_absent_scalars(card: ModelCard, features: Mapping[str, FeatureSpec], source: str) -> None:
    absent = [
        name for name, spellings in card.inputs.scalars.items() if not features.keys() & {name, *spellings}
    ]
    if absent:
        hint = ""
        if card.user_steps:
            hint = f" If {' or '.join(card.user_steps)} made it, score in a pipeline with that step."
        _log.warning(
            "%s does not give %s, which the model reads: its scores will be poorer.%s",
            source,
            ", ".join(absent),
            hint,
        )


def warn_of_user_steps(card: ModelCard, applied: Sequence[str] = ()) -> None:
    """Warns if the model's training data went through steps of the user's, and none is `applied` here.

    A model's card holds only the names of such steps, so exobeam cannot run them itself.
    """
    # Release 2 recorded Beam's Reshuffle as a user's step.
    steps = [step for step in card.user_steps if step != "Reshuffle"]
    if steps and not applied:
        _log.warning(
            "The model's training data went through %s, which is not applied here. If that changed the "
            "data, score in a pipeline with the same step, or make it a plug-in.",
            " and ".join(steps),
        )


def outside_training(card: ModelCard, mission: str, inputs: Mapping[str, Any]) -> str:
    """Describes how an event's mission or inputs lie outside the training data; empty if they do not."""
    remarks = [f"mission {mission}"] if mission and card.missions and mission not in card.missions else []
    for name, (low, high) in card.ranges.items():
        # A little beyond the range is to be expected of new data.
        if name in inputs and (inputs[name] < low - abs(low) / 2 or inputs[name] > high + abs(high) / 2):
            remarks.append(f"{name} {float(inputs[name]):.3g} (trained on {low:.3g} to {high:.3g})")
    return "; ".join(remarks)


def warn_of_events_outside_training(remarks: Iterable[str]) -> None:
    """Warns once about events unlike the training data, given each scored event's `outside_training`."""
    if non_empty := sorted(filter(None, remarks)):
        _log.warning(
            "The score may mislead for %s unlike what the model was trained on, such as: %s",
            plural(len(non_empty), "event"),
            non_empty[0],
        )
