"""Scales scalars by their rank in the training split."""

import warnings

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

STEPS = 16


class RankScaler(keras.layers.Layer):
    """Replaces each of `count` scalars by its position among the training split's quantiles.

    Astronomical quantities span decades and have wild outliers, so scaling them by a mean and a standard
    deviation works badly.
    """

    def __init__(self, count: int) -> None:
        super().__init__(name="ranks")
        self.edges = self.add_weight(
            shape=(count, STEPS + 1), initializer="zeros", trainable=False, name="edges"
        )
        self.built = True

    def fit(self, values: NDArray[np.float32]) -> None:
        with warnings.catch_warnings(action="ignore"):  # A scalar may be missing throughout.
            edges = np.nanquantile(values, np.linspace(0, 1, STEPS + 1), axis=0)
        self.edges.assign(np.nan_to_num(edges).T.reshape(self.edges.shape))

    def steps(self, values: tf.Tensor) -> tf.Tensor:
        """Returns how far each value is through each of the STEPS intervals between quantiles.

        The result has the shape (batch, count, STEPS), and runs from -1/2 below an interval to 1/2 above
        it. Its mean over the intervals is the value's rank. A missing value gives 0 in every interval.
        """
        low = self.edges[:, :-1]
        width = tf.maximum(self.edges[:, 1:] - self.edges[:, :-1], 1e-12)
        position = tf.clip_by_value((values[:, :, None] - low) / width, 0.0, 1.0) - 0.5
        return tf.where(tf.math.is_nan(values)[:, :, None], 0.0, position)
