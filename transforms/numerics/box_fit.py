"""Fits of boxes to a folded light curve, and the scatter of boxes along an unfolded one.

Throughout, `dip` is positive where the star is fainter, and `weight` is each point's inverse variance.
"""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, kernel
from exobeam.transforms.numerics.medians import median_in_place

# Next to a deep eclipse the trend is far off, which looks like noise. Without a limit on the factor by
# which `local_variance` raises sigma, that would hide the eclipse itself.
_MAX_NOISE_FACTOR = 5.0


@kernel
def fold_boxes(
    time: Floats,
    dip: Floats,
    weight: Floats,
    period: float,
    start: float,
    step: float,
    bins: int,
    widths: Ints,
) -> Floats:
    """Returns the white-noise signal-to-noise of each box in the fold, with shape (widths, bins).

    In every orbit, box j begins `j * step` after the time `start`. `widths` are in steps. If the bins cover
    the whole period, boxes wrap around its end.
    """
    wraps = bins * step > period * (1 - 1e-9)
    padded_bins = bins + widths.max()
    sums, weights = np.zeros(padded_bins + 1), np.zeros(padded_bins + 1)
    frequency, bins_per_orbit = 1.0 / period, period / step
    for i in range(time.size):
        cycles = (time[i] - start) * frequency
        j = int((cycles - np.floor(cycles)) * bins_per_orbit)
        if j < bins:
            sums[j + 1] += weight[i] * dip[i]
            weights[j + 1] += weight[i]
    for j in range(bins, padded_bins if wraps else 0):
        sums[j + 1], weights[j + 1] = sums[j % bins + 1], weights[j % bins + 1]
    for j in range(padded_bins):
        sums[j + 1] += sums[j]
        weights[j + 1] += weights[j]
    snr = np.empty((widths.size, bins))
    min_weight = 1e-9 * weights[padded_bins] + 1e-300
    for row in range(widths.size):
        width = widths[row]
        for j in range(bins):
            stop = np.uint64(j + width)
            value = (sums[stop] - sums[j]) / np.sqrt(max(weights[stop] - weights[j], min_weight))
            # Rounding makes boxes with the same points tie exactly, so the first wins on every machine.
            snr[row, j] = np.rint(1e6 * value) * 1e-6
    return snr


@kernel
def best_of_boxes(
    time: Floats,
    dip: Floats,
    weight: Floats,
    periods: Floats,
    start: float,
    step: float,
    bins: int,
    widths: Ints,
    noise: Floats,
) -> tuple[float, int, int, int]:
    """Finds the box with the highest signal-to-noise at any of these periods.

    The signal-to-noise is that of `fold_boxes`, divided by the `noise` of the box's width. Returns it, with
    the indices of the box's period, width and first bin.
    """
    best = (-np.inf, 0, 0, 0)
    for period_index in range(periods.size):
        snr = fold_boxes(time, dip, weight, periods[period_index], start, step, bins, widths)
        for width_index in range(widths.size):
            j = int(np.argmax(snr[width_index]))
            if snr[width_index, j] / noise[width_index] > best[0]:
                best = (snr[width_index, j] / noise[width_index], period_index, width_index, j)
    return best


@kernel
def sliding_boxes(
    time: Floats, dip: Floats, weight: Floats, duration: float, parts: int
) -> tuple[Floats, Floats, Floats]:
    """Slides a box along the light curve in steps of `duration / parts`.

    Returns each box's middle time, its weighted sum of `dip`, and its total weight. A box whose first step
    holds no point is left out.
    """
    rate, count = parts / duration, 0
    slots, sums, weights = np.empty(time.size, np.int64), np.zeros(time.size), np.zeros(time.size)
    for i in range(time.size):
        slot = int((time[i] - time[0]) * rate)
        if not count or slot != slots[count - 1]:
            slots[count] = slot
            count += 1
        sums[count - 1] += weight[i] * dip[i]
        weights[count - 1] += weight[i]
    middles = np.empty(count)
    for j in range(count):
        middles[j] = time[0] + (slots[j] + parts / 2) / rate
        for k in range(j + 1, min(j + parts, count)):
            if slots[k] < slots[j] + parts:
                sums[j] += sums[k]
                weights[j] += weights[k]
    return middles, sums[:count], weights[:count]


@kernel
def box_scatter(
    time: Floats, dip: Floats, weight: Floats, bounds: Ints, duration: float
) -> tuple[Floats, Floats]:
    """Measures the noise on the time scale `duration` in each sector `bounds[i]:bounds[i + 1]`.

    Returns each sector's scatter of boxes, in units of what white noise would give, and roughly how many of
    its boxes are independent. Outlying boxes, such as transits, are left out. A sector with too few boxes
    has a scatter of 1 and a count of 0.
    """
    scatter, independent = np.ones(bounds.size - 1), np.zeros(bounds.size - 1)
    for sector in range(bounds.size - 1):
        start, stop = bounds[sector], bounds[sector + 1]
        _, sums, weights = sliding_boxes(time[start:stop], dip[start:stop], weight[start:stop], duration, 2)
        squares, scratch, count = np.empty(sums.size), np.empty(sums.size + WORD), 0
        for j in range(sums.size):
            if weights[j] > 0:
                squares[count] = sums[j] ** 2 / weights[j]
                count += 1
        if count < 6:
            continue
        # The median of up to 200 boxes gives a first variance, and two rounds of clipping refine it.
        sampled = 0
        for j in range(0, count, count // 200 + 1):
            scratch[sampled] = squares[j]
            sampled += 1
        variance = 1.4826**2 * median_in_place(scratch, sampled)
        for _ in range(2):
            total = kept = 0.0
            for j in range(count):
                inside = squares[j] <= 3.2**2 * variance
                total += squares[j] if inside else 0.0
                kept += 1.0 if inside else 0.0
            variance = total / kept / 0.985  # A Gaussian's variance within 3.2 sigma.
        scatter[sector] = np.sqrt(variance)
        # The boxes overlap, so they are worth only a little more than those that fit side by side.
        independent[sector] = min(count, (time[stop - 1] - time[start]) / duration * 1.3)
    return scatter, independent


@kernel
def local_variance(time: Floats, dip: Floats, weight: Floats, duration: float, at: Floats) -> Floats:
    """Returns the variance of boxes near each of the increasing times `at`, relative to what `weight` says.

    It is 1 unless the boxes on the two sides scatter more than chance explains. The boxes at the time
    itself are left out, so that a transit there does not count as noise.
    """
    middles, sums, weights = sliding_boxes(time, dip, weight, duration, 2)
    running_sum, running_count = np.zeros(middles.size + 1), np.zeros(middles.size + 1)
    for j in range(middles.size):
        running_sum[j + 1] = running_sum[j] + (abs(sums[j]) / np.sqrt(weights[j]) if weights[j] > 0 else 0.0)
        running_count[j + 1] = running_count[j] + (weights[j] > 0)
    reach = max(0.6, 6 * duration)
    # These bound one window before the time and one after it. `ends` holds the same bounds as box indices.
    offsets = np.array([-reach, -1.2 * duration, 1.2 * duration, reach])
    ends = np.zeros(4, np.int64)
    variance = np.empty(at.size)
    for i in range(at.size):
        for k in range(4):
            while ends[k] < middles.size and middles[ends[k]] < at[i] + offsets[k]:
                ends[k] += 1
        boxes = max(
            running_count[ends[1]] - running_count[ends[0]] + running_count[ends[3]] - running_count[ends[2]],
            1.0,
        )
        mean = (
            running_sum[ends[1]] - running_sum[ends[0]] + running_sum[ends[3]] - running_sum[ends[2]]
        ) / boxes
        # A Gaussian's mean absolute value is 0.8 sigma. The second divisor allows for chance.
        variance[i] = min(max(mean / 0.8 / (1 + 1.4 / np.sqrt(boxes)), 1.0), _MAX_NOISE_FACTOR) ** 2
    return variance
