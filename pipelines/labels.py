"""`exobeam labels`: merges several vetters' decisions into an event table that `prepare` reads."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from exobeam import storage, text
from exobeam.configs.labels import LABEL_OF_DECISION
from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.files import read_rows
from exobeam.transforms.star_ids import StarId, parse_star_id, told_apart

_NEEDED = ("event_id", "star_id", "mission", "period_days", "epoch_bjd", "duration_hours", "decision")
_COLUMNS = (
    *("event_id", "star_id", "mission", "planet_number", "period_days", "epoch_bjd", "duration_hours"),
    *("label", "decisions", "notes"),
)
_UNDATED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Labels:
    """The result of `labels`.

    Attributes:
        output: the path of the event table.
        labels: how many events have each label. Those without one are counted under "".
        disagreements: the ids of the events on which the vetters differ.
        disagreements_file: the path of the table that lists those, with each vetter's decision.
        single_transits: how many events were left out because they have no period to fold at.
        vetters: the names whose votes were counted.
    """

    output: str
    labels: dict[str, int]
    disagreements: list[str]
    disagreements_file: str
    single_transits: int
    vetters: list[str]


@dataclass(frozen=True)
class _Decision:
    event_id: str
    star: StarId
    ephemeris: Ephemeris | None
    decision: str
    note: str
    vetter: str
    date: datetime


def labels(*, decisions: storage.PathLike | Sequence[storage.PathLike], output: storage.PathLike) -> Labels:
    """Merge the files of decisions that vetters have saved from a report.

    Each vetter's latest decision on an event counts, and `unsure` is no vote. The event is a planet (`PC`) if
    most votes say so. If most say otherwise, it gets the commonest of those: `EB` for a binary, `FP` for
    off target and `NTP` for a false alarm, in that order if they tie. With as many for a planet as against,
    it has no label, and is not trained on.

    Args:
        decisions: one or more CSV files. A file without a vetter's name counts as one vetter.
        output: the event table to write. The disagreements go beside it, as `NAME.disagreements.csv`.

    Returns:
        The paths, and the count of each label.

    Raises:
        InputError: a file is missing or lacks a column, a row cannot be read, or `output` is another
            kind of file.

    Example:
        >>> exobeam.labels(decisions=["decisions-ana.csv", "decisions-bo.csv"], output="labels.csv")
    """
    paths = [
        storage.canonical(x) for x in ([decisions] if isinstance(decisions, str | os.PathLike) else decisions)
    ]
    table = storage.canonical(output)
    for path in paths:
        storage.refuse_to_replace(table, {"a file of decisions": path})
    if storage.exists(table) and not any("decisions" in row for row in read_rows(table)):
        raise InputError(f"{table} exists, and `labels` did not write it: choose another name, or remove it")
    made = sorted((x for path in dict.fromkeys(paths) for x in _read(path)), key=lambda x: x.date)
    events = _by_event([x for x in made if x.ephemeris])
    if not events:
        raise InputError(f"{text.first_few(paths, 3)} holds no decision on an event with a period")
    rows, differing, used = [], [], defaultdict[StarId, set[int]](set)
    for star, of_event in zip(told_apart([x[-1].star for x in events]), events, strict=True):
        latest, by_vetter = of_event[-1], {x.vetter.casefold(): x for x in of_event}
        assert latest.ephemeris
        votes = Counter(x.decision for x in by_vetter.values() if LABEL_OF_DECISION.get(x.decision))
        # Reports of different runs may have given one number to two signals.
        own = re.search(r"_(\d{1,3})$", latest.event_id)
        number = int(own[1]) if own and int(own[1]) not in used[star] else max(used[star], default=0) + 1
        used[star].add(number)
        event = latest.ephemeris
        rows.append(
            (
                *(f"{star.name}_{number}", star.id, star.mission, number),
                *(event.period_days, event.epoch, round(24 * event.duration_days, 6), _label(votes)),
                "; ".join(f"{x.vetter}: {x.decision}" for x in by_vetter.values() if x.decision),
                "; ".join(f"{x.vetter}: {x.note}" for x in by_vetter.values() if x.note),
            )
        )
        if len(votes) > 1:
            differing.append(rows[-1])
    beside = f"{os.path.splitext(table)[0]}.disagreements.csv"
    storage.write_bytes(table, text.to_csv(_COLUMNS, rows))
    storage.write_bytes(beside, text.to_csv(_COLUMNS, differing))
    counts = Counter(str(row[_COLUMNS.index("label")]) for row in rows)
    singles = {x.event_id for x in made if x.decision and not x.ephemeris}
    vetters = list({x.vetter.casefold(): x.vetter for x in made}.values())
    return Labels(table, dict(counts), [row[0] for row in differing], beside, len(singles), vetters)


def _label(votes: Counter[str]) -> str:
    against = votes.total() - votes["planet"]
    if votes["planet"] == against:
        return ""
    others = (decision for decision in LABEL_OF_DECISION if decision != "planet")
    return LABEL_OF_DECISION["planet" if votes["planet"] > against else max(others, key=votes.__getitem__)]


def _by_event(decisions: Sequence[_Decision]) -> list[list[_Decision]]:
    """Groups decisions by their star and ephemeris, since ids hold only within one run's folder."""
    by_star: dict[StarId, list[list[_Decision]]] = defaultdict(list)
    for decision in decisions:
        groups = by_star[decision.star]
        if group := next((group for group in groups if _is_same_signal(group[-1], decision)), None):
            group.append(decision)
        else:
            groups.append([decision])
    return [group for star in sorted(by_star) for group in by_star[star]]


def _is_same_signal(first: _Decision, second: _Decision) -> bool:
    one, other = first.ephemeris, second.ephemeris
    assert one and other
    # An event that keeps its id may have had its period corrected, to a multiple or a fraction.
    relation = relate(
        one, other, tolerance=0.01, highest_multiple=12 if first.event_id == second.event_id else 1
    )
    drift = relation.mismatch * abs(one.epoch - other.epoch)
    return bool(relation.holds and relation.offset_days < max(one.duration_days, other.duration_days) + drift)


def _read(path: str) -> list[_Decision]:
    if not storage.exists(path):
        raise InputError(f"the file of decisions {path} does not exist")
    decisions = []
    for number, cells in enumerate(read_rows(path), 1):
        row = {re.sub(r"\W+", "_", name.strip().lower()): cell for name, cell in cells.items()}
        if missing := [name for name in _NEEDED if name not in row]:
            raise InputError(f"{path} has no column {missing[0]}: is it a file that a report saved?")
        try:
            decisions.append(_decision(row, os.path.basename(path)))
        except (InputError, ValueError) as error:
            raise InputError(f"{path}, row {number} ({row['event_id']}): {error}") from None
    return decisions


def _decision(row: dict[str, str], file_name: str) -> _Decision:
    decision, mission = re.sub(r"[ -]", "_", row["decision"].lower()), row["mission"].lower()
    if decision and decision not in LABEL_OF_DECISION:
        raise InputError(f"the decision {row['decision']!r} is not one of {', '.join(LABEL_OF_DECISION)}")
    if mission not in MISSIONS or not (star := parse_star_id(row["star_id"])):
        raise InputError(f"{row['star_id']!r} of {row['mission']!r} is not a mission's star")
    if re.match(r"\d\.\d{0,6}e", row["epoch_bjd"], re.IGNORECASE):
        raise InputError(f"a spreadsheet has rounded the epoch to {row['epoch_bjd']}")
    values = (float(row[name]) for name in ("period_days", "epoch_bjd", "duration_hours"))
    ephemeris = Ephemeris.checked(*values) if row["period_days"] else None
    try:
        date = datetime.fromisoformat(row["date"]) if row.get("date") else _UNDATED
    except ValueError:
        raise InputError(f"the date {row['date']!r} is not written as in 2027-02-01T10:30") from None
    # The apostrophe that keeps a spreadsheet from running a cell is not part of it.
    note, vetter = (re.sub(r"^'(?=\s*[=+@-])", "", row.get(name, "")) for name in ("note", "vetter"))
    dated = date if date.tzinfo else date.replace(tzinfo=UTC)
    return _Decision(
        row["event_id"], StarId(mission, star[1]), ephemeris, decision, note, vetter or file_name, dated
    )
