"""Exact medians without sorting."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, bits_below, count_bits, helper, kernel, lowest_bit

_ONE = np.uint64(1)
_LAST_BIT = 1 << (WORD - 1)


@helper
def _partition(values: Floats, start: int, stop: int, pivot: float) -> int:
    """Moves the values below `pivot` to the front of the range, and returns the index where the rest begin.

    The loop has no branch for the CPU to mispredict.
    """
    edge = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value = values[i]
        values[i] = values[edge]
        values[edge] = value
        edge += np.uint64(value < pivot)
    return int(np.int64(edge))


@helper
def _mean_of_ranks_among_few(values: Floats, count: int, low_rank: int, high_rank: int) -> float:
    """Computes `_mean_of_ranks` for at most WORD values, comparing each with all the others at once."""
    for i in range(count, WORD):
        values[i] = np.inf
    low = high = -np.inf
    for i in range(count):
        value = values[i]
        rank = count_bits(bits_below(values, 0, value))
        low = max(low, value if rank <= low_rank else -np.inf)
        high = max(high, value if rank <= high_rank else -np.inf)
    return 0.5 * (low + high)


@helper
def _mean_of_ranks(values: Floats, count: int, low_rank: int, high_rank: int) -> float:
    """Returns the mean of the values at two equal or adjacent ranks among the first `count`, by quickselect.

    `values` must have room for at least WORD numbers and hold no NaN. It is overwritten.
    """
    start, stop, random_state = 0, count, count
    while stop - start > WORD:
        # The pivot is the median of three pseudo-random picks, so that no ordering of real data is slow.
        random_state = (random_state * 1103515245 + 12345) & 0x7FFFFFFF
        third = (stop - start) // 3
        pick = start + ((random_state * third) >> 31)
        a, b, c = values[pick], values[pick + third], values[pick + 2 * third]
        pivot = max(min(a, b), min(max(a, b), c))
        edge = _partition(values, start, stop, pivot)
        if edge == start:  # The pivot is the lowest value: split off its copies.
            edge = _partition(values, start, stop, np.nextafter(pivot, np.inf))
            if high_rank < edge or edge == start:
                return pivot
        if high_rank < edge:
            stop = edge
        elif low_rank >= edge:
            start = edge
        else:  # The partition falls between the two ranks.
            low, high = values[start], values[edge]
            for i in range(start, edge):
                low = max(low, values[i])
            for i in range(edge, stop):
                high = min(high, values[i])
            return 0.5 * (low + high)
    for i in range(stop - start):
        values[i] = values[start + i]
    return _mean_of_ranks_among_few(values, stop - start, low_rank - start, high_rank - start)


@helper
def median_in_place(values: Floats, count: int) -> float:
    """Returns the median of the first `count` values, and overwrites `values`, which needs room for WORD."""
    return _mean_of_ranks(values, count, (count - 1) // 2, count // 2)


@helper
def median_near(values: Floats, count: int, guess: float, scale: float, scratch: Floats) -> float:
    """Returns the median of the first `count` values, fastest when it is close to `guess`.

    It picks out only the values in a narrow window around `guess`, and moves the window if the median is
    not among them. `scale` is the range that all the values would span if they were everywhere as dense as
    they are at the median. A poor guess or scale costs only time. `values` must be padded with infinity to
    a multiple of WORD, and `scratch` must have room for one value more than that.
    """
    low_rank, high_rank = (count - 1) // 2, count // 2
    value_per_rank = scale / count
    half_window_ranks = 13.0
    for _ in range(5 if count > 2 * WORD else 0):
        low, high = guess - half_window_ranks * value_per_rank, guess + half_window_ranks * value_per_rank
        below, inside = 0, np.uint64(0)
        for start in range(0, count, WORD):
            bits_under_window = bits_below(values, start, low)
            below += count_bits(bits_under_window)
            bits = bits_below(values, start, high) & ~bits_under_window
            # Most words have at most one value in the window. Copying two regardless, and counting
            # only the real ones, avoids a mispredicted branch.
            for _ in range(2):
                scratch[inside] = values[np.uint64(start + lowest_bit(bits | _LAST_BIT))]
                inside += np.uint64(bits != 0)
                bits &= bits - 1
            while bits:
                scratch[inside] = values[np.uint64(start + lowest_bit(bits))]
                inside += _ONE
                bits &= bits - 1
        window_count = np.int64(inside)
        if below <= low_rank and high_rank < below + window_count:
            return _mean_of_ranks(scratch, window_count, low_rank - below, high_rank - below)
        ranks_off_centre = 0.5 * (count - window_count) - below
        # Adjust towards the density seen in the window. The 12 damps this, since the sample is small.
        value_per_rank *= (2 * half_window_ranks + 12) / (window_count + 12)
        guess += ranks_off_centre * value_per_rank
        half_window_ranks = max(half_window_ranks, 6.0 + 0.3 * abs(ranks_off_centre))
    for i in range(count):
        scratch[i] = values[i]
    return median_in_place(scratch, count)


@kernel
def median(values: Floats) -> float:
    """Returns the median of values that are all finite, or NaN if the array is empty."""
    if values.size == 0:
        return np.nan
    scratch = np.empty(values.size + WORD)
    for i in range(values.size):
        scratch[i] = values[i]
    return median_in_place(scratch, values.size)
