"""`exobeam train`: train-and-evaluate."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import tensorflow as tf

from exobeam import locks, storage, text
from exobeam.configs import Config, Settings
from exobeam.configs import model_layout as layout
from exobeam.configs.loading import with_flags
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model_card import CARD
from exobeam.configs.shard_sets import DataArgument, default_training_config, shard_sets
from exobeam.errors import InputError
from exobeam.text import plural
from exobeam.trainer.data.records import local_data
from exobeam.trainer.ending import TrainingResult, final_exports, finish, read_result, reporting_failure
from exobeam.trainer.evaluator import Evaluator
from exobeam.trainer.fine_tuning import StartingModel
from exobeam.trainer.loop import TrainingLoop
from exobeam.trainer.model_folder import ModelFolder, open_model_folder
from exobeam.trainer.session import Session, data_checksum, open_session

_log = logging.getLogger(__name__)


def train(
    *,
    data: DataArgument,
    model_dir: storage.PathLike,
    config: Config = None,
    start_from: storage.PathLike | None = None,
    overwrite: bool = False,
    evaluate: bool = True,
) -> TrainingResult:
    """Train on the train shards, evaluate on val as it goes, and export. The same call resumes.

    Args:
        data: one folder of shards, or several.
        model_dir: where checkpoints, logs and exports go.
        config: a preset's name, a config file or `Settings`. Unless given, the settings that the
            data were prepared with, or `fast` for other people's shards.
        start_from: a model to fine-tune: its folder, or `built-in`. The network is then that model's.
        overwrite: delete an earlier training in `model_dir` first.
        evaluate: with False, leave evaluation and exporting to `follow_checkpoints`.
    """
    settings = with_flags(config or default_training_config(data), {"training.start_from": start_from})
    path, sets = storage.canonical(model_dir), shard_sets(data)
    if start := StartingModel.of(settings):
        if storage.is_same(start.folder, path):
            raise InputError(f"{path} is the model to start from: give the new one a folder of its own")
        settings = start.applied_to(settings)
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
        if folder.status().get("state") == "succeeded" and final_exports(folder.local):
            return read_result(folder, already_done=True)
        folder.set_status("pending", "checking the data")
        with reporting_failure(folder):
            _train(session or open_session(settings, shards, checksum), folder, evaluate)
        return read_result(folder)


def _train(session: Session, folder: ModelFolder, evaluate: bool) -> None:
    evaluator = Evaluator(session, folder)
    loop = TrainingLoop(session, folder)
    card = session.card
    if evaluate:
        storage.remove_tree(folder.scratch)
    for name in storage.list_folder(folder.checkpoints).files:
        if name.startswith(".partial"):
            storage.remove(storage.join(folder.checkpoints, name))
    resumed = loop.restore()
    storage.write_bytes(folder / CONFIG, session.settings.to_json())
    storage.write_bytes(folder / CARD, text.to_json(card))
    stars = {*session.training_data.scan.stars, *(session.start.stars() if session.start else ())}
    storage.write_bytes(folder / layout.TRAIN_STARS, "\n".join(sorted(stars)).encode())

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
        opening = f"Resuming at step {loop.progress.step}:" if resumed else "Training"
        examples = plural(card.train_examples, "simulated example" if card.simulated else "example")
        _log.info("%s %s on %s, on the %s.", opening, plural(card.parameters, "parameter"), examples, device)
        if not resumed and session.start:
            session.start.load_into(session.learner, session.training_data)
        elif not resumed:
            session.learner.fit_before_training(session.training_data)
        elif evaluate and loop.checkpoint and evaluator.record(loop.checkpoint):
            evaluator.evaluate(loop.checkpoint, final=False)  # Exporters that a kill cut short.
        loop.run(on_checkpoint, before_final_checkpoint=lambda: set_running(ended))
    if evaluate and loop.checkpoint:
        finish(evaluator, loop.checkpoint, loop.progress)


@contextmanager
def _log_level(settings: Settings) -> Iterator[None]:
    logger = logging.getLogger("exobeam.trainer")
    before = logger.level
    logger.setLevel(settings.training.log_level.upper())
    try:
        yield
    finally:
        logger.setLevel(before)
