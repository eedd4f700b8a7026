"""The robust cut: which values lie within so many sigma of the median, outliers aside."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Bools, Floats, helper, kernel
from exobeam.transforms.numerics.medians import median, median_near

MAD_TO_SIGMA = 1.4826


def robust_sigma(values: Floats) -> float:
    """The standard deviation that the median absolute deviation implies."""
    return float(MAD_TO_SIGMA * median(np.abs(values - median(values))))


@helper
def robust_limit(
    values: Floats, count: int, cut: float, last: Floats, distance: Floats, scratch: Floats
) -> float:
    """Fill `distance` with each value's from the median, and return the farthest that is kept.

    `values` and `distance` have room to be padded to a multiple of WORD. `last` holds a guess of
    the median and of the median distance, and receives the true ones.
    """
    for i in range(count, count + (-count) % WORD):
        values[i] = distance[i] = np.inf
    # 3.7 and 2.3 are the inverse densities of a Gaussian, and of its absolute value, in MADs.
    centre = median_near(values, count, last[0], 3.7 * last[1], scratch)
    for i in range(count):
        distance[i] = abs(values[i] - centre)
    spread = median_near(distance, count, last[1], 2.3 * last[1], scratch)
    last[0], last[1] = centre, spread

    first_sigma = MAD_TO_SIGMA * spread
    if first_sigma < 1e-24:
        total = 0.0
        for i in range(count):
            total += distance[i]
        first_sigma = 1.253 * total / count
    used = total = squares = 0.0
    for i in range(count):
        inside = distance[i] <= cut * first_sigma
        offset = values[i] - centre
        offset = offset if inside else 0.0
        used += 1.0 if inside else 0.0
        total += offset
        squares += offset * offset
    used = max(used, 1.0)
    sigma = np.sqrt(max(squares / used - (total / used) ** 2, 0.0))
    if cut <= 4.5:  # A trimmed sample's scatter is too small by this fitted factor.
        k = max(cut, 1.0)
        sigma /= -0.15405 + k * (0.90723 + k * (-0.23584 + k * 0.020142))
    return cut * sigma


@kernel
def robust_keep(values: Floats, cut: float) -> Bools:
    """True for each finite value that survives the robust cut at `cut` sigma."""
    count = values.size
    keep = np.empty(count, np.bool_)
    if count:
        padded, distance = np.empty(count + WORD), np.empty(count + WORD)
        for i in range(count):
            padded[i] = values[i]
        limit = robust_limit(padded, count, cut, np.zeros(2), distance, np.empty(count + WORD))
        for i in range(count):
            keep[i] = distance[i] <= limit
    return keep
