"""Ephemeris matching between stars: one star's eclipse may show, diluted, in another's light curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from exobeam.configs.missions import mission_named
from exobeam.transforms.ephemeris import Timing, relate
from exobeam.transforms.events.known import CataloguedSignal
from exobeam.transforms.numerics.jit import Bools, Floats, Ints

_ARCSEC_PER_RADIAN = 3600 * np.degrees(1.0)
# After Coughlin et al. 2014 (AJ 147, 119), both mismatches are measured as fractions of the shorter period.
_PERIOD_MISMATCH = 2e-3
_EPOCH_MISMATCH = 0.1
_HIGHEST_RATIO = 45
# Two missions' ids this close are one star. That allows for proper motion, and no mission could part them.
_SAME_STAR_ARCSEC = 6.0
# Reflections and the detector's electronics carry a deep eclipse anywhere in the field, much diluted.
_FIELD_ARCSEC = 15 * 3600.0
_LEAST_DISTANT_DILUTION = 30.0
# A match counts only if an event would have fewer than this many such matches by chance. A distant star is
# seldom the source, so it needs a closer match than a neighbour does.
_MOST_CHANCE_NEIGHBOURS, _MOST_CHANCE_DISTANT = 1e-3, 3e-5
# No catalogue is taken to have less than this share of its signals in each e-fold of period.
_LEAST_SHARE_PER_E_FOLD = 0.3
# Every event of a batch may match every signal, as a spacecraft's artefact does, so this bounds the memory.
_PAIRS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Contamination:
    """A signal on another star that matches an event.

    Attributes:
        times_more_light: the light that the other star loses, divided by what the event's star loses. Unless
            both magnitudes are known, it is the ratio of the depths. It is NaN if either depth is unknown.
        separation_arcsec: the distance between the two stars, or NaN if either position is unknown.
    """

    other: CataloguedSignal
    times_more_light: float
    separation_arcsec: float


def ephemerides_match(first: Timing, second: Timing) -> Bools:
    """Marks each pair in which one period is a multiple of the other, with transits at the same times."""
    relation = relate(first, second, slip=_PERIOD_MISMATCH, highest_multiple=_HIGHEST_RATIO)
    shorter = np.minimum(first.period_days, second.period_days)
    return np.asarray(relation.holds & (relation.offset_days < _EPOCH_MISMATCH * shorter))


def under_other_ids(
    events: Sequence[CataloguedSignal], catalogue: Sequence[CataloguedSignal]
) -> list[list[CataloguedSignal]]:
    """Returns, for each event, the catalogue's signals on the same star under another mission's id."""
    targets, sources = _SignalArrays(events), _SignalArrays(catalogue)
    near = (sources.near(direction, _SAME_STAR_ARCSEC) for direction in targets.direction)
    return [
        [catalogue[j] for j in indices if sources.mission[j] not in ("", mission)]
        for indices, mission in zip(near, targets.mission, strict=True)
    ]


def contaminations(
    events: Sequence[CataloguedSignal], catalogue: Sequence[CataloguedSignal]
) -> dict[int, Contamination]:
    """Returns, by an event's index, the matching signal on another star that loses the most light.

    The match must be too close for chance. The stars must be neighbours, or else be in one field and lose
    very different amounts of light. A star whose position is unknown counts as in the field.
    """
    catalogue = [signal for signal in catalogue if signal.has_period]
    catalogue.sort(key=lambda signal: signal.ephemeris.period_days)
    targets, sources = _SignalArrays(events), _SignalArrays(catalogue)
    best_by_event: dict[int, Contamination] = {}
    for i, j in _matching_pairs(targets, sources):
        separation = _separations_arcsec(targets, sources, i, j)
        times_brighter = np.nan_to_num(10 ** (0.4 * (targets.magnitude[i] - sources.magnitude[j])), nan=1.0)
        light_ratio = times_brighter * sources.depth[j] / targets.depth[i]
        # A bright star's light reaches further (Coughlin et al., equation 5).
        brighter_magnitude = np.nan_to_num(np.fmin(targets.magnitude[i], sources.magnitude[j]), nan=15.0)
        is_near = separation < np.hypot(targets.reach_arcsec[i], 50 * 10 ** (3 - 0.2 * brighter_magnitude))
        least_dilution = np.where(np.isnan(separation), 2.0, _LEAST_DISTANT_DILUTION)
        is_diluted = np.fmax(light_ratio, 1 / light_ratio) > least_dilution
        most_stars = np.where(is_near, _MOST_CHANCE_NEIGHBOURS, _MOST_CHANCE_DISTANT)
        most_stars /= _chance_per_star(targets, sources, i, j)
        is_possible = is_near | (is_diluted & ~(separation > _FIELD_ARCSEC))
        possible = np.flatnonzero(is_possible & (most_stars > 1))
        for pairs in np.split(possible, np.flatnonzero(np.diff(i[possible])) + 1) if possible.size else ():
            target = int(i[pairs[0]])
            pairs = pairs[
                sources.count_as_near(targets.direction[target], separation[pairs]) < most_stars[pairs]
            ]
            if pairs.size:
                best = pairs[np.argmax(np.nan_to_num(light_ratio[pairs], nan=-1))]
                best_by_event[target] = Contamination(
                    catalogue[j[best]], float(light_ratio[best]), float(separation[best])
                )
    return best_by_event


class _SignalArrays:
    """A list of signals as one array for each quantity. Each `direction` is a unit vector, or NaN."""

    def __init__(self, signals: Sequence[CataloguedSignal]) -> None:
        self.star = np.array([signal.star.id for signal in signals], np.int64)
        self.mission = np.array([signal.star.mission for signal in signals], str)
        self.period = np.array([signal.ephemeris.period_days for signal in signals], float)
        self.epoch = np.array([signal.ephemeris.epoch for signal in signals], float)
        self.depth = np.maximum([signal.depth_ppm for signal in signals], 1.0)
        self.magnitude = np.array([signal.magnitude for signal in signals], float)
        self.reach_arcsec = np.array([mission_named(signal.star.mission).reach_arcsec for signal in signals])
        ra, dec = np.radians([signal.ra_deg for signal in signals]), np.radians([x.dec_deg for x in signals])
        self.direction = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
        self._placed = np.flatnonzero(np.isfinite(self.direction).all(axis=1))
        self._tree = KDTree(self.direction[self._placed])

    def timing(self, indices: Ints) -> "_Timings":
        return _Timings(self.period[indices], self.epoch[indices])

    def near(self, direction: Floats, arcsec: float) -> Ints:
        """Returns the indices of the signals that are up to this far from a direction, if that is known."""
        if np.isnan(direction).any():
            return self._placed[:0]
        return self._placed[self._tree.query_ball_point(direction, 1.001 * arcsec / _ARCSEC_PER_RADIAN)]

    def count_as_near(self, direction: Floats, arcsec: Floats) -> Ints:
        """Counts the signals up to each distance from a direction; all, if that distance is unknown."""
        chords = np.sort(np.linalg.norm(self.direction[self._placed] - direction, axis=1))
        counts = np.searchsorted(chords, 1.001 * arcsec / _ARCSEC_PER_RADIAN, "right")
        return np.where(np.isnan(arcsec), self.star.size, counts)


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
    at_once = max(_PAIRS_AT_ONCE // max(sources.period.size, window_lows.size), 1)
    for first in range(0, targets.period.size, at_once):
        periods = targets.period[first : first + at_once, None]
        starts = np.searchsorted(sources.period, periods * window_lows).ravel()
        stops = np.searchsorted(sources.period, periods * window_highs).ravel()
        # Each window becomes one pair for every source from its start to its stop.
        counts = stops - starts
        i = first + np.repeat(np.arange(counts.size) // window_lows.size, counts)
        j = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        keep = ephemerides_match(targets.timing(i), sources.timing(j)) & ~_are_one_star(
            targets, sources, i, j
        )
        yield i[keep], j[keep]


def _are_one_star(targets: _SignalArrays, sources: _SignalArrays, i: Ints, j: Ints) -> Bools:
    is_other_mission = (targets.mission[i] != sources.mission[j]) & (sources.mission[j] != "")
    is_at_same_place = _separations_arcsec(targets, sources, i, j) < _SAME_STAR_ARCSEC
    return np.where(is_other_mission, is_at_same_place, targets.star[i] == sources.star[j])


def _separations_arcsec(targets: _SignalArrays, sources: _SignalArrays, i: Ints, j: Ints) -> Floats:
    chords = np.linalg.norm(targets.direction[i] - sources.direction[j], axis=1)
    return np.asarray(2 * _ARCSEC_PER_RADIAN * np.arcsin(np.minimum(chords / 2, 1.0)))


def _chance_per_star(targets: _SignalArrays, sources: _SignalArrays, i: Ints, j: Ints) -> Floats:
    """Estimates each pair's chance that any one source would match as closely, at as simple a ratio."""
    relation, source_period = relate(targets.timing(i), sources.timing(j)), sources.period[j]
    ratio = relation.multiple
    # Instruments crowd false alarms at a few periods. Those within a factor of 1.1 span 0.19 of an e-fold.
    first, last = np.searchsorted(sources.period, [source_period / 1.1, source_period * 1.1])
    share_per_e_fold = np.maximum((last - first - 1) / sources.period.size / 0.19, _LEAST_SHARE_PER_E_FOLD)
    period_chance = share_per_e_fold * 2 * np.maximum(relation.mismatch, 5e-6 / ratio)
    epoch_chance = 2 * np.maximum(relation.offset_days / np.minimum(targets.period[i], source_period), 2e-3)
    ratios_as_simple = 2 * ratio - 1
    return np.asarray(period_chance * epoch_chance * ratios_as_simple)
