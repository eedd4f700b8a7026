"""Running a row of DoFns in local worker processes, from inside one DoFn.

Beam's own multi-process mode deals the work out once, cannot show progress, and listens on every
network interface.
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
from exobeam.transforms.beam.star_step import FAILED, fail
from exobeam.transforms.stars import FailedStar, task_of

# By a counter's namespace and name.
Counted = dict[tuple[str, str], int]


class PooledDoFn(beam.DoFn):
    """Gives what `dofns` would give one after another. `total` is the progress bar's length."""

    def __init__(
        self, dofns: Sequence[beam.DoFn], workers: int, total: int | None, *, reusable: bool
    ) -> None:
        self.dofns, self.workers, self.total, self.reusable = dofns, workers, total, reusable
        self._pool: ProcessPool | None = None
        self._open = ExitStack()

    def process(self, star: Any) -> Iterator[Any]:
        if self._pool is None:
            self._advance = self._open.enter_context(progress("Stars", self.total))
            self._pool = ProcessPool(
                _InARow(self.dofns), self.workers, items=self.total, reusable=self.reusable
            )
            self._open.callback(self._pool.close)
        for finished in self._pool.put(star):
            result = self._receive(*finished)
            yield TaggedOutput(FAILED, result) if isinstance(result, FailedStar) else result

    def finish_bundle(self) -> Iterator[Any]:
        for finished in self._pool.drain() if self._pool else ():
            windowed = GlobalWindows.windowed_value(self._receive(*finished))
            yield TaggedOutput(FAILED, windowed) if isinstance(windowed.value, FailedStar) else windowed
        self._open.close()
        self._pool = None

    def teardown(self) -> None:
        """The runner calls this at once after an error, Ctrl-C or SIGTERM, so no star is waited for."""
        self._open.close()

    def display_data(self) -> dict[str, Any]:
        return {key: value for dofn in self.dofns for key, value in dofn.display_data().items()}

    def _receive(self, star: Any, reply: tuple[Any, Counted] | WorkerDied) -> Any:
        self._advance()
        if isinstance(reply, WorkerDied):
            return fail(task_of(star), "worker", f"its process died with {reply.how}, also when it ran alone")
        result, counted = reply
        for (namespace, name), amount in counted.items():
            Metrics.counter(namespace, name).inc(amount)
        return result


class _InARow:
    """What a worker does with one star. It returns the last DoFn's output, and what they all counted."""

    def __init__(self, dofns: Sequence[beam.DoFn]) -> None:
        self.dofns = dofns
        self._is_set_up = False

    def __call__(self, element: Any) -> tuple[Any, Counted]:
        if not self._is_set_up:
            for dofn in self.dofns:
                dofn.setup()
            self._is_set_up = True
        # Beam's counters report to the tracker of the current thread, and a worker process has none.
        metrics, outer = MetricsContainer("star"), statesampler.get_current_tracker()
        statesampler.set_current_tracker(tracker := statesampler.StateSampler("", CounterFactory()))
        try:
            with tracker.scoped_state("star", "process", metrics_container=metrics):
                element = self._run(element)
        finally:
            statesampler.set_current_tracker(outer)
        counters = metrics.get_cumulative().counters
        return element, {(key.metric.namespace, key.metric.name): x for key, x in counters.items()}

    def _run(self, element: Any) -> Any:
        for dofn in self.dofns:
            (element,) = dofn.process(element)
            if isinstance(element, TaggedOutput):
                return element.value
        return element
