"""Exact medians without sorting."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, bits_below, count_bits, helper, kernel, lowest_bit

_ONE = np.uint64(1)
_LAST_BIT = 1 << (WORD - 1)


@helper
def _partition(values: Floats, start: int, stop: int, pivot: float) -> int:
    """Move the values below `pivot` to the front, with no branch to mispredict."""
    edge = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value = values[i]
        values[i] = values[edge]
        values[edge] = value
        edge += np.uint64(value < pivot)
    return int(np.int64(edge))


@helper
def _middle_of_few(values: Floats, count: int, low_rank: int, high_rank: int) -> float:
    """Rank each of at most WORD values against all the others at once."""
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
def middle_of_ranks(values: Floats, count: int, low_rank: int, high_rank: int) -> float:
    """The mean of the values at two equal or adjacent ranks among the first `count`.

    `values` has room for at least WORD numbers, holds no NaN, and is overwritten.
    """
    start, stop, draw = 0, count, count
    while stop - start > WORD:
        # Pivots at scattered places, so that no ordering of real data is slow.
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        third = (stop - start) // 3
        at = start + ((draw * third) >> 31)
        a, b, c = values[at], values[at + third], values[at + 2 * third]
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
        else:
            low, high = values[start], values[edge]
            for i in range(start, edge):
                low = max(low, values[i])
            for i in range(edge, stop):
                high = min(high, values[i])
            return 0.5 * (low + high)
    for i in range(stop - start):
        values[i] = values[start + i]
    return _middle_of_few(values, stop - start, low_rank - start, high_rank - start)


@helper
def median_in_place(values: Floats, count: int) -> float:
    return middle_of_ranks(values, count, (count - 1) // 2, count // 2)


@helper
def median_near(values: Floats, count: int, guess: float, scale: float, scratch: Floats) -> float:
    """The median of the first `count` values, fastest when it is close to `guess`.

    It picks out only the values in a narrow window that should hold the median. `scale` is the
    range that they would all span at their density there; a poor guess or scale costs only time.
    `values` is padded with infinity to a multiple of WORD, and `scratch` has room for one more.
    """
    low_rank, high_rank = (count - 1) // 2, count // 2
    per_rank = scale / count
    ranks = 13.0
    for _ in range(5 if count > 2 * WORD else 0):
        low, high = guess - ranks * per_rank, guess + ranks * per_rank
        below, inside = 0, np.uint64(0)
        for start in range(0, count, WORD):
            under = bits_below(values, start, low)
            below += count_bits(under)
            bits = bits_below(values, start, high) & ~under
            # Most words hold none or one. Taking two regardless spares a mispredicted branch.
            for _ in range(2):
                scratch[inside] = values[np.uint64(start + lowest_bit(bits | _LAST_BIT))]
                inside += np.uint64(bits != 0)
                bits &= bits - 1
            while bits:
                scratch[inside] = values[np.uint64(start + lowest_bit(bits))]
                inside += _ONE
                bits &= bits - 1
        found = np.int64(inside)
        if below <= low_rank and high_rank < below + found:
            return middle_of_ranks(scratch, found, low_rank - below, high_rank - below)
        miss = 0.5 * (count - found) - below
        # Lean on the density just seen, as far as so few values can tell it.
        per_rank *= (2 * ranks + 12) / (found + 12)
        guess += miss * per_rank
        ranks = max(ranks, 6.0 + 0.3 * abs(miss))
    for i in range(count):
        scratch[i] = values[i]
    return median_in_place(scratch, count)


@kernel
def median(values: Floats) -> float:
    """The median of finite values; NaN if there are none."""
    if values.size == 0:
        return np.nan
    scratch = np.empty(values.size + WORD)
    for i in range(values.size):
        scratch[i] = values[i]
    return median_in_place(scratch, values.size)
