"""Ephemeris matching. A match on the same star is a known object, and one on another is contamination."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exobeam.configs.missions import mission_named
from exobeam.transforms.ephemeris import Ephemeris, Relation, Timing, relate
from exobeam.transforms.events.known import CataloguedSignal
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints

# After Coughlin et al. 2014 (AJ 147, 119), both mismatches are measured as fractions of the shorter period.
_PERIOD_MISMATCH = 2e-3
_EPOCH_MISMATCH = 0.1
_HIGHEST_RATIO = 45
_SAME_PERIOD_TOLERANCE = 0.01
# A catalogue's ephemeris drifts by about this fraction of the time since its epoch.
_DRIFT = 1e-4
_SIMPLE_RATIOS = (2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 5, 1 / 5, 3 / 2, 2 / 3)
# Reflections and the detector's electronics carry a deep eclipse anywhere in the field, much diluted.
_FIELD_DEGREES = 15.0
_LEAST_DISTANT_DEPTH_RATIO = 30.0
# A match between distant stars counts only if fewer than this many such matches are expected by chance.
_MOST_CHANCE_MATCHES = 0.003
_EVENTS_AT_ONCE = 2000


def ephemerides_match(first: Timing, second: Timing) -> Bools:
    """Marks each pair in which one period is a multiple of the other, with transits at the same times."""
    relation = relate(first, second, slip=_PERIOD_MISMATCH, highest_multiple=_HIGHEST_RATIO)
    shorter = np.minimum(first.period_days, second.period_days)
    return np.asarray(relation.holds & (relation.offset_days < _EPOCH_MISMATCH * shorter))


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


@dataclass(frozen=True)
class Contamination:
    """A signal on another star that matches an event.

    Attributes:
        times_deeper: its depth divided by the event's. Above 1, the other star is the likelier source. It is
            NaN if either depth is unknown.
        separation_arcsec: the distance between the two stars, or NaN if either position is unknown.
    """

    other: CataloguedSignal
    times_deeper: float
    separation_arcsec: float


def contaminations(
    events: Sequence[CataloguedSignal], catalogue: Sequence[CataloguedSignal]
) -> dict[int, Contamination]:
    """Returns, by an event's index, the deepest of the other stars' signals that match it.

    The two stars must be close on the sky. Failing that, they must be in one field, with very different
    depths and a match that is too close for chance.
    """
    catalogue = [signal for signal in catalogue if signal.has_period]
    catalogue.sort(key=lambda signal: signal.ephemeris.period_days)
    targets, sources = _SignalArrays(events), _SignalArrays(catalogue)
    best_by_event: dict[int, Contamination] = {}
    for i, j in _matching_pairs(targets, sources):
        separation = _separations_arcsec(targets, sources, i, j)
        times_deeper = sources.depth[j] / targets.depth[i]
        brighter_magnitude = np.nan_to_num(np.fmin(targets.magnitude[i], sources.magnitude[j]), nan=15.0)
        reach = targets.reach_arcsec[i]
        is_near = separation < reach * np.sqrt(1 + 10 ** (6 - 0.4 * brighter_magnitude) / reach**2 * 2500)
        # The separation is NaN if a position is unknown. Such a pair counts as in one field, and needs less
        # of a difference in depth.
        is_in_field = ~(separation > 3600 * _FIELD_DEGREES)
        least_depth_ratio = np.where(np.isnan(separation), 2.0, _LEAST_DISTANT_DEPTH_RATIO)
        depths_differ = np.fmax(times_deeper, 1 / times_deeper) > least_depth_ratio
        is_beyond_chance = _chance_matches(targets, sources, i, j) < _MOST_CHANCE_MATCHES
        for pair in np.flatnonzero(is_near | (is_in_field & depths_differ & is_beyond_chance)):
            match = Contamination(catalogue[j[pair]], float(times_deeper[pair]), float(separation[pair]))
            best = best_by_event.get(int(i[pair]))
            if best is None or np.isnan(best.times_deeper) or match.times_deeper > best.times_deeper:
                best_by_event[int(i[pair])] = match
    return best_by_event


class _SignalArrays:
    """A list of signals as one array for each quantity. Positions are in radians."""

    def __init__(self, signals: Sequence[CataloguedSignal]) -> None:
        self.star = np.array([signal.star.id for signal in signals], np.int64)
        self.period = np.array([signal.ephemeris.period_days for signal in signals], float)
        self.epoch = np.array([signal.ephemeris.epoch for signal in signals], float)
        self.depth = np.maximum([signal.depth_ppm for signal in signals], 1.0)
        self.ra = np.radians([signal.ra_deg for signal in signals])
        self.dec = np.radians([signal.dec_deg for signal in signals])
        self.magnitude = np.array([signal.magnitude for signal in signals], float)
        self.reach_arcsec = np.array([mission_named(signal.star.mission).reach_arcsec for signal in signals])

    def timing(self, indices: Ints) -> "_Timings":
        return _Timings(self.period[indices], self.epoch[indices])


class _Timings(NamedTuple):
    period_days: Floats
    epoch: Floats


def _matching_pairs(targets: _SignalArrays, sources: _SignalArrays) -> Iterator[tuple[Ints, Ints]]:
    """Yields batches of indices `i` and `j`, where target `i` matches source `j` on another star.

    The sources must be sorted by period, so that each whole ratio needs only a narrow window of them.
    """
    multiples = np.arange(1.0, _HIGHEST_RATIO + 1)
    lowest, highest = multiples - _PERIOD_MISMATCH, multiples + _PERIOD_MISMATCH
    # The windows of a source's period over a target's are around 1, then 2, 3, ..., and then 1/2, 1/3, ...
    window_lows = np.r_[1 / highest[0], lowest[1:], 1 / highest[1:]]
    window_highs = np.r_[highest, 1 / lowest[1:]]
    for first in range(0, targets.period.size, _EVENTS_AT_ONCE):
        periods = targets.period[first : first + _EVENTS_AT_ONCE, None]
        starts = np.searchsorted(sources.period, periods * window_lows).ravel()
        stops = np.searchsorted(sources.period, periods * window_highs).ravel()
        # Each window becomes one pair for every source from its start to its stop.
        counts = stops - starts
        i = first + np.repeat(np.arange(counts.size) // window_lows.size, counts)
        j = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        matches = ephemerides_match(targets.timing(i), sources.timing(j))
        keep = matches & (targets.star[i] != sources.star[j])
        yield i[keep], j[keep]


def _separations_arcsec(targets: _SignalArrays, sources: _SignalArrays, i: Ints, j: Ints) -> Floats:
    """Returns each pair's distance on the sky, by the haversine formula."""
    dec_a, dec_b = targets.dec[i], sources.dec[j]
    ra_term = np.cos(dec_a) * np.cos(dec_b) * np.sin((targets.ra[i] - sources.ra[j]) / 2) ** 2
    dec_term = np.sin((dec_a - dec_b) / 2) ** 2
    return 3600 * np.degrees(2 * np.arcsin(np.sqrt(dec_term + ra_term)))


def _chance_matches(targets: _SignalArrays, sources: _SignalArrays, i: Ints, j: Ints) -> Floats:
    """Estimates for each pair how many sources would match as closely, at as simple a ratio, by chance."""
    relation, source_period = relate(targets.timing(i), sources.timing(j)), sources.period[j]
    ratio = relation.multiple
    in_epoch = relation.offset_days / np.minimum(targets.period[i], source_period)
    # The sources within a factor of 1.1 of this period span 0.19 in its logarithm.
    first_nearby = np.searchsorted(sources.period, source_period / 1.1)
    nearby_count = np.searchsorted(sources.period, source_period * 1.1) - first_nearby
    period_chance = 2 * np.maximum(relation.mismatch, 5e-6 / ratio) / 0.19
    epoch_chance = 2 * np.maximum(in_epoch, 2e-3)
    ratios_as_simple = 2 * ratio - 1
    return np.asarray(nearby_count * (period_chance * epoch_chance) * ratios_as_simple * 10)
