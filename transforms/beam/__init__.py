"""exobeam's Beam API: sources, steps and sinks, and the elements that pass between them.

    pipeline
    | ReadStars(events="tces.csv", data_dir="kepler", config="astronet")  # StarTask
    | ReadLightCurves()                                                    # Star
    | ProcessLightCurves()                                                 # ProcessedStar
    | GenerateExamples()                                                   # StarExamples
    | WriteDataset("dataset")

docs/how-to/beam-pipelines.md has examples.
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
    MeasureCompleteness,
    MeasureCompletenessDoFn,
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
    ScoreCandidates,
    ScoreCandidatesDoFn,
    VetEvents,
    VetEventsDoFn,
    WriteCandidates,
)
from exobeam.transforms.outputs.shards import ShuffledShard, WrittenShard
from exobeam.transforms.saved_results import RecordRef
from exobeam.transforms.scoring.model import model_settings
from exobeam.transforms.scoring.rows import ScoredEvent, StoredExample
from exobeam.transforms.stars import (
    DetectedEvent,
    DetectedSingle,
    FailedStar,
    Injection,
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
from exobeam.transforms.vetting.verdicts import VettedEvent

__all__ = [
    "DetectedEvent",
    "DetectedSingle",
    "FailedStar",
    "FailedStars",
    "FindCandidates",
    "FindCandidatesDoFn",
    "ForEachStar",
    "GenerateExamples",
    "GenerateExamplesDoFn",
    "GenerateSequenceDoFn",
    "GenerateSequences",
    "Injection",
    "MapStars",
    "MeasureCompleteness",
    "MeasureCompletenessDoFn",
    "PartitionBySplit",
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
    "ShuffledShard",
    "Star",
    "StarCandidates",
    "StarCompleteness",
    "StarDetections",
    "StarExamples",
    "StarTask",
    "StoredExample",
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
