"""The elements of a pipeline: a star's task, the star after each step, and its results.

They are frozen. A step of your own returns a changed copy, made with `dataclasses.replace`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Cell, Event
from exobeam.transforms.lightcurves.curve import LightCurve, StellarParameters, UnusedFile
from exobeam.transforms.lightcurves.file_index import FoundFile
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.records.example import Value, decode_example, encode_example
from exobeam.transforms.simulation.recovery import Injection
from exobeam.transforms.simulation.signals import Signal
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import FULL_BJD_ABOVE
from exobeam.transforms.vetting.verdicts import VettedEvent

FAILURE_COLUMNS = ("star_id", "event_id", "stage", "reason")
# Three values of `Failure.stage` have a special meaning. This one marks a file that was left out of a
# star that otherwise worked.
SKIPPED_FILE = "skipped_file"
# This marks a row that a user's own step left out.
DROPPED = "dropped"
# This marks a row that is not listed in failures.csv, but is counted as filtered out under its reason.
FILTERED = "filtered"


@dataclass(frozen=True)
class StarTask:
    """A star that is still to be read, and the work to do on it. Every later element carries its task.

    Attributes:
        star: the star's `mission` and `id`.
        files: its light-curve files, each with a `path`.
        events: its rows of the event table, each of which gets an example. Empty for a list of stars.
        splits: train, val or test: one for each event or, for a list of stars, one for the star. If there
            are none, `WriteDataset` assigns them.
        known: the ephemerides of the star's other events, which get no example but are masked.
        injection: a simulated signal to inject into the light curve, or None.
        set_name: which of the config's `sets` it belongs to; empty if there are none.
        stellar: the star's parameters in the table `paths.stellar`; NaN where that gives none.
        catalogued: the ephemerides of its signals in the tables `paths.known`, which vetting removes.
        seeks_false_alarms: whether `events` are placeholders, to be filled with the best peaks from a
            search of the inverted light curve.
        label: for a table of stars, the star's label as the table spells it; empty if it has none.
        cells: for a table of stars, the rest of the star's row, as pairs of a column's name and its value.
        pixels: its pixel files, from which difference images are made.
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
    label: str = ""
    cells: tuple[tuple[str, Cell], ...] = ()
    pixels: tuple[FoundFile, ...] = ()

    def __post_init__(self) -> None:
        if self.star.mission not in MISSIONS:
            raise InputError(
                f"a star's mission is one of {', '.join(MISSIONS)}, and not {self.star.mission!r}"
            )
        if not all(isinstance(file, FoundFile) for file in self.files):
            raise InputError(f"the files of {self.star} must each be a FoundFile, as in (FoundFile(path),)")
        if any(event.ephemeris.epoch > FULL_BJD_ABOVE for event in self.events):
            raise InputError(f"an epoch of {self.star} is a full BJD: subtract 2454833, whatever the mission")

    @property
    def ephemerides(self) -> list[Ephemeris]:
        """The ephemerides of its `events`, followed by the `known` ones."""
        return [*(event.ephemeris for event in self.events), *self.known]

    @property
    def row_names(self) -> tuple[str, ...]:
        """The names of the input's rows that this task covers: its events' ids, or else the star's id."""
        return tuple(event.id for event in self.events) or (str(self.star.id),)


@dataclass(frozen=True)
class Star:
    """A star whose light curve has been read.

    Attributes:
        task: the star's `StarTask`, with its id, files and events.
        curve: its light curve, with one of `curve.pieces` for each quarter, campaign or sector. Times are
            days since BJD 2454833.
    """

    task: StarTask
    curve: LightCurve


@dataclass(frozen=True)
class ProcessedStar:
    """A star whose light curve has been detrended.

    Attributes:
        task: the star's `StarTask`, with its id, files and events.
        curve: its light curve as it was read.
        detrended: the `time` (days since BJD 2454833) and `flux` (near 1) that its views are made from.
        measured: each event's vetting scalars, by the event's number. Empty unless `processing.recentre`
            is set.
        unfilled: the placeholder events for false alarms that were left over because the inverted light
            curve had too few peaks.
    """

    task: StarTask
    curve: LightCurve
    detrended: Detrended
    measured: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    unfilled: tuple[Event, ...] = ()


@dataclass(frozen=True, order=True, slots=True)
class Failure:
    """One line of failures.csv.

    Attributes:
        star_id: the star's id; empty for a row whose id could not be read.
        event_id: the event's id, such as `757450_1`; empty if the failure is not about one event.
        stage: the step at which it failed, such as validate, find, read or generate.
        reason: one line for a person to read.
    """

    star_id: str
    event_id: str
    stage: str
    reason: str


@dataclass(frozen=True)
class Record:
    """One tf.Example, with the name and split that decide which shard it goes into.

    Attributes:
        name: its event's id, or its star's. A hash of this decides its shard and its position there.
        label: its label in the event table; empty if it has none. Changing it with `dataclasses.replace`
            also changes the example's `label` feature.
        split: train, val or test. For a search's records, the kind of record instead.
        data: the serialized example.
        features: the decoded example, with each feature as a flat array.
    """

    name: str
    label: str
    split: str
    data: bytes = field(repr=False)
    # The label that `data` holds. `replace` copies it, so `__post_init__` can notice a changed `label` and
    # write that into the example too.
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
        """Returns a copy of the record with features added or replaced.

        An example holds floats in 32 bits. A feature whose name ends in `_float64` keeps all 64: it is
        stored as bytes, in little-endian order.

        Args:
            **features: a number, array, string or bytes for each feature's name. A string for `label`
                also becomes the record's `label`.

        Returns:
            The new `Record`.

        Raises:
            InputError: a value looks like a Julian date, and its name does not end in `_float64`.

        Example:
            >>> record = record.with_features(siblings=2, first_bjd_float64=2455002.5)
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
    """The base class of every job's result for one star.

    Attributes:
        task: the star's `StarTask`, with its id, files and events.
        records: its tf.Examples.
        failures: a `Failure` for each event that gave no record, and for each faulty file that was left out.
        unused: all its files that were left out, whole or in part, each with the reason.
    """

    task: StarTask
    records: tuple[Record, ...] = ()
    failures: tuple[Failure, ...] = ()
    unused: tuple[UnusedFile, ...] = field(default=(), kw_only=True)
    # The file that this result is saved in. `replace` does not copy it, so a changed result is saved anew.
    saved_in: str = field(default="", init=False, repr=False, compare=False)


@dataclass(frozen=True)
class StarExamples(StarResult):
    """The tf.Examples made from one star.

    Attributes:
        records: a `Record` for each event, or one for the whole light curve.
        without_transit: how many of its events with a positive label show no transit in these data.
    """

    without_transit: int = 0


@dataclass(frozen=True)
class DetectedEvent:
    """A periodic signal that a search found: one row of events.csv.

    Attributes:
        star_id: the star's id in its catalogue.
        mission: kepler, k2, tess or other.
        planet_number: its number among the star's detections, counting from 1.
        period_days: the period, in days.
        epoch_bjd: the middle of a transit, as a full BJD.
        duration_hours: the transit's duration, in hours.
        depth_ppm: the transit's depth, in parts per million.
        snr: the signal-to-noise of all its transits together.
        sde: the signal detection efficiency: the peak's height over the periodogram's local level, in
            units of the local scatter.
        transits: how many of its transits have data.
        impact: the fitted impact parameter, in stellar radii.
        other_periods_days: the aliases that the data also allow, in days.
        timing_scatter_minutes: the standard deviation of the transits' times about the ephemeris, in
            minutes. It is 0 unless the transits were found to come early and late.
    """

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
    """A transit that was seen only once: one row of single_transits.csv.

    Attributes:
        star_id: the star's id in its catalogue.
        mission: kepler, k2, tess or other.
        epoch_bjd: the middle of the transit, as a full BJD.
        duration_hours: the transit's duration, in hours.
        depth_ppm: the transit's depth, in parts per million.
        snr: the transit's signal-to-noise.
        min_period_days: the shortest period that the data allow, in days.
        periods_days: the ranges of period that the data allow, as (low, high) in days. The last range
            ends at infinity.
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
    """The range of periods searched on one star, and the best peak that the search rejected.

    Attributes:
        min_period_days: the shortest period searched, in days.
        max_period_days: the longest period searched, in days.
        rejected_period_days: the period, in days, of the strongest peak that was rejected after the last
            detection; None if there was none.
        rejected_snr: that peak's signal-to-noise; None if there was none.
        rejected_reason: why that peak was rejected; empty if there was none.
    """

    min_period_days: float
    max_period_days: float
    rejected_period_days: float | None = None
    rejected_snr: float | None = None
    rejected_reason: str = ""


@dataclass(frozen=True)
class StarDetections(StarResult):
    """The result of searching one star for transits.

    Attributes:
        records: the tf.Examples that `search.records` asks for, if any.
        detections: the periodic signals, in the order in which they were found.
        single_transits: the transits that were seen only once.
        summary: the range of periods searched, and the best peak that was rejected.
    """

    detections: tuple[DetectedEvent, ...] = ()
    single_transits: tuple[DetectedSingle, ...] = ()
    summary: SearchSummary | None = None
    # The numbers of the events that it was made with. `replace` copies them, so a sink can list those that a
    # user's step has removed.
    _first_numbers: set[int] | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if self._first_numbers is None:
            object.__setattr__(self, "_first_numbers", self.event_numbers)

    @property
    def event_numbers(self) -> set[int]:
        return {detection.planet_number for detection in self.detections}

    @property
    def removed_numbers(self) -> set[int]:
        return (self._first_numbers or set()) - self.event_numbers


@dataclass(frozen=True)
class StarCandidates(StarDetections):
    """The result of vetting one star's events.

    Attributes:
        records: the candidates' tf.Examples for `ScoreCandidates`, which removes them. Empty if
            `vetting.score` is off.
        detections: the periodic signals that `FindCandidates` found. Empty after `VetEvents`.
        single_transits: the transits that `FindCandidates` saw only once. Empty after `VetEvents`.
        summary: the range of periods searched, and the best peak rejected. None after `VetEvents`.
        candidates: a `VettedEvent` for each event, whatever its verdict.
    """

    candidates: tuple[VettedEvent, ...] = ()

    @property
    def event_numbers(self) -> set[int]:
        return {event.number for event in self.candidates}


@dataclass(frozen=True)
class StarEvidence(StarCandidates):
    """A star's candidates with the `evidence` of each by its number, saved so that `find` can draw it."""

    evidence: Mapping[int, Evidence] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class JudgedDetection(DetectedEvent):
    """A detection after vetting: one row of false_alarms.csv or detections.csv.

    Attributes:
        verdict: planet_candidate, false_alarm, eclipsing_binary or off_target.
        reasons: each test that it failed.
        score: the model's score; None until `ScoreCandidates` has scored it.
        radius_earth: its fitted radius, in Earth radii; None if the star's radius is unknown.
    """

    verdict: str = ""
    reasons: str = ""
    score: float | None = None
    radius_earth: float | None = None


@dataclass(frozen=True)
class StarCompleteness(StarResult):
    """The result of measuring completeness and false alarms on one star.

    Attributes:
        records: the tf.Examples for `ScoreCandidates`, which removes them. Each is named by the field and the
            index of its row, as in "injections 3".
        injections: each simulated planet, with its outcome.
        false_alarms: what the search found in the inverted light curve.
        detections: the star's own signals, which were removed before injecting and inverting.
    """

    injections: tuple[Injection, ...] = ()
    false_alarms: tuple[JudgedDetection, ...] = ()
    detections: tuple[JudgedDetection, ...] = ()

    def with_scores(self, scores: Mapping[str, float]) -> "StarCompleteness":
        """Returns the result without its records, and with the score of each in its row.

        Args:
            scores: each record's score, by its name.
        """

        def scored(name: str) -> tuple[Any, ...]:
            rows = enumerate(getattr(self, name))
            return tuple(replace(row, score=scores.get(f"{name} {index}")) for index, row in rows)

        return replace(
            self,
            records=(),
            injections=scored("injections"),
            false_alarms=scored("false_alarms"),
            detections=scored("detections"),
        )


@dataclass(frozen=True)
class FailedStar:
    """A star that failed or was dropped, and so reaches no later step.

    Attributes:
        task: the star's `StarTask`, with its id, files and events.
        stage: where it left the chain: read, process, generate, search, vet, worker (its process died),
            dropped, or the name of a step of your own.
        reason: one line for a person to read.
        failures: its lines of failures.csv: one for each of its events, or one for the star.
    """

    task: StarTask
    stage: str
    reason: str

    @property
    def failures(self) -> tuple[Failure, ...]:
        """A line of failures.csv for each of its events, or one for the star."""
        event_ids = [event.id for event in self.task.events] or [""]
        return tuple(
            Failure(str(self.task.star.id), event_id, self.stage, self.reason) for event_id in event_ids
        )


def stellar_of(event: Event, curve: LightCurve) -> StellarParameters:
    """Takes each of the star's parameters from `paths.stellar`, or else the event's row, or else a header."""
    return curve.listed.over(event.stellar).over(curve.stellar)


def task_of(element: StarTask | Star | ProcessedStar | StarResult) -> StarTask:
    return element if isinstance(element, StarTask) else element.task


def skipped_files(curve: LightCurve) -> tuple[Failure, ...]:
    """Returns a line of failures.csv for each faulty file that was left out of a light curve."""
    return tuple(
        Failure(str(curve.star.id), "", SKIPPED_FILE, str(file)) for file in curve.unused if file.is_faulty
    )
