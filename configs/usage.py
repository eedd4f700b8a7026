"""Which settings each command reads, so that a `--set` that changes nothing can be pointed out."""

import logging
from collections.abc import Iterable

from exobeam.configs.settings import TRAINER_SECTIONS

_log = logging.getLogger(__name__)

_TABLE = ("events", "validation", "labels", "limits")
_STARS = (*_TABLE, "paths", "light_curves", "output", "dataflow")
_TRAINING = (*TRAINER_SECTIONS, "paths.code_dir")
_DRAWN = ("per_star", "period_days", "depth_ppm", "seed")
PREPROCESSING = ("light_curves", "processing", "views")

# A command that is not here, such as `run`, may read any setting.
_READ_BY = {
    "prepare": (*_STARS, "processing", "views", "split", "sets", "injection"),
    "sequences": (*_STARS, "processing", "split", "sequences"),
    "search": (*_STARS, "processing", "search", "split.seed"),
    "completeness": (*_STARS, "processing", "search", "completeness", *(f"injection.{x}" for x in _DRAWN)),
    "vet": (*_STARS, "processing", "search.stellar_density", "vetting"),
    "find": (*_STARS, "processing", "search", "vetting", "report"),
    # The model brings its own preprocessing.
    "predict": (
        *(*_TABLE, "paths", "output", "dataflow", "light_curves.segments", "light_curves.products"),
        *("light_curves.csv_time_system", "light_curves.csv_flux_unit", "light_curves.injected_group"),
        *("light_curves.scramble_type", "light_curves.invert_light_curves"),
    ),
    "report": (*_TABLE, *PREPROCESSING, "paths", "report", "search", "vetting"),
    "simulate": ("simulation",),
    "validate": (*_TABLE, "paths.events", "light_curves"),
    "download": (*_TABLE, "paths", "light_curves", "download", "split"),
    "inspect": (*_TABLE, "paths.code_dir", "light_curves"),
    "convert": ("labels", "output", "split.seed"),
    "train": _TRAINING,
    "cross-validate": (*_TRAINING, "split.seed"),
    "tune": (*_TRAINING, "tuning"),
    "evaluate": ("labels", "evaluation"),
    "status": ("job",),
}


def warn_of_unread(command: str, overrides: Iterable[str], also_read: Iterable[str] = ()) -> None:
    """Warn of each `dotted.key=value` that the command will not read."""
    read = [f"{key}." for key in (*_READ_BY.get(command, ()), *also_read)]
    for key in (override.partition("=")[0].strip() for override in overrides if command in _READ_BY):
        if any(f"{key}.".startswith(x) or x.startswith(f"{key}.") for x in read):
            continue
        remark = ""
        if command in ("prepare", "sequences") and key.partition(".")[0] in TRAINER_SECTIONS:
            remark = " It is only stored with the dataset, as a default for `exobeam train`."
        elif command in ("predict", "train") and key.partition(".")[0] in PREPROCESSING:
            remark = " A model keeps the preprocessing of its training data."
        _log.warning("`exobeam %s` does not use %s.%s", command, key, remark)
