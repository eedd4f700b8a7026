"""Reads a text table of time and brightness, from any telescope, as one piece of a light curve."""

import re
import time as clock

import numpy as np

from exobeam.configs.inputs import LightCurveSettings, Limits
from exobeam.configs.missions import Mission, mission_named
from exobeam.configs.products import CSV
from exobeam.errors import LightCurveError
from exobeam.text import first_few
from exobeam.transforms.lightcurves import column_names
from exobeam.transforms.lightcurves.column_names import FluxColumn, TimeColumn
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.flux_units import to_flux
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.tables.delimited import parse_delimited
from exobeam.transforms.tables.raw import RawTable, column_key
from exobeam.transforms.times import FULL_BJD_ABOVE, OBSERVED_BJD, UNIX_ZERO_JD, ZERO_BJD, from_zero


class NoTimeColumnError(LightCurveError):
    """A table with no column of times, which may be some other kind of table."""


class NoLightCurveError(NoTimeColumnError):
    """A file that is named for a star but holds notes or a log. It is skipped without failing the star."""


def read_csv_piece(
    data: bytes, path: str, mission: str | None, settings: LightCurveSettings, limits: Limits
) -> Piece:
    known = column_names.KnownColumns(settings.flux_column)
    table = parse_delimited(data, path, known, max_rows=limits.max_points_per_star)
    table = _with_units_in_names(table)
    time_column = column_names.time_column(table.columns)
    flux_column = _flux_column(table, settings)
    if time_column is None or flux_column is None:
        error_type: type[LightCurveError] = NoLightCurveError
        if _is_meant_as_data(table, path):
            error_type = LightCurveError if time_column else NoTimeColumnError
        raise error_type(
            f"{path} needs a header with the columns time and {settings.flux_column or 'flux (or mag)'}; "
            f"it has {first_few(list(table.columns), 20)}"
        )
    if table.malformed:
        row, problem = min(table.malformed.items())
        raise LightCurveError(f"{path}, line {table.lines[row]}: {problem}")
    band_column = table.find(["filter", "band", "passband"])
    bands = set(table.columns[band_column]) - {""} if band_column else set()
    if len(bands) > 1:
        raise LightCurveError(
            f"{path} mixes the filters {first_few(sorted(bands), 5)}, whose levels differ. Save each in "
            "a file of its own"
        )
    unit = flux_column.unit or settings.csv_flux_unit
    if unit == "flux" and settings.csv_flux_unit in ("fraction", "percent", "ppt", "ppm"):
        # The setting outranks a name such as `rel_flux`, which lies around 0 as often as around 1.
        unit = settings.csv_flux_unit
    time = _numbers(table, time_column.name)
    flux = to_flux(_numbers(table, flux_column.name), unit)
    flux[flux == 0] = np.nan  # Photometry programs write 0 for a frame in which they lost the star.
    mission_info = mission_named(mission)
    if (quality := table.find(["quality"])) and mission_info.time_system:
        flags = np.nan_to_num(_numbers(table, quality)).astype(np.int64)
        flux[flags & mission_info.quality_bits(settings.quality_mask) != 0] = np.nan
    time = from_zero(time, _zero_bjd(time_column, time, mission_info, settings, path))
    return Piece(path, CSV, None, None, time, flux, flux_column.name, unit_is_stated=unit is not None)


def _with_units_in_names(table: RawTable) -> RawTable:
    """If the row under the header holds units, moves them into the column names, as in `flux [ppm]`."""
    units = {name: cells[0].strip("[]()") for name, cells in table.columns.items() if cells}
    first_row_has_number = any(re.match(r"[-+]?\.?\d", cell) for cell in units.values())
    if len(table) < 2 or not any(units.values()) or first_row_has_number:
        return table
    known = column_names.KnownColumns(None)
    new_names = {
        name: f"{name} [{unit}]" if unit and column_key(name) in known else name
        for name, unit in units.items()
    }
    return RawTable(
        table.path,
        {new_names[name]: cells[1:] for name, cells in table.columns.items()},
        table.lines[1:],
        {row - 1: problem for row, problem in table.malformed.items() if row},
    )


def _is_meant_as_data(table: RawTable, path: str) -> bool:
    """Returns whether a file is a data table and not notes: it has two numeric columns, or is CSV or TSV."""
    numeric_columns = sum(any(cells) and table.is_numeric(name) for name, cells in table.columns.items())
    return numeric_columns >= 2 or path.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _flux_column(table: RawTable, settings: LightCurveSettings) -> FluxColumn | None:
    if not settings.flux_column:
        return column_names.flux_column(table.columns)
    name = table.find([settings.flux_column])
    return FluxColumn(name, column_names.unit_named_by(name)) if name else None


def _zero_bjd(
    column: TimeColumn, time: Floats, mission: Mission, settings: LightCurveSettings, path: str
) -> float:
    """Returns the BJD that the times count from, which must put them at plausible dates.

    Very large times are full BJD. Otherwise the column's name decides, or else the setting
    `light_curves.csv_time_system`, or else the mission's own time system.
    """
    if not (finite := time[np.isfinite(time)]).size:
        return 0.0
    first, last = finite.min(), finite.max()
    # Each zero point that may be meant, with the earliest and latest dates that it may give.
    choices: list[tuple[float, float, float]] = []
    if last > FULL_BJD_ABOVE:
        choices.append((0.0, *OBSERVED_BJD))
    elif column.zero_bjd is not None:
        choices.append((column.zero_bjd, *OBSERVED_BJD))
    else:
        if settings.csv_time_system:
            choices.append((ZERO_BJD[settings.csv_time_system], *OBSERVED_BJD))
        if mission.time_system and not column.is_julian:
            next_year = UNIX_ZERO_JD + clock.time() / 86400 + 365
            earliest, latest = mission.epochs_bjd
            choices.append((ZERO_BJD[mission.time_system], earliest, min(latest, next_year)))
    for zero, earliest, latest in choices:
        if earliest <= first + zero and last + zero <= latest:
            return zero
    tried = f" nor plausible as BJD - {choices[0][0]:.10g}" if choices and choices[0][0] else ""
    raise LightCurveError(
        f"{path}: the times in {column.name}, {first:.10g} to {last:.10g}, are not full BJD{tried}. Name the "
        "column bkjd, btjd, mjd, rjd or as in `BJD - 2450000`, or set light_curves.csv_time_system"
    )


def _numbers(table: RawTable, name: str) -> Floats:
    """Returns a copy of a column's values, or raises LightCurveError at its first unreadable cell."""
    values, unreadable = table.numbers(name)
    if unreadable.any():
        row = int(unreadable.argmax())
        cell = table.columns[name][row]
        raise LightCurveError(f"{table.path}, line {table.lines[row]}: {name} is {cell!r}, not a number")
    return values.copy()
