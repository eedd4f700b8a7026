"""`exobeam search`: a blind transit search over a list of stars."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.configs.manifest import MANIFEST, SearchManifest
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import ForEachStar, ReadLightCurves, ReadStars, SearchForTransits, WriteSearch
from exobeam.transforms.outputs.search import EVENTS
from exobeam.transforms.outputs.staged import WorkFolder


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
    """Search stars for transits, and write events.csv, single_transits.csv and stars.csv.

    `stars` is a list of ids or any table with a column of them; without it, every star under `data_dir` is
    searched. The other arguments are as for `prepare`.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = with_flags(config, flags)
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
