"""Detrending that is matched to the transit duration being tried.

A more flexible trend removes more of the star's variability, but also more of a transit. So for each duration
and each sector, this picks the trend's time scale that leaves a transit highest above
the measured noise.
"""

import copy
import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.oscillations import without_oscillations
from exobeam.transforms.measure.samples import Samples
from exobeam.transforms.numerics.box_fit import box_scatter, local_variance
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.smoothing import share_kept, smooth

# Durations and trend scales are rungs of one geometric ladder, so that each trend serves several durations.
# Rung n is _SHORTEST_DAYS * _RUNG_RATIO**n.
_RUNG_RATIO = 1.6
_SHORTEST_DAYS = 0.02
_HIGHEST_DURATION_RUNG = 8
_HIGHEST_SCALE_RUNG = _HIGHEST_DURATION_RUNG + 5
# The trial scales are 2.6 to 43 times the duration. A stiffer trend would gain little.
_SCALE_RUNGS_ABOVE_DURATION = np.arange(2, 9)
_LEAST_SCALE_IN_CADENCES = 6
# A more flexible trend than this could set each night at a level of its own.
_LEAST_SCALE_ACROSS_NIGHTS_DAYS = 6.0
# The measured noise is itself noisy, so a more flexible trend must do better by this factor for each rung.
_STIFFNESS_BONUS = 1.01
# A sector's noise is shrunk towards the whole light curve's, which counts as this many boxes.
_PRIOR_BOXES = 25.0


@dataclass(frozen=True)
class Filter:
    """The detrending that was chosen for one duration, and its result.

    Attributes:
        scales_days: for each sector, the trend's time scale.
        depth_kept: for each sector, the fraction of a box's depth that survives the detrending.
        noise: for each sector, the scatter of boxes after detrending, in units of the white noise.
        trend_weight: each point's weight in the trend's fit, which is 0 if it is masked or an outlier.
        dips: the detrended light curve, scaled up to make good the depth that is lost.
    """

    scales_days: Floats
    depth_kept: Floats
    noise: Floats
    trend_weight: Floats
    dips: Dips


class FilteredCurve:
    """A light curve with its filter for each duration, which is fitted when it is first asked for.

    `masked` points, such as known transits, are left out of the fits of trends and oscillations. A curve that
    `expects_dips` leaves only dips out of its trends. A trend that has sunk into an unmasked transit would
    otherwise lose the points beside it, and sink further.
    """

    def __init__(self, samples: Samples, masked: Bools | None = None, *, expects_dips: bool = False) -> None:
        masked = np.zeros(samples.time.size, bool) if masked is None else masked
        self.samples = without_oscillations(samples, masked) if samples.has_trend else samples
        self._unfiltered, self._expects_dips = samples, expects_dips
        self._weight = samples.weight * ~masked
        self._detrended_by_rung: dict[int, tuple[Floats, Floats]] = {}
        self._filters_by_rung: dict[int, Filter] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the fitted filters out of a copy or a pickle. They are many times the light curve's size."""
        return vars(self) | {"_detrended_by_rung": {}, "_filters_by_rung": {}}

    def select(self, keep: Bools) -> "FilteredCurve | None":
        """Returns fewer points with the same filters, which is far less work than fitting new ones.

        Returns None if a sector would be left with fewer than four points.
        """
        if np.add.reduceat(keep, self.samples.sectors[:-1], dtype=int).min() < 4:
            return None
        subset = copy.copy(self)
        subset.samples = subset._unfiltered = self.samples.select(keep)
        subset._weight = self._weight[keep]
        subset._detrended_by_rung = {
            rung: (residuals[keep], trend_weight[keep])
            for rung, (residuals, trend_weight) in self._detrended_by_rung.items()
        }
        subset._filters_by_rung = {
            rung: replace(full, trend_weight=full.trend_weight[keep], dips=full.dips.select(keep))
            for rung, full in self._filters_by_rung.items()
        }
        return subset

    def with_oscillations(self) -> "FilteredCurve":
        """Returns the curve as it was before any oscillations were subtracted."""
        raw = copy.copy(self)
        raw.samples = self._unfiltered
        return raw

    def dips(self, duration_days: float) -> Dips:
        """Returns the light curve as detrended for transits of about this duration."""
        return self.filter(duration_days).dips

    def filter(self, duration_days: float) -> Filter:
        """Returns the filter for the rung of the ladder that is nearest to this duration."""
        nearest_rung = round(math.log(duration_days / _SHORTEST_DAYS, _RUNG_RATIO))
        rung = min(max(nearest_rung, 0), _HIGHEST_DURATION_RUNG)
        if rung not in self._filters_by_rung:
            self._filters_by_rung[rung] = self._choose_filter(rung)
        return self._filters_by_rung[rung]

    def subtract_trend(self, values: Floats, weight: Floats, scales_days: Floats) -> Floats:
        """Detrends `values` on each sector's scale. No outliers are clipped, so it is a linear operation."""
        samples = self.samples
        if not samples.has_trend:
            return values
        trend, _ = smooth(
            samples.time, values, weight, samples.segments, samples.by_segment(scales_days), 0.0, 1
        )
        return np.nan_to_num(values - trend)

    def noise(self, residuals: Floats, weight: Floats, duration_days: float, scales_days: Floats) -> Floats:
        """Estimates each sector's scatter of boxes of this duration, in units of its white noise."""
        samples = self.samples
        scatter, boxes = box_scatter(samples.time, residuals, weight, samples.sectors, duration_days)
        if samples.has_trend:
            white_scatter = np.sqrt(share_kept(duration_days, scales_days, 2))
        else:
            white_scatter = np.ones(boxes.size)
        log_excess = np.log(np.maximum(scatter / white_scatter, 0.5))
        mean_log_excess = boxes @ log_excess / (boxes.sum() + 1)
        shrunk = (boxes * log_excess + _PRIOR_BOXES * mean_log_excess) / (boxes + _PRIOR_BOXES)
        # A noisy sector stays noisy however quiet the others are: its estimate can fall only by its error.
        shrunk = np.maximum(shrunk, log_excess - 1 / np.sqrt(boxes + 1e-9))
        return np.asarray(white_scatter * np.maximum(np.exp(shrunk), 0.95))

    def _choose_filter(self, duration_rung: int) -> Filter:
        """Tries each trend scale, and keeps for each sector the one that gives the best signal-to-noise."""
        samples = self.samples
        duration = _SHORTEST_DAYS * _RUNG_RATIO**duration_rung
        sector_count = samples.sectors.size - 1
        if not samples.has_trend:
            ones = np.ones(sector_count)
            noise = self.noise(samples.dip, self._weight, duration, ones)
            dips = Dips(samples.time, samples.dip, samples.weight / samples.by_point(noise) ** 2, duration)
            return Filter(ones, ones, noise, self._weight, dips)

        rungs = duration_rung + _SCALE_RUNGS_ABOVE_DURATION
        rungs = rungs[rungs <= _HIGHEST_SCALE_RUNG]
        # The trial arrays have a row for each rung and a column for each sector.
        trial_scales = np.array([self._scales_days(int(rung)) for rung in rungs])
        trial_noise = np.array(
            [
                self.noise(self._detrend(int(rung))[0], self._weight, duration, rung_scales)
                for rung, rung_scales in zip(rungs, trial_scales, strict=True)
            ]
        )
        trial_depth_kept = share_kept(duration, trial_scales)
        best_rows = np.argmax(trial_depth_kept / trial_noise * _STIFFNESS_BONUS ** rungs[:, None], axis=0)
        best = best_rows, np.arange(sector_count)
        scales, depth_kept, noise = trial_scales[best], trial_depth_kept[best], trial_noise[best]

        residuals, trend_weight = np.empty(samples.time.size), np.empty(samples.time.size)
        for (start, stop), rung in zip(pairwise(samples.sectors), rungs[best_rows], strict=True):
            rung_residuals, rung_weight = self._detrend(rung)
            residuals[start:stop] = rung_residuals[start:stop]
            trend_weight[start:stop] = rung_weight[start:stop]
        weight = samples.weight / samples.by_point(noise) ** 2
        local_excess = local_variance(samples.time, residuals, weight, duration, samples.time)
        weight *= samples.by_point(depth_kept) ** 2 / local_excess
        dips = Dips(samples.time, residuals / samples.by_point(depth_kept), weight, duration)
        return Filter(scales, depth_kept, noise, trend_weight, dips)

    def _scales_days(self, rung: int) -> Floats:
        """Returns each sector's trend scale at this rung, which is never less than a few of its cadences."""
        cadences = self.samples.exposure_days[self.samples.sectors[:-1]]
        least_days = _LEAST_SCALE_ACROSS_NIGHTS_DAYS * self.samples.joins_nights
        return np.maximum(
            max(_SHORTEST_DAYS * _RUNG_RATIO**rung, least_days), _LEAST_SCALE_IN_CADENCES * cadences
        )

    def _detrend(self, rung: int) -> tuple[Floats, Floats]:
        """Returns the residuals from the robust trend at this rung, and each point's weight in its fit."""
        if rung not in self._detrended_by_rung:
            samples = self.samples
            scales = samples.by_segment(self._scales_days(rung))
            cut = 2.5 if self._expects_dips else 3.5
            trend, weight = smooth(
                samples.time, samples.dip, self._weight, samples.segments, scales, cut, 3, self._expects_dips
            )
            self._detrended_by_rung[rung] = np.nan_to_num(samples.dip - trend), weight
        return self._detrended_by_rung[rung]
