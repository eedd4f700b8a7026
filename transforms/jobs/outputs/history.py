"""Remembers a folder's events, so that a later run gives them the same ids, and can say what has changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from exobeam import storage, text
from exobeam.configs.manifest import MANIFEST
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.files import read_rows
from exobeam.transforms.jobs.elements import StarCandidates, StarDetections
from exobeam.transforms.jobs.outputs.accounting import StarOutcome
from exobeam.transforms.vetting.rows import Row

HISTORY = "event_ids.csv"
_COLUMNS = (
    "star_id",
    "mission",
    "planet_number",
    "period_days",
    "epoch_bjd",
    "duration_hours",
    "other_periods_days",
)
_HIGHEST_HARMONIC = 12


def earlier_rows(folder: str, *names: str) -> list[Row]:
    """Returns the rows of the first of these tables that an earlier run left in the folder."""
    paths = (storage.join(folder, name) for name in names)
    path = (
        next(filter(storage.exists, paths), None) if storage.exists(storage.join(folder, MANIFEST)) else None
    )
    try:
        rows: list[Any] = read_rows(path) if path else []
        return [row for row in rows if ephemeris_of(row)]
    except InputError:
        return []  # A run that is repeated because its table was damaged must not fail for that.


def ephemeris_of(row: Row) -> Ephemeris | None:
    try:
        period, epoch, hours = (float(row[name]) for name in ("period_days", "epoch_bjd", "duration_hours"))
    except (KeyError, TypeError, ValueError):
        return None
    return Ephemeris(period, epoch, hours / 24) if period > 0 else None


def pair_up(new: Sequence[Row], old: Sequence[Row]) -> dict[int, int]:
    """Returns, for each new row that is one of the old ones again, that old row's index."""
    old_by_star = defaultdict(list)
    for j, row in enumerate(old):
        old_by_star[row.get("mission"), str(row.get("star_id"))].append(j)
    likenesses = (
        (_unlikeness(row, old[j]), i, j)
        for i, row in enumerate(new)
        for j in old_by_star.get((row.get("mission"), str(row["star_id"])), ())
    )
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(x for x in likenesses if x[0] is not None):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _unlikeness(new: Row, old: Row) -> tuple[int, float] | None:
    """Ranks how surely two rows are one signal, the surest first. Returns None if they are not."""
    now, before = ephemeris_of(new), ephemeris_of(old)
    if not (now and before):
        return None
    relation = relate(now, before, tolerance=0.01, highest_multiple=_HIGHEST_HARMONIC)
    # The old epoch was a transit that was seen, and the new ephemeris is the better one to carry back to it.
    at_new_period = relate(
        now, replace(before, period_days=now.period_days / max(relation.ratio * relation.holds, 1))
    )
    coincides = at_new_period.offset_days < max(now.duration_days, before.duration_days)
    aliases = (
        (float(alias), other.period_days)
        for row, other in ((new, before), (old, now))
        for alias in str(row.get("other_periods_days") or "").split()
    )
    is_alias = any(relate(*pair, tolerance=0.003, ratio=1).holds for pair in aliases)
    is_same_period = relation.holds and relation.multiple == 1
    kinds = is_same_period and coincides, coincides and (relation.holds or is_alias), is_same_period
    return next(((rank, float(relation.mismatch)) for rank, holds in enumerate(kinds) if holds), None)


def with_lasting_numbers(
    outcomes: Sequence[StarOutcome], history: Sequence[Row]
) -> tuple[list[StarOutcome], bytes]:
    """Gives each detection the number that it had before, or else one that its star has never used.

    Returns:
        The outcomes, and the new history, which also keeps the events that were not found this time.
    """
    by_star: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in history:
        by_star[row["mission"], row["star_id"]].append(row)
    renumbered = []
    for outcome in outcomes:
        if outcome.result and outcome.result.detections:
            old = by_star[outcome.star.mission, str(outcome.star.id)]
            new = [
                vars(x) | {"other_periods_days": " ".join(map(str, x.other_periods_days))}
                for x in outcome.result.detections
            ]
            pairs, numbers, is_first_run = pair_up(new, old), {}, not old
            for index, row in enumerate(new):
                unused = (
                    row["planet_number"] if is_first_run else 1 + max(int(x["planet_number"]) for x in old)
                )
                numbers[row["planet_number"]] = number = (
                    int(old[pairs[index]]["planet_number"]) if index in pairs else unused
                )
                if index in pairs:
                    old[pairs[index]] = row | {"planet_number": number}
                else:
                    old.append(row | {"planet_number": number})
            outcome = replace(outcome, result=_renumbered(outcome.result, numbers, outcome.star.name))
        renumbered.append(outcome)
    rows = ([row.get(name) for name in _COLUMNS] for star in sorted(by_star) for row in by_star[star])
    return renumbered, text.to_csv(_COLUMNS, rows)


def _renumbered(result: StarDetections, numbers: dict[int, int], star_name: str) -> StarDetections:
    if all(old == new for old, new in numbers.items()):
        return result
    result = replace(
        result,
        detections=tuple(replace(x, planet_number=numbers[x.planet_number]) for x in result.detections),
    )
    if not isinstance(result, StarCandidates):
        return result
    events = ((x, numbers.get(x.number, x.number)) for x in result.candidates)
    return replace(
        result, candidates=tuple(replace(x, number=n, event_id=f"{star_name}_{n}") for x, n in events)
    )


def changes(rows: Sequence[Row], earlier: Sequence[Row]) -> list[str]:
    """Says of each row how it differs from the earlier table: `new`, `was <verdict>`, `period was <days>`."""
    pairs, found = pair_up(rows, earlier), []
    for index, row in enumerate(rows):
        if index not in pairs:
            found.append("new")
            continue
        old = earlier[pairs[index]]
        remarks = (
            [f"was {old['verdict']}"] if old.get("verdict") and old["verdict"] != row.get("verdict") else []
        )
        if not relate(float(old["period_days"]), row["period_days"], tolerance=0.01, ratio=1).holds:
            remarks.append(f"period was {float(old['period_days']):.4f}")
        found.append("; ".join(remarks))
    return found


def note_changes(rows: Sequence[Row], earlier: Sequence[Row]) -> None:
    """Sets each row's `change`. A run that only repeats the earlier one keeps what that one said."""

    def summary(table: Sequence[Row]) -> set[tuple[str, ...]]:
        return {tuple(str(row.get(x) or "") for x in ("event_id", "verdict", "segments")) for row in table}

    said = {row["event_id"]: row.get("change", "") for row in earlier if "event_id" in row}
    is_repeat = summary(rows) == summary(earlier)
    for row, change in zip(rows, changes(rows, earlier), strict=True):
        row["change"] = said.get(row["event_id"], "") if is_repeat else change
