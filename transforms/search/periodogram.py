"""The box-least-squares periodogram, and the height of its peaks over their surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.numerics.box_search import box_power, box_widths
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density

# The scatter of the best box's signal-to-noise in pure noise; less than this is a fluke.
_LEAST_SCATTER = 0.3
_WINDOWS = 24
_MOST_ALIASES = 9
# With this many orbits of data, every phase has about the same weight.
_ROWS_TO_EVEN_OUT = 25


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
        windows = [window[:: window.size // 2000 + 1].copy() for window in windows]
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
        """The places of distinct peaks, highest first."""
        height = self.power.copy()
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


def bands(period_days: Floats, density: Density, *, long: bool) -> Iterator[tuple[slice, Floats]]:
    """Runs of periods within a factor of 1.6, each with its `long` durations or its short ones."""
    start = 0
    while start < period_days.size:
        stop = int(np.searchsorted(period_days, 1.6 * period_days[start], "right"))
        middle = float(np.sqrt(period_days[start] * period_days[stop - 1]))
        usual, longest = density.usual_duration_days(middle), density.durations_days(middle)[1]
        durations = box_widths(20) * usual * 0.45 if long else box_widths(2) * usual * 0.21
        yield slice(start, stop), durations[: max(np.count_nonzero(durations <= 1.2 * longest), 1)]
        start = stop


def _power(filters: Filters, period_days: Floats, wanted: Bools, density: Density, *, long: bool) -> Floats:
    power = np.zeros(period_days.size)
    for band, durations in bands(period_days, density, long=long):
        if not (periods := period_days[band][wanted[band]]).size:
            continue
        dips, bin_days = filters.dips(1.2 * durations[0]), durations[0] / 2
        even = filters.samples.covered_days > _ROWS_TO_EVEN_OUT * periods[-1]
        power[band][wanted[band]] = box_power(
            (dips.time - dips.time[0]) / bin_days,
            dips.dip,
            dips.weight,
            periods / bin_days,
            dips.noise(durations),
            even,
        )
    return power


def long_box_power(
    filters: Filters, period_days: Floats, density: Density, wanted: Bools | None = None
) -> Floats:
    """The power of boxes from a central transit's length up. They need only every other period."""
    chosen = np.ones(period_days.size, bool) if wanted is None else wanted
    power = _power(
        filters,
        period_days[::2],
        np.logical_or.reduceat(chosen, np.arange(0, chosen.size, 2)),
        density,
        long=True,
    )
    return np.repeat(power, 2)[: period_days.size]


def short_box_power(
    filters: Filters, period_days: Floats, density: Density, wanted: Bools | None = None
) -> Floats:
    """The power of shorter boxes, which is most of a search's work.

    It is 0 at periods that are not `wanted`.
    """
    chosen = np.ones(period_days.size, bool) if wanted is None else wanted
    return _power(filters, period_days, chosen, density, long=False)


def box_periodogram(filters: Filters, period_days: Floats, density: Density) -> Periodogram:
    """Every duration at every one of these periods, which may be any."""
    every = np.ones(period_days.size, bool)
    return Periodogram(
        period_days,
        np.maximum(*(_power(filters, period_days, every, density, long=x) for x in (True, False))),
    )
