"""Reading an input file whole, unzipped, within the size limit."""

import gzip
import io
import zlib
from collections.abc import Iterator

from exobeam import storage
from exobeam.errors import InputError
from exobeam.transforms.tables.raw import check_row_count

_GZIP = b"\x1f\x8b"
_PART_BYTES = 2**20
# FITS, xlsx, Parquet and XML do not have a line for each row.
_NOT_LINES = (b"SIMPLE  =", b"PK\x03\x04", b"PAR1", b"<", b"\xef\xbb\xbf<")
# Room for titles and comments.
_LINES_BESIDE_ROWS = 10_000


def read_whole(path: str, what: str, max_bytes: int, max_rows: int | None = None) -> bytes:
    """The content of a plain or gzipped file. A web page saved in its place is refused.

    Args:
        max_rows: text with clearly more lines than this is refused, before any memory is spent on them.
    """
    too_large = f"larger than {max_bytes / 2**20:g} MB (limits.max_file_megabytes)"
    try:
        data = storage.read_input(path, what, limit=max_bytes)
    except OverflowError:
        raise InputError(f"{what} {path} is {too_large}") from None
    if data.startswith(b"SIMPLE  ="):
        return data
    is_zipped, lines = data.startswith(_GZIP), _LineCounter(f"{what} {path}", max_rows)
    unzipped = io.BytesIO()
    for part in _unzip(data, f"{what} {path}") if is_zipped else _parts(io.BytesIO(data)):
        lines.add(part)
        if is_zipped and unzipped.write(part) and unzipped.tell() > max_bytes:
            raise InputError(f"{what} {path} is, once unzipped, {too_large}")
    data = unzipped.getvalue() if is_zipped else data
    start = data[:512].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start and not data.strip():
        raise InputError(f"{what} {path} is empty")
    if start.startswith((b"<!doctype html", b"<html", b"<head", b"<body")) or b"<error>" in start:
        raise InputError(f"{what} {path} is an HTML error page from a failed download")
    return data


def _parts(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read(_PART_BYTES), b"")


def _unzip(data: bytes, source: str) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            yield from _parts(file)
    except EOFError:
        raise InputError(f"{source} is cut off: its gzip data ends early") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file: {error}") from None


class _LineCounter:
    def __init__(self, source: str, max_rows: int | None) -> None:
        self.source, self.max_rows, self.lines, self.is_first = source, max_rows, 0, True

    def add(self, part: bytes) -> None:
        if self.is_first and part.lstrip().startswith(_NOT_LINES):
            self.max_rows = None
        self.is_first = False
        if self.max_rows is None:
            return
        self.lines += (count := part.count(b"\n") or part.count(b"\r"))
        check_row_count(self.lines - _LINES_BESIDE_ROWS, self.max_rows, self.source)
        if not count and len(part) == _PART_BYTES:
            raise InputError(
                f"{self.source} is not a table: it has a line of over {_PART_BYTES:,} characters"
            )


def read_start(path: str, size: int) -> bytes:
    """Up to `size` bytes from the start of a plain or gzipped file; none if it is unreadable."""
    try:
        data = storage.read_range(path, 0, size)
        return zlib.decompressobj(31).decompress(data, size) if data.startswith(_GZIP) else data
    except (OSError, zlib.error):
        return b""
