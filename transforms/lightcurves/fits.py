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

_BLOCK, _CARD, _EQUALS = 2880, 80, ord("=")
_COLUMN_CARD = re.compile(rb"T(TYPE|FORM)(\d{1,3}) {0,2}= +'([^']*)'")
_FORMAT = re.compile(rb"(\d*)([LBIJKAEDCM])")
_BYTES = dict(zip(b"LBIJKAEDCM", (1, 1, 2, 4, 8, 1, 4, 8, 8, 16), strict=True))
_DTYPES = dict(zip(b"BIJKED", ("u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True))
_QUOTED = re.compile(r"\s*'((?:[^']|'')*)'")


@dataclass(frozen=True)
class Table:
    """A table extension. Column names are in upper case."""

    name: str
    header: Header
    columns: Collection[str]
    column: Callable[[str], NDArray[Any]]


class _Unusual(Exception):
    """Something that only astropy should be trusted with."""


class RawHeader:
    """Header cards, each parsed when it is asked for."""

    def __init__(self, cards: bytes) -> None:
        self.cards, self.keywords = cards, _keywords(cards, 0, len(cards))

    def get(self, key: str, default: Any = None, /) -> Any:
        at = _CARD * _find_keyword(self.keywords, key.encode().ljust(8))
        if at < 0 or self.cards[at + 8] != _EQUALS:
            return default
        value = _parse_value(self.cards[at + 9 : at + _CARD])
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
    """The first eight bytes of each card, side by side: a tenth as much to search."""
    count = min(size, len(data) - start) // _CARD
    return np.ndarray(count, np.uint64, data, start if count else 0, (_CARD,)).tobytes()


def _find_keyword(keywords: bytes, keyword: bytes) -> int:
    """The number of the card with this keyword, or -1."""
    at = keywords.find(keyword)
    while at > 0 and at % 8:
        at = keywords.find(keyword, at + 1)
    return at // 8


def _header_end(data: bytes, start: int) -> int:
    for size in (8 * _BLOCK, len(data)):
        if (card := _find_keyword(_keywords(data, start, size), b"END     ")) >= 0:
            return start + _CARD * card
    return -1


def primary_header(start: bytes) -> Header | None:
    """The first header in the opening bytes of a file, if it is all there."""
    end = _header_end(start, 0) if start.startswith(b"SIMPLE  =") else -1
    return RawHeader(start[:end]) if end >= 0 else None


def open_fits(data: bytes, path: str) -> tuple[Header, Table]:
    """A file's primary header and its light-curve table, which is the first unless one is named so."""
    if not data.startswith(b"SIMPLE  ="):
        raise LightCurveError(f"{path} is not a FITS file: it starts with {data[:16]!r}")
    try:
        units = _units(data, path)
        primary, _ = next(units)
        first = None
        for header, start in units:
            if header.get("XTENSION") in ("BINTABLE", "TABLE"):
                if _is_light_curve(header):
                    return primary, _plain_table(data, header, start)
                first = first or (header, start)
        if first:
            return primary, _plain_table(data, *first)
    except _Unusual:
        return _open_with_astropy(data, path)
    if primary.get("NEXTEND", 0):
        raise LightCurveError(f"{path} is cut off: it ends before its table")
    raise LightCurveError(f"{path} has no table, so it is not a light curve")


def _is_light_curve(header: Header) -> bool:
    return str(header.get("EXTNAME", "")).upper().endswith(("LIGHTCURVE", "BESTAPER"))


def _units(data: bytes, path: str) -> Iterator[tuple[RawHeader, int]]:
    """Each header, and where its data starts."""
    at = 0
    while at < len(data):
        if at and not b"XTENSION".startswith(data[at : at + 8]):
            raise _Unusual
        if (end := _header_end(data, at)) < 0:
            raise LightCurveError(f"{path} is cut off: it ends inside a header")
        header, start = RawHeader(data[at:end]), (end // _BLOCK + 1) * _BLOCK
        axes = header.get("NAXIS")
        if not isinstance(axes, int) or not 0 <= axes <= 999:
            raise _Unusual
        shape = [header.get(f"NAXIS{axis + 1}") for axis in range(axes)]
        bits, heap = header.get("BITPIX"), header.get("PCOUNT", 0)
        if not isinstance(bits, int) or not all(isinstance(n, int) and n >= 0 for n in (*shape, heap)):
            raise _Unusual
        size = abs(bits) // 8 * (math.prod(shape) + heap) if axes else 0
        if start + size > len(data):
            raise LightCurveError(f"{path} is cut off: it has {len(data):,} bytes and needs {start + size:,}")
        yield header, start
        at = start + -(-size // _BLOCK) * _BLOCK


def _plain_table(data: bytes, header: RawHeader, start: int) -> Table:
    rescaled = b"TSCAL" in header.keywords or b"TZERO" in header.keywords
    if rescaled or header.get("XTENSION") != "BINTABLE" or header.get("NAXIS") != 2:
        raise _Unusual
    rows, row_bytes = header.get("NAXIS2"), header.get("NAXIS1")
    cards = np.frombuffer(header.cards, f"S{_CARD}")
    stems = cards.astype("S5")
    layout = _layout(
        cards[(stems == b"TTYPE") | (stems == b"TFORM")].tobytes(), header.get("TFIELDS"), row_bytes
    )

    def column(name: str) -> NDArray[Any]:
        offset, dtype = layout[name]
        if dtype is None:
            raise TypeError(f"column {name} does not hold one number a row")
        return np.ndarray(rows, dtype, data, start + offset if rows else 0, (row_bytes,))

    return Table(str(header.get("EXTNAME", "")).upper(), header, layout, column)


@lru_cache(maxsize=64)
def _layout(column_cards: bytes, fields: Any, row_bytes: int) -> Mapping[str, tuple[int, str | None]]:
    """Each column's offset in a row, and its dtype if it is a single number."""
    cards = {
        (match[1], int(match[2])): match[3].strip()
        for match in _COLUMN_CARD.finditer(column_cards)
        if match.start() % _CARD == 0
    }
    layout, offset = {}, 0
    for index in range(1, fields + 1 if isinstance(fields, int) else 0):
        form = _FORMAT.fullmatch(cards.get((b"FORM", index), b""))
        if not form or (b"TYPE", index) not in cards:
            raise _Unusual
        repeat, code = int(form[1] or 1), form[2][0]
        name = cards[b"TYPE", index].decode("latin-1").upper()
        layout[name] = offset, _DTYPES.get(code) if repeat == 1 else None
        offset += repeat * _BYTES[code]
    if offset != row_bytes:
        raise _Unusual
    return layout


def _open_with_astropy(data: bytes, path: str) -> tuple[Header, Table]:
    from astropy.io import fits

    try:
        with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as units:
            tables = [unit for unit in units if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
            unit = next((table for table in tables if _is_light_curve(table.header)), tables[0])
            columns = {name.upper(): np.array(unit.data[name]) for name in unit.columns.names}
            primary, header = (RawHeader(x.header.tostring().encode()) for x in (units[0], unit))
            return primary, Table(unit.name.upper(), header, columns, columns.__getitem__)
    except Exception as error:  # astropy raises many kinds for a malformed file.
        raise LightCurveError(f"{path} is a damaged FITS file: {error}") from None
