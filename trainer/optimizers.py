"""The optimiser and its learning-rate schedule."""

import math
from typing import Any

import keras
import tensorflow as tf

from exobeam.configs.training import Optimizer


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, then the chosen decay to `final_rate_fraction` of the peak."""

    def __init__(self, settings: Optimizer, total_steps: int) -> None:
        self.settings, self.total_steps = settings, total_steps
        # With a weight decay, Keras asks for the rate once for every weight, so it is traced only once.
        self._traced_rate = tf.function(self._rate, autograph=False)

    def __call__(self, step: Any) -> tf.Tensor:
        return self._traced_rate(tf.cast(step, tf.float32))

    def _rate(self, step: tf.Tensor) -> tf.Tensor:
        options = self.settings
        warm_up_steps = options.warmup_fraction * self.total_steps
        final_fraction = options.final_rate_fraction
        decay_progress = tf.clip_by_value(
            (step - warm_up_steps) / (self.total_steps - warm_up_steps), 0.0, 1.0
        )
        decay = {
            "constant": 1.0,
            "cosine": final_fraction + (1 - final_fraction) * (1 + tf.cos(math.pi * decay_progress)) / 2,
            "exponential": final_fraction**decay_progress,
        }[options.schedule]
        warm_up = tf.minimum((step + 1) / max(warm_up_steps, 1.0), 1.0)
        return options.learning_rate * warm_up * decay


def make_optimizer(settings: Optimizer, total_steps: int | None) -> keras.optimizers.Optimizer:
    common = {
        "learning_rate": Schedule(settings, total_steps) if total_steps else settings.learning_rate,
        "weight_decay": settings.weight_decay or None,
        "clipnorm": settings.clip_norm,
    }
    if settings.name == "sgd":
        return keras.optimizers.SGD(momentum=settings.momentum, **common)
    if settings.name == "rmsprop":
        return keras.optimizers.RMSprop(momentum=settings.momentum, epsilon=settings.epsilon, **common)
    # Keras decouples weight decay in every optimiser, so Adam with a decay is AdamW.
    return keras.optimizers.Adam(epsilon=settings.epsilon, **common)
