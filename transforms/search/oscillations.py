"""Removes stellar rotation and pulsation that are too fast for a trend to follow."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import fft

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.smoothing import smooth
from exobeam.transforms.processing.views import bin_span
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.samples import Samples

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
    """Subtracts each stretch's strongest sine waves, which are fitted without the `masked` points.

    Returns `samples` itself if nothing was subtracted.
    """
    scales = np.full(samples.segments.size - 1, 2 * _SLOWEST_DAYS)
    trend, _ = smooth(samples.time, samples.dip, samples.weight * ~masked, samples.segments, scales, 3.0, 3)
    dip = samples.dip.copy()
    for start, stop in pairwise(samples.stretches):
        stretch = slice(start, stop)
        usable = ~masked[stretch] & np.isfinite(trend[stretch])
        if np.count_nonzero(usable) >= _FEWEST_POINTS:
            residuals = np.where(usable, samples.dip[stretch] - trend[stretch], 0.0)
            weight = samples.weight[stretch] * usable
            cadence = float(samples.exposure_days[start])
            dip[stretch] -= _sum_of_waves(samples.time[stretch], residuals, weight, cadence)
    return samples if np.array_equal(dip, samples.dip) else replace(samples, dip=dip)


def _sum_of_waves(time: Floats, residuals: Floats, weight: Floats, cadence: float) -> Floats:
    """Prewhitens one stretch: fits and subtracts its strongest wave repeatedly, and returns their sum."""
    time = time - time[0]
    total = np.zeros(time.size)
    cadence_numbers = np.rint(time / cadence).astype(np.int64)
    if cadence_numbers[-1] > _MOST_CADENCES:
        return total
    fft_size = fft.next_fast_len(3 * int(cadence_numbers[-1]) + 3, real=True)
    lowest_bin = int(fft_size * cadence / _SLOWEST_DAYS) + 1
    if lowest_bin + 3 >= fft_size // 2:
        return total
    one_stretch = np.array([0, time.size])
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
        old_scatter, _ = box_scatter(time, residuals, weight, one_stretch, box_days)
        new_scatter, _ = box_scatter(time, residuals - wave, weight, one_stretch, box_days)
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


def without_pattern(pieces: Sequence[Piece], event: Ephemeris, dips: Dips) -> list[Piece]:
    """Removes variability of any shape at the event's period, using each piece's own binned fold of `dips`.

    A piece with too few points or orbits to give such a fold is left as it is.
    """
    period = event.period_days
    cleaned = []
    for piece in pieces:
        part = slice(*np.searchsorted(dips.time, piece.time[[0, -1]]))
        bins = min((part.stop - part.start) // 25, 40)
        if bins >= 6 and piece.time[-1] - piece.time[0] > 4 * period:
            phase = fold(dips.time[part], period, 0.0)
            pattern = bin_span(phase, dips.dip[part], period / 2, bins, period / bins).filled(0.0)
            bin_centres = (np.arange(bins) + 0.5 - bins / 2) * period / bins
            pattern_dips = np.interp(fold(piece.time, period, 0.0), bin_centres, pattern, period=period)
            piece = replace(piece, flux=piece.flux * np.exp(pattern_dips))
        cleaned.append(piece)
    return cleaned


def strongest_wave(dips: Dips, event: Ephemeris) -> tuple[float, float]:
    """Returns the period of the fold's strongest harmonic, and its signal-to-noise divided by the box's.

    A transit spreads its power over many harmonics, so its ratio stays under about 0.7.
    """
    period = event.period_days
    duty_cycle = event.duration_days / period
    phase = fold(dips.time, period, event.epoch)
    bins = int(np.clip(12 / duty_cycle, 32, 1024))
    bin_of_point = np.minimum(((phase / period + 0.5) * bins).astype(np.int64), bins - 1)
    weighted_dips = dips.weight * (dips.dip - np.average(dips.dip, weights=dips.weight))
    total_weight = dips.weight.sum()
    harmonics = fft.rfft(np.bincount(bin_of_point, weighted_dips, bins))[1 : bins // 4]
    wave_snrs = np.abs(harmonics) / np.sqrt(total_weight / 2)

    in_box = np.abs(phase) < event.duration_days / 2
    box_weight = dips.weight[in_box].sum()
    box_snr = weighted_dips[in_box].sum() / np.sqrt(max(box_weight * (1 - box_weight / total_weight), 1e-300))
    return period / (1 + int(np.argmax(wave_snrs))), float(wave_snrs.max() / max(box_snr, 1e-9))
