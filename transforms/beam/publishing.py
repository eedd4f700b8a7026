"""A pipeline's last steps: publish its output once everything else is done, and tidy up."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from exobeam.errors import IncompleteDatasetError
from exobeam.transforms.beam.runners import JobPipeline, check_workers_see, runs_in_this_process
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder

# The output's verdict, its work folder, and the saved results to keep there.
_Published = tuple[str, WorkFolder, frozenset[str] | None]


class Publish(beam.PTransform):
    """Hands every element of some PCollections to a `StagedOutput`, which is begun as the step is built."""

    def __init__(self, output: StagedOutput) -> None:
        super().__init__()
        self.output = output

    def expand(self, collections: Any) -> beam.PCollection:
        output, pipeline = self.output, collections[0].pipeline
        check_workers_see(pipeline, output.work.path)
        is_job = isinstance(pipeline, JobPipeline)
        if is_job:
            pipeline.begin(output)
        else:
            # Nothing tells us when a user's pipeline ends. A later run clears this one's staging instead.
            with output.lock():
                output.begin()
        # The marker makes sure that there is a group to publish, even if every star was dropped.
        marker = pipeline | "Marker" >> beam.Create([None], reshuffle=False)
        keyed = [x | f"Key {at}" >> beam.Map(_with_key) for at, x in enumerate((marker, *collections))]
        return (
            keyed
            | beam.Flatten()
            | "Wait for all" >> beam.GroupByKey()
            | "Move into place" >> beam.ParDo(_PublishDoFn(output.staging))
            # Past a shuffle, a retry cannot publish again from a folder that has been tidied.
            | "Checkpoint" >> beam.Reshuffle()
            # A cluster must see the job fail. In this process, the launcher says it without Beam's traceback.
            | "Tidy" >> beam.Map(_tidy, raises=not (is_job and runs_in_this_process(pipeline)))
        )


def _with_key(element: Any) -> tuple[int, Any]:
    return 0, element


class _PublishDoFn(beam.DoFn):
    def __init__(self, staging: str) -> None:
        self.staging = staging

    def setup(self) -> None:
        self._moving = threading.Lock()

    def process(self, group: tuple[int, Iterable[Any]]) -> Iterator[Any]:
        output = StagedOutput.find(self.staging)
        with self._moving:
            verdict = output.finish(item for item in group[1] if item is not None)
        yield verdict, output.work, output.keep

    def teardown(self) -> None:
        """After Ctrl-C or SIGTERM, let the files finish moving: the earlier output is already gone."""
        with self._moving:
            pass


def _tidy(published: _Published, raises: bool) -> None:
    verdict, work, keep = published
    if not verdict:
        work.tidy(keep)
    elif raises:
        raise IncompleteDatasetError(verdict)
