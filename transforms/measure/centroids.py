"""Locates the source of a dip from how the centre of light (the centroid) moves during transit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from exobeam.transforms.detrending.adaptive import point_sigma
from exobeam.transforms.lightcurves.curve import Piece, joined_centroids
from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.smoothing import smooth

# Pointing wanders faster than stars vary, so the centroids' trend is more flexible than the flux's.
_SCALE_IN_DURATIONS = 6.0


@dataclass(frozen=True)
class CentroidShift:
    """Where a dip's source lies, relative to the centre of light.

    Attributes:
        offset_pixels: the source's distance from the centre of light.
        error_pixels: that distance's one-sigma error.
        motion: each point's detrended centroid in the direction away from the source, in pixels, or NaN.
    """

    offset_pixels: float
    error_pixels: float
    motion: Floats


def centroid_shift(
    filtered: FilteredCurve, measured: MeasuredEvent, pieces: Sequence[Piece]
) -> CentroidShift | None:
    """Measures the offset of the dip's source. Returns None if the files have no centroids in transit.

    A source at x that hides a fraction d of the light moves the centre of light by -x d / (1 - d). Kepler
    keeps its axes on the sky from quarter to quarter, so its offsets can be averaged as vectors. TESS does
    not, so its sectors can be combined only by distance. Both are tried, and the larger lower bound is kept.
    """
    assert measured.shape
    samples, event, curve = filtered.samples, measured.ephemeris, measured.transits.curve
    dip = measured.transits.depth * measured.shape.profile(curve.time, samples.exposure_days)
    model = dip / (1 - np.minimum(dip, 0.9))
    near_transit = np.abs(fold(curve.time, event.period_days, event.epoch)) < 0.65 * event.duration_days
    scale_days = max(_SCALE_IN_DURATIONS * event.duration_days, 6 * samples.exposure_days.max())
    scales = np.full(samples.segments.size - 1, scale_days)
    axes = [
        _fit_one_axis(filtered, centroid, model, near_transit, scales, event.duration_days)
        for centroid in _centroids_at(samples.time, pieces)
    ]
    # Each of these arrays has a row for each axis.
    offsets, variances, motions = (np.array(rows) for rows in zip(*axes, strict=True))
    is_measured = np.isfinite(variances).all(axis=0)
    if not is_measured.any():
        return None
    offsets, weights = offsets[:, is_measured], 1 / variances[:, is_measured]

    mean = (weights * offsets).sum(axis=1) / weights.sum(axis=1)
    chi_squared = float((weights * (offsets - mean[:, None]) ** 2).sum())
    inflation = max(chi_squared / max(offsets.size - 2, 1), 1.0)
    direction = mean / (np.hypot(*mean) or 1.0)
    mean_error = float(np.sqrt(inflation * direction**2 @ (1 / weights.sum(axis=1))))
    estimates = [(float(np.hypot(*mean)), mean_error), _median_distance(offsets, weights)]
    distance, error = max(estimates, key=lambda estimate: estimate[0] - 3 * estimate[1])
    return CentroidShift(distance, error, -direction @ motions)


def _centroids_at(time: Floats, pieces: Sequence[Piece]) -> Floats:
    """Returns the centroids at these of the pieces' times, with shape (2, times). Missing ones are NaN."""
    return joined_centroids(pieces)[
        :, np.searchsorted(np.concatenate([piece.time for piece in pieces]), time)
    ]


def _median_distance(offsets: Floats, weights: Floats) -> tuple[float, float]:
    """Returns the median distance over the sectors that measure it best, and its error.

    Noise biases a distance upwards, so its variance is subtracted first.
    """
    variance = (1 / weights).mean(axis=0)
    is_precise = variance < 4 * variance.min()
    distances = np.sqrt(np.maximum((offsets**2).sum(axis=0) - 2 * variance, 0))[is_precise]
    error = 1.25 * np.sqrt(np.median(variance[is_precise]) / np.sqrt(distances.size))
    return float(np.median(distances)), float(error)


def _fit_one_axis(
    filtered: FilteredCurve,
    centroid: Floats,
    model: Floats,
    near_transit: Bools,
    scales: Floats,
    duration: float,
) -> tuple[Floats, Floats, Floats]:
    """Fits the transit `model` to one coordinate of the centroid, together with its trend.

    Returns:
        Each sector's offset of the source; that offset's variance, which is infinite if the sector has no
        measurement; and each point's detrended centroid.
    """
    samples = filtered.samples
    is_finite = np.isfinite(centroid)
    values, weight = np.zeros(centroid.size), np.zeros(centroid.size)
    for start, stop in pairwise(samples.sectors):
        sector = slice(start, stop)
        finite_values = centroid[sector][is_finite[sector]]
        if finite_values.size > 20 and np.ptp(finite_values):
            values[sector] = np.nan_to_num(centroid[sector] - finite_values[0])
            weight[sector] = is_finite[sector] / point_sigma(finite_values) ** 2

    def detrend(series: Floats, weight: Floats, cut: float = 0.0, fits: int = 1) -> tuple[Floats, Floats]:
        trend, trend_weight = smooth(samples.time, series, weight, samples.segments, scales, cut, fits)
        return np.nan_to_num(series - trend), trend_weight

    motion, weight_without_outliers = detrend(values, weight * ~near_transit, cut=4.0, fits=3)
    # Detrending the model just as the data are detrended gives the offset that a joint fit would.
    fit_weight = np.where(near_transit, weight, weight_without_outliers)
    detrended_data, _ = detrend(values, fit_weight)
    detrended_model, _ = detrend(model, fit_weight)

    def project_on_model(series: Floats) -> Floats:
        return np.asarray(np.add.reduceat(fit_weight * model * series, samples.sectors[:-1]))

    signal = project_on_model(detrended_data)
    norm = project_on_model(detrended_model)
    undetrended_norm = project_on_model(model)
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.where(norm > 0, -signal / norm, 0.0)
        residuals = detrended_data + samples.by_point(offsets) * detrended_model
        outside_weight = fit_weight * ~near_transit
        scatter, _ = box_scatter(samples.time, residuals, outside_weight, samples.sectors, duration)
        variances = np.where(norm > 0, np.maximum(scatter, 0.7) ** 2 * undetrended_norm / norm**2, np.inf)
    return offsets, variances, np.where(weight > 0, motion, np.nan)
