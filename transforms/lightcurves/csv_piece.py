"""A plain table of time and flux, from any telescope, to one piece of a light curve."""

import numpy as np

from exobeam.configs.inputs import LightCurveSettings, Limits
from exobeam.configs.missions import mission_named
from exobeam.configs.products import CSV
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.tables.delimited import parse_delimited
from exobeam.transforms.tables.raw import RawTable, column_key
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero

_TIME_SYSTEMS: dict[str, str | None] = {
    **{f"{prefix}{system}": system for system in ZERO_BJD for prefix in ("", "time")},
    "bjdtdb": "bjd",
    "jd": "bjd",
    "time": None,
    "t": None,
}
_FLUX = ("flux", "pdcsap_flux", "rel_flux", "relative_flux", "normalized_flux", "sap_flux")


def read_csv_piece(
    data: bytes, path: str, mission: str | None, settings: LightCurveSettings, limits: Limits
) -> Piece:
    flux_names = (settings.flux_column,) if settings.flux_column else _FLUX
    known = {*_TIME_SYSTEMS, *map(column_key, flux_names)}
    table = parse_delimited(data, path, known, max_rows=limits.max_points_per_star)
    time_name, flux_name = table.find(_TIME_SYSTEMS), table.find(flux_names)
    if time_name is None or flux_name is None:
        raise LightCurveError(
            f"{path} needs a header with the columns time and {flux_names[0]}; "
            f"it has {', '.join(table.columns)}"
        )
    if table.malformed:
        row, problem = min(table.malformed.items())
        raise LightCurveError(f"{path}, line {table.lines[row]}: {problem}")
    time, flux = _numbers(table, time_name), _numbers(table, flux_name)
    about = mission_named(mission)
    if (quality := table.find(["quality"])) and about.time_system:
        flags = np.nan_to_num(_numbers(table, quality)).astype(np.int64)
        flux[flags & about.quality_bits(settings.quality_mask) != 0] = np.nan

    named = _TIME_SYSTEMS[column_key(time_name)]
    if not time.size or np.fmax.reduce(time) > FULL_BJD_ABOVE:
        system = "bjd"
    elif offset := settings.csv_time_system or (named if named != "bjd" else None):
        system = offset
    elif named is None and about.time_system:
        system = about.time_system
    else:
        raise LightCurveError(
            f"{path}: the times in {time_name} are not full BJD. Name the column bkjd, btjd, mjd "
            "or rjd, or set light_curves.csv_time_system"
        )
    return Piece(path, CSV, None, None, from_zero(time, ZERO_BJD[system]), flux, flux_name)


def _numbers(table: RawTable, name: str) -> Floats:
    values, unreadable = table.numbers(name)
    if unreadable.any():
        row = int(unreadable.argmax())
        cell = table.columns[name][row]
        raise LightCurveError(f"{table.path}, line {table.lines[row]}: {name} is {cell!r}, not a number")
    return values.copy()
