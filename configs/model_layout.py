"""The names in a model's folder, and finding an export there without TensorFlow."""

import os
from typing import Any

from exobeam import storage
from exobeam.configs.manifest import CONFIG
from exobeam.errors import InputError

STATUS = "status.json"
CHECKPOINTS = "checkpoints"
EVALUATIONS = "evaluations"
EXPORTS = "export"
LOGS = "logs"
METRICS = "metrics"
TRAINING_LOG = "train.jsonl"
TRAIN_STARS = "train_stars.txt"
# In a batch job's folder of models: the pointer to the one in use.
CURRENT = "current.json"
GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
# Wherever a model's folder is asked for, this name stands for the one inside the package.
BUILT_IN = "built-in"


def model_path(model_dir: storage.PathLike | None) -> str:
    """The full path of a model's folder. With none, it is the built-in model's."""
    if model_dir is None or model_dir == BUILT_IN:
        return os.path.join(os.path.dirname(storage.__file__), "built_in_model")
    return storage.canonical(model_dir)


def is_built_in(path: str) -> bool:
    return f"{path}{os.sep}".startswith(model_path(None) + os.sep)


def is_export(folder: str) -> bool:
    """The graph is the last file of an export to be written."""
    return any(name in GRAPH_FILES for name in storage.list_folder(folder).files)


def export_versions(folder: str) -> list[str]:
    """One exporter's complete exports, oldest first."""
    names = sorted(filter(str.isdecimal, storage.list_folder(folder).folders), key=int)
    return [path for name in names if is_export(path := storage.join(folder, name))]


def read_status(folder: str) -> dict[str, Any]:
    """A training's status; empty if it has none."""
    return storage.read_json(storage.join(folder, STATUS), state=str, reason=str, updated=str)


def read_pointer(models: str) -> dict[str, Any]:
    """The `model` in use in a batch job's folder of models, and the `previous` ones; empty if none is."""
    pointer = storage.read_json(path := storage.join(models, CURRENT), model=str, previous=list)
    if not all(isinstance(name, str) for name in pointer.get("previous", ())):
        raise InputError(f"{path} is damaged: its `previous` is not a list of names")
    return pointer


def model_in_use(folder: str) -> str:
    """`folder`, or the model that its pointer names."""
    pointer = read_pointer(folder)
    return storage.join(folder, pointer["model"]) if pointer else folder


def model_config(model_dir: storage.PathLike) -> str | None:
    """The config file of a model's folder; None for a bare export."""
    path = storage.join(model_in_use(model_path(model_dir)), CONFIG)
    return path if storage.exists(path) else None


def find_export(model_dir: str, exporter: str = "final") -> str:
    """An exporter's newest export. `model_dir` may also be an export itself."""
    if is_export(model_dir):
        return model_dir
    exports = storage.join(model_in_use(model_dir), EXPORTS)
    if found := export_versions(storage.join(exports, exporter)):
        return found[-1]
    if not storage.exists(storage.join(model_dir, STATUS)):
        raise InputError(f"{model_dir} is not a model's folder: make one with `exobeam train`")
    others = storage.list_folder(exports).folders
    hint = f"choose one of {', '.join(others)} with --exporter" if others else "training has not finished"
    raise InputError(f"{model_dir} has no export named {exporter}: {hint}")
