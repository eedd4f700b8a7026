"""`exobeam sequences`: one example for each star, holding its whole light curve."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.pipelines.running.launcher import Launcher
from exobeam.pipelines.running.results import DatasetResult
from exobeam.transforms.beam import GenerateSequences, ReadLightCurves, ReadStars, WriteDataset
from exobeam.transforms.jobs.outputs.staged import WorkFolder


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
    """Write stars' whole light curves as sharded TFRecords, with one example for each star.

    `help("exobeam.pipelines")` gives the shared arguments and errors.

    Args:
        output_dir: the dataset's folder. An earlier dataset there is replaced only once this one is
            complete.
        stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
            default. The table's column `label`, and its other columns, are stored in the examples.

    Returns:
        The dataset's folder and its manifest.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = load_with_arguments(config, flags)
    folder = storage.canonical(output_dir)
    launcher = Launcher("sequences", settings, WorkFolder.inside(folder), beam_args, workers)
    with launcher.pipeline() as pipeline:
        (
            pipeline
            | ReadStars(stars=settings.paths.require("stars"), config=settings)
            | launcher.for_each_star(ReadLightCurves(), GenerateSequences())
            | WriteDataset(folder, overwrite=overwrite)
        )
    return DatasetResult.of(launcher, folder)
