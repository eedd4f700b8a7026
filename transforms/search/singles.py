"""Transits that are seen only once, and the periods that the data leave open for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.box_fit import sliding_boxes
from exobeam.transforms.numerics.jit import Bools, Floats, kernel
from exobeam.transforms.search.boxes import refine
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.fitting import fit_shape
from exobeam.transforms.search.objections import shape_advantage
from exobeam.transforms.search.transits import measure_transits

# A period so long that the event never comes again.
NEVER_AGAIN_DAYS = 1e4
_DURATIONS_DAYS = 0.0512 * 1.6 ** np.arange(6)
_MOST_EXAMINED = 8
# A transit must stand this far above every brightening.
_ABOVE_THE_REST = 1.3


@dataclass(frozen=True)
class SingleTransit:
    """`periods_days` are the ranges that put no further transit where one would have been seen.

    The last has no end.
    """

    epoch: float
    duration_days: float
    depth: float
    snr: float
    periods_days: tuple[tuple[float, float], ...]


def single_transits(
    filters: Filters, edges: Floats, min_snr: float, shortest_days: float
) -> list[SingleTransit]:
    """The lone transits in a light curve from which the periodic ones have been removed."""
    found = []
    for start in _strongest_dips(filters, 0.8 * min_snr):
        box = refine(filters.dips(start.duration_days), start).ephemeris
        if not (rough := measure_transits(filters, box, edges)).middle.size or rough.snr() < 0.8 * min_snr:
            continue
        samples = filters.samples
        shape = fit_shape(rough.curve, samples.exposure_days, box, rough.depth)
        event = shape.ephemeris
        own = measure_transits(filters, event, edges, shape.profile(samples.time, samples.exposure_days))
        stands_out = own.snr() >= max(min_snr, _ABOVE_THE_REST * own.bump_snr) and own.median_over_mean > 0.5
        if (
            stands_out
            and _is_whole(filters, event)
            and shape_advantage(filters, event.epoch, event.duration_days) > 0
        ):
            periods = _open_periods(filters.dips(event.duration_days), event, own.depth, shortest_days)
            found.append(SingleTransit(event.epoch, event.duration_days, own.depth, own.snr(), periods))
    return sorted(found, key=lambda x: x.epoch)


def _strongest_dips(filters: Filters, min_snr: float) -> Iterator[Ephemeris]:
    rows = []
    for duration in _DURATIONS_DAYS:
        dips = filters.dips(duration)
        middles, sums, weights = sliding_boxes(dips.time, dips.dip, dips.weight, duration, 4)
        high = (snr := sums / np.sqrt(weights)) >= min_snr
        rows.append(np.array([snr[high], middles[high], np.full(np.count_nonzero(high), duration)]))
    snr, middle, length = np.concatenate(rows, axis=1)
    for _ in range(_MOST_EXAMINED):
        if not snr.any():
            return
        at = int(np.argmax(snr))
        yield Ephemeris(NEVER_AGAIN_DAYS, float(middle[at]), float(length[at]))
        snr[np.abs(middle - middle[at]) < length + length[at] + 0.2] = 0


def _is_whole(filters: Filters, event: Ephemeris) -> bool:
    """Whether there are data before, during and after it. Half a dip may be a ramp."""
    samples, duration = filters.samples, event.duration_days
    bounds = np.searchsorted(samples.time, event.epoch + duration * np.array([-1.5, -0.5, 0.5, 1.5]))
    before, during, after = np.diff(np.r_[0.0, np.cumsum(samples.exposure_days)][bounds]) / duration
    return bool(min(before, after) > 0.3 and during > 0.6 and bounds[2] - bounds[1] >= 3)


def _open_periods(
    dips: Dips, event: Ephemeris, depth: float, shortest_days: float
) -> tuple[tuple[float, float], ...]:
    step = event.duration_days / 4
    reach = max(event.epoch - dips.time[0], dips.time[-1] - event.epoch) + event.duration_days
    delays = np.arange(0, reach + step, step)
    ruled_out = np.zeros(delays.size, bool)
    for side in (-1, 1):
        sums, weights = dips.boxes(event.epoch + side * delays, 0.5 * event.duration_days)
        # No transit at all must fit better, by three sigma, than one of this depth. Only the transit's middle
        # counts, since data that end during ingress show little of it.
        ruled_out |= (0.8 * depth) ** 2 * weights - 1.6 * depth * sums > 9
    ruled_out &= np.roll(ruled_out, 1) & np.roll(ruled_out, -1)
    shortest = min(max(shortest_days, 3 * event.duration_days), reach)
    periods = np.geomspace(shortest, reach, int(np.log(reach / shortest) * reach / step) + 2)
    is_open = np.r_[False, _misses(ruled_out, periods / step), True, False]
    changes = np.flatnonzero(np.diff(is_open)).reshape(-1, 2)
    periods = np.r_[periods, reach, np.inf]
    return tuple(
        (float(periods[a]), float(periods[b - 1] if b < periods.size - 1 else np.inf)) for a, b in changes
    )


@kernel
def _misses(ruled_out: Bools, periods: Floats) -> Bools:
    """For each period, in steps, whether none of its multiples is ruled out."""
    misses = np.ones(periods.size, np.bool_)
    for at in range(periods.size):
        for orbit in range(1, int((ruled_out.size - 1) / periods[at]) + 1):
            if ruled_out[int(orbit * periods[at] + 0.5)]:
                misses[at] = False
                break
    return misses
