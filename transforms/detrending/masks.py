"""Which points lie in known transits."""

from collections.abc import Iterable, Sequence

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats

# At most this fraction of the points is removed with events. The transits of a spurious short-period event
# can cover the whole curve, and removing them would leave nothing to analyse.
MAX_REMOVED_FRACTION = 0.6


def _duty_cycle(event: Ephemeris) -> float:
    return event.duration_days / event.period_days


def in_transits(
    time: Floats, events: Iterable[Ephemeris], width_factor: float, max_fraction: float | None = None
) -> Bools:
    """Returns a mask of the points within `width_factor` half-durations of any mid-transit.

    `max_fraction` limits the fraction of the points that is masked. Events are taken in order of increasing
    duty cycle, and one that would exceed the limit is narrowed to one duration or, failing that, left out.
    """
    masked = np.zeros(time.size, bool)
    for event in sorted(events, key=_duty_cycle):
        distance = np.abs(fold(time, event.period_days, event.epoch))
        for factor in (width_factor, min(width_factor, 1.0)):
            wider = masked | (distance <= 0.5 * factor * event.duration_days)
            if max_fraction is None or np.count_nonzero(wider) <= max_fraction * time.size:
                masked = wider
                break
    return masked


def transit_cores(time: Floats, events: Iterable[Ephemeris], max_fraction: float | None) -> Bools:
    """Returns a mask of the points in the transits themselves, with almost no margin.

    Events are taken in order of increasing duty cycle, for as long as their duty cycles sum to at most half
    of `max_fraction`, or to 1 if it is None. The limit is on time and not on points, because ground-based
    observations are scheduled around transits, which may then hold most of the points.
    """
    by_duty_cycle = sorted(events, key=_duty_cycle)
    total_duty_cycles = np.cumsum([_duty_cycle(event) for event in by_duty_cycle])
    limit = 1.0 if max_fraction is None else max_fraction / 2
    count = np.count_nonzero(total_duty_cycles <= limit)
    return in_transits(time, by_duty_cycle[:count], 1.05)


def remove_events(pieces: Sequence[Piece], events: Sequence[Ephemeris], width_factor: float) -> list[Piece]:
    """Removes these events' transits from pieces that hold no NaN, and drops any piece left empty."""
    kept = (
        piece.select(~in_transits(piece.time, events, width_factor, MAX_REMOVED_FRACTION)) for piece in pieces
    )
    return [piece for piece in kept if piece.time.size]
