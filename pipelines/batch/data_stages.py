"""The stages that make data. Each function returns a `Stage`, and does not run it."""

import time
from collections.abc import Mapping

import exobeam  # Its jobs load on first use, so a run with nothing to do needs no Beam.
from exobeam import storage
from exobeam.configs.loading import load_settings, settings_of_set
from exobeam.configs.manifest import Manifest, SearchManifest
from exobeam.configs.shard_sets import has_exobeam_config
from exobeam.pipelines.batch.job import (
    READING_SECTIONS,
    Counts,
    Job,
    Stage,
    StagePartlyDone,
    content_hash,
    input_hashes,
)
from exobeam.pipelines.batch.output_checks import has_files, is_intact_dataset, is_intact_search
from exobeam.pipelines.batch.status import read_stage
from exobeam.pipelines.download.http import FetchError
from exobeam.transforms.jobs.outputs.staged import WorkFolder


def download(job: Job) -> Stage:
    options, paths = job.settings.job, job.settings.paths
    data_dir = paths.require("data_dir")

    table_paths = [storage.join(data_dir, f"{name}.csv") for name in options.tables]

    def run() -> Counts:
        # The tables and the light curves have different servers, so one's outage does not stop the other.
        outages = []
        counts = {"tables": len(table_paths)}
        if table_paths:
            only_tables = load_settings(job.settings, {"paths.events": None, "paths.stars": None})
            try:
                exobeam.download(output_dir=data_dir, table=options.tables, config=only_tables)
            except FetchError as error:
                if not has_files(*table_paths):
                    raise
                outages.append(error)
        try:
            result = exobeam.download(output_dir=data_dir, config=job.settings)
            counts |= {name: getattr(result, name) for name in ("stars", "downloaded", "already_there")}
        except FetchError as error:
            outages.append(error)
        if outages:
            raise StagePartlyDone(
                f"The later stages go on with what is on disk. {' Also: '.join(map(str, outages))}"
            )
        return counts | {"files_on_disk": files_on_disk()}

    def files_on_disk() -> int:
        return sum(name.endswith(".fits") for name in storage.walk(data_dir))

    def is_intact() -> bool:
        last = read_stage(job.folder, "download")
        return has_files(*table_paths) and bool(
            last and files_on_disk() >= last.counts.get("files_on_disk", 0)
        )

    # The number of the current interval is an input, so that the stage runs again in each new one.
    interval = time.time() // options.download_every_secs if options.download_every_secs else None
    user_tables = [content_hash(path) for path in (paths.events, paths.stars) if path not in table_paths]
    sections = job.sections(*READING_SECTIONS, "download", "paths")
    return Stage([sections, options.tables, user_tables, interval], is_intact, run)


def validate(job: Job) -> Stage:
    def run() -> Counts:
        result = exobeam.validate(config=job.settings)
        return {"rows": result.rows, "bad_rows": result.bad_rows}

    tables = [content_hash(path) for path in (job.settings.paths.events, job.settings.events.koi_table)]
    return Stage([job.sections(*READING_SECTIONS), tables], lambda: True, run)


def search(job: Job) -> Stage:
    stars = job.settings.paths.stars or job.settings.paths.events
    folder = job.path("search")

    def run() -> Counts:
        result = exobeam.search(
            overwrite=_written_by_exobeam(folder),
            output_dir=folder,
            stars=stars,
            config=job.settings,
            **job.pipeline_options,
        )
        if result.manifest is None:  # Beam's flags asked for the graph alone.
            return {}
        return _counts(result.manifest, result.counters) | {"detections": result.manifest.detections}

    sections = job.sections(*READING_SECTIONS, "processing", "search", "output")
    inputs = [input_hashes(stars, job.settings), job.plug_in_hashes()]
    return Stage([sections, inputs], lambda: is_intact_search(folder), run)


def prepare(job: Job) -> Stage:
    settings = job.settings
    events = settings.paths.events or job.search_events
    if events == job.search_events and not settings.sets and job.found_nothing():
        return Stage(["nothing found"], lambda: True, lambda: {"examples": 0})

    folder = job.path("dataset")
    datasets = [job.dataset, *(storage.join(folder, name) for name in settings.sets)]

    def run() -> Counts:
        result = exobeam.prepare(
            overwrite=_written_by_exobeam(folder),
            output_dir=folder,
            events=events,
            config=settings,
            **job.pipeline_options,
        )
        return _counts(result.manifest, result.counters) if result.manifest else {}

    settings_per_set = [settings_of_set(settings, name) for name in settings.sets] or [settings]
    inputs = [
        input_hashes(set_settings.paths.events or str(events), set_settings)
        for set_settings in settings_per_set
    ]
    ids = (*settings.split.train_ids, *settings.split.val_ids, *settings.split.test_ids)
    # An entry is either a star id or the path of a file of ids.
    id_files = [content_hash(storage.canonical(entry)) for entry in ids if not entry.isdecimal()]
    sections = job.sections(*READING_SECTIONS, "processing", "views", "split", "output", "sets", "injection")
    return Stage(
        [sections, inputs, id_files, job.plug_in_hashes()], lambda: all(map(is_intact_dataset, datasets)), run
    )


def _written_by_exobeam(folder: str) -> bool:
    """Whether an earlier run wrote to this folder.

    If one did, the folder may be overwritten: a damaged manifest or config does not mean that it is
    somebody else's.
    """
    work = WorkFolder.inside(folder)
    return bool(storage.list_folder(work.path).folders) or has_exobeam_config(folder)


def _counts(manifest: Manifest | SearchManifest, counters: Mapping[str, int]) -> Counts:
    """Return a pipeline's counts for its stage's status. On Dataflow, `counters` is empty."""
    work = {name: counters.get(name, 0) for name in ("stars_read", "stars_reused")} if counters else {}
    return manifest.counts.model_dump(exclude={"filtered"}) | work
