"""Measures each transit of an event, jointly with the trend and against the noise around it."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import Samples
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import fold_boxes, local_variance
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA

_GAP_DAYS = 0.3
_MASK_DURATIONS = 1.3


@dataclass(frozen=True)
class Transits:
    """The measurements of an event's transits. The first six arrays have a value for each one with data.

    Attributes:
        middle: the mid-transit time.
        signal: the transit's depth times its `weight`.
        weight: the inverse variance of the transit's depth.
        covered: whether at least half of the transit has data.
        two_sided: whether there are data both before and after the transit.
        at_edge: whether the transit is right beside a gap, where trends and detectors are at their worst.
        median_over_mean: the median dip of all the points in transit, divided by their mean dip. It is low if
            a few cadences carry the signal.
        curve: the light curve detrended with the transits masked, so that they keep their true shape.
        other_snrs: the signal-to-noise of a box of the same period and duration at each of `other_phases`.
        other_phases: phases from 0 to 1 that cover the orbit away from the transit.
    """

    middle: Floats
    signal: Floats
    weight: Floats
    covered: Bools
    two_sided: Bools
    at_edge: Bools
    median_over_mean: float
    curve: Dips
    other_snrs: Floats
    other_phases: Floats

    def snr(self, keep: Bools | slice = slice(None)) -> float:
        """Returns the combined signal-to-noise of all the transits, or of those that `keep` selects."""
        total = self.weight[keep].sum()
        return float(self.signal[keep].sum() / np.sqrt(total)) if total else 0.0

    @property
    def depth(self) -> float:
        """The weighted mean depth, as a fraction of the star's light."""
        return float(self.signal.sum() / self.weight.sum()) if self.weight.size else 0.0

    @property
    def depths(self) -> Floats:
        return self.signal / self.weight

    @property
    def snrs(self) -> Floats:
        return self.signal / np.sqrt(self.weight)

    @property
    def positive_snr(self) -> float:
        """The signal-to-noise of the strongest brightening that has the same period and duration."""
        return float(-self.other_snrs.min(initial=0.0))

    def other_snrs_without_secondary(self, event: Ephemeris) -> Floats:
        """Returns `other_snrs` without empty boxes or the strongest dip, which may be a secondary eclipse."""
        if not self.other_snrs.size:
            return self.other_snrs
        from_strongest = np.abs(self.other_phases - self.other_phases[np.argmax(self.other_snrs)])
        is_away = from_strongest > 2 * event.duration_days / event.period_days
        return self.other_snrs[is_away & (self.other_snrs != 0)]

    def folded_noise(self, event: Ephemeris) -> float:
        """Returns the scatter of the rest of the fold, relative to what the star's noise would give.

        It is never less than 1.
        """
        snrs = self.other_snrs_without_secondary(event)
        if snrs.size < 6:
            return 1.0
        limit = 3.5 * max(MAD_TO_SIGMA * float(np.median(np.abs(snrs))), 1.0)
        clipped_rms = float(np.sqrt(np.mean(np.minimum(snrs**2, limit**2))))
        # A short fold has few independent boxes, so its scatter is partly chance.
        return max(clipped_rms / (1 + 1.5 / np.sqrt(snrs.size)), 1.0)


def gap_edges(time: Floats) -> Floats:
    """Returns, in order, the first and last times and the times on both sides of each gap."""
    gaps = np.flatnonzero(np.diff(time) > _GAP_DAYS)
    return np.sort(np.r_[time[0], time[gaps], time[gaps + 1], time[-1]])


def has_edge_between(edges: Floats, starts: Floats, stops: Floats) -> Bools:
    """Returns, for each interval, whether one of the `gap_edges` lies within it."""
    return np.asarray(np.searchsorted(edges, starts) != np.searchsorted(edges, stops))


def measure_transits(
    filtered: FilteredCurve,
    event: Ephemeris,
    edges: Floats,
    profile: Floats | None = None,
    delays: Floats | float = 0.0,
) -> Transits:
    """Measures the depth and the data coverage of each of an event's transits.

    Args:
        edges: the `gap_edges` from before any transits were removed.
        profile: the model transit's dip at each point, scaled to 1 at its deepest. The default is a box.
        delays: at each point, how many days late the nearest transit is.
    """
    samples, duration = filtered.samples, event.duration_days
    chosen_filter = filtered.filter(duration)
    scales = chosen_filter.scales_days
    time = samples.time - delays
    from_mid_transit = np.abs(fold(time, event.period_days, event.epoch))
    in_transit = from_mid_transit < duration / 2
    mask_days = min(_MASK_DURATIONS * duration + samples.exposure_days.max(), 0.6 * event.period_days)
    masked = from_mid_transit < mask_days / 2
    if profile is None:
        profile = in_transit.astype(np.float64)

    # Detrending the model just as the data are detrended gives the depth that a joint fit would.
    joint_weight = np.where(masked, samples.weight, chosen_filter.trend_weight)
    data = filtered.subtract_trend(samples.dip, joint_weight, scales)
    model = filtered.subtract_trend(profile, joint_weight, scales)
    unbiased = filtered.subtract_trend(samples.dip, chosen_filter.trend_weight * ~masked, scales)
    points = np.flatnonzero(profile > 0)
    weighted_profile = samples.weight[points] * profile[points]
    depth = float(weighted_profile @ data[points]) / max(float(weighted_profile @ model[points]), 1e-300)

    # The noise is measured again, outside the transits and with the fitted model subtracted.
    residuals = data - depth * model
    outside_weight = samples.weight * ~masked
    noise = samples.by_point(filtered.noise(residuals, outside_weight, duration, scales))
    depth_kept = samples.by_point(chosen_filter.depth_kept)

    orbit_of_point = np.rint((time[points] - event.epoch) / event.period_days)
    orbits, firsts, transit_of_point = np.unique(orbit_of_point, return_index=True, return_inverse=True)
    first_points = points[firsts]

    def sum_by_transit(values: Floats) -> Floats:
        return np.asarray(np.bincount(transit_of_point, values, orbits.size))

    middle = event.epoch + orbits * event.period_days + (samples.time - time)[first_points]
    calibrated_profile = weighted_profile * depth_kept[points] / noise[points] ** 2
    local_excess = local_variance(samples.time, residuals, outside_weight / noise**2, duration, middle)
    signals = sum_by_transit(calibrated_profile * data[points]) / local_excess
    weights = sum_by_transit(calibrated_profile * model[points]) / local_excess

    observed_days = sum_by_transit(samples.exposure_days[points] * in_transit[points])
    exposure = samples.exposure_days[first_points]
    covered = (observed_days > 0) & (observed_days >= 0.499 * exposure * np.floor(duration / exposure))
    edge_reach = duration + 0.1
    mean_dip = float(unbiased[in_transit].mean()) if in_transit.any() else 0.0
    other_snrs, other_phases = _boxes_at_other_phases(time, unbiased, outside_weight / noise**2, event)
    has_data = weights > 0
    return Transits(
        middle=middle[has_data],
        signal=signals[has_data],
        weight=weights[has_data],
        covered=covered[has_data],
        two_sided=has_data_on_both_sides(samples, middle, duration)[has_data],
        at_edge=has_edge_between(edges, middle - edge_reach, middle + edge_reach)[has_data],
        median_over_mean=median(unbiased[in_transit]) / mean_dip if mean_dip > 0 else 0.0,
        curve=Dips(time, unbiased, samples.weight * (depth_kept / noise**2), duration),
        other_snrs=other_snrs,
        other_phases=other_phases,
    )


def has_data_on_both_sides(samples: Samples, middles: Floats, duration: float) -> Bools:
    """Marks each transit that has a baseline both before and after it. Other nights can give that."""
    cumulative_exposure = np.r_[0.0, np.cumsum(samples.exposure_days)]
    side_days = max(duration, 0.1)
    offsets = np.array([-duration / 2 - side_days, -duration / 2, duration / 2, duration / 2 + side_days])
    bounds = np.searchsorted(samples.time, middles[:, None] + offsets)
    before, _, after = np.diff(cumulative_exposure[bounds]).T
    return np.asarray((np.minimum(before, after) > 0.3 * side_days) | samples.joins_nights)


def _boxes_at_other_phases(
    time: Floats, residuals: Floats, weight: Floats, event: Ephemeris
) -> tuple[Floats, Floats]:
    """Slides the event's box around the rest of the fold, and returns each signal-to-noise and phase."""
    period, duration = event.period_days, event.duration_days
    bins = int(np.clip(round(4 * period / duration), 8, 400_000))
    # A box is four bins wide, so one that starts two bins early is centred on its phase.
    origin = event.epoch - 2 * period / bins
    snr = fold_boxes(time, residuals, weight, period, origin, period / bins, bins, np.array([4]))[0]
    phase = np.arange(bins) / bins
    is_away = np.minimum(phase, 1 - phase) > min(1.5 * duration / period, 0.25)
    return snr[is_away], phase[is_away]
