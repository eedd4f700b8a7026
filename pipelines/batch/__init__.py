"""`exobeam run`: the whole chain as one batch job, which does only what has changed."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import locks, storage, text
from exobeam.configs import Config
from exobeam.configs.deployment import STAGES
from exobeam.configs.loading import load_with_arguments
from exobeam.errors import InputError
from exobeam.pipelines.batch import data_stages, model_stages
from exobeam.pipelines.batch.job import Job
from exobeam.pipelines.batch.promotion import job_lock
from exobeam.pipelines.batch.status import StageStatus, read_stage, recording, reset_stage
from exobeam.version import code_fingerprint

_log = logging.getLogger(__name__)
# A stage is built only when its turn comes, because its inputs are the outputs of the stages before it.
_STAGE_BUILDERS = {
    "download": data_stages.download,
    "validate": data_stages.validate,
    "search": data_stages.search,
    "prepare": data_stages.prepare,
    "train": model_stages.train,
    "evaluate": model_stages.evaluate,
    "predict": model_stages.predict,
    "vet": model_stages.vet,
    "report": model_stages.report,
}


@dataclass(frozen=True)
class JobResult:
    """The result of `run`.

    Attributes:
        folder: the job's folder.
        ran: the names of the stages that were run, in order.
        skipped: the names of the stages that were skipped because nothing had changed.
        stages: the status of every stage of the job, in order.
    """

    folder: str
    ran: list[str]
    skipped: list[str]
    stages: list[StageStatus]


def run(
    *,
    config: Config,
    output_dir: storage.PathLike | None = None,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> JobResult:
    """Run the stages that the setting `job.stages` names, as one batch job.

    The stages run in the order download, validate, search, prepare, train, evaluate, predict, vet, report.
    One is skipped if its inputs, settings and code are unchanged since it last succeeded, and its output is
    intact. If a stage fails, its error is recorded in its status and raised.

    Args:
        config: a preset's name, a config file or `Settings`, whose `job` section describes the job.
        output_dir: the job's folder; the setting `job.output_dir` by default.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, which are passed to each of the job's pipelines.

    Returns:
        Which stages ran and which were skipped, with the status of each.

    Raises:
        InputError: the job has no folder, or a stage lacks an input or cannot use it.
        IncompleteDatasetError: too many stars failed in one of the stages.
        BusyError: another run holds the job's folder.

    Example:
        >>> exobeam.run(config="job.yaml").ran
    """
    settings = load_with_arguments(config, {"job.output_dir": output_dir})
    if (folder := settings.job.output_dir) is None:
        raise InputError("--output-dir is required (or job.output_dir in the config)")
    job = Job(settings, folder, workers, beam_args)
    names = [name for name in STAGES if name in job.stages]
    code = code_fingerprint("configs", "pipelines", "trainer", "transforms")
    result = JobResult(folder, [], [], [])
    with locks.waiting_for_leases(settings.job.outwait_lease), job_lock(folder, settings.job.lock_lease_secs):
        for name in names:
            reset_stage(folder, name)
        for name in names:
            stage_status = read_stage(folder, name)
            try:
                stage = _STAGE_BUILDERS[name](job)
            except Exception:
                # A stage that cannot even be built is recorded as failed.
                with recording(folder, name, ""):
                    raise
            fingerprint = hashlib.sha256(text.to_json([code, stage.depends_on])).hexdigest()
            if (
                stage_status
                and stage_status.state == "succeeded"
                and stage_status.fingerprint == fingerprint
                and stage.is_intact()
            ):
                _log.info("%s: unchanged", name, extra={"fields": {"stage": name, "state": "skipped"}})
                result.skipped.append(name)
            else:
                with recording(folder, name, fingerprint) as stage_status:
                    stage_status.counts = stage.run()
                result.ran.append(name)
            result.stages.append(stage_status)
    return result
