"""The transforms that end a chain by writing a dataset, a folder of tables or a file of scores.

Each sink accounts for every row that `ReadStars` read, and puts its output in place whole or not at all.
If more stars fail than `output.max_failed_star_fraction` allows, it keeps what was made without marking it
complete, and the pipeline raises `IncompleteDatasetError`.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace

import apache_beam as beam

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.plug_ins import plug_in_records
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.publishing import Publish
from exobeam.transforms.beam.shards import PartitionBySplit, ReshuffleRecords, SaveRecords, WriteShards
from exobeam.transforms.beam.star_step import check_element
from exobeam.transforms.outputs.accounting import RowLedger, StarOutcome
from exobeam.transforms.outputs.completeness import CompletenessOutput
from exobeam.transforms.outputs.dataset import DatasetOutput, PlannedSet
from exobeam.transforms.outputs.scores import ScoresOutput, refuse_to_replace_inputs
from exobeam.transforms.outputs.search import SearchOutput
from exobeam.transforms.outputs.tables import TablesOutput
from exobeam.transforms.planning.injections import truth_csv
from exobeam.transforms.planning.sets import settings_by_set
from exobeam.transforms.records.exact_values import exact_rows
from exobeam.transforms.records.example import spec_of
from exobeam.transforms.scoring.model import find_event_model
from exobeam.transforms.scoring.rows import ScoredEvent
from exobeam.transforms.stars import StarCompleteness, StarDetections, StarExamples, StarResult, StarTask

_log = logging.getLogger(__name__)

# Earlier steps have used these sections, and config.json must record what they used. So a sink takes them
# from the chain, whatever its own config says.
_UPSTREAM_SECTIONS = {
    *("paths", "events", "validation", "labels", "split", "injection", "sets"),
    *("light_curves", "limits", "processing", "views", "sequences", "search", "completeness", "vetting"),
}


class _Sink(beam.PTransform):
    def __init__(self, path: storage.PathLike, config: Config = None) -> None:
        super().__init__()
        self.path = storage.canonical(path)
        self.config = None if config is None else load_settings(config)

    def display_data(self) -> dict[str, str]:
        return {"output": self.path}

    def _settings(self, lineage: Lineage) -> Settings:
        if not lineage.plans:
            raise InputError(
                f"{self.label} accounts for every row of a table, so it needs a chain from ReadStars"
            )
        return lineage.with_sections(self.config, Settings.model_fields.keys() - _UPSTREAM_SECTIONS)


class WriteDataset(_Sink):
    """Writes `StarExamples` to shuffled train, val and test shards.

    The folder also gets config.json, failures.csv and, last of all, a manifest.

    Args:
        folder: where the dataset goes. An earlier one there is replaced once this one is complete.
        config: a preset's name, a file or `Settings`, of which the section `output` is used, and the
            trainer's sections are recorded in config.json. By default the sink inherits the config of
            `ReadStars`.
        overwrite: also replace files that exobeam did not write, or another command's output.

    Raises:
        InputError: the step before does not give `StarExamples`, the chain does not begin with
            `ReadStars`, or the folder holds files that must not be replaced.
        BusyError: another run is writing the same output.
        IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
            `output.max_failed_star_fraction` allows. What was made is kept, but not marked complete.

    Example:
        >>> examples | WriteDataset("dataset")
    """

    def __init__(self, folder: storage.PathLike, config: Config = None, *, overwrite: bool = False) -> None:
        super().__init__(folder, config)
        self.overwrite = overwrite

    def expand(self, examples: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(examples, self.label)
        lineage.expect(self.label, StarExamples)
        settings = self._settings(lineage)
        if self.config and self.config.split not in (settings.split, Settings().split):
            _log.warning("The split in the config of %s is not used: give it to ReadStars.", self.label)
        sets = {
            name: _planned_set(name, ledger, lineage) for name, ledger in _ledgers(lineage, settings).items()
        }
        keep = _results_to_keep(lineage, settings)
        output = DatasetOutput(self.path, lineage.kind, settings, sets, overwrite=self.overwrite, keep=keep)

        shards = (
            examples
            | SaveRecords(storage.join(output.staging, ".records"))
            | ReshuffleRecords(
                settings.output.shards.by_split(), seed=settings.split.seed, sets=[*settings.sets]
            )
            | PartitionBySplit()
            | WriteShards(output.staging)
        )
        planned_features = None
        if lineage.user_steps:
            planned_features = {name: planned.features for name, planned in sets.items()}
        outcomes = examples | "Outcomes" >> beam.Map(_outcome_of_examples, planned_features)
        return (shards, outcomes, *_failed_outcomes(lineage)) | Publish(output)


def _planned_set(name: str, ledger: RowLedger, lineage: Lineage) -> PlannedSet:
    plan = lineage.plans[name]  # Unlike the ledger's copy, this still has its tasks.
    extra_files = {}
    if ledger.settings.injection.per_star and lineage.has_events:
        extra_files["injections.csv"] = truth_csv(plan)
    events = [event for task in plan.tasks for event in task.events]
    return PlannedSet(ledger, {**plan.columns, **lineage.features}, extra_files, exact_rows(events))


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


class TablesSink(_Sink):
    """The base class of the sinks that write a folder of tables.

    Attributes:
        takes: the type of its input.
        output_type: the output that makes the tables.
    """

    takes: type
    output_type: type[TablesOutput]

    def __init__(self, folder: storage.PathLike, config: Config = None, *, overwrite: bool = False) -> None:
        super().__init__(folder, config)
        self.overwrite = overwrite

    def configure_output(self, output: TablesOutput, lineage: Lineage) -> None:
        """Gives the output anything more that it needs from the chain. By default it does nothing."""

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(results, self.label)
        lineage.expect(self.label, self.takes)
        settings = self._settings(lineage)
        ledger, keep = _ledgers(lineage, settings)[""], _results_to_keep(lineage, settings)
        output = self.output_type(self.path, ledger, overwrite=self.overwrite, keep=keep)
        self.configure_output(output, lineage)

        parts = [
            results | "Outcomes" >> beam.Map(_outcome_for_tables, self.takes, self.label),
            *_failed_outcomes(lineage),
        ]
        # A search's records are sharded by their kind, which takes the place of a split.
        shards = dict.fromkeys(map(str, settings.search.records), settings.search.record_shards)
        if self.takes is StarDetections and shards:
            parts.append(
                results
                | SaveRecords(storage.join(output.staging, ".records"))
                | ReshuffleRecords(shards, seed=settings.split.seed)
                | PartitionBySplit([*shards])
                | WriteShards(output.staging)
            )
        return tuple(parts) | Publish(output)


def _outcome_for_tables(result: StarResult, takes: type, step: str) -> StarOutcome:
    check_element(result, takes, step)
    # Every star's outcome ends up in one process, so what that process does not need is removed.
    stripped = replace(result, task=StarTask(result.task.star, ()), records=(), failures=(), unused=())
    return replace(StarOutcome.from_result(result, result.task.row_names), result=stripped)


class WriteSearch(TablesSink):
    """Writes `StarDetections` to events.csv, single_transits.csv and stars.csv.

    The folder also gets config.json, failures.csv and, last of all, a manifest.

    Args:
        folder: where the files go, with the shards of any `search.records`.
        config: a preset's name, a file or `Settings`, of which the section `output` is used. By default
            the sink inherits the config of `ReadStars`.
        overwrite: also replace files that exobeam did not write, or another command's output.

    Raises:
        InputError: the step before does not give `StarDetections`, the chain does not begin with
            `ReadStars`, or the folder holds files that must not be replaced.
        BusyError: another run is writing the same output.
        IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
            `output.max_failed_star_fraction` allows. What was made is kept, but not marked complete.
    """

    takes, output_type = StarDetections, SearchOutput


class WriteCompleteness(TablesSink):
    """Writes `StarCompleteness` to injections.csv, completeness.csv, false_alarms.csv and stars.csv.

    The folder also gets completeness.png, config.json, failures.csv and, last of all, a manifest.

    Args:
        folder: where the files go.
        config: a preset's name, a file or `Settings`, of which the section `output` is used. By default
            the sink inherits the config of `ReadStars`.
        overwrite: also replace files that exobeam did not write, or another command's output.

    Raises:
        InputError: the step before does not give `StarCompleteness`, the chain does not begin with
            `ReadStars`, or the folder holds files that must not be replaced.
        BusyError: another run is writing the same output.
        IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
            `output.max_failed_star_fraction` allows. What was made is kept, but not marked complete.
    """

    takes, output_type = StarCompleteness, CompletenessOutput


class WriteScores(_Sink):
    """Writes `ScoredEvent`s to a CSV file, best first. Failed events follow, with the reason and no score.

    Args:
        path: the file to write.
        config: a preset's name, a file or `Settings`, of which the section `output` is used. By default
            the sink inherits the config of `ReadStars`.

    Raises:
        InputError: the step before does not give `ScoredEvent`, the chain has no `ScoreExamples`, or
            `path` is a folder or one of the job's inputs.
        BusyError: another run is writing the same output.
        IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
            `output.max_failed_star_fraction` allows. What was made is kept, beside any earlier file and
            not in its place.
    """

    def expand(self, scores: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(scores, self.label)
        lineage.expect(self.label, ScoredEvent)
        if lineage.card is None:
            raise InputError(f"{self.label} needs a chain with ScoreExamples in it")
        export, _ = find_event_model(lineage.export)
        refuse_to_replace_inputs(self.path, export, lineage.plans.values(), lineage.stored)
        ledger, keep = None, None
        if lineage.plans:
            settings = self._settings(lineage)
            ledger, keep = _ledgers(lineage, settings)[""], _results_to_keep(lineage, settings)
        sources = [
            lineage.card,
            *lineage.plans.values(),
            *(shard_set.manifest for shard_set in lineage.stored),
        ]
        simulated = any(getattr(source, "simulated", False) for source in sources)
        output = ScoresOutput(self.path, lineage.card, ledger, simulated=simulated, keep=keep)
        return (scores, *lineage.outcomes, *_failed_outcomes(lineage)) | Publish(output)


def _ledgers(lineage: Lineage, settings: Settings) -> dict[str, RowLedger]:
    return {
        name: RowLedger(lineage.plans[name], set_settings, plug_in_records(set_settings), lineage.user_steps)
        for name, set_settings in settings_by_set(settings).items()
    }


def _failed_outcomes(lineage: Lineage) -> list[beam.PCollection]:
    return [
        failed | f"Failed {index}" >> beam.Map(StarOutcome.from_failed_star)
        for index, failed in enumerate(lineage.failed)
    ]


def _results_to_keep(lineage: Lineage, settings: Settings) -> frozenset[str] | None:
    """Returns the paths of the saved results to keep after a success, or None to keep nothing."""
    if not (lineage.saved and settings.output.keep_star_results):
        return None
    return frozenset(lineage.saved.path_of(task) for plan in lineage.plans.values() for task in plan.tasks)
