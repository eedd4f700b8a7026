"""The report's section on candidates: the ranking, and a vetting sheet for each of the best."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import loky
import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.pipelines.report.sheet import Sheet, SheetRequest, make_sheet
from exobeam.pipelines.report.single_transits import read_single_transits
from exobeam.process_pool import ProcessPool, WorkerDied
from exobeam.progress import progress
from exobeam.transforms.events.table import EventTable, is_simulated, read_event_table
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from exobeam.transforms.vetting.known import read_known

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
# These columns of candidates.csv hold words or lists, even where a cell looks like one number.
_TEXT_COLUMNS = (
    *("verdict", "reasons", "known_as", "known_label", "same_signal_as", "tests_not_made"),
    *("other_periods_days", "next_transits_bjd", "next_transit_errors_minutes"),
)
_TESTS_FLAGGED_IF_NOT_MADE = ("radius_earth", "centroid_pixels")
_HEADINGS = {"radius_earth": "radius (Earth)", "radius_error_earth": "its error"}
_DEFAULT_SHEETS = 10
# Starting worker processes takes as long as drawing this many sheets.
_MIN_SHEETS_FOR_WORKERS = 6


def candidates_section(
    path: str, previous: str | None, settings: Settings, workers: int | None
) -> dict[str, Any]:
    """Return the values that the page's template needs for the table of candidates at `path`."""
    section: dict[str, Any] = {
        "path": path,
        "simulated": False,
        "sheets": [],
        "ranked_by": None,
        "verdicts": {},
    }
    section["singles"] = read_single_transits(path, settings)
    if (table := _read_candidates(path, settings)) is None:
        return section | {"table": {"columns": [], "rows": []}}
    raw = table.raw
    verdicts = _text_column(table, "verdict")
    # A table with verdicts is already sorted best first.
    ranked_by = None if any(verdicts) else raw.find(_SORT_COLUMNS)
    order = list(range(len(table)))
    if ranked_by:
        order = np.argsort(-raw.numbers(ranked_by)[0], kind="stable").tolist()
    failures = _text_column(table, "failure")
    problems = [failure or table.report.reasons.get(row, "") for row, failure in enumerate(failures)]
    changes = _changes_since(table, _read_candidates(previous, settings)) if previous else []
    columns = _ranking_columns(table, ranked_by, changes, problems)
    sheet_count = _DEFAULT_SHEETS if settings.report.sheets is None else settings.report.sheets
    best = [(rank, row) for rank, row in enumerate(order, 1) if not problems[row]][:sheet_count]
    sheets: list[Sheet] = []
    if settings.paths.data_dir and best:
        sheets = _draw_sheets(_sheet_requests(table, best, settings), settings, workers)
    rows = [[rank, *(values[row] for values in columns.values())] for rank, row in enumerate(order, 1)]
    return section | {
        "simulated": is_simulated(raw),
        "table": {"columns": ["rank", *columns], "rows": rows, "sheets": [sheet.rank for sheet in sheets]},
        "sheets": sheets,
        "ranked_by": ranked_by,
        "verdicts": Counter(filter(None, verdicts)),
        "changed": sum(map(bool, changes)) if previous else None,
    }


def _read_candidates(path: str, settings: Settings) -> EventTable | None:
    """Read a table of candidates. Return None if it is only a header, from a search that found nothing."""
    content = storage.read_input(path, "the table of candidates")
    if content.startswith(b"star_id,") and len(content.splitlines()) == 1:
        return None
    events = settings.events.model_copy(update={"any_label": True})
    return read_event_table(path, settings.model_copy(update={"events": events}))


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
            if abs(old_period / period - 1) < 0.01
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
        "event": [f"{star}_{number}" for star, number in zip(table.star_ids, table.numbers, strict=True)],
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


def _sheet_requests(
    table: EventTable, best: Sequence[tuple[int, int]], settings: Settings
) -> list[SheetRequest]:
    """Gather what a worker needs to draw the sheet of each (rank, row) in `best`."""
    load_plug_ins(settings)
    wanted = {table.star_ids[row] for _, row in best}
    index = FileIndex(settings.paths.require("data_dir"), wanted, settings.light_curves)
    known = [
        signal
        for path in settings.paths.known
        for signal in read_known(path, settings)
        if signal.star.id in wanted and signal.can_be_folded
    ]
    rows_by_star = table.usable_rows_by_star()
    requests = []
    for rank, row in best:
        star = StarId(table.missions[row] or index.mission_of(table.star_ids[row]), table.star_ids[row])
        events = (
            table.ephemeris(row),
            *(table.ephemeris(other) for other in rows_by_star[star.id] if other != row),
            *(signal.ephemeris for signal in known if signal.is_on(star)),
        )
        title = f"{star}, event {table.numbers[row]}"
        requests.append(
            SheetRequest(
                rank,
                title,
                star,
                tuple(index.files(star)),
                events,
                table.stellar(row),
                _table_values(table, row),
            )
        )
    return requests


def _table_values(table: EventTable, row: int) -> dict[str, Any]:
    """Return the values of a row that its sheet shows in place of those that it measures.

    For a vetted table, they are the whole row. For any other, they are the score and the search's
    signal-to-noise.
    """
    raw = table.raw
    values: dict[str, Any] = {}
    is_vetted = {"verdict", "reasons", "test_snr"} <= raw.columns.keys()
    names = raw.columns.keys() if is_vetted else raw.columns.keys() & {"score", "snr"}
    for name in names:
        if name in _TEXT_COLUMNS:
            values[name] = raw.columns[name][row]
        elif math.isfinite(value := float(raw.numbers(name)[0][row])):
            values[name] = value
        elif is_vetted:
            values[name] = None
    return values


def _draw_sheets(requests: Sequence[SheetRequest], settings: Settings, workers: int | None) -> list[Sheet]:
    draw = partial(make_sheet, settings=settings)
    workers = workers or loky.cpu_count()
    pool = ProcessPool(draw, workers, items=len(requests), reusable=False)

    def draw_all() -> Iterator[tuple[SheetRequest, Sheet | WorkerDied]]:
        if workers == 1 or len(requests) < _MIN_SHEETS_FOR_WORKERS:
            for request in requests:
                yield request, draw(request)
        else:
            for request in requests:
                yield from pool.put(request)
            yield from pool.drain()

    sheets = []
    try:
        with progress("Vetting sheets", len(requests)) as advance:
            for request, result in draw_all():
                if isinstance(result, WorkerDied):
                    sheets.append(Sheet(request.rank, request.title, error=result.how))
                else:
                    sheets.append(result)
                advance()
    finally:
        pool.close()
    return sorted(sheets, key=lambda sheet: sheet.rank)
