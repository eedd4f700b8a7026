"""Reads a table of time and brightness, from any telescope, as one piece of a light curve."""

import logging
import time as clock
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from exobeam.configs.inputs import LightCurveSettings, Limits
from exobeam.configs.missions import Mission, mission_named
from exobeam.configs.products import CSV
from exobeam.errors import LightCurveError, did_you_mean
from exobeam.text import first_few
from exobeam.transforms.lightcurves import column_names, table_columns
from exobeam.transforms.lightcurves.bands import in_chosen_band
from exobeam.transforms.lightcurves.column_names import FluxColumn, TimeColumn
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.flux_units import to_flux, to_flux_error
from exobeam.transforms.lightcurves.table_columns import TableColumns, TextInNumbersError
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.tables.formats import binary_format
from exobeam.transforms.times import (
    FULL_BJD_ABOVE,
    OBSERVED_BJD,
    UNIX_ZERO_JD,
    ZERO_BJD,
    from_zero,
    utc_to_tdb,
)

_log = logging.getLogger(__name__)
# A point whose error is this many times the median is a failed measurement.
_LARGEST_ERROR = 5.0


class NoTimeColumnError(LightCurveError):
    """A table with no column of times, which may be some other kind of table."""


class NoLightCurveError(NoTimeColumnError):
    """A file that is named for a star but holds notes or a log. It is skipped without failing the star."""


def read_table_piece(
    data: bytes, path: str, mission: str | None, settings: LightCurveSettings, limits: Limits, *, errors: bool
) -> Piece:
    file_format = binary_format(data)
    if file_format == "parquet":
        return _piece(table_columns.parquet_columns(data, path, limits), mission, settings, errors)
    if file_format == "fits":
        return _piece(table_columns.fits_columns(data, path), mission, settings, errors)
    known = column_names.KnownColumns(settings.flux_column, settings.time_column)
    with suppress(TextInNumbersError, NoTimeColumnError):
        if table := table_columns.plain_text_columns(data, path, known, limits):
            return _piece(table, mission, settings, errors)
    return _piece(table_columns.text_columns(data, path, known, limits), mission, settings, errors)


def _piece(
    table: TableColumns, mission: str | None, settings: LightCurveSettings, keep_errors: bool
) -> Piece:
    time_column, flux_column = _time_and_flux(table, settings)
    if table.raw is not None and table.raw.malformed:
        row, problem = min(table.raw.malformed.items())
        raise LightCurveError(f"{table.path}, line {table.raw.lines[row]}: {problem}")
    if (original := table.find("time_original")) and not settings.time_column:
        raise LightCurveError(
            f"{table.path} is folded, so its times are phases: set light_curves.time_column={original}"
        )
    unit = flux_column.unit or settings.csv_flux_unit
    if unit == "flux" and settings.csv_flux_unit in ("fraction", "percent", "ppt", "ppm"):
        # The setting outranks a name such as `rel_flux`, which lies around 0 as often as around 1.
        unit = settings.csv_flux_unit
    mission_info = mission_named(mission)
    time = _times(table, time_column, mission_info, settings)
    flux = to_flux(table.numbers(flux_column.name), unit)
    flux[flux == 0] = np.nan  # Photometry programs write 0 for a frame in which they lost the star.
    if (quality := table.find("quality")) and mission_info.time_system:
        flags = np.nan_to_num(table.numbers(quality)).astype(np.int64)
        flux[flags & mission_info.quality_bits(settings.quality_mask) != 0] = np.nan
    keep = in_chosen_band(table, _named(table, settings, "band_column"), time, flux, settings)
    time, flux = time[keep], flux[keep]
    if error_column := _named(table, settings, "error_column"):
        errors = table.numbers(error_column)[keep]
        usual = np.median(errors[errors > 0]) if (errors > 0).any() else np.inf
        flux[~(errors <= _LARGEST_ERROR * usual)] = np.nan
    piece = Piece(table.path, CSV, None, None, time, flux, flux_column.name, unit_is_stated=unit is not None)
    if keep_errors and (name := error_column or _error_column(table, flux_column.name)):
        flux_error = to_flux_error(table.numbers(flux_column.name), table.numbers(name), unit)
        return replace(piece, flux_error=flux_error[keep])
    return piece


def _error_column(table: TableColumns, flux: str) -> str | None:
    """Returns the column that is named as the flux's error. Without a header, that is the third."""
    names = (f"{flux}_err", f"{flux}_error", f"{flux}_unc", f"e_{flux}", "err", "error", "uncertainty")
    return "3" if table.names == ["1", "2", "3"] else next(filter(None, map(table.find, names)), None)


def _named(table: TableColumns, settings: LightCurveSettings, setting: str) -> str | None:
    """Returns the column that a setting names, or None if it is not set."""
    name = getattr(settings, setting)
    if name and not table.find(name):
        suggestion = did_you_mean(name, table.names)
        raise LightCurveError(f"{table.path} has no column {name} (light_curves.{setting}).{suggestion}")
    return table.find(name)


def _time_and_flux(table: TableColumns, settings: LightCurveSettings) -> tuple[TimeColumn, FluxColumn]:
    meanings = {name: table.meanings.get(name, name) for name in table.names}
    if table.names in (["1", "2"], ["1", "2", "3"]):  # Without a header, a third column is the error.
        meanings |= {"1": "time", "2": "flux"}
    time = column_names.time_column(meanings, table.find(settings.time_column))
    if (
        time and not settings.time_column and table.is_blank(time.name)
    ):  # AAVSO's downloads have an empty HJD.
        time = column_names.time_column({x: y for x, y in meanings.items() if x != time.name}, None) or time
    flux = column_names.flux_column(meanings, table.find(settings.flux_column))
    if settings.time_column and not table.find(settings.time_column):
        time = None
    if settings.flux_column and not table.find(settings.flux_column):
        flux = None
    if time and flux:
        return time, flux
    error_type: type[LightCurveError] = NoLightCurveError
    if _is_meant_as_data(table):
        error_type = LightCurveError if time else NoTimeColumnError
    raise error_type(
        f"{table.path} needs a header with the columns {settings.time_column or 'time'} and "
        f"{settings.flux_column or 'flux (or mag)'}; it has {first_few(table.names, 20)}. Or choose them, by "
        "name or number, with light_curves.time_column and light_curves.flux_column"
    )


def _is_meant_as_data(table: TableColumns) -> bool:
    """Returns whether a file is a data table and not notes: it has two numeric columns, or is CSV or TSV."""
    if (raw := table.raw) is None:
        return sum(map(table_columns.is_number, table.typed.values())) >= 2
    numeric_columns = sum(any(cells) and raw.is_numeric(name) for name, cells in raw.columns.items())
    return numeric_columns >= 2 or raw.path.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _times(table: TableColumns, column: TimeColumn, mission: Mission, settings: LightCurveSettings) -> Floats:
    """Returns the times on exobeam's scale, in TDB if they are stated in UTC, as calendar dates are."""
    dates = table.julian_dates(column.name)
    days = table.numbers(column.name) if dates is None else dates
    time = from_zero(days, _zero_bjd(column, days, mission, settings, table.path))
    # lightkurve's own times are in TDB, even when pandas has written them as calendar dates.
    is_calendar_utc = dates is not None and column.name != "time_original"
    scale = column.scale or settings.time_scale or ("utc" if is_calendar_utc else "")
    if not scale and column.is_often_utc:
        _warn_of_time_scale(column.name)
    return utc_to_tdb(time) if scale == "utc" else time


@cache
def _warn_of_time_scale(name: str) -> None:
    _log.warning(
        "The column %s does not state its time scale, and is taken as TDB. If it is UTC, epochs are 69 s "
        "early: set light_curves.time_scale.",
        name,
    )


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
        # Phases lie around zero, where no mission's times do.
        if mission.time_system and not column.is_julian and first > 0:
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
