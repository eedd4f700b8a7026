"""Which signals are one and the same: on one star, a known object; on two, contamination."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.vetting.known import Sighting

# Coughlin et al. 2014 (AJ 147, 119) measure a mismatch as a share of the shorter period, in period and in
# epoch.
_PERIOD_MISMATCH, _EPOCH_MISMATCH = 2e-3, 0.1
_HIGHEST_RATIO = 45
_SAME_PERIOD = 0.01
# A catalogue's ephemeris drifts by about this share of the time since its epoch.
_DRIFT = 1e-4
_SIMPLE_RATIOS = (2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 5, 1 / 5, 3 / 2, 2 / 3)
# A neighbour's light reaches about this far, and farther the brighter it is.
_NEAR_ARCSEC = {"kepler": 50.0, "k2": 60.0}
_NEAR_ARCSEC_ELSEWHERE = 150.0
# Reflections and the detector's electronics carry a deep eclipse anywhere in the field.
_FIELD_DEGREES, _FAR_DEEPER = 15.0, 30.0
_LEAST_CHANCE = 0.003
_EVENTS_AT_ONCE = 2000


def ephemerides_match(period_a: Floats, epoch_a: Floats, period_b: Floats, epoch_b: Floats) -> Bools:
    """Whether one period is a multiple of the other, with transits at the same times."""
    in_period, in_epoch = _mismatches(period_a, epoch_a, period_b, epoch_b)
    ratio = np.maximum(period_a / period_b, period_b / period_a)
    return (in_period < _PERIOD_MISMATCH) & (in_epoch < _EPOCH_MISMATCH) & (ratio < _HIGHEST_RATIO + 0.5)


def _mismatches(
    period_a: Floats, epoch_a: Floats, period_b: Floats, epoch_b: Floats
) -> tuple[Floats, Floats]:
    shorter = np.minimum(period_a, period_b)
    ratio, apart = np.maximum(period_a, period_b) / shorter, (epoch_a - epoch_b) / shorter
    return np.abs(ratio - np.rint(ratio)), np.abs(apart - np.rint(apart))


def known_as(
    event: Ephemeris, times: Sequence[float], rivals: Sequence[float], own: Sequence[Sighting]
) -> tuple[Sighting, float | None] | None:
    """The signal of the same star that this is, and this period over that one.

    Args:
        times: the first few of its transits that have data.
        rivals: the other periods that its data allow.
    """

    def coincides(other: Ephemeris, moments: Sequence[float]) -> bool:
        reach = event.duration_days + other.duration_days + _DRIFT * np.abs(np.array(moments) - other.epoch)
        apart = np.abs(fold(np.array(moments, float), other.period_days, other.epoch))
        return bool(
            len(moments)
            and np.mean(apart < np.minimum(reach, 0.1 * min(other.period_days, event.period_days))) > 0.19
        )

    def mismatch(other: Sighting, ratio: float) -> float:
        return abs(event.period_days / other.ephemeris.period_days / ratio - 1)

    if (closest := min(own, key=lambda x: mismatch(x, 1), default=None)) and mismatch(
        closest, 1
    ) < _SAME_PERIOD:
        return closest, 1.0
    # Two planets may lie near a simple ratio, so for these the transits must coincide too.
    for ratio in _SIMPLE_RATIOS:
        for other in own:
            if mismatch(other, ratio) < _SAME_PERIOD and (
                mismatch(other, ratio) < 2e-4 or coincides(other.ephemeris, times)
            ):
                return other, round(ratio, 3)
    for other in own:
        is_rival = any(abs(x / other.ephemeris.period_days - 1) < 1e-3 for x in rivals)
        if (is_rival or not other.has_period) and coincides(other.ephemeris, times):
            return other, round(
                event.period_days / other.ephemeris.period_days, 3
            ) if other.has_period else None
    return None


def known_single(epoch: float, duration_days: float, own: Sequence[Sighting]) -> Sighting | None:
    """The signal of the same star that has a transit at this time."""
    for other in own:
        theirs = other.ephemeris
        reach = min(duration_days + _DRIFT * abs(epoch - theirs.epoch), 0.1 * theirs.period_days)
        if abs(fold(np.array([epoch]), theirs.period_days, theirs.epoch)[0]) < reach:
            return other
    return None


@dataclass(frozen=True)
class Contamination:
    """A matching signal on another star.

    It takes away `times_deeper` times as much light, and so is the source if over 1.
    """

    other: Sighting
    times_deeper: float
    separation_arcsec: float


def contaminations(events: Sequence[Sighting], catalogue: Sequence[Sighting]) -> dict[int, Contamination]:
    """By an event's index, the likeliest source among other stars' signals that match beyond chance."""
    catalogue = sorted((x for x in catalogue if x.has_period), key=lambda x: x.ephemeris.period_days)
    ours, theirs, found = _Columns(events), _Columns(catalogue), dict[int, Contamination]()
    for i, j in _matching_pairs(ours, theirs):
        separation, deeper = _separations_arcsec(ours, theirs, i, j), theirs.depth[j] / ours.depth[i]
        brightest = np.nan_to_num(np.fmin(ours.magnitude[i], theirs.magnitude[j]), nan=15.0)
        is_near = separation < ours.near[i] * np.sqrt(
            1 + 10 ** (6 - 0.4 * brightest) / ours.near[i] ** 2 * 2500
        )
        is_contrast = np.fmax(deeper, 1 / deeper) > np.where(np.isnan(separation), 2.0, _FAR_DEEPER)
        is_in_field = ~(separation > 3600 * _FIELD_DEGREES)
        for at in np.flatnonzero(
            is_near | (is_in_field & is_contrast & (_chance(ours, theirs, i, j) < _LEAST_CHANCE))
        ):
            own = Contamination(catalogue[j[at]], float(deeper[at]), float(separation[at]))
            if (
                (best := found.get(int(i[at]))) is None
                or np.isnan(best.times_deeper)
                or own.times_deeper > best.times_deeper
            ):
                found[int(i[at])] = own
    return found


class _Columns:
    def __init__(self, signals: Sequence[Sighting]) -> None:
        rows = [
            (
                x.ephemeris.period_days,
                x.ephemeris.epoch,
                x.ephemeris.duration_days,
                x.depth_ppm,
                x.ra_deg,
                x.dec_deg,
                x.magnitude,
            )
            for x in signals
        ]
        self.period, self.epoch, self.duration, depth, ra, dec, self.magnitude = np.reshape(rows, (-1, 7)).T
        self.depth, self.ra, self.dec = np.maximum(depth, 1.0), np.radians(ra), np.radians(dec)
        self.star = np.array([x.star.id for x in signals], np.int64)
        self.near = np.array([_NEAR_ARCSEC.get(x.star.mission, _NEAR_ARCSEC_ELSEWHERE) for x in signals])


def _matching_pairs(ours: _Columns, theirs: _Columns) -> Iterator[tuple[Ints, Ints]]:
    """Their periods are sorted, so each ratio needs only a narrow window of them."""
    multiples = np.arange(1.0, _HIGHEST_RATIO + 1)
    low, high = multiples - _PERIOD_MISMATCH, multiples + _PERIOD_MISMATCH
    low, high = np.r_[1 / high[0], low[1:], 1 / high[1:]], np.r_[high, 1 / low[1:]]
    for first in range(0, ours.period.size, _EVENTS_AT_ONCE):
        periods = ours.period[first : first + _EVENTS_AT_ONCE, None]
        starts, stops = (np.searchsorted(theirs.period, periods * x).ravel() for x in (low, high))
        counts = stops - starts
        i = first + np.repeat(np.arange(counts.size) // low.size, counts)
        j = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        keep = ephemerides_match(ours.period[i], ours.epoch[i], theirs.period[j], theirs.epoch[j]) & (
            ours.star[i] != theirs.star[j]
        )
        yield i[keep], j[keep]


def _separations_arcsec(ours: _Columns, theirs: _Columns, i: Ints, j: Ints) -> Floats:
    across = np.cos(ours.dec[i]) * np.cos(theirs.dec[j]) * np.sin((ours.ra[i] - theirs.ra[j]) / 2) ** 2
    return 3600 * np.degrees(2 * np.arcsin(np.sqrt(np.sin((ours.dec[i] - theirs.dec[j]) / 2) ** 2 + across)))


def _chance(ours: _Columns, theirs: _Columns, i: Ints, j: Ints) -> Floats:
    """How many catalogued signals would match an event as closely, at as simple a ratio, by chance."""
    in_period, in_epoch = _mismatches(ours.period[i], ours.epoch[i], theirs.period[j], theirs.epoch[j])
    ratio = np.rint(np.maximum(ours.period[i] / theirs.period[j], theirs.period[j] / ours.period[i]))
    nearby = np.searchsorted(theirs.period, theirs.period[j] * 1.1) - np.searchsorted(
        theirs.period, theirs.period[j] / 1.1
    )
    in_step = (2 * np.maximum(in_period, 5e-6) / ratio / 0.19) * (2 * np.maximum(in_epoch, 2e-3))
    return np.asarray(nearby * in_step * (2 * ratio - 1) * 10)
