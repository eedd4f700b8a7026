"""Finds the other periods that the data allow, when gaps hide the transits that would tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.transits import Transits
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.transit_shape import central_duration_days

# A period is allowed if it fits within this much chi-squared of the best one, which is three sigma.
_TOLERANCE = 9.0
# Up to this many orbits between the first and last transit, every count of orbits is tried.
_ALL_COUNTS_UP_TO = 300


@dataclass(frozen=True)
class PeriodPrior:
    """A prior on the period, from the star's `density` in solar units, if known, and its other planets."""

    density: float | None = None
    siblings: Sequence[Ephemeris] = ()

    def log_odds(self, periods_days: Floats, duration_days: float) -> Floats:
        """Returns the unnormalised log prior of each period, for a transit of this duration."""
        # Short orbits are more likely to transit, and more likely to put a transit at any given time.
        log_odds = -5 / 3 * np.log(periods_days)
        if self.density:
            duration_at_one_day = central_duration_days(1.0, self.density)
        else:
            # A central transit is at least as slow as the slowest sibling's.
            duration_at_one_day = max(
                (sibling.duration_days / np.cbrt(sibling.period_days) for sibling in self.siblings),
                default=np.inf,
            )
        central_durations = np.cbrt(periods_days) * duration_at_one_day
        # A period is unlikely if the transit is longer than a central one would be.
        log_odds -= np.log(np.maximum(duration_days / central_durations, 1.0)) ** 2 / (2 * 0.15**2)
        # An orbit within 15% of another planet's period is rarely stable. The very same period is that of a
        # secondary eclipse, which chance seldom allows.
        for sibling in self.siblings:
            mismatch = np.abs(np.log(periods_days / sibling.period_days))
            log_odds += np.where(mismatch < 1e-3, 3.0, -3.0 * (mismatch < np.log(1.15)))
        return np.asarray(log_odds)


def allowed_periods(
    dips: Dips, event: Ephemeris, transits: Transits, shortest_days: float, prior: PeriodPrior
) -> list[Ephemeris]:
    """Returns each ephemeris that fits about as well as the best one does, the likeliest first.

    The trial periods put a whole number of orbits between the first and the last clear transit. If the
    event's own period is allowed, the list holds `event` itself.
    """
    clear_times = transits.middle[transits.covered & (transits.snrs > 0.5 * np.median(transits.snrs))]
    if clear_times.size < 2:
        return [event]
    duration = event.duration_days
    epoch, baseline = float(clear_times[0]), float(clear_times[-1] - clear_times[0])
    event_count = round(baseline / event.period_days)
    orbit_counts = np.arange(max(event_count - 30, 1), event_count + 31)
    if event_count < _ALL_COUNTS_UP_TO:
        orbit_counts = np.union1d(orbit_counts, np.arange(1, min(4 * event_count + 50, _ALL_COUNTS_UP_TO)))
    is_long_enough = baseline / orbit_counts >= max(shortest_days, 3 * duration)
    orbit_counts = orbit_counts[is_long_enough | (orbit_counts == event_count)]
    periods = baseline / orbit_counts

    snrs = np.array([dips.snr_and_depth(Ephemeris(period, epoch, duration))[0] for period in periods])
    snrs = np.maximum(snrs, 0.0)
    # A strong signal's chi-squared depends on details of its shape, which must not settle the period.
    margin = _TOLERANCE + 0.02 * snrs.max() ** 2 / np.sqrt(clear_times.size)
    allowed = snrs**2 >= snrs.max() ** 2 - margin
    merit = snrs**2 / max(margin / _TOLERANCE, 1.0) + 2 * prior.log_odds(periods, duration)
    order = np.argsort(-merit[allowed], kind="stable")
    return [
        event if count == event_count else Ephemeris(baseline / count, epoch, duration)
        for count in orbit_counts[allowed][order].tolist()
    ]
