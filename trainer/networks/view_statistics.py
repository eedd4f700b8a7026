"""Numbers that describe a view's shape. Trees cannot read a curve, but they can read these."""

from itertools import pairwise

import numpy as np
import tensorflow as tf

FEWEST_BINS = 25
# Distances from the view's middle, where its ends are at 1.
_RINGS = (0, 0.02, 0.06, 0.12, 0.18, 0.25, 0.35, 0.5, 0.75, 0.92, 1.01)
_QUANTILES = (0.02, 0.1, 0.25, 0.75, 0.9, 0.98)
_DEPTHS = (0.25, 0.5, 0.75)
_HARMONICS = (1, 2, 3)
_TINY = 1e-6
COUNT = len(_RINGS) - 1 + 4 * len(_HARMONICS) + len(_QUANTILES) + len(_DEPTHS) + 17


def view_statistics(view: tf.Tensor) -> tf.Tensor:
    """Shape (batch, bins) to (batch, COUNT). A view and its mirror image give the same."""
    bins = view.shape[1]
    place = np.linspace(-1, 1, bins)
    distance = np.abs(place).round(9)

    def where(values: tf.Tensor, keep: np.ndarray) -> tf.Tensor:
        return tf.gather(values, np.flatnonzero(keep), axis=1)

    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values, axis=1, keepdims=True)

    def highest(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(values, axis=1, keepdims=True)

    def share(condition: tf.Tensor) -> tf.Tensor:
        return mean(tf.cast(condition, tf.float32))

    steps = tf.abs(view[:, 1:] - view[:, :-1])
    noise = mean(steps) + _TINY
    in_ring = np.stack([(distance >= low) & (distance < high) for low, high in pairwise(_RINGS)], axis=1)
    rings = view @ (in_ring / np.maximum(in_ring.sum(axis=0), 1)).astype(np.float32)

    # Away from the transit: variability at the period's harmonics, secondary dips, skew.
    away = distance >= 0.2
    flanks = where(view, away) - mean(where(view, away))
    angles = np.pi * np.outer(place[away], _HARMONICS)
    waves = [flanks @ (wave(angles) / away.sum()).astype(np.float32) for wave in (np.cos, np.sin)]
    harmonics = tf.concat([waves[0], tf.abs(waves[1])], axis=1)
    far = where(view, distance >= 0.35) - mean(where(view, distance >= 0.35))
    scatter = tf.sqrt(mean(far**2)) + _TINY
    smooth = where((view[:, 2:] + view[:, 1:-1] + view[:, :-2]) / 3, away[1:-1])

    below = [share(view < -depth) for depth in _DEPTHS]
    asymmetry = tf.abs(view - view[:, ::-1])
    between = (np.abs(place[1:] + place[:-1]) / 2).round(9)
    return tf.concat(
        [
            rings,
            harmonics,
            harmonics / noise,
            tf.gather(tf.sort(view), [round(q * (bins - 1)) for q in _QUANTILES], axis=1),
            *below,
            tf.raw_ops.NthElement(input=steps, n=(bins - 1) // 2)[:, None],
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
            mean(where(asymmetry, distance < 0.3)) / noise,
            share(view == 0),
            rings[:, 1:2] / scatter,
            below[2] / (below[0] + _TINY),  # Near 1 for a flat bottom, lower for a V.
            mean(where(steps, between < 0.12)) / noise,
        ],
        axis=1,
    )
