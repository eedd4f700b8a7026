"""`exobeam search`: a blind transit search over a list of stars."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import apache_beam as beam

from exobeam import storage, text
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.configs.manifest import CONFIG, FAILURES, MANIFEST, SearchManifest
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.plan import Plan, plan_stars
from exobeam.pipelines.running.runner import Runner
from exobeam.pipelines.running.star_job import run_star_job
from exobeam.pipelines.running.work_folder import WorkFolder, stage, staged
from exobeam.transforms.beam.last_step import Finally
from exobeam.transforms.beam.shards import WriteShards, WrittenShard, refs_of
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.search.results import EVENT_COLUMNS
from exobeam.transforms.stars import StarSummary
from exobeam.transforms.steps import search_steps
from exobeam.version import versions

EVENTS, STARS = "events.csv", "stars.csv"


@dataclass(frozen=True)
class SearchResult:
    """`manifest` is None for a job that was only submitted."""

    folder: str
    events: str
    manifest: SearchManifest | None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


def search(
    *,
    output_dir: storage.PathLike,
    stars: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> SearchResult:
    """Search a list of `stars` and write events.csv and stars.csv. Other arguments are as for `prepare`."""
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = with_flags(config, flags)
    folder = storage.canonical(output_dir)
    runner = Runner("search", settings, beam_args, workers)
    runner.check_paths([folder, settings.paths.data_dir])
    plan = plan_stars(settings, read_star_list(settings.paths.require("stars"), settings), split=False)
    with WorkFolder(storage.join(folder, ".work")).held("search") as work:
        publishing.claim_folder(
            folder, settings.to_json(), "search", overwrite=overwrite, outputs=(EVENTS, STARS)
        )
        stage(work.staging, "draft", plan.without_tasks())

        def write(summaries: dict[str, beam.PCollection]) -> None:
            outputs = [summaries[""]]
            if counts := dict.fromkeys(map(str, settings.search.records), settings.search.record_shards):
                refs = summaries[""] | "Records" >> beam.FlatMap(refs_of)
                outputs.append(refs | "Shards" >> WriteShards(work.staging, counts, settings.split.seed))
            tuple(outputs) | "Publish" >> Finally(_publish, work.staging, folder)

        outcome = run_star_job(runner, work, {"": plan}, search_steps, write)
        manifest = None
        if outcome.finished:
            publishing.raise_if_incomplete(folder, settings.output.max_failed_star_fraction)
            work.tidy([plan], keep_results=settings.output.keep_star_results)
            manifest = SearchManifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    return SearchResult(folder, storage.join(folder, EVENTS), manifest, outcome.counters, outcome.job_id)


def _publish(items: Iterable[StarSummary | WrittenShard], staging: str, folder: str) -> None:
    plan: Plan = staged(staging, "draft")
    items = list(items)
    summaries = sorted((x for x in items if isinstance(x, StarSummary)), key=lambda x: x.star)
    shards = sorted((x.shard for x in items if isinstance(x, WrittenShard)), key=lambda x: x.name)
    counts, failures = publishing.tally(plan, summaries, sum(not x.failed for x in summaries))
    events = [row for summary in summaries for row in summary.rows]
    stars = [(x.star.id, x.star.mission, _verdict(x), len(x.rows)) for x in summaries]
    stars += [(star.id, star.mission, "failed", 0) for star in sorted(plan.missing)]
    manifest = SearchManifest(
        simulated=plan.simulated,
        detections=len(events),
        stars_with_detections=sum(bool(summary.rows) for summary in summaries),
        counts=counts,
        shards=tuple(shards),
        inputs=(plan.source,),
        versions=versions("apache-beam", "numba", "numpy"),
    )
    files = {
        CONFIG: plan.settings.to_json(),
        FAILURES: publishing.failures_csv(failures),
        EVENTS: text.to_csv(EVENT_COLUMNS, events, simulated=plan.simulated),
        STARS: text.to_csv(("star_id", "mission", "result", "detections"), stars),
    }
    sizes = {shard.name: shard.bytes for shard in shards}
    publishing.publish(
        staging, folder, sizes, files, text.to_json(manifest), publishing.is_complete(counts, plan)
    )


def _verdict(summary: StarSummary) -> str:
    return "failed" if summary.failed else "found" if summary.rows else "nothing found"
