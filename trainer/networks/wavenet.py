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
from exobeam.trainer.data.records import traced_as_written
from exobeam.trainer.networks.learner import Learner

# The recent scatter and the recent mean flux are measured over this many earlier points.
_SCATTER_MEMORY = 128
_LEVEL_MEMORY = 16
# A training window's first points have no history, and are left out of its loss.
_WARM_UP = 16
# This many random windows are cut from a light curve each time that it is read.
_WINDOWS_PER_READ = 16


def _build_network(settings: WaveNet) -> keras.Model:
    # Checkpoints store weights under these layers' names, so a name must never change.
    inputs = keras.Input((None, 4))
    x = layers.Dense(settings.channels, name="projection")(inputs)
    skips: list[keras.KerasTensor] = []
    for depth, dilation in enumerate(settings.dilations):
        if skips:
            x = x + layers.Dense(settings.channels, name=f"layer{depth}.residual")(skips[-1])
        convolved = layers.Conv1D(
            2 * settings.channels,
            settings.kernel_size,
            padding="causal",
            dilation_rate=dilation,
            name=f"layer{depth}.conv",
        )(x)
        value, gate = keras.ops.split(convolved, 2, axis=-1)
        skips.append(keras.ops.tanh(value) * keras.ops.sigmoid(gate))
    embedding = layers.Dense(settings.channels, "silu", name="embedding")(
        layers.Concatenate()([inputs, *skips])
    )
    outputs = layers.Dense(4, kernel_initializer="zeros", name="distribution")(embedding)
    return keras.Model(inputs, [outputs, embedding])


def _lagged(values: tf.Tensor, lag: int = 1) -> tf.Tensor:
    """Shifts each row `lag` places later, and fills its start with zeros."""
    return tf.pad(values, [[0, 0], [lag, 0]])[:, : tf.shape(values)[1]]


def _recent_sum(values: tf.Tensor, memory: int) -> tf.Tensor:
    """Returns the sum of the `memory` values before each one."""
    total = tf.cumsum(tf.cast(values, tf.float64), axis=1, exclusive=True)
    return tf.cast(total - _lagged(total, memory), tf.float32)


class SequenceLearner(Learner):
    """Predicts each flux value of a light curve from the values before it."""

    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(settings, schema)
        self.network = _build_network(settings.model.wavenet)
        self.typical_step = self.add_fixed_weight("typical_step", (), "ones")

    def networks(self) -> list[keras.Model]:
        return [self.network]

    def _predict(self, flux: tf.Tensor, cadence: tf.Tensor) -> Tensors:
        """Returns each point's predicted distribution, given the flux before it, and its log-likelihood.

        Both arguments have the shape (batch, points), with the valid points packed at the start of each row.
        """
        points_before = tf.range(tf.shape(flux)[1], dtype=tf.float32)[None]
        previous_flux = _lagged(flux)
        step = tf.where(points_before > 0, flux - previous_flux, 0.0)
        # A mean of square roots is little moved by one eclipse. The training set's typical step counts as
        # one more point in it, which gives the first points a scatter.
        root_sum = _recent_sum(tf.sqrt(tf.abs(step)), _SCATTER_MEMORY) + tf.sqrt(self.typical_step)
        scatter = (root_sum / (tf.clip_by_value(points_before - 1, 0, _SCATTER_MEMORY) + 1)) ** 2
        recent_mean = _recent_sum(flux, _LEVEL_MEMORY) / tf.clip_by_value(points_before, 1, _LEVEL_MEMORY)
        to_recent_mean = recent_mean - previous_flux
        previous_step = _lagged(step)
        gap = tf.where(points_before > 0, tf.math.log(tf.maximum(cadence - _lagged(cadence), 1.0)), 0.0)
        features = [
            tf.asinh(previous_step / scatter),
            tf.asinh(to_recent_mean / scatter),
            tf.asinh(gap),
            tf.broadcast_to(tf.exp(-points_before / 4), tf.shape(flux)),
        ]
        outputs, embedding = self.network(tf.stack(features, axis=-1))
        shift, momentum, log_scale, tails = tf.unstack(tf.cast(outputs, tf.float32), axis=-1)
        mean = previous_flux + momentum * previous_step + shift * scatter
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

    @traced_as_written
    def _valid_points(self, record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the flux and the cadence numbers of the unmasked points of one serialized light curve."""
        inputs = parse_inputs(record[None], self.schema)
        cadences = tf.where(inputs["mask"][0] > 0)[:, 0]
        return tf.gather(inputs["flux"][0], cadences), tf.cast(cadences, tf.float32)

    def fit_before_training(self, data: TrainingData) -> None:
        """Measures the typical change in flux from one point to the next, on up to 200 stars."""
        records = data.shuffled_records(self.settings.training.seed, repeat=False)
        stars = records.take(200).map(self._valid_points)
        steps = [np.median(np.abs(np.diff(flux))) for flux, _ in stars.as_numpy_iterator() if len(flux) > 1]
        self.typical_step.assign(float(np.median(steps or [0])) or 1e-6)

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        length = self.settings.model.wavenet.window
        size = self.settings.training.batch_size

        @traced_as_written
        def windows(index: tf.Tensor, record: tf.Tensor) -> tuple[tf.Tensor, ...]:
            flux, cadence = self._valid_points(record)
            record_seed = tf.stack([tf.cast(seed, tf.int64), index])
            start_limit = tf.maximum(tf.size(flux) - length, 0) + 1
            starts = tf.random.stateless_uniform(
                (_WINDOWS_PER_READ, 1), record_seed, 0, start_limit, tf.int32
            )
            positions = starts + tf.range(length)
            counted = tf.cast((positions < tf.size(flux)) & (tf.range(length) >= _WARM_UP), tf.float32)
            # The padding fills out the windows of a light curve that is shorter than one window.
            flux_windows = tf.gather(tf.pad(flux, [[0, length]]), positions)
            cadence_windows = tf.gather(tf.pad(cadence, [[0, length]]), positions)
            return flux_windows, cadence_windows, counted

        single_windows = data.shuffled_records(seed).enumerate().map(windows).unbatch()
        shuffled = single_windows.shuffle(8 * size * _WINDOWS_PER_READ, seed)
        return shuffled.batch(size, drop_remainder=True).prefetch(4)

    def training_loss(self, batch: tuple[tf.Tensor, ...]) -> tf.Tensor:
        flux, cadence, counted = batch
        log_likelihood = self._predict(flux, cadence)["log_likelihood"]
        return -tf.reduce_sum(counted * log_likelihood) / tf.maximum(tf.reduce_sum(counted), 1.0)

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec((None, None), tf.float32, name) for name in ("flux", "mask")}

    def serve_features(self, inputs: Tensors) -> Tensors:
        """Returns the prediction for each cadence, or 0 where it is masked.

        Two outputs have one value for each star: `points` counts its valid points, and `score` is their mean
        log-likelihood.
        """
        valid = inputs["mask"] > 0
        # The valid points are moved to the front for the network, and its outputs are moved back.
        packed_index = tf.cumsum(tf.cast(valid, tf.int32), axis=1, exclusive=True)
        order = tf.argsort(tf.cast(~valid, tf.int32), axis=1, stable=True)
        flux = tf.gather(tf.where(valid, inputs["flux"], 0.0), order, batch_dims=1)
        outputs = {}
        for name, packed in self._predict(flux, tf.cast(order, tf.float32)).items():
            values = tf.gather(packed, packed_index, batch_dims=1)
            outputs[name] = tf.where(valid[:, :, None] if name == "embedding" else valid, values, 0.0)
        points = tf.reduce_sum(tf.cast(valid, tf.float32), axis=1)
        score = tf.reduce_sum(outputs["log_likelihood"], axis=1) / tf.maximum(points, 1.0)
        return outputs | {"score": score, "points": points}
