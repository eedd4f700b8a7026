"""`exobeam predict`: scores for a table of events or of stars, or for existing shards."""

from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.shard_sets import DataArgument
from exobeam.errors import InputError
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import PipelineResult
from exobeam.transforms.beam import (
    GenerateExamples,
    GenerateSequences,
    ProcessLightCurves,
    ReadExamples,
    ReadLightCurves,
    ReadStars,
    ScoreExamples,
    WriteScores,
    model_settings,
)
from exobeam.transforms.jobs.outputs.scores import ScoresOutput, count_scores
from exobeam.transforms.jobs.outputs.staged import WorkFolder


@dataclass(frozen=True)
class Predictions(PipelineResult):
    """The result of `predict`.

    Attributes:
        output: the path of the CSV file of scores.
        scored: how many events have a score; None for a job that was submitted and not waited for.
        failed: how many events could not be scored; None in the same case.
        simulated: whether the data, or the data that the model was trained on, were simulated.
    """

    output: str
    scored: int | None
    failed: int | None
    simulated: bool


def predict(
    *,
    output: storage.PathLike,
    model_dir: storage.PathLike | None = None,
    events: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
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
    """Score events with a model, and write the scores as a CSV file, best first.

    The events come either from a table and light curves (`events` and `data_dir`) or from existing shards
    (`data`). Events that failed are listed last, with the reason and no score.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output: the CSV file to write.
        events: a table of events, which are prepared with the settings stored in the model; the setting
            `paths.events` by default.
        stars: for a model that classifies stars, a list or table of them; the setting `paths.stars` by
            default, or else every star in `data_dir`.
        data: one or more folders of shards to score, instead of `events` and `data_dir`.
        split: with `data`, the one split to score (train, val or test); all of them by default.
        config: a preset's name, a config file or `Settings`. It says how to read the table and where to
            run, and cannot change the model's preprocessing.
        any_preprocessing: with `data`, also accept shards that were prepared with other settings than the
            model's training data.

    Returns:
        The path of the scores, and how many events were scored and how many failed.

    Raises:
        InputError: both or neither of `events` and `data` were given.

    Example:
        >>> exobeam.predict(events="tces.csv", data_dir="kepler", output="scores.csv")
    """
    score = ScoreExamples(model_dir, exporter=exporter, any_preprocessing=any_preprocessing)
    flags = {"paths.events": events, "paths.stars": stars, "paths.data_dir": data_dir}
    settings = load_with_arguments(config, flags | {"events.skip_missing": skip_missing})
    path, of_stars = storage.canonical(output), score.dofn.card.inputs.of_stars
    if data and (events or stars or data_dir):
        raise InputError("give --events (or --stars) and --data-dir, or --data, not both")
    if events if of_stars else stars:
        raise InputError(
            "this model classifies stars: give --stars"
            if of_stars
            else "this model scores events: give --events"
        )
    if not (data or of_stars or settings.paths.events):
        raise InputError("give --events and --data-dir, or --data, or one event's --star-id and ephemeris")
    launcher = Launcher("predict", settings, WorkFolder.beside(path), beam_args, workers, scores=True)
    with launcher.pipeline() as pipeline:
        if data:
            examples = pipeline | ReadExamples(data, split=split)
        else:
            steps = [GenerateSequences()] if of_stars else [ProcessLightCurves(), GenerateExamples()]
            examples = (
                pipeline
                | ReadStars(
                    config=model_settings(model_dir, settings, exporter=exporter), every_star=of_stars
                )
                | launcher.for_each_star(ReadLightCurves(), *steps)
            )
        examples | score | WriteScores(path)
    scored, failed = count_scores(path) if launcher.finished else (None, None)
    simulated = any(isinstance(staged, ScoresOutput) and staged.simulated for staged in pipeline.outputs)
    return Predictions(path, scored, failed, simulated, counters=launcher.counters, job_id=launcher.job_id)
