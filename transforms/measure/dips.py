"""A light curve detrended for transits of one duration, in the form that the search reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Bools, Floats

_FEWEST_BOXES = 30


@dataclass(frozen=True)
class Dips:
    """Detrended dips, with weights that are calibrated for transits of `duration_days`.

    Within a box of that duration, the weighted mean of `dip` estimates a transit's depth, and the sum of
    `weight` is the inverse variance of that depth, red noise included.
    """

    time: Floats
    dip: Floats
    weight: Floats
    duration_days: float

    @property
    def span_days(self) -> float:
        return float(self.time[-1] - self.time[0])

    def select(self, keep: Bools) -> "Dips":
        return Dips(self.time[keep], self.dip[keep], self.weight[keep], self.duration_days)

    def orbit_numbers(self, period_days: float, epoch: float) -> Floats:
        """Numbers the transits, with 0 at `epoch`, from just before the data to just after them."""
        first = np.floor((self.time[0] - epoch) / period_days)
        return np.arange(first, (self.time[-1] - epoch) / period_days + 1)

    def transit_times(self, event: Ephemeris) -> Floats:
        """Returns the event's mid-transit times, from just before the data to just after them."""
        return event.epoch + event.period_days * self.orbit_numbers(event.period_days, event.epoch)

    def noise(self, durations_days: Floats) -> Floats:
        """Returns the scatter of boxes of these durations, relative to what the weights predict."""
        return np.interp(np.log2(durations_days / self.duration_days), [-1.5, 0, 1.5], self._noise_factors)

    @cached_property
    def _noise_factors(self) -> list[float]:
        """The relative scatter of boxes of 2^-1.5, 1 and 2^1.5 times `duration_days`."""
        short_days, long_days = self.duration_days * 2 ** np.array([-1.5, 1.5])
        return [self._measure_noise(short_days), 1.0, self._measure_noise(long_days)]

    def _measure_noise(self, duration_days: float) -> float:
        one_sector = np.array([0, self.time.size])
        scatter, boxes = box_scatter(self.time, self.dip, self.weight, one_sector, duration_days)
        # Detrending takes some noise out of long boxes, but a few boxes cannot be trusted to show that.
        return max(scatter[0], 0.7) if boxes[0] >= _FEWEST_BOXES else 1.0

    def boxes(self, middles: Floats, duration_days: Floats | float) -> tuple[Floats, Floats]:
        """Returns the weighted sum of the dips, and the total weight, in a box centred on each time."""
        start = np.searchsorted(self.time, middles - duration_days / 2)
        stop = np.searchsorted(self.time, middles + duration_days / 2)
        sums, weights = self._cumulative_sums
        return sums[stop] - sums[start], weights[stop] - weights[start]

    def snr_and_depth(self, event: Ephemeris) -> tuple[float, float]:
        """Measures a box at all of the event's transits together."""
        sums, weights = self.boxes(self.transit_times(event), event.duration_days)
        total_weight = max(float(weights.sum()), 1e-300)
        return float(sums.sum() / np.sqrt(total_weight)), float(sums.sum() / total_weight)

    @cached_property
    def _cumulative_sums(self) -> tuple[Floats, Floats]:
        return np.r_[0.0, np.cumsum(self.weight * self.dip)], np.r_[0.0, np.cumsum(self.weight)]
