"""The robust cut, which keeps values within some number of outlier-resistant sigma of the median."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Bools, Floats, helper, kernel
from exobeam.transforms.numerics.medians import median, median_near

MAD_TO_SIGMA = 1.4826


def robust_sigma(values: Floats) -> float:
    """Returns the standard deviation that the median absolute deviation (MAD) implies for Gaussian noise."""
    return float(MAD_TO_SIGMA * median(np.abs(values - median(values))))


@helper
def robust_limit(
    values: Floats, count: int, cut: float, estimates: Floats, distance: Floats, scratch: Floats
) -> float:
    """Fills `distance` with each value's distance from the median, and returns the largest distance to keep.

    That limit is `cut` times the standard deviation of the values that survive a first cut, whose sigma
    comes from the MAD. `values` and `distance` must have room to be padded to a multiple of WORD.
    `estimates` holds guesses of the median and of the MAD, and receives their true values.
    """
    for i in range(count, count + (-count) % WORD):
        values[i] = distance[i] = np.inf
    # 3.7 and 2.3 are the inverse densities of a Gaussian, and of its absolute value, in MADs.
    centre = median_near(values, count, estimates[0], 3.7 * estimates[1], scratch)
    for i in range(count):
        distance[i] = abs(values[i] - centre)
    mad = median_near(distance, count, estimates[1], 2.3 * estimates[1], scratch)
    estimates[0], estimates[1] = centre, mad

    first_sigma = MAD_TO_SIGMA * mad
    if first_sigma < 1e-24:  # Most values are equal, so use the mean absolute deviation instead.
        total = 0.0
        for i in range(count):
            total += distance[i]
        first_sigma = 1.253 * total / count
    kept = total = squares = 0.0
    for i in range(count):
        inside = distance[i] <= cut * first_sigma
        offset = values[i] - centre
        offset = offset if inside else 0.0
        kept += 1.0 if inside else 0.0
        total += offset
        squares += offset * offset
    kept = max(kept, 1.0)
    sigma = np.sqrt(max(squares / kept - (total / kept) ** 2, 0.0))
    if cut <= 4.5:  # A trimmed sample's scatter is too small by this fitted factor.
        k = max(cut, 1.0)
        sigma /= -0.15405 + k * (0.90723 + k * (-0.23584 + k * 0.020142))
    return cut * sigma


@kernel
def robust_keep(values: Floats, cut: float) -> Bools:
    """Returns a mask of the values, all finite, that survive the robust cut at `cut` sigma."""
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
