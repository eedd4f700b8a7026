"""Turns light curves into sharded TFRecords, trains classifiers on them, and finds planet candidates.

Every command is available here as a function, and so are the functions for one light curve in a notebook.
They are imported on first use, because Beam and TensorFlow take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from exobeam import errors as errors

if TYPE_CHECKING:  # For editors and type checkers.
    from exobeam.configs import Settings as Settings
    from exobeam.configs import load_settings as load_settings
    from exobeam.notebook import detrend as detrend
    from exobeam.notebook import find_transits as find_transits
    from exobeam.notebook import periodogram as periodogram
    from exobeam.notebook import score as score
    from exobeam.notebook import vet_event as vet_event
    from exobeam.notebook import views as views
    from exobeam.notebook_pixels import difference_image as difference_image
    from exobeam.pipelines.batch import run as run
    from exobeam.pipelines.batch.promotion import rollback as rollback
    from exobeam.pipelines.batch.status import status as status
    from exobeam.pipelines.completeness import completeness as completeness
    from exobeam.pipelines.convert import convert as convert
    from exobeam.pipelines.download import download as download
    from exobeam.pipelines.follow_up import follow_up as follow_up
    from exobeam.pipelines.inspect import inspect as inspect
    from exobeam.pipelines.labels import labels as labels
    from exobeam.pipelines.load_dataset import load_dataset as load_dataset
    from exobeam.pipelines.predict import predict as predict
    from exobeam.pipelines.predict_event import predict_event as predict_event
    from exobeam.pipelines.prepare import prepare as prepare
    from exobeam.pipelines.report import report as report
    from exobeam.pipelines.search import search as search
    from exobeam.pipelines.sequences import sequences as sequences
    from exobeam.pipelines.simulate import simulate as simulate
    from exobeam.pipelines.validate import validate as validate
    from exobeam.pipelines.vet import find as find
    from exobeam.pipelines.vet import vet as vet
    from exobeam.trainer.checkpoint_watcher import follow_checkpoints as follow_checkpoints
    from exobeam.trainer.cross_validation import cross_validate as cross_validate
    from exobeam.trainer.evaluation import evaluate as evaluate
    from exobeam.trainer.training import train as train
    from exobeam.trainer.tuning import tune as tune

# The module under `exobeam` that defines each public name.
_MODULES = {
    "Settings": "configs",
    "load_settings": "configs",
    "completeness": "pipelines.completeness",
    "convert": "pipelines.convert",
    "download": "pipelines.download",
    "find": "pipelines.vet",
    "follow_up": "pipelines.follow_up",
    "vet": "pipelines.vet",
    "inspect": "pipelines.inspect",
    "labels": "pipelines.labels",
    "load_dataset": "pipelines.load_dataset",
    "predict": "pipelines.predict",
    "predict_event": "pipelines.predict_event",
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
    "follow_checkpoints": "trainer.checkpoint_watcher",
    "train": "trainer.training",
    "tune": "trainer.tuning",
    "detrend": "notebook",
    "difference_image": "notebook_pixels",
    "find_transits": "notebook",
    "periodogram": "notebook",
    "score": "notebook",
    "vet_event": "notebook",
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
