"""`exobeam train`: trains a model, evaluates its checkpoints and exports it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from exobeam import locks, storage, text
from exobeam.configs import Config, Settings
from exobeam.configs import model_layout as layout
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model_card import CARD
from exobeam.configs.shard_sets import DataArgument, Patterns, default_training_config, folders_or_files
from exobeam.errors import InputError
from exobeam.text import plural
from exobeam.trainer.checkpoint_evaluator import CheckpointEvaluator
from exobeam.trainer.checkpoint_watcher import follow_when_free, is_followed
from exobeam.trainer.checkpoints import list_checkpoints
from exobeam.trainer.cluster import Cluster
from exobeam.trainer.data.records import LocalDatasets, local_data
from exobeam.trainer.descent import Descent, dismissing_workers
from exobeam.trainer.exporters import make_exporters
from exobeam.trainer.final_export import (
    TrainingResult,
    final_exports,
    finish_training,
    read_result,
    reporting_failure,
)
from exobeam.trainer.fine_tuning import StartingModel
from exobeam.trainer.loop import TrainingLoop
from exobeam.trainer.model_folder import ModelFolder, open_model_folder
from exobeam.trainer.replicas import Replicas
from exobeam.trainer.session import TrainingSession, data_checksum, open_session

_log = logging.getLogger(__name__)


def train(
    *,
    data: DataArgument | None = None,
    train_files: Patterns | None = None,
    eval_files: Patterns | None = None,
    model_dir: storage.PathLike,
    config: Config = None,
    start_from: storage.PathLike | None = None,
    overwrite: bool = False,
    evaluate: bool = True,
    skip_bad_records: bool = False,
) -> TrainingResult:
    """Trains a model on the train split, evaluates it on the val split along the way, and exports it.

    After an interruption, the same call resumes from the newest checkpoint. If the training has already
    finished, the call returns its result and only runs any exporter that has been added. If the variable
    TF_CONFIG lists several machines, make the same call on each, before any other use of TensorFlow.

    Args:
        data: A folder of shards, or a list of such folders. Each may be local or on gs://.
        train_files: Instead of `data`, a glob or a list of globs of the TFRecord files to train on.
        eval_files: With `train_files`, the files that are taken for the val split.
        model_dir: The folder for the checkpoints, logs and exports, local or on gs://.
        config: A preset's name, a config file or a `Settings`. The default is the settings that the first
            dataset was prepared with, or the preset `fast` for shards that exobeam did not prepare.
        start_from: A model to fine-tune: its folder, or `"built-in"`. Its network replaces the one that
            `config` describes. The default is the setting `training.start_from`; if that is unset too,
            training starts from random weights.
        overwrite: Whether to delete an earlier training in `model_dir` first.
        evaluate: If False, this call only trains, and leaves evaluation and exporting to
            `follow_checkpoints`.
        skip_bad_records: Whether to leave out and count the records that the model cannot read.

    Returns:
        A `TrainingResult` with the path of the final export and its metrics on the val split.

    Raises:
        SettingsError: The settings are invalid.
        DatasetError: The shards are missing or damaged, or lack a feature or label that the model needs.
        ModelError: Your own model or exporter failed.
        InputError: `model_dir` holds a dataset, or a training with other settings, data or model code;
            or the model in `start_from` cannot be fine-tuned on these data.
        BusyError: Another trainer or evaluator is using `model_dir`.
        MachineLostError: Another machine of TF_CONFIG has stopped.
        StorageError: A file could not be written.
        ExobeamError: The loss or the scores became NaN or infinite.

    Example:
        >>> result = exobeam.train(data="dataset", model_dir="model", config="fast")
        >>> auc = result.metrics["auc"]
    """
    datasets = folders_or_files(data, "--train-files and --eval-files", train=train_files, val=eval_files)
    flags = {"training.start_from": start_from, "records.skip_bad": skip_bad_records}
    settings = load_with_arguments(config or default_training_config(datasets), flags)
    path, cluster = storage.canonical(model_dir), Cluster.from_environment()
    if overwrite and cluster.is_shared:
        raise InputError("with --overwrite, a restarted machine would delete the training: give a new folder")
    if cluster.role == "evaluator":
        return follow_when_free(datasets, path)
    replicas = Replicas(settings.training, cluster)
    if starting_model := StartingModel.from_settings(settings):
        if storage.is_same(starting_model.folder, path):
            raise InputError(f"{path} is the model to start from: give the new one a folder of its own")
        settings = starting_model.applied_to(settings)
    with _log_level(settings), local_data(datasets, ("train", "val")) as shards:
        if cluster.role == "worker":
            session = open_session(settings, shards, data_checksum(shards))
            _log.info("Training with the chief, on %s.", replicas)
            return TrainingResult(path, None, Descent(session, replicas).follow(), {}, session.card.simulated)
        # By TensorFlow's convention, the cluster need not list its evaluator.
        has_evaluator = cluster.is_shared and (cluster.cluster.get("evaluator") or is_followed(path))
        with dismissing_workers(replicas):
            result = _lead(settings, shards, path, replicas, overwrite, evaluate and not has_evaluator)
    if has_evaluator and evaluate and not result.export:
        # A service ends the job when its chief exits, so the chief waits for the export, or else makes it.
        return follow_when_free(datasets, path)
    return result


def _lead(
    settings: Settings, shards: LocalDatasets, path: str, replicas: Replicas, overwrite: bool, evaluate: bool
) -> TrainingResult:
    """Claims the model's folder, and trains in it unless that has been done."""
    checksum = data_checksum(shards)
    with ExitStack() as stack:
        for role in ("trainer", "evaluator") if evaluate else ("trainer",):
            stack.enter_context(locks.exclusive(storage.join(path, f".{role}.lock"), f"another {role}"))
        folder = stack.enter_context(open_model_folder(path))
        # With --overwrite, the data are checked first, so that bad data do not cost the earlier training.
        session = open_session(settings, shards, checksum) if overwrite else None
        folder.claim(settings, checksum, overwrite=overwrite)
        if folder.status().get("state") == "succeeded" and final_exports(folder.local):
            if settings.exporters.keys() <= folder.settings().exporters.keys():
                return read_result(folder, already_done=True)
            make_exporters(settings)  # A faulty new exporter is refused before the status changes.
            if not list_checkpoints(folder.checkpoints):
                raise InputError(f"{path} has no checkpoint left, so no exporter can be added")
        folder.set_status("pending", "checking the data")
        with reporting_failure(folder):
            _train(session or open_session(settings, shards, checksum), folder, replicas, evaluate)
        return read_result(folder)


def _train(session: TrainingSession, folder: ModelFolder, replicas: Replicas, evaluate: bool) -> None:
    """Starts or resumes the training loop and, if `evaluate` is set, makes the final export."""
    evaluator = CheckpointEvaluator(session, folder)
    loop = TrainingLoop(session, folder, replicas)
    card = session.card
    # A killed run may have left partly written exports and checkpoints.
    if evaluate:
        storage.remove_tree(folder.scratch)
    for name in storage.list_folder(folder.checkpoints).files:
        if name.startswith(".partial"):
            storage.remove(storage.join(folder.checkpoints, name))
    resumed = loop.restore()
    storage.write_bytes(folder / CONFIG, session.settings.to_json())
    storage.write_bytes(folder / CARD, text.to_json(card))
    for name, content in session.beside_card.items():
        storage.write_bytes(folder / name, content)
    train_stars = set(session.training_data.scan.stars)
    if session.starting_model:
        train_stars.update(session.starting_model.train_stars())
    storage.write_bytes(folder / layout.TRAIN_STARS, "\n".join(sorted(train_stars)).encode())

    def set_running(reason: str) -> None:
        folder.set_status("running", reason, step=loop.progress.step, total_steps=card.total_steps)

    def on_checkpoint(checkpoint: str) -> None:
        set_running("training")
        if evaluate and evaluator.is_due():
            evaluator.evaluate(checkpoint, final=False)

    ended_reason = "training has ended; waiting for the final evaluation and export"
    set_running(ended_reason if loop.progress.final else "training")
    if not loop.progress.final:
        opening = f"Resuming at step {loop.progress.step}:" if resumed else "Training"
        examples = plural(card.train_examples, "simulated example" if card.simulated else "example")
        _log.info("%s %s on %s, on %s.", opening, plural(card.parameters, "parameter"), examples, replicas)
        if not resumed and session.starting_model:
            session.starting_model.load_into(session.learner, session.training_data)
        elif not resumed:
            session.learner.fit_before_training(session.training_data)
        elif evaluate and loop.checkpoint and evaluator.read_record(loop.checkpoint):
            # The earlier run may have been killed before every exporter had run on this checkpoint.
            evaluator.evaluate(loop.checkpoint, final=False)
        loop.run(on_checkpoint, before_final_checkpoint=lambda: set_running(ended_reason))
    if evaluate and loop.checkpoint:
        finish_training(evaluator, loop.checkpoint, loop.progress)


@contextmanager
def _log_level(settings: Settings) -> Iterator[None]:
    logger = logging.getLogger("exobeam.trainer")
    previous_level = logger.level
    logger.setLevel(settings.training.log_level.upper())
    try:
        yield
    finally:
        logger.setLevel(previous_level)
