"""The training loop: steps, summaries, early stopping and checkpoints."""

import json
import logging
import math
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from exobeam.configs import model_layout as layout
from exobeam.configs.training import improvement
from exobeam.errors import ExobeamError, MachineLostError, Terminated
from exobeam.progress import progress
from exobeam.trainer import checkpoints
from exobeam.trainer.checkpoints import DamagedCheckpointError, TrainingProgress
from exobeam.trainer.descent import Descent
from exobeam.trainer.model_folder import ModelFolder
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.replicas import Replicas
from exobeam.trainer.session import TrainingSession

_log = logging.getLogger(__name__)
# Steps run inside TensorFlow in chunks that take about this long. Python looks at the clock between chunks.
_CHUNK_SECONDS = 0.5


class TrainingLoop:
    """Runs gradient descent on a session's model, and saves checkpoints from which it can resume."""

    def __init__(self, session: TrainingSession, folder: ModelFolder, replicas: Replicas) -> None:
        self.session = session
        self.folder = folder
        self.learner = session.learner
        self.options = session.settings.training
        self.step_limit = session.card.total_steps
        self.descent = Descent(session, replicas)
        self.optimizer = self.descent.optimizer
        self._model_variables = self.descent.model_variables
        self.progress = TrainingProgress(last_kept_at=time.time())
        self.checkpoint: str | None = None
        self._best_weights: dict[str, Any] = {}

    def restore(self) -> bool:
        """Loads the newest checkpoint that can be read, and returns whether there was one."""
        for path in reversed(checkpoints.list_checkpoints(self.folder.checkpoints)):
            try:
                self.progress, arrays = checkpoints.load_checkpoint(path, ("model", "optimizer", "best"))
            except DamagedCheckpointError as error:
                _log.warning("%s; going back to an earlier one", error)
                os.replace(path, f"{path}.damaged")
                continue
            checkpoints.assign(self._model_variables, arrays["model"], path)
            checkpoints.assign(self.descent.optimizer_variables, arrays["optimizer"], path)
            self.checkpoint = path
            best = arrays["best"]
            self._best_weights = (
                checkpoints.match_to_variables(self._model_variables, best, path) if best else {}
            )
            self.progress.final |= self._at_limit()
            return True
        return False

    def _at_limit(self) -> bool:
        return self.step_limit is not None and self.progress.step >= self.step_limit

    def run(self, on_checkpoint: Callable[[str], None], before_final_checkpoint: Callable[[], None]) -> None:
        """Trains until the step limit or an early stop. An interruption saves a checkpoint first.

        `on_checkpoint` is called with the path of each periodic checkpoint, but not of the final one.
        """
        try:
            with progress(
                "Training", self.step_limit, done=self.progress.step, quiet_without_terminal=True
            ) as advance:
                self._train_to_end(on_checkpoint, advance)
        except (KeyboardInterrupt, Terminated, MachineLostError):
            # The optimiser has counted the steps of an unfinished chunk, but none that overflowed in float16.
            self.progress.step = max(self.progress.step, int(self.optimizer.iterations.numpy()))
            is_new = self.checkpoint is None or self.progress.step > checkpoints.step_of(self.checkpoint)
            # The last step's checkpoint must hold the finished model, so it is not saved here.
            has_ended = self._at_limit() or self.progress.stopped_early
            if self.progress.step and is_new and not has_ended:
                self._save_checkpoint()
            raise
        self._finish()
        before_final_checkpoint()
        self._save_checkpoint()

    def _train_to_end(self, on_checkpoint: Callable[[str], None], advance: Callable[[int], None]) -> None:
        options, state = self.options, self.progress
        stopping = options.early_stopping
        check_every = None
        if stopping.patience:
            check_every = stopping.every_steps or self.session.steps_per_epoch
        # Something is due at each multiple of these numbers of steps, so a chunk must end there.
        every = options.save_summary_steps, options.log_every_steps, options.save_checkpoints_steps
        periods = [steps for steps in (*every, check_every, self.step_limit) if steps]
        summaries = tf.summary.create_file_writer(os.path.join(self.folder / layout.LOGS, "train"))
        chunk_steps = 1
        last_saved = time.monotonic()
        losses: list[float] = []
        while True:
            count = min(chunk_steps, *(period - state.step % period for period in periods))
            began = time.monotonic()
            loss = self.descent.lead(state.step, count)
            chunk_steps = max(int(_CHUNK_SECONDS * count / (time.monotonic() - began)), 1)
            state.step += count
            advance(count)
            if not math.isfinite(loss):
                raise ExobeamError(
                    f"the loss became {loss} by step {state.step}: lower training.optimizer.learning_rate"
                )
            losses += [loss] * count
            if state.step % options.log_every_steps == 0:
                out_of = f" of {self.step_limit}" if self.step_limit else ""
                _log.info("step %d%s: loss %.4f", state.step, out_of, np.mean(losses))
            if state.step % options.save_summary_steps == 0 or self._at_limit():
                self._write_summaries(summaries, float(np.mean(losses)))
                losses = []
            if check_every and (state.step % check_every == 0 or self._at_limit()):
                self._check_for_improvement()
            if self._at_limit() or state.stopped_early:
                return
            by_steps = options.save_checkpoints_steps and state.step % options.save_checkpoints_steps == 0
            by_time = (
                options.save_checkpoints_secs
                and time.monotonic() - last_saved >= options.save_checkpoints_secs
            )
            if by_steps or by_time:
                on_checkpoint(self._save_checkpoint())
                last_saved = time.monotonic()

    def _write_summaries(self, summaries: Any, loss: float) -> None:
        values = {"loss": loss, "learning_rate": float(self.optimizer.learning_rate)}
        with summaries.as_default(step=self.progress.step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
        summaries.flush()
        with open(os.path.join(self.folder / layout.LOGS, layout.TRAINING_LOG), "a") as file:
            file.write(json.dumps({"step": self.progress.step, **values}) + "\n")

    def _check_for_improvement(self) -> None:
        """Scores val for early stopping, and records a new best value or one more check without one."""
        stopping, state = self.options.early_stopping, self.progress
        value = self.session.score_val().metrics()[stopping.metric]
        if math.isfinite(value) and (
            state.best_metric is None
            or improvement(stopping.metric, value, state.best_metric) > stopping.min_delta
        ):
            state.best_metric, state.checks_since_best = value, 0
            if stopping.restore_best:
                self._best_weights = {
                    name: variable.numpy() for name, variable in self._model_variables.items()
                }
        else:
            state.checks_since_best += 1
            state.stopped_early = state.checks_since_best >= (stopping.patience or 0) and not self._at_limit()

    def _finish(self) -> None:
        """Restores the best weights and calibrates the model, if the settings ask for either."""
        if self._best_weights:
            checkpoints.assign(self._model_variables, self._best_weights, "the best check")
        if self.session.settings.model.calibrate and isinstance(self.learner, EventLearner):
            scored = self.session.score_val(whole=True)
            self.learner.calibrate(scored.outputs["probabilities"], scored.truth)
        self.progress.final = True
        self._best_weights = {}

    def _save_checkpoint(self) -> str:
        arrays = {
            "model": self._model_variables,
            "optimizer": self.descent.optimizer_variables,
            "best": self._best_weights,
        }
        self.checkpoint = checkpoints.save_checkpoint(
            self.folder.checkpoints, self.progress, arrays, self.options
        )
        self.folder.push()
        return self.checkpoint
