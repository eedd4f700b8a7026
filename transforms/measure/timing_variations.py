"""Follows transit timing variations, as of planets that pull on each other, from one transit to the next."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.transits import Transits
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats

# A transit needs this signal-to-noise by itself to be timed.
_LEAST_SNR = 4.5
_FEWEST_TIMED = 5
_LEAST_SHARE_SEEN = 0.7
# Timing a transit freely gains up to about this much in chi-squared from noise alone.
_LEAST_GAIN = 9.0
_STEPS_PER_DURATION = 8
# The trial durations of one transit, as fractions of the duration that the fold shows.
_DURATION_FRACTIONS = 0.8 ** np.arange(7)


@dataclass(frozen=True)
class TransitTimes:
    """A mean `ephemeris`, the times at which it `expected` the timed transits, and how late each one was."""

    ephemeris: Ephemeris
    expected: Floats
    delays_days: Floats

    def delays_at(self, time: Floats) -> Floats:
        """Returns, for each time, how many days late the nearest transit is."""
        event = self.ephemeris
        nearest = event.epoch + event.period_days * np.rint((time - event.epoch) / event.period_days)
        return np.interp(nearest, self.expected, self.delays_days)


def follow_transits(
    dips: Dips, event: Ephemeris, transits: Transits, divisors: int = 12
) -> TransitTimes | None:
    """Times the transits one by one. Returns None unless they stray too far for a strict period to fit.

    A fold of such transits peaks where a few happen to line up, which may be at a multiple of their period.
    So the event's period is divided by each whole number from `divisors` down to 1.
    """
    strong = transits.covered & (transits.snrs > _LEAST_SNR)
    if np.count_nonzero(strong) < 2:
        return None
    middle, duration, depth = _typical_transit(dips, event, transits, strong)
    for divisor in range(divisors, 0, -1):
        period = event.period_days / divisor
        if period > 15 * duration:
            times = _time_each_transit(dips, Ephemeris(period, middle, duration), depth)
            if times:
                strict = Ephemeris(period, event.epoch, duration)
                is_clear = np.std(times.delays_days) > 0.15 * duration and _fits_better(dips, times, strict)
                return times if is_clear else None
    return None


def _fits_better(dips: Dips, times: TransitTimes, strict: Ephemeris) -> bool:
    """Whether the typical transit fits clearly better at its own time than at a strict period's.

    A few times may have jumped to another planet's transit, or to a glitch, and the median ignores those.
    """
    own = times.expected + times.delays_days
    on_time = own - fold(own, strict.period_days, strict.epoch)
    sums, weights = dips.boxes(np.array([own, on_time]), strict.duration_days)
    own_gains, strict_gains = sums * np.abs(sums) / np.maximum(weights, 1e-300)
    return bool(np.median(own_gains - strict_gains) > _LEAST_GAIN)


def _typical_transit(
    dips: Dips, event: Ephemeris, transits: Transits, strong: Bools
) -> tuple[float, float, float]:
    """Returns the time of the strongest transit, and the duration and depth of a typical one.

    A fold smears varying transits into a long, shallow box, so a few of the strongest are measured alone.
    """
    count = min(np.count_nonzero(strong), _FEWEST_TIMED)
    strongest = np.argsort(-np.where(strong, transits.snrs, 0.0))[:count]
    durations = event.duration_days * _DURATION_FRACTIONS
    middles = transits.middle[strongest, None] + event.duration_days * np.linspace(-0.6, 0.6, 37)
    # The axes are trial duration, transit and trial time.
    sums, weights = np.swapaxes([dips.boxes(middles, duration) for duration in durations], 0, 1)
    squared_snrs = np.maximum(sums, 0) ** 2 / np.maximum(weights, 1e-300)
    best_duration = int(np.argmax(squared_snrs.max(axis=2).sum(axis=1)))
    best_times = squared_snrs[best_duration].argmax(axis=1)
    best = best_duration, np.arange(best_times.size), best_times
    depths = sums[best] / np.maximum(weights[best], 1e-300)
    return float(middles[0, best_times[0]]), float(durations[best_duration]), float(np.median(depths))


def _time_each_transit(dips: Dips, event: Ephemeris, depth: float) -> TransitTimes | None:
    """Looks for a dip of this depth near each expected transit, and refits the ephemeris, three times over.

    Returns None if too few of the transits are seen, or if their times look like noise.
    """
    period, epoch, duration = event.period_days, event.epoch, event.duration_days
    half_window = min(max(3 * duration, 0.04 * period), 0.15 * period)
    offsets = np.arange(-half_window, half_window, duration / _STEPS_PER_DURATION)
    # More of the transits must be seen in the last pass, when the ephemeris has been improved.
    for least_share_seen in (0.4, 0.4, _LEAST_SHARE_SEEN):
        orbits = dips.orbit_numbers(period, epoch)
        sums, weights = dips.boxes((epoch + orbits * period)[:, None] + offsets, duration)
        # A missing transit counts only if it would have been seen nearly anywhere in its window.
        visible = np.quantile(weights, 0.1, axis=1) * depth**2 > _LEAST_SNR**2
        best_offsets = np.argmax(2 * depth * sums - depth**2 * weights, axis=1)
        best = np.arange(orbits.size), best_offsets
        best_sums, best_weights = sums[best], np.maximum(weights[best], 1e-300)
        has_same_depth = np.abs(best_sums / best_weights - depth) < 0.3 * depth + 2 / np.sqrt(best_weights)
        seen = has_same_depth & (best_sums / np.sqrt(best_weights) > _LEAST_SNR)
        if np.count_nonzero(seen & visible) < max(
            _FEWEST_TIMED, least_share_seen * np.count_nonzero(visible)
        ):
            return None
        times = (epoch + orbits * period + offsets[best_offsets])[seen]
        period, epoch = np.polyfit(orbits[seen], times, 1).tolist()
    expected = epoch + orbits[seen] * period
    delays = times - expected
    # Real variations are smooth or small, whereas dips that are picked from noise fill the window evenly.
    if np.median(np.abs(np.diff(delays))) > 0.35 * half_window:
        return None
    # A few stray times, as of transits that another dip has spoiled, do not count as a variation.
    if 1.48 * np.median(np.abs(delays - np.median(delays))) < 0.15 * duration:
        delays = np.zeros(delays.size)
    return TransitTimes(Ephemeris(period, epoch, duration), expected, delays)
