"""Evaluating checkpoints and running the exporters, each once, in or beside the trainer."""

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
from exobeam.trainer.session import Session
from exobeam.user_code import blamed_on

_log = logging.getLogger(__name__)
_LOGGED = ("loss", "auc", "average_precision", "rmse")


class Evaluator:
    """Records each evaluation and the exporters that have had it, so a restart repeats neither."""

    def __init__(self, session: Session, folder: ModelFolder) -> None:
        self.session, self.folder = session, folder
        self.exporters = make_exporters(session.settings)
        self._not_before = time.monotonic() + session.settings.evaluation.start_delay_secs
        self._summaries: Any = None

    def is_due(self) -> bool:
        return time.monotonic() >= self._not_before

    def _record_path(self, checkpoint: str) -> str:
        return os.path.join(self.folder / layout.EVALUATIONS, f"step-{step_of(checkpoint):09d}.json")

    def record(self, checkpoint: str) -> dict[str, Any] | None:
        return storage.read_json(self._record_path(checkpoint), metrics=dict, exporters_done=list) or None

    def is_done(self, checkpoint: str) -> bool:
        record = self.record(checkpoint)
        return record is not None and set(self.exporters) <= set(record["exporters_done"])

    def evaluate(self, checkpoint: str, *, final: bool) -> dict[str, float]:
        """Evaluate the learner, which holds this checkpoint's weights, and run the exporters."""
        self._not_before = time.monotonic() + self.session.settings.evaluation.throttle_secs
        record = self.record(checkpoint) or self._measure(checkpoint, final)
        result = {name: math.nan if x is None else x for name, x in record["metrics"].items()}
        card = self.session.card.model_copy(update={"evaluation": record["metrics"]})
        model = Exportable(self.session.learner, card, self.folder.scratch)
        for name, (exporter, owner) in self.exporters.items():
            if name not in record["exporters_done"]:
                with blamed_on(owner or self.session.user_model):
                    exporter.export(
                        model,
                        os.path.join(self.folder / layout.EXPORTS, name),
                        checkpoint,
                        dict(result),
                        final,
                    )
                record["exporters_done"].append(name)
                self._save(checkpoint, record)
        return result

    def export_again(self, checkpoint: str) -> None:
        """Remake a final export that has been deleted."""
        record = self.record(checkpoint) or {}
        record["exporters_done"].remove("final")
        self._save(checkpoint, record)
        self.evaluate(checkpoint, final=True)

    def _measure(self, checkpoint: str, final: bool) -> dict[str, Any]:
        step, metrics = step_of(checkpoint), self.session.score_val().metrics()
        simulated = self.session.card.simulated
        shown = ", ".join(f"{name} {metrics[name]:.4f}" for name in _LOGGED if name in metrics)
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
        self._save(checkpoint, record)
        return record

    def _save(self, checkpoint: str, record: dict[str, Any]) -> None:
        storage.write_bytes(self._record_path(checkpoint), text.to_json(record))
        self.folder.push()
