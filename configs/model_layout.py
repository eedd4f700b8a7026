"""The names of the files in a model's folder, and how to find an export there without TensorFlow."""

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
# These two are in the folder of a cross-validation.
CROSS_VALIDATION, SUSPECT_LABELS = "cross_validation.json", "suspect_labels.csv"
# This file is in a batch job's folder of models, and names the model in use.
CURRENT = "current.json"
GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
ONNX_FILE = "model.onnx"
# Wherever a model's folder is asked for, this name stands for the model that ships with exobeam.
BUILT_IN = "built-in"


def model_path(model_dir: storage.PathLike | None) -> str:
    """Returns the full path of a model's folder. None and `built-in` stand for the built-in model."""
    if model_dir is None or model_dir == BUILT_IN:
        return os.path.join(os.path.dirname(storage.__file__), "built_in_model")
    return storage.canonical(model_dir)


def is_built_in(path: str) -> bool:
    """Whether `path` is the built-in model's folder, or is inside it."""
    return f"{path}{os.sep}".startswith(model_path(None) + os.sep)


def is_export(folder: str) -> bool:
    """Whether a folder holds a complete export. The graph is written last, so its presence tells."""
    return any(name in GRAPH_FILES for name in storage.list_folder(folder).files)


def export_versions(folder: str) -> list[str]:
    """Returns the paths of the complete exports in one exporter's folder, oldest first."""
    steps = sorted(filter(str.isdecimal, storage.list_folder(folder).folders), key=int)
    paths = [storage.join(folder, step) for step in steps]
    return [path for path in paths if is_export(path)]


def read_status(folder: str) -> dict[str, Any]:
    """Returns the content of a model folder's status.json, or an empty dict if it has none."""
    return storage.read_json(storage.join(folder, STATUS), state=str, reason=str, updated=str)


def read_current_model(models: str) -> dict[str, Any]:
    """Returns the content of current.json in a batch job's folder of models, or an empty dict.

    Its key `model` names the model in use, and `previous` lists the earlier ones.
    """
    path = storage.join(models, CURRENT)
    pointer = storage.read_json(path, model=str, previous=list)
    if not all(isinstance(name, str) for name in pointer.get("previous", ())):
        raise InputError(f"{path} is damaged: its `previous` is not a list of names")
    return pointer


def model_in_use(folder: str) -> str:
    """Returns the current model's folder if `folder` is a batch job's folder of models, or else `folder`."""
    pointer = read_current_model(folder)
    return storage.join(folder, pointer["model"]) if pointer else folder


def model_config(model_dir: storage.PathLike) -> str | None:
    """Returns the path of the config.json in a model's folder, or None for an export, which has none."""
    path = storage.join(model_in_use(model_path(model_dir)), CONFIG)
    return path if storage.exists(path) else None


def find_export(model_dir: str, exporter: str = "final") -> str:
    """Returns the path of an exporter's newest export. `model_dir` may also be an export itself."""
    if is_export(model_dir):
        return model_dir
    exports = storage.join(model_in_use(model_dir), EXPORTS)
    if versions := export_versions(storage.join(exports, exporter)):
        return versions[-1]
    if not storage.exists(storage.join(model_dir, STATUS)):
        raise InputError(f"{model_dir} is not a model's folder: make one with `exobeam train`")
    others = storage.list_folder(exports).folders
    hint = f"choose one of {', '.join(others)} with --exporter" if others else "training has not finished"
    raise InputError(f"{model_dir} has no export named {exporter}: {hint}")
