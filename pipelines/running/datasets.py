"""The part of a pipeline that `prepare` and `sequences` share: from saved records to a dataset."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import apache_beam as beam

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.fields import SPLITS
from exobeam.configs.labels import LabelScheme
from exobeam.configs.manifest import CONFIG, FAILURES, MANIFEST, Counts, Manifest, Split, read_manifest
from exobeam.configs.settings import COMBINED
from exobeam.errors import InputError
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.runner import Runner
from exobeam.pipelines.running.star_job import run_star_job
from exobeam.pipelines.running.work_folder import WorkFolder, stage, staged
from exobeam.transforms.beam.last_step import Finally
from exobeam.transforms.beam.shards import WriteShards, WrittenShard, refs_of
from exobeam.transforms.beam.steps import StarStep
from exobeam.transforms.stars import StarSummary
from exobeam.version import versions

Kind = Literal["events", "sequences"]


@dataclass(frozen=True)
class DatasetResult:
    """`manifest` is None for a job that was only submitted. With sets it is the combined one's."""

    folder: str
    manifest: Manifest | None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


@dataclass(frozen=True)
class _Draft:
    kind: Kind
    settings: Settings
    folder: str
    plans: dict[str, Plan]
    extra_files: Mapping[str, Mapping[str, bytes]]


def make_dataset(
    kind: Kind,
    runner: Runner,
    settings: Settings,
    plans: Mapping[str, Plan],
    steps: Callable[[Settings], list[StarStep]],
    folder: str,
    *,
    overwrite: bool,
    extra_files: Mapping[str, Mapping[str, bytes]] | None = None,
) -> DatasetResult:
    """Write one dataset for the plan named "", or one for each named plan and a combined one."""
    members = {name: [name] for name in plans} | ({} if "" in plans else {COMBINED: list(plans)})
    places = {name: _within(folder, name) for name in members}
    if COMBINED in places and storage.exists(storage.join(folder, MANIFEST)):
        raise InputError(f"{folder} holds a single dataset, which would hide the sets: choose another folder")
    with WorkFolder(storage.join(folder, ".work")).held(runner.job) as work:
        for name, place in ({"": folder} | places).items():
            config = (plans[name].settings if name in plans else settings).to_json()
            publishing.claim_folder(place, config, kind, overwrite=overwrite)
        without_tasks = {name: plan.without_tasks() for name, plan in plans.items()}
        draft = _Draft(kind, settings, folder, without_tasks, extra_files or {})
        stage(work.staging, "draft", draft)

        def write(summaries: dict[str, beam.PCollection]) -> None:
            refs = {name: x | f"Records {name}" >> beam.FlatMap(refs_of) for name, x in summaries.items()}
            shards = [
                [refs[member] for member in names]
                | f"Gather {name}" >> beam.Flatten()
                | f"Shards {name}".strip()
                >> WriteShards(
                    _within(work.staging, name), settings.output.shards.by_split(), settings.split.seed
                )
                | f"Name {name}" >> beam.Map(_named, name)
                for name, names in members.items()
            ]
            problems = [
                x | f"Problems {name}" >> beam.FlatMap(_problems, name) for name, x in summaries.items()
            ]
            (*shards, *problems) | "Publish" >> Finally(_publish, work.staging)

        outcome = run_star_job(runner, work, plans, steps, write)
        result = DatasetResult(places.get(COMBINED, folder), None, outcome.counters, outcome.job_id)
        if not outcome.finished:
            return result
        for name in plans:
            publishing.raise_if_incomplete(places[name], settings.output.max_failed_star_fraction)
        work.tidy(plans.values(), keep_results=settings.output.keep_star_results)
    return replace(result, manifest=read_manifest(result.folder))


def _within(folder: str, name: str) -> str:
    return storage.join(folder, name) if name else folder


def _named(shard: WrittenShard, name: str) -> tuple[str, object]:
    return name, shard


def _problems(summary: StarSummary, name: str) -> list[tuple[str, object]]:
    return [(name, replace(summary, refs=()))] if summary.failures else []


def _publish(items: Iterable[tuple[str, object]], staging: str) -> None:
    """The pipeline's last step. It runs once every shard is written."""
    draft: _Draft = staged(staging, "draft")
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
    for name in sorted(shards, key=lambda name: name == COMBINED):
        members = list(draft.plans) if name == COMBINED else [name]
        plans, counts = [draft.plans[x] for x in members], [tallies[x][0] for x in members]
        files = {
            CONFIG: (draft.settings if name == COMBINED else plans[0].settings).to_json(),
            FAILURES: publishing.failures_csv(failure for x in members for failure in tallies[x][1]),
            **draft.extra_files.get(name, {}),
        }
        publishing.publish(
            _within(staging, name),
            _within(draft.folder, name),
            {x.shard.name: x.shard.bytes for x in shards[name]},
            files,
            _manifest(draft.kind, plans, counts, shards[name]).to_json(),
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
