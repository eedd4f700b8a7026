"""How a training ends, in whichever process evaluates it: the final export, or a failure."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.errors import StorageError, Terminated
from exobeam.trainer import checkpoints
from exobeam.trainer.evaluator import Evaluator
from exobeam.trainer.model_folder import ModelFolder


@dataclass(frozen=True)
class TrainingResult:
    model_dir: str
    export: str | None  # None if a separate evaluator has yet to make it.
    step: int
    metrics: dict[str, float | None]  # The final export's, on val.
    simulated: bool
    already_done: bool = False


def finish(evaluator: Evaluator, checkpoint: str, progress: checkpoints.Progress) -> None:
    evaluator.evaluate(checkpoint, final=True)
    if not final_exports(evaluator.folder.local):  # It was deleted since.
        evaluator.export_again(checkpoint)
    reason = (
        "stopped early: no more improvement on val" if progress.stopped_early else "reached the last step"
    )
    evaluator.folder.set_status("succeeded", reason, step=progress.step)


def final_exports(folder: str) -> list[str]:
    return layout.export_versions(storage.join(folder, layout.EXPORTS, "final"))


def read_result(folder: ModelFolder, *, already_done: bool = False) -> TrainingResult:
    exports = final_exports(folder.path)
    metrics = dict(read_card(storage.join(exports[-1], CARD_IN_EXPORT)).evaluation) if exports else {}
    metrics.pop("step", None)
    export = exports[-1] if exports else None
    return TrainingResult(
        folder.path, export, folder.status().get("step", 0), metrics, folder.card().simulated, already_done
    )


@contextmanager
def reporting_failure(folder: ModelFolder) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt | Terminated)
        with suppress(StorageError):
            folder.set_status(
                "failed", "interrupted; the same command resumes" if interrupted else str(error)
            )
        raise
