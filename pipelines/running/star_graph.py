"""The Beam graph of a job over stars: a source of tasks, the steps, and the job's own outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from exobeam.pipelines.running.star_queue import StarQueue
from exobeam.pipelines.running.work_folder import stage, staged
from exobeam.transforms.beam.steps import DoEachStar, count
from exobeam.transforms.stars import StarSummary, StarTask
from exobeam.transforms.steps import Step

_TASKS_PER_FILE = 500

# From a set's name to the transform that yields its stars.
Source = Callable[[str], beam.PTransform]
# Takes each set's collection of `StarSummary`s.
WriteOutputs = Callable[[dict[str, beam.PCollection]], Any]


def star_graph(
    source: Source, steps_by_set: Mapping[str, Sequence[Step]], write: WriteOutputs
) -> Callable[[beam.Pipeline], None]:
    def build(pipeline: beam.Pipeline) -> None:
        summaries = {}
        for name, steps in steps_by_set.items():
            tasks = pipeline | f"Tasks {name}".strip() >> source(name)
            summaries[name] = tasks | f"Stars {name}".strip() >> DoEachStar(steps)
        write(summaries)

    return build


def from_queue(queue: StarQueue) -> Source:
    """For a run in this process. The caller keeps `queue` alive."""
    handle = Shared()
    handle.acquire(lambda: queue)
    return lambda name: beam.Impulse() | "Take" >> beam.FlatMap(_take, handle, name)


def _take(_: bytes, handle: Shared, set_name: str) -> Iterator[StarTask | StarSummary]:
    queue: StarQueue = handle.acquire(_not_in_this_process)
    return queue.take(set_name, count)


def _not_in_this_process() -> StarQueue:
    raise RuntimeError("a local run's tasks were asked for in another process")


def from_staged_tasks(tasks_by_set: Mapping[str, Sequence[StarTask]], staging: str) -> Source:
    """Remote workers read their tasks from files, which keeps the graph small however many there are."""

    def source(set_name: str) -> beam.PTransform:
        tasks = tasks_by_set[set_name]
        size = max(_TASKS_PER_FILE, len(tasks) // 200)
        starts = {f"tasks-{set_name}-{start:08d}": start for start in range(0, len(tasks), size)}
        for name, start in starts.items():
            stage(staging, name, tasks[start : start + size])
        return beam.Create(list(starts)) | "Load" >> beam.FlatMap(_load_tasks, staging) | beam.Reshuffle()

    return source


def _load_tasks(name: str, staging: str) -> list[StarTask]:
    return list(staged(staging, name))
