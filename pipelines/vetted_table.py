"""Reads back a table of candidates, which a user may have sorted, cut or saved in a spreadsheet."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.transforms.events.table import EventTable, read_event_table
from exobeam.transforms.files import read_rows
from exobeam.transforms.star_ids import StarId, told_apart

_LONGEST_HEADER_BYTES = 10_000
# These columns of candidates.csv hold words or lists, even where a cell looks like one number.
_TEXT_COLUMNS = (
    *("event_id", "verdict", "reasons", "known_as", "known_label", "same_signal_as", "tests_not_made"),
    *(
        "other_periods_days",
        "next_transits_bjd",
        "next_transit_errors_minutes",
        "warnings",
        "flux_used",
        "fit",
        "change",
        "segments",
        "failure",
        "why_no_offset",
        "pixels_point_at",
    ),
)


def read_candidates(path: str, settings: Settings) -> EventTable | None:
    """Read a table of candidates. Return None if it is only a header, from a search that found nothing."""
    content = storage.read_input(path, "the table of candidates")
    if (
        len(content) < _LONGEST_HEADER_BYTES
        and b"star_id" in content.replace(b"\0", b"")
        and not read_rows(path)
    ):
        return None
    events = settings.events.model_copy(update={"any_label": True})
    return read_event_table(path, settings.model_copy(update={"events": events}))


def was_vetted(table: EventTable) -> bool:
    return {"verdict", "reasons", "test_snr"} <= table.raw.columns.keys()


def event_ids(table: EventTable) -> list[str]:
    """Return each row's own `event_id`, or else the one that exobeam would give it."""
    stars = told_apart(list(map(StarId, table.missions, table.star_ids)))
    own = table.raw.columns.get("event_id") or [""] * len(table)
    return [x or f"{star.name}_{number}" for x, star, number in zip(own, stars, table.numbers, strict=True)]


def position_of_row(row: Mapping[str, Any]) -> tuple[float, float] | None:
    return None if None in (row.get("ra_deg"), row.get("dec_deg")) else (row["ra_deg"], row["dec_deg"])


def row_values(table: EventTable) -> list[dict[str, Any]]:
    """Return each row by column. A cell is text or a number, and a number that is missing is None."""
    raw = table.raw
    columns: dict[str, Sequence[Any]] = {}
    for name, cells in raw.columns.items():
        values, is_unreadable = raw.numbers(name)
        # A column of words stays text. One stray word among numbers does not make it so.
        is_text = name in _TEXT_COLUMNS or is_unreadable.sum() > np.isfinite(values).sum()
        columns[name] = cells if is_text else [x if math.isfinite(x) else None for x in values.tolist()]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
