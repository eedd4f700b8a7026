"""Each transit of an event, measured together with the trend and against the noise around it."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import fold_boxes, local_variance
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.samples import Samples

_GAP_DAYS = 0.3
_MASK_DURATIONS = 1.3


@dataclass(frozen=True)
class Transits:
    """Each transit that has any data.

    Attributes:
        signal, weight: their ratio is a transit's depth, and `weight` is that depth's inverse variance.
        covered: at least half of its time has data.
        two_sided: there are data both before and after it.
        at_edge: a gap, where trends and detectors are at their worst, is right beside it.
        median_over_mean: of the dips of all the points in transit.
        curve: the light curve less a trend that left the transits out, so that they have their true shape.
        others: the signal-to-noise of like boxes at the other phases, each at its `other_phases` from 0 to 1.
    """

    middle: Floats
    signal: Floats
    weight: Floats
    covered: Bools
    two_sided: Bools
    at_edge: Bools
    median_over_mean: float
    curve: Dips
    others: Floats
    other_phases: Floats

    def snr(self, keep: Bools | slice = slice(None)) -> float:
        total = self.weight[keep].sum()
        return float(self.signal[keep].sum() / np.sqrt(total)) if total else 0.0

    @property
    def depth(self) -> float:
        return float(self.signal.sum() / self.weight.sum()) if self.weight.size else 0.0

    @property
    def snrs(self) -> Floats:
        return self.signal / np.sqrt(self.weight)

    @property
    def bump_snr(self) -> float:
        """The most significant brightening of the same length, at the same period."""
        return float(-self.others.min(initial=0.0))

    def others_apart_from_deepest(self, event: Ephemeris) -> Floats:
        """`others` without the deepest dip among them, which may be a secondary eclipse."""
        if not self.others.size:
            return self.others
        apart = np.abs(self.other_phases - self.other_phases[np.argmax(self.others)])
        return self.others[(apart > 2 * event.duration_days / event.period_days) & (self.others != 0)]

    def folded_noise(self, event: Ephemeris) -> float:
        """The scatter of the rest of the fold, in units of what the star's noise would give."""
        if (others := self.others_apart_from_deepest(event)).size < 6:
            return 1.0
        limit = 3.5 * max(MAD_TO_SIGMA * float(np.median(np.abs(others))), 1.0)
        # A short fold has few independent boxes, so its scatter is partly chance.
        return max(
            float(np.sqrt(np.mean(np.minimum(others**2, limit**2)))) / (1 + 1.5 / np.sqrt(others.size)), 1.0
        )


def gap_edges(time: Floats) -> Floats:
    gaps = np.flatnonzero(np.diff(time) > _GAP_DAYS)
    return np.sort(np.r_[time[0], time[gaps], time[gaps + 1], time[-1]])


def measure_transits(
    filters: Filters,
    event: Ephemeris,
    edges: Floats,
    shape: Floats | None = None,
    delays: Floats | float = 0.0,
) -> Transits:
    """Measure an event.

    Args:
        edges: the `gap_edges` from before any transits were removed.
        shape: the transit's dip at each point, 1 at its deepest; a box unless given.
        delays: at each point, how late the nearest transit is.
    """
    samples, duration = filters.samples, event.duration_days
    own, time = filters.filter(duration), samples.time - delays
    distance = np.abs(fold(time, event.period_days, event.epoch))
    inside = distance < duration / 2
    masked = (
        distance < min(_MASK_DURATIONS * duration + samples.exposure_days.max(), 0.6 * event.period_days) / 2
    )
    shape = inside.astype(np.float64) if shape is None else shape

    # Filtering the shape as the data are filtered gives the depth that a joint fit with the trend would.
    weight = np.where(masked, samples.weight, own.used)
    data, model = (filters.subtract_trend(x, weight, own.scales_days) for x in (samples.dip, shape))
    unbiased = filters.subtract_trend(samples.dip, own.used * ~masked, own.scales_days)
    rows = np.flatnonzero(shape > 0)
    weighted = samples.weight[rows] * shape[rows]
    depth = float(weighted @ data[rows]) / max(float(weighted @ model[rows]), 1e-300)
    residuals, outside = data - depth * model, samples.weight * ~masked
    noise = samples.by_point(filters.noise(residuals, outside, duration, own.scales_days))
    kept = samples.by_point(own.kept)

    numbers, first, which = np.unique(
        np.rint((time[rows] - event.epoch) / event.period_days), return_index=True, return_inverse=True
    )
    middle = event.epoch + numbers * event.period_days + (samples.time - time)[rows[first]]
    calibrated = weighted * kept[rows] / noise[rows] ** 2
    scale = local_variance(samples.time, residuals, outside / noise**2, duration, middle)
    signals, weights = (np.bincount(which, calibrated * x[rows], numbers.size) / scale for x in (data, model))
    seen = np.bincount(which, samples.exposure_days[rows] * inside[rows], numbers.size)
    exposure, reach = samples.exposure_days[rows[first]], duration + 0.1
    mean, has = float(unbiased[inside].mean()) if inside.any() else 0.0, weights > 0
    return Transits(
        middle[has],
        signals[has],
        weights[has],
        ((seen > 0) & (seen >= 0.499 * exposure * np.floor(duration / exposure)))[has],
        _has_both_sides(samples, middle, duration)[has],
        (np.searchsorted(edges, middle - reach) != np.searchsorted(edges, middle + reach))[has],
        median(unbiased[inside]) / mean if mean > 0 else 0.0,
        Dips(time, unbiased, samples.weight * (kept / noise**2), duration),
        *_other_phases(time, unbiased, outside / noise**2, event),
    )


def _has_both_sides(samples: Samples, middles: Floats, duration: float) -> Bools:
    running, side = np.r_[0.0, np.cumsum(samples.exposure_days)], max(duration, 0.1)
    offsets = np.array([-duration / 2 - side, -duration / 2, duration / 2, duration / 2 + side])
    before, _, after = np.diff(running[np.searchsorted(samples.time, middles[:, None] + offsets)]).T
    return np.asarray(np.minimum(before, after) > 0.3 * side)


def _other_phases(time: Floats, residuals: Floats, weight: Floats, event: Ephemeris) -> tuple[Floats, Floats]:
    period, duration = event.period_days, event.duration_days
    bins = int(np.clip(round(4 * period / duration), 8, 400_000))
    snr = fold_boxes(
        time, residuals, weight, period, event.epoch - 2 * period / bins, period / bins, bins, np.array([4])
    )[0]
    phase = np.arange(bins) / bins
    away = np.minimum(phase, 1 - phase) > min(1.5 * duration / period, 0.25)
    return snr[away], phase[away]
