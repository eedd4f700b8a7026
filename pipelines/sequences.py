"""`exobeam sequences`: one example for each star, holding its whole light curve."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.pipelines.running.datasets import DatasetResult
from exobeam.pipelines.running.launcher import Launcher
from exobeam.transforms.beam import ForEachStar, GenerateSequences, ReadLightCurves, ReadStars, WriteDataset
from exobeam.transforms.outputs.staged import WorkFolder


def sequences(
    *,
    output_dir: storage.PathLike,
    stars: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    config: Config = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> DatasetResult:
    """Write the light curves of a list of `stars` as shards. Other arguments are as for `prepare`."""
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = with_flags(config, flags)
    folder = storage.canonical(output_dir)
    launcher = Launcher("sequences", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(stars=settings.paths.require("stars"), config=settings)
            | ForEachStar(
                ReadLightCurves(),
                GenerateSequences(),
                workers=launcher.workers,
                save_in=launcher.work.saved_results,
            )
            | WriteDataset(folder, overwrite=overwrite)
        )
    return DatasetResult.of(launcher, folder)
