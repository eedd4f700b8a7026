"""Finds transits that are seen only once, and the periods that the data allow for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.measure.boxes import refine
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.glitches import shape_advantage
from exobeam.transforms.measure.shape import fit_shape
from exobeam.transforms.measure.transits import measure_transits
from exobeam.transforms.numerics.box_fit import sliding_boxes
from exobeam.transforms.numerics.jit import Bools, Floats, kernel

_DURATIONS_DAYS = 0.0512 * 1.6 ** np.arange(6)
_MOST_EXAMINED = 8
# A transit's signal-to-noise must be this many times that of the strongest brightening.
_LEAST_RATIO_TO_BRIGHTENING = 1.3


@dataclass(frozen=True)
class SingleTransit:
    """A transit that was seen only once.

    Attributes:
        periods_days: the ranges of period that put no second transit where one would have been seen. The last
            range ends at infinity.
    """

    epoch: float
    duration_days: float
    depth: float
    snr: float
    periods_days: tuple[tuple[float, float], ...]

    @property
    def ephemeris(self) -> Ephemeris:
        return Ephemeris(NEVER_AGAIN_DAYS, self.epoch, self.duration_days)


def single_transits(
    filtered: FilteredCurve, edges: Floats, min_snr: float, shortest_days: float
) -> list[SingleTransit]:
    """Finds the single transits in a light curve from which the periodic ones have been removed."""
    samples = filtered.samples
    singles = []
    for dip in strongest_dips(filtered, 0.8 * min_snr):
        box = refine(filtered.dips(dip.duration_days), dip).ephemeris
        rough = measure_transits(filtered, box, edges)
        if not rough.middle.size or rough.snr() < 0.8 * min_snr:
            continue
        shape = fit_shape(rough.curve, samples.exposure_days, box, rough.depth)
        event = shape.ephemeris
        transit = measure_transits(filtered, event, edges, shape.profile(samples.time, samples.exposure_days))
        if (
            transit.snr() >= max(min_snr, _LEAST_RATIO_TO_BRIGHTENING * transit.positive_snr)
            and transit.median_over_mean > 0.5
            and _is_whole(filtered, event)
            and shape_advantage(filtered, event.epoch, event.duration_days) > 0
        ):
            dips = filtered.dips(event.duration_days)
            periods = _allowed_period_ranges(dips, event, transit.depth, shortest_days)
            singles.append(
                SingleTransit(event.epoch, event.duration_days, transit.depth, transit.snr(), periods)
            )
    return sorted(singles, key=lambda single: single.epoch)


def strongest_dips(filtered: FilteredCurve, min_snr: float) -> Iterator[Ephemeris]:
    """Yields the few strongest boxes of any trial duration that are well apart, strongest first."""
    boxes_by_duration = []
    for duration in _DURATIONS_DAYS:
        dips = filtered.dips(duration)
        middles, sums, weights = sliding_boxes(dips.time, dips.dip, dips.weight, duration, 4)
        snrs = sums / np.sqrt(weights)
        boxes = np.array([snrs, middles, np.full(snrs.size, duration)])
        boxes_by_duration.append(boxes[:, snrs >= min_snr])
    snrs, middles, durations = np.concatenate(boxes_by_duration, axis=1)
    for _ in range(_MOST_EXAMINED):
        if not snrs.any():
            return
        best = int(np.argmax(snrs))
        yield Ephemeris(NEVER_AGAIN_DAYS, float(middles[best]), float(durations[best]))
        snrs[np.abs(middles - middles[best]) < durations + durations[best] + 0.2] = 0


def _is_whole(filtered: FilteredCurve, event: Ephemeris) -> bool:
    """Whether there are data before, during and after the transit. Half of a dip may be only a ramp."""
    samples, duration = filtered.samples, event.duration_days
    bounds = np.searchsorted(samples.time, event.epoch + duration * np.array([-1.5, -0.5, 0.5, 1.5]))
    cumulative_exposure = np.r_[0.0, np.cumsum(samples.exposure_days)]
    before, during, after = np.diff(cumulative_exposure[bounds]) / duration
    points_in_transit = bounds[2] - bounds[1]
    return bool(min(before, after) > 0.3 and during > 0.6 and points_in_transit >= 3)


def _allowed_period_ranges(
    dips: Dips, event: Ephemeris, depth: float, shortest_days: float
) -> tuple[tuple[float, float], ...]:
    """Returns the ranges of period that put no further transit of this depth where the data rule one out."""
    step = event.duration_days / 4
    # With any longer period, every other transit falls outside the data.
    longest = max(event.epoch - dips.time[0], dips.time[-1] - event.epoch) + event.duration_days
    lags = np.arange(0, longest + step, step)
    ruled_out = np.zeros(lags.size, bool)
    for side in (-1, 1):
        sums, weights = dips.boxes(event.epoch + side * lags, 0.5 * event.duration_days)
        # A lag is ruled out if a flat light curve fits better than a transit does, by three sigma. Only the
        # middle of the transit counts, since data that end during ingress show little of it.
        ruled_out |= (0.8 * depth) ** 2 * weights - 1.6 * depth * sums > 9
    ruled_out &= np.roll(ruled_out, 1) & np.roll(ruled_out, -1)

    shortest = min(max(shortest_days, 3 * event.duration_days), longest)
    periods = np.geomspace(shortest, longest, int(np.log(longest / shortest) * longest / step) + 2)
    is_allowed = _no_multiple_ruled_out(ruled_out, periods / step)
    # One more period, always allowed, stands for all those from `longest` upwards.
    periods = np.r_[periods, longest]
    runs = np.flatnonzero(np.diff(np.r_[False, is_allowed, True, False])).reshape(-1, 2)
    return tuple(
        (float(periods[start]), float(periods[stop - 1] if stop < periods.size else np.inf))
        for start, stop in runs
    )


@kernel
def _no_multiple_ruled_out(ruled_out: Bools, periods: Floats) -> Bools:
    """Marks each period, in steps of `ruled_out`, of which no multiple is ruled out."""
    allowed = np.ones(periods.size, np.bool_)
    for i in range(periods.size):
        for orbit in range(1, int((ruled_out.size - 1) / periods[i]) + 1):
            if ruled_out[int(orbit * periods[i] + 0.5)]:
                allowed[i] = False
                break
    return allowed
