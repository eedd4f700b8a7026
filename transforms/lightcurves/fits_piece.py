"""Reads one FITS file as one piece of a light curve."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import OTHER, mission_named
from exobeam.configs.products import FitsFile, Header, Product
from exobeam.errors import LightCurveError, did_you_mean
from exobeam.text import first_few
from exobeam.transforms.lightcurves import products
from exobeam.transforms.lightcurves.crowding import crowding_of, without_neighbours
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits import Table, open_fits
from exobeam.transforms.lightcurves.flux_units import to_flux, to_flux_error
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import FULL_BJD_ABOVE, OBSERVED_BJD, ZERO_BJD, from_zero

_ALL_BITS = -1
_ROLLING = ("k2-long", "k2-short")


class UnknownProductError(LightCurveError):
    """A sound FITS table that is not a known product. It is skipped without failing the star."""


class PlainTableError(UnknownProductError):
    """A FITS table that is not from a mission's archive, and is read as any other table is."""


def read_fits_piece(
    data: bytes, path: str, settings: LightCurveSettings, *, centroids: bool, errors: bool = False
) -> Piece:
    """Reads the time, the flux and the cadence numbers, and on request the centroids and the errors."""
    primary, table = open_fits(data, path)
    star = products.star_of(primary)
    mission = star.mission if star else products.mission_of(primary)
    known = products.known_products(settings)
    product = products.recognise(FitsFile(primary, table.header, table.name, table.columns, mission), known)
    if product is None:
        columns = first_few(list(table.columns), 12)
        # An unknown product of a mission has its own conventions, which only the user can vouch for.
        raise (
            UnknownProductError
            if mission not in (None, OTHER) and not settings.time_column
            else PlainTableError
        )(
            f"{path} is not a light-curve product that exobeam knows; its columns are {columns}. To read it "
            "anyway, set light_curves.time_column and light_curves.flux_column"
        )
    layout = known[product]
    mission = layout.mission or mission
    flux_names = (settings.flux_column.upper(),) if settings.flux_column else layout.flux
    time_name = _required_column(table, layout.time, path)
    flux_name = _required_column(table, flux_names, path)
    cadence_name = _first_column(table, layout.cadence)
    try:
        time, flux = _floats(table, time_name), _floats(table, flux_name)
        unit = _flux_unit(table, flux_name) if layout.any_flux_unit else None
        error_name = _first_column(table, [f"{flux_name}_ERR"]) if errors else None
        flux_error = to_flux_error(flux, _floats(table, error_name), unit) if error_name else None
        flux = to_flux(flux, unit)
        for name, bits in _rejected_bits(table, layout, mission, settings):
            if bits and name is not None and name in table.columns:
                flux[table.column(name).astype(np.int64) & bits != 0] = np.nan
        release = primary.get("DATA_REL")
        piece = Piece(
            path=path,
            product=product,
            star=star,
            segment=products.segment_of(primary),
            time=from_zero(time, _zero_bjd(primary, table, time_name, time, mission, path)),
            flux=flux,
            flux_column=flux_name,
            cadence=table.column(cadence_name).astype(np.int64) if cadence_name else None,
            centroids=_centroids(table, layout) if centroids else None,
            release=release if isinstance(release, int) else 0,
            stellar=stellar_parameters(primary, layout.missing_value),
            position=_position(primary),
            crowding=crowding_of(table.header, primary),
            flux_error=flux_error,
            motion=_motion(table, layout) if settings.correct_roll and product in _ROLLING else None,
        )
        origin = str(primary.get("FLUX_ORIGIN", "")) if flux_name == "FLUX" else flux_name
        return without_neighbours(piece, origin) if settings.correct_crowding else piece
    except (TypeError, ValueError) as error:
        raise LightCurveError(f"{path} is a damaged FITS file: {error}") from None


def _rejected_bits(
    table: Table, layout: Product, mission: str | None, settings: LightCurveSettings
) -> list[tuple[str | None, int]]:
    """Returns the names of the flag columns, each with the bits in it that reject a cadence."""
    bits = mission_named(mission).quality_bits(settings.quality_mask)
    if settings.quality_mask in ("hard", "hardest"):
        bits |= layout.hard_bits
    if settings.product_flags:
        bits |= layout.own_bits
    rejected = [(_first_column(table, layout.quality), bits)]
    if layout.own_flags:
        column, switch = layout.own_flags
        if getattr(settings, switch):
            rejected.append((column, _ALL_BITS))
    return rejected


def _centroids(table: Table, layout: Product) -> Floats | None:
    if not all(name in table.columns for name in layout.centroids):
        return None
    return np.array([table.column(name) for name in layout.centroids], np.float64)


def _motion(table: Table, layout: Product) -> Floats | None:
    """Returns the pointing that the mission measured on many stars, or else this star's own centroids."""
    pointing = _centroids(table, replace(layout, centroids=("POS_CORR1", "POS_CORR2")))
    return (
        pointing if pointing is not None and np.isfinite(pointing).mean() > 0.5 else _centroids(table, layout)
    )


def _first_column(table: Table, names: Iterable[str]) -> str | None:
    return next((name for name in map(str.upper, names) if name in table.columns), None)


def _required_column(table: Table, names: tuple[str, ...], path: str) -> str:
    if name := _first_column(table, names):
        return name
    raise LightCurveError(
        f"{path} has no column {names[0]}; it has {', '.join(table.columns)}."
        + did_you_mean(names[0], table.columns)
    )


def _floats(table: Table, name: str) -> Floats:
    column = table.column(name)
    if column.ndim != 1:
        raise TypeError(f"column {name} does not hold one number a row")
    with np.errstate(invalid="ignore"):  # FITS writes NaN with any bit pattern.
        return column.astype(np.float64)


def stellar_parameters(header: Header, missing_value: float | None = None) -> StellarParameters:
    def number(*keys: str) -> float:
        for key in keys:
            value = header.get(key)
            if isinstance(value, int | float) and value != missing_value:
                return float(value)
        return np.nan

    return StellarParameters(
        teff_k=number("TEFF"),
        logg=number("LOGG"),
        radius_solar=number("RADIUS"),
        metallicity=number("FEH", "MH"),
        magnitude=number("KEPMAG", "TESSMAG", "TMAG"),
    )


def _position(header: Header) -> tuple[float, float] | None:
    ra, dec = header.get("RA_OBJ"), header.get("DEC_OBJ")
    return (ra, dec) if isinstance(ra, float) and isinstance(dec, float) else None


def _unit(table: Table, column: str) -> str:
    number = list(table.columns).index(column) + 1
    return str(table.header.get(f"TUNIT{number}", "")).strip().lower()


def _flux_unit(table: Table, column: str) -> str | None:
    """Returns the column's unit, spelled as `to_flux` expects.

    lightkurve saves the flux in whatever unit the user has converted it to.
    """
    unit = _unit(table, column)
    return {"%": "percent", "10**-6": "ppm", "10**-3": "ppt", "10**-2": "percent"}.get(unit, unit)


def _zero_bjd(
    primary: Header, table: Table, column: str, time: Floats, mission: str | None, path: str
) -> float:
    """Returns the BJD that the times count from: by their column's unit, the header, or the mission."""
    last = np.fmax.reduce(time) if time.size else np.nan
    if np.isnan(last) or last > FULL_BJD_ABOVE:
        return 0.0
    headers_with_zero = (header for header in (table.header, primary) if header.get("BJDREFI") is not None)
    header = next(headers_with_zero, None)
    # No mission's times lie around zero, as phases do.
    if "Folded" in str(primary.get("CREATOR", "")) or np.fmin.reduce(time) < 0 < last:
        raise LightCurveError(
            f"{path} is folded, so its times are phases: save the light curve before folding"
        )
    # lightkurve may keep the header's zero point though the user has changed the column's.
    if (unit := _unit(table, column)) in ZERO_BJD and unit != "bjd":
        zero = ZERO_BJD[unit]
    elif header:
        zero = float(header.get("BJDREFI")) + float(header.get("BJDREFF", 0))
    elif system := mission_named(mission).time_system:
        zero = ZERO_BJD[system]
    else:
        raise LightCurveError(f"{path} does not say what its times count from (no BJDREFI or TELESCOP)")
    if not OBSERVED_BJD[0] <= last + zero <= OBSERVED_BJD[1]:
        raise LightCurveError(f"{path}: its times, up to {last:.10g}, are not plausible as BJD - {zero:.10g}")
    return zero
