"""One FITS file to one piece of a light curve."""

from collections.abc import Iterable

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import mission_named
from exobeam.configs.products import FitsFile, Header
from exobeam.errors import LightCurveError, did_you_mean
from exobeam.transforms.lightcurves import products
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits import Table, open_fits
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero


def read_fits_piece(data: bytes, path: str, settings: LightCurveSettings, *, centroids: bool) -> Piece:
    """Read the time, the flux and the cadence numbers, and on request the centroids."""
    primary, table = open_fits(data, path)
    star = products.star_of(primary)
    mission = star.mission if star else products.mission_of(primary)
    known = products.known_products(settings)
    product = products.recognise(FitsFile(primary, table.header, table.name, table.columns, mission), known)
    if product is None:
        raise LightCurveError(
            f"{path} is not a light-curve product that exobeam knows; its columns are "
            + ", ".join(table.columns)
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
        bits = mission_named(mission).quality_bits(settings.quality_mask)
        bits |= layout.hard_bits if settings.quality_mask in ("hard", "hardest") else 0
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
            time=from_zero(time, _zero_bjd(table, time, mission, path)),
            flux=flux,
            flux_column=flux_name,
            cadence=table.column(cadence_name).astype(np.int64) if cadence_name else None,
            centroids=np.array([table.column(x) for x in layout.centroids], np.float64)
            if has_centroids
            else None,
            release=release if isinstance(release := primary.get("DATA_REL"), int) else 0,
            stellar=StellarParameters(
                teff_k=_number(primary, "TEFF"),
                logg=_number(primary, "LOGG"),
                radius_solar=_number(primary, "RADIUS"),
                metallicity=_number(primary, "FEH", "MH"),
                magnitude=_number(primary, "KEPMAG", "TESSMAG"),
            ),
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


def _number(header: Header, *keys: str) -> float:
    values = (header.get(key) for key in keys)
    return float(next((value for value in values if isinstance(value, int | float)), np.nan))


def _zero_bjd(table: Table, time: Floats, mission: str | None, path: str) -> float:
    if not time.size or np.fmax.reduce(time) > FULL_BJD_ABOVE:
        return 0.0
    if (whole := table.header.get("BJDREFI")) is not None:
        return float(whole) + float(table.header.get("BJDREFF", 0))
    unit = str(table.header.get("TUNIT1", "")).lower()
    if system := unit if unit in ZERO_BJD else mission_named(mission).time_system:
        return ZERO_BJD[system]
    raise LightCurveError(f"{path} does not say what its times count from (no BJDREFI or TELESCOP)")
