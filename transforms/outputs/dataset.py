"""A dataset's folder: its shards, config, failures and manifest."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from exobeam import storage, text
from exobeam.configs import Settings
from exobeam.configs.fields import SPLITS
from exobeam.configs.labels import LabelScheme
from exobeam.configs.manifest import (
    CONFIG,
    EXACT_VALUES,
    FAILURES,
    MANIFEST,
    UNUSED_FILES,
    Counts,
    FeatureSpec,
    Manifest,
    Split,
)
from exobeam.configs.settings import COMBINED
from exobeam.configs.tasks import DatasetKind
from exobeam.errors import InputError
from exobeam.transforms.outputs.accounting import Ledger, Outcome, Tally, failures_csv, unused_files_csv
from exobeam.transforms.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.outputs.shards import WrittenShard, within
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.records.exact_values import ExactRows, exact_values_csv
from exobeam.version import versions

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetSet:
    """What is known of one set before the pipeline runs. `extra_files` go into its folder as they are."""

    ledger: Ledger
    features: Mapping[str, FeatureSpec]
    extra_files: Mapping[str, bytes]
    exact_values: ExactRows


class DatasetOutput(StagedOutput):
    """One dataset for the set named "", or else one for each set and a combined one."""

    def __init__(
        self,
        folder: str,
        kind: DatasetKind,
        settings: Settings,
        sets: Mapping[str, DatasetSet],
        *,
        overwrite: bool,
        keep: frozenset[str] | None,
    ) -> None:
        super().__init__(WorkFolder.inside(folder), keep)
        self.folder, self.kind, self.settings, self.sets = folder, kind, settings, sets
        self.overwrite = overwrite
        own = {name: [name] for name in sets}
        # The sets in each dataset. The combined one comes last.
        self.members = own if "" in own else own | {COMBINED: list(own)}

    def claim(self) -> None:
        if COMBINED in self.members and storage.exists(storage.join(self.folder, MANIFEST)):
            raise InputError(
                f"{self.folder} holds a single dataset, which would hide the sets: choose another folder"
            )
        for name in dict.fromkeys(("", *self.members)):
            inputs = [x.ledger.plan.source.path for x in self.sets.values()]
            claim_folder(
                within(self.folder, name),
                self._config(name),
                self.kind,
                overwrite=self.overwrite,
                inputs=inputs,
            )

    def publish(self, items: list[Outcome | WrittenShard]) -> str:
        outcomes = [x for x in items if isinstance(x, Outcome)]
        by_set = {name: [x for x in outcomes if x.set_name == name] for name in self.sets}
        tallies = {name: own.ledger.tally(by_set[name]) for name, own in self.sets.items()}
        features = {name: _with_own(own.features, by_set[name]) for name, own in self.sets.items()}
        if hidden := sum(x.counts.positives_without_transit for x in tallies.values()):
            _warn_of_positives_without_transit(hidden, self.settings)
        verdicts = []
        for name, members in self.members.items():
            shards = [x for x in items if isinstance(x, WrittenShard) and x.dataset == name]
            own_tallies = [tallies[x] for x in members]
            manifest = self._manifest(members, own_tallies, [features[x] for x in members], shards)
            files = {
                CONFIG: self._config(name),
                FAILURES: failures_csv(failure for tally in own_tallies for failure in tally.failures),
                UNUSED_FILES: unused_files_csv(own_tallies),
                EXACT_VALUES: exact_values_csv({x: self.sets[x].exact_values for x in members}),
                **(self.sets[name].extra_files if name in self.sets else {}),
            }
            verdict = publish_folder(
                within(self.staging, name),
                within(self.folder, name),
                {x.shard.name: x.shard.bytes for x in shards},
                files,
                text.to_json(manifest),
                shortfall=next((x.shortfall for x in own_tallies if x.shortfall), ""),
            )
            verdicts.append(verdict)
        return next(filter(None, verdicts), "")

    def _config(self, name: str) -> bytes:
        return (self.sets[name].ledger.settings if name in self.sets else self.settings).to_json()

    def _manifest(
        self,
        members: Sequence[str],
        tallies: Sequence[Tally],
        features: Sequence[Mapping[str, FeatureSpec]],
        shards: Sequence[WrittenShard],
    ) -> Manifest:
        ledgers = [self.sets[name].ledger for name in members]
        plans, counts = [x.plan for x in ledgers], [x.counts for x in tallies]
        splits, sets = _count_shards(shards)
        summed = [name for name in Counts.model_fields if name != "filtered"]
        shared = sorted(name for name in features[0] if all(name in own for own in features))
        labels = {
            name: tuple(dict.fromkeys(x for plan in plans for x in getattr(plan.scheme, name)))
            for name in LabelScheme.model_fields
        }
        return Manifest(
            kind=self.kind,
            simulated=any(plan.simulated for plan in plans),
            features={name: features[0][name] for name in shared},
            labels=LabelScheme(**labels),
            splits=splits,
            counts=Counts(
                filtered=sum((Counter(x.filtered) for x in counts), Counter()),
                **{name: sum(getattr(x, name) for x in counts) for name in summed},
            ),
            inputs=tuple(plan.source for plan in plans),
            sets=sets,
            plug_ins={name: record for x in ledgers for name, record in x.plug_ins.items()},
            user_steps=ledgers[0].user_steps,
            versions=versions("apache-beam", "numba", "numpy"),
        )


def _warn_of_positives_without_transit(count: int, settings: Settings) -> None:
    if not settings.events.drop_positives_without_transit:
        _log.warning(
            "%s no transit in these data, and will teach a model that noise is a planet. Set "
            "processing.recentre "
            "and events.drop_positives_without_transit, as the preset tess does.",
            f"{count:,} positives show" if count > 1 else "One positive shows",
        )


def _with_own(features: Mapping[str, FeatureSpec], outcomes: Iterable[Outcome]) -> dict[str, FeatureSpec]:
    """The planned features, and those from a user's steps. One whose size varies has the shape (-1,)."""
    own: dict[str, FeatureSpec] = {}
    for name, spec in sorted((pair for x in outcomes for pair in x.own_features.items()), key=repr):
        if own.setdefault(name, spec).shape != spec.shape:
            own[name] = FeatureSpec(type=spec.type, shape=(-1,))
    return {**features, **own}


def _count_shards(
    shards: Sequence[WrittenShard],
) -> tuple[dict[str, Split], dict[str, dict[str, dict[str, int]]]]:
    """A manifest's `splits` and `sets`."""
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
