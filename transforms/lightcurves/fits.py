"""A FITS reader that parses only the keywords and columns it is asked for.

astropy builds an object for every header card, which costs several times the whole detrending. So
plain binary tables are read here, and anything else is handed to astropy.
"""

import io
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam.configs.products import Header
from exobeam.errors import LightCurveError

_BLOCK_BYTES = 2880
_CARD_BYTES = 80
_EQUALS = ord("=")
_COLUMN_CARD = re.compile(rb"T(TYPE|FORM)(\d{1,3}) {0,2}= +'([^']*)'")
_FORMAT = re.compile(rb"(\d*)([LBIJKAEDCM])")
_BYTES_BY_FORMAT = dict(zip(b"LBIJKAEDCM", (1, 1, 2, 4, 8, 1, 4, 8, 8, 16), strict=True))
_DTYPE_BY_FORMAT = dict(zip(b"BIJKED", ("u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True))
_QUOTED = re.compile(r"\s*'((?:[^']|'')*)'")


@dataclass(frozen=True)
class Table:
    """A table extension. `columns` has the names, in upper case, and `column(name)` reads one's values."""

    name: str
    header: Header
    columns: Collection[str]
    column: Callable[[str], NDArray[Any]]


class _NeedsAstropy(Exception):
    """The file has a feature or a fault that this reader does not handle, so astropy must read it."""


class RawHeader:
    """Header cards, each parsed when it is asked for."""

    def __init__(self, cards: bytes) -> None:
        self.cards, self.keywords = cards, _keywords(cards, 0, len(cards))

    def get(self, key: str, default: Any = None, /) -> Any:
        position = _CARD_BYTES * _find_keyword(self.keywords, key.encode().ljust(8))
        if position < 0 or self.cards[position + 8] != _EQUALS:
            return default
        value = _parse_value(self.cards[position + 9 : position + _CARD_BYTES])
        return default if value is None else value


@lru_cache(maxsize=4096)  # Most cards are the same from file to file.
def _parse_value(card: bytes) -> Any:
    field = card.decode("latin-1")
    if quoted := _QUOTED.match(field):
        return quoted[1].replace("''", "'").rstrip()
    value = field.partition("/")[0].strip()
    if value in ("T", "F"):
        return value == "T"
    try:
        return int(value) if value.lstrip("+-").isdigit() else float(value.replace("D", "E"))
    except ValueError:
        return None


def _keywords(data: bytes, start: int, size: int) -> bytes:
    """Returns the first eight bytes of each card, joined, which is a tenth as much to search as the cards."""
    count = min(size, len(data) - start) // _CARD_BYTES
    return np.ndarray(count, np.uint64, data, start if count else 0, (_CARD_BYTES,)).tobytes()


def _find_keyword(keywords: bytes, keyword: bytes) -> int:
    """Returns the index of the card with this keyword, or -1."""
    position = keywords.find(keyword)
    while position > 0 and position % 8:  # The match straddles two keywords.
        position = keywords.find(keyword, position + 1)
    return position // 8


def _header_end(data: bytes, start: int) -> int:
    """Returns the offset of the END card of the header at `start`, or -1."""
    for size in (8 * _BLOCK_BYTES, len(data)):  # Most headers are short, so a small search comes first.
        if (card := _find_keyword(_keywords(data, start, size), b"END     ")) >= 0:
            return start + _CARD_BYTES * card
    return -1


def primary_header(start: bytes) -> Header | None:
    """Returns the primary header from a file's opening bytes, or None if they do not hold all of it."""
    end = _header_end(start, 0) if start.startswith(b"SIMPLE  =") else -1
    return RawHeader(start[:end]) if end >= 0 else None


def open_fits(data: bytes, path: str) -> tuple[Header, Table]:
    """Returns a file's primary header and its table: the one named as a light curve, or else the first."""
    if not data.startswith(b"SIMPLE  ="):
        raise LightCurveError(f"{path} is not a FITS file: it starts with {data[:16]!r}")
    try:
        hdus = _hdus(data, path)
        primary, _ = next(hdus)
        first_table = None
        for header, start in hdus:
            if header.get("XTENSION") in ("BINTABLE", "TABLE"):
                if _is_light_curve(header):
                    return primary, _plain_table(data, header, start)
                first_table = first_table or (header, start)
        if first_table:
            return primary, _plain_table(data, *first_table)
    except _NeedsAstropy:
        return _open_with_astropy(data, path)
    if primary.get("NEXTEND", 0):
        raise LightCurveError(f"{path} is cut off: it ends before its table")
    raise LightCurveError(f"{path} has no table, so it is not a light curve")


def _is_light_curve(header: Header) -> bool:
    return str(header.get("EXTNAME", "")).upper().endswith(("LIGHTCURVE", "BESTAPER"))


def _hdus(data: bytes, path: str) -> Iterator[tuple[RawHeader, int]]:
    """Yields the header of each HDU, and the offset at which its data start."""
    position = 0
    while position < len(data):
        if position and not b"XTENSION".startswith(data[position : position + 8]):
            raise _NeedsAstropy
        if (end := _header_end(data, position)) < 0:
            raise LightCurveError(f"{path} is cut off: it ends inside a header")
        header = RawHeader(data[position:end])
        start = (end // _BLOCK_BYTES + 1) * _BLOCK_BYTES
        axes = header.get("NAXIS")
        if not isinstance(axes, int) or not 0 <= axes <= 999:
            raise _NeedsAstropy
        shape = [header.get(f"NAXIS{axis + 1}") for axis in range(axes)]
        bits, heap = header.get("BITPIX"), header.get("PCOUNT", 0)
        if not isinstance(bits, int) or not all(isinstance(n, int) and n >= 0 for n in (*shape, heap)):
            raise _NeedsAstropy
        size = abs(bits) // 8 * (math.prod(shape) + heap) if axes else 0
        if start + size > len(data):
            raise LightCurveError(f"{path} is cut off: it has {len(data):,} bytes and needs {start + size:,}")
        yield header, start
        padding = -size % _BLOCK_BYTES
        position = start + size + padding


def _plain_table(data: bytes, header: RawHeader, start: int) -> Table:
    """Returns an unscaled binary table, whose columns are read as views into `data`."""
    rescaled = b"TSCAL" in header.keywords or b"TZERO" in header.keywords
    if rescaled or header.get("XTENSION") != "BINTABLE" or header.get("NAXIS") != 2:
        raise _NeedsAstropy
    rows, row_bytes = header.get("NAXIS2"), header.get("NAXIS1")
    cards = np.frombuffer(header.cards, f"S{_CARD_BYTES}")
    stems = cards.astype("S5")
    column_cards = cards[(stems == b"TTYPE") | (stems == b"TFORM")].tobytes()
    layout = _layout(column_cards, header.get("TFIELDS"), row_bytes)

    def column(name: str) -> NDArray[Any]:
        offset, dtype = layout[name]
        if dtype is None:
            raise TypeError(f"column {name} does not hold one number a row")
        return np.ndarray(rows, dtype, data, start + offset if rows else 0, (row_bytes,))

    return Table(str(header.get("EXTNAME", "")).upper(), header, layout, column)


@lru_cache(maxsize=64)
def _layout(column_cards: bytes, fields: Any, row_bytes: int) -> Mapping[str, tuple[int, str | None]]:
    """Returns each column's offset in a row, and its dtype if it holds a single number."""
    cards = {
        (match[1], int(match[2])): match[3].strip()
        for match in _COLUMN_CARD.finditer(column_cards)
        if match.start() % _CARD_BYTES == 0
    }
    layout, offset = {}, 0
    column_count = fields if isinstance(fields, int) else 0
    for index in range(1, column_count + 1):
        form = _FORMAT.fullmatch(cards.get((b"FORM", index), b""))
        if not form or (b"TYPE", index) not in cards:
            raise _NeedsAstropy
        repeat, code = int(form[1] or 1), form[2][0]
        name = cards[b"TYPE", index].decode("latin-1").upper()
        layout[name] = offset, _DTYPE_BY_FORMAT.get(code) if repeat == 1 else None
        offset += repeat * _BYTES_BY_FORMAT[code]
    if offset != row_bytes:
        raise _NeedsAstropy
    return layout


def _open_with_astropy(data: bytes, path: str) -> tuple[Header, Table]:
    from astropy.io import fits

    try:
        with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as hdus:
            tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
            hdu = next((table for table in tables if _is_light_curve(table.header)), tables[0])
            columns = {name.upper(): np.array(hdu.data[name]) for name in hdu.columns.names}
            primary = RawHeader(hdus[0].header.tostring().encode())
            header = RawHeader(hdu.header.tostring().encode())
            return primary, Table(hdu.name.upper(), header, columns, columns.__getitem__)
    except Exception as error:  # astropy raises many kinds for a malformed file.
        raise LightCurveError(f"{path} is a damaged FITS file: {error}") from None
