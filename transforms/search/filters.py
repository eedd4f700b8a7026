"""Detrending for the duration being tried.

A supple trend removes more of the star's noise, and more of a transit too. For each duration and each quarter
or sector, the trend that is taken is the one that leaves a transit highest above the noise that is measured.
"""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np

from exobeam.transforms.numerics.box_fit import box_scatter, local_variance
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.smoothing import share_kept, smooth
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.oscillations import without_oscillations
from exobeam.transforms.search.samples import Samples

# Durations and scales lie on one ladder, so that each smoothed curve serves several durations.
_RUNG = 1.6
_SHORTEST_DAYS = 0.02
_HIGHEST_RUNG = 8
# A scale is 2.6 to 43 durations. A stiffer trend would gain little.
_RUNGS_ABOVE = np.arange(2, 9)
_LEAST_SCALE_IN_CADENCES = 6
# Measured noise is noisy, so a more supple trend must do better by this factor a rung to be chosen.
_FOR_STIFFNESS = 1.01
# A stretch's noise is pulled towards the star's, as if by this many boxes.
_PRIOR_BOXES = 25.0


@dataclass(frozen=True)
class Filter:
    """For one duration, each stretch's trend scale, the share of a box that it keeps, and the noise left."""

    scales_days: Floats
    kept: Floats
    noise: Floats
    used: Floats  # Each point's weight in the trend's fit: 0 for an outlier.
    dips: Dips


class Filters:
    """A light curve's filters, each made when it is first asked for."""

    def __init__(self, samples: Samples, masked: Bools | None = None) -> None:
        masked = np.zeros(samples.time.size, bool) if masked is None else masked
        self.samples = without_oscillations(samples, masked) if samples.has_trend else samples
        self._weight = samples.weight * ~masked
        self._smoothed: dict[int, tuple[Floats, Floats]] = {}
        self._filters: dict[int, Filter] = {}

    def select(self, keep: Bools) -> "Filters | None":
        """The same filters on fewer points, which is far less work than new ones.

        None if a stretch would vanish.
        """
        if np.add.reduceat(keep, self.samples.stretches[:-1], dtype=int).min() < 4:
            return None
        fewer = copy.copy(self)
        fewer.samples, fewer._weight = self.samples.select(keep), self._weight[keep]
        fewer._smoothed = {rung: (x[keep], y[keep]) for rung, (x, y) in self._smoothed.items()}
        fewer._filters = {
            rung: replace(x, used=x.used[keep], dips=x.dips.select(keep)) for rung, x in self._filters.items()
        }
        return fewer

    def dips(self, duration_days: float) -> Dips:
        return self.filter(duration_days).dips

    def filter(self, duration_days: float) -> Filter:
        rung = min(max(round(math.log(duration_days / _SHORTEST_DAYS, _RUNG)), 0), _HIGHEST_RUNG)
        if rung not in self._filters:
            self._filters[rung] = self._choose(rung)
        return self._filters[rung]

    def subtract_trend(self, values: Floats, weight: Floats, scales_days: Floats) -> Floats:
        """`values` less their plain, linear trend on each stretch's scale."""
        samples = self.samples
        if not samples.has_trend:
            return values
        trend, _ = smooth(
            samples.time, values, weight, samples.segments, samples.by_segment(scales_days), 0.0, 1
        )
        return np.nan_to_num(values - trend)

    def noise(self, residuals: Floats, weight: Floats, duration_days: float, scales_days: Floats) -> Floats:
        """Each stretch's scatter of boxes, in units of its white noise."""
        samples = self.samples
        scatter, boxes = box_scatter(samples.time, residuals, weight, samples.stretches, duration_days)
        white = (
            np.sqrt(share_kept(duration_days, scales_days, 2)) if samples.has_trend else np.ones(boxes.size)
        )
        excess = np.log(np.maximum(scatter / white, 0.5))
        usual = boxes @ excess / (boxes.sum() + 1)
        pulled = (boxes * excess + _PRIOR_BOXES * usual) / (boxes + _PRIOR_BOXES)
        # A bad sector is bad, however quiet the others are.
        pulled = np.maximum(pulled, excess - 1 / np.sqrt(boxes + 1e-9))
        return np.asarray(white * np.maximum(np.exp(pulled), 0.95))

    def _choose(self, rung: int) -> Filter:
        samples, duration = self.samples, _SHORTEST_DAYS * _RUNG**rung
        ones = np.ones(samples.stretches.size - 1)
        if not samples.has_trend:
            noise = self.noise(samples.dip, self._weight, duration, ones)
            dips = Dips(samples.time, samples.dip, samples.weight / samples.by_point(noise) ** 2, duration)
            return Filter(ones, ones, noise, self._weight, dips)
        rungs = (rung + _RUNGS_ABOVE)[rung + _RUNGS_ABOVE <= _HIGHEST_RUNG + 5]
        scales = np.array([self._scales(x) for x in rungs])
        noises = np.array(
            [
                self.noise(self._smooth(x)[0], self._weight, duration, own)
                for x, own in zip(rungs, scales, strict=True)
            ]
        )
        kept = share_kept(duration, scales)
        best, stretch = (
            np.argmax(kept / noises * _FOR_STIFFNESS ** rungs[:, None], axis=0),
            np.arange(ones.size),
        )
        residuals, used = np.empty(samples.time.size), np.empty(samples.time.size)
        for start, stop, own in zip(samples.stretches, samples.stretches[1:], rungs[best], strict=False):
            residuals[start:stop], used[start:stop] = (x[start:stop] for x in self._smooth(own))
        scales, kept, noise = scales[best, stretch], kept[best, stretch], noises[best, stretch]
        weight = samples.weight / samples.by_point(noise) ** 2
        weight *= samples.by_point(kept) ** 2 / local_variance(
            samples.time, residuals, weight, duration, samples.time
        )
        return Filter(
            scales,
            kept,
            noise,
            used,
            Dips(samples.time, residuals / samples.by_point(kept), weight, duration),
        )

    def _scales(self, rung: int) -> Floats:
        cadences = self.samples.exposure_days[self.samples.stretches[:-1]]
        return np.maximum(_SHORTEST_DAYS * _RUNG**rung, _LEAST_SCALE_IN_CADENCES * cadences)

    def _smooth(self, rung: int) -> tuple[Floats, Floats]:
        if rung not in self._smoothed:
            samples = self.samples
            scales = samples.by_segment(self._scales(rung))
            trend, used = smooth(samples.time, samples.dip, self._weight, samples.segments, scales, 3.5, 3)
            self._smoothed[rung] = np.nan_to_num(samples.dip - trend), used
        return self._smoothed[rung]
