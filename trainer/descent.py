"""Gradient descent: the steps that the chief orders, and that every machine takes together."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from exobeam.errors import ExobeamError, InputError, MachineLostError
from exobeam.trainer.model_folder import learning_settings
from exobeam.trainer.optimizers import make_optimizer
from exobeam.trainer.replicas import Replicas
from exobeam.trainer.session import TrainingSession
from exobeam.trainer.variable_names import model_variables, optimizer_variables
from exobeam.user_code import report_user_errors

# The chief orders a number of steps, or sends one of these in its place.
_FINISHED, _FAILED = 0, -1


class Descent:
    """Holds the optimiser, and runs training steps on the replicas."""

    def __init__(self, session: TrainingSession, replicas: Replicas) -> None:
        self.session, self.replicas = session, replicas
        self.learner, self.options = session.learner, session.settings.training
        weights, rate = self.learner.trainable_weights, self.options.optimizer.learning_rate
        if session.starting_model:
            rate *= self.options.fine_tuning_rate_factor
        self.optimizer = make_optimizer(
            self.options.optimizer.model_copy(update={"learning_rate": rate}), session.card.total_steps
        )
        # Small gradients underflow in float16 unless the loss is scaled up. The scale settles within a few
        # steps, so checkpoints leave it out.
        is_float16 = self.options.precision == "mixed_float16"
        self._scaling = keras.optimizers.LossScaleOptimizer(self.optimizer) if is_float16 else self.optimizer
        self._scaling.build(weights)
        self.model_variables = model_variables(self.learner)
        self.optimizer_variables = optimizer_variables(self.optimizer, weights, self.model_variables)
        self._batches: Any = None
        self._run_steps = tf.function(self._steps, autograph=False)

    def lead(self, step: int, count: int) -> float:
        """On the chief: runs `count` steps from `step` on, and returns their mean loss."""
        self.replicas.from_chief([step, count])
        return self._run(step, count)

    def follow(self) -> int:
        """On a worker: takes the chief's steps until it has finished, and returns the step reached."""
        reached = 0
        while True:
            step, count = map(int, self.replicas.from_chief([0, 0]))
            if count == _FAILED:
                raise ExobeamError("the chief failed; its log says why")
            if count == _FINISHED:
                return reached
            self._run(step, count)
            reached = step + count

    def _run(self, step: int, count: int) -> float:
        if self._batches is None:
            if self.replicas.machines > 1:
                self._start_as_the_chief()
            # A resumed run shuffles with a new seed, which saves reading the data up to where it stopped.
            self._batches = iter(self.learner.batches(self.session.training_data, self.options.seed + step))
        with report_user_errors(self.session.user_model), self.replicas.noticing_losses():
            return float(self._run_steps(self._batches, tf.constant(count))) / count

    def _start_as_the_chief(self) -> None:
        """Checks that every machine has the same task, and gives each the chief's weights and optimiser."""
        task = learning_settings(self.session.settings), self.session.card.data_checksum
        digest = zlib.crc32(repr(task).encode())
        if self.replicas.total([digest])[0] != digest * self.replicas.machines:
            raise InputError("the machines of TF_CONFIG were given different settings or data")
        variables = [*self.model_variables.values(), *self.optimizer_variables.values()]
        arrays = [np.asarray(variable) for variable in variables]
        shared = self.replicas.from_chief(np.concatenate([array.ravel() for array in arrays], dtype=float))
        parts = np.split(shared, np.cumsum([array.size for array in arrays])[:-1])
        for variable, array, part in zip(variables, arrays, parts, strict=True):
            variable.assign(part.reshape(array.shape).astype(array.dtype))

    def _steps(self, batches: Any, count: tf.Tensor) -> tf.Tensor:
        """Runs `count` training steps, and returns the sum of their losses."""
        with _computing_in(self.options.precision, self.learner.networks()):
            _, total = tf.while_loop(
                lambda done, _: done < count,
                lambda done, total: (done + 1, total + self._step(next(batches))),
                (0, 0.0),
            )
        return total

    def _step(self, batch: Any) -> tf.Tensor:
        loss, *gradients = self.replicas.mean(self._loss_and_gradients, batch)
        self._scaling.apply(gradients, self.learner.trainable_weights)
        return loss

    def _loss_and_gradients(self, batch: Any) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self.learner.training_loss(batch)
            # The loss is the members' mean. Their sum gives each the gradient that it would have alone.
            summed = self._scaling.scale_loss(loss * self.session.settings.model.ensemble_size)
        return [loss, *tape.gradient(summed, self.learner.trainable_weights, unconnected_gradients="zero")]


@contextmanager
def dismissing_workers(replicas: Replicas) -> Iterator[None]:
    """Tells the workers how the chief's work ended. After an interruption they find the chief gone."""
    try:
        yield
    except MachineLostError:
        raise
    except ExobeamError:
        _tell_those_left(replicas, _FAILED)
        raise
    _tell_those_left(replicas, _FINISHED)


def _tell_those_left(replicas: Replicas, outcome: int) -> None:
    with suppress(MachineLostError):
        replicas.from_chief([0, outcome])


@contextmanager
def _computing_in(precision: str, networks: list[keras.Model]) -> Iterator[None]:
    """Sets the layers' precision only while the training step is traced, so exports stay in float32."""
    layers = [x for network in networks for x in network._flatten_layers()] if precision != "float32" else []
    policies = [layer.dtype_policy for layer in layers]
    for layer in layers:
        layer.dtype_policy = precision
    try:
        yield
    finally:
        for layer, policy in zip(layers, policies, strict=True):
            layer.dtype_policy = policy
