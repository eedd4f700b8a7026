"""A detrended light curve in the form that the search reads."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma

_SPIKE_SIGMA = 4.0
_FEWEST_FOR_A_SIGMA = 50


@dataclass(frozen=True)
class Dips:
    time: Floats
    dip: Floats  # The share of the light that is missing; 0 on average.
    weight: Floats  # The inverse variance.

    def select(self, keep: Bools) -> "Dips":
        return Dips(self.time[keep], self.dip[keep], self.weight[keep])

    @cached_property
    def cadence_days(self) -> float:
        return median(np.diff(self.time))

    @property
    def span_days(self) -> float:
        return float(self.time[-1] - self.time[0])

    @cached_property
    def observed_days(self) -> float:
        """The span, less any gap of months."""
        steps = np.diff(self.time)
        return float(steps[steps < 120].sum())

    def binned(self, width_days: float) -> tuple[Floats, Floats]:
        """The weighted dips and the weights, summed in equal bins of time."""
        which = ((self.time - self.time[0]) / width_days).astype(np.int64)
        sums, weights = (np.bincount(which, x).astype(float) for x in (self.weight * self.dip, self.weight))
        return sums, weights

    def red_noise(self, duration_days: float) -> float:
        """The scatter of boxes of this length, in units of what white noise would give."""
        starts = np.flatnonzero(np.diff(np.floor(self.time / duration_days), prepend=-np.inf))
        if starts.size < _FEWEST_FOR_A_SIGMA:
            return 1.0
        sums, weights = (np.add.reduceat(x, starts) for x in (self.weight * self.dip, self.weight))
        # Detrending takes some noise out of long boxes, but a fit cannot be trusted to take much.
        return max(robust_sigma(sums / np.sqrt(weights)), 0.7)


def to_dips(time: Floats, flux: Floats) -> Dips:
    """Weight each stretch by its own scatter, and drop flares and lone low cadences."""
    dip = median(flux) - flux
    overall = max(robust_sigma(np.diff(dip)) / np.sqrt(2), 1e-9)
    sigma = np.full(time.size, overall)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(time) > 0.75) + 1), time.size]):
        if stop - start >= _FEWEST_FOR_A_SIGMA:
            sigma[start:stop] = max(robust_sigma(np.diff(dip[start:stop])) / np.sqrt(2), 0.1 * overall)
    scaled = dip / sigma
    # A transit lasts for more than one cadence, so it has a neighbour that is low as well.
    neighbours = np.maximum(np.r_[scaled[1:], 0], np.r_[0, scaled[:-1]])
    threshold = _SPIKE_SIGMA * max(robust_sigma(scaled), 1.0)
    keep = (scaled > -threshold) & ~((scaled > threshold) & (neighbours < 0.25 * scaled))
    ordinary = keep & (scaled < threshold)
    return Dips(time, dip - np.average(dip[ordinary], weights=sigma[ordinary] ** -2), sigma**-2).select(keep)
