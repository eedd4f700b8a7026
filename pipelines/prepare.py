"""`exobeam prepare`: one example for each event of a table."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.settings import COMBINED
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import DatasetResult
from exobeam.transforms.beam import (
    GenerateExamples,
    ProcessLightCurves,
    ReadLightCurves,
    ReadStars,
    WriteDataset,
)
from exobeam.transforms.jobs.outputs.staged import WorkFolder


def prepare(
    *,
    output_dir: storage.PathLike,
    events: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> DatasetResult:
    """Turn an event table and its stars' light curves into sharded TFRecords.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the dataset's folder. An earlier dataset there is replaced only once this one is
            complete.

    Returns:
        The dataset's folder and its manifest.

    Example:
        >>> result = exobeam.prepare(events="tces.csv", data_dir="kepler", output_dir="dataset")
        >>> result.manifest.counts.examples
    """
    flags = {"paths.events": events, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = load_with_arguments(config, flags)
    folder = storage.canonical(output_dir)
    launcher = Launcher("prepare", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(events=None if settings.sets else settings.paths.require("events"), config=settings)
            | launcher.for_each_star(ReadLightCurves(), ProcessLightCurves(), GenerateExamples())
            | WriteDataset(folder, overwrite=overwrite)
        )
    return DatasetResult.of(launcher, storage.join(folder, COMBINED) if settings.sets else folder)
