"""Runs a sequence of DoFns in local worker processes, from inside one DoFn.

Beam's own multi-process mode is not used because it divides the work only once, cannot show progress, and
listens on every network interface.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from multiprocessing.util import Finalize
from typing import Any

import apache_beam as beam
from apache_beam.metrics.cells import MetricCell
from apache_beam.metrics.execution import MetricsContainer, MetricUpdater
from apache_beam.pvalue import TaggedOutput
from apache_beam.runners.worker import statesampler
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.counters import CounterFactory
from apache_beam.utils.windowed_value import WindowedValue

from exobeam.process_pool import ProcessPool, WorkerDied
from exobeam.progress import progress
from exobeam.transforms.beam.star_step import FAILED, fail_star
from exobeam.transforms.jobs.elements import FailedStar, task_of

# One update of a Beam metric: its kind, its name and the value.
MetricUpdate = tuple[Any, Any, Any]


class PooledDoFn(beam.DoFn):
    """Takes each star through `dofns`, one after another, in a pool of worker processes.

    Each worker sets the DoFns up once, and tears them down when it exits. Each star is a bundle.

    Args:
        dofns: the DoFns.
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
            sequence = _DoFnSequence(self.dofns)
            self._cleanup.callback(sequence.teardown)  # It runs in this process if no worker will start.
            self._pool = ProcessPool(sequence, self.workers, items=self.total, reusable=self.reusable)
            self._cleanup.callback(self._pool.close)
        for result in self._receive(self._pool.put(star)):
            yield TaggedOutput(FAILED, result) if isinstance(result, FailedStar) else result

    def finish_bundle(self) -> Iterator[Any]:
        for result in self._receive(self._pool.drain() if self._pool else ()):
            windowed = GlobalWindows.windowed_value(result)
            yield TaggedOutput(FAILED, windowed) if isinstance(result, FailedStar) else windowed
        self._cleanup.close()
        self._pool = None

    def teardown(self) -> None:
        """Closes the pool without waiting for any star. Beam calls it after an error, Ctrl-C or SIGTERM."""
        self._cleanup.close()

    def display_data(self) -> dict[str, Any]:
        return {key: value for dofn in self.dofns for key, value in dofn.display_data().items()}

    def _receive(self, finished: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
        """Yields the outputs in the workers' replies, and repeats their updates of metrics here."""
        for star, reply in finished:
            self._advance_progress()
            if isinstance(reply, WorkerDied):
                reason = f"its process died with {reply.how}, also when it ran alone"
                yield fail_star(task_of(star), "worker", reason)
                continue
            outputs, updates = reply
            for kind, name, value in updates:
                MetricUpdater(kind, name)(value)
            yield from outputs


class _DoFnSequence:
    """Runs the DoFns on one star in a worker, and returns what came out with their updates of metrics."""

    def __init__(self, dofns: Sequence[beam.DoFn]) -> None:
        self.dofns = dofns
        self._finalizer: Finalize | None = None

    def __call__(self, star: Any) -> tuple[list[Any], list[MetricUpdate]]:
        # Beam's metrics report to the tracker of the current thread, and a worker process has none.
        metrics = _MetricRecorder("star")
        previous_tracker = statesampler.get_current_tracker()
        tracker = statesampler.StateSampler("", CounterFactory())
        statesampler.set_current_tracker(tracker)
        try:
            with tracker.scoped_state("star", "process", metrics_container=metrics):
                return self._run(star), metrics.updates
        except Exception:
            self.teardown()  # The error ends the job, which kills this worker.
            raise
        finally:
            statesampler.set_current_tracker(previous_tracker)

    def teardown(self) -> None:
        finalizer, self._finalizer = self._finalizer, None
        if finalizer:
            finalizer()

    def _run(self, star: Any) -> list[Any]:
        if self._finalizer is None:
            for dofn in self.dofns:
                dofn.setup()
            # This runs when the worker exits, or moves on to another job.
            self._finalizer = Finalize(self, _tear_down, [self.dofns], exitpriority=0)
        elements, failed = [star], []
        for dofn in self.dofns:
            if not elements:
                break
            dofn.start_bundle()
            outputs = [output for element in elements for output in dofn.process(element) or ()]
            outputs += dofn.finish_bundle() or ()
            failed += [_bare(output) for output in outputs if isinstance(output, TaggedOutput)]
            elements = [_bare(output) for output in outputs if not isinstance(output, TaggedOutput)]
        return elements + failed


def _tear_down(dofns: Sequence[beam.DoFn]) -> None:
    for dofn in dofns:
        dofn.teardown()


def _bare(output: Any) -> Any:
    """Returns a DoFn's output without its tag and its window."""
    return _bare(output.value) if isinstance(output, TaggedOutput | WindowedValue) else output


class _MetricRecorder(MetricsContainer):
    """Lists the updates of metrics of every kind. Unlike a distribution's totals, they can be repeated."""

    def __init__(self, step: str) -> None:
        super().__init__(step)
        self.updates: list[MetricUpdate] = []

    def get_metric_cell(self, key: Any) -> MetricCell:
        cell = _RecordingCell()
        cell.record = lambda value: self.updates.append((key.cell_type, key.metric_name, value))
        return cell


class _RecordingCell(MetricCell):
    record: Callable[[Any], None]

    def update(self, value: Any) -> None:
        self.record(value)
