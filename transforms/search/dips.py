"""A light curve filtered for transits of one duration, in the form that the search reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.numerics.box_fit import box_scatter
from exobeam.transforms.numerics.jit import Bools, Floats

_FEWEST_BOXES = 30


@dataclass(frozen=True)
class Dips:
    """In a box of `duration_days`, the weighted mean is a depth, and the weights sum to its precision."""

    time: Floats
    dip: Floats
    weight: Floats
    duration_days: float

    @property
    def span_days(self) -> float:
        return float(self.time[-1] - self.time[0])

    def select(self, keep: Bools) -> "Dips":
        return Dips(self.time[keep], self.dip[keep], self.weight[keep], self.duration_days)

    def noise(self, durations_days: Floats) -> Floats:
        """The scatter of boxes of these lengths, in units of what the weights alone would give."""
        return np.interp(np.log2(durations_days / self.duration_days), [-1.5, 0, 1.5], self._noise)

    @cached_property
    def _noise(self) -> list[float]:
        whole, lengths = np.array([0, self.time.size]), self.duration_days * 2 ** np.array([-1.5, 1.5])
        measured = (box_scatter(self.time, self.dip, self.weight, whole, x) for x in lengths)
        # The filter takes some noise out of long boxes, but a few boxes cannot be trusted to show that.
        short, long = (max(x[0], 0.7) if count[0] >= _FEWEST_BOXES else 1.0 for x, count in measured)
        return [short, 1.0, long]

    def boxes(self, middles: Floats, duration_days: float) -> tuple[Floats, Floats]:
        """The weighted sum and the weight of a box at each of these times."""
        start, stop = (np.searchsorted(self.time, middles + side * duration_days / 2) for side in (-1, 1))
        sums, weights = self._running
        return sums[stop] - sums[start], weights[stop] - weights[start]

    @cached_property
    def _running(self) -> tuple[Floats, Floats]:
        return np.r_[0.0, np.cumsum(self.weight * self.dip)], np.r_[0.0, np.cumsum(self.weight)]
