"""Turns a periodogram peak into a candidate: settles its period, measures it, and fits its shape."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.boxes import Box, best_harmonic, refine
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.fitting import TransitShape, fit_shape
from exobeam.transforms.search.rival_periods import PeriodPrior, allowed_periods
from exobeam.transforms.search.timing_variations import TransitTimes, follow_transits
from exobeam.transforms.search.transits import Transits, measure_transits

_SHORTEST_RIVAL_DAYS = 0.05


@dataclass(frozen=True)
class Candidate:
    """An event with the measurements of its transits.

    Attributes:
        times: the times of its transits if they vary, and otherwise None.
        shape: its limb-darkened model, once that has been fitted.
    """

    ephemeris: Ephemeris
    transits: Transits
    times: TransitTimes | None = None
    shape: TransitShape | None = None

    @property
    def snr(self) -> float:
        return self.transits.snr()

    def delays_at(self, time: Floats) -> Floats | float:
        """Returns, for each time, how many days late the nearest transit is."""
        return self.times.delays_at(time) if self.times else 0.0


def measure(
    filters: Filters, event: Ephemeris, edges: Floats, times: TransitTimes | None = None
) -> Candidate:
    """Measures an event's transits as boxes, at their own `times` if those are given."""
    delays = times.delays_at(filters.samples.time) if times else 0.0
    return Candidate(event, measure_transits(filters, event, edges, delays=delays), times)


def with_true_period(
    filters: Filters, box: Box, edges: Floats, shortest_days: float, longest_days: float, prior: PeriodPrior
) -> Candidate:
    """Measures the event behind a box, which may have been found at a harmonic or an alias of its period."""
    event = best_harmonic(filters, box, shortest_days, longest_days).ephemeris
    candidate = measure(filters, event, edges)
    dips = filters.dips(event.duration_days)
    times = follow_transits(dips, event, candidate.transits)
    if times and times.ephemeris.period_days >= shortest_days:
        return measure(filters, times.ephemeris, edges, times)
    allowed = allowed_periods(dips, event, candidate.transits, shortest_days, prior)
    likeliest = next((rival for rival in allowed if rival.period_days <= longest_days), event)
    return candidate if likeliest is event else measure(filters, likeliest, edges)


def with_fitted_shape(filters: Filters, candidate: Candidate, edges: Floats) -> Candidate:
    """Fits a limb-darkened transit in place of the box, and measures the transits again with that shape.

    The result's epoch is that of the first transit after the start of the data.
    """
    samples, event, transits = filters.samples, candidate.ephemeris, candidate.transits
    delays = candidate.delays_at(samples.time)
    for _ in range(3):
        shape = fit_shape(transits.curve, samples.exposure_days, event, transits.depth)
        profile = shape.profile(samples.time - delays, samples.exposure_days)
        transits = measure_transits(filters, shape.ephemeris, edges, profile, delays)
        # If the fit is much longer than the mask was, the trend had sunk into its wings, so it is repeated.
        has_converged = shape.ephemeris.duration_days < 1.4 * event.duration_days
        event = shape.ephemeris
        if has_converged or not transits.middle.size:
            break
    first_time = edges[0]
    event = replace(event, epoch=float(first_time + (event.epoch - first_time) % event.period_days))
    return Candidate(event, transits, candidate.times, replace(shape, ephemeris=event))


def other_periods(filters: Filters, candidate: Candidate, shortest_days: float) -> tuple[float, ...]:
    """Returns the rival periods that the data allow, including those outside the range that was searched."""
    if candidate.times:
        return ()
    event = candidate.ephemeris
    dips = filters.dips(event.duration_days)
    box = refine(dips, event)
    core = replace(event, duration_days=min(box.ephemeris.duration_days, event.duration_days))
    allowed = allowed_periods(dips, core, candidate.transits, _SHORTEST_RIVAL_DAYS, PeriodPrior())
    periods = [rival.period_days for rival in allowed if rival is not core]
    below_range = best_harmonic(filters, box, _SHORTEST_RIVAL_DAYS, shortest_days)
    if below_range is not box:
        periods.append(below_range.ephemeris.period_days)
    distinct = [
        period
        for index, period in enumerate(periods)
        if not np.isclose(period, periods[:index], rtol=1e-4).any()
    ]
    return tuple(sorted(distinct))
