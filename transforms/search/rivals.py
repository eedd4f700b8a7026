"""The other periods that the data allow, when gaps hide the transits that would tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.grid import central_duration_days
from exobeam.transforms.search.transits import Transits

# In chi-squared: three sigma.
_TOLERANCE = 9.0
# Up to this many orbits between the first and last transit, every count of orbits is tried.
_ALL_COUNTS_UP_TO = 300


@dataclass(frozen=True)
class PeriodPrior:
    """What is known of a period beforehand: the star's `density`, if any, and its other planets."""

    density: float | None = None
    siblings: Sequence[Ephemeris] = ()

    def log_odds(self, periods_days: Floats, duration_days: float) -> Floats:
        # Short orbits transit more often, and put a transit at a given time more often.
        odds = -5 / 3 * np.log(periods_days)
        # Without a density, the slowest sibling shows how slow a central transit is at least.
        slowest = max((x.duration_days / np.cbrt(x.period_days) for x in self.siblings), default=np.inf)
        central = np.cbrt(periods_days) * (
            central_duration_days(1.0, self.density) if self.density else slowest
        )
        odds -= np.log(np.maximum(duration_days / central, 1.0)) ** 2 / (2 * 0.15**2)
        for other in self.siblings:  # So close to another planet's, an orbit is rarely stable.
            odds -= 3.0 * (np.abs(np.log(periods_days / other.period_days)) < np.log(1.15))
        return np.asarray(odds)


def allowed_periods(
    dips: Dips, event: Ephemeris, transits: Transits, shortest_days: float, prior: PeriodPrior
) -> list[Ephemeris]:
    """Each ephemeris through the first and the last clear transit that fits about as well as the best does.

    The likeliest is first.
    """
    clear = transits.middle[transits.covered & (transits.snrs > 0.5 * np.median(transits.snrs))]
    if clear.size < 2:
        return [event]
    first, baseline = float(clear[0]), float(clear[-1] - clear[0])
    own = round(baseline / event.period_days)
    near = np.arange(max(own - 30, 1), own + 31)
    counts = (
        np.union1d(near, np.arange(1, min(4 * own + 50, _ALL_COUNTS_UP_TO)))
        if own < _ALL_COUNTS_UP_TO
        else near
    )
    counts = counts[(baseline / counts >= max(shortest_days, 3 * event.duration_days)) | (counts == own)]
    snrs = np.array([_snr(dips, first, baseline / count, event.duration_days) for count in counts])
    # A strong signal's chi-squared depends on details of its shape, which must not settle the period.
    margin = _TOLERANCE + 0.02 * snrs.max() ** 2 / np.sqrt(clear.size)
    allowed = snrs**2 >= snrs.max() ** 2 - margin
    merit = snrs**2 / max(margin / _TOLERANCE, 1.0) + 2 * prior.log_odds(
        baseline / counts, event.duration_days
    )
    order = np.argsort(-merit[allowed], kind="stable")
    return [
        event if x == own else Ephemeris(baseline / x, first, event.duration_days)
        for x in counts[allowed][order].tolist()
    ]


def _snr(dips: Dips, epoch: float, period_days: float, duration_days: float) -> float:
    orbits = np.arange(
        np.floor((dips.time[0] - epoch) / period_days), (dips.time[-1] - epoch) / period_days + 1
    )
    sums, weights = dips.boxes(epoch + orbits * period_days, duration_days)
    return max(float(sums.sum() / np.sqrt(max(weights.sum(), 1e-300))), 0.0)
