"""The default trend: for each quarter or sector, the stiffest smooth curve that follows the star."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.transforms.numerics.smoothing import smooth
from exobeam.transforms.numerics.spline_search import FEWEST_POINTS

_SCALES_DAYS = 16.0 / 1.6 ** np.arange(11)
# The scale is chosen on half-hour means, so that it does not depend on the cadence. A long, shallow
# transit then stands out as it would not in any one point.
_BIN_DAYS = 0.0205
_FEWEST_POINTS_IN_A_SCALE = 6
_LONGEST_STRETCH_DAYS = 100.0
_FITS = 4
_FEWEST_FOR_A_CADENCE = 20


def by_cadence(pieces: Sequence[Piece]) -> list[Piece]:
    """Finite pieces, cut at each gap where the cadence changes, as it may in a stitched light curve."""
    cut = []
    for piece in pieces:
        steps, starts, cadence = np.diff(piece.time), [0], np.nan
        for start, stop in pairwise([0, *(np.flatnonzero(steps > 0.1) + 1).tolist(), piece.time.size]):
            if stop - start > _FEWEST_FOR_A_CADENCE:
                own = median(steps[start : stop - 1 : (stop - start) // 64 + 1].copy())
                if abs(np.log(own / cadence)) > 0.4:
                    starts.append(start)
                cadence = own
        cut += (
            [piece]
            if len(starts) == 1
            else [piece.select(np.arange(*x)) for x in pairwise([*starts, piece.time.size])]
        )
    return cut


def stretch_bounds(time: Floats, piece_bounds: Ints, segment_bounds: Ints) -> Ints:
    """The bounds of stretches that share their noise: each piece, with a very long one cut at its gaps."""
    starts, cuts = set(piece_bounds.tolist()), [0]
    for start, stop in pairwise(segment_bounds.tolist()):
        if start and (start in starts or time[stop - 1] - time[cuts[-1]] > _LONGEST_STRETCH_DAYS):
            cuts.append(start)
    return np.array([*cuts, time.size])


def point_sigma(values: Floats) -> float:
    """One point's white noise, from second differences, which fast variability barely touches."""
    steps = np.abs(np.diff(values, 2))
    typical = (median(steps) or float(steps.mean())) if steps.size else 0.0
    return max(MAD_TO_SIGMA * typical / np.sqrt(6), 1e-9 * abs(float(values[0])), 1e-30)


def group_starts(time: Floats, bounds: Ints, width_days: float) -> Ints:
    """Where to start groups of whole cadences that last at most `width_days` and cross no bound."""
    cadence = median(np.diff(time)) if time.size > 1 else width_days
    if (count := int(1.03 * width_days / cadence)) <= 1:
        return np.arange(time.size)
    group = np.floor(((time - time[0]) / cadence + 0.5) / count)
    return np.union1d(np.flatnonzero(np.diff(group, prepend=-1)), bounds[:-1][bounds[:-1] < time.size])


def adaptive_trend(
    time: Floats,
    flux: Floats,
    bounds: Ints,
    stretches: Ints,
    masked: Bools,
    cores: Bools,
    least_scale_days: float,
    cut: float,
) -> tuple[Floats, float]:
    """The trend, and its median scale in days. A segment with too few points to fit has NaN.

    Args:
        bounds: of the segments, each of which has a curve of its own.
        stretches: the bounds of runs of segments that share a scale.
        masked: points that are left out of the fit, unless their segment has no others.
        cores: points that are always left out, since a trend through them would erase a transit.
        least_scale_days: a more supple curve than this could not be trusted across the masks.
        cut: points this many robust sigma from the trend are left out too.
    """
    trend, scales = np.full(time.size, np.nan), []
    for start, stop in pairwise(stretches):
        own = bounds[(bounds >= start) & (bounds <= stop)] - start
        outside, sizes = ~cores[start:stop], np.diff(own)
        usable = outside & ~masked[start:stop]
        usable |= outside & np.repeat(np.add.reduceat(usable, own[:-1], dtype=int) < FEWEST_POINTS, sizes)
        usable &= np.repeat(np.add.reduceat(usable, own[:-1], dtype=int) >= FEWEST_POINTS, sizes)
        if usable.any():
            trend[start:stop], scale = _fit_stretch(
                time[start:stop], flux[start:stop], own, usable, least_scale_days, cut
            )
            scales.append(scale)
    if not scales:
        raise LightCurveError(
            f"no stretch without a gap has the {FEWEST_POINTS} points outside transit that a trend needs"
        )
    return trend, float(np.median(scales))


def _fit_stretch(
    time: Floats, flux: Floats, bounds: Ints, usable: Bools, least_scale_days: float, cut: float
) -> tuple[Floats, float]:
    level, sigma = median(flux), point_sigma(flux[usable])
    values, weight = (flux - level) / sigma, usable.astype(np.float64)
    starts = group_starts(time, bounds, _BIN_DAYS)
    if starts.size == time.size:
        scale, trend, _ = _best_scale(time, values, weight, bounds, least_scale_days, cut)
        return level + sigma * trend, scale
    sizes, counts = np.diff(starts, append=time.size), np.add.reduceat(weight, starts)
    means = np.add.reduceat(weight * values, starts) / np.maximum(counts, 1)
    # Noise that is correlated over minutes makes the means scatter more than their counts say.
    excess = max(point_sigma(means[counts > 0]) ** 2 * median(counts[counts > 0]), 1.0)
    middles = np.add.reduceat(time, starts) / sizes
    scale, _, used = _best_scale(
        middles, means, counts / excess, np.searchsorted(starts, bounds), least_scale_days, cut
    )
    weight *= np.repeat(used > 0, sizes)
    trend, _ = smooth(time, values, weight, bounds, np.full(bounds.size - 1, scale), cut + 1, 2)
    return level + sigma * trend, scale


def _best_scale(
    time: Floats, values: Floats, weight: Floats, bounds: Ints, least_scale_days: float, cut: float
) -> tuple[float, Floats, Floats]:
    """The scale with the least Bayesian information criterion, its trend, and the weights that it used.

    An outlier counts as if it lay at the cut. So a transit costs less than the knots that could follow it.
    """
    points, spans = np.count_nonzero(weight), time[bounds[1:] - 1] - time[bounds[:-1]]
    least = max(least_scale_days, _FEWEST_POINTS_IN_A_SCALE * median(np.diff(time)) if time.size > 1 else 0.0)
    fits: list[tuple[float, float, Floats, Floats]] = []
    for scale in _SCALES_DAYS[: max(np.count_nonzero(least <= _SCALES_DAYS), 1)]:
        penalty = 2.1 * spans.sum() / scale * np.log(points + 1)
        if fits and penalty + 0.9 * points > min(
            x[0] for x in fits
        ):  # Not even white noise would pay for it.
            break
        trend, used = smooth(time, values, weight, bounds, np.full(spans.size, scale), cut, _FITS)
        squares = np.nan_to_num(weight * (values - trend) ** 2)
        # Capped at the white noise's cut, a star that no scale can follow would tie at every one.
        loss = np.where(squares < cut**2, squares, cut**2 + np.log(np.maximum(squares, cut**2) / cut**2))
        fits.append((float(loss.sum() + penalty), float(scale), trend, used))
    return min(fits, key=lambda x: x[0])[1:]
