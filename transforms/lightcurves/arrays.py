"""A light curve in memory, as plain arrays, astropy's Time and quantities, or lightkurve's objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits_piece import stellar_parameters
from exobeam.transforms.lightcurves.flux_units import ARRAYS, to_flux
from exobeam.transforms.lightcurves.merging import in_time_order, merge_files
from exobeam.transforms.lightcurves.reading import check_units
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD

# The formats of astropy's Time that count days, with the Julian date that each counts from.
_DAY_FORMATS = {"jd": 0.0, **ZERO_BJD}
_SCALES = {1e-2: "percent", 1e-3: "ppt", 1e-6: "ppm"}
# Forty years: more than any ephemeris spans, and less than MJD is from BKJD.
_FARTHEST_EPOCH_DAYS = 15_000


@dataclass(frozen=True)
class GivenCurve:
    """Finite `pieces` in order, whose times are in the user's own system.

    Attributes:
        zero_jd: what the times count from, if they say.
        scale: their time scale, such as tdb, if they were astropy's Time.
    """

    pieces: list[Piece]
    stellar: StellarParameters
    zero_jd: float | None
    scale: str | None
    mission: str

    def ephemeris(self, period_days: Any, epoch: Any, duration_hours: Any) -> Ephemeris:
        """An event on this curve's times. Each value is a number or a quantity; the epoch may be a Time."""
        period, hours = _number(period_days, "d", "the period"), _number(duration_hours, "h", "the duration")
        event = Ephemeris.checked(period, self._epoch(epoch), hours)
        first, last = self.pieces[0].time[0], self.pieces[-1].time[-1]
        if not first - _FARTHEST_EPOCH_DAYS < event.epoch < last + _FARTHEST_EPOCH_DAYS:
            raise InputError(
                f"the epoch, {event.epoch:.10g}, is not in the same time system as the times, "
                f"{first:.10g} to "
                f"{last:.10g}. BTJD is BJD - 2457000, and BKJD is BJD - 2454833"
            )
        return event

    def _epoch(self, epoch: Any) -> float:
        if not _is_time(epoch):
            value = _number(epoch, "d", "the epoch")
            return value - (self.zero_jd or 0.0) if value > FULL_BJD_ABOVE else value
        # Times that do not say what they count from are taken to be in the epoch's own format.
        zero = _DAY_FORMATS.get(epoch.format, 0.0) if self.zero_jd is None else self.zero_jd
        return float(_days_since(epoch, zero, self.scale))


def given_curve(time: Any, flux: Any = None) -> GivenCurve:
    """From `time` and `flux`, or lists of each; or from a LightCurve or a collection of them, as `time`."""
    curves = _light_curves(time) if flux is None else []
    if curves:
        times, fluxes = [x.time for x in curves], [x.flux for x in curves]
    elif isinstance(time, list | tuple) and isinstance(flux, list | tuple) and time and np.ndim(time[0]):
        times, fluxes = list(time), list(flux)
    else:
        times, fluxes = [time], [flux]
    zero = _DAY_FORMATS.get(times[0].format, 0.0) if _is_time(times[0]) else None
    scale = times[0].scale if _is_time(times[0]) else None
    days = [_days_since(x, zero or 0.0, scale) if _is_time(x) else in_unit(x, "d", "time") for x in times]
    if [x.shape for x in days] != [np.shape(x) for x in fluxes] or any(x.ndim != 1 for x in days):
        raise InputError(
            f"time and flux must be 1-D and of one length, got {[x.shape for x in days]} and "
            f"{[np.shape(x) for x in fluxes]}"
        )
    centroids = [_centroids(x) for x in curves] or [None] * len(days)
    pieces = [
        Piece(
            "the light curve",
            ARRAYS,
            None,
            None,
            t,
            _as_flux(y),
            "flux",
            centroids=xy,
            unit_is_stated=hasattr(y, "unit"),
        ).finite()
        for t, y, xy in zip(days, fluxes, centroids, strict=True)
    ]
    if not (pieces := [in_time_order(piece) for piece in pieces if piece.time.size]):
        raise InputError("the light curve has no finite point")
    check_units(pieces)
    pieces = merge_files(pieces, join=False)
    if zero is None and pieces[0].time[0] > FULL_BJD_ABOVE:
        zero = 0.0
    header = getattr(curves[0], "meta", {}) if curves else {}
    stellar = stellar_parameters(header, missing_value=-1)
    mission = str(header.get("MISSION") or header.get("TELESCOP")).lower()
    return GivenCurve(pieces, stellar, zero, scale, mission if mission in MISSIONS else "other")


def in_unit(values: Any, unit: str, what: str) -> Floats:
    """Plain numbers are taken to be in `unit` already."""
    try:
        return _floats(values.to(unit) if hasattr(values, "to") and getattr(values, "unit", True) else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be in units of time, or plain numbers: {error}") from None


def _number(value: Any, unit: str, what: str) -> float:
    if (values := in_unit(value, unit, what)).size != 1:
        raise InputError(f"{what} must be one number, and is {values.size}")
    return float(values.item())


def _light_curves(given: Any) -> Sequence[Any]:
    is_one = hasattr(given, "time") and hasattr(given, "flux")
    curves = [given] if is_one or not hasattr(given, "__getitem__") else list(given)
    if not curves or not all(hasattr(x, "time") and hasattr(x, "flux") for x in curves):
        raise InputError("give time and flux, or a lightkurve LightCurve or a collection of them")
    return curves


def _is_time(values: Any) -> bool:
    return hasattr(values, "jd1") and not hasattr(values, "sec")  # A TimeDelta has both.


def _days_since(time: Any, zero_jd: float, scale: str | None) -> Floats:
    time = getattr(time, scale or time.scale)
    if _DAY_FORMATS.get(time.format) == zero_jd:
        return _floats(time.value)
    return _floats(time.jd1) - zero_jd + _floats(time.jd2)


def _floats(values: Any) -> Floats:
    """With NaN for what is masked."""
    values = getattr(values, "value", values)
    plain = np.array(getattr(values, "unmasked", values), np.float64)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        plain[np.broadcast_to(values.mask, plain.shape)] = np.nan
    return plain


def _as_flux(values: Any) -> Floats:
    try:
        plain = _floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"flux must be numbers: {error}") from None
    if (unit := getattr(values, "unit", None)) is None:
        return plain
    if (name := str(unit).partition("(")[0]) in ("mag", "mmag"):
        return to_flux(plain, name)
    return to_flux(plain, _SCALES.get(float(f"{unit.to(''):.3g}")) if unit.is_equivalent("") else None)


def _centroids(curve: Any) -> Floats | None:
    names = ("centroid_col", "centroid_row")
    return (
        np.array([_floats(curve[x]) for x in names])
        if set(names) <= set(getattr(curve, "colnames", ()))
        else None
    )
