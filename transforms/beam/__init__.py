"""exobeam's Beam API: sources, steps and sinks, and the elements that pass between them.

    pipeline
    | ReadStars(events="tces.csv", data_dir="kepler", config="astronet")  # StarTask
    | ReadLightCurves()                                                    # Star
    | ProcessLightCurves()                                                 # ProcessedStar
    | GenerateExamples()                                                   # StarExamples
    | WriteDataset("dataset")

docs/how-to/beam-pipelines.md has examples. A step gives a PCollection without the stars that failed. Its
DoFn sends those to the tagged output `failed`, each as a `FailedStar`. A sink accounts for every row that
came in, and puts its output in place whole or not at all. These arguments and errors are shared.

Args:
    config: a preset's name, a file or `Settings`. A step takes only its own sections from it, and a sink
        `output` and the trainer's. Without one, both inherit the chain's, and a DoFn has the defaults.
    model_dir: a model's folder, or one export. The default is the built-in model.
    exporter: the name of the exporter whose newest export is used.
    overwrite: also replace files that exobeam did not write, or another command's output.

Raises:
    InputError: while the pipeline is built, if the step before gives another type, a plug-in or the model
        cannot be used, or a sink's folder holds files that must not be replaced.
    SettingsError: `config` is not valid.
    BusyError: another run is writing a sink's output.
    IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
        `output.max_failed_star_fraction` allows. What was made is kept, but is not marked complete.
"""

from exobeam.transforms.beam.for_each_star import ForEachStar
from exobeam.transforms.beam.scoring import ScoreExamples, ScoreExamplesDoFn
from exobeam.transforms.beam.shards import PartitionBySplit, ReshuffleRecords, SaveRecords, WriteShards
from exobeam.transforms.beam.sinks import WriteCompleteness, WriteDataset, WriteScores, WriteSearch
from exobeam.transforms.beam.sources import ReadExamples, ReadStars
from exobeam.transforms.beam.steps import (
    GenerateExamples,
    GenerateExamplesDoFn,
    GenerateSequenceDoFn,
    GenerateSequences,
    ProcessLightCurveDoFn,
    ProcessLightCurves,
    ReadLightCurveDoFn,
    ReadLightCurves,
    SearchForTransits,
    SearchForTransitsDoFn,
)
from exobeam.transforms.beam.user_steps import FailedStars, MapStars
from exobeam.transforms.beam.vetting import (
    FindCandidates,
    FindCandidatesDoFn,
    MeasureCompleteness,
    MeasureCompletenessDoFn,
    MeasurePixels,
    MeasurePixelsDoFn,
    ScoreCandidates,
    ScoreCandidatesDoFn,
    VetEvents,
    VetEventsDoFn,
    WriteCandidates,
)
from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Event
from exobeam.transforms.imaging.offset import PixelOffset, SegmentOffset
from exobeam.transforms.jobs.elements import (
    DetectedEvent,
    DetectedSingle,
    FailedStar,
    Failure,
    JudgedDetection,
    ProcessedStar,
    Record,
    SearchSummary,
    Star,
    StarCandidates,
    StarCompleteness,
    StarDetections,
    StarExamples,
    StarTask,
)
from exobeam.transforms.jobs.outputs.shards import ShuffledShard, WrittenShard
from exobeam.transforms.jobs.saved_results import RecordRef
from exobeam.transforms.jobs.scoring.model import model_settings
from exobeam.transforms.jobs.scoring.rows import ScoredEvent, StoredExample
from exobeam.transforms.lightcurves.curve import LightCurve, Piece, StellarParameters, UnusedFile
from exobeam.transforms.lightcurves.file_index import FoundFile
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.simulation.recovery import Injection
from exobeam.transforms.simulation.signals import Signal
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.verdicts import Finding, VettedEvent

__all__ = [
    "DetectedEvent",
    "DetectedSingle",
    "Detrended",
    "Ephemeris",
    "Event",
    "FailedStar",
    "FailedStars",
    "Failure",
    "FindCandidates",
    "FindCandidatesDoFn",
    "Finding",
    "ForEachStar",
    "FoundFile",
    "GenerateExamples",
    "GenerateExamplesDoFn",
    "GenerateSequenceDoFn",
    "GenerateSequences",
    "Injection",
    "JudgedDetection",
    "LightCurve",
    "MapStars",
    "MeasureCompleteness",
    "MeasureCompletenessDoFn",
    "MeasurePixels",
    "MeasurePixelsDoFn",
    "Parameters",
    "PartitionBySplit",
    "Piece",
    "PixelOffset",
    "ProcessLightCurveDoFn",
    "ProcessLightCurves",
    "ProcessedStar",
    "ReadExamples",
    "ReadLightCurveDoFn",
    "ReadLightCurves",
    "ReadStars",
    "Record",
    "RecordRef",
    "ReshuffleRecords",
    "SaveRecords",
    "ScoreCandidates",
    "ScoreCandidatesDoFn",
    "ScoreExamples",
    "ScoreExamplesDoFn",
    "ScoredEvent",
    "SearchForTransits",
    "SearchForTransitsDoFn",
    "SearchSummary",
    "SegmentOffset",
    "ShuffledShard",
    "Signal",
    "Star",
    "StarCandidates",
    "StarCompleteness",
    "StarDetections",
    "StarExamples",
    "StarId",
    "StarTask",
    "StellarParameters",
    "StoredExample",
    "UnusedFile",
    "VetEvents",
    "VetEventsDoFn",
    "VettedEvent",
    "WriteCandidates",
    "WriteCompleteness",
    "WriteDataset",
    "WriteScores",
    "WriteSearch",
    "WriteShards",
    "WrittenShard",
    "model_settings",
]
