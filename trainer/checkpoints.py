"""Saves and loads checkpoints. Each is a single file, so it is written and uploaded whole or not at all."""

import json
import os
import re
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs.training import TrainingSettings
from exobeam.errors import ExobeamError

_NAME = re.compile(r"step-(\d+)\.npz")


@dataclass
class TrainingProgress:
    """The state of the training loop, which a checkpoint stores along with the arrays."""

    step: int = 0
    final: bool = False
    stopped_early: bool = False
    best_metric: float | None = None
    checks_since_best: int = 0
    saved_at: float = 0.0
    kept_for_good: bool = False  # Whether `keep_checkpoint_every_n_hours` exempts it from deletion.
    last_kept_at: float = 0.0  # When the last such checkpoint was saved, or else when training began.


class DamagedCheckpointError(ExobeamError):
    pass


def list_checkpoints(folder: str) -> list[str]:
    """Returns the paths of the checkpoints in `folder`, oldest first."""
    matches = filter(None, map(_NAME.fullmatch, storage.list_folder(folder).files))
    return [os.path.join(folder, match[0]) for match in sorted(matches, key=lambda match: int(match[1]))]


def step_of(path: str) -> int:
    return int(os.path.basename(path)[len("step-") : -len(".npz")])


def save_checkpoint(
    folder: str,
    progress: TrainingProgress,
    arrays: Mapping[str, Mapping[str, Any]],
    settings: TrainingSettings,
) -> str:
    """Saves groups of named arrays, deletes the checkpoints that have expired, and returns the new path."""
    progress.saved_at = time.time()
    hours = settings.keep_checkpoint_every_n_hours
    progress.kept_for_good = hours is not None and progress.saved_at - progress.last_kept_at >= 3600 * hours
    if progress.kept_for_good:
        progress.last_kept_at = progress.saved_at
    entries = {
        f"{group}/{name}": np.asarray(value)
        for group, values in arrays.items()
        for name, value in values.items()
    }
    path = os.path.join(folder, f"step-{progress.step:09d}.npz")
    with storage.replacing(path) as partial, open(partial, "wb") as file:
        np.savez(file, allow_pickle=False, progress=json.dumps(asdict(progress)), **entries)
        file.flush()
        os.fsync(file.fileno())
    keep = settings.keep_checkpoint_max
    expired = list_checkpoints(folder)[:-keep] if keep else []
    for old in expired:
        if hours is None or not _is_kept_for_good(old):
            storage.remove(old)
    return path


def _is_kept_for_good(path: str) -> bool:
    try:
        return load_progress(path).kept_for_good
    except DamagedCheckpointError:
        return False


def load_checkpoint(path: str, groups: Sequence[str]) -> tuple[TrainingProgress, dict[str, dict[str, Any]]]:
    """Returns a checkpoint's progress, and the arrays of each of `groups` by name."""
    try:
        with open(path, "rb") as stream, np.load(stream) as file:
            arrays = {
                group: {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{group}/")}
                for group in groups
            }
            return TrainingProgress(**json.loads(str(file["progress"]))), arrays
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise DamagedCheckpointError(f"the checkpoint {path} is damaged: {error}") from None


def load_progress(path: str) -> TrainingProgress:
    progress, _ = load_checkpoint(path, ())
    return progress


def load_model_weights(path: str) -> dict[str, Any]:
    _, arrays = load_checkpoint(path, ("model",))
    return arrays["model"]


def keyed_by_name(variables: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the stored arrays keyed by variable name, whichever format they were saved in.

    Format version 1 keyed them by their position in Keras's order, which is also the order of `variables`.
    """
    if len(stored) == len(variables) and all(map(str.isdecimal, stored)):
        return {name: stored[str(place)] for place, name in enumerate(variables)}
    return dict(stored)


def match_to_variables(
    variables: Mapping[str, Any], stored: Mapping[str, Any], source: str
) -> dict[str, Any]:
    """Returns the stored arrays by variable name, and raises unless their names and shapes all match."""
    stored = keyed_by_name(variables, stored)
    for name in (*variables, *stored):
        if name not in variables or name not in stored or tuple(variables[name].shape) != stored[name].shape:
            raise ExobeamError(
                f"{source} holds another network's weights ({name} differs): the model's code has changed"
            )
    return dict(stored)


def assign(variables: Mapping[str, Any], stored: Mapping[str, Any], source: str) -> None:
    """Copies the stored arrays into `variables`. `source` names their origin in error messages."""
    for name, value in match_to_variables(variables, stored, source).items():
        variables[name].assign(value)
