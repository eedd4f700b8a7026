"""The stages that make data: what each depends on, what it leaves, and how it runs."""

import time
from collections.abc import Mapping

import exobeam  # Its jobs load on first use, so a run with nothing to do needs no Beam.
from exobeam import storage
from exobeam.configs.loading import load_settings, settings_of_set
from exobeam.configs.manifest import Manifest, SearchManifest
from exobeam.configs.shard_sets import is_our_config
from exobeam.pipelines.batch.job import READING, Counts, Job, PartlyDone, Stage, content_hash, table_and_files
from exobeam.pipelines.batch.status import read_stage
from exobeam.pipelines.batch.wholeness import has_files, is_whole_dataset, is_whole_search
from exobeam.pipelines.download.http import FetchError
from exobeam.transforms.outputs.staged import WorkFolder


def download(job: Job) -> Stage:
    options, paths = job.settings.job, job.settings.paths
    data_dir = paths.require("data_dir")

    fetched = [storage.join(data_dir, f"{name}.csv") for name in options.tables]

    def run() -> Counts:
        # The tables and the light curves have different servers, so one's outage does not stop the other.
        outages, counts = [], {"tables": len(fetched)}
        if fetched:
            only_tables = load_settings(job.settings, {"paths.events": None, "paths.stars": None})
            try:
                exobeam.download(output_dir=data_dir, table=options.tables, config=only_tables)
            except FetchError as error:
                if not has_files(*fetched):
                    raise
                outages.append(error)
        try:
            result = exobeam.download(output_dir=data_dir, config=job.settings)
            counts |= {name: getattr(result, name) for name in ("stars", "downloaded", "already_there")}
        except FetchError as error:
            outages.append(error)
        if outages:
            raise PartlyDone(
                f"The later stages go on with what is on disk. {' Also: '.join(map(str, outages))}"
            )
        return counts | {"files_on_disk": files_on_disk()}

    def files_on_disk() -> int:
        return sum(name.endswith(".fits") for name in storage.walk(data_dir))

    def is_whole() -> bool:
        last = read_stage(job.folder, "download")
        return has_files(*fetched) and bool(last and files_on_disk() >= last.counts.get("files_on_disk", 0))

    period = time.time() // options.download_every_secs if options.download_every_secs else None
    own = [content_hash(path) for path in (paths.events, paths.stars) if path not in fetched]
    return Stage(
        [job.sections(*READING, "download", "paths"), options.tables, own, period],
        is_whole,
        run,
    )


def validate(job: Job) -> Stage:
    def run() -> Counts:
        result = exobeam.validate(config=job.settings)
        return {"rows": result.rows, "bad_rows": result.bad_rows}

    tables = [content_hash(path) for path in (job.settings.paths.events, job.settings.events.koi_table)]
    return Stage([job.sections(*READING), tables], lambda: True, run)


def search(job: Job) -> Stage:
    stars = job.settings.paths.stars or job.settings.paths.require("events")
    folder = job.path("search")

    def run() -> Counts:
        result = exobeam.search(
            overwrite=_is_ours(folder),
            output_dir=folder,
            stars=stars,
            config=job.settings,
            **job.pipeline_options,
        )
        if result.manifest is None:  # Beam's flags asked for the graph alone.
            return {}
        return _counts(result.manifest, result.counters) | {"detections": result.manifest.detections}

    sections = job.sections(*READING, "processing", "search", "output")
    inputs = [table_and_files(stars, job.settings), job.plug_in_source()]
    return Stage([sections, inputs], lambda: is_whole_search(folder), run)


def prepare(job: Job) -> Stage:
    settings, events = job.settings, job.settings.paths.events or job.found
    if events == job.found and not settings.sets and job.found_nothing():
        return Stage(["nothing found"], lambda: True, lambda: {"examples": 0})

    folder = job.path("dataset")
    datasets = [job.dataset, *(storage.join(folder, name) for name in settings.sets)]

    def run() -> Counts:
        result = exobeam.prepare(
            overwrite=_is_ours(folder),
            output_dir=folder,
            events=events,
            config=settings,
            **job.pipeline_options,
        )
        return _counts(result.manifest, result.counters) if result.manifest else {}

    sets = [settings_of_set(settings, name) for name in settings.sets] or [settings]
    inputs = [table_and_files(one.paths.events or str(events), one) for one in sets]
    ids = (*settings.split.train_ids, *settings.split.val_ids, *settings.split.test_ids)
    id_files = [content_hash(storage.canonical(entry)) for entry in ids if not entry.isdecimal()]
    sections = job.sections(*READING, "processing", "views", "split", "output", "sets", "injection")
    return Stage(
        [sections, inputs, id_files, job.plug_in_source()], lambda: all(map(is_whole_dataset, datasets)), run
    )


def _is_ours(folder: str) -> bool:
    """Whether an earlier night wrote here. Then a damaged manifest or config is no sign of another owner."""
    work = WorkFolder.inside(folder)
    return bool(storage.list_folder(work.path).folders) or is_our_config(folder)


def _counts(manifest: Manifest | SearchManifest, counters: Mapping[str, int]) -> Counts:
    """Dataflow's counters are not fetched."""
    work = {name: counters.get(name, 0) for name in ("stars_read", "stars_reused")} if counters else {}
    return manifest.counts.model_dump(exclude={"filtered"}) | work
