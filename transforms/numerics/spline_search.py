"""Robust spline fits of every segment of a light curve, at each of several knot spacings."""

from typing import NamedTuple

import numpy as np

from exobeam.transforms.numerics import bspline
from exobeam.transforms.numerics.jit import (
    WORD,
    Floats,
    Ints,
    bits_below,
    count_bits,
    helper,
    kernel,
    lowest_bit,
)
from exobeam.transforms.numerics.medians import median_in_place
from exobeam.transforms.numerics.robust import robust_limit

FEWEST_POINTS = 4
# `_fit_segment` returns these in place of a number of points: too few points survive the outlier cut, or
# the data do not determine the spline.
_NO_TREND, _SINGULAR = 0, -1


class _Workspace(NamedTuple):
    """Scratch arrays, sized once for a star's largest segment."""

    residual: Floats
    distance: Floats
    scratch: Floats
    used: Ints  # One bit per point, set if the current fit uses it.
    chosen: Ints  # The same for the next fit.
    edges: Ints
    moments: Floats
    system: Floats
    estimates: Floats  # The latest median and MAD of the residuals, which are the next cut's guesses.
    first_fit_estimates: Floats  # The same, as they were after the first fit at the previous spacing.
    span_range: Floats  # The shortest and the longest time span that a segment's fits used.


@helper
def _valid_bits(count: int, word: int) -> int:
    """Returns a mask of the bits in word number `word` that stand for one of the `count` points."""
    return (1 << min(count - word * WORD, WORD)) - 1


@helper
def _is_set(bits: Ints, index: int) -> bool:
    return (bits[index // WORD] >> (index % WORD)) & 1 == 1


@helper
def _update_moments(
    time: Floats, flux: Floats, first: int, last: int, origin: float, rate: float, work: _Workspace
) -> None:
    """Updates the moments for each point from `first` to `last` that joins or leaves the fit."""
    j, width = 0, 1.0 / rate
    for word in range((time.size + WORD - 1) // WORD):
        flips = work.used[word] ^ work.chosen[word]
        while flips:
            bit = lowest_bit(flips)
            flips &= flips - 1
            i = word * WORD + bit
            while work.edges[j + 1] <= i:
                j += 1
            if first <= i <= last:
                sign = 2.0 * ((work.chosen[word] >> bit) & 1) - 1.0
                middle = origin + (j + 0.5) * width
                bspline.add_points(time, flux, i, i + 1, middle, rate, sign, work.moments[j])
        work.used[word] = work.chosen[word]


@helper
def _fit_segment(
    time: Floats,
    flux: Floats,
    level: float,
    has_spike: bool,
    spacing: float,
    max_fits: int,
    cut: float,
    work: _Workspace,
) -> int:
    """Fits one segment at one knot spacing, then cuts outliers and refits, up to `max_fits` fits in all.

    `flux` has had its median subtracted, and `level` is that median's magnitude. Returns how many points the
    last fit used, or `_NO_TREND` or `_SINGULAR`, and leaves the residuals in `work.residual`.
    """
    count = points = time.size
    words = (count + WORD - 1) // WORD
    first, last, origin, rate, intervals = -1, -1, 0.0, 0.0, 0
    for word in range(words):
        work.chosen[word] = _valid_bits(count, word)
    for fit in range(max_fits):
        if fit:
            # The first fit uses all points, so its residuals resemble those of the previous spacing's
            # first fit more than those of its final one.
            if fit == 1:
                work.estimates[0] = work.first_fit_estimates[0]
                work.estimates[1] = work.first_fit_estimates[1]
            limit = robust_limit(work.residual, count, cut, work.estimates, work.distance, work.scratch)
            if fit == 1:
                work.first_fit_estimates[0] = work.estimates[0]
                work.first_fit_estimates[1] = work.estimates[1]
            # Residuals at the level of rounding error do not count as outliers.
            limit = np.nextafter(max(limit, 1e-12 * level), np.inf)
            points = changed = 0
            for word in range(words):
                work.chosen[word] = bits = bits_below(work.distance, word * WORD, limit)
                points += count_bits(bits)
                changed |= bits ^ work.used[word]
            if not changed:
                break
            if points < FEWEST_POINTS:
                return _NO_TREND

        start, end = 0, count - 1
        while not _is_set(work.chosen, start):
            start += 1
        while not _is_set(work.chosen, end):
            end -= 1
        # The knots span only the points in use, so they are laid afresh when either end point changes.
        if start != first or end != last or has_spike:
            first, last, origin = start, end, time[start]
            span = time[last] - origin
            work.span_range[0] = min(work.span_range[0], span)
            work.span_range[1] = max(work.span_range[1], span)
            if not span / spacing <= points:  # More intervals than points.
                return _SINGULAR
            intervals = max(int(span / spacing), 1)
            rate = intervals / span
            bspline.find_edges(time, origin, rate, intervals, work.edges)
            width = span / intervals
            for j in range(intervals):
                for k in range(bspline.MOMENTS):
                    work.moments[j, k] = 0.0
                # The moments usually start from all points, and outliers are then subtracted. Subtracting
                # a huge spike would leave only rounding error, so a segment with one starts from no points.
                if not has_spike:
                    low, high = max(work.edges[j], first), min(work.edges[j + 1], last + 1)
                    middle = origin + (j + 0.5) * width
                    bspline.add_points(time, flux, low, high, middle, rate, 1.0, work.moments[j])
            for word in range(words):
                work.used[word] = 0 if has_spike else _valid_bits(count, word)
        _update_moments(time, flux, first, last, origin, rate, work)
        if not bspline.solve(work.moments, intervals, points, work.system):
            return _SINGULAR
        bspline.subtract_fit(time, flux, origin, rate, intervals, work.edges, work.system, work.residual)
    return points


@helper
def _sum_used_squares(count: int, work: _Workspace) -> float:
    """Returns the sum of the used points' squared residuals, and sets the other residuals to 0."""
    for word in range((count + WORD - 1) // WORD):
        unused = ~work.used[word] & _valid_bits(count, word)
        while unused:
            work.residual[word * WORD + lowest_bit(unused)] = 0.0
            unused &= unused - 1
    total = 0.0
    for i in range(count):
        total += work.residual[i] * work.residual[i]
    return total


@helper
def _fit_at_each_spacing(
    time: Floats,
    flux: Floats,
    centred_flux: Floats,
    spacings: Floats,
    max_fits: int,
    cut: float,
    work: _Workspace,
    totals: Floats,
    trend: Floats,
) -> None:
    """Fits one segment at each spacing, and adds the results to the `totals` that `fit_segments` returns."""
    count = time.size
    for i in range(count):
        work.scratch[i] = flux[i]
    median_flux = median_in_place(work.scratch, count)
    spikes = 0
    for i in range(count):
        centred_flux[i] = flux[i] - median_flux
        spikes += abs(centred_flux[i]) > 1e4 * abs(median_flux)
    work.first_fit_estimates[0] = 0.0

    points, squares, fitted_spacing = _SINGULAR, 0.0, 0.0
    for s in range(spacings.size):
        if totals[s, 0] < 0:
            continue  # An earlier segment has ruled this spacing out.
        spacing = spacings[s]
        # Wide spacings often cut a segment into the same intervals as the one before, whose fit is reused.
        same_intervals = fitted_spacing > 0 and points != _SINGULAR
        for span in (work.span_range[0], work.span_range[1]):
            intervals = max(np.floor(work.span_range[0] / fitted_spacing), 1.0)
            same_intervals &= max(np.floor(span / spacing), 1.0) == intervals
            same_intervals &= max(np.floor(span / fitted_spacing), 1.0) == intervals
        if not same_intervals:
            work.span_range[0], work.span_range[1] = np.inf, 0.0
            fitted_spacing = spacing
            points = _fit_segment(
                time, centred_flux, abs(median_flux), spikes > 0, spacing, max_fits, cut, work
            )
            if points > 0:
                for i in range(trend.size):
                    trend[i] = flux[i] - work.residual[i]
                squares = _sum_used_squares(count, work)
        if points == _SINGULAR:
            totals[s, 0] = -1.0
        elif points != _NO_TREND:
            totals[s, 0] += points
            totals[s, 1] += squares
            totals[s, 2] += np.floor((time[count - 1] - time[0]) / spacing) + 3


@kernel
def fit_segments(
    time: Floats, flux: Floats, bounds: Ints, spacings: Floats, max_fits: int, cut: float, trend: Floats
) -> Floats:
    """Fits each segment `bounds[i]:bounds[i + 1]`, within which time increases, at each spacing.

    Returns a row for each spacing: the points used, the sum of their squared residuals, and the
    number of free parameters. The points are -1 where a singular system rules the spacing out.
    `trend` is either an empty array, or one as long as `time` that receives each fitted segment's spline.
    """
    longest = 0
    for i in range(bounds.size - 1):
        longest = max(longest, bounds[i + 1] - bounds[i])
    capacity = longest + WORD
    work = _Workspace(
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity // WORD, np.int64),
        np.empty(capacity // WORD, np.int64),
        np.empty(capacity, np.int64),
        np.empty((capacity, bspline.MOMENTS)),
        np.empty((capacity, bspline.SYSTEM_COLUMNS)),
        np.zeros(2),
        np.zeros(2),
        np.zeros(2),
    )
    centred_flux, totals = np.empty(capacity), np.zeros((spacings.size, 3))
    for i in range(bounds.size - 1):
        start, stop = bounds[i], bounds[i + 1]
        if stop - start >= FEWEST_POINTS:
            _fit_at_each_spacing(
                time[start:stop],
                flux[start:stop],
                centred_flux,
                spacings,
                max_fits,
                cut,
                work,
                totals,
                trend[start:stop],
            )
    return totals
