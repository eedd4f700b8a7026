"""From a periodogram's peak to a candidate with its true period, and from that to a fitted detection."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.boxes import Box, fundamental, refine
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.fitting import TransitShape, fit_shape
from exobeam.transforms.search.rivals import PeriodPrior, allowed_periods
from exobeam.transforms.search.timing_variations import TransitTimes, follow_transits
from exobeam.transforms.search.transits import Transits, measure_transits

_SHORTEST_RIVAL_DAYS = 0.05


@dataclass(frozen=True)
class Candidate:
    """An event as measured.

    `times` is set if its transits come early and late, and `shape` once it is fitted.
    """

    ephemeris: Ephemeris
    transits: Transits
    times: TransitTimes | None = None
    shape: TransitShape | None = None

    @property
    def snr(self) -> float:
        return self.transits.snr()

    def delays_at(self, time: Floats) -> Floats | float:
        return self.times.delays_at(time) if self.times else 0.0


def measure(
    filters: Filters, event: Ephemeris, edges: Floats, times: TransitTimes | None = None
) -> Candidate:
    delays = times.delays_at(filters.samples.time) if times else 0.0
    return Candidate(event, measure_transits(filters, event, edges, delays=delays), times)


def with_true_period(
    filters: Filters, box: Box, edges: Floats, shortest_days: float, longest_days: float, prior: PeriodPrior
) -> Candidate:
    """The event behind a box, which may have been found at a harmonic or an alias."""
    found = measure(filters, fundamental(filters, box, shortest_days, longest_days).ephemeris, edges)
    event, dips = found.ephemeris, filters.dips(found.ephemeris.duration_days)
    times = follow_transits(dips, event, found.transits)
    if times and times.ephemeris.period_days >= shortest_days:
        return measure(filters, times.ephemeris, edges, times)
    allowed = allowed_periods(dips, event, found.transits, shortest_days, prior)
    likeliest = next((x for x in allowed if x.period_days <= longest_days), event)
    return found if likeliest is event else measure(filters, likeliest, edges)


def fitted(filters: Filters, found: Candidate, edges: Floats) -> Candidate:
    """The candidate with a transit's shape in place of its box. Its epoch is the first transit's."""
    samples, event, transits = filters.samples, found.ephemeris, found.transits
    delays = found.delays_at(samples.time)
    for _ in range(3):
        shape = fit_shape(transits.curve, samples.exposure_days, event, transits.depth)
        profile = shape.profile(samples.time - delays, samples.exposure_days)
        transits = measure_transits(filters, shape.ephemeris, edges, profile, delays)
        # If it is much longer than the mask was, the trend had sunk into its wings.
        is_settled, event = shape.ephemeris.duration_days < 1.4 * event.duration_days, shape.ephemeris
        if is_settled or not transits.middle.size:
            break
    event = replace(event, epoch=float(edges[0] + (event.epoch - edges[0]) % event.period_days))
    return Candidate(event, transits, found.times, replace(shape, ephemeris=event))


def other_periods(filters: Filters, found: Candidate, shortest_days: float) -> tuple[float, ...]:
    """The rivals of a candidate's period, also outside the range that was searched."""
    if found.times:
        return ()
    event, dips = found.ephemeris, filters.dips(found.ephemeris.duration_days)
    box = refine(dips, event)
    inner = replace(event, duration_days=min(box.ephemeris.duration_days, event.duration_days))
    periods = [
        x.period_days
        for x in allowed_periods(dips, inner, found.transits, _SHORTEST_RIVAL_DAYS, PeriodPrior())
        if x is not inner
    ]
    if (below := fundamental(filters, box, _SHORTEST_RIVAL_DAYS, shortest_days)) is not box:
        periods.append(below.ephemeris.period_days)
    return tuple(
        sorted(x for at, x in enumerate(periods) if not np.isclose(x, periods[:at], rtol=1e-4).any())
    )
