"""The individual dips behind a periodogram peak, which say whether it is one signal that repeats."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.transits import has_data_on_both_sides
from exobeam.transforms.numerics.jit import Bools, Floats

# Without its strongest dip, a signal keeps this fraction of its depth, and of the threshold.
LEAST_LEFT = 0.6
# Spots, crowding and a box's misfit make even one planet's transits differ by this fraction.
NATURAL_SCATTER = 0.1
# Each dip is also fitted by itself, with boxes of these lengths and shifts, in units of the shared duration.
_OWN_LENGTHS = np.array([0.5, 0.7, 1.0, 1.4, 2.0])
_OWN_SHIFTS = np.linspace(-0.3, 0.3, 5)
_OWN_PARAMETERS = 3


@dataclass(frozen=True)
class DipSeries:
    """A box at each of an ephemeris's transits that has data.

    Attributes:
        weights: the inverse variance of each of the `depths`.
        two_sided: whether each dip has data before and after it. If not, it may be only a ramp.
        own_snrs: the signal-to-noise of the box that fits each dip best by itself.
        suspect: that box for the dip that does most to raise the peak, counting a one-sided dip double.
    """

    depths: Floats
    weights: Floats
    two_sided: Bools
    own_snrs: Floats
    suspect: Ephemeris

    @classmethod
    def of(cls, filtered: FilteredCurve, event: Ephemeris) -> "DipSeries":
        duration = event.duration_days
        dips = filtered.dips(duration)
        middles = dips.transit_times(event)
        sums, weights = dips.boxes(middles, duration)
        middles, sums, weights = (values[weights > 0] for values in (middles, sums, weights))
        two_sided = has_data_on_both_sides(filtered.samples, middles, duration)
        if not sums.size:
            return cls(sums, weights, two_sided, sums, replace(event, period_days=NEVER_AGAIN_DAYS))
        # The axes are shift, length and transit.
        own_middles, own_lengths = middles + duration * _OWN_SHIFTS[:, None, None], duration * _OWN_LENGTHS
        own_sums, own_weights = dips.boxes(own_middles, own_lengths[:, None])
        own_snrs = own_sums / np.sqrt(own_weights + 1e-300)
        shift, length, dip = np.unravel_index(np.argmax(own_snrs * (2 - two_sided)), own_snrs.shape)
        suspect = Ephemeris(NEVER_AGAIN_DAYS, float(own_middles[shift, 0, dip]), float(own_lengths[length]))
        return cls(sums / weights, weights, two_sided, own_snrs.max(axis=(0, 1)), suspect)

    @property
    def depth(self) -> float:
        return float(self.weights @ self.depths / max(self.weights.sum(), 1e-300))

    @property
    def snrs(self) -> Floats:
        return self.depths * np.sqrt(self.weights)

    @property
    def merit(self) -> float:
        """The signal-to-noise of the two-sided dips, divided by the misfit of one box for all the dips.

        That misfit is a reduced chi-squared, against a box for each dip. It is high for a mix of several
        signals, whose dips differ in depth, length or timing.
        """
        shared_gains = self.weights * self.depth * (2 * self.depths - self.depth)
        excess = (self.own_snrs**2 - shared_gains) / (1 + (NATURAL_SCATTER * self.depth) ** 2 * self.weights)
        misfit = max((excess.sum() / _OWN_PARAMETERS + 1) / excess.size, 1.0)
        weights = self.weights * self.two_sided
        return float(weights @ self.depths / np.sqrt(weights.sum()) / misfit)

    def repeats(self, min_transits: int, min_snr: float) -> bool:
        """Whether enough two-sided dips show, and the signal remains without the strongest dip."""
        least_depth = LEAST_LEFT * self.depth
        if np.count_nonzero(self.two_sided & (self.depths > least_depth)) < min_transits:
            return False
        rest = np.arange(self.depths.size) != np.argmax(self.snrs)
        weight = self.weights[rest].sum()
        depth = self.weights[rest] @ self.depths[rest] / weight
        return bool(depth > max(least_depth, LEAST_LEFT * min_snr / np.sqrt(weight)))
