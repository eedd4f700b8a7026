"""Box least squares on evenly binned data, folded by adding rows.

Folding at a period cuts the data into rows and adds them up. Close periods cut nearly the same rows,
so runs of rows (chunks) are added once for a whole group of periods, and each period then only
shifts and adds the chunks. With r rows that takes about 2 sqrt(r) additions a bin instead of r.
"""

import numpy as np

from exobeam.transforms.numerics.jit import Floats, Ints, Singles, finite_helper, kernel

# Loops run over a multiple of this many bins, so that none ends in slow single steps.
_BLOCK = 32


@finite_helper
def _add_row(
    sums: Singles, weights: Singles, start: int, length: int, out_sums: Singles, out_weights: Singles
) -> None:
    offset = np.uint64(start)
    for i in range(np.uint64(length)):
        out_sums[i] += sums[offset + i]
    for i in range(np.uint64(length)):
        out_weights[i] += weights[offset + i]


@finite_helper
def _widen(
    sums: Singles, weights: Singles, short: int, long: int, shift: int, length: int, out: int
) -> float:
    """Join the boxes in rows `long` and `short` into row `out`; return the best box's sum²/weight."""
    best, floor, offset = np.float32(0), np.float32(1e-3), np.uint64(shift)
    for i in range(np.uint64(length)):
        sums[out, i] = sums[long, i] + sums[short, offset + i]
    for i in range(np.uint64(length)):
        weights[out, i] = weights[long, i] + weights[short, offset + i]
    for i in range(np.uint64(length)):
        value = sums[out, i] * abs(sums[out, i]) / (weights[out, i] + floor)
        best = value if value > best else best
    return float(best)


@kernel
def box_widths(count: int) -> Ints:
    """2, 3, 4, 6, 8, 12, ...: each is the sum of two earlier ones (or of 1), so it costs one addition."""
    widths = np.empty(count, np.int64)
    for i in range(count):
        widths[i] = (2 + i % 2) << (i // 2)
    return widths


@kernel
def box_power(sums: Singles, weights: Singles, periods: Floats, noise: Floats) -> Floats:
    """The signal-to-noise of the best box at each period.

    Args:
        sums: in each bin, the weighted sum of the dips (positive is fainter), whose mean is 0.
        weights: in each bin, the sum of the inverse variances.
        periods: in bins, increasing.
        noise: for each of `box_widths`, the scatter of sum / sqrt(weight); huge to leave it out.
    """
    count, widths = sums.size, box_widths(noise.size)
    longest, most_rows = int(periods[-1]) + 1, int(count / periods[0]) + 3
    rows_per_chunk = max(int(np.sqrt(count / periods[periods.size // 2])), 1)
    most_chunks = most_rows // rows_per_chunk + 1
    # Within a group, a chunk's ends drift by at most half a bin, and its middle by `margin`.
    margin = most_chunks // 2 + 2
    room = longest + widths[-1] + 2 * margin + 2 * _BLOCK
    padded_sums, padded_weights = (
        np.zeros(count + 4 * room, np.float32),
        np.zeros(count + 4 * room, np.float32),
    )
    occupied = np.zeros(count + 4 * room + 1, np.int64)
    for i in range(count):
        padded_sums[2 * room + i], padded_weights[2 * room + i] = sums[i], weights[i]
    for i in range(count + 4 * room):
        occupied[i + 1] = occupied[i] + (padded_weights[i] > 0)
    chunk_sums, chunk_weights = (
        np.empty((most_chunks, room), np.float32),
        np.empty((most_chunks, room), np.float32),
    )
    middles = np.empty(most_chunks)
    box_sums, box_weights = (
        np.zeros((widths.size + 1, room + widths[-1]), np.float32),
        np.zeros((widths.size + 1, room + widths[-1]), np.float32),
    )

    power, first = np.empty(periods.size), 0
    while first < periods.size:
        stop = first + 1
        while stop < periods.size and (periods[stop] - periods[first]) * rows_per_chunk <= 2:
            stop += 1
        reference = 0.5 * (periods[first] + periods[stop - 1])
        length = _rounded_up(int(periods[stop - 1]) + 1 + widths[-1])
        wide = _rounded_up(length + 2 * margin)
        rows = int(count / reference) + 2

        chunks = 0
        for chunk_start in range(-1, rows - 1, rows_per_chunk):
            used, total = 0, 0.0
            for row in range(chunk_start, min(chunk_start + rows_per_chunk, rows - 1)):
                start = 2 * room + int(np.floor(row * reference + 0.5)) - margin
                if occupied[start + wide] > occupied[start]:  # Rows in a gap cost nothing.
                    if not used:
                        chunk_sums[chunks, :wide] = 0
                        chunk_weights[chunks, :wide] = 0
                    _add_row(
                        padded_sums, padded_weights, start, wide, chunk_sums[chunks], chunk_weights[chunks]
                    )
                    used, total = used + 1, total + row
            if used:
                middles[chunks] = total / used - rows / 2
                chunks += 1

        for at in range(first, stop):
            power[at] = _best_box(
                chunk_sums,
                chunk_weights,
                middles,
                chunks,
                periods[at] - reference,
                margin,
                length,
                widths,
                noise,
                box_sums,
                box_weights,
            )
        first = stop
    return power


@finite_helper
def _rounded_up(length: int) -> int:
    return (length + _BLOCK - 1) // _BLOCK * _BLOCK


@finite_helper
def _best_box(
    chunk_sums: Singles,
    chunk_weights: Singles,
    middles: Floats,
    chunks: int,
    drift: float,
    margin: int,
    length: int,
    widths: Ints,
    noise: Floats,
    sums: Singles,
    weights: Singles,
) -> float:
    """Fold by shifting each chunk, then try every width. Row 0 of `sums` is the fold itself."""
    for i in range(length):
        sums[0, i] = weights[0, i] = 0
    for chunk in range(chunks):
        shift = int(margin + middles[chunk] * drift + 0.5)
        _add_row(chunk_sums[chunk], chunk_weights[chunk], shift, length, sums[0], weights[0])
    # Boxes that run off the end must find nothing there, not an earlier period's fold.
    for row in range(widths.size + 1):
        for i in range(length, length + widths[-1]):
            sums[row, i] = weights[row, i] = 0
    best = 0.0
    for i in range(widths.size):
        # 2 = 1 + 1, 3 = 2 + 1, 4 = 2 + 2, 6 = 4 + 2, 8 = 4 + 4, ...
        long = i if i % 2 else max(i - 1, 0)
        short = max(i - 2, 0) if i % 2 else long
        value = _widen(sums, weights, short, long, widths[long - 1] if long else 1, length, i + 1)
        best = max(best, value / noise[i] ** 2)
    return np.sqrt(best)
