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
# What `_fit_segment` returns instead of a number of points.
_NO_TREND, _SINGULAR = 0, -1


class _Work(NamedTuple):
    """Scratch arrays, sized once for a star's largest segment."""

    residual: Floats
    distance: Floats
    scratch: Floats
    used: Ints  # One bit a point: whether the current fit uses it.
    chosen: Ints  # The same for the next fit.
    edges: Ints
    moments: Floats
    system: Floats
    last_cut: Floats  # The last median and spread of the residuals, to start the next from.
    first_cut: Floats  # The same, after the first fit at the last spacing.
    spans: Floats  # The shortest and longest time range that a segment's fits used.


@helper
def _valid_bits(count: int, word: int) -> int:
    return (1 << min(count - word * WORD, WORD)) - 1


@helper
def _is_set(bits: Ints, index: int) -> bool:
    return (bits[index // WORD] >> (index % WORD)) & 1 == 1


@helper
def _use_chosen(
    time: Floats, flux: Floats, first: int, last: int, origin: float, rate: float, work: _Work
) -> None:
    """Update the moments for each point from `first` to `last` that joins or leaves the fit."""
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
    spiky: bool,
    spacing: float,
    max_fits: int,
    cut: float,
    work: _Work,
) -> int:
    """Fit, cut and refit. Returns how many points the last fit used, and leaves its residuals."""
    count = points = time.size
    words = (count + WORD - 1) // WORD
    first, last, origin, rate, intervals = -1, -1, 0.0, 0.0, 0
    for word in range(words):
        work.chosen[word] = _valid_bits(count, word)
    for fit in range(max_fits):
        if fit:
            # A fit to all points is more like the last spacing's first fit than like its last.
            if fit == 1:
                work.last_cut[0], work.last_cut[1] = work.first_cut[0], work.first_cut[1]
            limit = robust_limit(work.residual, count, cut, work.last_cut, work.distance, work.scratch)
            if fit == 1:
                work.first_cut[0], work.first_cut[1] = work.last_cut[0], work.last_cut[1]
            # Residuals at the level of rounding error are no outliers.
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
        if start != first or end != last or spiky:
            first, last, origin = start, end, time[start]
            span = time[last] - origin
            work.spans[0], work.spans[1] = min(work.spans[0], span), max(work.spans[1], span)
            if not span / spacing <= points:  # More intervals than points.
                return _SINGULAR
            intervals = max(int(span / spacing), 1)
            rate = intervals / span
            bspline.find_edges(time, origin, rate, intervals, work.edges)
            width = span / intervals
            for j in range(intervals):
                for k in range(bspline.MOMENTS):
                    work.moments[j, k] = 0.0
                # Taking a huge spike back out of a sum would leave only rounding error, so a
                # segment with one starts from no points, where others start from all.
                if not spiky:
                    low, high = max(work.edges[j], first), min(work.edges[j + 1], last + 1)
                    middle = origin + (j + 0.5) * width
                    bspline.add_points(time, flux, low, high, middle, rate, 1.0, work.moments[j])
            for word in range(words):
                work.used[word] = 0 if spiky else _valid_bits(count, word)
        _use_chosen(time, flux, first, last, origin, rate, work)
        if not bspline.solve(work.moments, intervals, points, work.system):
            return _SINGULAR
        bspline.subtract_fit(time, flux, origin, rate, intervals, work.edges, work.system, work.residual)
    return points


@helper
def _used_squares(count: int, work: _Work) -> float:
    """The sum of the used points' squared residuals. Zeroes the others."""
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
    shifted: Floats,
    spacings: Floats,
    max_fits: int,
    cut: float,
    work: _Work,
    totals: Floats,
    trend: Floats,
) -> None:
    count = time.size
    for i in range(count):
        work.scratch[i] = flux[i]
    offset = median_in_place(work.scratch, count)
    spikes = 0
    for i in range(count):
        shifted[i] = flux[i] - offset
        spikes += abs(shifted[i]) > 1e4 * abs(offset)
    work.first_cut[0] = 0.0

    points, squares, previous = _SINGULAR, 0.0, 0.0
    for s in range(spacings.size):
        if totals[s, 0] < 0:
            continue
        spacing = spacings[s]
        # Wide spacings often cut a segment into the same intervals as the spacing before.
        repeats = previous > 0 and points != _SINGULAR
        for span in (work.spans[0], work.spans[1]):
            same = max(np.floor(work.spans[0] / previous), 1.0)
            repeats &= max(np.floor(span / spacing), 1.0) == same
            repeats &= max(np.floor(span / previous), 1.0) == same
        if not repeats:
            work.spans[0], work.spans[1], previous = np.inf, 0.0, spacing
            points = _fit_segment(time, shifted, abs(offset), spikes > 0, spacing, max_fits, cut, work)
            if points > 0:
                for i in range(trend.size):
                    trend[i] = flux[i] - work.residual[i]
                squares = _used_squares(count, work)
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
    """Fit each segment `bounds[i]:bounds[i + 1]`, within which time increases, at each spacing.

    Returns a row for each spacing: the points used, the sum of their squared residuals, and the
    number of free parameters. The points are -1 where a singular system rules the spacing out.
    `trend` is empty, or as long as `time` to receive the fit of each segment that has one.
    """
    longest = 0
    for i in range(bounds.size - 1):
        longest = max(longest, bounds[i + 1] - bounds[i])
    room = longest + WORD
    work = _Work(
        np.empty(room),
        np.empty(room),
        np.empty(room),
        np.empty(room // WORD, np.int64),
        np.empty(room // WORD, np.int64),
        np.empty(room, np.int64),
        np.empty((room, bspline.MOMENTS)),
        np.empty((room, bspline.SYSTEM_COLUMNS)),
        np.zeros(2),
        np.zeros(2),
        np.zeros(2),
    )
    shifted, totals = np.empty(room), np.zeros((spacings.size, 3))
    for i in range(bounds.size - 1):
        a, b = bounds[i], bounds[i + 1]
        if b - a >= FEWEST_POINTS:
            _fit_at_each_spacing(
                time[a:b], flux[a:b], shifted, spacings, max_fits, cut, work, totals, trend[a:b]
            )
    return totals
