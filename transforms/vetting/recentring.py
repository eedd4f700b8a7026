"""Finding where a catalogue's transits really are in these data. An old ephemeris has drifted."""

from dataclasses import replace

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import best_of_boxes
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.boxes import Box, refine
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.filters import Filters

_MOST_PERIODS_TRIED = 400
_CLIP_SIGMA, _WORTH_REFINING_SNR = 4.0, 4.5


def recentre(filters: Filters, event: Ephemeris, period_drift: float) -> Box:
    """The event's box. It moves more than its own length only if a clearly better dip is within reach.

    Its epoch is in the middle of the data, and its length is that of the dip's flat part.
    """
    period, duration = event.period_days, min(0.85 * event.duration_days, 0.25 * event.period_days)
    dips = filters.dips(duration)
    middle = event.epoch + period * round((float(dips.time[dips.time.size // 2]) - event.epoch) / period)
    given, clipped = Ephemeris(period, middle, duration), _clipped(dips, 0.0)
    reach = min(duration + period_drift * abs(middle - event.epoch), period / 2)
    best, by_chance = _best_nearby(clipped, given, reach, period_drift)
    is_better = (
        best.snr > by_chance and best.snr**2 > max(_measured(clipped, given)[0], 0) ** 2 + by_chance**2 / 2
    )
    chosen = best.ephemeris if is_better else given
    snr, depth = _measured(dips, chosen)
    return refine(_clipped(dips, 3 * depth), chosen) if snr > _WORTH_REFINING_SNR else Box(chosen, snr)


def _clipped(dips: Dips, deepest: float) -> Dips:
    """A few wild points must not draw the ephemeris to themselves."""
    noise = _CLIP_SIGMA / np.sqrt(np.maximum(dips.weight, 1e-300))
    return replace(dips, dip=np.clip(dips.dip, -noise, noise + max(deepest, 0.0)))


def _measured(dips: Dips, event: Ephemeris) -> tuple[float, float]:
    """A box's signal-to-noise and depth."""
    sums, weights = dips.boxes(transit_times(event, dips.time[0], dips.time[-1]), event.duration_days)
    total = max(float(weights.sum()), 1e-300)
    return float(sums.sum() / np.sqrt(total)), float(sums.sum() / total)


def _best_nearby(dips: Dips, event: Ephemeris, reach_days: float, period_drift: float) -> tuple[Box, float]:
    """The best box within reach, and the signal-to-noise that noise alone would give in so many trials."""
    period, duration, step = event.period_days, event.duration_days, event.duration_days / 6
    drift = min(duration + period_drift * dips.span_days, 20 * duration + period)
    count = min(2 * int(2 * drift / duration) + 1, _MOST_PERIODS_TRIED)
    drifts = np.array(sorted(np.linspace(-drift, drift, count), key=abs))
    periods = period * (1 + drifts / max(dips.span_days, period))
    bins = min(int(2 * reach_days / step) + 6, int(period / step))
    near = dips.select(np.abs(fold(dips.time, period, event.epoch)) < reach_days + duration + drift)
    start = event.epoch - bins * step / 2
    snr, at, _, first = best_of_boxes(
        near.time, near.dip, near.weight, periods, start, step, bins, np.array([6]), np.ones(1)
    )
    best = Ephemeris(float(periods[at]), start + (first + 3) * step, duration)
    return Box(best, snr), float(np.sqrt(2 * np.log(count * bins / 3)) + 2.0)


def transit_times(event: Ephemeris, first: float, last: float) -> Floats:
    """The times of the event's transits from just before `first` to just after `last`."""
    orbits = np.arange(
        np.floor((first - event.epoch) / event.period_days), (last - event.epoch) / event.period_days + 1
    )
    return event.epoch + event.period_days * orbits
