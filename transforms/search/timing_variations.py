"""Following transits that come early and late, as those of planets that pull on each other do."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.transits import Transits

# A transit must stand out this far by itself to be timed.
_LEAST_SNR = 4.5
_FEWEST_TIMED = 5
_LEAST_SHARE_SEEN = 0.7
_STEPS_PER_DURATION = 8
_SHARES_OF_THE_FOLD = 0.8 ** np.arange(7)


@dataclass(frozen=True)
class TransitTimes:
    """A mean ephemeris, and the `delays_days` of the transits at the `expected` times."""

    ephemeris: Ephemeris
    expected: Floats
    delays_days: Floats

    def delays_at(self, time: Floats) -> Floats:
        """For each time, the delay of the nearest transit."""
        event = self.ephemeris
        nearest = event.epoch + event.period_days * np.rint((time - event.epoch) / event.period_days)
        return np.interp(nearest, self.expected, self.delays_days)


def follow_transits(
    dips: Dips, event: Ephemeris, transits: Transits, divisors: int = 12
) -> TransitTimes | None:
    """The transits' own times, if they stray too far from any strict period for a fold to hold them.

    A fold of such transits peaks where a few happen to line up, which may be at a multiple of their period.
    """
    strong = transits.covered & (transits.snrs > _LEAST_SNR)
    if np.count_nonzero(strong) < 2:
        return None
    middle, duration, depth = _typical_transit(dips, event, transits, strong)
    for divisor in range(divisors, 0, -1):
        if (period := event.period_days / divisor) > 15 * duration and (
            found := _track(dips, Ephemeris(period, middle, duration), depth)
        ):
            return found if np.std(found.delays_days) > 0.15 * duration else None
    return None


def _typical_transit(
    dips: Dips, event: Ephemeris, transits: Transits, strong: Bools
) -> tuple[float, float, float]:
    """The strongest transit's time, and the duration and depth of a single one.

    A fold smears such transits into a long and shallow box, so a few of the best are measured alone.
    """
    best = np.argsort(-np.where(strong, transits.snrs, 0.0))[: min(np.count_nonzero(strong), _FEWEST_TIMED)]
    lengths = event.duration_days * _SHARES_OF_THE_FOLD
    middles = transits.middle[best, None] + event.duration_days * np.linspace(-0.6, 0.6, 37)
    # The axes are length, transit and time.
    sums, weights = np.swapaxes([dips.boxes(middles, length) for length in lengths], 0, 1)
    squares = np.maximum(sums, 0) ** 2 / np.maximum(weights, 1e-300)
    length = int(np.argmax(squares.max(axis=2).sum(axis=1)))
    at = length, np.arange(best.size), squares[length].argmax(axis=1)
    depths = sums[at] / np.maximum(weights[at], 1e-300)
    return float(middles[at[1:]][0]), float(lengths[length]), float(np.median(depths))


def _track(dips: Dips, event: Ephemeris, depth: float) -> TransitTimes | None:
    period, epoch, duration = event.period_days, event.epoch, event.duration_days
    reach = min(max(3 * duration, 0.04 * period), 0.15 * period)
    offsets = np.arange(-reach, reach, duration / _STEPS_PER_DURATION)
    for attempt in range(3):
        orbits = np.arange(np.floor((dips.time[0] - epoch) / period), (dips.time[-1] - epoch) / period + 1)
        sums, weights = dips.boxes((epoch + orbits * period)[:, None] + offsets, duration)
        # Only where a transit would be seen wherever it fell can its absence count.
        visible = np.quantile(weights, 0.1, axis=1) * depth**2 > _LEAST_SNR**2
        best, rows = np.argmax(2 * depth * sums - depth**2 * weights, axis=1), np.arange(orbits.size)
        own_sums, own_weights = sums[rows, best], np.maximum(weights[rows, best], 1e-300)
        is_alike = np.abs(own_sums / own_weights - depth) < 0.3 * depth + 2 / np.sqrt(own_weights)
        seen = is_alike & (own_sums / np.sqrt(own_weights) > _LEAST_SNR)
        share = _LEAST_SHARE_SEEN if attempt == 2 else 0.4
        if np.count_nonzero(seen & visible) < max(_FEWEST_TIMED, share * np.count_nonzero(visible)):
            return None
        times = (epoch + orbits * period + offsets[best])[seen]
        period, epoch = np.polyfit(orbits[seen], times, 1).tolist()
    expected = epoch + orbits[seen] * period
    delays = times - expected
    # Real variations are smooth, or small. Dips that are picked from noise fill the window evenly.
    if np.median(np.abs(np.diff(delays))) > 0.35 * reach:
        return None
    # A few stray times, as of transits that another dip has spoiled, are no variation.
    if 1.48 * np.median(np.abs(delays - np.median(delays))) < 0.15 * duration:
        delays = np.zeros(delays.size)
    return TransitTimes(Ephemeris(period, epoch, duration), expected, delays)
