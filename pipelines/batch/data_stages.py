"""The stages that make data: what each depends on, what it leaves, and how it runs."""

import time
from collections.abc import Mapping

import exobeam  # Its jobs load on first use, so a run with nothing to do needs no Beam.
from exobeam import storage
from exobeam.configs.loading import settings_of_set
from exobeam.configs.manifest import MANIFEST, Manifest, SearchManifest
from exobeam.pipelines.batch.job import READING, Counts, Job, Stage, content_hash, table_and_files


def download(job: Job) -> Stage:
    options, paths = job.settings.job, job.settings.paths
    data_dir = paths.require("data_dir")

    def run() -> Counts:
        result = exobeam.download(output_dir=data_dir, table=options.tables, config=job.settings)
        return {
            "tables": len(result.tables),
            "stars": result.stars,
            "downloaded": result.downloaded,
            "already_there": result.already_there,
        }

    period = time.time() // options.download_every_secs if options.download_every_secs else None
    fetched = [storage.join(data_dir, f"{name}.csv") for name in options.tables]
    own = [content_hash(path) for path in (paths.events, paths.stars) if path not in fetched]
    return Stage([job.sections(*READING, "download", "paths"), options.tables, own, period], fetched, run)


def validate(job: Job) -> Stage:
    def run() -> Counts:
        result = exobeam.validate(config=job.settings)
        return {"rows": result.rows, "bad_rows": result.bad_rows}

    tables = [content_hash(path) for path in (job.settings.paths.events, job.settings.events.koi_table)]
    return Stage([job.sections(*READING), tables], [], run)


def search(job: Job) -> Stage:
    stars = job.settings.paths.stars or job.settings.paths.require("events")
    folder = job.path("search")

    def run() -> Counts:
        result = exobeam.search(output_dir=folder, stars=stars, config=job.settings, **job.pipeline_options)
        if result.manifest is None:  # Beam's flags asked for the graph alone.
            return {}
        return _counts(result.manifest, result.counters) | {"detections": result.manifest.detections}

    sections = job.sections(*READING, "processing", "search", "output")
    inputs = [table_and_files(stars, job.settings), job.plug_in_source()]
    return Stage([sections, inputs], [storage.join(folder, MANIFEST)], run)


def prepare(job: Job) -> Stage:
    settings, events = job.settings, job.settings.paths.events or job.found
    if events == job.found and not settings.sets and job.found_nothing():
        return Stage(["nothing found"], [], lambda: {"examples": 0})

    def run() -> Counts:
        folder = job.path("dataset")
        result = exobeam.prepare(output_dir=folder, events=events, config=settings, **job.pipeline_options)
        return _counts(result.manifest, result.counters) if result.manifest else {}

    sets = [settings_of_set(settings, name) for name in settings.sets] or [settings]
    inputs = [table_and_files(one.paths.events or str(events), one) for one in sets]
    ids = (*settings.split.train_ids, *settings.split.val_ids, *settings.split.test_ids)
    id_files = [content_hash(storage.canonical(entry)) for entry in ids if not entry.isdecimal()]
    sections = job.sections(*READING, "processing", "views", "split", "output", "sets", "injection")
    return Stage(
        [sections, inputs, id_files, job.plug_in_source()], [storage.join(job.dataset, MANIFEST)], run
    )


def _counts(manifest: Manifest | SearchManifest, counters: Mapping[str, int]) -> Counts:
    """Dataflow's counters are not fetched."""
    work = {name: counters.get(name, 0) for name in ("stars_read", "stars_reused")} if counters else {}
    return manifest.counts.model_dump(exclude={"filtered"}) | work
