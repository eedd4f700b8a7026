"""Finds where a catalogued event's transits really are in these data, since an old ephemeris drifts."""

from dataclasses import replace

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.boxes import Box, refine
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import best_of_boxes

_MOST_PERIODS_TRIED = 400
_CLIP_SIGMA = 4.0
_WORTH_REFINING_SNR = 4.5


def recentre(filtered: FilteredCurve, event: Ephemeris, period_drift: float) -> Box:
    """Fits a box to the event's transits, allowing for a fractional error of `period_drift` in its period.

    The box moves by more than its own duration only if a clearly better dip is within reach. Its epoch is in
    the middle of the data, and its duration is that of the dip's flat part.
    """
    period = event.period_days
    duration = min(0.85 * event.duration_days, 0.25 * period)
    dips = filtered.dips(duration)
    middle_of_data = float(dips.time[dips.time.size // 2])
    epoch = event.epoch + period * round((middle_of_data - event.epoch) / period)
    predicted = Ephemeris(period, epoch, duration)
    reach = min(duration + period_drift * abs(epoch - event.epoch), period / 2)

    clipped = _clip_outliers(dips, 0.0)
    best, chance_snr = _best_nearby(clipped, predicted, reach, period_drift)
    predicted_snr, _ = clipped.snr_and_depth(predicted)
    is_better = best.snr > chance_snr and best.snr**2 > max(predicted_snr, 0) ** 2 + chance_snr**2 / 2
    chosen = best.ephemeris if is_better else predicted
    snr, depth = dips.snr_and_depth(chosen)
    return refine(_clip_outliers(dips, 3 * depth), chosen) if snr > _WORTH_REFINING_SNR else Box(chosen, snr)


def _clip_outliers(dips: Dips, allowed_depth: float) -> Dips:
    """Clips the dips, so that a few outliers cannot pull the ephemeris towards themselves."""
    limit = _CLIP_SIGMA / np.sqrt(np.maximum(dips.weight, 1e-300))
    return replace(dips, dip=np.clip(dips.dip, -limit, limit + max(allowed_depth, 0.0)))


def _best_nearby(dips: Dips, event: Ephemeris, reach_days: float, period_drift: float) -> tuple[Box, float]:
    """Returns the best box within reach, and the signal-to-noise that noise could give in so many trials."""
    period, duration = event.period_days, event.duration_days
    bin_days = duration / 6
    # Each trial period is defined by how far it moves the transits over the whole span of the data.
    most_drift = min(duration + period_drift * dips.span_days, 20 * duration + period)
    period_count = min(2 * int(2 * most_drift / duration) + 1, _MOST_PERIODS_TRIED)
    drifts = np.array(sorted(np.linspace(-most_drift, most_drift, period_count), key=abs))
    periods = period * (1 + drifts / max(dips.span_days, period))
    bins = min(int(2 * reach_days / bin_days) + 6, int(period / bin_days))
    near = dips.select(np.abs(fold(dips.time, period, event.epoch)) < reach_days + duration + most_drift)
    origin = event.epoch - bins * bin_days / 2
    snr, period_index, _, first_bin = best_of_boxes(
        near.time, near.dip, near.weight, periods, origin, bin_days, bins, np.array([6]), np.ones(1)
    )
    best = Ephemeris(float(periods[period_index]), origin + (first_bin + 3) * bin_days, duration)
    return Box(best, snr), float(np.sqrt(2 * np.log(period_count * bins / 3)) + 2.0)
