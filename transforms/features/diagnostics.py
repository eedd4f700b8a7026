"""Views and numbers that tell planets from binaries, neighbours and noise."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from exobeam.configs.views import DoublePeriodView, LocalView, SingleTransitViews
from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.detrending.masks import MAX_REMOVED_FRACTION, in_transits
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.features.views import FLAT, bin_locally
from exobeam.transforms.numerics.binning import bin_span, fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_sigma

_HIGHEST_HARMONIC = 5
_PERIOD_TOLERANCE = 1e-3
# Wider than the detrending mask, since planets that pull on each other transit early and late.
_REMOVAL_WIDTH_FACTOR = 2.0
_SCAN_STEPS_PER_DURATION = 4
_MAX_SCAN_STEPS = 200_000


def _without_unrelated_events(curve: Detrended, event: Ephemeris, others: Iterable[Ephemeris]) -> Detrended:
    """Removes the other events' transits, except at harmonic periods, where they may be this event's own."""
    unrelated = [
        other
        for other in others
        if not relate(event, other, tolerance=_PERIOD_TOLERANCE, highest_multiple=_HIGHEST_HARMONIC).holds
    ]
    return curve.select(~in_transits(curve.time, unrelated, _REMOVAL_WIDTH_FACTOR, MAX_REMOVED_FRACTION))


def _out_of_transit_mask(durations_away: Floats) -> Bools:
    """Returns a mask of the points that are clear of the transit, or of all points if too few are."""
    # Ground-based observations may reach only a little beyond each transit, hence the second limit.
    for limit in (0.75, 0.53):
        mask = durations_away > limit
        if np.count_nonzero(mask) >= 10:
            return mask
    return np.ones(durations_away.size, bool)


class Diagnostics:
    """Measures one event, on a curve from which the star's unrelated events have been removed.

    All flux views share one scale: 0 outside the transit, and -1 at the measured depth or at three times
    that depth's error, whichever is larger.

    Attributes:
        phase: each point's time from the nearest mid-transit, in days.
        residual: the flux minus its out-of-transit median, so it is negative in transit.
        point_sigma: the robust scatter of single points outside the transit.
    """

    def __init__(self, curve: Detrended, event: Ephemeris, others: Iterable[Ephemeris]) -> None:
        self.curve = _without_unrelated_events(curve, event, others)
        self.event = event
        self.phase = fold(self.curve.time, event.period_days, event.epoch)
        self._durations_away = np.abs(self.phase) / event.duration_days
        self._out_of_transit = _out_of_transit_mask(self._durations_away)
        # A subsample gives the level and the scatter as well as all the points do.
        stride = max(self.phase.size // 8000, 1)
        sample = self.curve.flux[self._out_of_transit][::stride].copy()
        self.point_sigma = max(robust_sigma(sample), FLAT)
        self.residual = self.curve.flux - median(sample)
        # Flares and cosmic rays would sway the means below.
        self._clipped_residual = np.clip(self.residual, -1.0, 4 * self.point_sigma)

    def transit_numbers(self, rows: Bools | Ints) -> Ints:
        """Returns the number of the transit nearest to each of these points. The one at the epoch is 1."""
        cycles = (self.curve.time[rows] - self.event.epoch) / self.event.period_days
        return np.floor(cycles + 1.5).astype(np.int64)

    @cached_property
    def _in_transit(self) -> Ints:
        return np.flatnonzero(self._durations_away < 0.5)

    @cached_property
    def _red_noise_sigma(self) -> float:
        """The noise of one point, inferred from means over one duration so that it includes red noise."""
        time = self.curve.time[self._out_of_transit]
        starts = np.flatnonzero(np.diff(np.floor(time / self.event.duration_days), prepend=-np.inf))
        if starts.size < 20:
            return self.point_sigma
        sums = np.add.reduceat(self._clipped_residual[self._out_of_transit], starts)
        counts = np.diff(starts, append=time.size)
        return max(robust_sigma(sums / np.sqrt(counts)), self.point_sigma)

    @cached_property
    def depth(self) -> float:
        """The median dip over the middle half of the transit."""
        middle = self._in_transit[self._durations_away[self._in_transit] < 0.25]
        return -median(self.residual[middle if middle.size else self._in_transit])

    @cached_property
    def snr(self) -> float:
        if not self._in_transit.size:
            return np.nan
        signal = -float(self._clipped_residual[self._in_transit].sum())
        return signal / np.sqrt(self._in_transit.size) / self._red_noise_sigma

    @cached_property
    def _view_scale(self) -> float:
        error = self._red_noise_sigma / np.sqrt(max(self._in_transit.size, 1))
        return float(np.fmax(self.depth, 3 * error))

    @cached_property
    def transits_with_data(self) -> Ints:
        return np.unique(self.transit_numbers(self._in_transit))

    def scaled_view(
        self, phase: Floats, residual: Floats, view: LocalView, event: Ephemeris | None = None
    ) -> Floats:
        """Bins `residual` around a `phase` of 0 days, on the scale on which the transit's depth is 1."""
        return bin_locally(phase, residual, event or self.event, view).filled(0.0) / self._view_scale

    def _points_in_view(self, view: LocalView) -> Ints:
        return np.flatnonzero(self._durations_away <= view.durations)

    def odd_even_views(self, view: LocalView) -> tuple[Floats, Floats]:
        near = self._points_in_view(view)
        is_odd = self.transit_numbers(near) % 2 == 1
        odd, even = near[is_odd], near[~is_odd]
        return (
            self.scaled_view(self.phase[odd], self.residual[odd], view),
            self.scaled_view(self.phase[even], self.residual[even], view),
        )

    @cached_property
    def odd_even_sigma(self) -> float:
        """The difference between the odd and the even transits' depths, in sigma; NaN without both."""
        numbers = self.transit_numbers(self._in_transit)
        residuals = self._clipped_residual[self._in_transit]
        means, variance = [], 0.0
        for rows in (numbers % 2 == 0, numbers % 2 == 1):
            count = int(rows.sum())
            if not count:
                return np.nan
            means.append(residuals[rows].mean())
            # Deep transits vary by more than the noise, with the season and the cadences' timing.
            transit_index = np.unique(numbers[rows], return_inverse=True)[1]
            per_transit = np.bincount(transit_index, residuals[rows] - means[-1])
            observed_variance = (
                float(per_transit @ per_transit) * per_transit.size / max(per_transit.size - 1, 1)
            )
            variance += max(self._red_noise_sigma**2 * count, observed_variance) / count**2
        return abs(means[0] - means[1]) / np.sqrt(variance)

    @cached_property
    def odd_even_timing_sigma(self) -> float:
        """The difference between the odd and the even transits' mid-times, in sigma; NaN without both dips.

        The two eclipses of an eccentric binary, folded at half its period, differ in this way.
        """
        near = np.flatnonzero(self._durations_away < 0.8)
        is_odd = self.transit_numbers(near) % 2 == 1
        middles, variance = [], 0.0
        for rows in (near[is_odd], near[~is_odd]):
            phase, residuals = self.phase[rows], self._clipped_residual[rows]
            total = residuals.sum()
            if total >= 0:
                return np.nan
            middles.append(phase @ residuals / total)
            offsets = phase - middles[-1]
            transit_index = np.unique(self.transit_numbers(rows), return_inverse=True)[1]
            per_transit = np.bincount(transit_index, offsets * residuals)
            noise_variance = self._red_noise_sigma**2 * np.sum(offsets**2)
            variance += max(noise_variance, per_transit @ per_transit) / total**2
        return float(abs(middles[0] - middles[1]) / np.sqrt(variance)) if variance else np.nan

    @cached_property
    def secondary(self) -> tuple[float, float, float]:
        """The phase (0 to 1), depth and significance of the strongest dip away from the transit."""
        period, duration = self.event.period_days, self.event.duration_days
        steps = min(int(np.ceil(_SCAN_STEPS_PER_DURATION * period / duration)), _MAX_SCAN_STEPS)
        cycles = self.phase[self._out_of_transit] / period + 0.5
        step = (cycles * steps).astype(np.int64).clip(0, steps - 1)
        sums = _box_sums(np.bincount(step, self._clipped_residual[self._out_of_transit], steps))
        counts = _box_sums(np.bincount(step, None, steps))
        phases = ((np.arange(steps) + _SCAN_STEPS_PER_DURATION / 2) / steps - 0.5) % 1
        clear_of_transit = np.minimum(phases, 1 - phases) * period >= 1.5 * duration
        # A box that lies mostly in a gap is skipped, since it would depend on a few points at the gap's edge.
        usable = np.flatnonzero(clear_of_transit & (counts >= max(0.3 * np.mean(counts), 1)))
        if not usable.size:
            return 0.5, np.nan, np.nan
        sums, counts = sums[usable], counts[usable]
        significance = -sums / np.sqrt(counts) / self._red_noise_sigma
        best = np.argmax(significance)
        return (float(phases[usable[best]]), float(-sums[best] / counts[best]), float(significance[best]))

    def secondary_view(self, view: LocalView) -> Floats:
        """Returns a local view centred on the secondary, without the points of the transit itself."""
        period = self.event.period_days
        phase = fold(self.curve.time, period, self.event.epoch + self.secondary[0] * period)
        return self.scaled_view(np.where(self._out_of_transit, phase, np.inf), self.residual, view)

    def half_period_view(self, view: LocalView) -> Floats:
        half = replace(self.event, period_days=self.event.period_days / 2)
        phase = fold(self.curve.time, half.period_days, half.epoch)
        return self.scaled_view(phase, self.residual, view, half)

    def double_period_view(self, view: DoublePeriodView) -> Floats:
        """Returns a view of two periods, with the odd transits 1/4 of the way along and the even at 3/4."""
        period = self.event.period_days
        phase = fold(self.curve.time, 2 * period, self.event.epoch + period / 2)
        binned = bin_span(phase, self.residual, period, view.bins, 2 * period / view.bins)
        return binned.filled(0.0) / self._view_scale

    def single_transit_views(self, view: SingleTransitViews) -> Floats:
        """Returns views of transits spread evenly over those with data, with shape (transits, bins).

        If too few transits have data, the remaining rows are 0.
        """
        near = self._points_in_view(view)
        numbers = self.transit_numbers(near)
        available = self.transits_with_data
        positions = np.linspace(0, available.size - 1, min(view.transits, available.size))
        rows = np.zeros((view.transits, view.bins))
        for row, position in enumerate(positions):
            points = near[numbers == available[round(position)]]
            rows[row] = self.scaled_view(self.phase[points], self.residual[points], view)
        return rows

    def centroid_motion(self, view: LocalView) -> tuple[Floats, float, float]:
        """Returns a view of the centroid's motion, its shift in transit in pixels, and that shift in sigma.

        The view shows the motion along the direction of the shift, in units of the shift or of five times
        its error, whichever is larger. Without usable centroids, the view is 0 and the numbers are NaN.
        """
        unmeasured = np.zeros(view.bins), np.nan, np.nan
        if self.curve.centroids is None:
            return unmeasured
        near = self._points_in_view(view)
        near = near[np.isfinite(self.curve.centroids[0, near] + self.curve.centroids[1, near])]
        if not near.size:
            return unmeasured
        # Each transit gets a baseline of its own. So does each side of a gap, which may begin a new quarter
        # or sector with the star on other pixels.
        numbers, time = self.transit_numbers(near), self.curve.time[near]
        starts_transit = np.diff(numbers, prepend=numbers[0]) != 0
        follows_gap = np.diff(time, prepend=time[0]) > 0.5
        group = np.cumsum(starts_transit | follows_gap)
        phase, outside = self.phase[near], self._durations_away[near] > 0.75
        motion = np.array(
            [_subtract_lines(phase, axis[near], outside, group) for axis in self.curve.centroids]
        )
        fitted = np.isfinite(motion[0])
        inside = fitted & (self._durations_away[near] < 0.5)
        outside = fitted & outside
        if not inside.any():
            return unmeasured
        shift = np.array([median(axis[inside]) for axis in motion])
        shift_pixels = float(np.hypot(*shift))
        direction = shift / shift_pixels if shift_pixels else np.array([1.0, 0.0])
        along = direction @ motion
        # The error of a median is 1.253 times that of a mean.
        error = 1.253 * max(robust_sigma(along[outside]), FLAT) / np.sqrt(np.count_nonzero(inside))
        binned = bin_locally(phase[fitted], along[fitted], self.event, view).filled(0.0)
        return binned / max(shift_pixels, 5 * error), shift_pixels, shift_pixels / error


def _box_sums(per_step: Floats | Ints) -> Floats:
    """Returns the sum over the box one duration wide that starts at each step, wrapping around the orbit."""
    return np.asarray(sum(np.roll(per_step, -shift) for shift in range(_SCAN_STEPS_PER_DURATION)))


def _subtract_lines(x: Floats, y: Floats, fit_on: Bools, group: Ints) -> Floats:
    """Returns `y` minus a straight line fitted to the `fit_on` points of each group.

    `group` must be in increasing order. The result is NaN in a group that lacks such points on either side
    of x = 0.
    """
    groups = int(group[-1]) + 1
    first_points = np.searchsorted(group, np.arange(groups))
    y = y - y[first_points][group]
    fit_x, fit_y, fit_group = x[fit_on], y[fit_on], group[fit_on]
    count = np.bincount(fit_group, None, groups)
    count_before = np.bincount(fit_group, fit_x < 0, groups)
    sum_x = np.bincount(fit_group, fit_x, groups)
    sum_y = np.bincount(fit_group, fit_y, groups)
    sum_xx = np.bincount(fit_group, fit_x**2, groups)
    sum_xy = np.bincount(fit_group, fit_x * fit_y, groups)
    has_both_sides = (count_before > 0) & (count_before < count)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.where(
            has_both_sides, (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x**2), np.nan
        )
        intercept = (sum_y - slope * sum_x) / count
        return y - intercept[group] - slope[group] * x
