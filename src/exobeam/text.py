"""Text as people save it, CSV that a spreadsheet will not execute, and strict JSON."""

import csv
import dataclasses
import io
import json
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from charset_normalizer import from_bytes

from exobeam.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def decode(data: bytes, source: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with every line ending made `\\n`."""
    # Tables are mostly digits and punctuation, which the default threshold can take for noise.
    if (match := from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()) is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16, UTF-32 or Windows-1252")
    text = str(match).replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def file_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]], *, simulated: bool = False) -> bytes:
    """CSV in which text that a spreadsheet would read as a formula gets a leading apostrophe.

    With `simulated`, a last column of that name marks every row.
    """
    if simulated:
        header, rows = [*header, "simulated"], ([*row, 1] for row in rows)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_defuse, header))
    writer.writerows(map(_defuse, row) for row in rows)
    return buffer.getvalue().encode(errors="backslashreplace")


def _defuse(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + cell
    return cell


def to_json(value: Any) -> bytes:
    """Strict JSON of plain values, dataclasses and pydantic models. NaN becomes null."""
    return json.dumps(_plain(value), indent=2).encode() + b"\n"


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump(mode="json"))
    if dataclasses.is_dataclass(value):
        return {x.name: _plain(getattr(value, x.name)) for x in dataclasses.fields(value) if x.repr}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def simulated_note(simulated: bool) -> str:
    """What follows any figure that rests on simulated data."""
    return " (simulated)" if simulated else ""


def first_few(items: Sequence[object], shown: int, total: int | None = None, *, separator: str = ", ") -> str:
    """`1, 2, ...` where there are more than `shown`, here or in a `total` that these start."""
    more = ["..."] if (total or len(items)) > shown else []
    return separator.join([*map(str, items[:shown]), *more])


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
