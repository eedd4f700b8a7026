"""`exobeam sequences`: one example for each star, holding its whole light curve."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.pipelines.running.dataset_result import DatasetResult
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
    """Write stars' whole light curves as sharded TFRecords, with one example for each star.

    Args:
        output_dir: the dataset's folder. An earlier dataset there is replaced only once this one is
            complete.
        stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
            default.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        skip_missing: leave out stars that have no files, instead of counting them as failed.
        overwrite: also replace files in `output_dir` that another command or another program wrote.
        workers: the number of local processes (one per core by default), or the most Dataflow workers.
        beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

    Returns:
        The dataset's folder and its manifest.

    Raises:
        InputError: the list of stars, the output folder or the settings cannot be used.
        IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
            gave a result.
        BusyError: another run is writing to the same output.
    """
    flags = {"paths.stars": stars, "paths.data_dir": data_dir, "events.skip_missing": skip_missing}
    settings = load_with_arguments(config, flags)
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
