"""Which column plays which role, in which unit."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.configs.events import EventSettings
from exobeam.errors import InputError, did_you_mean
from exobeam.text import first_few
from exobeam.transforms.events.kinds import KINDS, OWN, STAR_COLUMNS, TableKind, mission_of_column
from exobeam.transforms.tables.raw import RawTable, column_key
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}
_MAPPED = replace(OWN, name="mapped columns", remedy="")
_ROLES = ("star_id", "period", "epoch", "duration")
_TESS_START_BKJD = 2458325 - ZERO_BJD["bkjd"]


@dataclass(frozen=True)
class Columns:
    """The table's own column names, by role."""

    kind: TableKind
    mission: str | None
    star: str
    period: str
    epoch: str
    duration: str
    number: str | None
    designation: str | None
    label: str | None
    epoch_system: str
    period_per_day: int
    duration_per_day: int


def recognise(table: RawTable, settings: EventSettings) -> Columns:
    """Match the table to a catalogue, apply the user's mapping, and say what is missing."""
    mapping = settings.columns
    given = {
        role: require_column(table, name, f"events.columns.{role}")
        for role in (*_ROLES, "planet_number", "label")
        if (name := getattr(mapping, role))
    }
    kind = _best_kind(table)
    # Names as common as `period` and `duration` do not fix a unit unless the whole kind matches.
    has_all = all(table.find(names) for names in kind.roles)
    if not has_all and "Period" in kind.period:
        kind = _MAPPED
    found = {
        role: given.get(role) or table.find(names) or ""
        for role, names in zip(_ROLES, kind.roles, strict=True)
    }
    found["star_id"] = found["star_id"] or table.find(STAR_COLUMNS) or ""
    if missing := [role for role in _ROLES if not found[role]]:
        raise InputError(_explain_missing(table, kind, missing))

    if found["duration"] != table.find(kind.duration) and not mapping.duration_unit:
        raise InputError(
            f"say in which unit {found['duration']} is: --set events.columns.duration_unit=hours "
            "(or days, minutes, seconds)"
        )
    mission = settings.mission or mission_of_column(found["star_id"])
    return Columns(
        kind=kind,
        mission=mission,
        star=found["star_id"],
        period=found["period"],
        epoch=found["epoch"],
        duration=found["duration"],
        number=given.get("planet_number") or table.find(kind.number),
        designation=table.find(kind.designation),
        label=given.get("label") or table.find(kind.label),
        epoch_system=mapping.epoch_system or _epoch_system(table, kind, found["epoch"], mission),
        period_per_day=_PER_DAY[mapping.period_unit or "days"],
        duration_per_day=_PER_DAY[mapping.duration_unit or "hours"],
    )


def require_column(table: RawTable, name: str, setting: str) -> str:
    if found := table.find([name]):
        return found
    raise InputError(f"{setting}: {table.path} has no column {name}.{did_you_mean(name, table.columns)}")


def _best_kind(table: RawTable) -> TableKind:
    def score(kind: TableKind) -> tuple[int, int]:
        roles = sum(table.find(names) is not None for names in kind.roles)
        return roles, sum(table.find([name]) is not None for name in kind.names)

    best = max((x for x in KINDS if not x.signature or table.find([x.signature])), key=score)
    return best if score(best)[0] >= 2 or (score(best)[0] and score(best)[1] >= 3) else _MAPPED


def _explain_missing(table: RawTable, kind: TableKind, missing: list[str]) -> str:
    settings = ", ".join(f"events.columns.{role}" for role in missing)
    if kind is _MAPPED:
        shown = first_few(list(table.columns), 20)
        return (
            f"{table.path} is not an event table that exobeam recognises; its columns are {shown}. "
            f"Name them with {settings}, or use the columns star_id, period_days, epoch_bjd and "
            "duration_hours."
        )
    usual = dict(zip(_ROLES, kind.roles, strict=True))
    lacks = ", ".join(f"no {role.replace('_', ' ')} ({usual[role][0]})" for role in missing)
    return (
        f"{table.path} looks like a table of the kind `{kind.name}`, with {lacks}, so its events "
        f"cannot be folded. "
        f"{kind.remedy}, or name another with {settings}."
    )


def _epoch_system(table: RawTable, kind: TableKind, column: str, mission: str | None) -> str:
    values = table.numbers(column)[0]
    values = values[values > 0]
    usual = {column_key(name): system for name, system in kind.epoch.items()}.get(column_key(column))
    if usual is None and (not values.size or np.median(values) > FULL_BJD_ABOVE):
        return "bjd"
    if usual == "bkjd" and mission == "tess" and values.size:
        # Some tools keep Kepler's column name for TESS times. Only early ones give that away.
        usual = "btjd" if np.median(values) < _TESS_START_BKJD - 365 else None
    if usual is None:
        raise InputError(
            f"{table.path}: say what {column} counts from: --set events.columns.epoch_system=btjd "
            "(BJD - 2457000), bkjd (BJD - 2454833), rjd (BJD - 2400000) or mjd"
        )
    return usual
