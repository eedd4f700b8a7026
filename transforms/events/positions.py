"""Reads stars' positions from tables, in decimal degrees or sexagesimal."""

import logging
import re
from collections.abc import Mapping

import numpy as np

from exobeam.text import first_few
from exobeam.transforms.tables.raw import TYPOGRAPHY, RawTable, column_key

_log = logging.getLogger(__name__)

# A right ascension and a declination, in degrees.
Position = tuple[float, float]

# Each coordinate's column names, and the degrees in its first sexagesimal unit.
_COORDINATES = (
    (("ra_deg", "ra", "TIC Right Ascension", "RA_ICRS", "RAJ2000"), 15),
    (("dec_deg", "dec", "TIC Declination", "DE_ICRS", "DEJ2000"), 1),
)


def table_positions(raw: RawTable) -> list[Position]:
    """Returns each row's position, with NaN for what it does not give."""
    coordinates = []
    for names, degrees_per_unit in _COORDINATES:
        column = raw.find(names)
        values = raw.numbers(column)[0].tolist() if column else [np.nan] * len(raw)
        for row, cell in enumerate(raw.columns[column] if column else ()):
            if np.isnan(values[row]):
                values[row] = _degrees(cell, degrees_per_unit)
        cells = (
            zip(raw.columns[column], raw.numbers(column)[1], values, raw.lines, strict=True) if column else ()
        )
        if lost := [
            f"{cell!r} on line {line}" for cell, is_text, x, line in cells if is_text and np.isnan(x)
        ]:
            _log.warning("%s: %s is no coordinate, and is left out: %s", raw.path, column, first_few(lost, 3))
        coordinates.append(values)
    return list(zip(*coordinates, strict=True))


def row_position(cells: Mapping[str, object]) -> Position | None:
    """Returns the position in an event's cells, which are keyed by `column_key`, if they give one."""
    ra, dec = (
        _degrees(next((cells[key] for key in map(column_key, names) if key in cells), ""), degrees_per_unit)
        for names, degrees_per_unit in _COORDINATES
    )
    return (ra, dec) if np.isfinite(ra + dec) else None


def _degrees(cell: object, degrees_per_unit: int) -> float:
    """Reads a number, or a sexagesimal coordinate such as 19:04:09.8. Anything else is NaN."""
    if isinstance(cell, float | int):
        return float(cell)
    text = str(cell).translate(TYPOGRAPHY).strip()
    if re.fullmatch(r"[-+]?\d+\.?\d*°?", text):
        return float(text.removesuffix("°"))
    if not (match := re.fullmatch(r"([-+]?)(\d+)[:hd° ]+(\d+)[:m'\u2032 ]+(\d+\.?\d*)[s\"\u2033]?", text)):
        return np.nan
    sign, units, minutes, seconds = match.groups()
    size = int(units) + int(minutes) / 60 + float(seconds) / 3600
    return degrees_per_unit * (-size if sign == "-" else size)
