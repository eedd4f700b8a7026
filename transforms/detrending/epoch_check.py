"""Catches an epoch in BKJD where the light curve's times are in BTJD, or the other way round.

The two systems give numbers of similar size, so only the light curve can reveal the mistake.
"""

import numpy as np

from exobeam.errors import InputError
from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.transforms.times import ZERO_BJD

_SYSTEM_OFFSET_DAYS = ZERO_BJD["btjd"] - ZERO_BJD["bkjd"]
_CLEAR_DIP_SNR = 8.0


def check_epoch_time_system(curve: Detrended, event: Ephemeris) -> None:
    """Raises InputError if an epoch outside the data shows a clear transit only in the other time system."""
    middle = (curve.time[0] + curve.time[-1]) / 2
    shifted = event.epoch + np.copysign(_SYSTEM_OFFSET_DAYS, middle - event.epoch)
    is_within_data = curve.time[0] <= event.epoch <= curve.time[-1]
    if is_within_data or abs(shifted - middle) > abs(event.epoch - middle):
        return
    if _dip_snr(curve, event, shifted) > max(_CLEAR_DIP_SNR, 3 * _dip_snr(curve, event, event.epoch)):
        if shifted < event.epoch:
            epoch_system, curve_system, direction = "BKJD", "BTJD", "earlier"
        else:
            epoch_system, curve_system, direction = "BTJD", "BKJD", "later"
        raise InputError(
            f"the epoch seems to be in {epoch_system}, and the light curve in {curve_system}: "
            f"there is no transit at it, and a clear one {_SYSTEM_OFFSET_DAYS:.0f} days {direction}"
        )


def _dip_snr(curve: Detrended, event: Ephemeris, epoch: float) -> float:
    """Returns the signal-to-noise of the event's transits if they were centred on `epoch`."""
    transit_flux = curve.flux[np.abs(fold(curve.time, event.period_days, epoch)) < event.duration_days / 2]
    level = np.median(curve.flux)
    sigma = MAD_TO_SIGMA * np.median(np.abs(curve.flux - level)) or 1e-12
    return (
        float((level - transit_flux.mean()) * np.sqrt(transit_flux.size) / sigma)
        if transit_flux.size
        else 0.0
    )
