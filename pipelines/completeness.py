"""`exobeam completeness`: measure which planets `find` would recover, and how reliable its candidates are."""

from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import CompletenessManifest
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import PipelineResult
from exobeam.transforms.beam import (
    MeasureCompleteness,
    ReadLightCurves,
    ReadStars,
    ScoreCandidates,
    WriteCompleteness,
)
from exobeam.transforms.jobs.outputs.staged import WorkFolder


@dataclass(frozen=True)
class CompletenessResult(PipelineResult):
    """The result of `completeness`.

    Attributes:
        folder: the output folder.
        manifest: the totals of planets injected, recovered and passed, and the reliability. It is None for a
            job that was submitted and not waited for.
    """

    folder: str
    manifest: CompletenessManifest | None


def completeness(
    *,
    output_dir: storage.PathLike,
    data_dir: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    stellar: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> CompletenessResult:
    """Measure the completeness and the reliability of the search and of vetting on a set of stars.

    Each star is searched once for each simulated planet that is injected into it, and once with its light
    curve inverted, where any detection is a false alarm. Every detection is vetted and scored. The settings
    `injection` and `completeness` describe the planets.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the folder for completeness.csv and the tables behind it.

    Returns:
        The output folder and the run's totals.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "paths.stellar": stellar}
    settings = load_with_arguments(config, flags | {"events.skip_missing": skip_missing})
    folder = storage.canonical(output_dir)
    launcher = Launcher(
        "completeness", settings, WorkFolder.inside(folder), beam_args, workers, scores=settings.vetting.score
    )
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(config=settings, every_star=True, split=False)
            | launcher.for_each_star(
                ReadLightCurves(centroids=True), MeasureCompleteness(model_dir=model_dir)
            )
            | ScoreCandidates()
            | WriteCompleteness(folder, overwrite=overwrite)
        )
    manifest = launcher.manifest(CompletenessManifest, folder)
    return CompletenessResult(folder, manifest, counters=launcher.counters, job_id=launcher.job_id)
