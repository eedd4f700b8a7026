"""Folding on a period, and medians in bins that may overlap."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, exact_kernel
from exobeam.transforms.numerics.medians import median_in_place


@exact_kernel
def fold(time: Floats, period: float, epoch: float) -> Floats:
    """Each time's offset from the nearest transit, in [-period / 2, period / 2)."""
    phase = np.empty(time.size)
    half = 0.5 * period
    for i in range(time.size):
        shifted = time[i] - epoch + half
        rest = shifted - np.floor(shifted / period) * period
        rest = rest + period if rest < 0 else rest
        phase[i] = (rest - period if rest >= period else rest) - half
    return phase


@exact_kernel
def median_bins(
    x: Floats, y: Floats, low: float, high: float, bins: int, width: float, scatter: Floats
) -> tuple[Floats, Ints]:
    """The median of `y` and the number of points in each bin; NaN where there are none.

    Bin i holds `x` from `low + i * (high - low - width) / (bins - 1)` up to, but not including,
    `width` further. `x` need not be sorted. `scatter` is empty, or receives each bin's median
    absolute deviation.
    """
    step = (high - low - width) / (bins - 1)
    # A counting sort into cells one step wide puts each bin's candidates side by side.
    cell_width = max(step, (high - low) / (8 * bins))
    cells = int((high - low) / cell_width) + 2
    cell_of = np.empty(x.size, np.uint32)
    for i in range(x.size):
        inside = low <= x[i] < high
        cell_of[i] = np.uint32((x[i] - low) / cell_width if inside else cells)
    starts = np.zeros(cells + 3, np.int64)
    for i in range(x.size):
        if cell_of[i] < cells:
            starts[cell_of[i] + 2] += 1
    for cell in range(cells + 1):
        starts[cell + 2] += starts[cell + 1]
    total = starts[cells + 2]
    sorted_x, sorted_y, scratch = np.empty(total), np.empty(total), np.empty(total + WORD)
    for i in range(x.size):
        if cell_of[i] < cells:
            at = starts[cell_of[i] + 1]
            starts[cell_of[i] + 1] = at + 1
            sorted_x[at], sorted_y[at] = x[i], y[i]

    medians, counts = np.empty(bins), np.empty(bins, np.int64)
    for b in range(bins):
        left = low + b * step
        right = left + width
        first = starts[min(int((left - low) / cell_width), cells)]
        stop = starts[min(int((right - low) / cell_width) + 1, cells)]
        count = 0
        for i in range(first, stop):
            scratch[count] = sorted_y[i]
            count += (sorted_x[i] >= left) & (sorted_x[i] < right)
        counts[b] = count
        medians[b] = middle = median_in_place(scratch, count) if count else np.nan
        if scatter.size:
            count = 0
            for i in range(first, stop):
                scratch[count] = abs(sorted_y[i] - middle)
                count += (sorted_x[i] >= left) & (sorted_x[i] < right)
            scatter[b] = median_in_place(scratch, count) if count else np.nan
    return medians, counts
