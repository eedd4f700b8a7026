"""The end of a dataset's pipeline: from its stars' summaries to shards and a manifest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import apache_beam as beam

from exobeam import text
from exobeam.configs.fields import SPLITS
from exobeam.configs.labels import LabelScheme
from exobeam.configs.manifest import CONFIG, FAILURES, Counts, Manifest, Split
from exobeam.configs.settings import COMBINED
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.dataset_draft import Draft, Kind, within
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.work_folder import stage, staged
from exobeam.transforms.beam.last_step import Finally
from exobeam.transforms.beam.shards import WriteShards, WrittenShard, refs_of
from exobeam.transforms.stars import StarSummary
from exobeam.version import versions


def write_datasets(summaries: Mapping[str, beam.PCollection], draft: Draft, staging: str) -> None:
    stage(staging, "draft", draft)
    shard_counts = draft.settings.output.shards.by_split()
    seed = draft.settings.split.seed
    refs = {name: x | f"Records {name}" >> beam.FlatMap(refs_of) for name, x in summaries.items()}
    shards = [
        [refs[member] for member in members]
        | f"Gather {name}" >> beam.Flatten()
        | f"Shards {name}".strip() >> WriteShards(within(staging, name), shard_counts, seed)
        | f"Name {name}" >> beam.Map(_named, name)
        for name, members in draft.members.items()
    ]
    problems = [x | f"Problems {name}" >> beam.FlatMap(_problems, name) for name, x in summaries.items()]
    (*shards, *problems) | "Publish" >> Finally(_publish, staging)


def _named(shard: WrittenShard, name: str) -> tuple[str, object]:
    return name, shard


def _problems(summary: StarSummary, name: str) -> list[tuple[str, object]]:
    return [(name, replace(summary, refs=()))] if summary.failures else []


def _publish(items: Iterable[tuple[str, object]], staging: str) -> None:
    """The pipeline's last step. It runs once every shard is written."""
    draft: Draft = staged(staging, "draft")
    shards: dict[str, list[WrittenShard]] = defaultdict(list)
    problems: dict[str, list[StarSummary]] = defaultdict(list)
    for name, item in items:
        if isinstance(item, WrittenShard):
            shards[name].append(item)
        elif isinstance(item, StarSummary):
            problems[name].append(item)
    tallies = {
        name: publishing.tally(plan, problems[name], sum(x.shard.examples for x in shards[name]))
        for name, plan in draft.plans.items()
    }
    for name, members in draft.members.items():
        plans = [draft.plans[x] for x in members]
        counts = [tallies[x][0] for x in members]
        files = {
            CONFIG: (draft.settings if name == COMBINED else plans[0].settings).to_json(),
            FAILURES: publishing.failures_csv(failure for x in members for failure in tallies[x][1]),
            **draft.extra_files.get(name, {}),
        }
        publishing.publish(
            within(staging, name),
            within(draft.folder, name),
            {x.shard.name: x.shard.bytes for x in shards[name]},
            files,
            text.to_json(_manifest(draft.kind, plans, counts, shards[name])),
            complete=all(map(publishing.is_complete, counts, plans)),
        )


def _manifest(
    kind: Kind, plans: Sequence[Plan], counts: Sequence[Counts], shards: list[WrittenShard]
) -> Manifest:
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
    totals = {
        name: sum(getattr(x, name) for x in counts) for name in Counts.model_fields if name != "filtered"
    }
    shared = [name for name in plans[0].features if all(name in plan.features for plan in plans)]
    return Manifest(
        kind=kind,
        simulated=any(plan.simulated for plan in plans),
        features={name: plans[0].features[name] for name in sorted(shared)},
        labels=LabelScheme(
            **{
                name: tuple(dict.fromkeys(x for plan in plans for x in getattr(plan.scheme, name)))
                for name in LabelScheme.model_fields
            }
        ),
        splits=splits,
        counts=Counts(filtered=sum((Counter(x.filtered) for x in counts), Counter()), **totals),
        inputs=tuple(plan.source for plan in plans),
        sets=sets,
        versions=versions("apache-beam", "numba", "numpy"),
    )
