"""Opens a table that holds a light curve, in text, Parquet or FITS, as named columns."""

import io
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from exobeam.configs.inputs import Limits
from exobeam.errors import InputError, LightCurveError
from exobeam.transforms.lightcurves.column_names import KnownColumns
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.tables.delimited import find_header, parse_delimited
from exobeam.transforms.tables.formats import open_parquet
from exobeam.transforms.tables.raw import RawTable, check_row_count, column_key
from exobeam.transforms.times import UNIX_ZERO_JD

_HEAD_BYTES = 2**15
_FIRST_ROW = re.compile(rb"^ *[-+]?\.?\d[^\n]*\n", re.MULTILINE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
# An AAVSO report's type fixes its first columns, and it need not have a header.
_AAVSO_KEYWORD = re.compile(
    rb"^#(TYPE|DATE|DATE_TYPE|MEASUREMENT_TYPE) *= *(\w+)", re.MULTILINE | re.IGNORECASE
)
_AAVSO_COLUMNS = {"EXOPLANET": ("DATE", "DIFF", "ERR"), "EXTENDED": ("NAME", "DATE", "MAG", "MERR", "FILT")}
_UNITS = {"mag": "mag", "mmag": "mmag", "ppm": "ppm", "ppt": "ppt", "%": "percent"}
_UNITS |= {"10**-6": "ppm", "10**-3": "ppt", "10**-2": "percent", "1e-06": "ppm", "0.001": "ppt"}


@dataclass(frozen=True)
class TableColumns:
    """A table's columns, which are either `typed` or still `raw` text.

    Attributes:
        meanings: for some columns, a fuller name from the file's metadata, such as `BJD_TDB` for `DATE`.
    """

    path: str
    typed: Mapping[str, Any] = field(default_factory=dict)
    raw: RawTable | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.raw.columns if self.raw is not None else self.typed)

    def find(self, name: str | None) -> str | None:
        """Returns the column with this name or, failing that, at this place from 1."""
        places = {str(place): column for place, column in enumerate(self.names, 1)}
        return (places | {column_key(x): x for x in reversed(self.names)}).get(column_key(name or ""))

    def cells(self, name: str) -> Any:
        """Returns a column as an Arrow array, of whatever type it has."""
        return pa.array(self.raw.columns[name], pa.string()) if self.raw is not None else self.typed[name]

    def is_blank(self, name: str) -> bool:
        if self.raw is not None:
            return not any(self.raw.columns[name])
        return bool(self.typed[name].null_count == len(self.typed[name]))

    def numbers(self, name: str) -> Floats:
        """Returns a copy of a column's values, or raises at its first cell that is no number."""
        if self.raw is None:
            if not is_number(cells := self.typed[name]):
                raise TextInNumbersError(f"{self.path}: the column {name} holds {cells.type}, not numbers")
            return np.asarray(cells.cast(pa.float64(), safe=False)).copy()
        values, unreadable = self.raw.numbers(name)
        if unreadable.any():
            row = int(unreadable.argmax())
            cell = self.raw.columns[name][row]
            raise LightCurveError(
                f"{self.path}, line {self.raw.lines[row]}: {name} is {cell!r}, not a number"
            )
        return values.copy()

    def julian_dates(self, name: str) -> Floats | None:
        """Returns a column of calendar dates with times as Julian dates, or None for any other column."""
        cells = self.cells(name)
        if is_number(cells):
            return None
        if not pa.types.is_timestamp(cells.type):
            texts = [str(cell or "").removesuffix("Z") for cell in cells.to_pylist()]
            if not _ISO_DATE.match(next(filter(None, texts), "")):
                return None
            cells = texts
        try:
            with warnings.catch_warnings(action="ignore"):  # NumPy warns as it converts a time zone to UTC.
                since_1970 = np.array(cells, "datetime64[us]") - np.datetime64(0, "us")
        except ValueError as error:
            raise LightCurveError(f"{self.path}: in {name}, {error}") from None
        return np.asarray(UNIX_ZERO_JD + since_1970 / np.timedelta64(1, "D"))


class TextInNumbersError(LightCurveError):
    """A typed column that should hold numbers. In a text file, a careful reading may yet find them."""


def is_number(cells: Any) -> bool:
    return bool(
        pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) or cells.type == pa.null()
    )


def plain_text_columns(data: bytes, path: str, known: KnownColumns, limits: Limits) -> TableColumns | None:
    """Reads a tidy text table quickly, with pyarrow. Returns None if it needs `text_columns`."""
    first_row = _FIRST_ROW.search(data, 0, _HEAD_BYTES)
    if not first_row or _has_comments(data, first_row.start()):
        return None
    head = data[: first_row.end()]
    first_names, meanings = _metadata(head)
    with suppress(InputError, UnicodeError, pa.ArrowInvalid):
        lines = head.decode("utf-8-sig").splitlines()
        index, delimiter, names = find_header(lines, known, path, first_names)
        names = [" ".join(name.split()) for name in names]
        if index == len(lines) - 2 and len(set(names)) == len(names):
            # A thread of pyarrow's that let go of Python's own bytes during the exit would abort the process.
            rows = pa.BufferOutputStream()
            rows.write(memoryview(data)[first_row.start() :])
            table = csv.read_csv(
                pa.BufferReader(rows.getvalue()),
                csv.ReadOptions(column_names=names),
                csv.ParseOptions(delimiter=delimiter),
            )
            check_row_count(table.num_rows, limits.max_points_per_star, path)
            return TableColumns(path, {name: table[name] for name in names if name}, meanings=meanings)
    return None


def _has_comments(data: bytes, start: int) -> bool:
    """Whether a line after `start` may be a comment. A search for one byte is quickest, so it goes first."""
    return any(data.find(x, start) >= 0 and data.find(b"\n" + x, start) >= 0 for x in (b"#", b"%", b"/"))


def text_columns(data: bytes, path: str, known: KnownColumns, limits: Limits) -> TableColumns:
    """Reads a text table as people save or type it."""
    first_names, meanings = _metadata(data[:_HEAD_BYTES])
    table = parse_delimited(data, path, known, max_rows=limits.max_points_per_star, first_names=first_names)
    return TableColumns(path, raw=_with_units_in_names(table), meanings=meanings)


def _metadata(head: bytes) -> tuple[tuple[str, ...], dict[str, str]]:
    """Returns the names that a text file's format gives its first columns, and what columns mean."""
    if head.startswith(b"# %ECSV"):
        comments = re.findall(r"(?m)^# ?(.*?)\r?$", head.decode(errors="replace"))
        return (), _astropy_meanings(comments[1:])
    stated = {key.decode().upper(): value.decode().upper() for key, value in _AAVSO_KEYWORD.findall(head)}
    if stated.get("TYPE") not in _AAVSO_COLUMNS:
        return (), {}
    is_magnitude = "MAG" in stated.get("MEASUREMENT_TYPE", "")
    time = stated.get("DATE_TYPE") or f"{stated.get('DATE', 'JD')}_UTC"
    return _AAVSO_COLUMNS[stated["TYPE"]], {"DATE": time, "DIFF": "delta_mag" if is_magnitude else "rel_flux"}


def _with_units_in_names(table: RawTable) -> RawTable:
    """If the row under the header holds units, moves them into the column names, as in `flux [ppm]`."""
    units = {name: cells[0].strip("[]()") for name, cells in table.columns.items() if cells}
    first_row_has_number = any(re.match(r"[-+]?\.?\d", cell) for cell in units.values())
    if len(table) < 2 or not any(units.values()) or first_row_has_number:
        return table
    new_names = {
        name: f"{name} [{unit}]" if unit and column_key(name) in KnownColumns() else name
        for name, unit in units.items()
    }
    return RawTable(
        table.path,
        {new_names[name]: cells[1:] for name, cells in table.columns.items()},
        table.lines[1:],
        {row - 1: problem for row, problem in table.malformed.items() if row},
    )


def parquet_columns(data: bytes, path: str, limits: Limits) -> TableColumns:
    try:
        table = open_parquet(data, path, limits, limits.max_points_per_star).read()
    except (OSError, pa.ArrowException) as error:
        raise LightCurveError(f"{path} is a damaged Parquet file: {error}") from None
    astropy_header = (table.schema.metadata or {}).get(b"table_meta_yaml", b"").decode()
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return _with_whole_dates(
        TableColumns(path, columns, meanings=_astropy_meanings(astropy_header.splitlines()))
    )


def fits_columns(data: bytes, path: str) -> TableColumns:
    """Reads a FITS table that is no archive's product, such as one that astropy wrote."""
    from astropy.io import fits

    columns, meanings = {}, {}
    with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as hdus:
        table = next(hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU))
        for column in table.columns:
            name, values = column.name, np.array(table.data[column.name])
            if column.format == "2D" and "JDREF" in table.header:  # astropy keeps a Time as two doubles.
                values = values.sum(axis=1) + table.header["JDREF"]
                meanings[name] = f"JD_{column.coord_type or table.header.get('TIMESYS')}"
            elif unit := _UNITS.get(str(column.unit)):
                meanings[name] = f"{name} [{unit}]"
            if values.ndim == 1 and values.dtype.kind in "fiuSU":
                columns[name] = pa.array(
                    values.astype(str if values.dtype.kind in "SU" else values.dtype.type)
                )
    return _with_whole_dates(TableColumns(path, columns, meanings=meanings))


def _with_whole_dates(table: TableColumns) -> TableColumns:
    """Joins the two parts, `NAME.jd1` and `NAME.jd2`, in which astropy may save a time."""
    split = [name.removesuffix(".jd1") for name in table.names if name.endswith(".jd1")]
    whole = {name: pa.array(table.numbers(f"{name}.jd1") + table.numbers(f"{name}.jd2")) for name in split}
    return replace(table, typed={**table.typed, **whole})


def _astropy_meanings(header: list[str]) -> dict[str, str]:
    """Returns what the YAML header of an astropy table says of its units and its times."""
    if not any("unit:" in line or "astropy.time" in line for line in header):
        return {}
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    # astropy's own reader would need lightkurve, for its formats of time.
    try:
        parsed = get_header_from_yaml(header)
    except YamlParseError:
        return {}
    units = {column["name"]: _UNITS.get(column.get("unit")) for column in parsed.get("datatype", ())}
    meanings = {name: f"{name} [{unit}]" for name, unit in units.items() if unit}
    for name, column in dict(parsed.get("meta", {})).get("__serialized_columns__", {}).items():
        if "scale" in column:
            is_count = column["format"] in ("mjd", "btjd", "bkjd") and "jd1" not in column
            meanings[name] = f"{column['format'] if is_count else 'JD'}_{column['scale']}"
    return meanings
