"""Light curves to sharded TFRecords to a trained planet classifier.

Each command is a function here, and so is the notebook API. They are imported on first use, because
Beam and TensorFlow take seconds to load.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Settings": "configs",
    "load_settings": "configs",
    "convert": "pipelines.convert",
    "download": "pipelines.download",
    "inspect": "pipelines.inspect",
    "predict": "pipelines.predict",
    "predict_event": "pipelines.predict.one_event",
    "prepare": "pipelines.prepare",
    "report": "pipelines.report",
    "run": "pipelines.batch",
    "rollback": "pipelines.batch.promotion",
    "search": "pipelines.search",
    "sequences": "pipelines.sequences",
    "simulate": "pipelines.simulate",
    "status": "pipelines.batch.status",
    "validate": "pipelines.validate",
    "cross_validate": "trainer.cross_validation",
    "evaluate": "trainer.evaluation",
    "follow_checkpoints": "trainer.training",
    "train": "trainer.training",
    "tune": "trainer.tuning",
    "detrend": "notebook",
    "periodogram": "notebook",
    "score": "notebook",
    "views": "notebook",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("exobeam.version").versions()["exobeam"]
    if name not in _MODULES:
        raise AttributeError(f"module 'exobeam' has no attribute {name!r}")
    return getattr(import_module(f"exobeam.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
