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
from exobeam.pipelines.report.sheet import Sheet, SheetRequest, make_sheets
from exobeam.pipelines.vetted_table import position_of_row, was_vetted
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
from exobeam.transforms.vetting.rows import INPUT_COLUMNS, Row

# Starting worker processes takes as long as drawing the sheets of this many stars.
_MIN_STARS_FOR_WORKERS = 6


def draw_sheets(
    table: EventTable | None,
    whole: EventTable | None,
    rows: Sequence[Row],
    settings: Settings,
    workers: int | None,
    saved: Mapping[StarId, str],
) -> list[Sheet]:
    """Draw the sheet of each of the ranking's `rows`. One without an `index` is a single transit.

    Args:
        whole: the table from which `table` was cut, if it was.
        saved: the path of each star's saved result, if its run is still under way.
    """
    load_plug_ins(settings)
    wanted = {int(row["star_id"]) for row in rows}
    index = FileIndex(
        settings.paths.require("data_dir"), wanted, settings.light_curves, settings.paths.pixels
    )
    neighbours, is_vetted = _neighbours_by_event(table) if table else {}, bool(table and was_vetted(table))
    known = defaultdict(list)
    for path in settings.paths.known:
        for signal in read_known(path, settings):
            if signal.star.id in wanted and signal.can_be_folded:
                known[signal.star.id].append(signal)
    sources = [(source, source.usable_rows_by_star()) for source in (whole, table) if source]
    starts = {id(source): _starts(source) for source, _ in sources}
    requests = []
    for row in rows:
        own = [(table, row["index"])] if table and "index" in row else []
        mission = own[0][0].missions[row["index"]] if own else row["mission"]
        star = StarId(mission or index.mission_of(int(row["star_id"])), int(row["star_id"]))
        of_star = [
            (source, other)
            for source, rows_by_star in sources
            for other in rows_by_star.get(star.id, ())
            if source.missions[other] in (star.mission, "")
        ]
        # Of the rows that share a number, the last counts.
        by_number = {
            source.numbers[i]: Event(
                star, source.numbers[i], starts[id(source)][i], stellar=source.stellar(i)
            )
            for source, i in (*of_star, *own)
        }
        index.place(star, position_of_row(row))
        task = StarTask(
            star,
            tuple(usable_files(index.files(star), settings.light_curves)),
            tuple(by_number[number] for number in sorted(by_number)),
            catalogued=tuple(signal.ephemeris for signal in known[star.id] if signal.is_on(star)),
            pixels=index.pixel_files(star),
        )
        place = sorted(by_number).index(own[0][0].numbers[row["index"]]) if own else None
        # Any other table gives its sheets only a score and a search's signal-to-noise.
        values = (
            row if is_vetted or not own else {x: row[x] for x in ("score", "snr") if row.get(x) is not None}
        )
        near = neighbours.get(row["event_id"], ())
        requests.append(
            SheetRequest(row["rank"], row["event_id"], task, place, values, saved.get(star), near)
        )
    # A star's sheets are drawn together, so that it is read and recentred once.
    by_star = defaultdict(list)
    for request in requests:
        by_star[request.task.star].append(request)
    return _draw_in_parallel(list(by_star.values()), settings, workers)


def _neighbours_by_event(table: EventTable) -> dict[str, list[Neighbour]]:
    """Read back the neighbours.csv beside a run's own table."""
    by_event, path = defaultdict(list), storage.join(os.path.dirname(table.raw.path), NEIGHBOURS)
    for row in read_rows(path) if was_vetted(table) and "possible_sources" in table.raw.columns else ():
        if "could_be_source" in row:  # A user's own table of neighbours may have that name too.
            numbers = (float(row[field.name] or "nan") for field in fields(Neighbour)[1:-2])
            flags = (row[name].lower() == "true" for name in ("could_be_source", "pixels_point_at"))
            by_event[row["event_id"]].append(Neighbour(row["name"], *numbers, *flags))  # type: ignore[arg-type]
    return by_event


def _starts(table: EventTable) -> list[Ephemeris]:
    """Return the ephemeris from which each row was measured, or else the row's own."""
    starts = list(map(table.ephemeris, range(len(table))))
    if set(INPUT_COLUMNS) <= table.raw.columns.keys():
        inputs = zip(*(table.raw.numbers(name)[0].tolist() for name in INPUT_COLUMNS), strict=True)
        for row, (period, epoch_bjd, hours) in enumerate(inputs):
            # A user may have corrected the row's period since, for example by doubling it.
            if (
                math.isfinite(period + epoch_bjd + hours)
                and relate(period, starts[row], tolerance=0.05).holds
            ):
                starts[row] = Ephemeris(period, from_zero(epoch_bjd, 0.0), hours / 24)
    return starts


def _draw_in_parallel(
    stars: Sequence[Sequence[SheetRequest]], settings: Settings, workers: int | None
) -> list[Sheet]:
    draw = partial(make_sheets, settings=settings)
    workers = workers or loky.cpu_count()
    pool = ProcessPool(draw, workers, items=len(stars), reusable=False)

    def draw_all() -> Iterator[tuple[Sequence[SheetRequest], list[Sheet] | WorkerDied]]:
        if workers == 1 or len(stars) < _MIN_STARS_FOR_WORKERS:
            for requests in stars:
                yield requests, draw(requests)
        else:
            for requests in stars:
                yield from pool.put(requests)
            yield from pool.drain()

    sheets = []
    try:
        with progress("Vetting sheets", len(stars)) as advance:
            for requests, result in draw_all():
                if isinstance(result, WorkerDied):
                    sheets += [Sheet(x.rank, x.event_id, error=result.how) for x in requests]
                else:
                    sheets += result
                advance()
    finally:
        pool.close()
    return sorted(sheets, key=lambda sheet: sheet.rank)
