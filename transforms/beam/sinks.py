"""Where a chain ends: a dataset, a search's tables, or a file of scores.

Each sink accounts for every row that `ReadStars` read, and puts its output in place whole or not at all.
If more stars fail than `output.max_failed_star_fraction` allows, it keeps what was made, unmarked, and
the pipeline raises `IncompleteDatasetError`.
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
from exobeam.transforms.outputs.accounting import Ledger, Outcome
from exobeam.transforms.outputs.completeness import CompletenessOutput
from exobeam.transforms.outputs.dataset import DatasetOutput, DatasetSet
from exobeam.transforms.outputs.scores import ScoresOutput, refuse_to_replace_inputs
from exobeam.transforms.outputs.search import SearchOutput
from exobeam.transforms.outputs.tables import TablesOutput
from exobeam.transforms.planning.injections import truth_csv
from exobeam.transforms.planning.sets import settings_by_set
from exobeam.transforms.records.exact_values import exact_rows
from exobeam.transforms.records.example import spec_of
from exobeam.transforms.scoring.rows import ScoredEvent
from exobeam.transforms.stars import StarCompleteness, StarDetections, StarExamples, StarResult, StarTask

_log = logging.getLogger(__name__)

# config.json must tell the truth about these, so they are the chain's, whatever the sink's config says.
_USED_EARLIER = {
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
        return lineage.with_sections(self.config, Settings.model_fields.keys() - _USED_EARLIER)


class WriteDataset(_Sink):
    """`StarExamples` to shuffled train, val and test shards, with config.json, failures.csv and a manifest.

    Args:
        folder: where the dataset goes. An earlier one there is replaced once this one is whole.
        config: gives `output`, and the trainer's sections for config.json. Unless given, the chain's.
        overwrite: also replace shards that exobeam did not write.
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
            name: DatasetSet(
                ledger,
                {**ledger.plan.columns, **lineage.features},
                {"injections.csv": truth_csv(lineage.plans[name])}
                if ledger.settings.injection.per_star and lineage.has_events
                else {},
                exact_rows([event for task in lineage.plans[name].tasks for event in task.events]),
            )
            for name, ledger in _ledgers(lineage, settings).items()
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
        planned = {name: own.features for name, own in sets.items()} if lineage.user_steps else None
        outcomes = examples | "Outcomes" >> beam.Map(_outcome_of_examples, planned)
        return (shards, outcomes, *_failures(lineage)) | Publish(output)


def _outcome_of_examples(
    result: StarExamples, planned: Mapping[str, Mapping[str, FeatureSpec]] | None
) -> Outcome:
    """`planned` gives each set's features, if a user's step may have changed them."""
    check_element(result, StarExamples, "WriteDataset")
    task, own = result.task, {}
    for record in result.records if planned else ():
        for name, values in record.features.items():
            spec, found = (planned or {})[task.set_name].get(name), spec_of(values)
            if not spec or spec.type != found.type or math.prod(spec.shape) not in (values.size, -1):
                own[name] = found
    return replace(
        Outcome.of(result, (record.name for record in result.records)),
        own_features=own,
        without_transit=result.without_transit,
    )


class TablesSink(_Sink):
    """What the sinks that write a folder of tables share."""

    takes: type
    output_type: type[TablesOutput]

    def __init__(self, folder: storage.PathLike, config: Config = None, *, overwrite: bool = False) -> None:
        super().__init__(folder, config)
        self.overwrite = overwrite

    def describe(self, output: TablesOutput, lineage: Lineage) -> None:
        """Tell the output anything more that it needs to know of the chain."""

    def expand(self, found: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(found, self.label)
        lineage.expect(self.label, self.takes)
        settings = self._settings(lineage)
        ledger, keep = _ledgers(lineage, settings)[""], _results_to_keep(lineage, settings)
        output = self.output_type(self.path, ledger, overwrite=self.overwrite, keep=keep)
        self.describe(output, lineage)

        parts = [
            found | "Outcomes" >> beam.Map(_outcome_for_tables, self.takes, self.label),
            *_failures(lineage),
        ]
        if self.takes is StarDetections and (
            shards := dict.fromkeys(map(str, settings.search.records), settings.search.record_shards)
        ):
            parts.append(
                found
                | SaveRecords(storage.join(output.staging, ".records"))
                | ReshuffleRecords(shards, seed=settings.split.seed)
                | PartitionBySplit([*shards])
                | WriteShards(output.staging)
            )
        return tuple(parts) | Publish(output)


def _outcome_for_tables(result: StarResult, takes: type, step: str) -> Outcome:
    check_element(result, takes, step)
    # Every star's outcome ends up in one process, so it sheds what that process does not need.
    found = replace(result, task=StarTask(result.task.star, ()), records=(), failures=(), unused=())
    return replace(Outcome.of(result, result.task.row_names), found=found)


class WriteSearch(TablesSink):
    """`StarDetections` to events.csv, single_transits.csv and stars.csv, with failures.csv and a manifest.

    Args:
        folder: where they go, with the shards of any `search.records`.
        config: gives `output`. Unless given, the chain's.
        overwrite: also replace files that exobeam did not write.
    """

    takes, output_type = StarDetections, SearchOutput


class WriteCompleteness(TablesSink):
    """`StarCompleteness` to injections.csv, completeness.csv, false_alarms.csv and a picture.

    Its arguments are those of `WriteSearch`.
    """

    takes, output_type = StarCompleteness, CompletenessOutput


class WriteScores(_Sink):
    """`ScoredEvent`s to a CSV file, best first. Events that failed follow, with the reason and no score.

    Args:
        path: the file.
        config: gives `output`. Unless given, the chain's.
    """

    def expand(self, scores: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(scores, self.label)
        lineage.expect(self.label, ScoredEvent)
        if lineage.card is None:
            raise InputError(f"{self.label} needs a chain with ScoreExamples in it")
        refuse_to_replace_inputs(self.path, lineage.export, lineage.plans.values(), lineage.stored)
        ledger, keep = None, None
        if lineage.plans:
            settings = self._settings(lineage)
            ledger, keep = _ledgers(lineage, settings)[""], _results_to_keep(lineage, settings)
        sources = [lineage.card, *lineage.plans.values(), *(one.manifest for one in lineage.stored)]
        simulated = any(getattr(source, "simulated", False) for source in sources)
        output = ScoresOutput(self.path, lineage.card, ledger, simulated=simulated, keep=keep)
        return (scores, *lineage.outcomes, *_failures(lineage)) | Publish(output)


def _ledgers(lineage: Lineage, settings: Settings) -> dict[str, Ledger]:
    return {
        name: Ledger(lineage.plans[name], own, plug_in_records(own), lineage.user_steps)
        for name, own in settings_by_set(settings).items()
    }


def _failures(lineage: Lineage) -> list[beam.PCollection]:
    return [x | f"Failed {at}" >> beam.Map(Outcome.of_failed) for at, x in enumerate(lineage.failed)]


def _results_to_keep(lineage: Lineage, settings: Settings) -> frozenset[str] | None:
    if not (lineage.saved and settings.output.keep_star_results):
        return None
    return frozenset(lineage.saved.path_of(task) for plan in lineage.plans.values() for task in plan.tasks)
