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
from exobeam.configs.training import gain
from exobeam.errors import ExobeamError, Terminated
from exobeam.progress import progress
from exobeam.trainer import checkpoints
from exobeam.trainer.checkpoints import DamagedCheckpointError, Progress
from exobeam.trainer.model_folder import ModelFolder
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.optimizers import make_optimizer
from exobeam.trainer.session import Session
from exobeam.trainer.variable_names import model_variables, optimizer_variables
from exobeam.user_code import blamed_on

_log = logging.getLogger(__name__)
# Steps run inside TensorFlow in stretches of about this long, between looks at the clock.
_STRETCH_SECONDS = 0.5


class TrainingLoop:
    def __init__(self, session: Session, folder: ModelFolder) -> None:
        self.session = session
        self.folder = folder
        self.learner = session.learner
        self.options = session.settings.training
        self.limit = session.card.total_steps
        rate = self.options.optimizer.learning_rate * (
            self.options.fine_tuning_rate_factor if session.start else 1
        )
        self.optimizer = make_optimizer(
            self.options.optimizer.model_copy(update={"learning_rate": rate}), self.limit
        )
        self.optimizer.build(self.learner.trainable_weights)
        self._model = model_variables(self.learner)
        self._slots = optimizer_variables(self.optimizer, self.learner.trainable_weights, self._model)
        self.progress = Progress(last_kept_at=time.time())
        self.checkpoint: str | None = None
        self._best_weights: dict[str, Any] = {}
        self._run_steps = tf.function(self._steps)

    def restore(self) -> bool:
        """Continue from the newest checkpoint that can be read. False if there is none."""
        for path in reversed(checkpoints.list_checkpoints(self.folder.checkpoints)):
            try:
                self.progress, arrays = checkpoints.load_checkpoint(path, ("model", "optimizer", "best"))
            except DamagedCheckpointError as error:
                _log.warning("%s; going back to an earlier one", error)
                os.replace(path, f"{path}.damaged")
                continue
            checkpoints.assign(self._model, arrays["model"], path)
            checkpoints.assign(self._slots, arrays["optimizer"], path)
            self.checkpoint = path
            self._best_weights = arrays["best"] and checkpoints.matched(self._model, arrays["best"], path)
            self.progress.final |= self._at_limit()
            return True
        return False

    def _at_limit(self) -> bool:
        return self.limit is not None and self.progress.step >= self.limit

    def _steps(self, batches: Any, count: tf.Tensor) -> tf.Tensor:
        total, weights = 0.0, self.learner.trainable_weights
        for _ in tf.range(count):
            total += self._step(next(batches), weights)
        return total

    @tf.autograph.experimental.do_not_convert
    def _step(self, batch: Any, weights: list[Any]) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = self.learner.training_loss(batch)
            # Each member then learns as if it were alone.
            summed = loss * self.session.settings.model.ensemble_size
        self.optimizer.apply(tape.gradient(summed, weights, unconnected_gradients="zero"), weights)
        return loss

    def run(self, on_checkpoint: Callable[[str], None], before_final_checkpoint: Callable[[], None]) -> None:
        """Train until the step limit or an early stop. An interruption saves a checkpoint first."""
        try:
            with progress(
                "Training", self.limit, done=self.progress.step, quiet_without_terminal=True
            ) as advance:
                self._run(on_checkpoint, advance)
        except (KeyboardInterrupt, Terminated):
            self.progress.step = int(self.optimizer.iterations.numpy())
            is_new = self.checkpoint is None or self.progress.step > checkpoints.step_of(self.checkpoint)
            if self.progress.step and is_new and not (self._at_limit() or self.progress.stopped_early):
                self._save()
            raise
        self._finish()
        before_final_checkpoint()
        self._save()

    def _run(self, on_checkpoint: Callable[[str], None], advance: Callable[[int], None]) -> None:
        options, state = self.options, self.progress
        stopping = options.early_stopping
        check_every = (stopping.every_steps or self.session.steps_per_epoch) if stopping.patience else None
        # A stretch ends on each multiple of these.
        every = options.save_summary_steps, options.log_every_steps, options.save_checkpoints_steps
        periods = [steps for steps in (*every, check_every, self.limit) if steps]
        # A resumed run draws a new order, rather than reading its way back to where it was.
        batches = iter(self.learner.batches(self.session.training_data, options.seed + state.step))
        summaries = tf.summary.create_file_writer(os.path.join(self.folder / layout.LOGS, "train"))
        stretch, last_saved, losses = 1, time.monotonic(), []
        while True:
            count = min(stretch, *(period - state.step % period for period in periods))
            began = time.monotonic()
            with blamed_on(self.session.user_model):
                loss = float(self._run_steps(batches, tf.constant(count))) / count
            stretch = max(int(_STRETCH_SECONDS * count / (time.monotonic() - began)), 1)
            state.step += count
            advance(count)
            if not math.isfinite(loss):
                raise ExobeamError(
                    f"the loss became {loss} by step {state.step}: lower training.optimizer.learning_rate"
                )
            losses += [loss] * count
            if state.step % options.log_every_steps == 0:
                out_of = f" of {self.limit}" if self.limit else ""
                _log.info("step %d%s: loss %.4f", state.step, out_of, np.mean(losses))
            if state.step % options.save_summary_steps == 0 or self._at_limit():
                self._summarise(summaries, float(np.mean(losses)))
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
                on_checkpoint(self._save())
                last_saved = time.monotonic()

    def _summarise(self, summaries: Any, loss: float) -> None:
        values = {"loss": loss, "learning_rate": float(self.optimizer.learning_rate)}
        with summaries.as_default(step=self.progress.step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
        summaries.flush()
        with open(os.path.join(self.folder / layout.LOGS, layout.TRAINING_LOG), "a") as file:
            file.write(json.dumps({"step": self.progress.step, **values}) + "\n")

    def _check_for_improvement(self) -> None:
        stopping, state = self.options.early_stopping, self.progress
        value = self.session.score_val().metrics()[stopping.metric]
        if math.isfinite(value) and (
            state.best_metric is None or gain(stopping.metric, value, state.best_metric) > stopping.min_delta
        ):
            state.best_metric, state.checks_since_best = value, 0
            if stopping.restore_best:
                self._best_weights = {name: x.numpy() for name, x in self._model.items()}
        else:
            state.checks_since_best += 1
            state.stopped_early = state.checks_since_best >= (stopping.patience or 0) and not self._at_limit()

    def _finish(self) -> None:
        if self._best_weights:
            checkpoints.assign(self._model, self._best_weights, "the best check")
        if self.session.settings.model.calibrate and isinstance(self.learner, EventLearner):
            scored = self.session.score_val(whole=True)
            self.learner.calibrate(scored.outputs["probabilities"], scored.truth)
        self.progress.final, self._best_weights = True, {}

    def _save(self) -> str:
        arrays = {"model": self._model, "optimizer": self._slots, "best": self._best_weights}
        self.checkpoint = checkpoints.save_checkpoint(
            self.folder.checkpoints, self.progress, arrays, self.options
        )
        self.folder.push()
        return self.checkpoint
