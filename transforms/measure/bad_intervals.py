"""Finds intervals of lost pointing or scattered light, one of which can outweigh a hundred good transits."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.ndimage import median as medians_by_label

from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats

# With fewer transits than this, the star's glitches are evidence against the event, and must stay.
_FEWEST_TRANSITS = 5
_INTERVAL_DAYS = 0.25
# An interval is bad if its variance is more than this many times a typical interval's.
_BAD_VARIANCE_RATIO = 4.0
_MOST_FRACTION_LEFT_OUT = 0.1


def bad_intervals(measured: MeasuredEvent) -> Floats:
    """Returns the start and end time of each interval in which the light curve departs far from its fold.

    A secondary eclipse is part of the fold, so it is never taken for a bad interval.
    """
    curve, event = measured.transits.curve, measured.ephemeris
    if np.count_nonzero(measured.transits.covered) < _FEWEST_TRANSITS:
        return np.empty((0, 2))
    # Odd and even orbits are folded separately, in case the true period is twice this one.
    double_phase = fold(curve.time, 2 * event.period_days, event.epoch)
    bins, bin_of_point = np.unique(np.rint(6 * double_phase / event.duration_days), return_inverse=True)
    bin_medians = np.asarray(medians_by_label(curve.dip, bin_of_point, np.arange(bins.size)))
    # In and beside an eclipse the flux slopes across a bin, so a point may dip as far as any nearby bin does.
    allowed_dip = maximum_filter1d(np.abs(bin_medians), 5, mode="wrap")[bin_of_point]

    phase = fold(curve.time, event.period_days, event.epoch)
    outside = np.abs(phase) > min(event.duration_days, 0.25 * event.period_days)
    intervals, interval_of_point = np.unique(
        np.floor(curve.time[outside] / _INTERVAL_DAYS), return_inverse=True
    )
    if not intervals.size:
        return np.empty((0, 2))

    def variance_by_interval(residuals: Floats) -> Floats:
        squares = (curve.weight * residuals**2)[outside]
        return np.asarray(np.bincount(interval_of_point, squares) / np.bincount(interval_of_point))

    variances = variance_by_interval(np.maximum(np.abs(curve.dip) - allowed_dip, 0))
    typical = np.median(variance_by_interval(curve.dip - bin_medians[bin_of_point]))
    limit = max(_BAD_VARIANCE_RATIO * typical, np.quantile(variances, 1 - _MOST_FRACTION_LEFT_OUT))
    # Each bad interval is widened by half of its length on both sides.
    return _INTERVAL_DAYS * (intervals[variances > limit, None] + np.array([-0.5, 1.5]))
