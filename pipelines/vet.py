"""`exobeam vet` and `exobeam find`: a verdict, with its reasons, for each event of a table or a search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import MANIFEST, CandidatesManifest
from exobeam.pipelines.report import report
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import (
    FindCandidates,
    ForEachStar,
    ReadLightCurves,
    ReadStars,
    ScoreCandidates,
    VetEvents,
    WriteCandidates,
)
from exobeam.transforms.outputs.candidates import CANDIDATES
from exobeam.transforms.outputs.staged import WorkFolder
from exobeam.transforms.scoring.model import KEEP_EVERY_EVENT

# How many vetting sheets `find` draws if `report.sheets` is not set.
_FIND_SHEETS = 60
Tables = storage.PathLike | Sequence[storage.PathLike] | None


@dataclass(frozen=True)
class VettingResult:
    """The result of `vet` or `find`.

    Attributes:
        folder: the output folder.
        candidates: the path of candidates.csv, which has a row for every event, best first.
        manifest: the run's totals, such as the count of each verdict. It is None for a job that was
            submitted and not waited for.
        report: the path of the report.html that `find` writes. It is None for `vet`, and whenever
            `manifest` is None.
        counters: the pipeline's counters by name, such as `stars_read`. It is empty for a Dataflow job.
        job_id: the id of the Dataflow job; None on any other runner.
    """

    folder: str
    candidates: str
    manifest: CandidatesManifest | None
    report: str | None = None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


def vet(
    *,
    output_dir: storage.PathLike,
    events: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    known: Tables = None,
    stellar: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> VettingResult:
    """Recentre, fit, test and score every event of a table, and write candidates.csv.

    Args:
        output_dir: the folder for candidates.csv.
        events: the event table; the setting `paths.events` by default.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        known: one or more tables of signals that are already known (TOI, KOI, TCE or your own), against
            which events are matched; the setting `paths.known` by default.
        stellar: a table of the stars' radius, temperature and log g, which overrides the values from other
            sources; the setting `paths.stellar` by default.
        model_dir: the model that gives each event's score; the built-in model by default.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        skip_missing: leave out stars that have no files, instead of counting them as failed.
        overwrite: also replace files in `output_dir` that another command or another program wrote.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Returns:
        The path of candidates.csv and the run's totals.

    Raises:
        InputError: a table, the model, the output folder or the settings cannot be used.
        IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
            gave a result.
        BusyError: another run is writing to the same output.

    Example:
        >>> result = exobeam.vet(events="tces.csv", data_dir="kepler", output_dir="vetted")
        >>> result.manifest.verdicts
    """
    settings = _vetting_settings(
        config,
        known,
        {"paths.events": events, "paths.data_dir": data_dir, "paths.stellar": stellar},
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
            | ForEachStar(
                ReadLightCurves(centroids=True),
                VetEvents(model_dir=model_dir),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | ScoreCandidates()
            | WriteCandidates(folder, overwrite=overwrite)
        )
    return VettingResult(
        folder,
        storage.join(folder, CANDIDATES),
        _manifest_if_finished(launcher, folder),
        None,
        launcher.counters,
        launcher.job_id,
    )


def find(
    *,
    output_dir: storage.PathLike,
    data_dir: storage.PathLike | None = None,
    stars: storage.PathLike | None = None,
    known: Tables = None,
    stellar: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> VettingResult:
    """Search stars for transits, vet and score the detections, and write candidates.csv and report.html.

    Args:
        output_dir: the folder for the tables and the report.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
            default. With neither, every star under `data_dir` is searched.
        known: one or more tables of signals that are already known (TOI, KOI, TCE or your own), against
            which events are matched; the setting `paths.known` by default.
        stellar: a table of the stars' radius, temperature and log g, which overrides the values from other
            sources; the setting `paths.stellar` by default.
        model_dir: the model that gives each event's score; the built-in model by default.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        skip_missing: leave out stars that have no files, instead of counting them as failed.
        overwrite: also replace files in `output_dir` that another command or another program wrote.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Returns:
        The paths of candidates.csv and report.html, and the run's totals.

    Raises:
        InputError: a table, the model, the output folder or the settings cannot be used.
        IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
            gave a result.
        BusyError: another run is writing to the same output.

    Example:
        >>> result = exobeam.find(data_dir="tess", output_dir="found", known="toi.csv")
        >>> result.report
    """
    settings = _vetting_settings(
        config,
        known,
        {"paths.stars": stars, "paths.data_dir": data_dir, "paths.stellar": stellar},
        skip_missing,
    )
    folder = storage.canonical(output_dir)
    launcher = Launcher(
        "find", settings, WorkFolder.inside(folder), beam_args, workers, scores=settings.vetting.score
    )
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(config=settings, every_star=True, split=False)
            | ForEachStar(
                ReadLightCurves(centroids=True),
                FindCandidates(model_dir=model_dir),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | ScoreCandidates()
            | WriteCandidates(folder, overwrite=overwrite)
        )
    candidates = storage.join(folder, CANDIDATES)
    page = None
    if manifest := _manifest_if_finished(launcher, folder):
        if settings.report.sheets is None:
            settings = load_settings(settings, {"report.sheets": _FIND_SHEETS})
        page = report(
            output=storage.join(folder, "report.html"),
            candidates=candidates,
            config=settings.for_exobeam_tables(),
            workers=launcher.workers,
        ).output
    return VettingResult(folder, candidates, manifest, page, launcher.counters, launcher.job_id)


def _vetting_settings(config: Config, known: Tables, flags: dict[str, Any], skip_missing: bool) -> Settings:
    """Apply the arguments to the config, and switch off the sets, labels and splits that drop events."""
    tables = [known] if isinstance(known, str | os.PathLike) else known or ()
    flags |= {
        "paths.known": [storage.canonical(table) for table in tables] or None,
        "events.skip_missing": skip_missing,
    }
    return load_settings(load_with_arguments(config, flags).model_copy(update={"sets": {}}), KEEP_EVERY_EVENT)


def _manifest_if_finished(launcher: Launcher, folder: str) -> CandidatesManifest | None:
    path = storage.join(folder, MANIFEST)
    return CandidatesManifest.model_validate_json(storage.read_bytes(path)) if launcher.finished else None
