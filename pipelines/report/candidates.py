"""The report's section on candidates: the ranking, and a vetting sheet for each of the best."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import loky
import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.pipelines.report.sheet import Sheet, SheetRequest, make_sheet
from exobeam.pipelines.report.singles import single_transits_beside
from exobeam.process_pool import ProcessPool, WorkerDied
from exobeam.progress import progress
from exobeam.transforms.events.table import EventTable, is_simulated, read_event_table
from exobeam.transforms.lightcurves.finding import FileIndex
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from exobeam.transforms.vetting.known import read_known

_RANKED_BY = ("score", "snr", "tce_model_snr", "koi_model_snr")
_ALSO_SHOWN = {
    "score": 3,
    "spread": 3,
    "snr": 1,
    "sde": 1,
    "depth_ppm": 0,
    "radius_earth": 1,
    "radius_error_earth": 1,
    "transits": 0,
}
# These columns of candidates.csv hold words or lists, even where a cell looks like one number.
_WORDS = (
    *("verdict", "reasons", "known_as", "known_label", "same_signal_as", "tests_not_made"),
    *("other_periods_days", "next_transits_bjd", "next_transit_errors_minutes"),
)
_WORTH_A_CAUTION = ("radius_earth", "centroid_pixels")
_HEADINGS = {"radius_earth": "radius (Earth)", "radius_error_earth": "its error"}
# Starting worker processes takes as long as drawing this many sheets.
_FEWEST_FOR_WORKERS = 6


def candidates_section(
    path: str, previous: str | None, settings: Settings, workers: int | None
) -> dict[str, Any]:
    section: dict[str, Any] = {
        "path": path,
        "simulated": False,
        "sheets": [],
        "ranked_by": None,
        "verdicts": {},
    }
    section["singles"] = single_transits_beside(path, settings)
    if (table := _read(path, settings)) is None:
        return section | {"table": {"columns": [], "rows": []}}
    raw, verdicts = table.raw, _words(table, "verdict")
    # A table with verdicts is in its best order already.
    ranked_by, order = None if any(verdicts) else raw.find(_RANKED_BY), list(range(len(table)))
    if ranked_by:
        order = np.argsort(-raw.numbers(ranked_by)[0], kind="stable").tolist()
    problems = [x or table.report.reasons.get(row, "") for row, x in enumerate(_words(table, "failure"))]
    changes = _changes(table, _read(previous, settings)) if previous else []
    columns = _columns(table, ranked_by, changes, problems)
    best = [(rank, row) for rank, row in enumerate(order, 1) if not problems[row]][: settings.report.sheets]
    sheets = (
        _draw(_requests(table, best, settings), settings, workers) if settings.paths.data_dir and best else []
    )
    rows = [[rank, *(values[row] for values in columns.values())] for rank, row in enumerate(order, 1)]
    return section | {
        "simulated": is_simulated(raw),
        "table": {"columns": ["rank", *columns], "rows": rows, "sheets": [sheet.rank for sheet in sheets]},
        "sheets": sheets,
        "ranked_by": ranked_by,
        "verdicts": Counter(filter(None, verdicts)),
        "changed": sum(map(bool, changes)) if previous else None,
    }


def _read(path: str, settings: Settings) -> EventTable | None:
    """None for the table of a search that found nothing."""
    content = storage.read_input(path, "the table of candidates")
    if content.startswith(b"star_id,") and len(content.splitlines()) == 1:
        return None
    events = settings.events.model_copy(update={"any_label": True})
    return read_event_table(path, settings.model_copy(update={"events": events}))


def _words(table: EventTable, name: str) -> list[str]:
    return table.raw.columns[column] if (column := table.raw.find([name])) else [""] * len(table)


def _changes(table: EventTable, previous: EventTable | None) -> list[str]:
    """For each row, `new` if the earlier table had no such period on its star, or the verdict that it had."""
    before = defaultdict(list)
    if previous:
        for star, *event in zip(
            previous.star_ids, previous.period_days, _words(previous, "verdict"), strict=True
        ):
            before[star].append(event)
    changes = []
    for star, period, verdict in zip(
        table.star_ids, table.period_days, _words(table, "verdict"), strict=True
    ):
        earlier = [was for old_period, was in before[star] if abs(old_period / period - 1) < 0.01]
        changes.append(
            "new" if not earlier else "" if verdict in earlier or not earlier[0] else f"was {earlier[0]}"
        )
    return changes


def _columns(
    table: EventTable, ranked_by: str | None, changes: list[str], problems: list[str]
) -> dict[str, list[Any]]:
    """The ranking's columns by their headings, without those that are empty."""
    raw = table.raw
    shown = {
        column: digits
        for name, digits in (_ALSO_SHOWN | {ranked_by or "": 3}).items()
        if (column := raw.find([name]))
    }
    # One model has no spread.
    shown = {x: digits for x, digits in shown.items() if x != "spread" or (raw.numbers(x)[0] > 0).any()}
    columns: dict[str, list[Any]] = {
        "event": [f"{star}_{number}" for star, number in zip(table.star_ids, table.numbers, strict=True)],
        "verdict": _words(table, "verdict"),
        "known as": _words(table, "known_as"),
        "listed as": _words(table, "known_label"),
        "since last run": changes,
        **{
            _HEADINGS.get(name, name): _rounded(raw.numbers(name)[0], 4 if name == "score" else digits)
            for name, digits in shown.items()
        },
        "period (d)": _rounded(table.period_days, 5),
        "epoch (BJD)": _rounded(to_bjd(table.epoch), 4),
        "duration (h)": _rounded(24 * table.duration_days, 2),
        "mission": table.missions if len(set(table.missions)) > 1 else [],
        "label": raw.columns[table.columns.label] if table.columns.label else [],
        "failed tests": [
            " ".join(x.partition(" ")[0] for x in cell.split("; ")) for cell in _words(table, "reasons")
        ],
        "not tested": [
            " ".join(x for x in cell.split() if x in _WORTH_A_CAUTION)
            for cell in _words(table, "tests_not_made")
        ],
        "problem": problems,
    }
    return {name: values for name, values in columns.items() if any(x not in ("", None) for x in values)}


def _rounded(values: Any, digits: int) -> list[float | None]:
    return [x if math.isfinite(x) else None for x in np.round(values, digits).tolist()]


def _requests(table: EventTable, best: Sequence[tuple[int, int]], settings: Settings) -> list[SheetRequest]:
    load_plug_ins(settings)
    wanted = {table.star_ids[row] for _, row in best}
    index = FileIndex(settings.paths.require("data_dir"), wanted, settings.light_curves)
    known = [
        x
        for path in settings.paths.known
        for x in read_known(path, settings)
        if x.star.id in wanted and x.can_be_folded
    ]
    by_star, requests = table.usable_rows_by_star(), []
    for rank, row in best:
        star = StarId(table.missions[row] or index.mission_of(table.star_ids[row]), table.star_ids[row])
        events = (
            table.ephemeris(row),
            *(table.ephemeris(x) for x in by_star[star.id] if x != row),
            *(x.ephemeris for x in known if x.is_on(star)),
        )
        title = f"{star}, event {table.numbers[row]}"
        requests.append(
            SheetRequest(
                rank, title, star, tuple(index.files(star)), events, table.stellar(row), _stated(table, row)
            )
        )
    return requests


def _stated(table: EventTable, row: int) -> dict[str, Any]:
    """All of a vetted row. Of any other, the score and the search's signal-to-noise."""
    raw, stated = table.raw, dict[str, Any]()
    is_vetted = {"verdict", "reasons", "test_snr"} <= raw.columns.keys()
    for name in raw.columns if is_vetted else raw.columns.keys() & {"score", "snr"}:
        if name in _WORDS:
            stated[name] = raw.columns[name][row]
        elif math.isfinite(value := float(raw.numbers(name)[0][row])):
            stated[name] = value
        elif is_vetted:
            stated[name] = None
    return stated


def _draw(requests: Sequence[SheetRequest], settings: Settings, workers: int | None) -> list[Sheet]:
    make, workers, sheets = partial(make_sheet, settings=settings), workers or loky.cpu_count(), []
    pool = ProcessPool(make, workers, items=len(requests), reusable=False)
    finished = chain(chain.from_iterable(map(pool.put, requests)), pool.drain())
    in_turn = workers == 1 or len(requests) < _FEWEST_FOR_WORKERS
    try:
        with progress("Vetting sheets", len(requests)) as advance:
            for request, sheet in ((x, make(x)) for x in requests) if in_turn else finished:
                sheets.append(
                    Sheet(request.rank, request.title, error=sheet.how)
                    if isinstance(sheet, WorkerDied)
                    else sheet
                )
                advance()
    finally:
        pool.close()
    return sorted(sheets, key=lambda sheet: sheet.rank)
