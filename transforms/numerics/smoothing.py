"""A smoother that passes what is slower than a given time scale, and carries on across holes.

It is a penalised cubic B-spline (Eilers & Marx 1996) with four knots to the scale. The penalty is on third
differences, so a wave of that period is halved, and a slower one is followed as 1 / (1 + (scale / period)^6).
Points of weight 0 are left out, and the curve crosses them with the curvature that it had on both sides.
"""

from functools import cache

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, helper, kernel
from exobeam.transforms.numerics.medians import median_in_place

_KNOTS_PER_SCALE = 4
# In units of one knot interval's weight. This value puts the half-way point at the scale.
_PENALTY = 0.054
# Slight penalties on lower differences make a very short segment a line, and a single point a level.
_ON_CURVATURE, _ON_SLOPE = 1e-2, 1e-6
# Farther than this many knots from any data the curve is pulled taut, since curvature would run away.
_FREE_KNOTS = 2
_SAMPLED_FOR_SIGMA = 400
_RATIOS = np.geomspace(1e-3, 3, 120)


@helper
def _basis(u: float) -> tuple[float, float, float, float]:
    v = 1.0 - u
    first, last = v * v * v / 6, u * u * u / 6
    second = 2 / 3 - u * u + 3 * last
    return first, second, 1.0 - first - second - last, last


@helper
def _accumulate(
    time: Floats, values: Floats, weight: Floats, origin: float, rate: float, system: Floats
) -> None:
    """The normal equations. Row j holds the diagonal, the three entries to its right, and the right side."""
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
        _add(system, j, aa, ab, ac, ad, ay)
        _add(system, j + 1, bb, bc, bd, 0.0, by)
        _add(system, j + 2, cc, cd, 0.0, 0.0, cy)
        _add(system, j + 3, dd, 0.0, 0.0, 0.0, dy)


@helper
def _add(system: Floats, j: int, own: float, first: float, second: float, third: float, right: float) -> None:
    system[j, 0] += own
    system[j, 1] += first
    system[j, 2] += second
    system[j, 3] += third
    system[j, 4] += right


@helper
def _penalise(system: Floats, count: int, has_data: Floats) -> bool:
    """False if there are no data at all."""
    total, filled = 0.0, 0
    for j in range(count):
        has_data[j] = system[j, 0]
        total += system[j, 0] + 2 * (system[j, 1] + system[j, 2] + system[j, 3])
        filled += system[j, 0] > 0
    if not filled:
        return False
    third = _PENALTY * total / max(filled - 3, 1)
    second = _ON_CURVATURE * third
    for j in range(count - 3):
        _add(system, j, third, -3 * third, 3 * third, -third, 0.0)
        _add(system, j + 1, 9 * third, -9 * third, 3 * third, 0.0, 0.0)
        _add(system, j + 2, 9 * third, -3 * third, 0.0, 0.0, 0.0)
        _add(system, j + 3, third, 0.0, 0.0, 0.0, 0.0)
    for j in range(count - 2):
        _add(system, j, second, -2 * second, second, 0.0, 0.0)
        _add(system, j + 1, 4 * second, -2 * second, 0.0, 0.0, 0.0)
        _add(system, j + 2, second, 0.0, 0.0, 0.0, 0.0)
    for j in range(count - 1):
        near = 0.0
        for k in range(max(j + 2 - _FREE_KNOTS, 0), min(j + _FREE_KNOTS, count)):
            near += has_data[k]
        first = third * (_ON_SLOPE if near > 0 else 1.0)
        _add(system, j, first, -first, 0.0, 0.0, 0.0)
        _add(system, j + 1, first, 0.0, 0.0, 0.0, 0.0)
    return True


@helper
def _solve(system: Floats, count: int) -> None:
    """Gaussian elimination within the band. The last column becomes the coefficients."""
    for j in range(count):
        inverse = 1.0 / system[j, 0]
        first, second, third, right = system[j, 1], system[j, 2], system[j, 3], system[j, 4]
        a, b, c = first * inverse, second * inverse, third * inverse
        _add(system, j + 1, -a * first, -a * second, -a * third, 0.0, -a * right)
        _add(system, j + 2, -b * second, -b * third, 0.0, 0.0, -b * right)
        _add(system, j + 3, -c * third, 0.0, 0.0, 0.0, -c * right)
        system[j, 1], system[j, 2], system[j, 3], system[j, 4] = a, b, c, right * inverse
    for j in range(count - 1, -1, -1):
        for k in range(1, 4):
            system[j, 4] -= system[j, k] * system[j + k, 4]


@helper
def _fit(
    time: Floats, values: Floats, weight: Floats, scale: float, system: Floats, scratch: Floats, out: Floats
) -> None:
    rate, span = _KNOTS_PER_SCALE / scale, time[-1] - time[0]
    intervals = int(span * rate + 0.01) + 1
    origin, count = time[0] - 0.5 * (intervals / rate - span), intervals + 3
    for j in range(count + 3):
        for k in range(5):
            system[j, k] = 0.0
    _accumulate(time, values, weight, origin, rate, system)
    if not _penalise(system, count, scratch):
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
    values: Floats, trend: Floats, weight: Floats, cut: float, used: Floats, scratch: Floats
) -> bool:
    """Set `used` to `weight`, but to 0 beyond `cut` robust sigma. True if that changes it."""
    count = 0
    for i in range(0, values.size, values.size // _SAMPLED_FOR_SIGMA + 1):
        if weight[i] > 0:
            scratch[count] = (values[i] - trend[i]) ** 2 * weight[i]
            count += 1
    variance = max(1.4826**2 * median_in_place(scratch, count), 1.0) if count else np.inf
    changes = 0
    for i in range(values.size):
        new = weight[i] if (values[i] - trend[i]) ** 2 * weight[i] <= cut * cut * variance else 0.0
        changes += new != used[i]
        used[i] = new
    return changes > 0


@kernel
def smooth(
    time: Floats, values: Floats, weight: Floats, bounds: Ints, scales_days: Floats, cut: float, fits: int
) -> tuple[Floats, Floats]:
    """Smooth each segment `bounds[i]:bounds[i + 1]` on its own scale.

    Args:
        weight: each point's inverse variance, or 0 to leave it out.
        cut: after each fit, points this many robust sigma from it are left out of the next.
        fits: the most fits. With 1, the result is linear in `values`.

    Returns:
        The trend, which is NaN in a segment with no weight, and the weights of the last fit.
    """
    room = _SAMPLED_FOR_SIGMA + WORD
    for s in range(bounds.size - 1):
        if bounds[s + 1] > bounds[s]:
            span = time[bounds[s + 1] - 1] - time[bounds[s]]
            room = max(room, int(span * _KNOTS_PER_SCALE / scales_days[s]) + 10)
    system, scratch = np.empty((room, 5)), np.empty(room)
    trend, used = np.empty(time.size), weight.copy()
    for s in range(bounds.size - 1):
        a, b = bounds[s], bounds[s + 1]
        for fit in range(fits if b > a else 0):
            if fit and not _leave_out_outliers(values[a:b], trend[a:b], weight[a:b], cut, used[a:b], scratch):
                break
            _fit(time[a:b], values[a:b], used[a:b], scales_days[s], system, scratch, trend[a:b])
    return trend, used


def share_kept(duration_days: Floats | float, scale_days: Floats | float, power: int = 1) -> Floats:
    """The share of a box's depth that is left when the smoothed curve is subtracted.

    With `power` 2, the same for the variance of white noise in such a box.
    """
    return np.asarray(np.interp(np.log(duration_days / scale_days), np.log(_RATIOS), _shares_kept(power)))


@cache
def _shares_kept(power: int) -> Floats:
    frequency, ratio = (np.arange(1200) + 0.5) / 400, _RATIOS[:, None]  # In cycles a scale.
    removed = 1 - (frequency**6 / (1 + frequency**6)) ** power
    return np.asarray(
        np.maximum(1 - (2 * ratio * np.sinc(frequency * ratio) ** 2 * removed).sum(axis=1) / 400, 0.02)
    )
