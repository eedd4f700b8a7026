"""Reads each row's star id and event number, and checks that no two rows are the same event."""

import re
from collections import Counter
from difflib import get_close_matches

import numpy as np

from exobeam.configs.missions import MISSIONS, OTHER, mission_of_id
from exobeam.transforms.events.recognition import Columns
from exobeam.transforms.events.validation import ValidationReport
from exobeam.transforms.star_ids import parse_star_id

NO_STAR = -1


def read_star_column(
    report: ValidationReport, column: str, default_mission: str | None
) -> tuple[list[str], list[int]]:
    """Returns each row's mission (empty if unknown) and star id (NO_STAR, and reported, if unreadable).

    The mission comes from the id's prefix (`TIC 123`), else from a `mission` column, else from the default.
    """
    table = report.table
    parsed = [parse_star_id(cell) for cell in table.columns[column]]
    report.add(
        f"{column} is not a whole star id",
        np.array([star is None for star in parsed], bool),
        column,
        "Names are not looked up: give a KIC, EPIC, TIC or Gaia id with all its digits, or a number of your "
        "own that starts the names of the star's files.",
    )
    mission_column = table.find(["mission"])
    mission_cells = table.columns[mission_column] if mission_column else [""] * len(table)
    named = {cell: _mission_named_by(cell) for cell in set(mission_cells)}
    misspelt = {
        cell
        for cell, name in named.items()
        if not name and get_close_matches(cell.lower(), MISSIONS, cutoff=0.75)
    }
    is_misspelt = np.array([cell in misspelt for cell in mission_cells], bool)
    report.add(f"{mission_column} is not {' or '.join(MISSIONS)}", is_misspelt, mission_column)
    missions, star_ids = [], []
    for star, mission_cell in zip(parsed, mission_cells, strict=True):
        prefix_mission, star_id = star or (None, NO_STAR)
        if prefix_mission:
            mission = prefix_mission
        elif named[mission_cell]:
            mission = named[mission_cell]
        else:
            mission = default_mission or (OTHER if mission_cell else "")
        missions.append(mission_of_id(mission, star_id))
        star_ids.append(star_id)
    return missions, star_ids


def _mission_named_by(cell: str) -> str:
    """Returns the mission in a cell such as `tess.` or `TESS Sector 14`, or an empty string."""
    return next((word for word in re.findall("[a-z0-9]+", cell.lower()) if word in MISSIONS), "")


def event_numbers(report: ValidationReport, columns: Columns, star_ids: list[int]) -> list[int]:
    """Returns each row's event number, which is 0, and reported, if it is unreadable.

    The number comes from its own column, or from the end of a designation such as 114.01 or 001725457-01.
    In a table with neither, each star's events are numbered in row order.
    """
    if column := columns.number:
        values = report.table.numbers(column)[0]
    elif column := columns.designation:
        endings = [re.search(r"-(\d+)$|[.,](\d\d?)0*$", cell) for cell in report.table.columns[column]]
        # A spreadsheet saves 114.10 as 114.1, so a single decimal is padded on the right.
        values = np.array(
            [float(match[1] or match[2].ljust(2, "0")) if match else np.nan for match in endings]
        )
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


def check_unique(report: ValidationReport, keys: list[tuple[object, ...]]) -> None:
    """Reports each usable row whose key an earlier usable row already has."""
    first_row: dict[tuple[object, ...], int] = {}
    is_repeat = np.zeros(len(keys), bool)
    for row, key in enumerate(keys):
        if row not in report.reasons and not report.ignored[row]:
            is_repeat[row] = first_row.setdefault(key, row) != row
    report.add("the event's id is not unique: an earlier row has it", is_repeat)
