"""`exobeam evaluate --follow`: evaluation and exporting in a process beside the trainer."""

import time
from contextlib import suppress

from exobeam import locks, storage
from exobeam.configs.shard_sets import DataArgument, shard_sets
from exobeam.errors import ExobeamError, InputError
from exobeam.trainer import checkpoints
from exobeam.trainer.data.records import local_data
from exobeam.trainer.ending import TrainingResult, finish, read_result, reporting_failure
from exobeam.trainer.evaluator import Evaluator
from exobeam.trainer.model_folder import open_model_folder
from exobeam.trainer.session import data_checksum, open_session
from exobeam.trainer.variable_names import model_variables

_POLL_SECONDS = 1.0


def follow_checkpoints(
    *, data: DataArgument, model_dir: storage.PathLike, timeout_secs: float | None = None
) -> TrainingResult:
    """Evaluate and export beside `train(evaluate=False)`, until its last checkpoint.

    It may start before the trainer. It fails if the trainer does, or after `timeout_secs` without
    a new checkpoint.
    """
    path, sets = storage.canonical(model_dir), shard_sets(data)
    with (
        local_data(sets, ("train", "val")) as shards,
        locks.exclusive(storage.join(path, ".evaluator.lock"), "another evaluator"),
        open_model_folder(path) as folder,
    ):
        if (first_status := folder.status()).get("state") == "succeeded":
            return read_result(folder, already_done=True)
        evaluator = None
        newest = None
        last_news = time.monotonic()
        while True:
            folder.pull()
            status = folder.status()
            found = checkpoints.list_checkpoints(folder.checkpoints)
            if found:
                if evaluator is None:
                    if (checksum := data_checksum(shards)) != folder.card().data_checksum:
                        raise InputError(
                            f"{path} is being trained on other data: {', '.join(folder.card().datasets)}"
                        )
                    evaluator = Evaluator(open_session(folder.settings(), shards, checksum), folder)
                if _follow_once(evaluator, found[-1]):
                    return read_result(folder)
                if found[-1] != newest:
                    newest, last_news = found[-1], time.monotonic()
            # A failure from before this process began is about to be resumed, or why start it?
            if status.get("state") == "failed" and status != first_status:
                raise ExobeamError(f"the trainer failed: {status['reason']}")
            if timeout_secs is not None and time.monotonic() - last_news > timeout_secs:
                raise ExobeamError(f"no new checkpoint has appeared in {path} for {timeout_secs:g} s")
            time.sleep(_POLL_SECONDS)


def _follow_once(evaluator: Evaluator, checkpoint: str) -> bool:
    """Evaluate the newest checkpoint if it is due. True once the final export is made."""
    session = evaluator.session
    with suppress(FileNotFoundError):  # The trainer has moved on and deleted it.
        progress = checkpoints.load_checkpoint(checkpoint, ())[0]
        final = progress.final or progress.step >= (session.card.total_steps or float("inf"))
        if final or (evaluator.is_due() and not evaluator.is_done(checkpoint)):
            weights = checkpoints.load_checkpoint(checkpoint, ("model",))[1]["model"]
            checkpoints.assign(model_variables(session.learner), weights, checkpoint)
            if final:
                with reporting_failure(evaluator.folder):
                    finish(evaluator, checkpoint, progress)
            else:
                evaluator.evaluate(checkpoint, final=False)
            return final
    return False
