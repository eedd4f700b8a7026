"""The report's section on candidates: the ranking, and their vetting sheets."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.labels import LABEL_OF_DECISION
from exobeam.pipelines.report.run_settings import whole_table_of_run, with_run_settings
from exobeam.pipelines.report.sheets import draw_sheets
from exobeam.pipelines.report.single_transits import read_single_transits
from exobeam.pipelines.vetted_table import event_ids, read_candidates, row_values, was_vetted
from exobeam.transforms.events.table import EventTable, is_simulated
from exobeam.transforms.jobs.outputs.candidates import CANDIDATES, best_first
from exobeam.transforms.jobs.outputs.history import changes
from exobeam.transforms.jobs.outputs.search import EVENTS, STARS
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from exobeam.transforms.vetting.rows import Row

# A table without verdicts is ranked by the first of these columns that it has.
_SORT_COLUMNS = ("score", "snr", "tce_model_snr", "koi_model_snr")
# The ranking's columns: each one's heading, its decimals, and whether a phone does without it.
_SHOWN = {
    "rank": ("rank", 0, True),
    "event_id": ("event", 0, False),
    "decision": ("decision", 0, False),
    "verdict": ("verdict", 0, False),
    "known_as": ("known as", 0, True),
    "known_label": ("listed as", 0, True),
    "change": ("since last run", 0, True),
    "score": ("score", 3, False),
    "snr": ("snr", 1, True),
    "period_days": ("period (d)", 4, False),
    "duration_hours": ("duration (h)", 2, True),
    "depth_ppm": ("depth (ppm)", 0, True),
    "radius_earth": ("radius (Earth)", 2, True),
    "label": ("label", 0, True),
    "failed_tests": ("failed tests", 0, True),
    "problem": ("problem", 0, True),
}
_ALWAYS = ("star", "star_id", "mission", "epoch_bjd", "period_days", "decision")
# The page of a table with more cells than this has only the ranking's own columns to filter by.
_MOST_CELLS = 1_000_000
# How many sheets are drawn if `report.sheets` is not set.
_SHEETS_OF_VETTED, _SHEETS_OF_OTHERS = 5000, 10


def candidates_section(
    path: str, previous: str | None, settings: Settings, workers: int | None, saved: Mapping[StarId, str]
) -> dict[str, Any]:
    """Return the values that the page's template needs for the table of candidates at `path`."""
    table = read_candidates(path, settings)
    given, (folder, name) = settings, os.path.split(path)
    is_searched = name in (CANDIDATES, EVENTS) and storage.exists(storage.join(folder, STARS))
    is_vetted = was_vetted(table) if table else is_searched
    if is_searched or is_vetted:
        settings = with_run_settings(folder, given)
    rows = _rows(table) if table else []
    if previous:
        earlier = read_candidates(previous, settings)
        for row, change in zip(rows, changes(rows, _rows(earlier) if earlier else []), strict=True):
            row["change"] = change
    ranked_by = table.raw.find(_SORT_COLUMNS) if table and not any(x.get("verdict") for x in rows) else None
    rows += read_single_transits(path, given if given.paths.known else settings)
    if ranked_by:
        rows.sort(
            key=lambda row: (row.get(ranked_by) is None or "index" not in row, -(row.get(ranked_by) or 0))
        )
    elif any(row.get("verdict") for row in rows if "index" in row) or not table:
        rows.sort(key=best_first)  # The user may have sorted the table another way.
    for rank, row in enumerate(rows, 1):
        row["rank"] = rank

    most = settings.report.sheets
    if most is None:
        most = _SHEETS_OF_VETTED if is_vetted else _SHEETS_OF_OTHERS
    best, sheets = [row for row in rows if not row.get("problem")][:most], []
    why_no_sheet = f"Vetting sheets stop at {len(best):,}. The setting report.sheets gives more."
    if not settings.paths.data_dir:
        why_no_sheet = "Give --data-dir for vetting sheets."
    elif best:
        whole = whole_table_of_run(folder, table) if table and is_vetted else None
        sheets = draw_sheets(table, whole, best, settings, workers, saved)
    has_changes = bool(previous) or any(row.get("change") for row in rows)
    return {
        "path": path,
        "simulated": bool(table and is_simulated(table.raw)),
        "table": _ranking(rows, ranked_by) | {"why_no_sheet": why_no_sheet},
        "sheets": sheets,
        "ranked_by": ranked_by,
        "verdicts": Counter(filter(None, (row.get("verdict") for row in rows))),
        "decisions": list(LABEL_OF_DECISION),
        "changed": sum(bool(row.get("change")) for row in rows) if has_changes else None,
    }


def _rows(table: EventTable) -> list[Row]:
    """Return each row with its `index` in the table, and with its ids and ephemeris under exobeam's names."""
    rows, labels = row_values(table), table.raw.columns.get(table.columns.label or "")
    seen = Counter[str]()
    for index, (row, event_id) in enumerate(zip(rows, event_ids(table), strict=True)):
        star, seen[event_id] = (
            StarId(table.missions[index] or "other", table.star_ids[index]),
            seen[event_id] + 1,
        )
        values = table.period_days[index], to_bjd(table.epoch[index]), 24 * table.duration_days[index]
        for name, value in zip(("period_days", "epoch_bjd", "duration_hours"), values, strict=True):
            row[name] = round(float(value), 9) if abs(value) < 1e12 else None
        row |= {
            "index": index,
            # The page finds a row by its id, so a repeated one is marked.
            "event_id": event_id if seen[event_id] == 1 else f"{event_id} ({seen[event_id]})",
            "star": str(star),
            "star_id": str(star.id),
            "mission": star.mission,
            "label": labels[index] if labels else "",
            "failed_tests": " ".join(x.partition(" ")[0] for x in (row.get("reasons") or "").split("; ")),
            "problem": row.get("failure") or table.report.reasons.get(index, ""),
        }
    return rows


def _ranking(rows: Sequence[Row], ranked_by: str | None) -> dict[str, Any]:
    """Return the rows' full values, and which of their columns to show."""
    shown = _SHOWN | ({ranked_by: (ranked_by, 1, False)} if ranked_by and ranked_by not in _SHOWN else {})
    names = dict.fromkeys(name for row in rows for name in row if name not in ("index", "decision", "note"))
    is_large = len(names) * len(rows) > _MOST_CELLS
    columns = [name for name in names if name in shown or name in _ALWAYS or not is_large]
    filled = [x for x in shown if x in _ALWAYS or any(row.get(x) not in ("", None) for row in rows)]
    return {
        "columns": columns,
        "rows": [[row.get(name) for name in columns] for row in rows],
        "shown": [
            dict(zip(("name", "heading", "decimals", "is_minor"), (x, *shown[x]), strict=True))
            for x in filled
        ],
    }
