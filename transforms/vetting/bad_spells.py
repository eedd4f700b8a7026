"""Spells of lost pointing or scattered light, one of which can outweigh a hundred good transits in a fold."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.ndimage import median as medians_by_label

from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.candidates import Candidate

# With fewer transits than this, the star's glitches are evidence against the event, and must stay.
_FEWEST_TRANSITS = 5
_SPELL_DAYS = 0.25
_WILD_VARIANCE = 4.0
_MOST_LEFT_OUT = 0.1


def bad_spells(found: Candidate) -> Floats:
    """The start and end of each spell in which the light curve departs wildly from its own fold.

    A secondary eclipse is in the fold, so it is never taken for one.
    """
    curve, event = found.transits.curve, found.ephemeris
    if np.count_nonzero(found.transits.covered) < _FEWEST_TRANSITS:
        return np.empty((0, 2))
    phase = fold(curve.time, event.period_days, event.epoch)
    # Odd and even orbits are folded apart, in case the true period is twice this one.
    doubled = fold(curve.time, 2 * event.period_days, event.epoch)
    labels, which = np.unique(np.rint(6 * doubled / event.duration_days), return_inverse=True)
    usual = np.asarray(medians_by_label(curve.dip, which, np.arange(labels.size)))
    # In and beside an eclipse, the slope across a bin is no fault.
    allowed = maximum_filter1d(np.abs(usual), 5, mode="wrap")[which]
    outside = np.abs(phase) > min(event.duration_days, 0.25 * event.period_days)
    squares = (curve.weight * np.maximum(np.abs(curve.dip) - allowed, 0) ** 2)[outside]
    starts, spell = np.unique(np.floor(curve.time[outside] / _SPELL_DAYS), return_inverse=True)
    variances = np.bincount(spell, squares) / np.bincount(spell)
    if not variances.size:
        return np.empty((0, 2))
    typical = np.median(
        np.bincount(spell, (curve.weight * (curve.dip - usual[which]) ** 2)[outside]) / np.bincount(spell)
    )
    limit = max(_WILD_VARIANCE * typical, np.quantile(variances, 1 - _MOST_LEFT_OUT))
    return _SPELL_DAYS * (starts[variances > limit, None] + np.array([-0.5, 1.5]))
