"""Text helpers: decoding users' files, writing safe CSV and strict JSON, and wording messages."""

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
    """Decodes UTF-8, UTF-16, UTF-32 or Windows-1252, and turns every line ending into `\\n`."""
    # Tables are mostly digits and punctuation, which the default threshold can take for noise.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    # Valid UTF-8 without the zeros of UTF-16 is no accident, though Windows-1252 may score better on it.
    match = min(matches, key=lambda match: match.encoding != "utf_8" or b"\0" in data, default=None)
    if match is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16, UTF-32 or Windows-1252")
    # Byte order marks and the end-of-file character of DOS are not part of the text.
    text = str(match).replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def file_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]], *, simulated: bool = False) -> bytes:
    """Returns CSV, with an apostrophe before any text that a spreadsheet would run as a formula.

    With `simulated`, every row gets a 1 in an extra last column of that name.
    """
    if simulated:
        header, rows = [*header, "simulated"], ([*row, 1] for row in rows)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue().encode(errors="backslashreplace")


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + cell
    return cell


def to_json(value: Any) -> bytes:
    """Returns strict JSON for plain values, dataclasses and pydantic models.

    NaN and infinity become null. A dataclass's fields with `repr=False` are left out.
    """
    return json.dumps(_to_builtin_types(value), indent=2).encode() + b"\n"


def _to_builtin_types(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return _to_builtin_types(value.model_dump(mode="json"))
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: _to_builtin_types(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {key: _to_builtin_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtin_types(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def simulated_note(simulated: bool) -> str:
    """Returns the note that must follow any printed figure that comes from simulated data."""
    return " (simulated)" if simulated else ""


def first_few(items: Sequence[object], shown: int, total: int | None = None, *, separator: str = ", ") -> str:
    """Joins the first `shown` items, and ends with `...` if there are more.

    Give `total` if `items` is itself only the start of a longer list.
    """
    more = ["..."] if (total or len(items)) > shown else []
    return separator.join([*map(str, items[:shown]), *more])


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
