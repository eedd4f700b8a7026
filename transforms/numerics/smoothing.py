"""A low-pass smoother with a given time scale, which carries on across holes in the data.

It is a penalised cubic B-spline (Eilers & Marx 1996) with four knots per scale. The penalty is on third
differences, so the curve follows a wave with a gain of 1 / (1 + (scale / period)^6): a wave whose period
equals the scale is halved. Points of weight 0 are left out, and the curve crosses them with the curvature
that it has on both sides.
"""

from functools import cache

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, helper, kernel
from exobeam.transforms.numerics.medians import median_in_place

_KNOTS_PER_SCALE = 4
# The penalty on third differences is in units of one knot interval's weight. This value gives a gain of
# one half at a period equal to the scale.
_PENALTY = 0.054
# Slight penalties on lower differences make a very short segment a line, and a single point a level.
_CURVATURE_PENALTY, _SLOPE_PENALTY = 1e-2, 1e-6
# Farther than this many knots from any data, the slope is penalised in full. Otherwise the curvature would
# carry the curve far away.
_FREE_KNOTS = 2
_MAX_POINTS_FOR_SIGMA = 400
_DURATION_TO_SCALE_RATIOS = np.geomspace(1e-3, 3, 120)


@helper
def _basis(u: float) -> tuple[float, float, float, float]:
    """Returns the four cubic basis functions at the fraction `u` of the way through a knot interval."""
    v = 1.0 - u
    first, last = v * v * v / 6, u * u * u / 6
    second = 2 / 3 - u * u + 3 * last
    return first, second, 1.0 - first - second - last, last


@helper
def _add_normal_equations(
    time: Floats, values: Floats, weight: Floats, origin: float, rate: float, system: Floats
) -> None:
    """Adds the points to the banded normal equations, for `rate` knots per day from the time `origin`.

    Row j of `system` holds the diagonal, the three entries to its right, and the right-hand side.
    """
    i = 0
    while i < time.size:
        j = int((time[i] - origin) * rate)
        aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = ay = by = cy = dy = 0.0
        while i < time.size and int((time[i] - origin) * rate) == j:
            a, b, c, d = _basis((time[i] - origin) * rate - j)
            wa, wb, wc, wd, y = weight[i] * a, weight[i] * b, weight[i] * c, weight[i] * d, values[i]
            aa, ab, ac, ad, ay = aa + wa * a, ab + wa * b, ac + wa * c, ad + wa * d, ay + wa * y
            bb, bc, bd, by = bb + wb * b, bc + wb * c, bd + wb * d, by + wb * y
            cc, cd, cy, dd, dy = cc + wc * c, cd + wc * d, cy + wc * y, dd + wd * d, dy + wd * y
            i += 1
        _add_to_row(system, j, aa, ab, ac, ad, ay)
        _add_to_row(system, j + 1, bb, bc, bd, 0.0, by)
        _add_to_row(system, j + 2, cc, cd, 0.0, 0.0, cy)
        _add_to_row(system, j + 3, dd, 0.0, 0.0, 0.0, dy)


@helper
def _add_to_row(
    system: Floats, j: int, diagonal: float, first: float, second: float, third: float, right_side: float
) -> None:
    system[j, 0] += diagonal
    system[j, 1] += first
    system[j, 2] += second
    system[j, 3] += third
    system[j, 4] += right_side


@helper
def _add_penalties(system: Floats, count: int, data_weight: Floats) -> bool:
    """Adds the penalties on differences between coefficients. Returns False if no point has weight."""
    total_weight, rows_with_data = 0.0, 0
    for j in range(count):
        data_weight[j] = system[j, 0]
        total_weight += system[j, 0] + 2 * (system[j, 1] + system[j, 2] + system[j, 3])
        rows_with_data += system[j, 0] > 0
    if not rows_with_data:
        return False
    penalty = _PENALTY * total_weight / max(rows_with_data - 3, 1)
    curvature_penalty = _CURVATURE_PENALTY * penalty
    for j in range(count - 3):
        _add_to_row(system, j, penalty, -3 * penalty, 3 * penalty, -penalty, 0.0)
        _add_to_row(system, j + 1, 9 * penalty, -9 * penalty, 3 * penalty, 0.0, 0.0)
        _add_to_row(system, j + 2, 9 * penalty, -3 * penalty, 0.0, 0.0, 0.0)
        _add_to_row(system, j + 3, penalty, 0.0, 0.0, 0.0, 0.0)
    for j in range(count - 2):
        _add_to_row(system, j, curvature_penalty, -2 * curvature_penalty, curvature_penalty, 0.0, 0.0)
        _add_to_row(system, j + 1, 4 * curvature_penalty, -2 * curvature_penalty, 0.0, 0.0, 0.0)
        _add_to_row(system, j + 2, curvature_penalty, 0.0, 0.0, 0.0, 0.0)
    for j in range(count - 1):
        nearby_weight = 0.0
        for k in range(max(j + 2 - _FREE_KNOTS, 0), min(j + _FREE_KNOTS, count)):
            nearby_weight += data_weight[k]
        slope_penalty = penalty * (_SLOPE_PENALTY if nearby_weight > 0 else 1.0)
        _add_to_row(system, j, slope_penalty, -slope_penalty, 0.0, 0.0, 0.0)
        _add_to_row(system, j + 1, slope_penalty, 0.0, 0.0, 0.0, 0.0)
    return True


@helper
def _solve(system: Floats, count: int) -> None:
    """Solves the banded system by Gaussian elimination. Its last column becomes the coefficients."""
    for j in range(count):
        inverse = 1.0 / system[j, 0]
        first, second, third, right = system[j, 1], system[j, 2], system[j, 3], system[j, 4]
        a, b, c = first * inverse, second * inverse, third * inverse
        _add_to_row(system, j + 1, -a * first, -a * second, -a * third, 0.0, -a * right)
        _add_to_row(system, j + 2, -b * second, -b * third, 0.0, 0.0, -b * right)
        _add_to_row(system, j + 3, -c * third, 0.0, 0.0, 0.0, -c * right)
        system[j, 1], system[j, 2], system[j, 3], system[j, 4] = a, b, c, right * inverse
    for j in range(count - 1, -1, -1):
        for k in range(1, 4):
            system[j, 4] -= system[j, k] * system[j + k, 4]


@helper
def _fit_segment(
    time: Floats, values: Floats, weight: Floats, scale: float, system: Floats, scratch: Floats, out: Floats
) -> None:
    """Fits one segment once, and writes the curve to `out`. The curve is NaN if no point has weight."""
    rate, span = _KNOTS_PER_SCALE / scale, time[-1] - time[0]
    intervals = int(span * rate + 0.01) + 1
    origin = time[0] - 0.5 * (intervals / rate - span)
    count = intervals + 3
    for j in range(count + 3):
        for k in range(5):
            system[j, k] = 0.0
    _add_normal_equations(time, values, weight, origin, rate, system)
    if not _add_penalties(system, count, scratch):
        for i in range(time.size):
            out[i] = np.nan
        return
    _solve(system, count)
    for i in range(time.size):
        place = (time[i] - origin) * rate
        j = int(place)
        a, b, c, d = _basis(place - j)
        out[i] = a * system[j, 4] + b * system[j + 1, 4] + c * system[j + 2, 4] + d * system[j + 3, 4]


@helper
def _leave_out_outliers(
    values: Floats, trend: Floats, weight: Floats, cut: float, above_only: bool, used: Floats, scratch: Floats
) -> bool:
    """Sets `used` to `weight`, or to 0 beyond `cut` robust sigma. Returns whether `used` changed."""
    count = 0
    for i in range(0, values.size, values.size // _MAX_POINTS_FOR_SIGMA + 1):
        if weight[i] > 0:
            scratch[count] = (values[i] - trend[i]) ** 2 * weight[i]
            count += 1
    variance = max(1.4826**2 * median_in_place(scratch, count), 1.0) if count else np.inf
    changes = 0
    for i in range(values.size):
        is_near = (values[i] - trend[i]) ** 2 * weight[i] <= cut * cut * variance
        new_weight = weight[i] if is_near or (above_only and values[i] < trend[i]) else 0.0
        changes += new_weight != used[i]
        used[i] = new_weight
    return changes > 0


@kernel
def smooth(
    time: Floats,
    values: Floats,
    weight: Floats,
    bounds: Ints,
    scales_days: Floats,
    cut: float,
    fits: int,
    above_only: bool = False,
) -> tuple[Floats, Floats]:
    """Smooths each segment `bounds[i]:bounds[i + 1]` on its own scale.

    Args:
        weight: each point's inverse variance, or 0 to leave it out.
        cut: after each fit, points this many robust sigma from it are left out of the next.
        fits: the maximum number of fits. With 1, the result is linear in `values`.
        above_only: keep every point that lies below the curve, however far.

    Returns:
        The trend, which is NaN in a segment with no weight, and the weights of the last fit.
    """
    capacity = _MAX_POINTS_FOR_SIGMA + WORD
    for segment in range(bounds.size - 1):
        if bounds[segment + 1] > bounds[segment]:
            span = time[bounds[segment + 1] - 1] - time[bounds[segment]]
            capacity = max(capacity, int(span * _KNOTS_PER_SCALE / scales_days[segment]) + 10)
    system, scratch = np.empty((capacity, 5)), np.empty(capacity)
    trend, used = np.empty(time.size), weight.copy()
    for segment in range(bounds.size - 1):
        start, stop = bounds[segment], bounds[segment + 1]
        for fit in range(fits if stop > start else 0):
            if fit and not _leave_out_outliers(
                values[start:stop],
                trend[start:stop],
                weight[start:stop],
                cut,
                above_only,
                used[start:stop],
                scratch,
            ):
                break
            _fit_segment(
                time[start:stop],
                values[start:stop],
                used[start:stop],
                scales_days[segment],
                system,
                scratch,
                trend[start:stop],
            )
    return trend, used


def share_kept(duration_days: Floats | float, scale_days: Floats | float, power: int = 1) -> Floats:
    """Returns the fraction of a box's depth that is left when the smoothed curve is subtracted.

    With `power` 2, it returns the fraction of white noise's variance that is left in such a box.
    """
    log_ratio = np.log(duration_days / scale_days)
    return np.asarray(np.interp(log_ratio, np.log(_DURATION_TO_SCALE_RATIOS), _share_kept_table(power)))


@cache
def _share_kept_table(power: int) -> Floats:
    """Tabulates `share_kept` by integrating the box's power spectrum over what the smoother removes."""
    frequency = (np.arange(1200) + 0.5) / 400  # In cycles per scale.
    ratio = _DURATION_TO_SCALE_RATIOS[:, None]
    removed = 1 - (frequency**6 / (1 + frequency**6)) ** power
    box_spectrum = 2 * ratio * np.sinc(frequency * ratio) ** 2
    share_removed = (box_spectrum * removed).sum(axis=1) / 400
    return np.asarray(np.maximum(1 - share_removed, 0.02))
