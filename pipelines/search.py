"""`exobeam search`: a blind transit search over a list of stars."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import MANIFEST, SearchManifest
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import ForEachStar, ReadLightCurves, ReadStars, SearchForTransits, WriteSearch
from exobeam.transforms.outputs.search import EVENTS
from exobeam.transforms.outputs.staged import WorkFolder


@dataclass(frozen=True)
class SearchResult:
    """The result of `search`.

    Attributes:
        folder: the output folder.
        events: the path of events.csv, the table of periodic signals that were detected.
        manifest: the totals of stars, detections and single transits. It is None for a job that was
            submitted and not waited for.
        counters: the pipeline's counters by name, such as `stars_read`. It is empty for a Dataflow job.
        job_id: the id of the Dataflow job; None on any other runner.
    """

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
    """Search stars for transits, and write events.csv, single_transits.csv and stars.csv.

    Args:
        output_dir: the folder for the tables.
        stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
            default. With neither, every star under `data_dir` is searched.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        skip_missing: leave out stars that have no files, instead of counting them as failed.
        overwrite: also replace files in `output_dir` that another command or another program wrote.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Returns:
        The path of events.csv and the run's totals.

    Raises:
        InputError: the list of stars, the output folder or the settings cannot be used.
        IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
            gave a result.
        BusyError: another run is writing to the same output.

    Example:
        >>> result = exobeam.search(data_dir="tess", output_dir="search")
        >>> exobeam.vet(events=result.events, data_dir="tess", output_dir="vetted")
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = load_with_arguments(config, flags)
    folder = storage.canonical(output_dir)
    launcher = Launcher("search", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(config=settings, every_star=True, split=False)
            | ForEachStar(
                ReadLightCurves(),
                SearchForTransits(),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | WriteSearch(folder, overwrite=overwrite)
        )
    manifest = None
    if launcher.finished:
        manifest = SearchManifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    return SearchResult(folder, storage.join(folder, EVENTS), manifest, launcher.counters, launcher.job_id)
