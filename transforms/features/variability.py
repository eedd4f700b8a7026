"""What a classifier of variable stars reads: an amplitude spectrum, folds, and statistics of the flux.

The statistics follow Debosscher et al. 2007 (A&A 475, 1159) and Richards et al. 2011 (ApJ 733, 10).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import bin_span, fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma

_SPECTRUM_BINS, _FOLD_BINS, _FEWEST_POINTS = 256, 64, 100
# Slower changes than this, in cycles a day, are mostly the instrument's.
_LOWEST_FREQUENCY = 0.1
# The bands of rotation, gravity modes and pressure modes, in cycles a day.
_BAND_EDGES = (0, 0.3, 1, 3, 5, 10, np.inf)
_BANDS = range(1, len(_BAND_EDGES))
_PEAKS = range(1, 5)
_HARMONICS = {"half": 0.5, "second": 2, "third": 3, "fourth": 4}
_SHAPE_STATISTICS = ("scatter_ppm", "skewness", "kurtosis", "dips_over_peaks", "deepest_sigma")
_FAST_DAYS = 0.5
_REST_STATISTICS = ("scatter", "peak", "per_day", "snr", "fast_per_day", "fast_snr")
# An orbit or a single mode is taken out as these multiples of the strongest frequency.
_MULTIPLES = (0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6)
_LOWEST_PRESSURE_MODE = 5.0

VARIABILITY_SHAPES: dict[str, tuple[int, ...]] = {
    "spectrum_view": (_SPECTRUM_BINS,),
    **dict.fromkeys(("fold_view", "double_fold_view"), (_FOLD_BINS,)),
    **dict.fromkeys(("strongest_period_days", "cadence_minutes", "noise_ppm", "spectrum_noise_ppm"), (1,)),
    **{f"peak{rank}_{name}": (1,) for rank in _PEAKS for name in ("per_day", "ppm")},
    **{f"{name}_harmonic": (1,) for name in _HARMONICS},
    **{f"rest_{name}": (1,) for name in _REST_STATISTICS},
    **{f"band{band}_snr": (1,) for band in _BANDS},
    **{f"{part}_{name}": (1,) for part in ("flux", "fast") for name in _SHAPE_STATISTICS},
}


def variability_features(pieces: Sequence[Piece], max_frequency: float) -> dict[str, Floats | float]:
    """Returns the features of `VARIABILITY_SHAPES` for a star's finite pieces."""
    time = np.concatenate([piece.time for piece in pieces])
    ppm = 1e6 * np.concatenate([piece.flux / median(piece.flux) - 1 for piece in pieces])
    if time.size < _FEWEST_POINTS or time[-1] - time[0] < 1 or not np.ptp(ppm):
        raise LightCurveError(
            f"its spectrum needs a flux that varies, with {_FEWEST_POINTS} points over a day"
        )
    cadence_days = median(np.diff(time))
    frequency, amplitude = amplitude_spectrum(time, ppm, max_frequency)
    floor = median(amplitude)
    features: dict[str, Floats | float] = {
        "cadence_minutes": 1440 * cadence_days,
        "noise_ppm": robust_sigma(np.diff(ppm)) / np.sqrt(2),
        "spectrum_noise_ppm": floor,
    }
    # Even steps in the root of the frequency give the slow pulsators as many bins as the fast ones.
    edges = np.linspace(np.sqrt(_LOWEST_FREQUENCY), np.sqrt(max_frequency), _SPECTRUM_BINS + 1)[:-1] ** 2
    starts = np.minimum(np.searchsorted(frequency, edges), frequency.size - 1)
    features["spectrum_view"] = np.log10(1 + np.maximum.reduceat(amplitude, starts) / floor)
    for band, (low, high) in zip(_BANDS, pairwise(_BAND_EDGES), strict=True):
        in_band = amplitude[(frequency >= low) & (frequency < high)]
        features[f"band{band}_snr"] = in_band.max() / floor if in_band.size else np.nan

    peaks = _strongest_waves(time, ppm, max_frequency)
    for rank, (per_day, size) in zip(_PEAKS, peaks, strict=True):
        features |= {f"peak{rank}_per_day": per_day, f"peak{rank}_ppm": size}
    strongest = peaks[0][0]
    for name, multiple in _HARMONICS.items():
        harmonic = np.interp(multiple * strongest, frequency, amplitude, np.nan, np.nan)
        features[f"{name}_harmonic"] = harmonic / amplitude.max()
    # A binary has one period and its harmonics, and most pulsators have others too.
    rest = _without_waves(time, ppm, strongest * np.array(_MULTIPLES))
    _, left = amplitude_spectrum(time, rest, max_frequency)
    features |= {"rest_scatter": rest.std() / ppm.std(), "rest_peak": left.max() / amplitude.max()}
    for name, among in (("rest", frequency > 0), ("rest_fast", frequency > _LOWEST_PRESSURE_MODE)):
        features[f"{name}_per_day"] = frequency[among][left[among].argmax()] if among.any() else np.nan
        features[f"{name}_snr"] = left[among].max() / median(left[among]) if among.any() else np.nan
    # A binary's two eclipses make its strongest period half of its orbit.
    features["strongest_period_days"] = 1 / strongest
    features["fold_view"], features["double_fold_view"] = (_fold(time, ppm, n / strongest) for n in (1, 2))

    # A brief eclipse hardly shows in a spectrum, but stands out of the fast part of the flux.
    slow = ndimage.median_filter(ppm, max(round(_FAST_DAYS / cadence_days), 2) | 1, mode="reflect")
    for part, values in (("flux", ppm), ("fast", ppm - slow)):
        features |= {f"{part}_{name}": x for name, x in zip(_SHAPE_STATISTICS, _shape(values), strict=True)}
    return features


def amplitude_spectrum(time: Floats, flux: Floats, max_frequency: float) -> tuple[Floats, Floats]:
    """Returns frequencies in cycles a day, and the amplitude of a sine wave at each, in the flux's unit."""
    # The points go onto a grid with eight steps in the fastest cycle, so that an FFT serves uneven times.
    step = 1 / (8 * max_frequency)
    gridded = np.bincount(np.rint((time - time[0]) / step).astype(np.int64), flux - flux.mean())
    size = fft.next_fast_len(5 * gridded.size, real=True)
    frequency = fft.rfftfreq(size, step)
    wanted = (frequency >= _LOWEST_FREQUENCY) & (frequency <= max_frequency)
    return frequency[wanted], 2 * np.abs(fft.rfft(gridded, size)[wanted]) / time.size


def _strongest_waves(time: Floats, flux: Floats, max_frequency: float) -> list[tuple[float, float]]:
    """Returns each peak's frequency and amplitude. Each wave is subtracted before the next is looked for."""
    peaks = []
    for _ in _PEAKS:
        frequency, amplitude = amplitude_spectrum(time, flux, max_frequency)
        peak = int(np.argmax(amplitude))
        per_day = float(frequency[peak])
        if 0 < peak < frequency.size - 1:  # The top of a parabola through three points lies between steps.
            below, top, above = amplitude[peak - 1 : peak + 2]
            per_day += (frequency[1] - frequency[0]) * (above - below) / (4 * top - 2 * (below + above))
        flux = _without_waves(time, flux, np.array([per_day]))
        peaks.append((per_day, float(amplitude[peak])))
    return peaks


def _without_waves(time: Floats, flux: Floats, frequencies: Floats) -> Floats:
    angles = 2 * np.pi * np.outer(time - time[0], frequencies)
    waves = np.column_stack([np.sin(angles), np.cos(angles), np.ones(time.size)])
    return np.asarray(flux - waves @ np.linalg.lstsq(waves, flux, rcond=1e-3)[0])


def _fold(time: Floats, flux: Floats, period_days: float) -> Floats:
    """Returns the fold's medians in units of the flux's scatter, with the faintest in the middle."""
    phase = fold(time, period_days, time[0])
    view = bin_span(phase, flux, period_days / 2, _FOLD_BINS, period_days / _FOLD_BINS).filled(0.0)
    return np.asarray(np.roll(view, _FOLD_BINS // 2 - np.argmin(view)) / flux.std())


def _shape(values: Floats) -> tuple[float, ...]:
    """Returns the `_SHAPE_STATISTICS` of some values. One that they cannot give is NaN."""
    # A median of three drops lone bad points, and keeps an eclipse.
    values = ndimage.median_filter(values, 3)
    lowest, low, middle, high = np.percentile(values, [0, 1, 50, 99])
    with np.errstate(all="ignore"):
        scaled = (values - values.mean()) / values.std()
        depth = (middle - lowest) / np.mean(np.abs(values - middle))
        return values.std(), np.mean(scaled**3), np.mean(scaled**4), (middle - low) / (high - middle), depth
