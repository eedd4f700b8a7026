"""Evaluates checkpoints on val and runs the exporters, in the trainer's process or in a separate one."""

import logging
import math
import os
import time
from typing import Any

import tensorflow as tf

from exobeam import storage, text
from exobeam.configs import model_layout as layout
from exobeam.text import simulated_note
from exobeam.trainer.checkpoints import step_of
from exobeam.trainer.exporters import make_exporters
from exobeam.trainer.model_folder import ModelFolder
from exobeam.trainer.saved_model import Exportable
from exobeam.trainer.session import TrainingSession
from exobeam.user_code import report_user_errors

_log = logging.getLogger(__name__)
_LOGGED_METRICS = ("loss", "auc", "average_precision", "rmse")


class CheckpointEvaluator:
    """Evaluates checkpoints and runs the exporters on them.

    Each evaluation is saved as a JSON record, with the names of the exporters that have finished, so that
    a restart repeats neither.
    """

    def __init__(self, session: TrainingSession, folder: ModelFolder) -> None:
        self.session, self.folder = session, folder
        self.exporters = make_exporters(session.settings)
        self._not_before = time.monotonic() + session.settings.evaluation.start_delay_secs
        self._summaries: Any = None

    def is_due(self) -> bool:
        """Returns whether the start delay, or the pause between evaluations, has passed."""
        return time.monotonic() >= self._not_before

    def _record_path(self, checkpoint: str) -> str:
        return os.path.join(self.folder / layout.EVALUATIONS, f"step-{step_of(checkpoint):09d}.json")

    def read_record(self, checkpoint: str) -> dict[str, Any] | None:
        """Returns the saved record of a checkpoint's evaluation, or None if it has not been evaluated."""
        return storage.read_json(self._record_path(checkpoint), metrics=dict, exporters_done=list) or None

    def is_done(self, checkpoint: str) -> bool:
        """Returns whether the checkpoint has been evaluated and every exporter has run on it."""
        record = self.read_record(checkpoint)
        return record is not None and set(self.exporters) <= set(record["exporters_done"])

    def evaluate(self, checkpoint: str, *, final: bool) -> dict[str, float]:
        """Evaluates a checkpoint, runs the exporters that have not yet run on it, and returns the metrics.

        The session's learner must already hold the checkpoint's weights.
        """
        self._not_before = time.monotonic() + self.session.settings.evaluation.throttle_secs
        record = self.read_record(checkpoint) or self._measure(checkpoint, final)
        metrics = {name: math.nan if value is None else value for name, value in record["metrics"].items()}
        card = self.session.card.model_copy(update={"evaluation": record["metrics"]})
        model = Exportable(self.session.learner, card, self.folder.scratch, self.session.beside_card)
        for name, (exporter, user_exporter) in self.exporters.items():
            if name not in record["exporters_done"]:
                export_path = os.path.join(self.folder / layout.EXPORTS, name)
                with report_user_errors(user_exporter or self.session.user_model):
                    exporter.export(model, export_path, checkpoint, dict(metrics), final)
                record["exporters_done"].append(name)
                self._save_record(checkpoint, record)
        return metrics

    def export_again(self, checkpoint: str) -> None:
        """Remakes a final export that has been deleted."""
        record = self.read_record(checkpoint) or {}
        record["exporters_done"].remove("final")
        self._save_record(checkpoint, record)
        self.evaluate(checkpoint, final=True)

    def _measure(self, checkpoint: str, final: bool) -> dict[str, Any]:
        """Scores val, logs the metrics, and saves and returns a new record of the evaluation."""
        step = step_of(checkpoint)
        metrics = self.session.score_val().metrics()
        simulated = self.session.card.simulated
        shown = ", ".join(f"{name} {metrics[name]:.4f}" for name in _LOGGED_METRICS if name in metrics)
        _log.info("step %d, val%s: %s", step, simulated_note(simulated), shown)
        self._summaries = self._summaries or tf.summary.create_file_writer(
            os.path.join(self.folder / layout.LOGS, "val")
        )
        with self._summaries.as_default(step=step):
            for name, value in metrics.items():
                tf.summary.scalar(name, value)
        self._summaries.flush()
        finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
        record = {
            "metrics": {"step": step, **finite},
            "final": final,
            "simulated": simulated,
            "exporters_done": [],
        }
        self._save_record(checkpoint, record)
        return record

    def _save_record(self, checkpoint: str, record: dict[str, Any]) -> None:
        storage.write_bytes(self._record_path(checkpoint), text.to_json(record))
        self.folder.push()
