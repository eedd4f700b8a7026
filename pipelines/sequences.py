"""`exobeam sequences`: one example for each star, holding its whole light curve."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.pipelines.running.datasets import DatasetResult, make_dataset
from exobeam.pipelines.running.plan import plan_stars
from exobeam.pipelines.running.runner import Runner
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.examples import SEQUENCE_FEATURES
from exobeam.transforms.steps import sequence_steps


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
    runner = Runner("sequences", settings, beam_args, workers)
    runner.check_paths([folder, settings.paths.data_dir])
    plan = plan_stars(settings, read_star_list(settings.paths.require("stars"), settings))
    plan.features = SEQUENCE_FEATURES
    return make_dataset(
        "sequences", runner, settings, {"": plan}, sequence_steps, folder, overwrite=overwrite
    )
