"""Checkpoints: one file each, so that one appears, and is uploaded, whole or not at all."""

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
class Progress:
    """What a checkpoint holds besides arrays."""

    step: int = 0
    final: bool = False
    stopped_early: bool = False
    best_metric: float | None = None
    checks_since_best: int = 0
    saved_at: float = 0.0
    kept_for_good: bool = False
    last_kept_at: float = 0.0  # When training began, or the last checkpoint was kept for good.


class DamagedCheckpointError(ExobeamError):
    pass


def list_checkpoints(folder: str) -> list[str]:
    """Oldest first."""
    matches = filter(None, map(_NAME.fullmatch, storage.list_folder(folder).files))
    return [os.path.join(folder, match[0]) for match in sorted(matches, key=lambda match: int(match[1]))]


def step_of(path: str) -> int:
    return int(os.path.basename(path)[len("step-") : -len(".npz")])


def save_checkpoint(
    folder: str, progress: Progress, arrays: Mapping[str, Mapping[str, Any]], settings: TrainingSettings
) -> str:
    """Save groups of variables by name, and delete the checkpoints that are no longer wanted."""
    progress.saved_at = time.time()
    hours = settings.keep_checkpoint_every_n_hours
    progress.kept_for_good = hours is not None and progress.saved_at - progress.last_kept_at >= 3600 * hours
    if progress.kept_for_good:
        progress.last_kept_at = progress.saved_at
    named = {
        f"{group}/{name}": np.asarray(x) for group, values in arrays.items() for name, x in values.items()
    }
    path = os.path.join(folder, f"step-{progress.step:09d}.npz")
    with storage.replacing(path) as partial, open(partial, "wb") as file:
        np.savez(file, allow_pickle=False, progress=json.dumps(asdict(progress)), **named)
        file.flush()
        os.fsync(file.fileno())
    keep = settings.keep_checkpoint_max
    for old in list_checkpoints(folder)[:-keep] if keep else ():
        if hours is None or not load_checkpoint(old, ())[0].kept_for_good:
            storage.remove(old)
    return path


def load_checkpoint(path: str, groups: Sequence[str]) -> tuple[Progress, dict[str, dict[str, Any]]]:
    try:
        with open(path, "rb") as stream, np.load(stream) as file:
            arrays = {
                group: {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{group}/")}
                for group in groups
            }
            return Progress(**json.loads(str(file["progress"]))), arrays
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise DamagedCheckpointError(f"the checkpoint {path} is damaged: {error}") from None


def by_name(variables: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format version 1 stored variables by their place in Keras's order, which `variables` has too."""
    if len(stored) == len(variables) and all(map(str.isdecimal, stored)):
        return {name: stored[str(place)] for place, name in enumerate(variables)}
    return dict(stored)


def matched(variables: Mapping[str, Any], stored: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The stored arrays by these variables' names. Raises if they are another network's."""
    stored = by_name(variables, stored)
    for name in (*variables, *stored):
        if name not in variables or name not in stored or tuple(variables[name].shape) != stored[name].shape:
            raise ExobeamError(
                f"{source} holds another network's weights ({name} differs): the model's code has changed"
            )
    return dict(stored)


def assign(variables: Mapping[str, Any], stored: Mapping[str, Any], source: str) -> None:
    for name, value in matched(variables, stored, source).items():
        variables[name].assign(value)
