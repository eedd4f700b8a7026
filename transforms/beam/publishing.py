"""A pipeline's last steps: publish its output once everything else is done, and tidy up."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from exobeam.errors import IncompleteDatasetError
from exobeam.transforms.beam.runners import JobPipeline, check_workers_see, runs_in_this_process
from exobeam.transforms.beam.shipping import Ship
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder

# Why the output is incomplete (empty if it is complete), its work folder, and the saved results to keep.
_Published = tuple[str, WorkFolder, frozenset[str] | None]


class Publish(beam.PTransform):
    """Gathers every element of a tuple of PCollections, and gives them to a `StagedOutput` to publish.

    The output's destination is checked while the pipeline is built, and claimed only once it runs.
    """

    def __init__(self, output: StagedOutput) -> None:
        super().__init__()
        self.output = output

    def expand(self, collections: Any) -> beam.PCollection:
        output, pipeline = self.output, collections[0].pipeline
        check_workers_see(pipeline, output.work.path)
        # The marker makes sure that there is a group to publish, even if every star was dropped.
        if is_job := isinstance(pipeline, JobPipeline):
            pipeline.outputs.append(output)
            marker = pipeline | "Marker" >> beam.Create([None], reshuffle=False)
        else:
            output.check()
            marker = pipeline | "Output" >> Ship([output], output.staging) | "Begin" >> beam.Map(_begin)
        keyed = [
            collection | f"Key {index}" >> beam.Map(_with_key)
            for index, collection in enumerate((marker, *collections))
        ]
        return (
            keyed
            | beam.Flatten()
            | "Wait for all" >> beam.GroupByKey()
            | "Move into place" >> beam.ParDo(_PublishDoFn(output.staging))
            # This shuffle keeps a retry of "Tidy" from publishing again out of a half-removed folder.
            | "Checkpoint" >> beam.Reshuffle()
            # On a cluster, an incomplete output must fail the job. When one of exobeam's jobs runs in this
            # process, its launcher raises the error instead, without Beam's traceback.
            | "Tidy"
            >> beam.Map(
                _tidy,
                raises=not (is_job and runs_in_this_process(pipeline)),
                keeps_work=is_job and pipeline.keeps_work,
            )
        )


def _begin(output: StagedOutput) -> None:
    # Nothing tells us when a user's own pipeline ends, so the lock cannot be held until then. Instead, a
    # later run takes over by clearing this run's staging folder.
    with output.lock():
        output.begin()


def _with_key(element: Any) -> tuple[int, Any]:
    return 0, element


class _PublishDoFn(beam.DoFn):
    def __init__(self, staging: str) -> None:
        self.staging = staging

    def setup(self) -> None:
        self._publishing = threading.Lock()

    def process(self, group: tuple[int, Iterable[Any]]) -> Iterator[Any]:
        _, items = group
        output = StagedOutput.load(self.staging)
        with self._publishing:
            shortfall = output.finish(item for item in items if item is not None)
        yield shortfall, output.work, output.keep

    def teardown(self) -> None:
        """Waits for the files to finish moving after Ctrl-C or SIGTERM, since the earlier output is gone."""
        with self._publishing:
            pass


def _tidy(published: _Published, raises: bool, keeps_work: bool) -> None:
    """Tidies the work folder of a complete output. An incomplete one's is kept for the next run."""
    shortfall, work, keep = published
    if shortfall and raises:
        raise IncompleteDatasetError(shortfall)
    if not (shortfall or keeps_work):
        work.tidy(keep)
