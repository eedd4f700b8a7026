"""Draws the vetting sheets of a table's best rows, in several processes."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial

import loky

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.pipelines.report.sheet import Sheet, SheetRequest, make_sheet
from exobeam.pipelines.vetted_table import position_of_row, row_values, was_vetted
from exobeam.process_pool import ProcessPool, WorkerDied
from exobeam.progress import progress
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.events.event import Event
from exobeam.transforms.events.known import read_known
from exobeam.transforms.events.table import EventTable
from exobeam.transforms.files import read_rows
from exobeam.transforms.imaging.neighbours import Neighbour
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.outputs.candidates import NEIGHBOURS
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.reading import usable_files
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.rows import INPUT_COLUMNS

# Starting worker processes takes as long as drawing this many sheets.
_MIN_SHEETS_FOR_WORKERS = 6


def draw_sheets(
    table: EventTable,
    whole: EventTable | None,
    best: Sequence[tuple[int, int]],
    settings: Settings,
    workers: int | None,
    saved: Mapping[StarId, str],
) -> list[Sheet]:
    """Draw the sheet of each (rank, row) in `best`.

    Args:
        whole: the table from which `table` was cut, if it was.
        saved: the path of each star's saved result, if its run is still under way.
    """
    load_plug_ins(settings)
    wanted = {table.star_ids[row] for _, row in best}
    index = FileIndex(
        settings.paths.require("data_dir"), wanted, settings.light_curves, settings.paths.pixels
    )
    neighbours = _neighbours_by_event(table)
    known = [
        signal
        for path in settings.paths.known
        for signal in read_known(path, settings)
        if signal.star.id in wanted and signal.can_be_folded
    ]
    sources = [(source, source.usable_rows_by_star()) for source in (whole, table) if source]
    requests, values = [], row_values(table)
    if not was_vetted(table):  # Any other table gives its sheets only a score and a search's signal-to-noise.
        values = [{name: x[name] for name in ("score", "snr") if x.get(name) is not None} for x in values]
    for rank, row in best:
        star = StarId(table.missions[row] or index.mission_of(table.star_ids[row]), table.star_ids[row])
        rows = [
            (source, other)
            for source, rows_by_star in sources
            for other in rows_by_star.get(star.id, ())
            if source.missions[other] in (star.mission, "")
        ]
        # Of the rows that share a number, the last counts.
        by_number = {
            source.numbers[i]: Event(star, source.numbers[i], _start_of(source, i), stellar=source.stellar(i))
            for source, i in (*rows, (table, row))
        }
        numbers = sorted(by_number)
        index.place(star, position_of_row(values[row]))
        task = StarTask(
            star,
            tuple(usable_files(index.files(star), settings.light_curves)),
            tuple(by_number[number] for number in numbers),
            catalogued=tuple(signal.ephemeris for signal in known if signal.is_on(star)),
            pixels=index.pixel_files(star),
        )
        title = f"{star}, event {table.numbers[row]}"
        requests.append(
            SheetRequest(
                rank,
                title,
                task,
                numbers.index(table.numbers[row]),
                values[row],
                saved.get(star),
                neighbours[values[row].get("event_id")],
            )
        )
    return _draw_in_parallel(requests, settings, workers)


def _neighbours_by_event(table: EventTable) -> dict[str | None, list[Neighbour]]:
    """Read back the neighbours.csv beside a run's own table."""
    by_event, path = defaultdict(list), storage.join(os.path.dirname(table.raw.path), NEIGHBOURS)
    for row in read_rows(path) if was_vetted(table) and "possible_sources" in table.raw.columns else ():
        if "could_be_source" in row:  # A user's own table of neighbours may have that name too.
            numbers = (float(row[field.name] or "nan") for field in fields(Neighbour)[1:-2])
            flags = (row[name].lower() == "true" for name in ("could_be_source", "pixels_point_at"))
            by_event[row["event_id"]].append(Neighbour(row["name"], *numbers, *flags))  # type: ignore[arg-type]
    return by_event  # type: ignore[return-value]


def _start_of(table: EventTable, row: int) -> Ephemeris:
    """Return the ephemeris from which a row was measured, or else the row's own."""
    own = table.ephemeris(row)
    if not set(INPUT_COLUMNS) <= table.raw.columns.keys():
        return own
    period, epoch_bjd, hours = (float(table.raw.numbers(name)[0][row]) for name in INPUT_COLUMNS)
    # A user may have corrected the row's period since, for example by doubling it.
    is_current = math.isfinite(period + epoch_bjd + hours) and relate(period, own, tolerance=0.05).holds
    return Ephemeris(period, from_zero(epoch_bjd, 0.0), hours / 24) if is_current else own


def _draw_in_parallel(
    requests: Sequence[SheetRequest], settings: Settings, workers: int | None
) -> list[Sheet]:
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
