"""The box-least-squares periodogram, and the height of its peaks over their surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.numerics.box_search import box_power, box_widths
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.grid import Density

# The scatter of the best box's signal-to-noise in pure noise; less than this is a fluke.
_LEAST_SCATTER = 0.3
_WINDOWS = 24
_MOST_ALIASES = 9


@dataclass(frozen=True)
class Periodogram:
    period_days: Floats
    power: Floats  # The best box's signal-to-noise, allowing for red noise.

    @cached_property
    def _local(self) -> tuple[Floats, Floats]:
        """The power's local level and scatter. Both rise with the period, where fewer transits add up."""
        place = np.log(self.period_days)
        centres = np.linspace(place[0], place[-1], _WINDOWS)
        reach = max(centres[1] - centres[0], 0.35)
        windows = [self.power[slice(*np.searchsorted(place, [x - reach, x + reach]))] for x in centres]
        filled = [window if window.size >= 20 else self.power for window in windows]
        level, scatter = (
            np.interp(place, centres, [measure(x) for x in filled]) for measure in (median, robust_sigma)
        )
        return level, np.maximum(scatter, _LEAST_SCATTER)

    @cached_property
    def sde(self) -> Floats:
        """The signal detection efficiency: the power over its local level, in local scatters."""
        return (self.power - self._local[0]) / self._local[1]

    def peaks(self) -> Iterator[int]:
        """The places of distinct peaks, by their height over the local level."""
        height = self.power - self._local[0]
        while np.isfinite(height[at := int(np.argmax(height))]):
            yield at
            period = self.period_days[at]
            start, stop = np.searchsorted(self.period_days, [0.995 * period, 1.005 * period])
            height[min(start, at) : max(stop, at + 1)] = -np.inf

    def aliases(self, at: int) -> Floats:
        """The periods of a peak and of its near-equal neighbours, which a long gap makes.

        They differ by one orbit across the gap, and the grid is too coarse to choose between them.
        """
        period = self.period_days[at]
        start, stop = np.searchsorted(self.period_days, [0.995 * period, 1.005 * period])
        power = np.r_[0.0, self.power[start:stop], 0.0]
        tops = np.flatnonzero(
            (power[1:-1] >= np.maximum(power[:-2], power[2:])) & (power[1:-1] >= 0.85 * self.power[at])
        )
        return (
            self.period_days[start + tops[np.argsort(-power[1 + tops])][:_MOST_ALIASES]]
            if tops.size
            else np.array([period])
        )


def bands(period_days: Floats, density: Density) -> Iterator[tuple[slice, Floats]]:
    """Runs of periods within a factor of two, each with the durations tried there."""
    start = 0
    while start < period_days.size:
        stop = int(np.searchsorted(period_days, 2 * period_days[start], "right"))
        shortest, longest = density.durations_days(float(np.sqrt(period_days[start] * period_days[stop - 1])))
        durations = box_widths(20) * shortest / 2
        yield slice(start, stop), durations[durations <= 1.2 * longest]
        start = stop


def box_periodogram(dips: Dips, period_days: Floats, density: Density) -> Periodogram:
    power, unit = np.empty(period_days.size), median(dips.weight)
    for band, durations in bands(period_days, density):
        bin_days = durations[0] / 2
        sums, weights = dips.binned(bin_days)
        # In units where a typical point has weight 1, which float32 holds well.
        scaled = (sums / np.sqrt(unit)).astype(np.float32), (weights / unit).astype(np.float32)
        noise = np.array([dips.red_noise(duration) for duration in durations])
        power[band] = box_power(*scaled, period_days[band] / bin_days, noise)
    return Periodogram(period_days, power)
