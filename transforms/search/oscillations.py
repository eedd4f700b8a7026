"""Taking out rotation and pulsation that are too fast for a trend to follow."""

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
# Against the spectrum's median. White noise reaches about 15.
_LEAST_POWER = 40.0
# A wave must lower the scatter between the transits by this factor. One that only follows transits raises it.
_LEAST_GAIN = 0.96
_FEWEST_POINTS, _MOST_CADENCES = 100, 200_000


def without_oscillations(samples: Samples, masked: Bools) -> Samples:
    """Subtract each stretch's strongest sine waves, fitted outside the `masked` points."""
    scales = np.full(samples.segments.size - 1, 2 * _SLOWEST_DAYS)
    trend, _ = smooth(samples.time, samples.dip, samples.weight * ~masked, samples.segments, scales, 3.0, 3)
    dip = samples.dip.copy()
    for part in (slice(*x) for x in pairwise(samples.stretches)):
        usable = ~masked[part] & np.isfinite(trend[part])
        if np.count_nonzero(usable) >= _FEWEST_POINTS:
            fast = np.where(usable, samples.dip[part] - trend[part], 0.0)
            dip[part] -= _waves(
                samples.time[part],
                fast,
                samples.weight[part] * usable,
                float(samples.exposure_days[part.start]),
            )
    return samples if np.array_equal(dip, samples.dip) else replace(samples, dip=dip)


def _waves(time: Floats, fast: Floats, weight: Floats, cadence: float) -> Floats:
    time, total = time - time[0], np.zeros(time.size)
    slots, whole = np.rint(time / cadence).astype(np.int64), np.array([0, time.size])
    if slots[-1] > _MOST_CADENCES:
        return total
    size = fft.next_fast_len(3 * int(slots[-1]) + 3, real=True)
    lowest = int(size * cadence / _SLOWEST_DAYS) + 1
    for _ in range(_MOST_WAVES if lowest + 3 < size // 2 else 0):
        limit = 5 * median(np.abs(fast[weight > 0]))
        clipped = np.clip(fast, -limit, limit)
        power = np.abs(fft.rfft(np.bincount(slots, weight * clipped, size))) ** 2
        at = lowest + int(np.argmax(power[lowest:-1]))
        if power[at] < _LEAST_POWER * median(power[lowest::5].copy()):
            break
        before, peak, after = power[at - 1 : at + 2]
        curvature = before - 2 * peak + after
        offset = np.clip(0.5 * (before - after) / curvature, -1, 1) if curvature < 0 else 0.0
        frequency = (at + offset) / (size * cadence)
        wave = _fit_wave(time, clipped, weight, frequency)
        box = max(0.25 / frequency, cadence)
        old, new = (box_scatter(time, x, weight, whole, box)[0][0] for x in (fast, fast - wave))
        if new > _LEAST_GAIN * old:
            break
        fast, total = (fast - wave) * (weight > 0), total + wave
    return total


def _fit_wave(time: Floats, values: Floats, weight: Floats, frequency: float) -> Floats:
    """Its amplitude and phase may drift slowly, as spots come and go."""
    angle, x = 2 * np.pi * frequency * time, 2 * time / time[-1] - 1
    sine, cosine = np.sin(angle), np.cos(angle)
    basis = np.array([sine, cosine, x * sine, x * cosine, x * x * sine, x * x * cosine])
    weighted = basis * weight
    return np.asarray(np.linalg.lstsq(weighted @ basis.T, weighted @ values, rcond=1e-8)[0] @ basis)


def without_pattern(pieces: Sequence[Piece], event: Ephemeris, dips: Dips) -> list[Piece]:
    """Each piece less its own mean pattern in `dips` at this event's period, whatever the pattern's shape."""
    period, cleaned = event.period_days, []
    for piece in pieces:
        part = slice(*np.searchsorted(dips.time, piece.time[[0, -1]]))
        bins = min((part.stop - part.start) // 25, 40)
        if bins >= 6 and piece.time[-1] - piece.time[0] > 4 * period:
            pattern = bin_span(
                fold(dips.time[part], period, 0.0), dips.dip[part], period / 2, bins, period / bins
            ).filled(0.0)
            middles = (np.arange(bins) + 0.5 - bins / 2) * period / bins
            piece = replace(
                piece,
                flux=piece.flux
                * np.exp(np.interp(fold(piece.time, period, 0.0), middles, pattern, period=period)),
            )
        cleaned.append(piece)
    return cleaned


def strongest_wave(dips: Dips, event: Ephemeris) -> tuple[float, float]:
    """The period of the harmonic that fits the fold best, and its signal-to-noise over the box's.

    A transit spreads its power over many harmonics, so for one the ratio stays under about 0.7.
    """
    period, duty = event.period_days, event.duration_days / event.period_days
    phase, bins = fold(dips.time, period, event.epoch), int(np.clip(12 / duty, 32, 1024))
    which = np.minimum(((phase / period + 0.5) * bins).astype(np.int64), bins - 1)
    mean, inside = np.average(dips.dip, weights=dips.weight), np.abs(phase) < event.duration_days / 2
    weighted, total, own = dips.weight * (dips.dip - mean), dips.weight.sum(), dips.weight[inside].sum()
    waves = np.abs(fft.rfft(np.bincount(which, weighted, bins))[1 : bins // 4]) / np.sqrt(total / 2)
    box = weighted[inside].sum() / np.sqrt(max(own * (1 - own / total), 1e-300))
    return period / (1 + int(np.argmax(waves))), float(waves.max() / max(box, 1e-9))
