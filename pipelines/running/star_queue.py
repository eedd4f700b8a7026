"""A local run's stars, shared between the pipeline and its helper processes.

Each takes one star at a time, so a slow star holds up only its own core. Beam's multi-process mode
deals the work out once, costs seconds to start, and listens on every interface.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from exobeam.errors import ExobeamError
from exobeam.pipelines.running.helper_process import Done, Helper, HelperDied
from exobeam.transforms.stars import StarSummary, StarTask
from exobeam.transforms.steps import Count, Step

_log = logging.getLogger(__name__)


class StarQueue:
    """Tasks by the name of their set. `advance` is called for each finished star."""

    def __init__(self, tasks: Mapping[str, Sequence[StarTask]], advance: Callable[[], None]) -> None:
        self._sizes = {name: len(own) for name, own in tasks.items()}
        self._waiting = {name: deque(own) for name, own in tasks.items()}
        self._finished: dict[str, deque[Done]] = {name: deque() for name in tasks}
        self._advance = advance
        self._changed = threading.Condition()
        self._error: BaseException | None = None

    def take(self, set_name: str, count: Count) -> Iterator[StarTask | StarSummary]:
        """For the pipeline, each star of a set once: its summary if a helper did it, else its task."""
        waiting, finished = self._waiting[set_name], self._finished[set_name]
        for _ in range(self._sizes[set_name]):
            with self._changed:
                self._changed.wait_for(lambda: self._error or finished or waiting)
                if self._error:
                    raise self._error
                item = finished.popleft() if finished else waiting.popleft()
            if isinstance(item, StarTask):
                yield item
                self._advance()  # The steps are fused to the caller, so the star is done by now.
            else:
                assert item.summary
                for name, amount in item.counters.items():
                    count(name, amount)
                yield item.summary

    @contextmanager
    def helped(self, processes: int, steps_by_set: Mapping[str, Sequence[Step]]) -> Iterator[None]:
        """Helpers take stars while the block runs. Once it ends, `take` raises."""
        helpers = [Helper(steps_by_set) for _ in range(processes)]
        threads = [threading.Thread(target=self._feed, args=(x, 4 * processes), daemon=True) for x in helpers]
        try:
            for thread in threads:
                thread.start()
            yield
        finally:
            self._fail(ExobeamError("the run was interrupted"))
            for helper in helpers:
                helper.stop()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _feed(self, helper: Helper, reserve: int) -> None:
        with closing(helper):
            try:
                helper.start()
            except (HelperDied, OSError) as error:
                if not helper.stopped:
                    _log.warning("Going on with one worker fewer: %s", error)
                return
            try:
                while self._top_up(helper, reserve):
                    set_name, done = helper.receive()
                    if done.error:
                        raise done.error
                    self._advance()
                    with self._changed:
                        self._finished[set_name].append(done)
                        self._changed.notify_all()
            except BaseException as error:  # Otherwise the pipeline would wait for that star for ever.
                self._fail(error)

    def _top_up(self, helper: Helper, reserve: int) -> bool:
        """Whether the helper has work.

        It gets a second star in advance, so as never to wait for this process's busy interpreter;
        but not one of the last `reserve`, which might then be stuck behind a slow one.
        """
        for name, waiting in self._waiting.items():
            while len(helper.sent) < 2:
                with self._changed:
                    if len(waiting) <= (reserve if helper.sent else 0):
                        break
                    task = waiting.popleft()
                helper.send(name, task)
        return bool(helper.sent)

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            self._error = self._error or error
            self._changed.notify_all()
