"""Runs a sequence of DoFns in local worker processes, from inside one DoFn.

Beam's own multi-process mode is not used because it divides the work only once, cannot show progress, and
listens on every network interface.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.metrics.execution import MetricsContainer
from apache_beam.pvalue import TaggedOutput
from apache_beam.runners.worker import statesampler
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.counters import CounterFactory

from exobeam.process_pool import ProcessPool, WorkerDied
from exobeam.progress import progress
from exobeam.transforms.beam.star_step import FAILED, fail_star
from exobeam.transforms.stars import FailedStar, task_of

# The value of each Beam counter, by its namespace and name.
CounterValues = dict[tuple[str, str], int]


class PooledDoFn(beam.DoFn):
    """Takes each star through `dofns`, one after another, in a pool of worker processes.

    Args:
        dofns: the DoFns, each of which yields exactly one element for each input.
        workers: the number of processes.
        total: the number of stars, for the progress bar; None if it is unknown.
        reusable: whether the processes may be shared with other runs, which user code rules out.
    """

    def __init__(
        self, dofns: Sequence[beam.DoFn], workers: int, total: int | None, *, reusable: bool
    ) -> None:
        self.dofns, self.workers, self.total, self.reusable = dofns, workers, total, reusable
        self._pool: ProcessPool | None = None
        self._cleanup = ExitStack()

    def process(self, star: Any) -> Iterator[Any]:
        if self._pool is None:
            self._advance_progress = self._cleanup.enter_context(progress("Light curves", self.total))
            self._pool = ProcessPool(
                _DoFnSequence(self.dofns), self.workers, items=self.total, reusable=self.reusable
            )
            self._cleanup.callback(self._pool.close)
        for finished in self._pool.put(star):
            result = self._receive(*finished)
            yield TaggedOutput(FAILED, result) if isinstance(result, FailedStar) else result

    def finish_bundle(self) -> Iterator[Any]:
        for finished in self._pool.drain() if self._pool else ():
            windowed = GlobalWindows.windowed_value(self._receive(*finished))
            yield TaggedOutput(FAILED, windowed) if isinstance(windowed.value, FailedStar) else windowed
        self._cleanup.close()
        self._pool = None

    def teardown(self) -> None:
        """Closes the pool without waiting for any star. Beam calls it after an error, Ctrl-C or SIGTERM."""
        self._cleanup.close()

    def display_data(self) -> dict[str, Any]:
        return {key: value for dofn in self.dofns for key, value in dofn.display_data().items()}

    def _receive(self, star: Any, reply: tuple[Any, CounterValues] | WorkerDied) -> Any:
        """Returns the result in a worker's reply, and adds the worker's counters to this process's."""
        self._advance_progress()
        if isinstance(reply, WorkerDied):
            return fail_star(
                task_of(star), "worker", f"its process died with {reply.how}, also when it ran alone"
            )
        result, counter_values = reply
        for (namespace, name), amount in counter_values.items():
            Metrics.counter(namespace, name).inc(amount)
        return result


class _DoFnSequence:
    """Runs the DoFns on one star in a worker, and returns the last output and all their counters."""

    def __init__(self, dofns: Sequence[beam.DoFn]) -> None:
        self.dofns = dofns
        self._is_set_up = False

    def __call__(self, element: Any) -> tuple[Any, CounterValues]:
        if not self._is_set_up:
            for dofn in self.dofns:
                dofn.setup()
            self._is_set_up = True
        # Beam's counters report to the tracker of the current thread, and a worker process has none.
        metrics = MetricsContainer("star")
        previous_tracker = statesampler.get_current_tracker()
        tracker = statesampler.StateSampler("", CounterFactory())
        statesampler.set_current_tracker(tracker)
        try:
            with tracker.scoped_state("star", "process", metrics_container=metrics):
                element = self._run(element)
        finally:
            statesampler.set_current_tracker(previous_tracker)
        counters = metrics.get_cumulative().counters
        return element, {(key.metric.namespace, key.metric.name): value for key, value in counters.items()}

    def _run(self, element: Any) -> Any:
        for dofn in self.dofns:
            (element,) = dofn.process(element)
            if isinstance(element, TaggedOutput):
                return element.value  # The star failed, so the later DoFns are skipped.
        return element
