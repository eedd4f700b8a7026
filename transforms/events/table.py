"""An event table, read and checked."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.configs import Settings, labels
from exobeam.configs.labels import LabelScheme, canonical_label
from exobeam.errors import InputError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.events.kinds import KEPLER_TCE, KNOWN_KEYS, STAR_COLUMNS, STELLAR_COLUMNS
from exobeam.transforms.events.koi_labels import labels_from_koi_table
from exobeam.transforms.events.recognition import Columns, recognise, require_column
from exobeam.transforms.events.validation import Report, check_epochs, check_rule
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.missions import CATALOGUES, FIRST_K2_ID, ZERO_BJD, from_zero, parse_star_id
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.tables.formats import parse_table
from exobeam.transforms.tables.raw import RawTable, column_key

NO_STAR = -1


@dataclass(frozen=True)
class EventTable:
    """One entry for each row of the file, usable or not."""

    raw: RawTable
    sha256: str
    columns: Columns
    scheme: LabelScheme
    missions: list[str]  # Empty where only the files can say.
    star_ids: list[int]
    numbers: list[int]
    period_days: Floats
    epoch: Floats
    duration_days: Floats
    labels: list[str]
    superseded: Bools  # Rows that repeat a planet with another paper's values.
    report: Report

    def __len__(self) -> int:
        return len(self.raw)

    def ephemeris(self, row: int) -> Ephemeris:
        return Ephemeris(*(float(x[row]) for x in (self.period_days, self.epoch, self.duration_days)))

    def usable_rows_by_star(self) -> dict[int, list[int]]:
        by_star = defaultdict(list)
        for row, star_id in enumerate(self.star_ids):
            if row not in self.report.reasons and not self.superseded[row]:
                by_star[star_id].append(row)
        return by_star

    def stellar(self, row: int) -> StellarParameters:
        values = {name: float(column[row]) for name, column in self._stellar_columns.items()}
        missing = self.columns.kind.missing_value
        return StellarParameters(**{name: x for name, x in values.items() if x != missing})

    @cached_property
    def _stellar_columns(self) -> dict[str, Floats]:
        found = ((name, self.raw.find(names)) for name, names in STELLAR_COLUMNS.items())
        return {name: self.raw.numbers(column)[0] for name, column in found if column}


def read_event_table(path: str, settings: Settings) -> EventTable:
    """Read any recognised or mapped table. Bad rows are in its `report`, not raised."""
    data = read_whole(path, "event table", settings.limits.max_file_bytes)
    raw = parse_table(data, path, header_keys(settings), settings.events, settings.limits)
    columns = recognise(raw, settings.events)
    if not len(raw):
        raise InputError(f"{path} has a header and no rows")

    superseded = np.zeros(len(raw), bool)
    if flag := raw.find([columns.kind.default_flag or ""]):
        superseded = raw.numbers(flag)[0] == 0
    report = Report(raw, ignored=superseded)
    for problem in sorted(set(raw.malformed.values())):
        report.add(problem, np.array([raw.malformed.get(row) == problem for row in range(len(raw))]))
    missions, star_ids = read_star_column(report, columns.star, columns.mission)
    period, epoch, duration = (_numbers(report, x) for x in (columns.period, columns.epoch, columns.duration))
    period_days, duration_days = (period / columns.period_per_day, duration / columns.duration_per_day)
    report.add(f"{columns.period} is not positive", period <= 0, columns.period)
    report.add(f"{columns.duration} is not positive", duration <= 0, columns.duration)
    report.add(
        f"{columns.duration} is not shorter than the period",
        (duration_days >= period_days) & (period > 0),
        columns.duration,
    )
    check_epochs(report, columns.epoch, epoch, columns.epoch_system, missions, duration_days)

    numbers = _event_numbers(report, columns, star_ids)
    identities = numbers if columns.number or columns.designation else zip(period, epoch, strict=True)
    _check_unique(report, list(zip(missions, star_ids, identities, strict=True)))
    scheme, row_labels = _labels(report, columns, star_ids, numbers, period_days, settings)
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
    """By row, why the settings leave it out."""
    masks = {"not_the_default_row": table.superseded}
    for name, rule in settings.events.where.items():
        column = require_column(table.raw, name, "events.where")
        for rows in check_rule(table.raw, column, rule.model_copy(update={"required": True})).values():
            masks["where"] = masks.get("where", False) | rows
    if not settings.events.include_unlabelled:
        masks["unlabelled"] = np.isin(table.labels, ["", *table.scheme.ignored])
    return {int(row): name for name, rows in reversed(masks.items()) for row in np.flatnonzero(rows)}


def is_simulated(table: RawTable) -> bool:
    column = table.find(["simulated"])
    return column is not None and bool({"1", "TRUE"} & set(map(canonical_label, table.columns[column])))


def header_keys(settings: Settings) -> frozenset[str]:
    """The column keys by which a table's header is told from its titles."""
    mapped = (name for role, name in settings.events.columns if name and "_unit" not in role)
    return KNOWN_KEYS | set(map(column_key, (*mapped, *STAR_COLUMNS)))


def read_star_column(report: Report, column: str, mission: str | None) -> tuple[list[str], list[int]]:
    """Each row's mission (empty if unknown) and star id (NO_STAR if unreadable)."""
    table = report.table
    parsed = [parse_star_id(cell) for cell in table.columns[column]]
    report.add(f"{column} is not a whole star id", np.array([star is None for star in parsed], bool), column)
    named = table.find(["mission"])
    stated = [cell.lower() for cell in table.columns[named]] if named else [""] * len(table)
    missions, star_ids = [], []
    for star, own in zip(parsed, stated, strict=True):
        prefix, star_id = star or (None, NO_STAR)
        chosen = prefix or (own if own in CATALOGUES else mission or ("other" if own else ""))
        missions.append("k2" if chosen == "kepler" and star_id >= FIRST_K2_ID else chosen)
        star_ids.append(star_id)
    return missions, star_ids


def _numbers(report: Report, column: str) -> Floats:
    values, unreadable = report.table.numbers(column)
    unreadable = unreadable | np.isinf(values)
    report.add(f"{column} is blank", np.isnan(values) & ~unreadable)
    report.add(f"{column} is not a number", unreadable, column)
    return np.where(unreadable, np.nan, values)


def _event_numbers(report: Report, columns: Columns, star_ids: list[int]) -> list[int]:
    """From their column, from the end of a designation such as 114.01, or in row order."""
    if column := columns.number:
        values = report.table.numbers(column)[0]
    elif column := columns.designation:
        endings = [re.search(r"[.,](\d\d?)0*$", cell) for cell in report.table.columns[column]]
        values = np.array([float(match[1].ljust(2, "0")) if match else np.nan for match in endings])
    else:
        seen: Counter[int] = Counter()
        numbers = []
        for star_id, ignored in zip(star_ids, report.ignored, strict=True):
            seen[star_id] += not ignored
            numbers.append(seen[star_id])
        return numbers
    whole = (values == np.floor(values)) & (values >= 0) & (values < 2**31)
    report.add(f"{column} does not give the event's number", ~whole, column)
    return np.where(whole, values, 0).astype(int).tolist()


def _check_unique(report: Report, keys: list[tuple[object, ...]]) -> None:
    first: dict[tuple[object, ...], int] = {}
    usable = (row not in report.reasons and not report.ignored[row] for row in range(len(keys)))
    repeats = [ok and first.setdefault(keys[row], row) != row for row, ok in enumerate(usable)]
    report.add("the event's id is not unique: an earlier row has it", np.array(repeats, bool))


def _labels(
    report: Report,
    columns: Columns,
    star_ids: list[int],
    numbers: list[int],
    period_days: Floats,
    settings: Settings,
) -> tuple[LabelScheme, list[str]]:
    usual, events = columns.kind.scheme, settings.events
    if label := events.label or settings.light_curves.simulated_group:
        usual, found = labels.GENERIC, [canonical_label(label)] * len(star_ids)
    elif events.koi_table:
        if columns.kind is not KEPLER_TCE:
            raise InputError(f"events.koi_table labels Kepler TCEs, not a {columns.kind.name} table")
        usual = labels.KOI
        found = labels_from_koi_table(events.koi_table, star_ids, numbers, period_days, settings.limits)
    elif columns.label:
        cells = report.table.columns[columns.label]
        canonical = {cell: canonical_label(cell) for cell in set(cells)}
        found = [canonical[cell] for cell in cells]
    else:
        found = [""] * len(star_ids)
    scheme = settings.labels.over(usual)
    unknown = sorted(label for label in set(found) if not scheme.knows(label))
    if events.any_label:
        return scheme.model_copy(update={"ignored": (*scheme.ignored, *unknown)}), found
    report.add(
        f"the label is in no class ({', '.join(unknown[:5])}{', ...' * (len(unknown) > 5)})",
        np.isin(found, unknown),
        remedy=f"Add it to labels.positive, negative or ignored (now {scheme}).",
    )
    return scheme, found
