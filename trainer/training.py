"""`exobeam train`: train-and-evaluate, in one process or in two."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import tensorflow as tf

from exobeam import locks, storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.errors import ExobeamError, InputError, StorageError, Terminated
from exobeam.trainer import checkpoints
from exobeam.trainer.data.records import local_data
from exobeam.trainer.evaluator import Evaluator
from exobeam.trainer.loop import TrainingLoop
from exobeam.trainer.model_folder import ModelFolder, open_model_folder
from exobeam.trainer.session import Session, data_checksum, open_session

_log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class TrainingResult:
    model_dir: str
    export: str | None  # None if a separate evaluator has yet to make it.
    step: int
    metrics: dict[str, float | None]  # The final export's, on val.
    simulated: bool
    already_done: bool = False


def train(
    *,
    data: DataArgument,
    model_dir: storage.PathLike,
    config: Config = None,
    overwrite: bool = False,
    evaluate: bool = True,
) -> TrainingResult:
    """Train on the train shards, evaluate on val as it goes, and export. The same call resumes.

    Args:
        data: one folder of shards, or several.
        model_dir: where checkpoints, logs and exports go.
        config: a preset's name, a config file or `Settings`. Unless given, the settings that the
            data were prepared with, or `fast` for other people's shards.
        overwrite: delete an earlier training in `model_dir` first.
        evaluate: with False, leave evaluation and exporting to `follow_checkpoints`.
    """
    settings = load_settings(config or default_training_config(data))
    path, sets = storage.canonical(model_dir), shard_sets(data)
    with ExitStack() as stack:
        stack.enter_context(_log_level(settings))
        shards = stack.enter_context(local_data(sets, ("train", "val")))
        checksum = data_checksum(shards)
        for role in ("trainer", "evaluator") if evaluate else ("trainer",):
            stack.enter_context(locks.exclusive(storage.join(path, f".{role}.lock"), f"another {role}"))
        folder = stack.enter_context(open_model_folder(path))
        # Bad data must not cost the earlier training that --overwrite would delete.
        session = open_session(settings, shards, checksum) if overwrite else None
        folder.claim(settings, checksum, overwrite=overwrite)
        if folder.status().get("state") == "succeeded" and layout.export_versions(_finals(folder.local)):
            return _result(folder, already_done=True)
        folder.set_status("pending", "checking the data")
        with _reporting_failure(folder):
            _train(session or open_session(settings, shards, checksum), folder, evaluate)
        return _result(folder)


def _train(session: Session, folder: ModelFolder, evaluate: bool) -> None:
    evaluator, loop, card = Evaluator(session, folder), TrainingLoop(session, folder), session.card
    if evaluate:
        storage.remove_tree(folder.scratch)
    for name in storage.list_folder(folder.checkpoints).files:
        if name.startswith(".partial"):
            storage.remove(storage.join(folder.checkpoints, name))
    resumed = loop.restore()
    storage.write_bytes(folder / CONFIG, session.settings.to_json())
    storage.write_bytes(folder / CARD, card.to_json())
    storage.write_bytes(
        folder / layout.TRAIN_STARS, "\n".join(sorted(set(session.training_data.scan.stars))).encode()
    )

    def set_running(reason: str) -> None:
        folder.set_status("running", reason, step=loop.progress.step, total_steps=card.total_steps)

    def on_checkpoint(checkpoint: str) -> None:
        set_running("training")
        if evaluate and evaluator.is_due():
            evaluator.evaluate(checkpoint, final=False)

    ended = "training has ended; waiting for the final evaluation and export"
    set_running(ended if loop.progress.final else "training")
    if not loop.progress.final:
        device = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
        _log.info(
            "%s %s parameters on %s%s examples, on the %s.",
            *(f"Resuming at step {loop.progress.step}:" if resumed else "Training", f"{card.parameters:,}"),
            *(f"{card.train_examples:,}", " simulated" * card.simulated, device),
        )
        if not resumed:
            session.learner.fit_before_training(session.training_data)
        elif evaluate and loop.checkpoint and evaluator.record(loop.checkpoint):
            evaluator.evaluate(loop.checkpoint, final=False)  # Exporters that a kill cut short.
        loop.run(on_checkpoint, before_final_checkpoint=lambda: set_running(ended))
    if evaluate and loop.checkpoint:
        _finish(evaluator, loop.checkpoint, loop.progress)


def _finish(evaluator: Evaluator, checkpoint: str, progress: checkpoints.Progress) -> None:
    evaluator.evaluate(checkpoint, final=True)
    if not layout.export_versions(_finals(evaluator.folder.local)):  # It was deleted since.
        evaluator.export_again(checkpoint)
    reason = (
        "stopped early: no more improvement on val" if progress.stopped_early else "reached the last step"
    )
    evaluator.folder.set_status("succeeded", reason, step=progress.step)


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
            return _result(folder, already_done=True)
        evaluator, newest, last_news = None, None, time.monotonic()
        while True:
            folder.pull()
            status, found = folder.status(), checkpoints.list_checkpoints(folder.checkpoints)
            if found:
                if evaluator is None:
                    if (checksum := data_checksum(shards)) != folder.card().data_checksum:
                        raise InputError(
                            f"{path} is being trained on other data: {', '.join(folder.card().datasets)}"
                        )
                    evaluator = Evaluator(open_session(folder.settings(), shards, checksum), folder)
                if _follow_once(evaluator, found[-1]):
                    return _result(folder)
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
            checkpoints.assign(session.learner.variables, weights, checkpoint)
            with _reporting_failure(evaluator.folder) if final else ExitStack():
                _finish(evaluator, checkpoint, progress) if final else evaluator.evaluate(
                    checkpoint, final=False
                )
            return final
    return False


def _finals(folder: str) -> str:
    return storage.join(folder, layout.EXPORTS, "final")


def _result(folder: ModelFolder, *, already_done: bool = False) -> TrainingResult:
    exports = layout.export_versions(_finals(folder.path))
    metrics = dict(read_card(storage.join(exports[-1], CARD_IN_EXPORT)).evaluation) if exports else {}
    metrics.pop("step", None)
    export = exports[-1] if exports else None
    return TrainingResult(
        folder.path, export, folder.status()["step"], metrics, folder.card().simulated, already_done
    )


@contextmanager
def _reporting_failure(folder: ModelFolder) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt | Terminated)
        with suppress(StorageError):
            folder.set_status(
                "failed", "interrupted; the same command resumes" if interrupted else str(error)
            )
        raise


@contextmanager
def _log_level(settings: Settings) -> Iterator[None]:
    logger = logging.getLogger("exobeam.trainer")
    before = logger.level
    logger.setLevel(settings.training.log_level.upper())
    try:
        yield
    finally:
        logger.setLevel(before)
