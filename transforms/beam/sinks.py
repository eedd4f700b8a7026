"""The transforms that end a chain by writing a dataset, a folder of tables or a file of scores.

The package's docstring gives the arguments and errors that they share.
"""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import apache_beam as beam

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.dataset import SplitSettings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.plug_ins import plug_in_records
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage, lineage_of, step_name
from exobeam.transforms.beam.publishing import Publish
from exobeam.transforms.beam.shards import PartitionBySplit, ReshuffleRecords, SaveRecords, WriteShards
from exobeam.transforms.beam.star_step import check_element
from exobeam.transforms.events.splitting import make_splitter
from exobeam.transforms.jobs.elements import (
    FILTERED,
    Failure,
    ProcessedStar,
    Star,
    StarCompleteness,
    StarDetections,
    StarExamples,
    StarResult,
    StarTask,
    task_of,
)
from exobeam.transforms.jobs.outputs.accounting import RowLedger, StarOutcome
from exobeam.transforms.jobs.outputs.completeness import CompletenessOutput
from exobeam.transforms.jobs.outputs.dataset import DatasetOutput, PlannedSet
from exobeam.transforms.jobs.outputs.exact_values import exact_rows
from exobeam.transforms.jobs.outputs.scores import ScoresOutput, refuse_to_replace_inputs
from exobeam.transforms.jobs.outputs.search import SearchOutput
from exobeam.transforms.jobs.outputs.tables import TablesOutput
from exobeam.transforms.jobs.planning.catalogues import add_catalogues
from exobeam.transforms.jobs.planning.injections import truth_csv
from exobeam.transforms.jobs.planning.plan import plan_own_source
from exobeam.transforms.jobs.planning.sets import settings_by_set
from exobeam.transforms.jobs.scoring.model import find_scoring_model
from exobeam.transforms.jobs.scoring.rows import ScoredEvent
from exobeam.transforms.records.example import spec_of

_log = logging.getLogger(__name__)

# Earlier steps have used these sections, and config.json must record what they used. So a sink takes them
# from the chain, whatever its own config says.
_SOURCE_SECTIONS = {"paths", "events", "validation", "labels", "split", "sets"}
_STEP_SECTIONS = {
    *("light_curves", "limits", "processing", "views", "sequences", "search", "completeness", "vetting"),
    "injection",
}


class _Sink(beam.PTransform):
    def __init__(self, path: storage.PathLike, config: Config = None) -> None:
        super().__init__()
        self.path = storage.canonical(path)
        self.config = None if config is None else load_settings(config)

    def display_data(self) -> dict[str, str]:
        return {"output": self.path}

    def _prepare(
        self, elements: beam.PCollection, takes: type
    ) -> tuple[Lineage, Settings, dict[str, RowLedger]]:
        """Checks the chain, and returns its lineage, its settings and each set's ledger."""
        lineage = lineage_of(elements, self.label)
        lineage.expect(self.label, takes)
        upstream = _STEP_SECTIONS | (_SOURCE_SECTIONS if lineage.plans else set())
        settings = lineage.with_sections(self.config, Settings.model_fields.keys() - upstream)
        plans = lineage.plans
        if not plans:
            if settings.sets:
                raise InputError(f"the config of {self.label} has sets, which only ReadStars can plan")
            if settings.paths.stellar:
                _log.warning("Only ReadStars reads paths.stellar: give each StarTask its `stellar` instead.")
            names = (step_name(source) for source in lineage.sources)
            plans = {"": plan_own_source(settings, " and ".join(names))}
            add_catalogues(plans[""])
        ledgers = {
            name: RowLedger(plans[name], of_set, plug_in_records(of_set), lineage.user_steps)
            for name, of_set in settings_by_set(settings).items()
        }
        return lineage, settings, ledgers


class _FolderSink(_Sink):
    def __init__(self, folder: storage.PathLike, config: Config = None, *, overwrite: bool = False) -> None:
        super().__init__(folder, config)
        self.overwrite = overwrite


class WriteDataset(_FolderSink):
    """Writes `StarExamples` to shuffled train, val and test shards in `folder`.

    The folder also gets config.json, failures.csv and a manifest. An earlier dataset there is replaced once
    this one is complete.

    Example:
        >>> examples | WriteDataset("dataset")
    """

    def expand(self, examples: beam.PCollection) -> beam.PCollection:
        lineage, settings, ledgers = self._prepare(examples, StarExamples)
        if self.config and self.config.split not in (settings.split, Settings().split):
            _log.warning("The split in the config of %s is not used: give it to ReadStars.", self.label)
        sets = {name: _planned_set(name, ledger, lineage) for name, ledger in ledgers.items()}
        keep = _results_to_keep(lineage, settings)
        output = DatasetOutput(self.path, lineage.kind, settings, sets, overwrite=self.overwrite, keep=keep)

        if not lineage.plans:
            examples |= "Assign splits" >> beam.Map(_with_splits, settings.split)
        shards = (
            examples
            | SaveRecords(storage.join(output.staging, ".records"))
            | ReshuffleRecords(
                settings.output.shards.by_split(),
                seed=settings.split.seed,
                sets=[*settings.sets],
                max_bytes=settings.output.max_shard_bytes,
            )
            | PartitionBySplit()
            | WriteShards(output.staging)
        )
        planned_features = None
        if lineage.user_steps or not lineage.plans:
            planned_features = {name: planned.features for name, planned in sets.items()}
        outcomes = examples | "Outcomes" >> beam.Map(_outcome_of_examples, planned_features)
        return (shards, outcomes, *_from_earlier_steps(lineage)) | Publish(output)


def _planned_set(name: str, ledger: RowLedger, lineage: Lineage) -> PlannedSet:
    plan = lineage.plans.get(name, ledger.plan)  # Unlike the ledger's copy, the chain's has its tasks.
    extra_files = {}
    if ledger.settings.injection.per_star and lineage.has_events:
        extra_files["injections.csv"] = truth_csv(plan)
    events = [event for task in plan.tasks for event in task.events]
    return PlannedSet(ledger, {**plan.columns, **lineage.features}, extra_files, exact_rows(events))


def _with_splits(result: StarExamples, settings: SplitSettings) -> StarExamples:
    """Gives a split to each record that a user's own source left without one."""
    check_element(result, StarExamples, "WriteDataset")
    if all(record.split for record in result.records):
        return result
    if settings.method in ("event", "paper"):
        raise InputError(f"split.method {settings.method} needs ReadStars, or the `splits` of each StarTask")
    star, splitter = result.task.star, make_splitter(settings, ())
    records, failures = [], list(result.failures)
    for record in result.records:
        event_id = record.name if result.task.events else ""
        if split := record.split or splitter(star, event_id, 0):
            records.append(replace(record, split=split))
        else:
            failures.append(Failure(str(star.id), event_id, FILTERED, "in_no_split"))
    return replace(result, records=tuple(records), failures=tuple(failures))


def _outcome_of_examples(
    result: StarExamples, planned_features: Mapping[str, Mapping[str, FeatureSpec]] | None
) -> StarOutcome:
    """Returns a star's outcome, with any features that a user's step added or changed.

    Args:
        planned_features: each set's features by its name; None if the chain has no step of the user's.
    """
    check_element(result, StarExamples, "WriteDataset")
    user_features = {}
    if planned_features:
        for record in result.records:
            for name, values in record.features.items():
                planned, actual = planned_features[result.task.set_name].get(name), spec_of(values)
                # A planned size of -1 allows any length.
                if (
                    not planned
                    or planned.type != actual.type
                    or math.prod(planned.shape) not in (values.size, -1)
                ):
                    user_features[name] = actual
    return replace(
        StarOutcome.from_result(result, (record.name for record in result.records)),
        user_features=user_features,
        without_transit=result.without_transit,
    )


class TablesSink(_FolderSink):
    """The base class of the sinks that write a folder of tables.

    Attributes:
        takes: the type of its input.
        output_type: the output that makes the tables.
    """

    takes: type
    output_type: type[TablesOutput]

    def configure_output(self, output: TablesOutput, lineage: Lineage) -> None:
        """Gives the output anything more that it needs from the chain. By default it does nothing."""

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        lineage, settings, ledgers = self._prepare(results, self.takes)
        keep = _results_to_keep(lineage, settings)
        output = self.output_type(self.path, ledgers[""], overwrite=self.overwrite, keep=keep)
        self.configure_output(output, lineage)

        parts = [
            results | "Outcomes" >> beam.Map(_outcome_for_tables, self.takes, self.label),
            *_from_earlier_steps(lineage),
        ]
        # A search's records are sharded by their kind, which takes the place of a split.
        shards = dict.fromkeys(map(str, settings.search.records), settings.search.record_shards)
        if self.takes is StarDetections and shards:
            parts.append(
                results
                | SaveRecords(storage.join(output.staging, ".records"))
                | ReshuffleRecords(
                    shards, seed=settings.split.seed, max_bytes=settings.output.max_shard_bytes
                )
                | PartitionBySplit([*shards])
                | WriteShards(output.staging)
            )
        return tuple(parts) | Publish(output)


def _outcome_for_tables(result: StarResult, takes: type, step: str) -> StarOutcome:
    check_element(result, takes, step)
    return StarOutcome.for_tables(result)


class WriteSearch(TablesSink):
    """Writes `StarDetections` to events.csv, single_transits.csv and stars.csv in `folder`.

    The folder also gets the shards of any `search.records`, config.json, failures.csv and a manifest.
    """

    takes, output_type = StarDetections, SearchOutput


class WriteCompleteness(TablesSink):
    """Writes `StarCompleteness` to completeness.csv, and to the tables of injections and detections.

    Its `folder` also gets stars.csv, completeness.png, config.json, failures.csv and a manifest.
    """

    takes, output_type = StarCompleteness, CompletenessOutput


class WriteScores(_Sink):
    """Writes `ScoredEvent`s to the CSV file `path`, best first, and then the failed events with the reason.

    An incomplete result is kept beside any earlier file, and not in its place.

    Raises:
        InputError: the chain has no `ScoreExamples`, or `path` is a folder or one of the job's inputs.
    """

    def expand(self, scores: beam.PCollection) -> beam.PCollection:
        lineage, settings, ledgers = self._prepare(scores, ScoredEvent)
        if lineage.card is None:
            raise InputError(f"{self.label} needs a chain with ScoreExamples in it")
        export, _ = find_scoring_model(lineage.export)
        refuse_to_replace_inputs(self.path, export, lineage.plans.values(), lineage.stored)
        ledger, keep = ledgers[""], _results_to_keep(lineage, settings)
        sources = [
            lineage.card,
            *lineage.plans.values(),
            *(shard_set.manifest for shard_set in lineage.stored),
        ]
        simulated = any(getattr(source, "simulated", False) for source in sources)
        output = ScoresOutput(self.path, lineage.card, ledger, simulated=simulated, keep=keep)
        return (scores, *_from_earlier_steps(lineage)) | Publish(output)


def _from_earlier_steps(lineage: Lineage) -> list[beam.PCollection]:
    """Returns what a sink must know and its input does not carry: which stars came in, and which failed."""
    entered = (
        x | f"Entered {index}" >> beam.FlatMap(_entered_task) for index, x in enumerate(lineage.sources)
    )
    failed = (
        stars | f"Failed {index}" >> beam.Map(StarOutcome.from_failed_star)
        for index, stars in enumerate(lineage.failed)
    )
    return [*entered, *failed, *lineage.outcomes]


def _entered_task(element: Any) -> Iterator[StarTask]:
    if isinstance(element, StarTask | Star | ProcessedStar | StarResult):
        task = task_of(element)
        if task.set_name:
            raise InputError(f"{task.star} is in the set {task.set_name}, and only ReadStars can plan sets")
        yield replace(task, files=())


def _results_to_keep(lineage: Lineage, settings: Settings) -> frozenset[str] | None:
    """Returns the paths of the saved results to keep after a success, or None to keep nothing."""
    if not (lineage.saved and settings.output.keep_star_results):
        return None
    return frozenset(lineage.saved.path_of(task) for task in lineage.tasks)
