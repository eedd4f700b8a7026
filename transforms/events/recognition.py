"""Works out which of a table's columns hold the star, period, epoch and duration, and in which units."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.configs.events import EventSettings
from exobeam.errors import InputError, did_you_mean
from exobeam.text import first_few
from exobeam.transforms.events.kinds import EXOBEAM_EVENTS, KINDS, STAR_COLUMNS, TableKind, mission_of_column
from exobeam.transforms.tables.raw import RawTable, column_key
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}
# The kind of a table that matches no catalogue, whose columns the user has to name in `events.columns`.
_MAPPED = replace(EXOBEAM_EVENTS, name="mapped columns", remedy="")
_REQUIRED_ROLES = ("star_id", "period", "epoch", "duration")
_TESS_START_BKJD = 2458325 - ZERO_BJD["bkjd"]


@dataclass(frozen=True)
class Columns:
    """The column that plays each role, as the table spells it, and the units of those that hold times."""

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
    period_per_day: int  # How many of the column's units make a day: 24 for hours.
    duration_per_day: int


def recognise(table: RawTable, settings: EventSettings) -> Columns:
    """Matches the table to a catalogue and applies the user's `events.columns` over it.

    Raises InputError if a required column is missing, or if its unit or time system is unknown.
    """
    mapping = settings.columns
    named_by_user = {
        role: require_column(table, name, f"events.columns.{role}")
        for role in (*_REQUIRED_ROLES, "planet_number", "label")
        if (name := getattr(mapping, role))
    }
    kind = _best_kind(table)
    # Yu et al.'s names, such as `Period` and `Duration`, are so common that they imply that catalogue's
    # units only if all of its required columns are present.
    has_every_role = all(table.find(names) for names in kind.roles)
    if not has_every_role and "Period" in kind.period:
        kind = _MAPPED
    by_role = {
        role: named_by_user.get(role) or table.find(names) or ""
        for role, names in zip(_REQUIRED_ROLES, kind.roles, strict=True)
    }
    by_role["star_id"] = by_role["star_id"] or table.find(STAR_COLUMNS) or ""
    if missing := [role for role in _REQUIRED_ROLES if not by_role[role]]:
        raise InputError(_explain_missing(table, kind, missing))

    if by_role["duration"] != table.find(kind.duration) and not mapping.duration_unit:
        raise InputError(
            f"say in which unit {by_role['duration']} is: --set events.columns.duration_unit=hours "
            "(or days, minutes, seconds)"
        )
    mission = settings.mission or mission_of_column(by_role["star_id"])
    return Columns(
        kind=kind,
        mission=mission,
        star=by_role["star_id"],
        period=by_role["period"],
        epoch=by_role["epoch"],
        duration=by_role["duration"],
        number=named_by_user.get("planet_number") or table.find(kind.number),
        designation=table.find(kind.designation),
        label=named_by_user.get("label") or table.find(kind.label),
        epoch_system=mapping.epoch_system or _epoch_system(table, kind, by_role["epoch"], mission),
        period_per_day=_PER_DAY[mapping.period_unit or "days"],
        duration_per_day=_PER_DAY[mapping.duration_unit or "hours"],
    )


def require_column(table: RawTable, name: str, setting: str) -> str:
    """Returns the table's spelling of a column that `setting` needs, or raises InputError."""
    if column := table.find([name]):
        return column
    raise InputError(f"{setting}: {table.path} has no column {name}.{did_you_mean(name, table.columns)}")


def _best_kind(table: RawTable) -> TableKind:
    """Returns the catalogue whose column names match best, or `_MAPPED` if too few of them match."""

    def count_matches(kind: TableKind) -> tuple[int, int]:
        roles = sum(table.find(names) is not None for names in kind.roles)
        return roles, sum(table.find([name]) is not None for name in kind.names)

    candidates = [kind for kind in KINDS if not kind.signature or table.find([kind.signature])]
    best = max(candidates, key=count_matches)
    matched_roles, matched_names = count_matches(best)
    return best if matched_roles >= 2 or (matched_roles == 1 and matched_names >= 3) else _MAPPED


def _explain_missing(table: RawTable, kind: TableKind, missing: list[str]) -> str:
    settings = ", ".join(f"events.columns.{role}" for role in missing)
    if kind is _MAPPED:
        shown = first_few(list(table.columns), 20)
        return (
            f"{table.path} is not an event table that exobeam recognises; its columns are {shown}. "
            f"Name them with {settings}, or use the columns star_id, period_days, epoch_bjd and "
            "duration_hours."
        )
    usual_names = dict(zip(_REQUIRED_ROLES, kind.roles, strict=True))
    lacks = ", ".join(f"no {role.replace('_', ' ')} ({usual_names[role][0]})" for role in missing)
    return (
        f"{table.path} looks like a table of the kind `{kind.name}`, with {lacks}, so its events "
        f"cannot be folded. {kind.remedy}, or name another with {settings}."
    )


def _epoch_system(table: RawTable, kind: TableKind, column: str, mission: str | None) -> str:
    """Returns the time system of the epochs, judged from their column's name and their size."""
    values = table.numbers(column)[0]
    values = values[values > 0]
    system_by_key = {column_key(name): system for name, system in kind.epoch.items()}
    system = system_by_key.get(column_key(column))
    if system is None and (not values.size or np.median(values) > FULL_BJD_ABOVE):
        return "bjd"
    if system == "bkjd" and mission == "tess" and values.size:
        # Some tools keep Kepler's column name for TESS times. Values that as BKJD would fall well before
        # TESS began must be BTJD. Later ones could be either, so the user has to say.
        system = "btjd" if np.median(values) < _TESS_START_BKJD - 365 else None
    if system is None:
        raise InputError(
            f"{table.path}: say what {column} counts from: --set events.columns.epoch_system=btjd "
            "(BJD - 2457000), bkjd (BJD - 2454833), rjd (BJD - 2400000) or mjd"
        )
    return system
