"""Ends a training: runs the last evaluation, writes the final export and records the run's status."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.errors import MachineLostError, StorageError, Terminated
from exobeam.trainer import checkpoints
from exobeam.trainer.checkpoint_evaluator import CheckpointEvaluator
from exobeam.trainer.model_folder import ModelFolder, State


@dataclass(frozen=True)
class TrainingResult:
    """The outcome of a training.

    Attributes:
        model_dir: The model's folder.
        export: The path of the final SavedModel, or None if that is left to another process.
        step: The number of training steps that were run.
        metrics: The final export's metrics on the val split, by name. A metric that is undefined is None.
            It is empty if there is no final export yet.
        simulated: Whether the model, or the one that it was fine-tuned from, was trained on simulated data.
        already_done: Whether the training had already finished, so that this call did nothing.
    """

    model_dir: str
    export: str | None
    step: int
    metrics: dict[str, float | None]
    simulated: bool
    already_done: bool = False


def finish_training(
    evaluator: CheckpointEvaluator, checkpoint: str, progress: checkpoints.TrainingProgress
) -> None:
    """Evaluates the last checkpoint, writes the final export and marks the training as succeeded."""
    evaluator.evaluate(checkpoint, final=True)
    if not final_exports(evaluator.folder.local):  # An earlier run made it, and it has since been deleted.
        evaluator.export_again(checkpoint)
    reason = (
        "stopped early: no more improvement on val" if progress.stopped_early else "reached the last step"
    )
    evaluator.folder.set_status("succeeded", reason, step=progress.step)


def final_exports(folder: str) -> list[str]:
    """Returns the paths of the `final` exporter's exports in a model's folder, oldest first."""
    return layout.export_versions(storage.join(folder, layout.EXPORTS, "final"))


def read_result(folder: ModelFolder, *, already_done: bool = False) -> TrainingResult:
    exports = final_exports(folder.path)
    export = exports[-1] if exports else None
    metrics = dict(read_card(storage.join(export, CARD_IN_EXPORT)).evaluation) if export else {}
    metrics.pop("step", None)
    return TrainingResult(
        model_dir=folder.path,
        export=export,
        step=folder.status().get("step", 0),
        metrics=metrics,
        simulated=folder.card().simulated,
        already_done=already_done,
    )


@contextmanager
def reporting_failure(folder: ModelFolder) -> Iterator[None]:
    """Records any error or interruption in the folder's status, and raises it again."""
    try:
        yield
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt | Terminated)
        # An evaluator gives up on a failed training, but must wait for one whose machines are restarting.
        state: State = "pending" if isinstance(error, MachineLostError) else "failed"
        with suppress(StorageError):
            folder.set_status(state, "interrupted; the same command resumes" if interrupted else str(error))
        raise
