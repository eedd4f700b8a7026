"""Choosing between a star's products: each stretch of time comes from the best that has it."""

from collections.abc import Sequence

import numpy as np

from exobeam.transforms.lightcurves.curve import Piece, UnusedFile
from exobeam.transforms.lightcurves.merging import cut_where_interleaved
from exobeam.transforms.numerics.jit import Bools, Floats

# An archive leaves days out of a sector because they are bad, so no other product should fill them. A
# longer hole is a sector that a stitched file lacks.
_HOLE_IN_A_SEGMENT_DAYS = 20.0
_HOLE_BETWEEN_NIGHTS_DAYS = 0.25
# Products of one sector start and end a little apart.
_SLIVER_DAYS = 1.0


def choose(best_first: Sequence[Piece]) -> tuple[list[Piece], list[UnusedFile]]:
    """Pieces in time order and without overlap, and the files that were not used in full."""
    chosen: list[Piece] = []
    unused = []
    for piece in best_first:
        time = piece.finite().time
        better = [x for x in chosen if x.finite().time[0] <= time[-1] and x.finite().time[-1] >= time[0]]
        if piece.segment is None:  # These have been merged with the others of their product.
            better = [x for x in better if x.product != piece.product or x.segment is not None]
        keep = _left_over(piece, better) if better else None
        if keep is None or keep.all():
            chosen.append(piece)
            continue
        share = f"{np.count_nonzero(~keep):,} of its {time.size:,} points are" if keep.any() else "it is"
        unused.append(
            UnusedFile(
                piece.path,
                f"{share} from the same time as {better[0].path} ({better[0].product}), which is preferred",
            )
        )
        if keep.any():
            chosen.append(piece.finite().select(keep))
    return cut_where_interleaved(sorted(chosen, key=lambda x: x.finite().time[0])), unused


def _left_over(piece: Piece, better: Sequence[Piece]) -> Bools:
    time = piece.finite().time
    keep = ~np.any([_is_covered(time, x) for x in better], axis=0)
    same_segment = piece.segment is not None and any(x.segment == piece.segment for x in better)
    if same_segment and keep.mean() < 0.5 and time[-1] - time[0] < 100:
        return np.zeros(time.size, bool)
    if not keep.all():
        for run in np.split(np.arange(time.size), np.flatnonzero(np.diff(keep)) + 1):
            beside = time[np.clip([run[0] - 1, run[-1] + 1], 0, time.size - 1)]
            keep[run] &= beside[1] - beside[0] > _SLIVER_DAYS
    return keep


def _is_covered(time: Floats, piece: Piece) -> Bools:
    own = piece.finite().time
    hole = _HOLE_BETWEEN_NIGHTS_DAYS if piece.segment is None else _HOLE_IN_A_SEGMENT_DAYS
    breaks = np.flatnonzero(np.diff(own) > hole)
    starts, ends = own[[0, *(breaks + 1)]], own[[*breaks, -1]]
    stretch = np.searchsorted(starts, time, side="right") - 1
    return (stretch >= 0) & (time <= ends[stretch])
