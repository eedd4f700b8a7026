"""Folding on a period, and medians in bins that may overlap."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, exact_kernel
from exobeam.transforms.numerics.medians import median_in_place


@exact_kernel
def fold(time: Floats, period: float, epoch: float) -> Floats:
    """Returns each time's offset from the nearest mid-transit, in [-period / 2, period / 2)."""
    phase = np.empty(time.size)
    half = 0.5 * period
    for i in range(time.size):
        shifted = time[i] - epoch + half
        remainder = shifted - np.floor(shifted / period) * period
        remainder = remainder + period if remainder < 0 else remainder
        phase[i] = (remainder - period if remainder >= period else remainder) - half
    return phase


@exact_kernel
def median_bins(
    x: Floats, y: Floats, low: float, high: float, bins: int, width: float, scatter: Floats
) -> tuple[Floats, Ints]:
    """Returns the median of `y` in each bin (NaN in an empty one) and the number of points in each.

    Bin i holds `x` from `low + i * (high - low - width) / (bins - 1)` up to, but not including,
    `width` further. `x` need not be sorted. Unless `scatter` is an empty array, it receives each bin's
    median absolute deviation.
    """
    step = (high - low - width) / (bins - 1)
    # A counting sort into cells at least one step wide makes the points that may lie in a bin contiguous.
    cell_width = max(step, (high - low) / (8 * bins))
    cells = int((high - low) / cell_width) + 2
    cell_of = np.empty(x.size, np.uint32)
    for i in range(x.size):
        inside = low <= x[i] < high
        cell_of[i] = np.uint32((x[i] - low) / cell_width if inside else cells)
    cell_starts = np.zeros(cells + 3, np.int64)
    for i in range(x.size):
        if cell_of[i] < cells:
            cell_starts[cell_of[i] + 2] += 1
    for cell in range(cells + 1):
        cell_starts[cell + 2] += cell_starts[cell + 1]
    total = cell_starts[cells + 2]
    sorted_x, sorted_y, scratch = np.empty(total), np.empty(total), np.empty(total + WORD)
    for i in range(x.size):
        if cell_of[i] < cells:
            slot = cell_starts[cell_of[i] + 1]
            cell_starts[cell_of[i] + 1] = slot + 1
            sorted_x[slot], sorted_y[slot] = x[i], y[i]

    medians, counts = np.empty(bins), np.empty(bins, np.int64)
    for b in range(bins):
        left = low + b * step
        right = left + width
        first = cell_starts[min(int((left - low) / cell_width), cells)]
        stop = cell_starts[min(int((right - low) / cell_width) + 1, cells)]
        count = 0
        for i in range(first, stop):
            scratch[count] = sorted_y[i]
            count += (sorted_x[i] >= left) & (sorted_x[i] < right)
        counts[b] = count
        medians[b] = bin_median = median_in_place(scratch, count) if count else np.nan
        if scatter.size:
            count = 0
            for i in range(first, stop):
                scratch[count] = abs(sorted_y[i] - bin_median)
                count += (sorted_x[i] >= left) & (sorted_x[i] < right)
            scatter[b] = median_in_place(scratch, count) if count else np.nan
    return medians, counts


@dataclass(frozen=True)
class Binned:
    """The median, the number of points and the median absolute deviation in each bin."""

    values: Floats  # NaN in empty bins.
    counts: Ints
    scatter: Floats  # Empty unless asked for.

    def filled(self, fill: float) -> Floats:
        """Returns the medians, with `fill` in the empty bins."""
        return np.where(self.counts > 0, self.values, fill)


def bin_span(
    phase: Floats, flux: Floats, reach: float, bins: int, width: float, *, scatter: bool = False
) -> Binned:
    """Returns medians in `bins` bins, each `width` wide, that span the phases from -reach to reach."""
    spread = np.empty(bins if scatter else 0)
    medians, counts = median_bins(phase, flux, -reach, reach, bins, min(width, reach), spread)
    return Binned(medians, counts, spread)
