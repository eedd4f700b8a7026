"""Summary statistics of a view's shape, for the trees, which cannot make use of a raw curve."""

from itertools import pairwise

import numpy as np
import tensorflow as tf

MIN_BINS = 25
# The view is averaged in rings between these distances from its middle. Its ends are at a distance of 1.
_RINGS = (0, 0.02, 0.06, 0.12, 0.18, 0.25, 0.35, 0.5, 0.75, 0.92, 1.01)
_QUANTILES = (0.02, 0.1, 0.25, 0.75, 0.9, 0.98)
_DEPTHS = (0.25, 0.5, 0.75)
_HARMONICS = (1, 2, 3)
_TINY = 1e-6
# The 17 are the single statistics at the end of the list that `view_statistics` concatenates.
COUNT = len(_RINGS) - 1 + 4 * len(_HARMONICS) + len(_QUANTILES) + len(_DEPTHS) + 17


def view_statistics(view: tf.Tensor) -> tf.Tensor:
    """Returns statistics of the shape (batch, COUNT) for views of the shape (batch, bins).

    A view and its time reversal give the same statistics.
    """
    bins = view.shape[1]
    position = np.linspace(-1, 1, bins)
    distance = np.abs(position).round(9)

    def select(values: tf.Tensor, keep: np.ndarray) -> tf.Tensor:
        return tf.gather(values, np.flatnonzero(keep), axis=1)

    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values, axis=1, keepdims=True)

    def highest(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(values, axis=1, keepdims=True)

    def fraction(condition: tf.Tensor) -> tf.Tensor:
        return mean(tf.cast(condition, view.dtype))

    steps = tf.abs(view[:, 1:] - view[:, :-1])
    noise = mean(steps) + _TINY
    in_ring = np.stack([(distance >= low) & (distance < high) for low, high in pairwise(_RINGS)], axis=1)
    rings = view @ (in_ring / np.maximum(in_ring.sum(axis=0), 1)).astype(np.float32)

    # The bins away from the transit show variability at the period's harmonics, secondary dips and skew.
    away = distance >= 0.2
    flanks = select(view, away) - mean(select(view, away))
    angles = np.pi * np.outer(position[away], _HARMONICS)
    cosines = flanks @ (np.cos(angles) / away.sum()).astype(np.float32)
    sines = flanks @ (np.sin(angles) / away.sum()).astype(np.float32)
    harmonics = tf.concat([cosines, tf.abs(sines)], axis=1)  # Time reversal flips the sines' sign.
    far = select(view, distance >= 0.35) - mean(select(view, distance >= 0.35))
    scatter = tf.sqrt(mean(far**2)) + _TINY
    smooth = select((view[:, 2:] + view[:, 1:-1] + view[:, :-2]) / 3, away[1:-1])

    below = [fraction(view < -depth) for depth in _DEPTHS]
    asymmetry = tf.abs(view - view[:, ::-1])
    step_distance = (np.abs(position[1:] + position[:-1]) / 2).round(9)
    return tf.concat(
        [
            rings,
            harmonics,
            harmonics / noise,
            tf.gather(tf.sort(view), [round(q * (bins - 1)) for q in _QUANTILES], axis=1),
            *below,
            tf.sort(steps)[:, (bins - 1) // 2, None],  # The median step.
            noise,
            highest(steps),
            tf.math.reduce_std(view, axis=1, keepdims=True),
            highest(view),
            scatter,
            scatter / noise,
            -highest(-smooth),
            -highest(-smooth) / noise,
            highest(smooth) / noise,
            mean((far / scatter) ** 3),
            mean(asymmetry),
            mean(select(asymmetry, distance < 0.3)) / noise,
            fraction(view == 0),
            rings[:, 1:2] / scatter,
            below[2] / (below[0] + _TINY),  # Near 1 for a flat bottom, lower for a V.
            mean(select(steps, step_distance < 0.12)) / noise,
        ],
        axis=1,
    )
