"""Box least squares on data that are binned evenly, and folded by adding rows.

Folding at a period cuts the data into rows and adds them up. Close periods cut nearly the same rows,
so runs of rows (chunks) are added once for a whole group of periods, and each period then only
shifts and adds the chunks. With r rows that takes about 2 sqrt(r) additions a bin instead of r.
"""

import numpy as np

from exobeam.transforms.numerics.jit import Floats, Ints, Singles, finite_helper, kernel

# Loops run over a multiple of this many bins, so that a vectorised loop has no slow scalar remainder.
_BLOCK = 32


@finite_helper
def _add_row(values: Singles, start: int, length: int, out: Singles) -> None:
    offset = np.uint64(start)
    for i in range(np.uint64(length)):
        out[i] += values[offset + i]


@finite_helper
def _join_boxes(rows: Singles, short: int, long: int, shift: int, length: int, out: int) -> None:
    """Sets each box in row `out` to a box of row `long` plus the box of row `short` `shift` bins later."""
    offset = np.uint64(shift)
    for i in range(np.uint64(length)):
        rows[out, i] = rows[long, i] + rows[short, offset + i]


@finite_helper
def _max_squared_snr(sums: Singles, weights: Singles, length: int) -> float:
    """Returns the largest sum² / weight among the boxes that are dips, or 0 if none is."""
    best, floor = np.float32(0), np.float32(1e-3)
    for i in range(np.uint64(length)):
        value = sums[i] * abs(sums[i]) / (weights[i] + floor)
        best = value if value > best else best
    return float(best)


@finite_helper
def _max_value(values: Singles, length: int) -> float:
    best = np.float32(0)
    for i in range(np.uint64(length)):
        best = values[i] if values[i] > best else best
    return float(best)


@kernel
def box_widths(count: int) -> Ints:
    """Returns the first `count` box widths in bins: 2, 3, 4, 6, 8, 12, ...

    Each is the sum of two earlier widths (counting 1 as a width), so its boxes cost one addition each.
    """
    widths = np.empty(count, np.int64)
    for i in range(count):
        widths[i] = (2 + i % 2) << (i // 2)
    return widths


@kernel
def box_power(
    places: Floats, dip: Floats, weight: Floats, periods: Floats, noise: Floats, even: bool
) -> Floats:
    """Returns the signal-to-noise of the best box at each period.

    Args:
        places: each point's time, in bins from the first.
        dip: each point's dip (positive is fainter). Their mean is 0.
        weight: each point's inverse variance.
        periods: in bins, increasing.
        noise: for each of `box_widths`, the scatter of sum / sqrt(weight). A huge value leaves a width out.
        even: whether to assume that every phase has the same weight, which is nearly so with many rows.
            That halves the work.
    """
    time_bins = int(places[-1]) + 1
    widths = box_widths(noise.size)
    longest_period = int(periods[-1]) + 1
    max_rows = int(time_bins / periods[0]) + 3
    rows_per_chunk = max(int(np.sqrt(time_bins / periods[periods.size // 2])), 1)
    max_chunks = max_rows // rows_per_chunk + 1
    # Within a group of periods, a chunk's ends drift by at most half a bin, and its middle by `margin`.
    margin = max_chunks // 2 + 2
    row_capacity = longest_period + widths[-1] + 2 * margin + 2 * _BLOCK

    padded_sums = np.zeros(time_bins + 4 * row_capacity, np.float32)
    padded_weights = np.zeros(time_bins + 4 * row_capacity, np.float32)
    # The bins are scaled so that the mean weight is 1, which keeps them in a range that float32 holds well.
    mean_weight = weight.mean()
    # This becomes a running count of the blocks that hold data, which tells at once if a row is empty.
    occupied = np.zeros((time_bins + 4 * row_capacity) // _BLOCK + 2, np.int64)
    for i in range(places.size):
        bin_index = 2 * row_capacity + int(places[i])
        padded_sums[bin_index] += weight[i] * dip[i] / np.sqrt(mean_weight)
        padded_weights[bin_index] += weight[i] / mean_weight
        occupied[bin_index // _BLOCK + 1] = 1
    occupied = np.cumsum(occupied)

    chunk_sums = np.empty((max_chunks, row_capacity), np.float32)
    chunk_weights = np.empty((max_chunks, row_capacity), np.float32)
    middle_rows = np.empty(max_chunks)
    box_sums = np.zeros((widths.size + 1, row_capacity + widths[-1]), np.float32)
    box_weights = np.zeros((widths.size + 1, row_capacity + widths[-1]), np.float32)

    power = np.empty(periods.size)
    total_weight = float(places.size)
    first = 0
    while first < periods.size:
        # The periods `first:stop` are one group, which shares the chunks that are cut at its middle period.
        stop = first + 1
        while stop < periods.size and (periods[stop] - periods[first]) * rows_per_chunk <= 2:
            stop += 1
        group_period = 0.5 * (periods[first] + periods[stop - 1])
        fold_length = _round_up_to_block(int(periods[stop - 1]) + 1 + widths[-1])
        chunk_length = _round_up_to_block(fold_length + 2 * margin)
        rows = int(time_bins / group_period) + 2

        chunks = 0
        for chunk_start in range(-1, rows - 1, rows_per_chunk):
            rows_added, row_number_sum = 0, 0.0
            for row in range(chunk_start, min(chunk_start + rows_per_chunk, rows - 1)):
                start = 2 * row_capacity + int(np.floor(row * group_period + 0.5)) - margin
                # A row that lies wholly in a gap is skipped.
                if occupied[(start + chunk_length - 1) // _BLOCK + 1] > occupied[start // _BLOCK]:
                    if not rows_added:
                        chunk_sums[chunks, :chunk_length] = 0
                        chunk_weights[chunks, :chunk_length] = 0
                    _add_row(padded_sums, start, chunk_length, chunk_sums[chunks])
                    if not even:
                        _add_row(padded_weights, start, chunk_length, chunk_weights[chunks])
                    rows_added, row_number_sum = rows_added + 1, row_number_sum + row
            if rows_added:
                middle_rows[chunks] = row_number_sum / rows_added - rows / 2
                chunks += 1

        for trial in range(first, stop):
            power[trial] = _best_box_snr(
                chunk_sums,
                chunk_weights,
                middle_rows,
                chunks,
                periods[trial] - group_period,
                margin,
                fold_length,
                widths,
                noise,
                box_sums,
                box_weights,
                total_weight / periods[trial] if even else 0.0,
            )
        first = stop
    return power


@finite_helper
def _round_up_to_block(length: int) -> int:
    return (length + _BLOCK - 1) // _BLOCK * _BLOCK


@finite_helper
def _best_box_snr(
    chunk_sums: Singles,
    chunk_weights: Singles,
    middle_rows: Floats,
    chunks: int,
    period_offset: float,
    margin: int,
    length: int,
    widths: Ints,
    noise: Floats,
    sums: Singles,
    weights: Singles,
    even_weight: float,
) -> float:
    """Folds at one period by shifting and adding the chunks, and returns the best box's signal-to-noise.

    `period_offset` is the period minus the one at which the chunks were cut, in bins, and `middle_rows` is
    each chunk's mean row, counted from the middle of the data. `even_weight` is the weight of every bin of
    the fold, or 0 to fold the weights too.

    `sums` and `weights` are scratch space. Row 0 is the fold itself, and row i + 1 has the boxes of
    `widths[i]`. Past `length` the rows still hold an earlier period's fold, so only boxes that end before
    `length` are compared.
    """
    for i in range(length):
        sums[0, i] = weights[0, i] = 0
    for chunk in range(chunks):
        shift = int(margin + middle_rows[chunk] * period_offset + 0.5)
        _add_row(chunk_sums[chunk], shift, length, sums[0])
        if not even_weight:
            _add_row(chunk_weights[chunk], shift, length, weights[0])
    best = 0.0
    for i in range(widths.size):
        # Each width joins two earlier rows: 2 = 1 + 1, 3 = 2 + 1, 4 = 2 + 2, 6 = 4 + 2, 8 = 4 + 4, ...
        long = i if i % 2 else max(i - 1, 0)
        short = max(i - 2, 0) if i % 2 else long
        shift = widths[long - 1] if long else 1
        _join_boxes(sums, short, long, shift, length, i + 1)
        if not even_weight:
            _join_boxes(weights, short, long, shift, length, i + 1)
        for end in range(length - widths[i] + 1, length):
            sums[i + 1, end] = 0
        if even_weight:
            squared_snr = _max_value(sums[i + 1], length) ** 2 / (even_weight * widths[i])
        else:
            squared_snr = _max_squared_snr(sums[i + 1], weights[i + 1], length)
        best = max(best, squared_snr / noise[i] ** 2)
    return np.sqrt(best)
