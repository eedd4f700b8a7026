"""Settles the period of a periodogram peak, which may be a harmonic or an alias of the true one."""

from dataclasses import replace

from exobeam.transforms.ephemeris import relate
from exobeam.transforms.measure.boxes import Box, refine
from exobeam.transforms.measure.event import MeasuredEvent, measure_as_boxes
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.timing_variations import follow_transits
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.aliases import PeriodPrior, allowed_periods
from exobeam.transforms.search.boxes import best_harmonic

_SHORTEST_ALIAS_DAYS = 0.05


def with_true_period(
    filtered: FilteredCurve,
    box: Box,
    edges: Floats,
    shortest_days: float,
    longest_days: float,
    prior: PeriodPrior,
) -> MeasuredEvent:
    """Measures the event behind a box, which may have been found at a harmonic or an alias of its period."""
    event = best_harmonic(filtered, box, shortest_days, longest_days).ephemeris
    measured = measure_as_boxes(filtered, event, edges)
    dips = filtered.dips(event.duration_days)
    times = follow_transits(dips, event, measured.transits)
    if times and times.ephemeris.period_days >= shortest_days:
        return measure_as_boxes(filtered, times.ephemeris, edges, times)
    allowed = allowed_periods(dips, event, measured.transits, shortest_days, prior)
    likeliest = next((alias for alias in allowed if alias.period_days <= longest_days), event)
    return measured if likeliest is event else measure_as_boxes(filtered, likeliest, edges)


def other_periods(
    filtered: FilteredCurve, measured: MeasuredEvent, shortest_days: float
) -> tuple[float, ...]:
    """Returns the aliases that the data allow, including those outside the range that was searched."""
    if measured.times:
        return ()
    event = measured.ephemeris
    dips = filtered.dips(event.duration_days)
    box = refine(dips, event)
    core = replace(event, duration_days=min(box.ephemeris.duration_days, event.duration_days))
    allowed = allowed_periods(dips, core, measured.transits, _SHORTEST_ALIAS_DAYS, PeriodPrior())
    periods = [alias.period_days for alias in allowed if alias is not core]
    below_range = best_harmonic(filtered, box, _SHORTEST_ALIAS_DAYS, shortest_days)
    if below_range is not box:
        periods.append(below_range.ephemeris.period_days)
    distinct = [
        period
        for index, period in enumerate(periods)
        if not any(relate(period, earlier, tolerance=1e-4).holds for earlier in periods[:index])
    ]
    return tuple(sorted(distinct))
