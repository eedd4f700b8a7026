"""Which star and which event each row of a table is."""

import re
from collections import Counter

import numpy as np

from exobeam.configs.missions import MISSIONS, OTHER, mission_of_id
from exobeam.transforms.events.recognition import Columns
from exobeam.transforms.events.validation import Report
from exobeam.transforms.star_ids import parse_star_id

NO_STAR = -1


def read_star_column(report: Report, column: str, mission: str | None) -> tuple[list[str], list[int]]:
    """Each row's mission (empty if unknown) and star id (NO_STAR if unreadable)."""
    table = report.table
    parsed = [parse_star_id(cell) for cell in table.columns[column]]
    report.add(
        f"{column} is not a whole star id",
        np.array([star is None for star in parsed], bool),
        column,
        "Names are not looked up: give a KIC, EPIC, TIC or Gaia id with all its digits, or a number of your "
        "own that starts the names of the star's files.",
    )
    named = table.find(["mission"])
    stated = [cell.lower() for cell in table.columns[named]] if named else [""] * len(table)
    missions, star_ids = [], []
    for star, own in zip(parsed, stated, strict=True):
        prefix, star_id = star or (None, NO_STAR)
        chosen = prefix or (own if own in MISSIONS else mission or (OTHER if own else ""))
        missions.append(mission_of_id(chosen, star_id))
        star_ids.append(star_id)
    return missions, star_ids


def event_numbers(report: Report, columns: Columns, star_ids: list[int]) -> list[int]:
    """From their column, from the end of a designation such as 114.01 or 001725457-01, or in row order."""
    if column := columns.number:
        values = report.table.numbers(column)[0]
    elif column := columns.designation:
        endings = [re.search(r"[.,-](\d\d?)0*$", cell) for cell in report.table.columns[column]]
        values = np.array([float(match[1].ljust(2, "0")) if match else np.nan for match in endings])
    else:
        seen: Counter[int] = Counter()
        numbers = []
        for star_id, ignored in zip(star_ids, report.ignored, strict=True):
            seen[star_id] += not ignored
            numbers.append(seen[star_id])
        return numbers
    whole = (values == np.floor(values)) & (values >= 0) & (values < 2**31)
    report.add(f"{column} does not give the event's number", ~whole, column)
    return np.where(whole, values, 0).astype(int).tolist()


def check_unique(report: Report, keys: list[tuple[object, ...]]) -> None:
    first: dict[tuple[object, ...], int] = {}
    usable = (row not in report.reasons and not report.ignored[row] for row in range(len(keys)))
    repeats = [ok and first.setdefault(keys[row], row) != row for row, ok in enumerate(usable)]
    report.add("the event's id is not unique: an earlier row has it", np.array(repeats, bool))
