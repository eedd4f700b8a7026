"""`exobeam run`: the whole chain as one batch job, which does only what has changed."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import locks, storage, text
from exobeam.configs import Config
from exobeam.configs.deployment import STAGES
from exobeam.configs.loading import with_flags
from exobeam.errors import InputError
from exobeam.pipelines.batch import data_stages, model_stages
from exobeam.pipelines.batch.job import Job
from exobeam.pipelines.batch.promotion import job_lock
from exobeam.pipelines.batch.status import StageStatus, read_stage, recording, reset_stage
from exobeam.version import code_fingerprint

_log = logging.getLogger(__name__)
# A stage is described only when its turn comes, because it depends on the ones before.
_DESCRIBE = {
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
    """Run `job.stages` in order, skipping each whose inputs, settings and code are as they were.

    Raises:
        BusyError: another run holds the job's folder.
    """
    settings = with_flags(config, {"job.output_dir": output_dir})
    if (folder := settings.job.output_dir) is None:
        raise InputError("--output-dir is required (or job.output_dir in the config)")
    job = Job(settings, folder, workers, beam_args)
    names = [x for x in STAGES if x in settings.job.stages]
    code = code_fingerprint("configs", "pipelines", "trainer", "transforms")
    result = JobResult(folder, [], [], [])
    with locks.outwaiting(settings.job.outwait_lease), job_lock(folder, settings.job.lock_lease_secs):
        for name in names:
            reset_stage(folder, name)
        for name in names:
            last = read_stage(folder, name)
            try:
                stage = _DESCRIBE[name](job)
            except Exception:
                with recording(folder, name, ""):
                    raise
            fingerprint = hashlib.sha256(text.to_json([code, stage.depends_on])).hexdigest()
            if last and (last.state, last.fingerprint) == ("succeeded", fingerprint) and stage.is_whole():
                _log.info("%s: unchanged", name, extra={"fields": {"stage": name, "state": "skipped"}})
                result.skipped.append(name)
            else:
                with recording(folder, name, fingerprint) as last:
                    last.counts = stage.run()
                result.ran.append(name)
            result.stages.append(last)
    return result
