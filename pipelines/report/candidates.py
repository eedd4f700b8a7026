"""The report's section on candidates: the ranking, and a vetting sheet for each of the best."""

import math
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import LightCurveError
from exobeam.pipelines.report.sheet import vetting_sheet
from exobeam.progress import progress
from exobeam.transforms.events.table import EventTable, is_simulated, read_event_table
from exobeam.transforms.lightcurves.finding import FileIndex
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd

_RANKED_BY = ("score", "snr", "tce_model_snr", "koi_model_snr")
_ALSO_SHOWN = ("score", "spread", "snr", "sde", "depth_ppm", "transits")


def candidates_section(path: str, settings: Settings) -> dict[str, Any]:
    start = storage.read_input(path, "the table of candidates")
    if start.startswith(b"star_id,") and len(start.splitlines()) == 1:  # A search that found nothing.
        return {
            "path": path,
            "simulated": False,
            "table": {"columns": [], "rows": []},
            "sheets": [],
            "ranked_by": None,
        }
    settings = settings.model_copy(update={"events": settings.events.model_copy(update={"any_label": True})})
    table = read_event_table(path, settings)
    raw, ranked_by = table.raw, table.raw.find(_RANKED_BY)
    order = (
        np.argsort(-raw.numbers(ranked_by)[0], kind="stable").tolist()
        if ranked_by
        else list(range(len(table)))
    )
    failure = raw.find(["failure"])
    problems = [
        (raw.columns[failure][row] if failure else "") or table.report.reasons.get(row, "")
        for row in range(len(table))
    ]
    shown = dict.fromkeys(filter(None, (raw.find([name]) for name in (*_ALSO_SHOWN, ranked_by or ""))))
    columns: dict[str, list[Any]] = {
        "event": [f"{star}_{number}" for star, number in zip(table.star_ids, table.numbers, strict=True)],
        **{name: _rounded(raw.numbers(name)[0], 4) for name in shown},
        "period (d)": _rounded(table.period_days, 5),
        "epoch (BJD)": _rounded(to_bjd(table.epoch), 4),
        "duration (h)": _rounded(24 * table.duration_days, 2),
        "mission": table.missions,
        "label": raw.columns[table.columns.label] if table.columns.label else [],
        "problem": problems,
    }
    columns = {name: values for name, values in columns.items() if any(x not in ("", None) for x in values)}
    best = [(rank, row) for rank, row in enumerate(order, 1) if not problems[row]][: settings.report.sheets]
    sheets = _sheets(table, best, settings) if settings.paths.data_dir else []
    for sheet, (_, row) in zip(sheets, best, strict=False):
        sheet["facts"] = {
            name: columns[name][row] for name in list(columns)[1:] if columns[name][row] not in ("", None)
        } | sheet["facts"]
    rows = [[rank, *(values[row] for values in columns.values())] for rank, row in enumerate(order, 1)]
    content = {"columns": ["rank", *columns], "rows": rows, "sheets": [sheet["rank"] for sheet in sheets]}
    return {
        "path": path,
        "simulated": is_simulated(raw),
        "table": content,
        "sheets": sheets,
        "ranked_by": ranked_by,
    }


def _rounded(values: Any, digits: int) -> list[float | None]:
    return [x if math.isfinite(x) else None for x in np.round(values, digits).tolist()]


def _sheets(table: EventTable, best: list[tuple[int, int]], settings: Settings) -> list[dict[str, Any]]:
    load_plug_ins(settings)
    index = FileIndex(
        settings.paths.require("data_dir"), {table.star_ids[row] for _, row in best}, settings.light_curves
    )
    by_star, sheets = table.usable_rows_by_star(), []
    with progress("Vetting sheets", len(best)) as advance:
        for rank, row in best:
            star = StarId(table.missions[row] or index.mission_of(table.star_ids[row]), table.star_ids[row])
            others = [table.ephemeris(x) for x in by_star[star.id] if x != row]
            sheet: dict[str, Any] = {
                "rank": rank,
                "title": f"{star}, event {table.numbers[row]}",
                "picture": None,
                "error": None,
                "facts": {},
            }
            try:
                sheet["picture"], sheet["facts"] = vetting_sheet(
                    star, index, table.ephemeris(row), others, settings
                )
            except LightCurveError as error:
                sheet["error"] = str(error)
            sheets.append(sheet)
            advance()
    return sheets
