"""Making one light curve of an observer's files, which may overlap, interleave and differ in level."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA

# One exposure, written in two time systems to five decimals, differs by up to this.
_SAME_TIME_DAYS = 1.1e-5
_POINTS_AT_A_SEAM = 5
_NEIGHBOURS_TRIED = 3
# With this many of its points among another file's, a file was taken at the same time.
_POINTS_IN_COMMON = 10


def in_time_order(piece: Piece) -> Piece:
    """A file's piece as it is, if its times increase. Otherwise sorted, with repeated times averaged."""
    finite = piece.finite()
    if (finite.time[1:] > finite.time[:-1]).all():
        return piece
    times, first, which, counts = np.unique(
        finite.time, return_index=True, return_inverse=True, return_counts=True
    )
    flux = np.bincount(which, finite.flux) / counts
    is_shared = ~np.isclose(flux[which], finite.flux, rtol=1e-12, atol=0)
    step = np.diff(times).min(initial=np.inf)
    if is_shared.mean() > 0.5 and finite.time.size > 1.5 * times.size and step > 0.0099:
        raise LightCurveError(
            f"{piece.path} has repeated times: {finite.time.size:,} points share {times.size:,}. "
            f"They seem to "
            "be rounded, as a spreadsheet may save them; save them with at least five decimals"
        )
    return replace(finite.select(first), flux=flux)


def merge_files(pieces: Sequence[Piece], *, join: bool) -> list[Piece]:
    """Pieces that follow one another in time, from ordered pieces that may not.

    Files that were taken at the same time are scaled to one level, and their points are pooled. A file that
    only follows another, or falls in its gaps, keeps a level of its own and so gets a trend of its own.

    Args:
        join: make one piece of those too, if their levels agree.
    """
    groups: list[Piece] = []
    for piece in sorted(pieces, key=lambda x: (x.finite().time[0], -x.finite().time.size, x.path)):
        latest = sorted(range(len(groups)), key=lambda at: -groups[at].finite().time[-1])
        near = {at: groups[at].finite() for at in latest[:_NEIGHBOURS_TRIED]}
        scales = {at: x for at, group in near.items() if (x := _scale_if_simultaneous(group, piece.finite()))}
        if join and not scales:
            scales = {at: 1.0 for at, group in near.items() if _is_same_level(group, piece.finite())}
        if scales:
            at = max(scales, key=lambda at: near[at].time.size)
            groups[at] = _pooled(near[at], piece.finite(), scales[at])
        else:
            groups.append(piece)
    return cut_where_interleaved(groups)


def _nearest(time: Floats, wanted: Floats) -> np.ndarray:
    """For each wanted time, the index of the nearest in `time`."""
    after = np.searchsorted(time, wanted).clip(max=time.size - 1)
    before = (after - 1).clip(min=0)
    return np.where(np.abs(time[before] - wanted) <= np.abs(time[after] - wanted), before, after)


def _cadence(piece: Piece) -> float:
    return float(np.median(np.diff(piece.time))) if piece.time.size > 1 else np.inf


def _is_repeat(old: Piece, new: Piece) -> Bools:
    apart = np.abs(old.time[_nearest(old.time, new.time)] - new.time)
    return apart <= min(_SAME_TIME_DAYS, _cadence(old) / 4, _cadence(new) / 4)


def _scale_if_simultaneous(old: Piece, new: Piece) -> float | None:
    """What brings `new` to the level of `old`, if they have points at the same time or in turns."""
    if new.time[0] > old.time[-1] + _SAME_TIME_DAYS:
        return None
    after = np.searchsorted(old.time, new.time).clip(1, max(old.time.size - 1, 1))
    is_among = (new.time > old.time[0]) & (new.time < old.time[-1])
    if old.time.size > 1:
        is_among &= old.time[after] - old.time[after - 1] <= 3 * _cadence(old)
    repeats = _is_repeat(old, new)
    if not repeats.any() and np.count_nonzero(is_among) < min(_POINTS_IN_COMMON, new.time.size):
        return None
    used = repeats if np.count_nonzero(repeats) >= np.count_nonzero(is_among) / 2 else is_among | repeats
    theirs = old.flux[_nearest(old.time, new.time[used])]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(theirs / new.flux[used], nan=1.0)
    scale = float(np.median(ratios))
    scatter = (
        MAD_TO_SIGMA * np.median(np.abs(ratios - scale))
        if ratios.size >= _POINTS_IN_COMMON
        else 2 * _noise(old, new)
    )
    # Parts of one light curve must come back exactly as they were.
    return scale if scale > 0 and abs(scale - 1) > 6 * scatter / np.sqrt(ratios.size) else 1.0


def _noise(*pieces: Piece) -> float:
    """The scatter of one point, as a share of the flux."""
    steps = np.concatenate(
        [np.abs(np.diff(x.flux[-2000:])) / abs(np.median(x.flux[-2000:]) or 1) for x in pieces]
    )
    return float(MAD_TO_SIGMA * np.median(steps) / np.sqrt(2)) if steps.size else 0.0


def _is_same_level(old: Piece, new: Piece) -> bool:
    """Whether the flux carries on across their first seam.

    A seam may lie in an ingress, so the wholes count too.
    """
    seam = max(int(np.searchsorted(old.time, new.time[0])), 1)
    levels = [
        (np.median(old.flux[max(seam - count, 0) : seam]), np.median(new.flux[:count]))
        for count in (1, _POINTS_AT_A_SEAM)
    ]
    levels.append((np.median(old.flux), np.median(new.flux)))
    return any(abs(ours - theirs) <= 3 * _noise(old, new) * abs(theirs) for theirs, ours in levels)


def _pooled(old: Piece, new: Piece, scale: float) -> Piece:
    repeats, flux = _is_repeat(old, new), old.flux.copy()
    twins = _nearest(old.time, new.time[repeats])
    flux[twins] = (flux[twins] + scale * new.flux[repeats]) / 2
    places = np.searchsorted(old.time, new.time[~repeats])
    return replace(
        old,
        time=np.insert(old.time, places, new.time[~repeats]),
        flux=np.insert(flux, places, scale * new.flux[~repeats]),
        cadence=None,
        centroids=None,
    )


def cut_where_interleaved(groups: Sequence[Piece]) -> list[Piece]:
    finite = [group.finite() for group in groups]
    if all(a.time[-1] < b.time[0] for a, b in pairwise(finite)):
        return list(groups)
    time = np.concatenate([x.time for x in finite])
    owners = np.repeat(np.arange(len(finite)), [x.time.size for x in finite])
    places = np.concatenate([np.arange(x.time.size) for x in finite])
    order = np.argsort(time, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    return [finite[owners[run[0]]].select(places[run]) for run in runs]
