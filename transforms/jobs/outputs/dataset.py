"""A dataset's folder: its shards, config, failures and manifest."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from exobeam import storage, text
from exobeam.configs import Settings
from exobeam.configs.embedding_model import EmbeddingModel
from exobeam.configs.fields import SPLITS
from exobeam.configs.labels import LabelScheme
from exobeam.configs.manifest import (
    CONFIG,
    EXACT_VALUES,
    FAILURES,
    MANIFEST,
    UNUSED_FILES,
    FeatureSpec,
    Manifest,
    RunTotals,
    Split,
)
from exobeam.configs.settings import COMBINED
from exobeam.configs.tasks import DatasetKind
from exobeam.configs.views import EMBEDDING_MODEL
from exobeam.errors import InputError
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.outputs.accounting import (
    RowLedger,
    StarOutcome,
    Tally,
    failures_csv,
    unused_files_csv,
)
from exobeam.transforms.jobs.outputs.exact_values import ExactRows, exact_rows, exact_values_csv
from exobeam.transforms.jobs.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.jobs.outputs.shards import WrittenShard, dataset_folder
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder
from exobeam.version import versions

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedSet:
    """What is known about one of the config's sets before the pipeline runs.

    Attributes:
        features: the features that its records are planned to have.
        extra_files: files to write into its folder as they are, by name.
    """

    ledger: RowLedger
    features: Mapping[str, FeatureSpec]
    extra_files: Mapping[str, bytes]
    exact_values: ExactRows


class DatasetOutput(StagedOutput):
    """Publishes a single dataset or, if the config has sets, one for each set and a combined one.

    A config without sets counts as one set with an empty name.
    """

    def __init__(
        self,
        folder: str,
        kind: DatasetKind,
        settings: Settings,
        sets: Mapping[str, PlannedSet],
        *,
        overwrite: bool,
        keep: frozenset[str] | None,
    ) -> None:
        super().__init__(WorkFolder.inside(folder), keep)
        self.folder, self.kind, self.settings, self.sets = folder, kind, settings, sets
        self.overwrite = overwrite
        wavenet = settings.views.embedding
        has_wavenet = kind == "events" and wavenet.model_dir
        self.wavenet_files = (
            {EMBEDDING_MODEL: EmbeddingModel.installed(wavenet).archive} if has_wavenet else {}
        )
        # This gives the names of the sets in each dataset. The combined dataset comes last.
        self.members = {name: [name] for name in sets}
        if "" not in sets:
            self.members[COMBINED] = list(sets)

    def claim(self, *, dry_run: bool = False) -> None:
        if COMBINED in self.members and storage.exists(storage.join(self.folder, MANIFEST)):
            raise InputError(
                f"{self.folder} holds a single dataset, which would hide the sets: choose another folder"
            )
        inputs = [planned.ledger.plan.source.path for planned in self.sets.values()]
        # The top folder, named "", is claimed even when the datasets are in its subfolders.
        for name in dict.fromkeys(("", *self.members)):
            claim_folder(
                dataset_folder(self.folder, name),
                self._config(name),
                self.kind,
                overwrite=self.overwrite,
                inputs=inputs,
                dry_run=dry_run,
            )

    def publish(self, items: list[StarTask | StarOutcome | WrittenShard]) -> str:
        if tasks := [item for item in items if isinstance(item, StarTask)]:
            self._enter(tasks)
        outcomes = [item for item in items if isinstance(item, StarOutcome)]
        all_shards = [item for item in items if isinstance(item, WrittenShard)]
        tally_by_set, features_by_set = {}, {}
        for name, planned in self.sets.items():
            set_outcomes = [outcome for outcome in outcomes if outcome.set_name == name]
            tally_by_set[name] = planned.ledger.tally(set_outcomes)
            features_by_set[name] = _with_user_features(planned.features, set_outcomes)
        without_transit = sum(tally.counts.positives_without_transit for tally in tally_by_set.values())
        if without_transit:
            _warn_of_positives_without_transit(without_transit, self.settings)

        first_shortfall = ""
        for name, members in self.members.items():
            shards = [written for written in all_shards if written.dataset == name]
            tallies = [tally_by_set[member] for member in members]
            features = [features_by_set[member] for member in members]
            manifest = self._manifest(members, tallies, features, shards)
            files = {
                CONFIG: self._config(name),
                FAILURES: failures_csv(failure for tally in tallies for failure in tally.failures),
                UNUSED_FILES: unused_files_csv(tallies),
                EXACT_VALUES: exact_values_csv(
                    {member: self.sets[member].exact_values for member in members}
                ),
                **self.wavenet_files,
                **(self.sets[name].extra_files if name in self.sets else {}),
            }
            shortfall = publish_folder(
                dataset_folder(self.staging, name),
                dataset_folder(self.folder, name),
                {written.shard.name: written.shard.bytes for written in shards},
                files,
                text.to_json(manifest),
                shortfall=next((tally.shortfall for tally in tallies if tally.shortfall), ""),
                inputs=[source.path for source in manifest.inputs],
            )
            first_shortfall = first_shortfall or shortfall
        return first_shortfall

    def _enter(self, tasks: Sequence[StarTask]) -> None:
        """Takes from the tasks of a user's own source what a plan would have said."""
        planned = self.sets[""]
        planned.ledger.enter(tasks)
        events = [
            event
            for task in sorted(tasks, key=lambda task: (task.star, task.row_names))
            for event in task.events
        ]
        self.kind = "events" if events else "sequences"
        self.sets = {"": replace(planned, exact_values=exact_rows(events))}
        if unknown := sorted({x.label for x in events if not planned.ledger.plan.scheme.knows(x.label)}):
            _log.warning(
                "No model can learn from the labels %s: put them in labels.positive or labels.negative.",
                text.first_few(unknown, 5),
            )

    def _config(self, name: str) -> bytes:
        return (self.sets[name].ledger.settings if name in self.sets else self.settings).to_json()

    def _manifest(
        self,
        members: Sequence[str],
        tallies: Sequence[Tally],
        features: Sequence[Mapping[str, FeatureSpec]],
        shards: Sequence[WrittenShard],
    ) -> Manifest:
        """Returns the manifest of a dataset made of the sets `members`, with the features they share."""
        ledgers = [self.sets[name].ledger for name in members]
        plans = [ledger.plan for ledger in ledgers]
        splits, sets = _count_shards(shards)
        shared = sorted(name for name in features[0] if all(name in of_set for of_set in features))
        labels = {
            name: tuple(dict.fromkeys(label for plan in plans for label in getattr(plan.scheme, name)))
            for name in LabelScheme.model_fields
        }
        return Manifest(
            kind=self.kind,
            simulated=any(plan.simulated for plan in plans),
            features={name: features[0][name] for name in shared},
            star_columns=tuple(plans[0].columns) if self.kind == "sequences" else (),
            labels=LabelScheme(**labels),
            splits=splits,
            counts=_sum_totals(tallies),
            inputs=tuple(plan.source for plan in plans),
            sets=sets,
            plug_ins={name: record for ledger in ledgers for name, record in ledger.plug_ins.items()},
            user_steps=ledgers[0].user_steps,
            versions=versions("apache-beam", "numba", "numpy"),
        )


def _sum_totals(tallies: Sequence[Tally]) -> RunTotals:
    """Adds up the sets' totals. A star that is in several sets counts once."""
    totals = [tally.counts for tally in tallies]
    names = RunTotals.model_fields.keys() - {"filtered", "stars", "failed_stars"}
    return RunTotals(
        stars=len({star for tally in tallies for star in tally.stars}),
        failed_stars=len({star for tally in tallies for star in tally.failed_stars}),
        filtered=sum((Counter(total.filtered) for total in totals), Counter()),
        **{name: sum(getattr(total, name) for total in totals) for name in names},
    )


def _warn_of_positives_without_transit(count: int, settings: Settings) -> None:
    if not settings.events.drop_positives_without_transit:
        _log.warning(
            "%s no transit in these data, and will teach a model that noise is a planet. Set %s"
            "events.drop_positives_without_transit, as the preset tess does.",
            f"{count:,} positives show" if count > 1 else "One positive shows",
            "" if settings.processing.recentre else "processing.recentre and ",
        )


def _with_user_features(
    features: Mapping[str, FeatureSpec], outcomes: Iterable[StarOutcome]
) -> dict[str, FeatureSpec]:
    """Returns the planned features and those from a user's steps. One of varying size has shape (-1,)."""
    added: dict[str, FeatureSpec] = {}
    for name, spec in sorted(
        (pair for outcome in outcomes for pair in outcome.user_features.items()), key=repr
    ):
        if added.setdefault(name, spec).shape != spec.shape:
            added[name] = FeatureSpec(type=spec.type, shape=(-1,))
    return {**features, **added}


def _count_shards(
    shards: Sequence[WrittenShard],
) -> tuple[dict[str, Split], dict[str, dict[str, dict[str, int]]]]:
    """Returns a manifest's `splits`, and its `sets`: the number of records by set, split and label."""
    splits: dict[str, Split] = {}
    sets: dict[str, dict[str, dict[str, int]]] = {}
    for split in SPLITS:
        written = sorted((x for x in shards if x.split == split), key=lambda x: x.shard.name)
        labels: Counter[str] = Counter()
        for (set_name, label), count in sorted(pair for x in written for pair in x.labels):
            labels[label] += count
            if set_name:
                by_label = sets.setdefault(set_name, {name: {} for name in SPLITS})[split]
                by_label[label] = by_label.get(label, 0) + count
        splits[split] = Split(
            examples=sum(x.shard.examples for x in written),
            stars=len(frozenset().union(*(x.stars for x in written))),
            labels=dict(sorted(labels.items())),
            shards=tuple(x.shard for x in written),
        )
    return splits, sets
