"""Which points lie in known transits."""

from collections.abc import Iterable, Sequence

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats

# Short-period junk can cover a whole curve, and removing it would leave nothing to look at.
MOST_REMOVED = 0.6


def in_transits(
    time: Floats, events: Iterable[Ephemeris], width_factor: float, max_fraction: float | None = None
) -> Bools:
    """True within `width_factor` half-durations of any transit's middle.

    With `max_fraction`, the events that cover least come first, and one that would take the total
    past it is narrowed to one duration or, failing that, left out.
    """
    masked = np.zeros(time.size, bool)
    for event in sorted(events, key=lambda event: event.duration_days / event.period_days):
        distance = np.abs(fold(time, event.period_days, event.epoch))
        for factor in (width_factor, min(width_factor, 1.0)):
            wider = masked | (distance <= 0.5 * factor * event.duration_days)
            if max_fraction is None or np.count_nonzero(wider) <= max_fraction * time.size:
                masked = wider
                break
    return masked


def transit_cores(time: Floats, events: Iterable[Ephemeris], max_fraction: float | None) -> Bools:
    """True in the transits themselves, of the events that together take at most `max_fraction` of all time.

    An observer's nights are timed to catch transits, which may then hold most of the points.
    """
    briefest_first = sorted(events, key=lambda event: event.duration_days / event.period_days)
    shares = np.cumsum([event.duration_days / event.period_days for event in briefest_first])
    count = np.count_nonzero(shares <= (1.0 if max_fraction is None else max_fraction / 2))
    return in_transits(time, briefest_first[:count], 1.05)


def remove_events(pieces: Sequence[Piece], events: Sequence[Ephemeris], width_factor: float) -> list[Piece]:
    """Finite pieces without the points in these events' transits."""
    kept = (piece.select(~in_transits(piece.time, events, width_factor, MOST_REMOVED)) for piece in pieces)
    return [piece for piece in kept if piece.time.size]
