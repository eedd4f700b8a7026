"""The box-least-squares periodogram, and the height of its peaks over their surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.box_search import box_power, box_widths
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.search.grid import Density

# The power scatters by about this much in pure noise, so a lower estimate is a fluke.
_LEAST_SCATTER = 0.3
_WINDOWS = 24
_MOST_ALIASES = 9
# With this many orbits of data, every phase of the fold has about the same weight.
_ORBITS_FOR_EVEN_WEIGHT = 25


@dataclass(frozen=True)
class Periodogram:
    """The `power` at each period is the signal-to-noise of the best box, allowing for red noise."""

    period_days: Floats
    power: Floats

    @cached_property
    def sde(self) -> Floats:
        """The signal detection efficiency: the power less its local median, divided by its local scatter."""
        level, scatter = self._local_level_and_scatter()
        return (self.power - level) / scatter

    def sde_at(self, period_days: float) -> float:
        """Returns the highest `sde` within two steps of the grid, which a refined period may have moved."""
        index = int(np.searchsorted(self.period_days, period_days))
        return float(self.sde[max(index - 3, 0) : index + 3].max())

    def _local_level_and_scatter(self) -> tuple[Floats, Floats]:
        """Measures both in windows of log period, since they rise as fewer transits add up."""
        log_period = np.log(self.period_days)
        centres = np.linspace(log_period[0], log_period[-1], _WINDOWS)
        half_width = max(centres[1] - centres[0], 0.35)
        windows = []
        for centre in centres:
            start, stop = np.searchsorted(log_period, [centre - half_width, centre + half_width])
            window = self.power[start:stop]
            thinned = window[:: window.size // 2000 + 1].copy()
            windows.append(thinned if thinned.size >= 20 else self.power)
        level = np.interp(log_period, centres, [median(window) for window in windows])
        scatter = np.interp(log_period, centres, [robust_sigma(window) for window in windows])
        return level, np.maximum(scatter, _LEAST_SCATTER)

    def peaks(self) -> Iterator[int]:
        """Yields the indices of peaks that are at least 0.5% apart in period, highest first."""
        remaining = self.power.copy()
        while True:
            peak = int(np.argmax(remaining))
            if not np.isfinite(remaining[peak]):
                return
            yield peak
            start, stop = self._neighbourhood(peak)
            remaining[min(start, peak) : max(stop, peak + 1)] = -np.inf

    def aliases(self, peak: int) -> Floats:
        """Returns the periods of a peak and of its nearly equal neighbours, highest first.

        A long gap in the data makes such neighbours. They differ by one orbit across the gap, and the grid is
        too coarse to choose between them.
        """
        start, stop = self._neighbourhood(peak)
        power = self.power[start:stop]
        padded = np.r_[0.0, power, 0.0]
        is_local_maximum = power >= np.maximum(padded[:-2], padded[2:])
        maxima = np.flatnonzero(is_local_maximum & (power >= 0.85 * self.power[peak]))
        if not maxima.size:
            return np.array([self.period_days[peak]])
        highest = maxima[np.argsort(-power[maxima])][:_MOST_ALIASES]
        return self.period_days[start + highest]

    def _neighbourhood(self, peak: int) -> tuple[int, int]:
        """Returns the range of indices whose periods are within 0.5% of the peak's."""
        period = self.period_days[peak]
        start, stop = np.searchsorted(self.period_days, [0.995 * period, 1.005 * period])
        return int(start), int(stop)


def bands(period_days: Floats, density: Density, *, long: bool) -> Iterator[tuple[slice, Floats]]:
    """Splits the periods into bands that span a factor of 1.6, and yields each with its trial durations.

    With `long`, the durations run from about a central transit's upwards. Without it, they are shorter.
    """
    start = 0
    while start < period_days.size:
        stop = int(np.searchsorted(period_days, 1.6 * period_days[start], "right"))
        middle_period = float(np.sqrt(period_days[start] * period_days[stop - 1]))
        usual = density.usual_duration_days(middle_period)
        _, longest = density.durations_days(middle_period)
        durations = box_widths(20) * usual * 0.45 if long else box_widths(2) * usual * 0.21
        yield slice(start, stop), durations[: max(np.count_nonzero(durations <= 1.2 * longest), 1)]
        start = stop


def _power(
    filtered: FilteredCurve, period_days: Floats, wanted: Bools, density: Density, *, long: bool
) -> Floats:
    """Computes the power of the long or the short boxes at the `wanted` periods. It is 0 at the others."""
    power = np.zeros(period_days.size)
    for band, durations in bands(period_days, density, long=long):
        periods = period_days[band][wanted[band]]
        if not periods.size:
            continue
        dips = filtered.dips(1.2 * durations[0])
        bin_days = durations[0] / 2
        has_even_weight = filtered.samples.covered_days > _ORBITS_FOR_EVEN_WEIGHT * periods[-1]
        power[band][wanted[band]] = box_power(
            (dips.time - dips.time[0]) / bin_days,
            dips.dip,
            dips.weight,
            periods / bin_days,
            dips.noise(durations),
            has_even_weight,
        )
    return power


def long_box_power(
    filtered: FilteredCurve, period_days: Floats, density: Density, wanted: Bools | None = None
) -> Floats:
    """Computes the power of boxes from a central transit's duration upwards, at the `wanted` periods.

    Boxes this long need only every other period of the grid, so each pair of periods shares one value.
    """
    if wanted is None:
        wanted = np.ones(period_days.size, bool)
    wanted_pairs = np.logical_or.reduceat(wanted, np.arange(0, wanted.size, 2))
    power = _power(filtered, period_days[::2], wanted_pairs, density, long=True)
    return np.repeat(power, 2)[: period_days.size]


def short_box_power(
    filtered: FilteredCurve, period_days: Floats, density: Density, wanted: Bools | None = None
) -> Floats:
    """Computes the power of boxes shorter than a central transit, which is most of a search's work.

    The power is 0 at periods that are not `wanted`.
    """
    if wanted is None:
        wanted = np.ones(period_days.size, bool)
    return _power(filtered, period_days, wanted, density, long=False)


def box_periodogram(filtered: FilteredCurve, period_days: Floats, density: Density) -> Periodogram:
    """Tries every duration at every one of these increasing periods, which need not be a regular grid."""
    every_period = np.ones(period_days.size, bool)
    long_power = _power(filtered, period_days, every_period, density, long=True)
    short_power = _power(filtered, period_days, every_period, density, long=False)
    return Periodogram(period_days, np.maximum(long_power, short_power))
