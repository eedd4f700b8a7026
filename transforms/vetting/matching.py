"""Identifies an event with one of the signals that catalogues list on its own star."""

from collections.abc import Sequence

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris, Relation, relate
from exobeam.transforms.events.known import CataloguedSignal
from exobeam.transforms.numerics.binning import fold

_SAME_PERIOD_TOLERANCE = 0.01
# A catalogue's ephemeris drifts by about this fraction of the time since its epoch.
_DRIFT = 1e-4
_SIMPLE_RATIOS = (2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 5, 1 / 5, 3 / 2, 2 / 3)


def known_as(
    event: Ephemeris,
    transit_times: Sequence[float],
    aliases_days: Sequence[float],
    known: Sequence[CataloguedSignal],
) -> tuple[CataloguedSignal, float | None] | None:
    """Identifies an event with one of its star's known signals.

    Args:
        transit_times: the times of the event's first few transits that have data.
        aliases_days: the other periods that the event's data allow.
        known: the catalogued signals of the same star.

    Returns:
        The signal, and the event's period divided by the signal's (None if it has no period). If no signal
        matches, the result is None.
    """

    def transits_coincide(other: Ephemeris) -> bool:
        if not len(transit_times):
            return False
        times = np.array(transit_times, float)
        tolerance = event.duration_days + other.duration_days + _DRIFT * np.abs(times - other.epoch)
        tolerance = np.minimum(tolerance, 0.1 * min(other.period_days, event.period_days))
        # At a fifth of the other period, the smallest of the simple ratios, one transit in five coincides.
        coinciding = np.count_nonzero(np.abs(fold(times, other.period_days, other.epoch)) < tolerance)
        return bool(coinciding >= max(times.size // 5, 1))

    def relation_to(signal: CataloguedSignal, ratio: float) -> Relation:
        return relate(event, signal.ephemeris, tolerance=_SAME_PERIOD_TOLERANCE, ratio=ratio)

    closest = min(known, key=lambda signal: relation_to(signal, 1).mismatch, default=None)
    if closest and relation_to(closest, 1).holds:
        return closest, 1.0
    # Two planets may lie near a simple ratio, so unless the ratio is exact the transits must coincide too.
    for ratio in _SIMPLE_RATIOS:
        for signal in known:
            relation = relation_to(signal, ratio)
            if relation.holds and (relation.mismatch < 2e-4 or transits_coincide(signal.ephemeris)):
                return signal, round(ratio, 3)
    for signal in known:
        known_period = signal.ephemeris.period_days
        is_alias = any(relate(alias, known_period, tolerance=1e-3, ratio=1).holds for alias in aliases_days)
        if (is_alias or not signal.has_period) and transits_coincide(signal.ephemeris):
            period_ratio = round(event.period_days / known_period, 3) if signal.has_period else None
            return signal, period_ratio
    return None


def known_single(
    epoch: float, duration_days: float, known: Sequence[CataloguedSignal]
) -> CataloguedSignal | None:
    """Returns the first of a star's `known` signals that has a transit at this epoch, if any does."""
    for signal in known:
        listed = signal.ephemeris
        tolerance = min(duration_days + _DRIFT * abs(epoch - listed.epoch), 0.1 * listed.period_days)
        if abs(fold(np.array([epoch]), listed.period_days, listed.epoch)[0]) < tolerance:
            return signal
    return None
