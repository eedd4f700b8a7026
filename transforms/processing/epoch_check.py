"""Catching an epoch in BKJD where the times are in BTJD, or the other way round. Its size cannot tell."""

import numpy as np

from exobeam.errors import InputError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.transforms.processing.detrending import Detrended
from exobeam.transforms.times import ZERO_BJD

_SLIP_DAYS = ZERO_BJD["btjd"] - ZERO_BJD["bkjd"]
_CLEAR_DIP_SNR = 8.0


def refuse_slipped_epoch(curve: Detrended, event: Ephemeris) -> None:
    """Refuse an epoch outside the data that shows no transit, if it would show one in the other system."""
    middle = (curve.time[0] + curve.time[-1]) / 2
    shifted = event.epoch + np.copysign(_SLIP_DAYS, middle - event.epoch)
    if curve.time[0] <= event.epoch <= curve.time[-1] or abs(shifted - middle) > abs(event.epoch - middle):
        return
    if _dip_snr(curve, event, shifted) > max(_CLEAR_DIP_SNR, 3 * _dip_snr(curve, event, event.epoch)):
        given, meant = ("BKJD", "BTJD") if shifted < event.epoch else ("BTJD", "BKJD")
        raise InputError(
            f"the epoch seems to be in {given}, and the light curve in {meant}: there is no transit at it, "
            f"and a clear one {_SLIP_DAYS:.0f} days {'earlier' if shifted < event.epoch else 'later'}"
        )


def _dip_snr(curve: Detrended, event: Ephemeris, epoch: float) -> float:
    inside = curve.flux[np.abs(fold(curve.time, event.period_days, epoch)) < event.duration_days / 2]
    level = np.median(curve.flux)
    sigma = MAD_TO_SIGMA * np.median(np.abs(curve.flux - level)) or 1e-12
    return float((level - inside.mean()) * np.sqrt(inside.size) / sigma) if inside.size else 0.0
