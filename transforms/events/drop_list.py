"""A list of events to leave out, such as the real signals that DR25 found in its inverted curves."""

import re

from exobeam import text
from exobeam.configs.inputs import Limits
from exobeam.errors import InputError
from exobeam.transforms.files import read_whole
from exobeam.transforms.tables.raw import lone_cell

_EVENT_ID = re.compile(r"(\d+)[-_](\d+)")


def read_drop_list(path: str, limits: Limits) -> set[tuple[int, int]]:
    """Returns the star id and number of each listed event. Lines without a digit are skipped as titles."""
    data = read_whole(path, "drop list", limits.max_file_bytes, limits.max_table_rows)
    events = set()
    for number, cell in enumerate(map(lone_cell, text.decode(data, path).split("\n")), 1):
        if match := _EVENT_ID.fullmatch(cell):
            events.add((int(match[1]), int(match[2])))
        elif re.search(r"\d", cell):
            raise InputError(
                f"{path}, line {number}: {cell[:60]!r} is not an event's id such as 001026957-01"
            )
    if not events:
        raise InputError(f"{path} lists no event")
    return events
