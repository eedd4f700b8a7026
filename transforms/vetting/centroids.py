"""Where the light that goes missing comes from, judged by how the centre of light moves in transit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.smoothing import smooth
from exobeam.transforms.processing.adaptive_trend import point_sigma
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.filters import Filters

# Pointing wanders faster than stars vary, so the centroids' trend is more supple than the flux's.
_SCALE_IN_DURATIONS = 6.0


@dataclass(frozen=True)
class CentroidShift:
    """The source's distance from the centre of light, and each point's motion away from it, in pixels."""

    offset_pixels: float
    error_pixels: float
    motion: Floats


def centroid_shift(filters: Filters, found: Candidate, pieces: Sequence[Piece]) -> CentroidShift | None:
    """None if the files have no centroids during the transits.

    A source at x that hides a share d of the light moves the centre of light by -x d / (1 - d). Kepler keeps
    its axes on the sky from quarter to quarter. TESS does not, so its sectors are combined by distance alone.
    """
    assert found.shape
    samples, event = filters.samples, found.ephemeris
    time = np.concatenate([x.time for x in pieces])
    both = np.concatenate(
        [np.full((2, x.time.size), np.nan) if x.centroids is None else x.centroids for x in pieces], axis=1
    )
    both = both[:, np.searchsorted(time, samples.time)]
    dip = found.transits.depth * found.shape.profile(found.transits.curve.time, samples.exposure_days)
    model = dip / (1 - np.minimum(dip, 0.9))
    near = (
        np.abs(fold(found.transits.curve.time, event.period_days, event.epoch)) < 0.65 * event.duration_days
    )
    scales = np.full(
        samples.segments.size - 1,
        max(_SCALE_IN_DURATIONS * event.duration_days, 6 * samples.exposure_days.max()),
    )
    offsets, variances, motions = zip(
        *(_one_axis(filters, x, model, near, scales, event.duration_days) for x in both), strict=True
    )
    offset, variance = np.array(offsets), np.array(variances)
    if not (measured := np.isfinite(variance).all(axis=0)).any():
        return None
    own, weight = offset[:, measured], 1 / variance[:, measured]
    mean = (weight * own).sum(axis=1) / weight.sum(axis=1)
    disagreement = max(float((weight * (own - mean[:, None]) ** 2).sum()) / max(own.size - 2, 1), 1.0)
    direction = mean / (np.hypot(*mean) or 1.0)
    together = float(np.hypot(*mean)), float(np.sqrt(disagreement * direction**2 @ (1 / weight.sum(axis=1))))
    apart = _by_distance(own, weight)
    distance, error = max(together, apart, key=lambda x: x[0] - 3 * x[1])
    return CentroidShift(distance, error, -direction @ np.array(motions))


def _by_distance(offset: Floats, weight: Floats) -> tuple[float, float]:
    """The median distance over the stretches that measure it best, less what noise adds to a distance."""
    variance = (1 / weight).mean(axis=0)
    best = variance < 4 * variance.min()
    distances = np.sqrt(np.maximum((offset**2).sum(axis=0) - 2 * variance, 0))[best]
    return float(np.median(distances)), float(
        1.25 * np.sqrt(np.median(variance[best]) / np.sqrt(distances.size))
    )


def _one_axis(
    filters: Filters, centroid: Floats, model: Floats, near: np.ndarray, scales: Floats, duration: float
) -> tuple[Floats, Floats, Floats]:
    """Each stretch's offset and its variance, which is infinite if it has none; and each point's motion."""
    samples, known = filters.samples, np.isfinite(centroid)
    parts = [slice(a, b) for a, b in zip(samples.stretches, samples.stretches[1:], strict=False)]
    values, weight = np.zeros(known.size), np.zeros(known.size)
    for part in parts:
        if (own := centroid[part][known[part]]).size > 20 and np.ptp(own):
            values[part], weight[part] = (
                np.nan_to_num(centroid[part] - own[0]),
                known[part] / point_sigma(own) ** 2,
            )

    def less_trend(series: Floats, used: Floats, cut: float = 0.0, fits: int = 1) -> tuple[Floats, Floats]:
        trend, used = smooth(samples.time, series, used, samples.segments, scales, cut, fits)
        return np.nan_to_num(series - trend), used

    motion, used = less_trend(values, weight * ~near, 4.0, 3)
    used = np.where(near, weight, used)
    data, filtered = less_trend(values, used)[0], less_trend(model, used)[0]
    signal, norm, plain = (
        np.add.reduceat(used * model * x, samples.stretches[:-1]) for x in (data, filtered, model)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.where(norm > 0, -signal / norm, 0.0)
        residuals = data + samples.by_point(offsets) * filtered
        noise = np.maximum(
            box_scatter(samples.time, residuals, used * ~near, samples.stretches, duration)[0], 0.7
        )
        return (
            offsets,
            np.where(norm > 0, noise**2 * plain / norm**2, np.inf),
            np.where(weight > 0, motion, np.nan),
        )
