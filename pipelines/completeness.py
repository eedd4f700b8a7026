"""`exobeam completeness`: what the search finds and misses on these stars, and how often it is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.configs.manifest import MANIFEST, CompletenessManifest
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import (
    ForEachStar,
    MeasureCompleteness,
    ReadLightCurves,
    ReadStars,
    WriteCompleteness,
)
from exobeam.transforms.outputs.staged import WorkFolder


@dataclass(frozen=True)
class CompletenessResult:
    """`manifest` has the totals. It is None for a job that was only submitted."""

    folder: str
    manifest: CompletenessManifest | None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


def completeness(
    *,
    output_dir: storage.PathLike,
    data_dir: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> CompletenessResult:
    """Search each star with simulated planets in it, one at a time, and once inverted.

    The arguments are those of `search`. The settings `injection` and `completeness` describe the planets.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings, folder = with_flags(config, flags), storage.canonical(output_dir)
    launcher = Launcher("completeness", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(config=settings, every_star=True, split=False)
            | ForEachStar(
                ReadLightCurves(),
                MeasureCompleteness(),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | WriteCompleteness(folder, overwrite=overwrite)
        )
    path = storage.join(folder, MANIFEST)
    manifest = (
        CompletenessManifest.model_validate_json(storage.read_bytes(path)) if launcher.finished else None
    )
    return CompletenessResult(folder, manifest, launcher.counters, launcher.job_id)
