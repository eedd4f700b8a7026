"""Reads a light curve that is in memory: plain arrays, astropy's Time and quantities, or lightkurve's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.crowding import crowding_of, without_neighbours
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits_piece import stellar_parameters
from exobeam.transforms.lightcurves.flux_units import ARRAYS, to_flux, to_flux_error
from exobeam.transforms.lightcurves.merging import in_time_order, merge_files
from exobeam.transforms.lightcurves.products import segment_of
from exobeam.transforms.lightcurves.reading import check_units
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero

# The formats of astropy's Time that count days, with the Julian date that each counts from.
_DAY_FORMATS = {"jd": 0.0, **ZERO_BJD}
_UNIT_BY_SCALE = {1e-2: "percent", 1e-3: "ppt", 1e-6: "ppm"}
# An epoch further than this from the data is taken to be in another time system. Forty years is more than
# any ephemeris spans, and less than the offset between MJD and BKJD.
_FARTHEST_EPOCH_DAYS = 15_000


@dataclass(frozen=True)
class InMemoryCurve:
    """A light curve that a user passed in. Its times stay in the user's own time system.

    Attributes:
        pieces: its finite points, in time order.
        stellar: the star's parameters, from a lightkurve object's metadata.
        zero_jd: the Julian date that the times count from; None if that is unknown.
        scale: their time scale, such as tdb, if they were astropy's Time.
        mission: from a lightkurve object's metadata, or else `other`.
    """

    pieces: list[Piece]
    stellar: StellarParameters
    zero_jd: float | None
    scale: str | None
    mission: str

    @property
    def offset_days(self) -> float:
        """The days to add to its times to put them on a pipeline's scale; 0 if their zero is unknown."""
        return 0.0 if self.zero_jd is None else from_zero(0.0, self.zero_jd)

    def ephemeris(self, period_days: Any, epoch: Any, duration_hours: Any) -> Ephemeris:
        """Returns a checked ephemeris in this curve's time system.

        Each value is a number or a quantity, and the epoch may also be an astropy Time.
        """
        period = _number(period_days, "d", "the period")
        hours = _number(duration_hours, "h", "the duration")
        event = Ephemeris.checked(period, self._epoch_in_curve_system(epoch), hours)
        first, last = self.pieces[0].time[0], self.pieces[-1].time[-1]
        if not first - _FARTHEST_EPOCH_DAYS < event.epoch < last + _FARTHEST_EPOCH_DAYS:
            raise InputError(
                f"the epoch, {event.epoch:.10g}, is not in the same time system as the times, "
                f"{first:.10g} to {last:.10g}. BTJD is BJD - 2457000, and BKJD is BJD - 2454833"
            )
        return event

    def _epoch_in_curve_system(self, epoch: Any) -> float:
        if not _is_astropy_time(epoch):
            value = _number(epoch, "d", "the epoch")
            return value - (self.zero_jd or 0.0) if value > FULL_BJD_ABOVE else value
        # Times that do not say what they count from are taken to be in the epoch's own format.
        zero = _DAY_FORMATS.get(epoch.format, 0.0) if self.zero_jd is None else self.zero_jd
        return float(_days_since(epoch, zero, self.scale))


def in_memory_curve(time: Any, flux: Any = None, flux_error: Any = None) -> InMemoryCurve:
    """Checks and merges a user's light curve.

    Pass `time` and `flux` as two arrays or two lists of arrays. Or pass a lightkurve LightCurve, or a
    collection of them, as `time` alone.
    """
    curves = _lightkurve_curves(time) if flux is None else []
    errors: list[Any]
    if curves and flux_error is not None:
        raise InputError("flux_error goes with time and flux: a LightCurve has its own errors")
    if curves:
        times, fluxes = [curve.time for curve in curves], [curve.flux for curve in curves]
        errors = [getattr(curve, "flux_err", None) for curve in curves]
    elif isinstance(time, list | tuple) and isinstance(flux, list | tuple) and time and np.ndim(time[0]):
        times, fluxes = list(time), list(flux)
        errors = [None] * len(time) if flux_error is None else list(flux_error)
    else:
        times, fluxes, errors = [time], [flux], [flux_error]
    zero = _DAY_FORMATS.get(times[0].format, 0.0) if _is_astropy_time(times[0]) else None
    scale = times[0].scale if _is_astropy_time(times[0]) else None
    days = [
        _days_since(part, zero or 0.0, scale) if _is_astropy_time(part) else in_unit(part, "d", "time")
        for part in times
    ]
    time_shapes, flux_shapes = [part.shape for part in days], [np.shape(part) for part in fluxes]
    if time_shapes != flux_shapes or any(part.ndim != 1 for part in days):
        raise InputError(f"time and flux must be 1-D and of one length, got {time_shapes} and {flux_shapes}")
    if len(errors) != len(days) or any(
        np.ndim(x) and np.shape(x) != y for x, y in zip(errors, flux_shapes, strict=True)
    ):
        raise InputError("flux_error must be one number, or have the shape of flux")
    pieces = [
        _piece(*parts) for parts in zip(days, fluxes, errors, curves or [None] * len(days), strict=True)
    ]
    pieces = [in_time_order(piece) for piece in pieces if piece.time.size]
    if not pieces:
        raise InputError("the light curve has no finite point")
    check_units(pieces)
    pieces = merge_files(pieces, join=False)
    if zero is None and pieces[0].time[0] > FULL_BJD_ABOVE:
        zero = 0.0
    header = getattr(curves[0], "meta", {}) if curves else {}
    stellar = stellar_parameters(header, missing_value=-1)
    mission = str(header.get("MISSION") or header.get("TELESCOP")).lower()
    return InMemoryCurve(pieces, stellar, zero, scale, mission if mission in MISSIONS else "other")


def _piece(days: Floats, flux: Any, flux_error: Any, curve: Any) -> Piece:
    """Returns one part's finite points. `curve` is the LightCurve that they are from, or None."""
    try:
        values, unit = _floats(flux), _flux_unit(flux)
        errors = None if flux_error is None else to_flux_error(values, _floats(flux_error), unit)
    except (TypeError, ValueError) as error:
        raise InputError(f"flux must be numbers: {error}") from None
    header = getattr(curve, "meta", {})
    piece = Piece(
        path="the light curve",
        product=ARRAYS,
        star=None,
        segment=segment_of(header),
        time=days,
        flux=to_flux(values, unit),
        flux_column="flux",
        centroids=_centroids(curve),
        unit_is_stated=hasattr(flux, "unit"),
        crowding=crowding_of(header),
        flux_error=errors,
    )
    return without_neighbours(piece, str(header.get("FLUX_ORIGIN"))).finite()


def in_unit(values: Any, unit: str, what: str) -> Floats:
    """Converts a quantity to floats in `unit`. Plain numbers are taken to be in `unit` already."""
    try:
        has_unit = hasattr(values, "to") and getattr(values, "unit", True)
        return _floats(values.to(unit) if has_unit else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be in units of time, or plain numbers: {error}") from None


def _number(value: Any, unit: str, what: str) -> float:
    if (values := in_unit(value, unit, what)).size != 1:
        raise InputError(f"{what} must be one number, and is {values.size}")
    return float(values.item())


def _lightkurve_curves(source: Any) -> Sequence[Any]:
    """Returns a LightCurve, or a collection of them, as a list."""
    is_one_curve = hasattr(source, "time") and hasattr(source, "flux")
    curves = [source] if is_one_curve or not hasattr(source, "__getitem__") else list(source)
    if not curves or not all(hasattr(curve, "time") and hasattr(curve, "flux") for curve in curves):
        raise InputError("give time and flux, or a lightkurve LightCurve or a collection of them")
    return curves


def _is_astropy_time(values: Any) -> bool:
    return hasattr(values, "jd1") and not hasattr(values, "sec")  # A TimeDelta has both.


def _days_since(time: Any, zero_jd: float, scale: str | None) -> Floats:
    """Returns an astropy Time as days since `zero_jd`, on the time scale `scale` or else its own."""
    time = getattr(time, scale or time.scale)
    if _DAY_FORMATS.get(time.format) == zero_jd:
        return _floats(time.value)
    return _floats(time.jd1) - zero_jd + _floats(time.jd2)


def _floats(values: Any) -> Floats:
    """Returns the values as a plain float64 array, without a unit and with NaN where they are masked."""
    values = getattr(values, "value", values)
    plain = np.array(getattr(values, "unmasked", values), np.float64)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        plain[np.broadcast_to(values.mask, plain.shape)] = np.nan
    return plain


def _flux_unit(values: Any) -> str | None:
    """Returns the values' astropy unit if it is mag, mmag, percent, ppt or ppm."""
    if (unit := getattr(values, "unit", None)) is None:
        return None
    if (name := str(unit).partition("(")[0]) in ("mag", "mmag"):
        return name
    return _UNIT_BY_SCALE.get(float(f"{unit.to(''):.3g}")) if unit.is_equivalent("") else None


def _centroids(curve: Any) -> Floats | None:
    names = ("centroid_col", "centroid_row")
    if not set(names) <= set(getattr(curve, "colnames", ())):
        return None
    return np.array([_floats(curve[name]) for name in names])
