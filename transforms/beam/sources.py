"""The transforms that start a chain, from stars to read or from examples that were prepared before."""

import os
from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.pvalue import PBegin

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.configs.shard_sets import DataArgument, check_split, shard_sets
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage
from exobeam.transforms.beam.runners import JobPipeline, check_workers_see, runs_in_this_process
from exobeam.transforms.beam.shipping import Ship
from exobeam.transforms.beam.star_step import increment_counter
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.planning.catalogues import add_catalogues
from exobeam.transforms.jobs.planning.plan import plan_stars
from exobeam.transforms.jobs.planning.sets import plan_sets, settings_by_set
from exobeam.transforms.jobs.planning.star_columns import add_star_columns
from exobeam.transforms.jobs.scoring.rows import StoredExample
from exobeam.transforms.records.example import decode_example, spec_of
from exobeam.transforms.records.tfrecord import read_records

_TASKS_PER_BATCH = 500


class ReadStars(beam.PTransform):
    """Starts a chain with a `StarTask` for each star of an event table, or of a list of stars.

    The table is checked, the files are found and the splits are assigned while the pipeline is built, so
    a mistake is raised before any worker starts.

    Args:
        events: a table of events, for `GenerateExamples` or `VetEvents`. The default is `paths.events`.
        stars: instead of `events`, a list or table of stars, for steps that work on whole stars, such
            as `SearchForTransits`. The default is `paths.stars`, if the config names no events.
        data_dir: the folder of light curves, in any layout. The default is `paths.data_dir`.
        config: a preset's name, a file or `Settings`, which later steps inherit. None means the default
            settings.
        skip_missing: leave out stars without files instead of counting them as failed.
        split: whether to assign `stars` to splits, and keep their labels and other columns. A search needs
            neither, and `split.method=ids` would
            leave out the stars that it does not list.
        every_star: ignore any table of events and, unless there is a list of stars, take every star that
            has a file under `data_dir`. That also happens if no table or list is named at all.

    Returns:
        A PCollection of `StarTask`.

    Raises:
        InputError: both `events` and `stars` are given, the table or folder cannot be used, no row is
            left to work on, or the transform is not applied to the pipeline itself.
        SettingsError: `config` is not valid.

    Example:
        >>> tasks = pipeline | ReadStars(events="tces.csv", data_dir="kepler", config="astronet")
    """

    def __init__(
        self,
        *,
        events: storage.PathLike | None = None,
        stars: storage.PathLike | None = None,
        data_dir: storage.PathLike | None = None,
        config: Config = None,
        skip_missing: bool = False,
        split: bool = True,
        every_star: bool = False,
    ) -> None:
        super().__init__()
        if events and stars:
            raise InputError("ReadStars takes events or stars, not both")
        flags = {"paths.events": events, "paths.stars": stars, "paths.data_dir": data_dir}
        settings = load_with_arguments(config, flags | {"events.skip_missing": skip_missing})
        has_table = settings.paths.events or settings.sets
        self.has_events = bool(has_table) and not (stars or every_star)
        self.star_list = None if self.has_events else settings.paths.stars
        # The config's `sets` each name a table of events, so they do not apply to a list of stars.
        self.settings: Settings = settings if self.has_events else settings.model_copy(update={"sets": {}})
        self.split = split

    def expand(self, start: PBegin) -> beam.PCollection:
        _check_is_first(self.label, start)
        settings, pipeline = self.settings, start.pipeline
        check_workers_see(
            pipeline, *(set_settings.paths.data_dir for set_settings in settings_by_set(settings).values())
        )
        load_plug_ins(settings)
        if self.has_events:
            plans = plan_sets(settings)
        else:
            listed = read_star_list(self.star_list, settings) if self.star_list else None
            plans = {"": plan_stars(settings, listed, split=self.split)}
            if listed and self.split:
                add_star_columns(plans[""], listed)
        for plan in plans.values():
            add_catalogues(plan)
        planned = [task for plan in plans.values() for task in plan.tasks]
        size = max(_TASKS_PER_BATCH, len(planned) // 200)
        batches = (planned[first : first + size] for first in range(0, len(planned), size))
        scratch = pipeline.options.view_as(GoogleCloudOptions).temp_location
        if isinstance(pipeline, JobPipeline):
            scratch = pipeline.work.path
        tasks = start | "Batches" >> Ship(batches, scratch) | "Tasks" >> beam.FlatMap(_each_task)
        if not runs_in_this_process(pipeline):
            tasks |= "Spread over workers" >> beam.Reshuffle()
        return Lineage(StarTask, self.label, settings, plans).attach_to(tasks)

    def display_data(self) -> dict[str, str]:
        paths = self.settings.paths
        return {"input": self.star_list or paths.events or "", "data_dir": paths.data_dir or ""}


def _each_task(batch: Sequence[StarTask]) -> Iterator[StarTask]:
    yield from batch


class ReadExamples(beam.PTransform):
    """Starts a chain with a `StoredExample` for each record in TFRecord shards, exobeam's or another tool's.

    It counts `examples_read`.

    Args:
        data: one or more folders of shards.
        split: train, val or test. The default is all three.

    Returns:
        A PCollection of `StoredExample`.

    Raises:
        DatasetError: shards are missing, or do not match their manifest.
        InputError: `split` is unknown or has no records, or the transform is not applied to the pipeline
            itself.

    Example:
        >>> scores = pipeline | ReadExamples("dataset", split="test") | ScoreExamples("model")
    """

    def __init__(self, data: DataArgument, *, split: str | None = None) -> None:
        super().__init__()
        if split is not None:
            check_split(split)
        self.sets, self.split = tuple(shard_sets(data)), split

    def expand(self, start: PBegin) -> beam.PCollection:
        _check_is_first(self.label, start)
        check_workers_see(start.pipeline, *(shard_set.folder for shard_set in self.sets))
        splits = [self.split] if self.split else SPLITS
        for shard_set in self.sets:
            if shard_set.manifest:
                shard_set.checksum(splits)
        paths = [path for shard_set in self.sets for name in splits for path in shard_set.paths.get(name, ())]
        first = next(((record, path) for path in paths for record in read_records(path)), None)
        if first is None:
            raise InputError(f"{self.sets[0].folder} has no {self.split or 'example'} to score")
        features = {name: spec_of(values) for name, values in decode_example(*first).items()}
        examples = start | "Shards" >> beam.Create(paths) | "Read" >> beam.FlatMap(_read_shard)
        return Lineage(StoredExample, self.label, stored=self.sets, features=features).attach_to(examples)

    def display_data(self) -> dict[str, str]:
        return {"data": " ".join(shard_set.folder for shard_set in self.sets), "split": self.split or "all"}


def _read_shard(path: str) -> Iterator[StoredExample]:
    for index, record in enumerate(read_records(path)):
        increment_counter("examples_read")
        yield StoredExample(f"{os.path.basename(path)}:{index}", record)


def _check_is_first(step: str, start: object) -> None:
    if not isinstance(start, PBegin):
        raise InputError(f"{step} starts a chain: apply it to the pipeline itself")
