"""`exobeam search`: a blind transit search over a list of stars."""

from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import SearchManifest
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import PipelineResult
from exobeam.transforms.beam import ReadLightCurves, ReadStars, SearchForTransits, WriteSearch
from exobeam.transforms.jobs.outputs.search import EVENTS
from exobeam.transforms.jobs.outputs.staged import WorkFolder


@dataclass(frozen=True)
class SearchResult(PipelineResult):
    """The result of `search`.

    Attributes:
        folder: the output folder.
        events: the path of events.csv, the table of periodic signals that were detected.
        manifest: the totals of stars, detections and single transits. It is None for a job that was
            submitted and not waited for.
    """

    folder: str
    events: str
    manifest: SearchManifest | None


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

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the folder for the tables.

    Returns:
        The path of events.csv and the run's totals.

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
            | launcher.for_each_star(ReadLightCurves(), SearchForTransits())
            | WriteSearch(folder, overwrite=overwrite)
        )
    manifest = launcher.manifest(SearchManifest, folder)
    return SearchResult(
        folder, storage.join(folder, EVENTS), manifest, counters=launcher.counters, job_id=launcher.job_id
    )
