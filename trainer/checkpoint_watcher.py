"""`exobeam evaluate --follow`: evaluates and exports checkpoints in a process apart from the trainer's."""

import time
from contextlib import suppress
from dataclasses import replace

from exobeam import locks, storage
from exobeam.configs.shard_sets import DataArgument, Patterns, folders_or_files
from exobeam.errors import BusyError, ExobeamError, InputError
from exobeam.trainer import checkpoints
from exobeam.trainer.checkpoint_evaluator import CheckpointEvaluator
from exobeam.trainer.data.records import local_data
from exobeam.trainer.final_export import TrainingResult, finish_training, read_result, reporting_failure
from exobeam.trainer.model_folder import open_model_folder
from exobeam.trainer.session import data_checksum, open_session
from exobeam.trainer.variable_names import model_variables

_POLL_SECONDS = 1.0
_LOCK = ".evaluator.lock"


def follow_checkpoints(
    *,
    data: DataArgument | None = None,
    model_dir: storage.PathLike,
    timeout_secs: float | None = None,
    train_files: Patterns | None = None,
    eval_files: Patterns | None = None,
) -> TrainingResult:
    """Evaluates and exports the checkpoints that `train(evaluate=False)` writes in another process.

    It may be started before or after the trainer, and uses the trainer's settings. It returns once it has
    evaluated the last checkpoint and written the final export.

    Args:
        data: The folder of shards that the trainer was given, or the list of such folders.
        model_dir: The folder that the trainer writes to, local or on gs://.
        timeout_secs: How long to wait for a new checkpoint, in seconds. The default is to wait forever.
        train_files: Instead of `data`, the globs that the trainer was given for training.
        eval_files: With `train_files`, those that it was given for evaluation.

    Returns:
        A `TrainingResult` with the path of the final export and its metrics on the val split.

    Raises:
        DatasetError: The shards are missing or damaged.
        ModelError: Your own model or exporter failed.
        InputError: The model is being trained on other data.
        BusyError: Another evaluator is using `model_dir`.
        StorageError: A file could not be written.
        ExobeamError: The trainer failed, or no new checkpoint appeared within `timeout_secs`.

    Example:
        >>> result = exobeam.follow_checkpoints(data="dataset", model_dir="model", timeout_secs=3600)
    """
    path = storage.canonical(model_dir)
    datasets = folders_or_files(data, "--train-files and --files", train=train_files, val=eval_files)
    with (
        local_data(datasets, ("train", "val")) as shards,
        locks.exclusive(storage.join(path, _LOCK), "another evaluator"),
        open_model_folder(path) as folder,
    ):
        first_status = folder.status()
        if first_status.get("state") == "succeeded":
            return read_result(folder, already_done=True)
        evaluator = None
        last_seen = None
        last_seen_at = time.monotonic()
        while True:
            folder.pull()
            status = folder.status()
            checkpoint_paths = checkpoints.list_checkpoints(folder.checkpoints)
            if checkpoint_paths:
                if evaluator is None:
                    checksum = data_checksum(shards)
                    if checksum != folder.card().data_checksum:
                        raise InputError(
                            f"{path} is being trained on other data: {', '.join(folder.card().datasets)}"
                        )
                    evaluator = CheckpointEvaluator(open_session(folder.settings(), shards, checksum), folder)
                if _evaluate_if_due(evaluator, checkpoint_paths[-1]):
                    return read_result(folder)
                if checkpoint_paths[-1] != last_seen:
                    last_seen, last_seen_at = checkpoint_paths[-1], time.monotonic()
            # A failure from before this process began is ignored: that training is presumably to be resumed.
            if status.get("state") == "failed" and status != first_status:
                raise ExobeamError(f"the trainer failed: {status['reason']}")
            if timeout_secs is not None and time.monotonic() - last_seen_at > timeout_secs:
                raise ExobeamError(f"no new checkpoint has appeared in {path} for {timeout_secs:g} s")
            time.sleep(_POLL_SECONDS)


def is_followed(path: str) -> bool:
    return locks.is_held(storage.join(path, _LOCK))


def follow_when_free(data: DataArgument, path: str) -> TrainingResult:
    """Waits for any other evaluator to end, does what that has left undone, and returns the result."""
    while True:
        with suppress(BusyError):
            if not is_followed(path):
                return replace(follow_checkpoints(data=data, model_dir=path), already_done=False)
        time.sleep(_POLL_SECONDS)


def _evaluate_if_due(evaluator: CheckpointEvaluator, checkpoint: str) -> bool:
    """Evaluates a checkpoint if it is due or is the last one. Returns whether the final export was made."""
    session = evaluator.session
    with suppress(FileNotFoundError):  # The trainer has moved on and deleted it.
        progress = checkpoints.load_progress(checkpoint)
        final = progress.final or progress.step >= (session.card.total_steps or float("inf"))
        if final or (evaluator.is_due() and not evaluator.is_done(checkpoint)):
            weights = checkpoints.load_model_weights(checkpoint)
            checkpoints.assign(model_variables(session.learner), weights, checkpoint)
            if final:
                with reporting_failure(evaluator.folder):
                    finish_training(evaluator, checkpoint, progress)
            else:
                evaluator.evaluate(checkpoint, final=False)
            return final
    return False
