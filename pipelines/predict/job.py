"""`exobeam predict`: scores for a table of events, or for existing shards."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import apache_beam as beam

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import with_flags
from exobeam.configs.model_card import ModelCard
from exobeam.configs.shard_sets import DataArgument, check_split, shard_sets
from exobeam.errors import ExobeamError, InputError
from exobeam.pipelines.predict.inference import ScoreExamples
from exobeam.pipelines.predict.publishing import Draft, publish_scores
from exobeam.pipelines.prepare.events import plan_events
from exobeam.pipelines.running.runner import Outcome, Runner
from exobeam.pipelines.running.star_job import run_star_job
from exobeam.pipelines.running.work_folder import WorkFolder, stage, staged
from exobeam.transforms.beam.last_step import Finally
from exobeam.transforms.beam.shards import refs_of
from exobeam.transforms.records.example import decode_example, spec_of
from exobeam.transforms.records.tfrecord import read_records
from exobeam.transforms.saved_results import load_record
from exobeam.transforms.scoring import rows
from exobeam.transforms.scoring.model import check_inputs, event_model, settings_for
from exobeam.transforms.stars import RecordRef, StarSummary
from exobeam.transforms.steps import example_steps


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
    model_dir: storage.PathLike,
    output: storage.PathLike,
    events: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    data: DataArgument | None = None,
    split: str | None = None,
    exporter: str = "final",
    config: Config = None,
    skip_missing: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> Predictions:
    """Write a CSV of scores, best first. Events that failed follow, with the reason and no score.

    Args:
        model_dir: a model's folder, or one export.
        output: the CSV file.
        events: a table of events, prepared from `data_dir` with the settings stored in the model.
        data: instead, one or more folders of shards.
        split: with `data`, only this split.
        config: says how to read the table and where to run; it cannot change the preprocessing.
    """
    export, card = event_model(model_dir, exporter)
    flags = {"paths.events": events, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = settings_for(card, with_flags(config, flags))
    path = storage.canonical(output)
    if data and (events or data_dir):
        raise InputError("give --events and --data-dir, or --data, not both")
    if not data and not settings.paths.events:
        raise InputError("give --events and --data-dir, or --data, or one event's --star-id and ephemeris")
    if os.path.isdir(path) or path == settings.paths.events:
        raise InputError(f"--output {path} is {'a folder' if os.path.isdir(path) else 'the event table'}")
    runner = Runner("predict", settings, beam_args, workers, scores=True)
    work = WorkFolder(storage.join(os.path.dirname(path), f".{os.path.basename(path)}.work"))
    with work.held("predict"):
        if data:
            outcome, draft = _from_shards(runner, work, export, card, path, data, split)
        else:
            outcome, draft = _from_table(runner, work, export, card, path, settings)
        if not outcome.finished:
            return Predictions(path, None, None, draft.simulated, job_id=outcome.job_id)
        scored, failed, verdict = staged(work.staging, "outcome")
        if verdict:
            raise ExobeamError(f"{verdict}. {path} has the {scored:,} scores there are, and the reasons.")
        work.tidy([draft.plan] if draft.plan else [], keep_results=settings.output.keep_star_results)
    return Predictions(path, scored, failed, draft.simulated, outcome.counters, outcome.job_id)


def _from_table(
    runner: Runner, work: WorkFolder, export: str, card: ModelCard, output: str, settings: Settings
) -> tuple[Outcome, Draft]:
    runner.check_paths([output, export, settings.paths.data_dir])
    plan = plan_events(settings)
    check_inputs(card, plan.features, plan.source.path)
    draft = Draft(output, card, card.simulated or plan.simulated, plan)
    stage(work.staging, "draft", replace(draft, plan=plan.without_tasks()))

    def write(summaries: dict[str, beam.PCollection]) -> None:
        records = summaries[""] | "Records" >> beam.FlatMap(refs_of) | "Load" >> beam.Map(_saved_record)
        problems = summaries[""] | "Problems" >> beam.Filter(_has_failures)
        (records | ScoreExamples(export, card), problems) | "Publish" >> Finally(publish_scores, work.staging)

    return run_star_job(runner, work, {"": plan}, example_steps, write), draft


def _from_shards(
    runner: Runner,
    work: WorkFolder,
    export: str,
    card: ModelCard,
    output: str,
    data: DataArgument,
    split: str | None,
) -> tuple[Outcome, Draft]:
    if split is not None:
        check_split(split)
    sets = shard_sets(data)
    paths = [
        path for one in sets for name in ([split] if split else SPLITS) for path in one.paths.get(name, ())
    ]
    runner.check_paths([output, export, *(one.folder for one in sets)])
    first = next(((path, record) for path in paths for record in read_records(path)), None)
    if first is None:
        raise InputError(f"{sets[0].folder} has no {split or 'example'} to score")
    check_inputs(card, {name: spec_of(x) for name, x in decode_example(first[1], first[0]).items()}, first[0])
    draft = Draft(
        output, card, card.simulated or any(x.manifest and x.manifest.simulated for x in sets), None
    )
    stage(work.staging, "draft", draft)

    def build(pipeline: beam.Pipeline) -> None:
        records = pipeline | "Shards" >> beam.Create(paths) | "Read" >> beam.FlatMap(_shard_records)
        (records | ScoreExamples(export, card),) | "Publish" >> Finally(publish_scores, work.staging)

    return runner.run(build), draft


def _saved_record(ref: RecordRef) -> rows.PlacedRecord:
    return "", load_record(ref)


def _shard_records(path: str) -> Iterator[rows.PlacedRecord]:
    for index, record in enumerate(read_records(path)):
        yield f"{os.path.basename(path)}:{index}", record


def _has_failures(summary: StarSummary) -> bool:
    return bool(summary.failures)
