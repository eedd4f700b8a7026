"""Reads a table file of any format into cells of text. Its content, not its name, gives the format."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from exobeam.configs.events import EventSettings
from exobeam.configs.inputs import Limits
from exobeam.errors import InputError
from exobeam.transforms.tables.delimited import parse_delimited
from exobeam.transforms.tables.raw import RawTable, build_table, check_row_count, header_score

_HeaderAndRows = tuple[Sequence[str], Iterable[tuple[int, Sequence[Any]]]]
# openpyxl pads every row out to its last cell, so the search for the header is bounded: one stray cell far
# away would otherwise make it very slow.
_XLSX_ROWS_SEARCHED, _XLSX_COLUMNS = 300, 2000
_XLSX_ROWS = 2**20  # The format's own limit.
_IPAC = re.compile(
    rb"(?:(?:\\.*|[ \t]*)\r?\n)*\|.*\|[ \t]*\r?\n\|\s*(?:int|long|double|char|real|float|[ildcrf])\s*\|"
)


def binary_format(data: bytes) -> str | None:
    """Returns the name of a table's format, or None for delimited text."""
    start = data[:1024].lstrip(b"\xef\xbb\xbf \r\n")
    if start.startswith(b"PK\x03\x04"):
        return "xlsx"
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"SIMPLE  ="):
        return "fits"
    if start.startswith(b"<") and b"<votable" in data[:4096].lower():
        return "votable"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return "xls"
    return "ascii.ipac" if start[:1] in (b"\\", b"|") and _IPAC.match(data[: 2**20].lstrip()) else None


def parse_table(
    data: bytes, path: str, known: Collection[str], settings: EventSettings, limits: Limits
) -> RawTable:
    """Reads a table of any format. `known` holds the column keys by which its header is found."""
    file_format = binary_format(data)
    if file_format is None:
        return parse_delimited(
            data, path, known, max_rows=limits.max_table_rows, decimal_mark=settings.decimal_mark
        )
    if file_format == "xls":
        raise InputError(f"{path} is in Excel's old format: save it as xlsx or CSV")
    try:
        with warnings.catch_warnings(action="ignore"):
            if file_format == "xlsx":
                header, rows = _read_xlsx(data, path, known, settings.sheet, limits)
            elif file_format == "parquet":
                header, rows = _read_parquet(data, path, limits)
            else:
                header, rows = _read_with_astropy(data, file_format)
            cells = ((line, [_cell_text(value) for value in row]) for line, row in rows)
            return build_table(path, header, cells, max_rows=limits.max_table_rows)
    except InputError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(f"{path} cannot be read as {file_format.removeprefix('ascii.')}: {error}") from None


def _cell_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _refuse_if_larger(size: int, path: str, limits: Limits) -> None:
    if size > limits.max_file_bytes:
        raise InputError(
            f"{path} is, once unzipped, larger than {limits.max_file_megabytes:g} MB "
            "(limits.max_file_megabytes)"
        )


def _read_xlsx(
    data: bytes, path: str, known: Collection[str], sheet: str | None, limits: Limits
) -> _HeaderAndRows:
    """Reads the worksheet that has the best header row, or the one named `sheet`."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _refuse_if_larger(sum(entry.file_size for entry in archive.infolist()), path, limits)
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    if sheet is not None and sheet not in book.sheetnames:
        raise InputError(f"{path} has no sheet {sheet}; it has {', '.join(book.sheetnames)}")
    candidates = []
    for worksheet in [book[sheet]] if sheet else book.worksheets:
        worksheet.reset_dimensions()  # Some programs record the wrong size.
        top = worksheet.iter_rows(max_row=_XLSX_ROWS_SEARCHED, max_col=_XLSX_COLUMNS, values_only=True)
        for line, row in enumerate(top, 1):
            if cells := [_cell_text(value) for value in row if value is not None]:
                rank = (header_score(cells, known), len(cells))
                candidates.append((rank, worksheet, line, row))
    if not candidates:
        raise InputError(f"{path} holds no table: its sheets are empty")
    _, worksheet, line, header = max(candidates, key=lambda candidate: candidate[0])
    # Cells to the right of the header are ignored. In a text table an extra cell may mean that the others
    # have shifted, but in a worksheet it cannot.
    width = max(column for column, name in enumerate(header, 1) if name is not None)
    below_header = worksheet.iter_rows(min_row=line + 1, max_col=width, values_only=True)
    rows = enumerate(islice(below_header, _XLSX_ROWS), line + 1)
    filled_rows = ((number, row) for number, row in rows if row.count(None) < width)
    return [_cell_text(name) for name in header[:width]], filled_rows


def open_parquet(data: bytes, path: str, limits: Limits, max_rows: int) -> Any:
    """Returns pyarrow's `ParquetFile`, once its size has been checked."""
    from pyarrow import parquet

    file = parquet.ParquetFile(io.BytesIO(data))
    check_row_count(file.metadata.num_rows, max_rows, path)
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    _refuse_if_larger(sum(group.total_byte_size for group in groups), path, limits)
    return file


def _read_parquet(data: bytes, path: str, limits: Limits) -> _HeaderAndRows:
    file = open_parquet(data, path, limits, limits.max_table_rows)
    rows = (
        row
        for batch in file.iter_batches(4096)
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    names = [name if not name.startswith("__index_level") else "" for name in file.schema_arrow.names]
    return names, enumerate(rows, 1)


def _read_with_astropy(data: bytes, file_format: str) -> _HeaderAndRows:
    from astropy.table import Table

    if file_format == "ascii.ipac":
        table = Table.read(data.decode(errors="replace").splitlines(), format=file_format, guess=False)
    else:
        options = {"use_names_over_ids": True} if file_format == "votable" else {}
        table = Table.read(io.BytesIO(data), format=file_format, **options)
    columns = [column.tolist() for column in table.itercols()]
    return table.colnames, enumerate(zip(*columns, strict=True), 1)
