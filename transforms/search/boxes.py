"""From a peak's period to an ephemeris: the best box there, or at a multiple or fraction of it."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import best_of_boxes
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density

_FACTORS = (1 / 2, 1 / 3, 1 / 5, 1 / 7, 2, 3, 2 / 3, 3 / 2)
_WIDTHS = np.array([4, 5, 7, 9, 12, 16, 21, 28, 37, 49])
# Over the whole span, in durations. Of periods that tie, the first wins.
_DRIFTS = np.array(sorted(np.linspace(-1, 1, 13), key=abs))


@dataclass(frozen=True)
class Box:
    ephemeris: Ephemeris
    snr: float


def rough_box(filters: Filters, period_days: float, density: Density) -> Box:
    """The box that the periodogram saw at this period."""
    (shortest, longest), usual = density.durations_days(period_days), density.usual_duration_days(period_days)
    short = _scan(filters.dips(0.5 * usual), period_days, max(shortest, 0.4 * usual), 0.7 * usual)
    long = _scan(filters.dips(1.1 * usual), period_days, 0.85 * usual, 1.2 * longest)
    return max(short, long, key=lambda box: box.snr)


def best_box(filters: Filters, rough: Box, aliases_days: Floats) -> Box:
    """The best box within a step or two of the grid from a rough one, or from one of its aliases."""
    duration = rough.ephemeris.duration_days
    dips = filters.dips(duration)
    others = sorted(
        (_scan(dips, x, duration, duration) for x in aliases_days[1:].tolist()), key=lambda x: -x.snr
    )
    box = max((refine(dips, x.ephemeris) for x in (rough, *others[:3])), key=lambda box: box.snr)
    if (better := filters.dips(box.ephemeris.duration_days)) is not dips:
        box = refine(better, box.ephemeris)
    return box


def fundamental(filters: Filters, box: Box, shortest_days: float, longest_days: float) -> Box:
    """The box itself or, if one is clearly better, that at a multiple or fraction of its period."""
    dips, factors = filters.dips(box.ephemeris.duration_days), list(_FACTORS)
    while factors:
        factor, event = factors.pop(0), box.ephemeris
        period = factor * event.period_days
        if shortest_days <= period <= longest_days and event.duration_days < 0.3 * period:
            start = _scan(dips, period, event.duration_days, event.duration_days)
            if start.snr > 0.9 * box.snr and (other := refine(dips, start.ephemeris)).snr > 1.03 * box.snr:
                box, factors = other, list(_FACTORS)
    return box


def _scan(dips: Dips, period_days: float, shortest_days: float, longest_days: float) -> Box:
    """The best phase and length at exactly this period."""
    bins = max(round(4 * period_days / shortest_days), 8)
    step, middle = period_days / bins, float(dips.time[dips.time.size // 2])
    widths = _WIDTHS[: max(np.count_nonzero(min(longest_days / step, bins / 3) >= _WIDTHS), 1)]
    points = dips.time, dips.dip, dips.weight
    snr, _, row, start = best_of_boxes(
        *points, np.array([period_days]), middle, step, bins, widths, dips.noise(widths * step)
    )
    width = int(widths[row])
    return Box(Ephemeris(period_days, middle + (start + width / 2) * step, width * step), snr)


def refine(dips: Dips, event: Ephemeris) -> Box:
    """Adjust period, epoch and length by fit alone. Judged against red noise, too long a box can win."""
    reach = min(2.5 * event.duration_days, 0.499 * event.period_days)
    near = np.abs(fold(dips.time, event.period_days, event.epoch)) < reach
    points = dips.time[near], dips.dip[near], dips.weight[near]
    bins = max(round(24 * reach / event.duration_days), 12)
    step, widths = 2 * reach / bins, np.array([5, 6, 8, 10, 12, 14, 17, 20])
    widths = widths[: max(np.count_nonzero(widths * step < 0.3 * event.period_days), 1)]
    periods = event.period_days * (1 + _DRIFTS * event.duration_days / max(dips.span_days, event.period_days))
    snr, at, row, start = best_of_boxes(
        *points, periods, event.epoch - reach, step, bins, widths, np.ones(widths.size)
    )
    if not snr > 0:
        return Box(event, 0.0)
    width = int(widths[row])
    return Box(
        Ephemeris(float(periods[at]), event.epoch - reach + (start + width / 2) * step, width * step), snr
    )
