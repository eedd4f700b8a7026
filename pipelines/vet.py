"""`exobeam vet` and `exobeam find`: a verdict, with its reasons, for each event of a table or a search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import CandidatesManifest
from exobeam.pipelines.report import write_page
from exobeam.pipelines.report.candidates import candidates_section
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import PipelineResult
from exobeam.transforms.beam import (
    FindCandidates,
    MeasurePixels,
    ReadLightCurves,
    ReadStars,
    ScoreCandidates,
    VetEvents,
    WriteCandidates,
)
from exobeam.transforms.beam.lineage import lineage_of
from exobeam.transforms.beam.vetting import FindWithEvidence
from exobeam.transforms.jobs.outputs.candidates import CANDIDATES, CandidatesOutput
from exobeam.transforms.jobs.outputs.folders import REPORT
from exobeam.transforms.jobs.outputs.staged import WorkFolder
from exobeam.transforms.jobs.scoring.model import KEEP_EVERY_EVENT

Tables = storage.PathLike | Sequence[storage.PathLike] | None


@dataclass(frozen=True)
class VettingResult(PipelineResult):
    """The result of `vet` or `find`.

    Attributes:
        folder: the output folder.
        candidates: the path of candidates.csv, which has a row for every event, best first.
        manifest: the run's totals, such as the count of each verdict. It is None for a job that was
            submitted and not waited for.
        report: the path of the report.html that `find` writes. It is None for `vet`, and whenever
            `manifest` is None.
    """

    folder: str
    candidates: str
    manifest: CandidatesManifest | None
    report: str | None = None


def vet(
    *,
    output_dir: storage.PathLike,
    events: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    known: Tables = None,
    stellar: storage.PathLike | None = None,
    pixels: storage.PathLike | None = None,
    neighbours: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> VettingResult:
    """Recentre, fit, test and score every event of a table, and write candidates.csv.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the folder for candidates.csv.

    Returns:
        The path of candidates.csv and the run's totals.

    Example:
        >>> result = exobeam.vet(events="tces.csv", data_dir="kepler", output_dir="vetted")
        >>> result.manifest.verdicts
    """
    settings = _vetting_settings(
        config,
        known,
        {
            "paths.events": events,
            "paths.data_dir": data_dir,
            "paths.stellar": stellar,
            "paths.pixels": pixels,
            "paths.neighbours": neighbours,
        },
        skip_missing,
    )
    folder = storage.canonical(output_dir)
    launcher = Launcher(
        "vet", settings, WorkFolder.inside(folder), beam_args, workers, scores=settings.vetting.score
    )
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(events=settings.paths.require("events"), config=settings)
            | launcher.for_each_star(
                ReadLightCurves(centroids=True), VetEvents(model_dir=model_dir), MeasurePixels()
            )
            | ScoreCandidates()
            | WriteCandidates(folder, overwrite=overwrite)
        )
    candidates, manifest = storage.join(folder, CANDIDATES), launcher.manifest(CandidatesManifest, folder)
    return VettingResult(
        folder, candidates, manifest, None, counters=launcher.counters, job_id=launcher.job_id
    )


def find(
    *,
    output_dir: storage.PathLike,
    data_dir: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    known: Tables = None,
    stellar: storage.PathLike | None = None,
    pixels: storage.PathLike | None = None,
    neighbours: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> VettingResult:
    """Search stars for transits, vet and score the detections, and write candidates.csv and report.html.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the folder for the tables and the report.

    Returns:
        The paths of candidates.csv and report.html, and the run's totals.

    Example:
        >>> result = exobeam.find(data_dir="tess", output_dir="found", known="toi.csv")
        >>> result.report
    """
    settings = _vetting_settings(
        config,
        known,
        {
            "paths.stars": stars,
            "paths.data_dir": data_dir,
            "paths.stellar": stellar,
            "paths.pixels": pixels,
            "paths.neighbours": neighbours,
        },
        skip_missing,
    )
    folder = storage.canonical(output_dir)
    launcher = Launcher(
        "find", settings, WorkFolder.inside(folder), beam_args, workers, scores=settings.vetting.score
    )
    candidates, page = storage.join(folder, CANDIDATES), storage.join(folder, REPORT)

    def write_report() -> None:
        lineage = lineage_of(found, "find")
        assert lineage.saved
        saved = {task.star: lineage.saved.path_of(task) for task in lineage.tasks}
        section = candidates_section(candidates, None, settings.for_exobeam_tables(), launcher.workers, saved)
        write_page(page, {"candidates": section})

    with launcher.pipeline(then=write_report) as pipeline:
        search_and_vet = (FindCandidates if settings.report.sheets == 0 else FindWithEvidence)(
            model_dir=model_dir
        )
        found = (
            pipeline
            | ReadStars(config=settings, every_star=True, split=False)
            | launcher.for_each_star(ReadLightCurves(centroids=True), search_and_vet, MeasurePixels())
        )
        found | ScoreCandidates() | WriteCandidates(folder, overwrite=overwrite)
        (output,) = pipeline.outputs
        assert isinstance(output, CandidatesOutput)
        output.has_report = True
    manifest = launcher.manifest(CandidatesManifest, folder)
    return VettingResult(
        folder,
        candidates,
        manifest,
        page if manifest else None,
        counters=launcher.counters,
        job_id=launcher.job_id,
    )


def _vetting_settings(config: Config, known: Tables, flags: dict[str, Any], skip_missing: bool) -> Settings:
    """Apply the arguments to the config, and switch off the sets, labels and splits that drop events."""
    tables = [known] if isinstance(known, str | os.PathLike) else known or ()
    flags |= {
        "paths.known": [storage.canonical(table) for table in tables] or None,
        "events.skip_missing": skip_missing,
    }
    settings = load_with_arguments(config, flags).model_copy(update={"sets": {}})
    # Pixel files alone are enough to start from.
    return load_settings(
        settings, KEEP_EVERY_EVENT | {"paths.data_dir": settings.paths.data_dir or settings.paths.pixels}
    )
