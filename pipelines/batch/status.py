"""A status file for each stage of a batch job, and `exobeam status`."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from exobeam import locks, storage, text
from exobeam.configs import Config, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.deployment import STAGES
from exobeam.errors import BusyError, InputError, StorageError, Terminated
from exobeam.pipelines.batch.job import PartlyDone
from exobeam.pipelines.batch.promotion import JOB_LOCK

_log = logging.getLogger(__name__)


@dataclass
class StageStatus:
    stage: str
    state: str  # pending, running, succeeded, incomplete, failed or interrupted.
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
    stored = storage.read_json(_path(folder, stage), stage=str, state=str)
    try:
        return TypeAdapter(StageStatus).validate_python(stored) if stored else None
    except ValidationError:
        raise InputError(f"{_path(folder, stage)} is damaged: it does not describe a stage") from None


def reset_stage(folder: str, name: str) -> None:
    """As a run starts, put right a status that is absent, damaged, or left `running` by a dead run."""
    try:
        stage = read_stage(folder, name)
    except InputError as error:
        _log.warning("%s. The stage will be done again.", error)
        stage = None
    if stage is None or mark_if_abandoned(stage):
        write_stage(folder, stage or StageStatus(name, "pending"))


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
        stage.state = "succeeded"
    except PartlyDone as error:
        stage.state, stage.error = "incomplete", str(error)
        _log.warning("%s: %s", name, error)
    except BaseException as error:
        stage.state = "interrupted" if isinstance(error, KeyboardInterrupt | Terminated) else "failed"
        stage.ended, stage.error = text.utc_now(), str(error) or None
        with suppress(BusyError, StorageError):
            write_stage(folder, stage)
        raise
    stage.ended = text.utc_now()
    write_stage(folder, stage)


def status(folder: storage.PathLike | None = None, *, config: Config = None) -> list[StageStatus]:
    """The stages of the batch job in `folder` (or `job.output_dir`), or the state of a model there."""
    if (given := folder or load_settings(config).job.output_dir) is None:
        raise InputError("give the job's folder, or its config")
    place = storage.canonical(given)
    if model := layout.read_status(place):
        counts: dict[str, Any] = {name: model[name] for name in ("step", "total_steps") if name in model}
        error = model["reason"] if model["state"] == "failed" else None
        training = StageStatus("train", model["state"], None, model["updated"], counts, error)
        if not any(locks.is_held(storage.join(place, f".{role}.lock")) for role in ("trainer", "evaluator")):
            # A trainer without evaluation ends while the state is still `running`.
            waits_for_evaluator = "waiting for the final evaluation" in model["reason"]
            if not waits_for_evaluator:
                mark_if_abandoned(training)
        return [training]
    try:
        stages = [stage for name in STAGES if (stage := read_stage(place, name))]
    except InputError as error:
        raise InputError(f"{error}. The next `exobeam run` does that stage again") from None
    if not stages:
        raise InputError(f"{place} holds no batch job and no model")
    if not locks.is_held(storage.join(place, JOB_LOCK)):
        for stage in stages:
            mark_if_abandoned(stage)
    return stages


def mark_if_abandoned(stage: StageStatus) -> bool:
    """For a stage whose run holds the lock no longer. The lock tells that from any host or container."""
    if was_running := stage.state == "running":
        stage.state, stage.error = "interrupted", "its process is gone; the same command resumes"
    return was_running
