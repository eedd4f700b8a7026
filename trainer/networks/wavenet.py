"""A causal, dilated-convolution model of the next flux value (after van den Oord et al. 2016).

It works on the valid points alone, packed together, and is told the size of each gap. Flux enters as
steps measured in the star's recent scatter, so the model does not depend on a star's level or scale.
Its prediction is a Student's t, since one eclipse or flare would dominate a Gaussian's likelihood.
"""

import math

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from exobeam.configs import Settings
from exobeam.configs.model import WaveNet
from exobeam.configs.model_card import Schema
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.inputs import parse_inputs
from exobeam.trainer.data.parsing import Tensors
from exobeam.trainer.networks.learner import Learner

_SCATTER_MEMORY = 128
_LEVEL_MEMORY = 16
# A training window's first points have no history, and are left out of its loss.
_WARM_UP = 16
_WINDOWS_PER_READ = 16


def _network(settings: WaveNet) -> keras.Model:
    # Checkpoints store weights under these layers' names, so a name must never change.
    inputs = keras.Input((None, 4))
    x = layers.Dense(settings.channels, name="projection")(inputs)
    skips: list[keras.KerasTensor] = []
    for depth, dilation in enumerate(settings.dilations):
        if skips:
            x = x + layers.Dense(settings.channels, name=f"layer{depth}.residual")(skips[-1])
        both = layers.Conv1D(
            2 * settings.channels,
            settings.kernel_size,
            padding="causal",
            dilation_rate=dilation,
            name=f"layer{depth}.conv",
        )(x)
        value, gate = keras.ops.split(both, 2, axis=-1)
        skips.append(keras.ops.tanh(value) * keras.ops.sigmoid(gate))
    embedding = layers.Dense(settings.channels, "silu", name="embedding")(
        layers.Concatenate()([inputs, *skips])
    )
    outputs = layers.Dense(4, kernel_initializer="zeros", name="distribution")(embedding)
    return keras.Model(inputs, [outputs, embedding])


def _earlier(values: tf.Tensor, lag: int = 1) -> tf.Tensor:
    return tf.pad(values, [[0, 0], [lag, 0]])[:, : tf.shape(values)[1]]


def _recent_sum(values: tf.Tensor, memory: int) -> tf.Tensor:
    """The sum of the `memory` values before each one."""
    total = tf.cumsum(tf.cast(values, tf.float64), axis=1, exclusive=True)
    return tf.cast(total - _earlier(total, memory), tf.float32)


class SequenceLearner(Learner):
    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(settings, schema)
        self.network = _network(settings.model.wavenet)
        self.typical_step = self.constant("typical_step", (), "ones")

    def networks(self) -> list[keras.Model]:
        return [self.network]

    def _predict(self, flux: tf.Tensor, cadence: tf.Tensor) -> Tensors:
        """For packed points: each one's distribution, from the flux before it."""
        seen = tf.range(tf.shape(flux)[1], dtype=tf.float32)[None]
        last = _earlier(flux)
        step = tf.where(seen > 0, flux - last, 0.0)
        # The mean of square roots is little moved by one eclipse. The training set's value starts it.
        roots = _recent_sum(tf.sqrt(tf.abs(step)), _SCATTER_MEMORY) + tf.sqrt(self.typical_step)
        scatter = (roots / (tf.clip_by_value(seen - 1, 0, _SCATTER_MEMORY) + 1)) ** 2
        pull = _recent_sum(flux, _LEVEL_MEMORY) / tf.clip_by_value(seen, 1, _LEVEL_MEMORY) - last
        last_step = _earlier(step)
        gap = tf.where(seen > 0, tf.math.log(tf.maximum(cadence - _earlier(cadence), 1.0)), 0.0)
        features = [
            tf.asinh(last_step / scatter),
            tf.asinh(pull / scatter),
            tf.asinh(gap),
            tf.broadcast_to(tf.exp(-seen / 4), tf.shape(flux)),
        ]
        outputs, embedding = self.network(tf.stack(features, axis=-1))
        shift, momentum, log_scale, tails = tf.unstack(outputs, axis=-1)
        mean = last + momentum * last_step + shift * scatter
        scale = scatter * tf.exp(tf.clip_by_value(log_scale, -8, 12))
        freedom = 2.1 + 4 * tf.nn.softplus(tails)
        log_likelihood = (
            tf.math.lgamma((freedom + 1) / 2)
            - tf.math.lgamma(freedom / 2)
            - 0.5 * tf.math.log(math.pi * freedom)
            - tf.math.log(scale)
            - (freedom + 1) / 2 * tf.math.log1p(((flux - mean) / scale) ** 2 / freedom)
        )
        return {
            "mean": mean,
            "scale": scale,
            "degrees_of_freedom": freedom,
            "log_likelihood": log_likelihood,
            "embedding": embedding,
        }

    def _packed(self, record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = parse_inputs(record[None], self.schema)
        at = tf.where(inputs["mask"][0] > 0)[:, 0]
        return tf.gather(inputs["flux"][0], at), tf.cast(at, tf.float32)

    def fit_before_training(self, data: TrainingData) -> None:
        stars = data.shuffled_records(self.settings.training.seed, repeat=False).take(200).map(self._packed)
        steps = [np.median(np.abs(np.diff(flux))) for flux, _ in stars.as_numpy_iterator() if len(flux) > 1]
        self.typical_step.assign(float(np.median(steps or [0])) or 1e-6)

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        length = self.settings.model.wavenet.window
        size = self.settings.training.batch_size

        def windows(index: tf.Tensor, record: tf.Tensor) -> tuple[tf.Tensor, ...]:
            flux, cadence = self._packed(record)
            draws = tf.stack([tf.cast(seed, tf.int64), index])
            room = tf.maximum(tf.size(flux) - length, 0) + 1
            at = tf.random.stateless_uniform((_WINDOWS_PER_READ, 1), draws, 0, room, tf.int32) + tf.range(
                length
            )
            counted = tf.cast((at < tf.size(flux)) & (tf.range(length) >= _WARM_UP), tf.float32)
            return (*(tf.gather(tf.pad(x, [[0, length]]), at) for x in (flux, cadence)), counted)

        stretches = data.shuffled_records(seed).enumerate().map(windows).unbatch()
        return (
            stretches.shuffle(8 * size * _WINDOWS_PER_READ, seed).batch(size, drop_remainder=True).prefetch(4)
        )

    def training_loss(self, batch: tuple[tf.Tensor, ...]) -> tf.Tensor:
        flux, cadence, counted = batch
        log_likelihood = self._predict(flux, cadence)["log_likelihood"]
        return -tf.reduce_sum(counted * log_likelihood) / tf.maximum(tf.reduce_sum(counted), 1.0)

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec((None, None), tf.float32, name) for name in ("flux", "mask")}

    def serve_features(self, inputs: Tensors) -> Tensors:
        """Per cadence, 0 where masked. `score` is a star's mean log-likelihood a point."""
        valid = inputs["mask"] > 0
        place = tf.cumsum(tf.cast(valid, tf.int32), axis=1, exclusive=True)
        order = tf.argsort(tf.cast(~valid, tf.int32), axis=1, stable=True)
        flux = tf.gather(tf.where(valid, inputs["flux"], 0.0), order, batch_dims=1)
        outputs = {}
        for name, packed in self._predict(flux, tf.cast(order, tf.float32)).items():
            values = tf.gather(packed, place, batch_dims=1)
            outputs[name] = tf.where(valid[:, :, None] if name == "embedding" else valid, values, 0.0)
        points = tf.reduce_sum(tf.cast(valid, tf.float32), axis=1)
        score = tf.reduce_sum(outputs["log_likelihood"], axis=1) / tf.maximum(points, 1.0)
        return outputs | {"score": score, "points": points}
