"""Reads and filters the event table, and groups the remaining rows into a task for each star."""

import logging
import math
import re
from collections import defaultdict

from exobeam.configs import Settings
from exobeam.configs.manifest import FeatureSpec, Source
from exobeam.errors import InputError
from exobeam.transforms.events.event import Event
from exobeam.transforms.events.ids import NO_STAR
from exobeam.transforms.events.kinds import DR25_SIMULATED
from exobeam.transforms.events.positions import table_positions
from exobeam.transforms.events.splitting import make_splitter
from exobeam.transforms.events.stored_columns import stored_columns
from exobeam.transforms.events.table import EventTable, is_simulated, read_event_table, rows_filtered_out
from exobeam.transforms.jobs.elements import Failure, StarTask
from exobeam.transforms.jobs.examples import event_feature_specs
from exobeam.transforms.jobs.planning.plan import Plan
from exobeam.transforms.lightcurves.file_index import FileIndex, FoundFile
from exobeam.transforms.star_ids import StarId, told_apart

_log = logging.getLogger(__name__)


def checked_table(settings: Settings) -> EventTable:
    """Reads the event table, and raises if too many of its rows are bad."""
    table = read_event_table(settings.paths.require("events"), settings)
    table.report.enforce(settings.validation)
    if table.report.reasons:
        _log.warning("%s", table.report)
    return table


def plan_events(settings: Settings) -> Plan:
    """Plans a task for each star of the event table, and accounts for every row that is left out."""
    data_dir = settings.paths.require("data_dir")
    table = checked_table(settings)
    source = Source(
        path=table.raw.path, sha256=table.sha256, table_kind=table.columns.kind.name, data_dir=data_dir
    )
    plan = Plan(settings, source, len(table), scheme=table.scheme, simulated=is_simulated(table.raw))
    _check_simulated_group(table, settings)
    filtered, bad_rows = rows_filtered_out(table, settings), table.report.reasons
    plan.filtered.update(filtered.values())
    rows = [row for row in range(len(table)) if row not in filtered]
    # Splits are assigned before bad rows and rows without files are dropped, so that dropping one does not
    # change another row's split.
    splitter = make_splitter(settings.split, rows)
    index = FileIndex(
        data_dir, {table.star_ids[row] for row in rows}, settings.light_curves, settings.paths.pixels
    )
    positions = table_positions(table.raw) if index.has_cutouts else []
    plan.note_unrecognised(index)

    # For each star and its files, this holds the split of each row that gets an example.
    splits_by_star: dict[tuple[StarId, tuple[FoundFile, ...]], dict[int, str]] = defaultdict(dict)
    listed = told_apart(list(map(StarId, table.missions, table.star_ids)))
    for row in rows:
        star_id = table.star_ids[row]
        event_id = f"{listed[row].name}_{table.numbers[row]}"
        if row in bad_rows:
            ids = ("", "") if star_id == NO_STAR else (str(star_id), event_id)
            plan.failures.append(Failure(*ids, "validate", bad_rows[row]))
            continue
        star = listed[row] if table.missions[row] else StarId(index.mission_of(star_id), star_id)
        if positions:
            plan.place(star, index, positions[row] if math.isfinite(sum(positions[row])) else None)
        if (split := splitter(star, event_id, row)) is None:
            plan.filtered["in_no_split"] += 1
        elif files := plan.files_of(star, index, event_id):
            splits_by_star[star, files][row] = split
        else:
            id_column = table.raw.find(["event_id"])
            cells = (table.raw.columns[id_column][row] if id_column else "",)
            plan.events_without_files.append(
                Event(star, table.numbers[row], table.ephemeris(row), "", ("table_event_id",), cells)
            )

    generated_features = event_feature_specs(settings)
    columns = stored_columns(
        table.raw, table.columns, table.star_ids, table.labels, {*generated_features, "set"}
    )
    column_names = tuple(column.name for column in columns)
    rows_by_star = table.usable_rows_by_star()
    for (star, files), split_by_row in splits_by_star.items():
        ordered_rows = sorted(split_by_row, key=table.numbers.__getitem__)
        events = tuple(
            Event(
                star,
                table.numbers[row],
                table.ephemeris(row),
                table.labels[row],
                column_names,
                tuple(column.values[row] for column in columns),
                table.stellar(row),
                table.labels[row] in table.scheme.positive,
            )
            for row in ordered_rows
        )
        known = tuple(
            table.ephemeris(row)
            for row in rows_by_star[star.id]
            if row not in split_by_row and table.missions[row] in (star.mission, "")
        )
        splits = tuple(split_by_row[row] for row in ordered_rows)
        plan.tasks.append(StarTask(star, files, events, splits, known))
    plan.columns = {column.name: FeatureSpec(type=column.type) for column in columns}
    plan.note_pixels(index)
    return plan.finish()


def _check_simulated_group(table: EventTable, settings: Settings) -> None:
    """Warns or raises if the table does not match the injected, inverted or scrambled curves asked for."""
    options = settings.light_curves
    if options.simulated_group and table.columns.label and not options.injected_group:
        _log.warning(
            "%s has labels of its own, so it seems to hold real ephemerides. On inverted or scrambled "
            "curves those make trivial negatives: use the events that `exobeam search` finds there.",
            table.raw.path,
        )
    if table.columns.kind is DR25_SIMULATED:
        if not options.simulated_group:
            _log.warning(
                "%s lists signals that are only in altered light curves. Set light_curves.injected_group, "
                "invert_light_curves or scramble_type to match it; until then its events get no label.",
                table.raw.path,
            )
        _refuse_another_group(table.raw.path, options.simulated_group)


def _refuse_another_group(path: str, group: str | None) -> None:
    """Raises if one of DR25's simulated tables is for another group of light curves than `group`.

    Only the table's file name says which group its events are in.
    """
    named = re.search(r"dr25_(inj[123]|inv|scr[123])_[^/]*$", path.lower())
    if named and group and named[1].upper() != group:
        raise InputError(
            f"{path} lists events of {named[1].upper()}, but the light_curves settings ask for {group}. "
            "Set injected_group, invert_light_curves or scramble_type to match the table."
        )
