"""The default trend: for each quarter or sector, the stiffest smooth curve that follows the star.

A segment is a run of points without a gap, and has a curve of its own. A sector is a run of segments that
share a noise level and a smoothing scale: usually one file, so also a Kepler quarter or a K2 campaign.
"""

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

# The scales that are tried, from 16 days down to 3.5 hours.
_SCALES_DAYS = 16.0 / 1.6 ** np.arange(11)
# The scale is chosen on half-hour means, so that it does not depend on the cadence. A long, shallow
# transit then stands out as it would not in any one point.
_BIN_DAYS = 0.0205
_FEWEST_POINTS_IN_A_SCALE = 6
_LONGEST_SECTOR_DAYS = 100.0
_MAX_FITS = 4
_FEWEST_POINTS_FOR_A_CADENCE = 20
_SHORTEST_GAP_DAYS = 0.1
# Cadences differ if the logarithm of their ratio is above this, which is a factor of 1.5.
_CADENCE_CHANGE = 0.4
# The smoother's degrees of freedom for each scale of time that the data span.
_PARAMETERS_PER_SCALE = 2.1


def split_by_cadence(pieces: Sequence[Piece]) -> list[Piece]:
    """Splits pieces that hold no NaN at each gap where the cadence changes, as in a stitched light curve."""
    split_pieces = []
    for piece in pieces:
        steps = np.diff(piece.time)
        after_gaps = (np.flatnonzero(steps > _SHORTEST_GAP_DAYS) + 1).tolist()
        starts, previous_cadence = [0], np.nan
        for start, stop in pairwise([0, *after_gaps, piece.time.size]):
            if stop - start > _FEWEST_POINTS_FOR_A_CADENCE:
                stride = (stop - start) // 64 + 1  # A few dozen steps are enough for their median.
                cadence = median(steps[start : stop - 1 : stride].copy())
                if abs(np.log(cadence / previous_cadence)) > _CADENCE_CHANGE:
                    starts.append(start)
                previous_cadence = cadence
        if len(starts) == 1:
            split_pieces.append(piece)
        else:
            for start, stop in pairwise([*starts, piece.time.size]):
                split_pieces.append(piece.select(np.arange(start, stop)))
    return split_pieces


def sector_bounds(time: Floats, piece_bounds: Ints, segment_bounds: Ints) -> Ints:
    """Returns the bounds of the sectors: one for each piece, but a very long piece is cut at its gaps."""
    piece_starts, starts = set(piece_bounds.tolist()), [0]
    for start, stop in pairwise(segment_bounds.tolist()):
        if start and (start in piece_starts or time[stop - 1] - time[starts[-1]] > _LONGEST_SECTOR_DAYS):
            starts.append(start)
    return np.array([*starts, time.size])


def point_sigma(values: Floats) -> float:
    """Estimates one point's white noise from second differences, which variability barely affects."""
    steps = np.abs(np.diff(values, 2))
    typical = 0.0
    if steps.size:
        typical = median(steps) or float(steps.mean())
    return max(MAD_TO_SIGMA * typical / np.sqrt(6), 1e-9 * abs(float(values[0])), 1e-30)


def group_starts(time: Floats, bounds: Ints, width_days: float) -> Ints:
    """Groups whole cadences into bins, and returns the index of each bin's first point.

    A bin lasts at most `width_days`, and crosses none of the `bounds`.
    """
    cadence = median(np.diff(time)) if time.size > 1 else width_days
    # The margin lets a bin hold three 10-minute cadences, although they last a little longer than it.
    cadences_per_group = int(1.03 * width_days / cadence)
    if cadences_per_group <= 1:
        return np.arange(time.size)
    group = np.floor(((time - time[0]) / cadence + 0.5) / cadences_per_group)
    segment_starts = bounds[:-1][bounds[:-1] < time.size]
    return np.union1d(np.flatnonzero(np.diff(group, prepend=-1)), segment_starts)


def adaptive_trend(
    time: Floats,
    flux: Floats,
    bounds: Ints,
    sectors: Ints,
    masked: Bools,
    cores: Bools,
    least_scale_days: float,
    cut: float,
) -> tuple[Floats, float]:
    """Returns the trend, and its median scale in days. It is NaN in a segment with too few points to fit.

    Args:
        bounds: the bounds of the segments.
        sectors: the bounds of the sectors.
        masked: points that are left out of the fit, unless their segment has too few others.
        cores: points that are always left out, since a trend through them would erase a transit.
        least_scale_days: the shortest scale to try. A more flexible curve is unreliable across the masks.
        cut: points this many robust sigma from the trend are left out too.
    """
    trend, scales = np.full(time.size, np.nan), []
    for start, stop in pairwise(sectors):
        segment_bounds = bounds[(bounds >= start) & (bounds <= stop)] - start
        outside_cores = ~cores[start:stop]
        usable = outside_cores & ~masked[start:stop]
        usable |= outside_cores & _in_sparse_segment(usable, segment_bounds)
        usable &= ~_in_sparse_segment(usable, segment_bounds)
        if usable.any():
            trend[start:stop], scale = _fit_sector(
                time[start:stop], flux[start:stop], segment_bounds, usable, least_scale_days, cut
            )
            scales.append(scale)
    if not scales:
        raise LightCurveError(
            f"no stretch without a gap has the {FEWEST_POINTS} points outside transit that a trend needs"
        )
    return trend, float(np.median(scales))


def _in_sparse_segment(usable: Bools, bounds: Ints) -> Bools:
    """Returns a mask of the points whose segment has too few usable points for a trend."""
    usable_counts = np.add.reduceat(usable, bounds[:-1], dtype=int)
    return np.repeat(usable_counts < FEWEST_POINTS, np.diff(bounds))


def _fit_sector(
    time: Floats, flux: Floats, bounds: Ints, usable: Bools, least_scale_days: float, cut: float
) -> tuple[Floats, float]:
    """Returns one sector's trend and scale. At a short cadence, the scale is chosen on binned points."""
    level, sigma = median(flux), point_sigma(flux[usable])
    values, weight = (flux - level) / sigma, usable.astype(np.float64)
    bin_starts = group_starts(time, bounds, _BIN_DAYS)
    if bin_starts.size == time.size:
        scale, trend, _ = _best_scale(time, values, weight, bounds, least_scale_days, cut)
        return level + sigma * trend, scale
    bin_sizes = np.diff(bin_starts, append=time.size)
    usable_counts = np.add.reduceat(weight, bin_starts)
    means = np.add.reduceat(weight * values, bin_starts) / np.maximum(usable_counts, 1)
    has_data = usable_counts > 0
    # Noise that is correlated over minutes makes the means scatter more than their counts say.
    excess_variance = max(point_sigma(means[has_data]) ** 2 * median(usable_counts[has_data]), 1.0)
    middles = np.add.reduceat(time, bin_starts) / bin_sizes
    scale, _, bin_weights = _best_scale(
        middles,
        means,
        usable_counts / excess_variance,
        np.searchsorted(bin_starts, bounds),
        least_scale_days,
        cut,
    )
    weight *= np.repeat(bin_weights > 0, bin_sizes)
    trend, _ = smooth(time, values, weight, bounds, np.full(bounds.size - 1, scale), cut + 1, 2)
    return level + sigma * trend, scale


def _best_scale(
    time: Floats, values: Floats, weight: Floats, bounds: Ints, least_scale_days: float, cut: float
) -> tuple[float, Floats, Floats]:
    """Returns the scale of lowest Bayesian information criterion (BIC), its trend and its fit's weights.

    An outlier costs little more than a point at the cut, so leaving a transit in the residuals is cheaper
    than adding the knots that could follow it.
    """
    points = np.count_nonzero(weight)
    spans = time[bounds[1:] - 1] - time[bounds[:-1]]
    cadence = median(np.diff(time)) if time.size > 1 else 0.0
    shortest_scale = max(least_scale_days, _FEWEST_POINTS_IN_A_SCALE * cadence)
    scale_count = max(np.count_nonzero(shortest_scale <= _SCALES_DAYS), 1)
    bics: list[float] = []
    fits: list[tuple[float, Floats, Floats]] = []
    for scale in _SCALES_DAYS[:scale_count]:
        penalty = _PARAMETERS_PER_SCALE * spans.sum() / scale * np.log(points + 1)
        # Stop once even residuals of pure white noise could not make up for the penalty.
        if bics and penalty + 0.9 * points > min(bics):
            break
        trend, used = smooth(time, values, weight, bounds, np.full(spans.size, scale), cut, _MAX_FITS)
        squares = np.nan_to_num(weight * (values - trend) ** 2)
        # Past the cut the loss still grows, logarithmically. With a hard cap, a star that no scale can
        # follow would have the same loss at every scale.
        loss = np.where(squares < cut**2, squares, cut**2 + np.log(np.maximum(squares, cut**2) / cut**2))
        bics.append(float(loss.sum() + penalty))
        fits.append((float(scale), trend, used))
    return fits[bics.index(min(bics))]
