"""The elements of a pipeline: a star to do, the star at each step, and what came of it.

They are frozen. A step of your own returns a changed copy, made with `dataclasses.replace`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam.errors import InputError
from exobeam.transforms.events.event import Ephemeris, Event
from exobeam.transforms.lightcurves.curve import LightCurve, StellarParameters, UnusedFile
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.processing.detrending import Detrended
from exobeam.transforms.records.example import Value, decode_example, encode_example
from exobeam.transforms.simulation.signals import Signal
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.verdicts import VettedEvent

FAILURE_COLUMNS = ("star_id", "event_id", "stage", "reason")
# The stage of a file that was left out of a star that otherwise worked.
SKIPPED_FILE = "skipped_file"
# The stage of a row that a user's own step left out.
DROPPED = "dropped"
# The stage of a row that is only counted, as filtered out for its reason.
FILTERED = "filtered"


@dataclass(frozen=True)
class StarTask:
    """A star that is still to be read. Every later element carries its task.

    Attributes:
        star: its `mission` and `id`.
        files: its light-curve files, each with a `path`.
        events: the table's rows that each get an example. Empty for a list of stars.
        splits: train, val or test: one for each event, or one for the star.
        known: the star's other events, which get no example but are masked.
        injection: a simulated signal to put into the light curve.
        set_name: which of the config's `sets` it belongs to, if there are any.
        stellar: what `paths.stellar` says of the star.
        catalogued: its signals in `paths.known`, which vetting takes out.
        seeks_false_alarms: its events are to be the best peaks of a search of its inverted light curve.
    """

    star: StarId
    files: tuple[FoundFile, ...]
    events: tuple[Event, ...] = ()
    splits: tuple[str, ...] = ()
    known: tuple[Ephemeris, ...] = ()
    injection: Signal | None = None
    set_name: str = ""
    stellar: StellarParameters = StellarParameters()  # noqa: RUF009 (frozen, so safe to share)
    catalogued: tuple[Ephemeris, ...] = ()
    seeks_false_alarms: bool = False

    @property
    def row_names(self) -> tuple[str, ...]:
        """The input's rows that it stands for: its events' ids, or the star's."""
        return tuple(event.id for event in self.events) or (str(self.star.id),)


@dataclass(frozen=True)
class Star:
    """A star as read.

    Attributes:
        task: what is to be done with it.
        curve: its light curve, with one of `curve.pieces` for each quarter, campaign or sector.
    """

    task: StarTask
    curve: LightCurve


@dataclass(frozen=True)
class ProcessedStar:
    """A star with its trend divided out.

    Attributes:
        task: what is to be done with it.
        curve: its light curve as read.
        detrended: the `time` and `flux` that its views are made from.
        measured: with `processing.recentre`, the vetting scalars of each event, by its number.
        unfilled: the places for false alarms that were left over, since the star had too few peaks.
    """

    task: StarTask
    curve: LightCurve
    detrended: Detrended
    measured: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    unfilled: tuple[Event, ...] = ()


@dataclass(frozen=True, order=True, slots=True)
class Failure:
    """One line of failures.csv."""

    star_id: str
    event_id: str
    stage: str
    reason: str


@dataclass(frozen=True)
class Record:
    """One tf.Example.

    Attributes:
        name: its event's id, or its star's. A hash of this decides its shard and its place there.
        label: as in the table; empty if it has none.
        split: train, val or test. In a search's records, their kind.
        data: the serialized example.
    """

    name: str
    label: str
    split: str
    data: bytes = field(repr=False)
    # `replace` copies this, which is how a new label is noticed and written into the example too.
    _label_in_data: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if self._label_in_data not in (None, self.label):
            object.__setattr__(self, "data", encode_example({**self.features, "label": self.label}))
        object.__setattr__(self, "_label_in_data", self.label)

    @property
    def features(self) -> dict[str, NDArray[Any]]:
        """Each feature as a flat array: float32, int64, or objects for bytes."""
        return decode_example(self.data)

    def with_features(self, **features: Value) -> "Record":
        """A copy with these features added or replaced.

        An example holds floats in 32 bits. A feature whose name ends in `_float64` keeps all 64.
        """
        for name, value in features.items():
            values = np.asarray(value)
            if name.endswith("_float64") and values.dtype.kind in "fi":
                features[name] = values.astype("<f8").tobytes()
            elif values.dtype == np.float64 and values.size and (np.abs(values - 2.45e6) < 5e4).all():
                raise InputError(
                    f"{name} looks like a Julian date, which 32 bits round by hours: name it {name}_float64"
                )
        label = features.get("label")
        data = encode_example({**self.features, **features})
        return Record(self.name, label if isinstance(label, str) else self.label, self.split, data)


@dataclass(frozen=True)
class StarResult:
    """What a job made of one star.

    Attributes:
        task: what was to be done.
        records: its tf.Examples.
        failures: its events that gave no record, and its faulty files that were left out.
        unused: all its files that were left out, whole or in part.
    """

    task: StarTask
    records: tuple[Record, ...] = ()
    failures: tuple[Failure, ...] = ()
    unused: tuple[UnusedFile, ...] = field(default=(), kw_only=True)
    # The file that holds these very records. `replace` does not copy it, so a changed result is saved anew.
    saved_in: str = field(default="", init=False, repr=False, compare=False)


@dataclass(frozen=True)
class StarExamples(StarResult):
    """A star's `records`: one for each event, or one for its whole light curve.

    Attributes:
        without_transit: how many of its positive events show no transit.
    """

    without_transit: int = 0


@dataclass(frozen=True)
class DetectedEvent:
    """A periodic signal that a search found: one row of events.csv, with that file's units."""

    star_id: int
    mission: str
    planet_number: int
    period_days: float
    epoch_bjd: float
    duration_hours: float
    depth_ppm: float
    snr: float
    sde: float
    transits: int
    impact: float
    other_periods_days: tuple[float, ...] = ()
    timing_scatter_minutes: float = 0.0


@dataclass(frozen=True)
class DetectedSingle:
    """A transit that was seen once: one row of single_transits.csv.

    Attributes:
        min_period_days: the shortest period that the data allow.
        periods_days: the ranges that they allow. The last one has no end.
    """

    star_id: int
    mission: str
    epoch_bjd: float
    duration_hours: float
    depth_ppm: float
    snr: float
    min_period_days: float
    periods_days: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class SearchSummary:
    """The periods that were searched on a star, and its highest peak that was not accepted."""

    min_period_days: float
    max_period_days: float
    rejected_period_days: float | None = None
    rejected_snr: float | None = None
    rejected_reason: str = ""


@dataclass(frozen=True)
class StarDetections(StarResult):
    """A star's `detections`, in the order found, its `single_transits`, and any `records`."""

    detections: tuple[DetectedEvent, ...] = ()
    single_transits: tuple[DetectedSingle, ...] = ()
    summary: SearchSummary | None = None


@dataclass(frozen=True)
class StarCandidates(StarDetections):
    """A star's vetted `candidates`.

    If it was searched, it has `detections` too; if it is to be scored, `records`.
    """

    candidates: tuple[VettedEvent, ...] = ()


@dataclass(frozen=True)
class Injection:
    """A simulated planet, and what the search made of it: one row of injections.csv.

    Attributes:
        radius_earth: None if the star's radius is unknown.
        transits: how many have data.
        expected_snr: against the star's own noise.
        outcome: recovered, wrong period, single transit or missed.
    """

    star_id: int
    mission: str
    period_days: float
    epoch_bjd: float
    duration_hours: float
    depth_ppm: float
    radius_earth: float | None
    impact: float
    transits: int
    expected_snr: float
    outcome: str
    found_period_days: float | None
    found_snr: float | None


@dataclass(frozen=True)
class StarCompleteness(StarResult):
    """A star's `injections`, its `false_alarms` once inverted, and the `detections` removed first."""

    injections: tuple[Injection, ...] = ()
    false_alarms: tuple[DetectedEvent, ...] = ()
    detections: tuple[DetectedEvent, ...] = ()


@dataclass(frozen=True)
class FailedStar:
    """A star that left the chain, and so reaches no later step.

    Attributes:
        task: what was to be done with it.
        stage: read, process, generate, search, worker, dropped, or the name of a step of your own.
        reason: one line for a person to read.
    """

    task: StarTask
    stage: str
    reason: str

    @property
    def failures(self) -> tuple[Failure, ...]:
        """A line of failures.csv for each of its events, or one for the star."""
        event_ids = [event.id for event in self.task.events] or [""]
        return tuple(Failure(str(self.task.star.id), x, self.stage, self.reason) for x in event_ids)


def task_of(element: StarTask | Star | ProcessedStar | StarResult) -> StarTask:
    return element if isinstance(element, StarTask) else element.task


def skipped_files(curve: LightCurve) -> tuple[Failure, ...]:
    return tuple(Failure(str(curve.star.id), "", SKIPPED_FILE, str(x)) for x in curve.unused if x.is_faulty)
