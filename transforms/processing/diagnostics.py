"""Views and numbers that tell planets from binaries, neighbours and noise."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from exobeam.configs.views import DoublePeriodView, LocalView, SingleTransitViews
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.processing.detrending import Detrended
from exobeam.transforms.processing.masks import MOST_REMOVED, in_transits
from exobeam.transforms.processing.views import FLAT, bin_locally, bin_span

_HIGHEST_HARMONIC = 5
_PERIOD_TOLERANCE = 1e-3
# Wider than the detrending mask, since planets that pull on each other transit early and late.
_REMOVAL_WIDTH_FACTOR = 2.0
_SCAN_STEPS_PER_DURATION = 4
_MOST_SCAN_STEPS = 200_000


def are_harmonics(first_days: float, second_days: float) -> bool:
    ratio = max(first_days, second_days) / min(first_days, second_days)
    return round(ratio) <= _HIGHEST_HARMONIC and abs(ratio / round(ratio) - 1) < _PERIOD_TOLERANCE


def without_unrelated(curve: Detrended, event: Ephemeris, others: Iterable[Ephemeris]) -> Detrended:
    """The curve without the other events' transits. Harmonics stay: they may be this event's own."""
    unrelated = [x for x in others if not are_harmonics(x.period_days, event.period_days)]
    return curve.select(~in_transits(curve.time, unrelated, _REMOVAL_WIDTH_FACTOR, MOST_REMOVED))


class Diagnostics:
    """One event on a curve from which the star's unrelated events are removed.

    Flux views are all on one scale: 0 outside the transit and -1 at its measured depth, or at three
    times that depth's error if it is less significant than that.
    """

    def __init__(self, curve: Detrended, event: Ephemeris, others: Iterable[Ephemeris]) -> None:
        self.curve = without_unrelated(curve, event, others)
        self.event = event
        self.phase = fold(self.curve.time, event.period_days, event.epoch)
        self._durations = np.abs(self.phase) / event.duration_days
        # An observer's nights may reach only a little beyond each transit.
        beyond = (self._durations > reach for reach in (0.75, 0.53))
        self._outside = next((x for x in beyond if np.count_nonzero(x) >= 10), np.ones(self.phase.size, bool))
        # Every few points give the level and the scatter as well as all of them do.
        sample = self.curve.flux[self._outside][:: max(self.phase.size // 8000, 1)].copy()
        self.point_sigma = max(robust_sigma(sample), FLAT)
        self.dip = self.curve.flux - median(sample)
        # Flares and cosmic rays would sway the means below.
        self._clipped = np.clip(self.dip, -1.0, 4 * self.point_sigma)

    def transit_numbers(self, rows: Bools | Ints) -> Ints:
        """Transits count from 1, the one at the epoch."""
        cycles = (self.curve.time[rows] - self.event.epoch) / self.event.period_days
        return np.floor(cycles + 1.5).astype(np.int64)

    @cached_property
    def _inside(self) -> Ints:
        return np.flatnonzero(self._durations < 0.5)

    @cached_property
    def _long_term_sigma(self) -> float:
        """The scatter of one point, as judged from means over a duration: it includes red noise."""
        time = self.curve.time[self._outside]
        starts = np.flatnonzero(np.diff(np.floor(time / self.event.duration_days), prepend=-np.inf))
        if starts.size < 20:
            return self.point_sigma
        sums = np.add.reduceat(self._clipped[self._outside], starts)
        return max(robust_sigma(sums / np.sqrt(np.diff(starts, append=time.size))), self.point_sigma)

    @cached_property
    def depth(self) -> float:
        """The median dip over the middle half of the transit."""
        middle = self._inside[self._durations[self._inside] < 0.25]
        return -median(self.dip[middle if middle.size else self._inside])

    @cached_property
    def snr(self) -> float:
        if not self._inside.size:
            return np.nan
        return -float(self._clipped[self._inside].sum()) / np.sqrt(self._inside.size) / self._long_term_sigma

    @cached_property
    def _scale(self) -> float:
        error = self._long_term_sigma / np.sqrt(max(self._inside.size, 1))
        return float(np.fmax(self.depth, 3 * error))

    @cached_property
    def transits_with_data(self) -> Ints:
        return np.unique(self.transit_numbers(self._inside))

    def _view(self, phase: Floats, dip: Floats, view: LocalView, event: Ephemeris | None = None) -> Floats:
        return bin_locally(phase, dip, event or self.event, view).filled(0.0) / self._scale

    def _near(self, view: LocalView) -> Ints:
        return np.flatnonzero(self._durations <= view.durations)

    def odd_even_views(self, view: LocalView) -> tuple[Floats, Floats]:
        near = self._near(view)
        is_odd = self.transit_numbers(near) % 2 == 1
        odd, even = (self._view(self.phase[x], self.dip[x], view) for x in (near[is_odd], near[~is_odd]))
        return odd, even

    @cached_property
    def odd_even_sigma(self) -> float:
        """How far apart the odd and the even transits' depths are; NaN without both."""
        numbers = self.transit_numbers(self._inside)
        dips = self._clipped[self._inside]
        means, variance = [], 0.0
        for rows in (numbers % 2 == 0, numbers % 2 == 1):
            if not (count := int(rows.sum())):
                return np.nan
            means.append(dips[rows].mean())
            # Deep transits vary by more than the noise, with the season and the cadences' timing.
            which = np.unique(numbers[rows], return_inverse=True)[1]
            per_transit = np.bincount(which, dips[rows] - means[-1])
            observed = float(per_transit @ per_transit) * per_transit.size / max(per_transit.size - 1, 1)
            variance += max(self._long_term_sigma**2 * count, observed) / count**2
        return abs(means[0] - means[1]) / np.sqrt(variance)

    @cached_property
    def odd_even_timing_sigma(self) -> float:
        """How far odd and even transits differ in time, as an eccentric binary's do. NaN without both."""
        near = np.flatnonzero(self._durations < 0.8)
        is_odd, middles, variance = self.transit_numbers(near) % 2 == 1, [], 0.0
        for rows in (near[is_odd], near[~is_odd]):
            phase, dips = self.phase[rows], self._clipped[rows]
            if (total := dips.sum()) >= 0:
                return np.nan
            middles.append(phase @ dips / total)
            moments = (phase - middles[-1]) * dips
            per_transit = np.bincount(np.unique(self.transit_numbers(rows), return_inverse=True)[1], moments)
            variance += (
                max(self._long_term_sigma**2 * np.sum((phase - middles[-1]) ** 2), per_transit @ per_transit)
                / total**2
            )
        return float(abs(middles[0] - middles[1]) / np.sqrt(variance))

    @cached_property
    def secondary(self) -> tuple[float, float, float]:
        """The phase (0 to 1), depth and significance of the strongest dip away from the transit."""
        period, duration = self.event.period_days, self.event.duration_days
        steps = min(int(np.ceil(_SCAN_STEPS_PER_DURATION * period / duration)), _MOST_SCAN_STEPS)
        step = ((self.phase[self._outside] / period + 0.5) * steps).astype(np.int64).clip(0, steps - 1)
        sums, counts = (
            sum(np.roll(binned, -shift) for shift in range(_SCAN_STEPS_PER_DURATION))
            for binned in (
                np.bincount(step, self._clipped[self._outside], steps),
                np.bincount(step, None, steps),
            )
        )
        phases = ((np.arange(steps) + _SCAN_STEPS_PER_DURATION / 2) / steps - 0.5) % 1
        clear = np.minimum(phases, 1 - phases) * period >= 1.5 * duration
        # A box that a gap has nearly emptied rests on a few points at that gap's edge.
        usable = np.flatnonzero(clear & (counts >= max(0.3 * np.mean(counts), 1)))
        if not usable.size:
            return 0.5, np.nan, np.nan
        sums, counts = np.asarray(sums)[usable], np.asarray(counts)[usable]
        significance = -sums / np.sqrt(counts) / self._long_term_sigma
        best = np.argmax(significance)
        return (float(phases[usable[best]]), float(-sums[best] / counts[best]), float(significance[best]))

    def secondary_view(self, view: LocalView) -> Floats:
        period = self.event.period_days
        phase = fold(self.curve.time, period, self.event.epoch + self.secondary[0] * period)
        return self._view(np.where(self._outside, phase, np.inf), self.dip, view)

    def half_period_view(self, view: LocalView) -> Floats:
        half = replace(self.event, period_days=self.event.period_days / 2)
        return self._view(fold(self.curve.time, half.period_days, half.epoch), self.dip, view, half)

    def double_period_view(self, view: DoublePeriodView) -> Floats:
        """Two periods, with an odd transit a quarter of the way along and an even one at three."""
        period = self.event.period_days
        phase = fold(self.curve.time, 2 * period, self.event.epoch + period / 2)
        return bin_span(phase, self.dip, period, view.bins, 2 * period / view.bins).filled(0.0) / self._scale

    def single_transit_views(self, view: SingleTransitViews) -> Floats:
        """Shape (transits, bins). Rows are 0 where the event has fewer transits with data."""
        near, have = self._near(view), self.transits_with_data
        numbers = self.transit_numbers(near)
        rows = np.zeros((view.transits, view.bins))
        for row, at in enumerate(np.linspace(0, have.size - 1, min(view.transits, have.size))):
            points = near[numbers == have[round(at)]]
            rows[row] = self._view(self.phase[points], self.dip[points], view)
        return rows

    def centroid_motion(self, view: LocalView) -> tuple[Floats, float, float]:
        """The centre of light's motion along its shift in transit, that shift, and its significance.

        The view is in units of the shift, or of five times its error if that is larger.
        """
        nothing = np.zeros(view.bins), np.nan, np.nan
        if self.curve.centroids is None:
            return nothing
        near = self._near(view)
        near = near[np.isfinite(self.curve.centroids[0, near] + self.curve.centroids[1, near])]
        if not near.size:
            return nothing
        # A gap may be a new quarter or sector, on other pixels.
        numbers, time = self.transit_numbers(near), self.curve.time[near]
        group = np.cumsum(
            (np.diff(numbers, prepend=numbers[0]) != 0) | (np.diff(time, prepend=time[0]) > 0.5)
        )
        phase, outside = self.phase[near], self._durations[near] > 0.75
        motion = np.array([_off_the_line(phase, axis[near], outside, group) for axis in self.curve.centroids])
        fitted = np.isfinite(motion[0])
        inside = fitted & (self._durations[near] < 0.5)
        outside = fitted & outside
        if not inside.any():
            return nothing
        shift = np.array([median(axis[inside]) for axis in motion])
        size = float(np.hypot(*shift))
        along = (shift / size if size else np.array([1.0, 0.0])) @ motion
        error = 1.253 * max(robust_sigma(along[outside]), FLAT) / np.sqrt(np.count_nonzero(inside))
        binned = bin_locally(phase[fitted], along[fitted], self.event, view).filled(0.0)
        return binned / max(size, 5 * error), size, size / error


def _off_the_line(x: Floats, y: Floats, fit_on: Bools, group: Ints) -> Floats:
    """`y` less a line fitted in each group; NaN where a group lacks points on both sides of 0."""
    groups = int(group[-1]) + 1
    y = y - y[np.searchsorted(group, np.arange(groups))][group]
    which = group[fit_on]
    known_x = x[fit_on]
    known_y = y[fit_on]
    n, before, sx, sy, sxx, sxy = (
        np.bincount(which, weights, groups)
        for weights in (None, known_x < 0, known_x, known_y, known_x**2, known_x * known_y)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.where((before > 0) & (before < n), (n * sxy - sx * sy) / (n * sxx - sx**2), np.nan)
        return y - ((sy - slope * sx) / n)[group] - slope[group] * x
