"""Reads input files, plain or gzipped, within the limits on size and rows."""

import gzip
import io
import zlib
from collections.abc import Iterator

from exobeam import storage
from exobeam.configs.events import EventSettings
from exobeam.configs.inputs import Limits
from exobeam.errors import InputError
from exobeam.transforms.tables.formats import parse_table
from exobeam.transforms.tables.raw import check_row_count

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**20
# The first bytes of FITS, xlsx, Parquet and XML files, which do not have a line for each row.
_NON_LINE_FORMATS = (b"SIMPLE  =", b"PK\x03\x04", b"PAR1", b"<", b"\xef\xbb\xbf<")
# A table may have this many lines more than the limit on rows, for titles and comments.
_EXTRA_LINES_ALLOWED = 10_000


def read_whole(path: str, what: str, max_bytes: int, max_rows: int | None = None) -> bytes:
    """Returns the content of a plain or gzipped file.

    Args:
        path: the file.
        what: what to call the file in an error message.
        max_bytes: the largest size allowed, both before and after unzipping.
        max_rows: text with clearly more lines than this is refused, before any memory is spent on them.

    Raises:
        InputError: the file is too large, empty or damaged, or is a web page saved by a failed download.
    """
    too_large = f"larger than {max_bytes / 2**20:g} MB (limits.max_file_megabytes)"
    try:
        data = storage.read_input(path, what, limit=max_bytes)
    except OverflowError:
        raise InputError(f"{what} {path} is {too_large}") from None
    if data.startswith(b"SIMPLE  ="):
        return data
    source = f"{what} {path}"
    is_zipped = data.startswith(_GZIP_MAGIC)
    lines = _LineCounter(source, max_rows)
    unzipped = io.BytesIO()
    for chunk in _unzip(data, source) if is_zipped else _chunks(io.BytesIO(data)):
        lines.add(chunk)
        if is_zipped:
            unzipped.write(chunk)
            if unzipped.tell() > max_bytes:
                raise InputError(f"{source} is, once unzipped, {too_large}")
    data = unzipped.getvalue() if is_zipped else data
    start = data[:512].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start and not data.strip():
        raise InputError(f"{source} is empty")
    if start.startswith((b"<!doctype html", b"<html", b"<head", b"<body")) or b"<error>" in start:
        raise InputError(f"{source} is an HTML error page from a failed download")
    return data


def read_rows(path: str) -> list[dict[str, str]]:
    """Reads back a table that exobeam wrote, which a spreadsheet may since have saved; none if it is absent.

    Its numbers are returned as text that `float` reads.
    """
    if not storage.exists(path):
        return []
    limits = Limits()
    data = read_whole(path, "the table", limits.max_file_bytes)
    table = parse_table(data, path, ("starid", "eventid"), EventSettings(), limits)
    columns = table.columns | {
        name: table.plain_numbers(name)
        for name in table.columns
        if "label" not in name and table.is_numeric(name)
    }
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def _unzip(data: bytes, source: str) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            yield from _chunks(file)
    except EOFError:
        raise InputError(f"{source} is cut off: its gzip data ends early") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file: {error}") from None


class _LineCounter:
    """Counts a text table's lines chunk by chunk, and raises once there are too many or one is too long."""

    def __init__(self, source: str, max_rows: int | None) -> None:
        self.source, self.max_rows = source, max_rows
        self.lines = 0
        self.is_first_chunk = True

    def add(self, chunk: bytes) -> None:
        if self.is_first_chunk and chunk.lstrip().startswith(_NON_LINE_FORMATS):
            self.max_rows = None
        self.is_first_chunk = False
        if self.max_rows is None:
            return
        line_ends = chunk.count(b"\n") or chunk.count(b"\r")
        self.lines += line_ends
        check_row_count(self.lines - _EXTRA_LINES_ALLOWED, self.max_rows, self.source)
        if not line_ends and len(chunk) == _CHUNK_BYTES:
            raise InputError(
                f"{self.source} is not a table: it has a line of over {_CHUNK_BYTES:,} characters"
            )


def read_start(path: str, size: int) -> bytes:
    """Returns up to `size` bytes from the start of a plain or gzipped file; no bytes if it is unreadable."""
    try:
        data = storage.read_range(path, 0, size)
        return zlib.decompressobj(31).decompress(data, size) if data.startswith(_GZIP_MAGIC) else data
    except (OSError, zlib.error):
        return b""
