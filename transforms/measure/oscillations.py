"""Removes stellar rotation and pulsation that are too fast for a trend to follow."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import fft

from exobeam.transforms.measure.samples import Samples
from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.smoothing import smooth

_SLOWEST_DAYS = 1.0
_MOST_WAVES = 12
# A wave needs this many times the spectrum's median power. White noise reaches about 15.
_LEAST_POWER = 40.0
# Subtracting a wave must cut the scatter between the transits to this fraction. A wave that only follows the
# transits raises that scatter.
_MOST_SCATTER_LEFT = 0.96
_FEWEST_POINTS = 100
_MOST_CADENCES = 200_000


def without_oscillations(samples: Samples, masked: Bools) -> Samples:
    """Subtracts each sector's strongest sine waves, which are fitted without the `masked` points.

    Returns `samples` itself if nothing was subtracted.
    """
    scales = np.full(samples.segments.size - 1, 2 * _SLOWEST_DAYS)
    trend, _ = smooth(samples.time, samples.dip, samples.weight * ~masked, samples.segments, scales, 3.0, 3)
    dip = samples.dip.copy()
    for start, stop in pairwise(samples.sectors):
        sector = slice(start, stop)
        usable = ~masked[sector] & np.isfinite(trend[sector])
        if np.count_nonzero(usable) >= _FEWEST_POINTS:
            residuals = np.where(usable, samples.dip[sector] - trend[sector], 0.0)
            weight = samples.weight[sector] * usable
            cadence = float(samples.exposure_days[start])
            dip[sector] -= _sum_of_waves(samples.time[sector], residuals, weight, cadence)
    return samples if np.array_equal(dip, samples.dip) else replace(samples, dip=dip)


def _sum_of_waves(time: Floats, residuals: Floats, weight: Floats, cadence: float) -> Floats:
    """Prewhitens one sector: fits and subtracts its strongest wave repeatedly, and returns their sum."""
    time = time - time[0]
    total = np.zeros(time.size)
    cadence_numbers = np.rint(time / cadence).astype(np.int64)
    if cadence_numbers[-1] > _MOST_CADENCES:
        return total
    fft_size = fft.next_fast_len(3 * int(cadence_numbers[-1]) + 3, real=True)
    lowest_bin = int(fft_size * cadence / _SLOWEST_DAYS) + 1
    if lowest_bin + 3 >= fft_size // 2:
        return total
    one_sector = np.array([0, time.size])
    for _ in range(_MOST_WAVES):
        limit = 5 * median(np.abs(residuals[weight > 0]))
        clipped = np.clip(residuals, -limit, limit)
        power = np.abs(fft.rfft(np.bincount(cadence_numbers, weight * clipped, fft_size))) ** 2
        peak_bin = lowest_bin + int(np.argmax(power[lowest_bin:-1]))
        if power[peak_bin] < _LEAST_POWER * median(power[lowest_bin::5].copy()):
            break
        # A parabola through the peak and its two neighbours locates the frequency between bins.
        before, peak, after = power[peak_bin - 1 : peak_bin + 2]
        curvature = before - 2 * peak + after
        offset = np.clip(0.5 * (before - after) / curvature, -1, 1) if curvature < 0 else 0.0
        frequency = (peak_bin + offset) / (fft_size * cadence)
        wave = _fit_wave(time, clipped, weight, frequency)
        box_days = max(0.25 / frequency, cadence)
        old_scatter, _ = box_scatter(time, residuals, weight, one_sector, box_days)
        new_scatter, _ = box_scatter(time, residuals - wave, weight, one_sector, box_days)
        if new_scatter[0] > _MOST_SCATTER_LEFT * old_scatter[0]:
            break
        residuals = (residuals - wave) * (weight > 0)
        total = total + wave
    return total


def _fit_wave(time: Floats, values: Floats, weight: Floats, frequency: float) -> Floats:
    """Fits a sine wave whose amplitude and phase may drift slowly, as starspots come and go."""
    angle = 2 * np.pi * frequency * time
    x = 2 * time / time[-1] - 1
    sine, cosine = np.sin(angle), np.cos(angle)
    basis = np.array([sine, cosine, x * sine, x * cosine, x * x * sine, x * x * cosine])
    weighted = basis * weight
    coefficients = np.linalg.lstsq(weighted @ basis.T, weighted @ values, rcond=1e-8)[0]
    return np.asarray(coefficients @ basis)
