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
from exobeam.pipelines.batch.job import StagePartlyDone
from exobeam.pipelines.batch.promotion import JOB_LOCK

_log = logging.getLogger(__name__)


@dataclass
class StageStatus:
    """The status of one stage of a batch job, or of a model's training.

    Attributes:
        stage: the stage's name, such as prepare or train.
        state: pending, running, succeeded, incomplete, failed or interrupted.
        started: when the stage started, as an ISO 8601 time in UTC; None if it has not, and for a model's
            folder.
        ended: when the stage ended, in the same form; None if it has not. For a model's folder, it is when
            the status was last updated.
        counts: what the stage did, such as its numbers of rows, stars or training steps.
        error: why the stage failed, was interrupted or is incomplete; otherwise None.
        fingerprint: a hash of the stage's inputs, settings and code, by which the next run tells whether
            they have changed.
        host: the name of the machine that ran the stage.
        process: the id of the process that ran the stage.
    """

    stage: str
    state: str
    started: str | None = None
    ended: str | None = None
    counts: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    fingerprint: str = ""
    host: str = ""
    process: int = 0


def _status_path(folder: str, stage: str) -> str:
    return storage.join(folder, "status", f"{stage}.json")


def read_stage(folder: str, stage: str) -> StageStatus | None:
    stored = storage.read_json(_status_path(folder, stage), stage=str, state=str)
    try:
        return TypeAdapter(StageStatus).validate_python(stored) if stored else None
    except ValidationError:
        raise InputError(f"{_status_path(folder, stage)} is damaged: it does not describe a stage") from None


def reset_stage(folder: str, name: str) -> None:
    """At the start of a run, repair a status that is absent, damaged, or left `running` by a dead run."""
    try:
        stage = read_stage(folder, name)
    except InputError as error:
        _log.warning("%s. The stage will be done again.", error)
        stage = None
    if stage is None or mark_if_abandoned(stage):
        write_stage(folder, stage or StageStatus(name, "pending"))


def write_stage(folder: str, stage: StageStatus) -> None:
    storage.write_bytes(_status_path(folder, stage.stage), text.to_json(stage))
    fields: dict[str, Any] = {"stage": stage.stage, "state": stage.state}
    if stage.counts:
        fields["counts"] = stage.counts
    if stage.state != "pending":
        _log.info("%s: %s", stage.stage, stage.state, extra={"fields": fields})


@contextmanager
def recording(folder: str, name: str, fingerprint: str) -> Iterator[StageStatus]:
    """Record a stage as running, and then record how the block ended.

    `StagePartlyDone` is logged and suppressed, so that the job goes on. Any other error is raised again.
    """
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
    except StagePartlyDone as error:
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
    """Return the status of each stage of a batch job, or of a model's training.

    A stage that is recorded as running, but whose process is gone, is reported as interrupted.

    Args:
        folder: a batch job's folder or a model's folder; the setting `job.output_dir` by default.
        config: a preset's name, a config file or `Settings`. It is read only if `folder` is not given.

    Returns:
        One status for each stage, in the order in which they run. For a model's folder, there is one, whose
        stage is train.

    Raises:
        InputError: no folder was named, it holds neither a batch job nor a model, or a status file is
            damaged.

    Example:
        >>> {stage.stage: stage.state for stage in exobeam.status("results")}
    """
    folder = folder or load_settings(config).job.output_dir
    if folder is None:
        raise InputError("give the job's folder, or its config")
    full_path = storage.canonical(folder)
    if model_status := layout.read_status(full_path):
        return [_training_status(full_path, model_status)]
    try:
        stages = [stage for name in STAGES if (stage := read_stage(full_path, name))]
    except InputError as error:
        raise InputError(f"{error}. The next `exobeam run` does that stage again") from None
    if not stages:
        raise InputError(f"{full_path} holds no batch job and no model")
    if not locks.is_held(storage.join(full_path, JOB_LOCK)):
        for stage in stages:
            mark_if_abandoned(stage)
    return stages


def _training_status(model_dir: str, stored: dict[str, Any]) -> StageStatus:
    """Convert the content of a model's status.json to the status of a train stage."""
    counts: dict[str, Any] = {name: stored[name] for name in ("step", "total_steps") if name in stored}
    error = stored["reason"] if stored["state"] == "failed" else None
    training = StageStatus("train", stored["state"], ended=stored["updated"], counts=counts, error=error)
    is_active = any(
        locks.is_held(storage.join(model_dir, f".{role}.lock")) for role in ("trainer", "evaluator")
    )
    # A trainer that leaves evaluation to another process ends while the state is still `running`.
    waits_for_evaluator = "waiting for the final evaluation" in stored["reason"]
    if not is_active and not waits_for_evaluator:
        mark_if_abandoned(training)
    return training


def mark_if_abandoned(stage: StageStatus) -> bool:
    """Change a `running` stage to `interrupted`, and return whether it was changed.

    The caller must know that the stage's run no longer holds its lock. The lock is the test because it
    works from any host or container.
    """
    if was_running := stage.state == "running":
        stage.state, stage.error = "interrupted", "its process is gone; the same command resumes"
    return was_running
