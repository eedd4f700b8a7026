"""A status file for each stage of a batch job, and `exobeam status`."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from exobeam import storage, text
from exobeam.configs import Config, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.deployment import STAGES
from exobeam.errors import InputError, StorageError, Terminated

_log = logging.getLogger(__name__)


@dataclass
class StageStatus:
    stage: str
    state: str  # pending, running, succeeded, failed or interrupted.
    started: str | None = None
    ended: str | None = None
    counts: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    fingerprint: str = ""
    host: str = ""
    process: int = 0


def _path(folder: str, stage: str) -> str:
    return storage.join(folder, "status", f"{stage}.json")


def read_stage(folder: str, stage: str) -> StageStatus | None:
    stored = storage.read_json(_path(folder, stage))
    return StageStatus(**stored) if stored else None


def write_stage(folder: str, stage: StageStatus) -> None:
    storage.write_bytes(_path(folder, stage.stage), text.to_json(stage))
    fields = {
        "stage": stage.stage,
        "state": stage.state,
        **({"counts": stage.counts} if stage.counts else {}),
    }
    if stage.state != "pending":
        _log.info("%s: %s", stage.stage, stage.state, extra={"fields": fields})


@contextmanager
def recording(folder: str, name: str, fingerprint: str) -> Iterator[StageStatus]:
    stage = StageStatus(
        name,
        "running",
        text.utc_now(),
        fingerprint=fingerprint,
        host=socket.gethostname(),
        process=os.getpid(),
    )
    write_stage(folder, stage)
    try:
        yield stage
    except BaseException as error:
        stage.state = "interrupted" if isinstance(error, KeyboardInterrupt | Terminated) else "failed"
        stage.ended, stage.error = text.utc_now(), str(error) or None
        with suppress(StorageError):
            write_stage(folder, stage)
        raise
    stage.state, stage.ended = "succeeded", text.utc_now()
    write_stage(folder, stage)


def status(folder: storage.PathLike | None = None, *, config: Config = None) -> list[StageStatus]:
    """The stages of the batch job in `folder` (or `job.output_dir`), or the state of a model there."""
    if (given := folder or load_settings(config).job.output_dir) is None:
        raise InputError("give the job's folder, or its config")
    place = storage.canonical(given)
    if model := storage.read_json(storage.join(place, layout.STATUS)):
        counts: dict[str, Any] = {name: model[name] for name in ("step", "total_steps") if name in model}
        error = model["reason"] if model["state"] == "failed" else None
        return [StageStatus("train", model["state"], None, model["updated"], counts, error)]
    stages = [stage for name in STAGES if (stage := read_stage(place, name))]
    if not stages:
        raise InputError(f"{place} holds no batch job and no model")
    for stage in stages:
        if stage.state == "running" and stage.host == socket.gethostname() and _is_dead(stage.process):
            stage.state = "interrupted"
            stage.error = "its process is gone; the same command resumes"
    return stages


def _is_dead(process: int) -> bool:
    try:
        if os.name == "posix":  # Signal 0 only asks whether the process exists.
            os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
