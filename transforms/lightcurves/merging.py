"""Making one light curve of an observer's files, which may overlap, interleave and differ in level."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA

# The same exposure's time, written to five decimals in two time systems, can differ by this much.
_SAME_TIME_DAYS = 1.1e-5
# Times that are rounded to two decimals or fewer are at least this far apart.
_ROUNDED_STEP_DAYS = 0.0099
_POINTS_AT_A_SEAM = 5
# A file is compared only with the groups that end last, so that thousands of files merge quickly.
_NEIGHBOURS_TRIED = 3
# Two files count as simultaneous if this many points of one lie among the points of the other.
_POINTS_IN_COMMON = 10


def in_time_order(piece: Piece) -> Piece:
    """Returns the piece itself if its times increase, and otherwise its finite points, sorted.

    Points with the same time are averaged, unless there are so many that the times must have been rounded.
    """
    finite = piece.finite()
    if (finite.time[1:] > finite.time[:-1]).all():
        return piece
    times, first_points, time_index, counts = np.unique(
        finite.time, return_index=True, return_inverse=True, return_counts=True
    )
    flux = np.bincount(time_index, finite.flux) / counts
    # Rows that are exact copies equal their average, and so are no sign of rounding.
    differs_from_average = ~np.isclose(flux[time_index], finite.flux, rtol=1e-12, atol=0)
    shortest_step = np.diff(times).min(initial=np.inf)
    most_points_share_a_time = differs_from_average.mean() > 0.5 and finite.time.size > 1.5 * times.size
    if most_points_share_a_time and shortest_step > _ROUNDED_STEP_DAYS:
        raise LightCurveError(
            f"{piece.path} has repeated times: {finite.time.size:,} points share {times.size:,}. "
            "They seem to be rounded, as a spreadsheet may save them; save them with at least five decimals"
        )
    return replace(finite.select(first_points), flux=flux)


def merge_files(pieces: Sequence[Piece], *, join: bool) -> list[Piece]:
    """Merges pieces that may overlap into pieces that follow one another in time.

    Files that were taken at the same time are scaled to one level, and their points are pooled. A file that
    only follows another, or falls in its gaps, keeps a level of its own and so gets a trend of its own.

    Args:
        pieces: one for each file, each already in time order.
        join: also pool files that only follow one another, if their levels agree.
    """

    def earliest_then_longest(piece: Piece) -> tuple[float, int, str]:
        time = piece.finite().time
        return time[0], -time.size, piece.path

    groups: list[Piece] = []
    for piece in sorted(pieces, key=earliest_then_longest):
        new = piece.finite()
        latest_first = sorted(range(len(groups)), key=lambda index: -groups[index].finite().time[-1])
        neighbours = {index: groups[index].finite() for index in latest_first[:_NEIGHBOURS_TRIED]}
        # For each group that the piece could be pooled with, the factor that brings it to that group's level.
        scales = {}
        for index, group in neighbours.items():
            if scale := _scale_if_simultaneous(group, new):
                scales[index] = scale
        if join and not scales:
            scales = {index: 1.0 for index, group in neighbours.items() if _is_same_level(group, new)}
        if scales:
            largest = max(scales, key=lambda index: neighbours[index].time.size)
            groups[largest] = _pooled(neighbours[largest], new, scales[largest])
        else:
            groups.append(piece)
    return cut_where_interleaved(groups)


def _nearest(time: Floats, wanted: Floats) -> np.ndarray:
    """Returns, for each wanted time, the index of the nearest value in the sorted `time`."""
    after = np.searchsorted(time, wanted).clip(max=time.size - 1)
    before = (after - 1).clip(min=0)
    return np.where(np.abs(time[before] - wanted) <= np.abs(time[after] - wanted), before, after)


def _cadence_days(piece: Piece) -> float:
    return float(np.median(np.diff(piece.time))) if piece.time.size > 1 else np.inf


def _is_repeat(old: Piece, new: Piece) -> Bools:
    """Returns which points of `new` are exposures that `old` has too."""
    apart = np.abs(old.time[_nearest(old.time, new.time)] - new.time)
    return apart <= min(_SAME_TIME_DAYS, _cadence_days(old) / 4, _cadence_days(new) / 4)


def _scale_if_simultaneous(old: Piece, new: Piece) -> float | None:
    """Returns the factor that brings `new` to the level of `old`, or None if they are not simultaneous.

    They are simultaneous if they share exposures, or if their points alternate.
    """
    if new.time[0] > old.time[-1] + _SAME_TIME_DAYS:
        return None
    after = np.searchsorted(old.time, new.time).clip(1, max(old.time.size - 1, 1))
    is_among = (new.time > old.time[0]) & (new.time < old.time[-1])
    if old.time.size > 1:  # A point in one of the gaps of `old` does not count.
        is_among &= old.time[after] - old.time[after - 1] <= 3 * _cadence_days(old)
    repeats = _is_repeat(old, new)
    if not repeats.any() and np.count_nonzero(is_among) < min(_POINTS_IN_COMMON, new.time.size):
        return None
    has_enough_repeats = np.count_nonzero(repeats) >= np.count_nonzero(is_among) / 2
    compared = repeats if has_enough_repeats else is_among | repeats
    old_flux = old.flux[_nearest(old.time, new.time[compared])]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(old_flux / new.flux[compared], nan=1.0)
    scale = float(np.median(ratios))
    if ratios.size >= _POINTS_IN_COMMON:
        scatter = MAD_TO_SIGMA * np.median(np.abs(ratios - scale))
    else:
        scatter = 2 * _relative_noise(old, new)
    # A factor within the noise of 1 is not applied, so that files cut from one light curve merge back into
    # exactly that curve.
    is_significant = abs(scale - 1) > 6 * scatter / np.sqrt(ratios.size)
    return scale if scale > 0 and is_significant else 1.0


def _relative_noise(*pieces: Piece) -> float:
    """Returns the point-to-point scatter as a fraction of the flux, from each piece's last 2,000 points."""
    tails = [piece.flux[-2000:] for piece in pieces]
    steps = np.concatenate([np.abs(np.diff(flux)) / abs(np.median(flux) or 1) for flux in tails])
    return float(MAD_TO_SIGMA * np.median(steps) / np.sqrt(2)) if steps.size else 0.0


def _is_same_level(old: Piece, new: Piece) -> bool:
    """Returns whether the flux carries on without a jump at the seam where `new` begins.

    The seam may fall in a transit's ingress, so it is also enough that the two pieces' medians agree.
    """
    seam = max(int(np.searchsorted(old.time, new.time[0])), 1)
    levels = [
        (np.median(old.flux[max(seam - count, 0) : seam]), np.median(new.flux[:count]))
        for count in (1, _POINTS_AT_A_SEAM)
    ]
    levels.append((np.median(old.flux), np.median(new.flux)))
    tolerance = 3 * _relative_noise(old, new)
    return any(abs(new_level - old_level) <= tolerance * abs(old_level) for old_level, new_level in levels)


def _pooled(old: Piece, new: Piece, scale: float) -> Piece:
    """Returns `old` with the points of `new`, times `scale`, added. Exposures that both have are averaged."""
    repeats, flux = _is_repeat(old, new), old.flux.copy()
    repeated_in_old = _nearest(old.time, new.time[repeats])
    flux[repeated_in_old] = (flux[repeated_in_old] + scale * new.flux[repeats]) / 2
    places = np.searchsorted(old.time, new.time[~repeats])
    errors = None
    if old.flux_error is not None and new.flux_error is not None:
        errors = np.insert(old.flux_error, places, scale * new.flux_error[~repeats])
    return replace(
        old,
        time=np.insert(old.time, places, new.time[~repeats]),
        flux=np.insert(flux, places, scale * new.flux[~repeats]),
        cadence=None,
        centroids=None,
        flux_error=errors,
        motion=None,
    )


def cut_where_interleaved(pieces: Sequence[Piece]) -> list[Piece]:
    """Cuts pieces wherever another's points fall between theirs, so that none overlap in time."""
    finite = [piece.finite() for piece in pieces]
    if all(earlier.time[-1] < later.time[0] for earlier, later in pairwise(finite)):
        return list(pieces)
    time = np.concatenate([piece.time for piece in finite])
    piece_of_point = np.repeat(np.arange(len(finite)), [piece.time.size for piece in finite])
    index_in_piece = np.concatenate([np.arange(piece.time.size) for piece in finite])
    order = np.argsort(time, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(piece_of_point[order])) + 1)
    return [finite[piece_of_point[run[0]]].select(index_in_piece[run]) for run in runs]
