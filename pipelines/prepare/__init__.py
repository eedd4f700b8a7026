"""`exobeam prepare`: one example for each event of a table."""

from collections.abc import Sequence

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import settings_of_set, with_flags
from exobeam.pipelines.prepare.events import plan_events
from exobeam.pipelines.prepare.injections import plan_injections, truth_csv
from exobeam.pipelines.prepare.sets import harmonise
from exobeam.pipelines.running.datasets import DatasetResult, make_dataset
from exobeam.pipelines.running.runner import Runner
from exobeam.transforms.steps import example_steps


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
    by_set = {name: settings_of_set(settings, name) for name in settings.sets} or {"": settings}
    runner = Runner("prepare", settings, beam_args, workers)
    runner.check_paths([folder, *(own.paths.data_dir for own in by_set.values())])
    plans = {
        name: plan_injections(own) if own.injection.per_star else plan_events(own)
        for name, own in by_set.items()
    }
    truths = {
        name: {"injections.csv": truth_csv(x)} for name, x in plans.items() if x.settings.injection.per_star
    }
    if settings.sets:
        harmonise(plans)
    return make_dataset(
        "events", runner, settings, plans, example_steps, folder, overwrite=overwrite, extra_files=truths
    )
