"""Measurements on the views: a trapezoid's fit, and the dips and waves at other phases."""

from functools import cache
from itertools import product

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

# A trapezoid's half-width at half depth and its offset are in units of the view's reach.
_HALF_WIDTHS = (0.06, 0.09, 0.12, 0.15, 0.18, 0.21, 0.245, 0.28, 0.32, 0.37, 0.43, 0.5, 0.6, 0.75)
_FLAT_SHARES = (0.0, 0.25, 0.45, 0.62, 0.8)
_OFFSETS = (-0.08, -0.04, -0.015, 0.0, 0.015, 0.04, 0.08)
_TINY = 1e-6
_OF_A_TRAPEZOID, _OF_THE_ORBIT, _OF_THE_DURATION = 15, 27, 3
FITTED_VIEWS = ("local_view", "secondary_view")


def count(views: dict[str, tuple[int, ...]]) -> int:
    return _OF_THE_ORBIT + _OF_THE_DURATION + _OF_A_TRAPEZOID * len(views.keys() & FITTED_VIEWS)


def transit_fits(inputs: dict[str, tf.Tensor], view_durations: float) -> tf.Tensor:
    """Shape (batch, `count`). A view and its mirror image give the same.

    The local view reaches `view_durations` to each side of the transit, or half a period if that is less.
    """
    period, duration = inputs["period_days"][:, None], inputs["duration_days"][:, None]
    fits = [_trapezoid(inputs[name]) for name in FITTED_VIEWS if name in inputs]
    fitted = fits[0][:, :1] * tf.minimum(2 * view_durations * duration, period)
    # The period over the cube of the duration goes as the star's density.
    lengths = [fitted, fitted / period, period / fitted**3]
    return tf.concat([*fits, _other_phases(inputs["global_view"], duration / period), *lengths], axis=1)


@cache
def _trapezoids(bins: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Dips of mean 0 and norm 1 as columns; and each one's half-width, flat share, offset and old norm."""
    place, dips, about = np.linspace(-1, 1, bins), [], []
    for half_width, flat, offset in product(_HALF_WIDTHS, _FLAT_SHARES, _OFFSETS):
        contact = 2 * half_width / (1 + flat)
        dip = np.clip((contact - np.abs(place - offset)) / (contact * (1 - flat)), 0, 1)
        length = max(float(np.linalg.norm(dip - dip.mean())), _TINY)
        dips.append((dip.mean() - dip) / length)
        about.append((half_width, flat, abs(offset), length))
    return np.array(dips, np.float32).T, np.array(about, np.float32)


def _total(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values, axis=1, keepdims=True)


def _mean(values: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(where, tf.float32)
    return _total(weights * values) / (_total(weights) + _TINY)


def _rms(values: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(_mean(values**2, where)) + _TINY


def _least(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_min(values, axis=1, keepdims=True)


def _trapezoid(view: tf.Tensor) -> tf.Tensor:
    bins = view.shape[1]
    dips, about = _trapezoids(bins)
    centred = view - tf.reduce_mean(view, axis=1, keepdims=True)
    squares, sizes = _total(centred**2) + _TINY, tf.nn.relu(centred @ dips)
    left = tf.maximum(squares - sizes**2, _TINY)
    least, best = _least(left), tf.argmin(left, axis=1)
    # Neighbouring bins overlap, so they count as a third as many.
    likelihood = tf.nn.softmax(-(left / least) * bins / 6)
    shape, depth = likelihood @ about[:, :3], _total(likelihood * sizes / about[:, 3])
    residuals = centred - tf.gather(sizes, best, batch_dims=1)[:, None] * tf.gather(dips.T, best)
    misfit = tf.sqrt(least / bins)
    noise = tf.reduce_mean(tf.abs(residuals[:, 1:] - residuals[:, :-1]), axis=1, keepdims=True) + _TINY
    as_v, as_u = (
        _least(tf.gather(left, np.flatnonzero(x), axis=1)) / least
        for x in (about[:, 1] == 0, about[:, 1] > 0.6)
    )
    away = np.abs(np.linspace(-1, 1, bins, dtype=np.float32)) / shape[:, :1]
    outside = _rms(view - _mean(view, away > 1.8), away > 1.8)
    # Detrending that has sunk into a deep eclipse leaves shoulders beside it.
    shoulders = _mean(view, (away > 1.3) & (away < 2.4)) - _mean(view, away >= 2.4)
    strengths = [least / squares, depth, depth / misfit, misfit / noise, depth / noise, depth / outside]
    forms = [as_v, as_u, as_v / as_u, _rms(residuals, away < 0.8) / outside, shoulders / outside, shoulders]
    return tf.concat([shape, *strengths, *forms], axis=1)


def _other_phases(view: tf.Tensor, duty_cycle: tf.Tensor) -> tf.Tensor:
    """Boxes as long as the transit all round the orbit, with and without its first two harmonics."""
    bins = view.shape[1]
    width = tf.clip_by_value(tf.where(tf.math.is_finite(duty_cycle), duty_cycle, 0.0) * bins, 1, bins / 4)
    place = np.arange(bins, dtype=np.float32) - (bins - 1) / 2
    outside = tf.cast(np.abs(place) > tf.minimum(0.9 * width + 1, 0.3 * bins), tf.float32)
    angles = np.pi * np.fft.rfftfreq(bins).astype(np.float32) * width + _TINY
    box = tf.cast(tf.sin(angles) / angles, tf.complex64)

    def in_boxes(values: tf.Tensor) -> tf.Tensor:
        return tf.signal.irfft(tf.signal.rfft(values) * box, [bins])

    def half_an_orbit_on(values: tf.Tensor) -> tf.Tensor:
        return -(values[:, :1] + values[:, -1:]) / 2

    centred = view - _mean(view, outside)
    depth = -tf.reduce_mean(in_boxes(centred)[:, (bins - 1) // 2 : bins // 2 + 1], axis=1, keepdims=True)
    rest, scale = centred * outside, tf.abs(depth) + 1e-3
    noise = _mean(tf.abs(view[:, 1:] - view[:, :-1]), outside[:, 1:] * outside[:, :-1]) + _TINY
    white, boxes, waves, unwaved = noise / tf.sqrt(width), in_boxes(rest), [], rest
    for harmonic, form in product((1, 2), (np.cos, np.sin)):
        wave = form(2 * np.pi * harmonic * place / bins)
        wave = (wave - _mean(wave, outside)) * outside
        size = _total(unwaved * wave) / (_total(wave**2) + _TINY)
        unwaved -= size * wave
        size = size if form is np.cos else tf.abs(size)
        waves += [size / noise * tf.sqrt(_total(outside)), size / scale]
    quiet, scatter = in_boxes(unwaved), _rms(rest, outside)
    red, quiet_red = _rms(boxes, outside), _rms(quiet, outside)
    opposite, dip, bump = half_an_orbit_on(boxes), -_least(boxes), -_least(-boxes)
    dip_phase = tf.gather(np.abs(place) / bins, tf.argmin(boxes, axis=1))[:, None]
    numbers = [
        *(
            depth,
            depth / white,
            depth / red,
            depth / quiet_red,
            red / white,
            quiet_red / white,
            scatter / noise,
        ),
        *(opposite / white, opposite / scale, dip / white, dip / scale, dip / red, dip_phase),
        *(bump / white, bump / scale, bump / (dip + _TINY), _mean((rest / scatter) ** 4, outside)),
        *(-_least(quiet) / quiet_red, half_an_orbit_on(quiet) / quiet_red, *waves),
    ]
    return tf.concat(numbers, axis=1)
