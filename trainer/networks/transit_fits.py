"""Measures the views: fits a trapezoid to the transit, and looks for dips and waves at other phases.

The measurements are inputs of stored models, so a change to any number here changes what those models see.
"""

from functools import cache
from itertools import product

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

# The grid of trapezoids. The half-width at half depth and the offset are in units of half the view's width.
# The flat fraction is the width of the flat bottom over the total width: 0 for a V, and 1 for a box.
_HALF_WIDTHS = (0.06, 0.09, 0.12, 0.15, 0.18, 0.21, 0.245, 0.28, 0.32, 0.37, 0.43, 0.5, 0.6, 0.75)
_FLAT_FRACTIONS = (0.0, 0.25, 0.45, 0.62, 0.8)
_OFFSETS = (-0.08, -0.04, -0.015, 0.0, 0.015, 0.04, 0.08)
_TINY = 1e-6
# The number of columns that each kind of measurement adds to the result.
_TRAPEZOID_COLUMNS = 15
_OTHER_PHASE_COLUMNS = 27
_DURATION_COLUMNS = 3
FITTED_VIEWS = ("local_view", "secondary_view")


def column_count(views: dict[str, tuple[int, ...]]) -> int:
    """Returns the number of columns that `transit_fits` gives for a model with these views."""
    return _OTHER_PHASE_COLUMNS + _DURATION_COLUMNS + _TRAPEZOID_COLUMNS * len(views.keys() & FITTED_VIEWS)


def transit_fits(inputs: dict[str, tf.Tensor], view_durations: float, *, with_fft: bool = True) -> tf.Tensor:
    """Returns the measurements, with the shape (batch, `column_count`). Time reversal does not change them.

    The local view reaches `view_durations` to each side of the transit, or half a period if that is less.
    Without an FFT it is slower, and can be converted to ONNX.
    """
    period, duration = inputs["period_days"][:, None], inputs["duration_days"][:, None]
    fits = [_fit_trapezoid(inputs[name]) for name in FITTED_VIEWS if name in inputs]
    width_days = fits[0][:, :1] * tf.minimum(2 * view_durations * duration, period)
    # The period over the cube of the duration is proportional to the star's density.
    durations = [width_days, width_days / period, period / width_days**3]
    other_phases = _measure_other_phases(inputs["global_view"], duration / period, with_fft)
    return tf.concat([*fits, other_phases, *durations], axis=1)


@cache
def _trapezoid_templates(bins: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Returns the grid of trapezoids, and their parameters.

    The first array has a column for each trapezoid, scaled to a mean of 0 and a norm of 1. The second has a
    row for each: its half-width, flat fraction, absolute offset, and norm before that scaling.
    """
    position = np.linspace(-1, 1, bins)
    templates, parameters = [], []
    for half_width, flat, offset in product(_HALF_WIDTHS, _FLAT_FRACTIONS, _OFFSETS):
        contact = 2 * half_width / (1 + flat)
        dip = np.clip((contact - np.abs(position - offset)) / (contact * (1 - flat)), 0, 1)
        norm = max(float(np.linalg.norm(dip - dip.mean())), _TINY)
        templates.append((dip.mean() - dip) / norm)
        parameters.append((half_width, flat, abs(offset), norm))
    return np.array(templates, np.float32).T, np.array(parameters, np.float32)


def _unit_waves(bins: int) -> NDArray[np.float64]:
    """Returns the cosines and then the sines of a real Fourier transform, as orthonormal columns."""
    frequencies = np.fft.rfftfreq(bins)
    angles = 2 * np.pi * np.outer(np.arange(bins), frequencies)
    scale = np.sqrt(np.where(frequencies % 0.5, 2, 1) / bins)
    return np.hstack([scale * np.cos(angles), scale * np.sin(angles)])


def _total(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values, axis=1, keepdims=True)


def _mean(values: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(where, values.dtype)
    return _total(weights * values) / (_total(weights) + _TINY)


def _rms(values: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(_mean(values**2, where)) + _TINY


def _least(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_min(values, axis=1, keepdims=True)


def _fit_trapezoid(view: tf.Tensor) -> tf.Tensor:
    """Fits every trapezoid to each view, and returns the dip's shape, its strength and how well it fits."""
    bins = view.shape[1]
    templates, parameters = _trapezoid_templates(bins)
    templates = tf.cast(templates, view.dtype)
    flat_fractions, norms = parameters[:, 1], parameters[:, 3]
    centred = view - tf.reduce_mean(view, axis=1, keepdims=True)
    total_squares = _total(centred**2) + _TINY
    amplitudes = tf.nn.relu(centred @ templates)
    residual_squares = tf.maximum(total_squares - amplitudes**2, _TINY)
    best_squares, best = _least(residual_squares), tf.argmin(residual_squares, axis=1)

    # The parameters are averaged over the grid, weighted by likelihood. Neighbouring bins overlap, so they
    # count as a third as many independent points.
    likelihood = tf.nn.softmax(-(residual_squares / best_squares) * bins / 6)
    shape = likelihood @ parameters[:, :3]  # The half-width, the flat fraction and the offset.
    depth = _total(likelihood * amplitudes / norms)

    residuals = centred - tf.gather(amplitudes, best, batch_dims=1)[:, None] * tf.gather(
        tf.transpose(templates), best
    )
    misfit = tf.sqrt(best_squares / bins)
    noise = tf.reduce_mean(tf.abs(residuals[:, 1:] - residuals[:, :-1]), axis=1, keepdims=True) + _TINY
    # These say how much worse than the best fit the best V-shaped and the best U-shaped trapezoid are.
    v_misfit = _least(tf.gather(residual_squares, np.flatnonzero(flat_fractions == 0), axis=1)) / best_squares
    u_misfit = (
        _least(tf.gather(residual_squares, np.flatnonzero(flat_fractions > 0.6), axis=1)) / best_squares
    )

    # Each bin's distance from the middle is measured in fitted half-widths.
    distance = np.abs(np.linspace(-1, 1, bins, dtype=np.float32)) / shape[:, :1]
    outside_rms = _rms(view - _mean(view, distance > 1.8), distance > 1.8)
    # A trend that was pulled down into a deep eclipse leaves raised shoulders on both sides of it.
    shoulders = _mean(view, (distance > 1.3) & (distance < 2.4)) - _mean(view, distance >= 2.4)
    columns = [
        shape,
        best_squares / total_squares,
        depth,
        depth / misfit,
        misfit / noise,
        depth / noise,
        depth / outside_rms,
        v_misfit,
        u_misfit,
        v_misfit / u_misfit,
        _rms(residuals, distance < 0.8) / outside_rms,
        shoulders / outside_rms,
        shoulders,
    ]
    return tf.concat(columns, axis=1)


def _measure_other_phases(view: tf.Tensor, duty_cycle: tf.Tensor, with_fft: bool) -> tf.Tensor:
    """Compares the transit with the dips, bumps and waves in the rest of the global view.

    The view is smoothed with a box as long as the transit, both as it is and after the first two harmonics
    of the orbital period have been removed.
    """
    bins = view.shape[1]
    finite_duty_cycle = tf.where(tf.math.is_finite(duty_cycle), duty_cycle, 0.0)
    transit_bins = tf.clip_by_value(finite_duty_cycle * bins, 1, bins / 4)
    position = np.arange(bins, dtype=np.float32) - (bins - 1) / 2
    outside = tf.cast(np.abs(position) > tf.minimum(0.9 * transit_bins + 1, 0.3 * bins), view.dtype)
    angles = np.pi * np.fft.rfftfreq(bins).astype(np.float32) * transit_bins + _TINY
    box_spectrum = tf.sin(angles) / angles

    def box_smooth(values: tf.Tensor) -> tf.Tensor:
        if with_fft:
            spectrum = tf.signal.rfft(values)
            return tf.signal.irfft(spectrum * tf.cast(box_spectrum, spectrum.dtype), [bins])
        waves = _unit_waves(bins)
        return tf.matmul(values @ waves * tf.concat([box_spectrum] * 2, axis=1), waves, transpose_b=True)

    def depth_at_half_phase(values: tf.Tensor) -> tf.Tensor:
        return -(values[:, :1] + values[:, -1:]) / 2

    centred = view - _mean(view, outside)
    depth = -tf.reduce_mean(box_smooth(centred)[:, (bins - 1) // 2 : bins // 2 + 1], axis=1, keepdims=True)
    depth_scale = tf.abs(depth) + 1e-3
    out_of_transit = centred * outside
    noise = _mean(tf.abs(view[:, 1:] - view[:, :-1]), outside[:, 1:] * outside[:, :-1]) + _TINY
    white_noise = noise / tf.sqrt(transit_bins)
    smoothed = box_smooth(out_of_transit)

    wave_columns = []
    whitened = out_of_transit
    for harmonic, sinusoid in product((1, 2), (np.cos, np.sin)):
        wave = tf.cast(sinusoid(2 * np.pi * harmonic * position / bins), view.dtype)
        wave = (wave - _mean(wave, outside)) * outside
        amplitude = _total(whitened * wave) / (_total(wave**2) + _TINY)
        whitened -= amplitude * wave
        if sinusoid is np.sin:  # Time reversal flips a sine's sign.
            amplitude = tf.abs(amplitude)
        wave_columns += [amplitude / noise * tf.sqrt(_total(outside)), amplitude / depth_scale]
    whitened_smoothed = box_smooth(whitened)

    scatter = _rms(out_of_transit, outside)
    red_noise = _rms(smoothed, outside)
    whitened_red_noise = _rms(whitened_smoothed, outside)
    secondary = depth_at_half_phase(smoothed)
    deepest_dip = -_least(smoothed)
    highest_bump = -_least(-smoothed)
    dip_phase = tf.gather(tf.cast(np.abs(position) / bins, view.dtype), tf.argmin(smoothed, axis=1))[:, None]
    kurtosis = _mean((out_of_transit / scatter) ** 4, outside)
    columns = [
        depth,
        depth / white_noise,
        depth / red_noise,
        depth / whitened_red_noise,
        red_noise / white_noise,
        whitened_red_noise / white_noise,
        scatter / noise,
        secondary / white_noise,
        secondary / depth_scale,
        deepest_dip / white_noise,
        deepest_dip / depth_scale,
        deepest_dip / red_noise,
        dip_phase,
        highest_bump / white_noise,
        highest_bump / depth_scale,
        highest_bump / (deepest_dip + _TINY),
        kurtosis,
        -_least(whitened_smoothed) / whitened_red_noise,
        depth_at_half_phase(whitened_smoothed) / whitened_red_noise,
        *wave_columns,
    ]
    return tf.concat(columns, axis=1)
