"""`exobeam prepare`: one example for each event of a table."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.configs.settings import COMBINED
from exobeam.pipelines.running.datasets import DatasetResult
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import (
    ForEachStar,
    GenerateExamples,
    ProcessLightCurves,
    ReadLightCurves,
    ReadStars,
    WriteDataset,
)
from exobeam.transforms.outputs.staged import WorkFolder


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

    Args:
        output_dir: where the dataset goes. An earlier one there is replaced once this one is whole.
        events: the event table; `paths.events` unless given.
        data_dir: the light curves, in any layout; `paths.data_dir` unless given.
        config: a preset's name, a config file, or `Settings`.
        skip_missing: leave out stars without files instead of counting them as failed.
        overwrite: also replace shards that exobeam did not write.
        workers: cores to use, or the most Dataflow workers; all cores unless given.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Raises:
        InputError: the table or the settings cannot be used.
        IncompleteDatasetError: too many stars failed.
    """
    flags = {"paths.events": events, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = with_flags(config, flags)
    folder = storage.canonical(output_dir)
    launcher = Launcher("prepare", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(events=None if settings.sets else settings.paths.require("events"), config=settings)
            | ForEachStar(
                ReadLightCurves(),
                ProcessLightCurves(),
                GenerateExamples(),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | WriteDataset(folder, overwrite=overwrite)
        )
    return DatasetResult.of(launcher, storage.join(folder, COMBINED) if settings.sets else folder)
