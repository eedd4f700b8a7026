"""The best box at one period, and the scatter of boxes along a light curve."""

import numpy as np

from exobeam.transforms.numerics.jit import WORD, Floats, Ints, kernel
from exobeam.transforms.numerics.medians import median_in_place

# Beside a deep eclipse the trend is far off. Without a limit, that would hide the eclipse itself.
_MOST_EXCESS = 5.0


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
    """The white-noise signal-to-noise of boxes `widths` steps wide. Shape (widths, bins).

    Box j begins `j * step` after the time `start`, in every orbit. If the bins cover the period, boxes wrap.
    """
    wraps, total = bins * step > period * (1 - 1e-9), bins + widths.max()
    sums, weights = np.zeros(total + 1), np.zeros(total + 1)
    frequency, rate = 1.0 / period, period / step
    for i in range(time.size):
        cycles = (time[i] - start) * frequency
        j = int((cycles - np.floor(cycles)) * rate)
        if j < bins:
            sums[j + 1] += weight[i] * dip[i]
            weights[j + 1] += weight[i]
    for j in range(bins, total if wraps else 0):
        sums[j + 1], weights[j + 1] = sums[j % bins + 1], weights[j % bins + 1]
    for j in range(total):
        sums[j + 1] += sums[j]
        weights[j + 1] += weights[j]
    snr, floor = np.empty((widths.size, bins)), 1e-9 * weights[total] + 1e-300
    for row in range(widths.size):
        width = widths[row]
        for j in range(bins):
            stop = np.uint64(j + width)
            value = (sums[stop] - sums[j]) / np.sqrt(max(weights[stop] - weights[j], floor))
            # Boxes that hold the same points tie. Rounded, the first of them wins on every machine.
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
    """The highest of `fold_boxes` over `noise`, at any of these periods: its value, period, width and bin."""
    best = (-np.inf, 0, 0, 0)
    for at in range(periods.size):
        snr = fold_boxes(time, dip, weight, periods[at], start, step, bins, widths)
        for row in range(widths.size):
            j = int(np.argmax(snr[row]))
            if snr[row, j] / noise[row] > best[0]:
                best = (snr[row, j] / noise[row], at, row, j)
    return best


@kernel
def sliding_boxes(
    time: Floats, dip: Floats, weight: Floats, duration: float, parts: int
) -> tuple[Floats, Floats, Floats]:
    """The middle, weighted sum and weight of each box along the curve, in steps of `duration / parts`."""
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
    """In each stretch: the scatter of boxes in units of white noise, and about how many are independent.

    Outlying boxes, such as transits, are left out. It is 1 for a stretch with no boxes to judge by.
    """
    scatter, independent = np.ones(bounds.size - 1), np.zeros(bounds.size - 1)
    for s in range(bounds.size - 1):
        a, b = bounds[s], bounds[s + 1]
        _, sums, weights = sliding_boxes(time[a:b], dip[a:b], weight[a:b], duration, 2)
        squares, scratch, count = np.empty(sums.size), np.empty(sums.size + WORD), 0
        for j in range(sums.size):
            if weights[j] > 0:
                squares[count] = sums[j] ** 2 / weights[j]
                count += 1
        if count < 6:
            continue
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
        scatter[s], independent[s] = np.sqrt(variance), min(count, (time[b - 1] - time[a]) / duration * 1.3)
    return scatter, independent


@kernel
def local_variance(time: Floats, dip: Floats, weight: Floats, duration: float, at: Floats) -> Floats:
    """At each of these increasing times, how much noisier than `weight` says the boxes on both sides are.

    It is 1 unless they are so beyond chance. The boxes right at the time are left out, since a transit is no
    noise.
    """
    places, sums, weights = sliding_boxes(time, dip, weight, duration, 2)
    total, count = np.zeros(places.size + 1), np.zeros(places.size + 1)
    for j in range(places.size):
        total[j + 1] = total[j] + (abs(sums[j]) / np.sqrt(weights[j]) if weights[j] > 0 else 0.0)
        count[j + 1] = count[j] + (weights[j] > 0)
    reach = max(0.6, 6 * duration)
    offsets, ends = np.array([-reach, -1.2 * duration, 1.2 * duration, reach]), np.zeros(4, np.int64)
    variance = np.empty(at.size)
    for i in range(at.size):
        for k in range(4):
            while ends[k] < places.size and places[ends[k]] < at[i] + offsets[k]:
                ends[k] += 1
        boxes = max(count[ends[1]] - count[ends[0]] + count[ends[3]] - count[ends[2]], 1.0)
        mean = (total[ends[1]] - total[ends[0]] + total[ends[3]] - total[ends[2]]) / boxes
        # A Gaussian's mean absolute value is 0.8 sigma.
        variance[i] = min(max(mean / 0.8 / (1 + 1.4 / np.sqrt(boxes)), 1.0), _MOST_EXCESS) ** 2
    return variance
