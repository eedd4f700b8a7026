"""The report's section on candidates: the ranking, and a vetting sheet for each of the best."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.pipelines.report.run_settings import whole_table_of_run, with_run_settings
from exobeam.pipelines.report.sheet import Sheet
from exobeam.pipelines.report.sheets import draw_sheets
from exobeam.pipelines.report.single_transits import read_single_transits
from exobeam.pipelines.vetted_table import event_ids, read_candidates, was_vetted
from exobeam.transforms.ephemeris import relate
from exobeam.transforms.events.table import EventTable, is_simulated
from exobeam.transforms.jobs.outputs.candidates import CANDIDATES, best_first
from exobeam.transforms.jobs.outputs.search import EVENTS, STARS
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd

# A table without verdicts is ranked by the first of these columns that it has.
_SORT_COLUMNS = ("score", "snr", "tce_model_snr", "koi_model_snr")
# The numeric columns that the ranking shows if the table has them.
_DECIMALS_BY_COLUMN = {
    "score": 4,
    "spread": 3,
    "snr": 1,
    "sde": 1,
    "depth_ppm": 0,
    "radius_earth": 1,
    "radius_error_earth": 1,
    "transits": 0,
}
_TESTS_FLAGGED_IF_NOT_MADE = ("radius_earth", "centroid_pixels")
_HEADINGS = {"radius_earth": "radius (Earth)", "radius_error_earth": "its error"}
_DEFAULT_SHEETS = 10


def candidates_section(
    path: str, previous: str | None, settings: Settings, workers: int | None, saved: Mapping[StarId, str]
) -> dict[str, Any]:
    """Return the values that the page's template needs for the table of candidates at `path`."""
    section: dict[str, Any] = {
        "path": path,
        "simulated": False,
        "sheets": [],
        "ranked_by": None,
        "verdicts": {},
    }
    table = read_candidates(path, settings)
    given, (folder, name) = settings, os.path.split(path)
    is_searched = name in (CANDIDATES, EVENTS) and storage.exists(storage.join(folder, STARS))
    if is_searched or (table and was_vetted(table)):
        settings = with_run_settings(folder, given)
    section["singles"] = read_single_transits(path, given if given.paths.known else settings)
    if table is None:
        return section | {"table": {"columns": [], "rows": []}}
    raw = table.raw
    verdicts = _text_column(table, "verdict")
    ranked_by = None if any(verdicts) else raw.find(_SORT_COLUMNS)
    order = list(range(len(table)))
    if any(verdicts):  # The user may have sorted the table another way.
        score, snr = (
            np.nan_to_num(raw.numbers(x)[0]) if x in raw.columns else [0] * len(table)
            for x in ("score", "snr")
        )
        ids = event_ids(table)
        order.sort(
            key=lambda x: best_first(
                {"verdict": verdicts[x], "score": score[x], "snr": snr[x], "event_id": ids[x]}
            )
        )
    elif ranked_by:
        order = np.argsort(-raw.numbers(ranked_by)[0], kind="stable").tolist()
    failures = _text_column(table, "failure")
    problems = [failure or table.report.reasons.get(row, "") for row, failure in enumerate(failures)]
    changes = _changes_since(table, read_candidates(previous, settings)) if previous else []
    columns = _ranking_columns(table, ranked_by, changes, problems)
    sheet_count = _DEFAULT_SHEETS if settings.report.sheets is None else settings.report.sheets
    best = [(rank, row) for rank, row in enumerate(order, 1) if not problems[row]][:sheet_count]
    sheets: list[Sheet] = []
    if settings.paths.data_dir and best:
        whole = whole_table_of_run(folder, table) if was_vetted(table) else None
        sheets = draw_sheets(table, whole, best, settings, workers, saved)
    rows = [[rank, *(values[row] for values in columns.values())] for rank, row in enumerate(order, 1)]
    return section | {
        "simulated": is_simulated(raw),
        "table": {"columns": ["rank", *columns], "rows": rows, "sheets": [sheet.rank for sheet in sheets]},
        "sheets": sheets,
        "ranked_by": ranked_by,
        "verdicts": Counter(filter(None, verdicts)),
        "changed": sum(map(bool, changes)) if previous else None,
    }


def _text_column(table: EventTable, name: str) -> list[str]:
    """Return a column's cells, or empty strings if the table lacks it."""
    column = table.raw.find([name])
    return table.raw.columns[column] if column else [""] * len(table)


def _changes_since(table: EventTable, previous: EventTable | None) -> list[str]:
    """Say for each row how it differs from the previous run: `new`, `was <verdict>`, or an empty string.

    An event is new if the previous table had no period within 1% of its own on the same star.
    """
    previous_by_star = defaultdict(list)
    if previous:
        for mission, star, period, verdict in zip(
            previous.missions,
            previous.star_ids,
            previous.period_days,
            _text_column(previous, "verdict"),
            strict=True,
        ):
            previous_by_star[mission, star].append((period, verdict))
    changes = []
    for mission, star, period, verdict in zip(
        table.missions, table.star_ids, table.period_days, _text_column(table, "verdict"), strict=True
    ):
        old_verdicts = [
            old_verdict
            for old_period, old_verdict in previous_by_star[mission, star]
            if relate(old_period, period, tolerance=0.01, ratio=1).holds
        ]
        if not old_verdicts:
            changes.append("new")
        elif verdict in old_verdicts or not old_verdicts[0]:
            changes.append("")
        else:
            changes.append(f"was {old_verdicts[0]}")
    return changes


def _ranking_columns(
    table: EventTable, ranked_by: str | None, changes: list[str], problems: list[str]
) -> dict[str, list[Any]]:
    """Return the ranking's columns by their headings, leaving out those that are empty."""
    raw = table.raw
    shown = {
        column: digits
        for name, digits in ({ranked_by or "": 3} | _DECIMALS_BY_COLUMN).items()
        if (column := raw.find([name]))
    }
    # A single model, unlike an ensemble, has a spread of zero, which is not worth a column.
    if "spread" in shown and not (raw.numbers("spread")[0] > 0).any():
        del shown["spread"]
    columns: dict[str, list[Any]] = {
        "event": event_ids(table),
        "verdict": _text_column(table, "verdict"),
        "known as": _text_column(table, "known_as"),
        "listed as": _text_column(table, "known_label"),
        "since last run": changes,
        **{
            _HEADINGS.get(name, name): _rounded(raw.numbers(name)[0], digits)
            for name, digits in shown.items()
        },
        "period (d)": _rounded(table.period_days, 5),
        "epoch (BJD)": _rounded(to_bjd(table.epoch), 4),
        "duration (h)": _rounded(24 * table.duration_days, 2),
        "mission": table.missions if len(set(table.missions)) > 1 else [],
        "label": raw.columns[table.columns.label] if table.columns.label else [],
        "failed tests": [
            " ".join(reason.partition(" ")[0] for reason in cell.split("; "))
            for cell in _text_column(table, "reasons")
        ],
        "not tested": [
            " ".join(test for test in cell.split() if test in _TESTS_FLAGGED_IF_NOT_MADE)
            for cell in _text_column(table, "tests_not_made")
        ],
        "problem": problems,
    }
    return {
        name: values for name, values in columns.items() if any(cell not in ("", None) for cell in values)
    }


def _rounded(values: Any, digits: int) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in np.round(values, digits).tolist()]
