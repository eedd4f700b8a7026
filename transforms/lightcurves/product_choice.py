"""Chooses between a star's products: each stretch of time comes from the best product that covers it."""

from collections.abc import Sequence

import numpy as np

from exobeam.transforms.lightcurves.curve import Piece, UnusedFile
from exobeam.transforms.lightcurves.merging import cut_where_interleaved
from exobeam.transforms.numerics.jit import Bools, Floats

# Only gaps longer than these are filled from another product. An archive leaves days out of a sector because
# they are bad, so those stay empty; a longer gap is a whole sector that a stitched file lacks.
_GAP_IN_A_SEGMENT_DAYS = 20.0
_GAP_BETWEEN_NIGHTS_DAYS = 0.25
# Products of one sector start and end a little apart. Leftover stretches this short are dropped.
_SLIVER_DAYS = 1.0


def choose_products(best_first: Sequence[Piece]) -> tuple[list[Piece], list[UnusedFile]]:
    """Returns pieces in time order and without overlap, and the files that were not used in full."""
    chosen: list[Piece] = []
    unused = []
    for piece in best_first:
        time = piece.finite().time
        better = [other for other in chosen if _overlap(other, piece)]
        if piece.segment is None:
            # A product's files without a segment have been merged already, so they do not compete.
            better = [
                other for other in better if other.product != piece.product or other.segment is not None
            ]
        keep = _points_to_keep(piece, better) if better else None
        if keep is None or keep.all():
            chosen.append(piece)
            continue
        share = f"{np.count_nonzero(~keep):,} of its {time.size:,} points are" if keep.any() else "it is"
        reason = f"{share} from the same time as {better[0].path} ({better[0].product}), which is preferred"
        unused.append(UnusedFile(piece.path, reason))
        if keep.any():
            chosen.append(piece.finite().select(keep))
    chosen.sort(key=lambda piece: piece.finite().time[0])
    return cut_where_interleaved(chosen), unused


def _overlap(first: Piece, second: Piece) -> bool:
    first_time, second_time = first.finite().time, second.finite().time
    return bool(first_time[0] <= second_time[-1] and first_time[-1] >= second_time[0])


def _points_to_keep(piece: Piece, better: Sequence[Piece]) -> Bools:
    """Returns which of a piece's finite points are worth keeping beside the `better` pieces."""
    time = piece.finite().time
    keep = ~np.any([_is_covered(time, other) for other in better], axis=0)
    # A second version of one segment is dropped whole if it adds little. A file that spans 100 days or more
    # is stitched from several segments, whichever one its header names.
    same_segment = piece.segment is not None and any(other.segment == piece.segment for other in better)
    if same_segment and keep.mean() < 0.5 and time[-1] - time[0] < 100:
        return np.zeros(time.size, bool)
    if not keep.all():
        for run in np.split(np.arange(time.size), np.flatnonzero(np.diff(keep)) + 1):
            time_before, time_after = time[np.clip([run[0] - 1, run[-1] + 1], 0, time.size - 1)]
            keep[run] &= time_after - time_before > _SLIVER_DAYS
    return keep


def _is_covered(time: Floats, piece: Piece) -> Bools:
    """Returns which times fall within the span of `piece`, and not in one of its long gaps."""
    piece_time = piece.finite().time
    longest_gap = _GAP_BETWEEN_NIGHTS_DAYS if piece.segment is None else _GAP_IN_A_SEGMENT_DAYS
    breaks = np.flatnonzero(np.diff(piece_time) > longest_gap)
    starts, ends = piece_time[[0, *(breaks + 1)]], piece_time[[*breaks, -1]]
    stretch = np.searchsorted(starts, time, side="right") - 1
    return (stretch >= 0) & (time <= ends[stretch])
