"""Box least squares on data that are binned evenly, and folded by adding rows.

Folding at a period cuts the data into rows and adds them up. Close periods cut nearly the same rows,
so runs of rows (chunks) are added once for a whole group of periods, and each period then only
shifts and adds the chunks. With r rows that takes about 2 sqrt(r) additions a bin instead of r.
"""

import numpy as np

from exobeam.transforms.numerics.jit import Floats, Ints, Singles, finite_helper, kernel

# Loops run over a multiple of this many bins, so that none ends in slow single steps.
_BLOCK = 32


@finite_helper
def _add_row(values: Singles, start: int, length: int, out: Singles) -> None:
    offset = np.uint64(start)
    for i in range(np.uint64(length)):
        out[i] += values[offset + i]


@finite_helper
def _join(rows: Singles, short: int, long: int, shift: int, length: int, out: int) -> None:
    """Join the boxes in rows `long` and `short` into row `out`."""
    offset = np.uint64(shift)
    for i in range(np.uint64(length)):
        rows[out, i] = rows[long, i] + rows[short, offset + i]


@finite_helper
def _highest(sums: Singles, weights: Singles, length: int) -> float:
    """The best box's sum² / weight."""
    best, floor = np.float32(0), np.float32(1e-3)
    for i in range(np.uint64(length)):
        value = sums[i] * abs(sums[i]) / (weights[i] + floor)
        best = value if value > best else best
    return float(best)


@finite_helper
def _largest(values: Singles, length: int) -> float:
    best = np.float32(0)
    for i in range(np.uint64(length)):
        best = values[i] if values[i] > best else best
    return float(best)


@kernel
def box_widths(count: int) -> Ints:
    """2, 3, 4, 6, 8, 12, ...: each is the sum of two earlier ones (or of 1), so it costs one addition."""
    widths = np.empty(count, np.int64)
    for i in range(count):
        widths[i] = (2 + i % 2) << (i // 2)
    return widths


@kernel
def box_power(
    places: Floats, dip: Floats, weight: Floats, periods: Floats, noise: Floats, even: bool
) -> Floats:
    """The signal-to-noise of the best box at each period.

    Args:
        places: each point's time, in bins from the first.
        dip: each point's dip (positive is fainter). Their mean is 0.
        weight: each point's inverse variance.
        periods: in bins, increasing.
        noise: for each of `box_widths`, the scatter of sum / sqrt(weight); huge to leave it out.
        even: take every phase to have the same weight, as it nearly has with many rows. That halves the work.
    """
    count, widths = int(places[-1]) + 1, box_widths(noise.size)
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
    # In units where the mean weight is 1, which float32 holds well.
    unit, occupied = weight.mean(), np.zeros((count + 4 * room) // _BLOCK + 2, np.int64)
    for i in range(places.size):
        at = 2 * room + int(places[i])
        padded_sums[at] += weight[i] * dip[i] / np.sqrt(unit)
        padded_weights[at] += weight[i] / unit
        occupied[at // _BLOCK + 1] = 1
    occupied = np.cumsum(occupied)
    chunk_sums, chunk_weights = (
        np.empty((most_chunks, room), np.float32),
        np.empty((most_chunks, room), np.float32),
    )
    middles = np.empty(most_chunks)
    box_sums, box_weights = (
        np.zeros((widths.size + 1, room + widths[-1]), np.float32),
        np.zeros((widths.size + 1, room + widths[-1]), np.float32),
    )

    power, first, total_weight = np.empty(periods.size), 0, float(places.size)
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
                # Rows in a gap cost nothing.
                if occupied[(start + wide - 1) // _BLOCK + 1] > occupied[start // _BLOCK]:
                    if not used:
                        chunk_sums[chunks, :wide] = 0
                        chunk_weights[chunks, :wide] = 0
                    _add_row(padded_sums, start, wide, chunk_sums[chunks])
                    if not even:
                        _add_row(padded_weights, start, wide, chunk_weights[chunks])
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
                total_weight / periods[at] if even else 0.0,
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
    even_weight: float,
) -> float:
    """Fold by shifting each chunk, then try every width. Row 0 of `sums` is the fold itself.

    Past `length`, the rows hold an earlier period's fold. Only boxes that end before it are judged.
    """
    for i in range(length):
        sums[0, i] = weights[0, i] = 0
    for chunk in range(chunks):
        shift = int(margin + middles[chunk] * drift + 0.5)
        _add_row(chunk_sums[chunk], shift, length, sums[0])
        if not even_weight:
            _add_row(chunk_weights[chunk], shift, length, weights[0])
    best = 0.0
    for i in range(widths.size):
        # 2 = 1 + 1, 3 = 2 + 1, 4 = 2 + 2, 6 = 4 + 2, 8 = 4 + 4, ...
        long = i if i % 2 else max(i - 1, 0)
        short = max(i - 2, 0) if i % 2 else long
        shift = widths[long - 1] if long else 1
        _join(sums, short, long, shift, length, i + 1)
        if not even_weight:
            _join(weights, short, long, shift, length, i + 1)
        for end in range(length - widths[i] + 1, length):
            sums[i + 1, end] = 0
        if even_weight:
            value = _largest(sums[i + 1], length) ** 2 / (even_weight * widths[i])
        else:
            value = _highest(sums[i + 1], weights[i + 1], length)
        best = max(best, value / noise[i] ** 2)
    return np.sqrt(best)
