"""`exobeam vet` and `exobeam find`: a verdict, with its reasons, for each event of a table or a search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.loading import with_flags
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
from exobeam.transforms.scoring.model import EVERY_EVENT

_MOST_SHEETS_UNASKED = 60
Tables = storage.PathLike | Sequence[storage.PathLike] | None


@dataclass(frozen=True)
class VettingResult:
    """`manifest` has the totals.

    It is None for a job that was only submitted, which has no `report` either.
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
    """Recentre, fit and test every event of a table, and write candidates.csv.

    Args:
        known: one or more tables of signals that are known already: TOI, KOI, TCE or your own.
        stellar: a table of the stars' radius, temperature and log g.
        model_dir: the model that gives each event's score; the built-in one unless given.

    The other arguments are those of `prepare`.
    """
    settings = _settings(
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
        _manifest(launcher, folder),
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
    """Search the stars under `data_dir`, or only `stars`; vet and score what is found; write report.html.

    The other arguments are those of `vet`.
    """
    settings = _settings(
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
    candidates, page = storage.join(folder, CANDIDATES), None
    if manifest := _manifest(launcher, folder):
        if settings.report.sheets == Settings().report.sheets:
            settings = load_settings(settings, {"report.sheets": _MOST_SHEETS_UNASKED})
        page = report(
            output=storage.join(folder, "report.html"),
            candidates=candidates,
            config=settings.for_own_tables(),
            workers=launcher.workers,
        ).output
    return VettingResult(folder, candidates, manifest, page, launcher.counters, launcher.job_id)


def _settings(config: Config, known: Tables, flags: dict[str, Any], skip_missing: bool) -> Settings:
    tables = [known] if isinstance(known, str | os.PathLike) else known or ()
    flags |= {
        "paths.known": [storage.canonical(x) for x in tables] or None,
        "events.skip_missing": skip_missing,
    }
    return load_settings(with_flags(config, flags).model_copy(update={"sets": {}}), EVERY_EVENT)


def _manifest(launcher: Launcher, folder: str) -> CandidatesManifest | None:
    path = storage.join(folder, MANIFEST)
    return CandidatesManifest.model_validate_json(storage.read_bytes(path)) if launcher.finished else None
