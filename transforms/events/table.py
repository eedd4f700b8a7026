"""Reads an event table and checks its rows."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.labels import LabelScheme, canonical_label
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import (
    LONGEST_PERIOD_DAYS,
    SHORTEST_DURATION_DAYS,
    SHORTEST_PERIOD_DAYS,
    Ephemeris,
)
from exobeam.transforms.events.drop_list import read_drop_list
from exobeam.transforms.events.ids import check_unique, event_numbers, read_star_column
from exobeam.transforms.events.kinds import (
    EXOBEAM_EVENTS,
    KNOWN_KEYS,
    PLAUSIBLE_STELLAR,
    STAR_COLUMNS,
    STELLAR_COLUMNS,
    stellar_errors,
)
from exobeam.transforms.events.labelling import read_labels
from exobeam.transforms.events.recognition import Columns, recognise, require_column
from exobeam.transforms.events.validation import ValidationReport, check_epochs, check_rule
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.tables.formats import parse_table
from exobeam.transforms.tables.raw import RawTable, column_key
from exobeam.transforms.times import ZERO_BJD, from_zero

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventTable:
    """An event table. Each list and array has an entry for every row of the file, usable or not."""

    raw: RawTable
    sha256: str
    columns: Columns
    scheme: LabelScheme
    missions: list[str]  # Empty where the table does not say, so that the star's files must.
    star_ids: list[int]
    numbers: list[int]
    period_days: Floats
    epoch: Floats
    duration_days: Floats
    labels: list[str]
    superseded: Bools  # Rows that repeat a planet with another paper's values.
    report: ValidationReport

    def __len__(self) -> int:
        return len(self.raw)

    def ephemeris(self, row: int) -> Ephemeris:
        return Ephemeris(float(self.period_days[row]), float(self.epoch[row]), float(self.duration_days[row]))

    def usable_rows_by_star(self) -> dict[int, list[int]]:
        by_star = defaultdict(list)
        for row, star_id in enumerate(self.star_ids):
            if row not in self.report.reasons and not self.superseded[row]:
                by_star[star_id].append(row)
        return by_star

    def stellar(self, row: int) -> StellarParameters:
        values = {name: float(column[row]) for name, column in self._stellar_columns.items()}
        missing = self.columns.kind.missing_value
        return StellarParameters(**{name: value for name, value in values.items() if value != missing})

    @cached_property
    def _stellar_columns(self) -> dict[str, Floats]:
        """The values of each stellar parameter for which the table has a column."""
        of_this_kind = {parameter: (name,) for parameter, name in self.columns.kind.stellar.items()}
        values, columns = {}, {}
        for parameter, names in (STELLAR_COLUMNS | of_this_kind).items():
            if column := self.raw.find(names):
                numbers, columns[parameter] = self.raw.numbers(column)[0], column
                _, highest, meaning = PLAUSIBLE_STELLAR.get(parameter, (0, np.inf, ""))
                if (rows := np.flatnonzero(numbers > highest)).size:
                    place = f"{self.raw.path}, line {self.raw.lines[rows[0]]}"
                    _log.warning(
                        "%s: %s is %g, which is not %s. Such values are left out.",
                        place,
                        column,
                        numbers[rows[0]],
                        meaning,
                    )
                values[parameter] = np.where(numbers > highest, np.nan, numbers)
        return values | stellar_errors(self.raw, columns)


def read_event_table(path: str, settings: Settings, *, periods_suffice: bool = False) -> EventTable:
    """Reads a table that is a known catalogue, or whose columns the settings name.

    Bad rows raise no error: they are listed in the result's `report`. With `periods_suffice`, a table in
    exobeam's own form may lack the epoch and duration columns, which are then added as blanks.
    """
    data = read_whole(path, "event table", settings.limits.max_file_bytes, settings.limits.max_table_rows)
    raw = parse_table(data, path, header_keys(settings), settings.events, settings.limits)
    if periods_suffice and raw.find(["period_days"]):
        optional_roles = (tuple(EXOBEAM_EVENTS.epoch), EXOBEAM_EVENTS.duration)
        absent = [names[0] for names in optional_roles if not raw.find(names)]
        raw = replace(raw, columns=raw.columns | {name: [""] * len(raw) for name in absent})
    columns = recognise(raw, settings.events)
    if not len(raw):
        raise InputError(f"{path} has a header and no rows")

    superseded = np.zeros(len(raw), bool)
    if flag := raw.find([columns.kind.default_flag or ""]):
        superseded = raw.numbers(flag)[0] == 0
    report = ValidationReport(raw, ignored=superseded)
    for problem in sorted(set(raw.malformed.values())):
        report.add(problem, np.array([raw.malformed.get(row) == problem for row in range(len(raw))]))
    missions, star_ids = read_star_column(report, columns.star, columns.mission)
    period = _required_numbers(report, columns.period)
    epoch = _required_numbers(report, columns.epoch)
    duration = _required_numbers(report, columns.duration)
    period_days = period / columns.period_per_day
    duration_days = duration / columns.duration_per_day
    report.add(f"{columns.period} is not positive", period <= 0, columns.period)
    report.add(
        f"{columns.period} is not between {SHORTEST_PERIOD_DAYS} and {LONGEST_PERIOD_DAYS:,.0f} days",
        (period > 0) & ((period_days < SHORTEST_PERIOD_DAYS) | (period_days > LONGEST_PERIOD_DAYS)),
        columns.period,
    )
    report.add(f"{columns.duration} is not positive", duration <= 0, columns.duration)
    is_instant = (duration > 0) & (duration_days < SHORTEST_DURATION_DAYS)
    report.add(f"{columns.duration} is under a second", is_instant, columns.duration)
    report.add(
        f"{columns.duration} is not shorter than the period",
        (duration_days >= period_days) & (period > 0),
        columns.duration,
    )
    check_epochs(report, columns.epoch, epoch, columns.epoch_system, missions, duration_days)

    numbers = event_numbers(report, columns, star_ids)
    # Numbers that were assigned in row order never repeat, so then the period and epoch identify an event.
    identities = numbers if columns.number or columns.designation else zip(period, epoch, strict=True)
    check_unique(report, list(zip(missions, star_ids, identities, strict=True)))
    scheme, row_labels = read_labels(report, columns, star_ids, numbers, period_days, settings)
    for name, rule in settings.validation.rules.items():
        column = require_column(raw, name, "validation.rules")
        for condition, rows in check_rule(raw, column, rule).items():
            report.add(condition, rows, column)
    return EventTable(
        raw=raw,
        sha256=hashlib.sha256(data).hexdigest(),
        columns=columns,
        scheme=scheme,
        missions=missions,
        star_ids=star_ids,
        numbers=numbers,
        period_days=period_days,
        epoch=from_zero(epoch, ZERO_BJD[columns.epoch_system]),
        duration_days=duration_days,
        labels=row_labels,
        superseded=superseded,
        report=report,
    )


def rows_filtered_out(table: EventTable, settings: Settings) -> dict[int, str]:
    """Returns the rows that the settings filter out, each with the name of the first filter that does."""
    masks = {"not_the_default_row": table.superseded}
    for name, rule in settings.events.where.items():
        column = require_column(table.raw, name, "events.where")
        rule_without_blanks = rule.model_copy(update={"required": True})
        for rows in check_rule(table.raw, column, rule_without_blanks).values():
            masks["where"] = masks.get("where", False) | rows
    if settings.events.drop_list:
        dropped = read_drop_list(settings.events.drop_list, settings.limits)
        events = zip(table.star_ids, table.numbers, strict=True)
        masks["drop_list"] = np.array([event in dropped for event in events])
    if not settings.events.include_unlabelled:
        masks["unlabelled"] = np.isin(table.labels, ["", *table.scheme.ignored])
    return {int(row): name for name, rows in reversed(masks.items()) for row in np.flatnonzero(rows)}


def is_simulated(table: RawTable) -> bool:
    """Returns whether the table has a column `simulated` that is true in any row."""
    column = table.find(["simulated"])
    return column is not None and bool({"1", "TRUE"} & set(map(canonical_label, table.columns[column])))


def header_keys(settings: Settings) -> frozenset[str]:
    """Returns the column keys by which a table's header is told from any title lines above it."""
    mapped = (name for role, name in settings.events.columns if name and "_unit" not in role)
    return KNOWN_KEYS | set(map(column_key, (*mapped, *STAR_COLUMNS)))


def _required_numbers(report: ValidationReport, column: str) -> Floats:
    """Returns a column's values. Cells that are blank or not finite numbers are reported, and are NaN."""
    values, unreadable = report.table.numbers(column)
    unreadable = unreadable | np.isinf(values)
    report.add(f"{column} is blank", np.isnan(values) & ~unreadable)
    report.add(f"{column} is not a number", unreadable, column)
    return np.where(unreadable, np.nan, values)
