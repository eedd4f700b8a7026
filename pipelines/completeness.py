"""`exobeam completeness`: measure which planets the search recovers, and its rate of false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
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
    """The result of `completeness`.

    Attributes:
        folder: the output folder.
        manifest: the totals of injected planets, recovered planets and false alarms. It is None for a job
            that was submitted and not waited for.
        counters: the pipeline's counters by name, such as `stars_read`. It is empty for a Dataflow job.
        job_id: the id of the Dataflow job; None on any other runner.
    """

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
    """Measure the search's completeness and false-alarm rate on a set of stars.

    Each star is searched once for each simulated planet that is injected into it, and once with its light
    curve inverted, where any detection is a false alarm. The settings `injection` and `completeness`
    describe the planets.

    Args:
        output_dir: the folder for injections.csv, completeness.csv, false_alarms.csv and stars.csv.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
            default. With neither, every star under `data_dir` is searched.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        skip_missing: leave out stars that have no files, instead of counting them as failed.
        overwrite: also replace files in `output_dir` that another command or another program wrote.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Returns:
        The output folder and the run's totals.

    Raises:
        InputError: the list of stars, the output folder or the settings cannot be used.
        IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
            gave a result.
        BusyError: another run is writing to the same output.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = load_with_arguments(config, flags)
    folder = storage.canonical(output_dir)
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
    manifest = None
    if launcher.finished:
        path = storage.join(folder, MANIFEST)
        manifest = CompletenessManifest.model_validate_json(storage.read_bytes(path))
    return CompletenessResult(folder, manifest, launcher.counters, launcher.job_id)
