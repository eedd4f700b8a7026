"""The units of a pipeline's work: a star to do, and what came of it."""

from dataclasses import dataclass

from exobeam.transforms.events.event import Cell, Ephemeris, Event
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.simulation.signals import Signal
from exobeam.transforms.star_ids import StarId

FAILURE_COLUMNS = ("star_id", "event_id", "stage", "reason")
# The stage of a file that was left out of a star that otherwise worked.
SKIPPED_FILE = "skipped_file"


@dataclass(frozen=True, slots=True)
class StarTask:
    star: StarId
    files: tuple[FoundFile, ...]
    events: tuple[Event, ...] = ()
    splits: tuple[str, ...] = ()  # One for each event, or one for the star.
    known: tuple[Ephemeris, ...] = ()  # The star's events that get no example, but are masked.
    injection: Signal | None = None
    key: str = ""  # Names its saved result, and changes with anything that could change that.
    saved: bool = False


@dataclass(frozen=True, order=True, slots=True)
class Failure:
    star_id: str
    event_id: str
    stage: str
    reason: str


@dataclass(frozen=True, slots=True)
class Record:
    name: str  # The event's id, or the star's.
    label: str
    split: str
    data: bytes


@dataclass(frozen=True, slots=True)
class StarResult:
    task: StarTask
    records: tuple[Record, ...] = ()
    rows: tuple[tuple[Cell, ...], ...] = ()  # For a job whose output is a table.
    failures: tuple[Failure, ...] = ()
    failed: bool = False  # The whole star, as opposed to some of its events.


@dataclass(frozen=True)  # With slots it would pickle several times as slowly.
class RecordRef:
    """Where a saved record is. Shuffles move these, so that memory does not grow with the records."""

    path: str
    start: int
    size: int
    set_name: str
    star: StarId
    name: str
    label: str
    split: str


@dataclass(frozen=True, slots=True)
class StarSummary:
    """A result without its records' bytes."""

    star: StarId
    refs: tuple[RecordRef, ...]
    rows: tuple[tuple[Cell, ...], ...]
    failures: tuple[Failure, ...]
    failed: bool


def failures_of(task: StarTask, stage: str, reason: str) -> tuple[Failure, ...]:
    """A line of failures.csv for each of a task's events, or one for the star."""
    event_ids = [event.id for event in task.events] or [""]
    return tuple(Failure(str(task.star.id), event_id, stage, reason) for event_id in event_ids)
