"""`exobeam predict`: scores for a table of events, or for existing shards."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.configs.shard_sets import DataArgument
from exobeam.errors import InputError
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import (
    ForEachStar,
    GenerateExamples,
    ProcessLightCurves,
    ReadExamples,
    ReadLightCurves,
    ReadStars,
    ScoreExamples,
    WriteScores,
    model_settings,
)
from exobeam.transforms.outputs.scores import ScoresOutput, count_scores
from exobeam.transforms.outputs.staged import WorkFolder


@dataclass(frozen=True)
class Predictions:
    """The counts are None for a job that was only submitted."""

    output: str
    scored: int | None
    failed: int | None
    simulated: bool
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


def predict(
    *,
    output: storage.PathLike,
    model_dir: storage.PathLike | None = None,
    events: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    data: DataArgument | None = None,
    split: str | None = None,
    exporter: str = "final",
    config: Config = None,
    skip_missing: bool = False,
    any_preprocessing: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> Predictions:
    """Write a CSV of scores, best first. Events that failed follow, with the reason and no score.

    Args:
        model_dir: a model's folder, or one export; the built-in model unless given.
        output: the CSV file.
        events: a table of events, prepared from `data_dir` with the settings stored in the model.
        data: instead, one or more folders of shards.
        split: with `data`, only this split.
        config: says how to read the table and where to run; it cannot change the preprocessing.
        any_preprocessing: with `data`, also score shards that were prepared otherwise than the model's.
    """
    score = ScoreExamples(model_dir, exporter=exporter, any_preprocessing=any_preprocessing)
    flags = {"paths.events": events, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings, path = with_flags(config, flags), storage.canonical(output)
    if data and (events or data_dir):
        raise InputError("give --events and --data-dir, or --data, not both")
    if not data and not settings.paths.events:
        raise InputError("give --events and --data-dir, or --data, or one event's --star-id and ephemeris")
    launcher = Launcher("predict", settings, WorkFolder.beside(path), beam_args, workers, scores=True)
    with launcher.pipeline() as pipeline:
        if data:
            examples = pipeline | ReadExamples(data, split=split)
        else:
            examples = (
                pipeline
                | ReadStars(config=model_settings(model_dir, settings, exporter=exporter))
                | ForEachStar(
                    ReadLightCurves(),
                    ProcessLightCurves(),
                    GenerateExamples(),
                    workers=launcher.workers,
                    save_in=launcher.work.saved_results,
                )
            )
        examples | score | WriteScores(path)
    scored, failed = count_scores(path) if launcher.finished else (None, None)
    simulated = any(isinstance(x, ScoresOutput) and x.simulated for x in pipeline.outputs)
    return Predictions(path, scored, failed, simulated, launcher.counters, launcher.job_id)
