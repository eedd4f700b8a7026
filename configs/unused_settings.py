"""Lists the settings that each command reads, in order to warn of a `--set` that has no effect."""

import logging
from collections.abc import Iterable

from exobeam.configs.settings import TRAINER_SECTIONS

_log = logging.getLogger(__name__)

_FOR_TABLES = ("events", "validation", "labels", "limits")
_FOR_PIPELINES = (*_FOR_TABLES, "paths", "light_curves", "output", "dataflow")
_FOR_TRAINING = (*TRAINER_SECTIONS, "paths.code_dir")
_FOR_INJECTED_PLANETS = (
    "injection.per_star",
    "injection.period_days",
    "injection.depth_ppm",
    "injection.seed",
)
PREPROCESSING = ("light_curves", "processing", "views", "sequences")

# The sections and dotted keys that each command reads. A command that is not here, such as `run`, reads any.
_READ_BY = {
    "prepare": (*_FOR_PIPELINES, "processing", "views", "split", "sets", "injection"),
    "sequences": (*_FOR_PIPELINES, "processing", "split", "sequences"),
    "search": (*_FOR_PIPELINES, "processing", "search", "split.seed"),
    "completeness": (
        *_FOR_PIPELINES,
        "processing",
        "search",
        "vetting",
        "completeness",
        *_FOR_INJECTED_PLANETS,
    ),
    "vet": (*_FOR_PIPELINES, "processing", "search.stellar_density", "vetting"),
    "find": (*_FOR_PIPELINES, "processing", "search", "vetting", "report"),
    # `predict` takes the preprocessing settings from the model.
    "predict": (
        *(*_FOR_TABLES, "paths", "output", "dataflow", "light_curves.segments", "light_curves.products"),
        *("light_curves.csv_time_system", "light_curves.csv_flux_unit", "light_curves.injected_group"),
        *("light_curves.scramble_type", "light_curves.invert_light_curves"),
    ),
    "report": (*_FOR_TABLES, *PREPROCESSING, "paths", "report", "search", "vetting"),
    "follow-up": (*_FOR_TABLES, "paths", "light_curves", "processing"),
    "simulate": ("simulation",),
    "validate": (*_FOR_TABLES, "paths.events", "light_curves"),
    "download": (*_FOR_TABLES, "paths", "light_curves", "download", "split"),
    "inspect": (*_FOR_TABLES, "paths.code_dir", "light_curves"),
    "convert": ("labels", "output", "split.seed"),
    "train": _FOR_TRAINING,
    "cross-validate": (*_FOR_TRAINING, "split.seed"),
    "tune": (*_FOR_TRAINING, "tuning"),
    "evaluate": ("records", "labels", "evaluation"),
    "status": ("job",),
}


def warn_of_unused_overrides(command: str, overrides: Iterable[str], also_read: Iterable[str] = ()) -> None:
    """Warns of each `dotted.key=value` that is neither among the command's settings nor in `also_read`."""
    if command not in _READ_BY:
        return
    read_keys = (*_READ_BY[command], *also_read)
    for override in overrides:
        key = override.partition("=")[0].strip()
        if any(_overlap(key, read_key) for read_key in read_keys):
            continue
        section = key.partition(".")[0]
        remark = ""
        if command in ("prepare", "sequences") and section in TRAINER_SECTIONS:
            remark = " It is only stored with the dataset, as a default for `exobeam train`."
        elif command in ("predict", "train") and section in PREPROCESSING:
            remark = " A model keeps the preprocessing of its training data."
        _log.warning("`exobeam %s` does not use %s.%s", command, key, remark)


def _overlap(first: str, second: str) -> bool:
    """Whether two dotted keys are the same, or one is inside the other."""
    return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")
