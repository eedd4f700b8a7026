"""A list of stars: one id a line, or any table with a column of star ids."""

import hashlib
import logging
import re
from dataclasses import dataclass

import numpy as np

from exobeam import text
from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.transforms.events.ids import NO_STAR, read_star_column
from exobeam.transforms.events.kinds import mission_of_column, star_column
from exobeam.transforms.events.recognition import require_column
from exobeam.transforms.events.table import header_keys, is_simulated
from exobeam.transforms.events.validation import ValidationReport
from exobeam.transforms.files import read_whole
from exobeam.transforms.star_ids import parse_star_id
from exobeam.transforms.tables.formats import binary_format, parse_table
from exobeam.transforms.tables.raw import RawTable, build_table, column_key, lone_cell

_log = logging.getLogger(__name__)
_PLAIN_HEADERS = ("id", "ids", "star", "stars", "target", "targets")


@dataclass(frozen=True)
class StarList:
    path: str
    sha256: str
    # The rows of each star, by its mission (empty if unknown) and id, in file order.
    stars: dict[tuple[str, int], list[int]]
    column: str  # The one that holds the ids.
    report: ValidationReport
    simulated: bool


def read_star_list(path: str, settings: Settings) -> StarList:
    data = read_whole(path, "star list", settings.limits.max_file_bytes, settings.limits.max_table_rows)
    table = parse_table(data, path, header_keys(settings), settings.events, settings.limits)
    column, mission = star_column(table)
    if mapped := settings.events.columns.star_id:
        column = require_column(table, mapped, "events.columns.star_id")
        mission = mission_of_column(column)
    mission = settings.events.mission or mission
    if column is None:
        column = "the line"
        table = _one_id_a_line(data, table, settings.limits.max_table_rows)
    if not len(table):
        raise InputError(
            f"{path} lists no star. Give one id a line (757450, KIC 757450, EPIC ..., TIC ...), or "
            "name the column with events.columns.star_id"
        )
    report = ValidationReport(table, ignored=np.zeros(len(table), bool))
    missions, star_ids = read_star_column(report, column, mission)
    stars: dict[tuple[str, int], list[int]] = {}
    for row, (star_mission, star_id) in enumerate(zip(missions, star_ids, strict=True)):
        if star_id != NO_STAR:
            stars.setdefault((star_mission, star_id), []).append(row)
    return StarList(path, hashlib.sha256(data).hexdigest(), stars, column, report, is_simulated(table))


def _one_id_a_line(data: bytes, table: RawTable, max_rows: int) -> RawTable:
    """Rereads a file that has no known star column as a one-column table, without its title lines."""
    if not binary_format(data):
        lines = list(enumerate(text.decode(data, table.path).split("\n"), 1))
    elif len(table.columns) == 1:  # What was taken for its header may be the first id.
        ((name, column),) = table.columns.items()
        lines = [(1, name), *zip(table.lines, column, strict=True)]
    else:
        lines = []
    cells = [(number, cell) for number, line in lines if (cell := lone_cell(line))]
    titles = _title_lines(cells)
    for number, title in titles:
        if column_key(title) not in _PLAIN_HEADERS:
            _log.warning(
                "%s, line %d: %r is not a star id, so it is taken for a title.",
                table.path,
                number,
                title[:60],
            )
    rows = ((number, [cell]) for number, cell in sorted(set(cells) - set(titles)))
    return build_table(table.path, ["the line"], rows, max_rows=max_rows)


def _title_lines(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Returns those of the numbered lines at the top of a list that are titles and not stars."""
    leading_text = []
    for number, line in lines:
        has_letter = re.search(r"[^\W\d_eE]", line)  # An E may be the exponent of a rounded id.
        if parse_star_id(line) or not has_letter:
            break
        leading_text.append((number, line))
    # One line such as `Targets 2024` is a title. Several are stars' names, which stay in as bad rows.
    like_names = {line for line in leading_text if re.search(r"\d", line[1]) and len(line[1].split()) <= 2}
    if len(like_names) < 2:
        return leading_text
    return [line for line in leading_text if line not in like_names]
