"""One FITS file to one piece of a light curve."""

from collections.abc import Iterable

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import mission_named
from exobeam.configs.products import FitsFile, Header
from exobeam.errors import LightCurveError, did_you_mean
from exobeam.text import first_few
from exobeam.transforms.lightcurves import products
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits import Table, open_fits
from exobeam.transforms.lightcurves.flux_units import to_flux
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import FULL_BJD_ABOVE, OBSERVED_BJD, ZERO_BJD, from_zero


class UnknownProductError(LightCurveError):
    """A sound FITS table of some other kind. A star does without it."""


def read_fits_piece(data: bytes, path: str, settings: LightCurveSettings, *, centroids: bool) -> Piece:
    """Read the time, the flux and the cadence numbers, and on request the centroids."""
    primary, table = open_fits(data, path)
    star = products.star_of(primary)
    mission = star.mission if star else products.mission_of(primary)
    known = products.known_products(settings)
    product = products.recognise(FitsFile(primary, table.header, table.name, table.columns, mission), known)
    if product is None:
        columns = first_few(list(table.columns), 12)
        raise UnknownProductError(
            f"{path} is not a light-curve product that exobeam knows; its columns are {columns}"
        )
    layout = known[product]
    mission = layout.mission or mission
    flux_names = (settings.flux_column.upper(),) if settings.flux_column else layout.flux
    time_name = _required(table, layout.time, path)
    flux_name = _required(table, flux_names, path)
    cadence_name = _first(table, layout.cadence)
    has_centroids = centroids and all(name in table.columns for name in layout.centroids)
    try:
        time, flux = _floats(table, time_name), _floats(table, flux_name)
        flux = to_flux(flux, _flux_unit(table, flux_name)) if layout.precedence > 1 else flux
        bits = mission_named(mission).quality_bits(settings.quality_mask)
        bits |= layout.hard_bits if settings.quality_mask in ("hard", "hardest") else 0
        bits |= layout.own_bits if settings.product_flags else 0
        flags = [(_first(table, layout.quality), bits)]
        if layout.own_flags and getattr(settings, layout.own_flags[1]):
            flags.append((layout.own_flags[0], -1))
        for name, bits in flags:
            if bits and name is not None and name in table.columns:
                flux[table.column(name).astype(np.int64) & bits != 0] = np.nan
        return Piece(
            path=path,
            product=product,
            star=star,
            segment=products.segment_of(primary),
            time=from_zero(time, _zero_bjd(primary, table, time_name, time, mission, path)),
            flux=flux,
            flux_column=flux_name,
            cadence=table.column(cadence_name).astype(np.int64) if cadence_name else None,
            centroids=np.array([table.column(x) for x in layout.centroids], np.float64)
            if has_centroids
            else None,
            release=release if isinstance(release := primary.get("DATA_REL"), int) else 0,
            stellar=stellar_parameters(primary, layout.missing_value),
            position=_position(primary),
        )
    except (TypeError, ValueError) as error:
        raise LightCurveError(f"{path} is a damaged FITS file: {error}") from None


def _first(table: Table, names: Iterable[str]) -> str | None:
    return next((name for name in map(str.upper, names) if name in table.columns), None)


def _required(table: Table, names: tuple[str, ...], path: str) -> str:
    if name := _first(table, names):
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
        values = (header.get(key) for key in keys)
        return float(next((x for x in values if isinstance(x, int | float) and x != missing_value), np.nan))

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
    return str(table.header.get(f"TUNIT{list(table.columns).index(column) + 1}", "")).strip().lower()


def _flux_unit(table: Table, column: str) -> str | None:
    """lightkurve saves whatever the user has made of the flux."""
    unit = _unit(table, column)
    return {"%": "percent", "10**-6": "ppm", "10**-3": "ppt", "10**-2": "percent"}.get(unit, unit)


def _zero_bjd(
    primary: Header, table: Table, column: str, time: Floats, mission: str | None, path: str
) -> float:
    if not time.size or not (last := np.fmax.reduce(time)) <= FULL_BJD_ABOVE:
        return 0.0
    stated = next((x for x in (table.header, primary) if x.get("BJDREFI") is not None), None)
    # lightkurve may keep the header's zero point though the user has changed the column's.
    if (unit := _unit(table, column)) in ZERO_BJD and unit != "bjd":
        zero = ZERO_BJD[unit]
    elif stated:
        zero = float(stated.get("BJDREFI")) + float(stated.get("BJDREFF", 0))
    elif system := mission_named(mission).time_system:
        zero = ZERO_BJD[system]
    else:
        raise LightCurveError(f"{path} does not say what its times count from (no BJDREFI or TELESCOP)")
    if not OBSERVED_BJD[0] <= last + zero <= OBSERVED_BJD[1]:
        raise LightCurveError(f"{path}: its times, up to {last:.10g}, are not plausible as BJD - {zero:.10g}")
    return zero
