"""One function over many items, in loky's worker processes.

loky opens no port and does not run the user's script again, so a script needs no `__main__` guard.
This module adds what a long job needs: little work in flight, the workers' log lines, the item that
killed a worker, and workers that end with their job.
"""

import gc
import importlib
import logging
import multiprocessing
import os
import pickle
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from logging.handlers import QueueHandler
from queue import SimpleQueue
from types import FunctionType
from typing import Any

import cloudpickle
import loky
from loky.process_executor import TerminatedWorkerError

from exobeam.errors import ExobeamError
from exobeam.user_code import is_importable

_log = logging.getLogger(__name__)
_ITEMS_IN_FLIGHT_PER_WORKER = 4
_IDLE_SECONDS = 60
# BLAS threads on top of the processes would only spin. loky would take one large item for a leak.
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# What every worker needs, and takes two seconds to import.
_PRELOADED = "exobeam.transforms.beam"
# Until a job is planned, nobody knows whether it has stars enough for more workers than this.
_MOST_STARTED_EARLY = 8
# Workers that wait for a job, by their number: those started early, or those of a notebook's last job.
_idle: dict[int, loky.ProcessPoolExecutor] = {}


@dataclass(frozen=True)
class WorkerDied:
    """Stands for the result of an item that killed its process, also when it was run alone."""

    how: str


Finished = Iterator[tuple[Any, Any]]


def start_early(workers: int | None) -> None:
    """Start the next pool's workers, so that they are ready by the time a command has planned its job.

    On Linux they are forked once Beam is imported, which spares each of them two seconds. That is safe only
    in a process that has started no thread, so this is for the command line alone.
    Elsewhere they do their imports while this process does its own.
    """
    workers = workers or loky.cpu_count()
    if 0 < workers <= _MOST_STARTED_EARLY and not _idle:
        with suppress(OSError):  # The pool will meet the same error, and report it.
            executor = _forked_executor(workers) if sys.platform == "linux" else _new_executor(workers)
            executor.submit(os.getpid)  # loky starts its workers with the first call.
            _idle[workers] = executor


class ProcessPool:
    """`put` and `drain` yield each item with its result, in the order in which they finish.

    One thread uses it, and any thread may `close` it. An error in `function` is raised here.

    Args:
        items: how many there will be, if that is known. No more workers than that are started.
        reusable: whether a later pool may take over the workers. It must not if they import a user's
            modules, which may be edited meanwhile.
    """

    def __init__(
        self, function: Callable[[Any], Any], workers: int, *, items: int | None = None, reusable: bool = True
    ) -> None:
        self._function, self._reusable = function, reusable
        self._workers = workers if workers in _idle else min(workers, items or workers)
        self._running: dict[Future[Any], Any] = {}
        self._executor: loky.ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._started = self._closed = self._busy = False
        # It may hold a large table, so it goes to each worker once, and not with every item.
        self._file = tempfile.NamedTemporaryFile(prefix="exobeam-")  # noqa: SIM115 (`close` closes it)
        log_level = logging.getLogger("exobeam").getEffectiveLevel()
        pickle.dump((dict(os.environ), os.getcwd(), sys.path, log_level), self._file)
        _Pickler(self._file).dump(function)
        self._file.flush()

    def put(self, item: Any) -> Finished:
        """Start an item, and wait for others to finish if too many are in flight."""
        self._busy = True
        if not self._started:
            self._start()
        if self._executor is None:
            self._check_open()
            yield item, self._function(item)
            return
        self._running[self._submit(_call, item)] = item
        while len(self._running) >= _ITEMS_IN_FLIGHT_PER_WORKER * self._workers:
            yield from self._collect()

    def drain(self) -> Finished:
        while self._running:
            yield from self._collect()
        self._busy = False

    def close(self) -> None:
        """Unless the pool was drained, its workers are killed, even in the middle of an item."""
        with self._lock:
            executor, self._executor, self._closed = self._executor, None, True
        if executor and (self._busy or not self._reusable):
            executor.shutdown(kill_workers=self._busy)
        elif executor:
            while _idle:
                _idle.popitem()[1].shutdown(wait=False)
            _idle[self._workers] = executor
        self._file.close()

    def _start(self) -> None:
        """Get workers that can load the function, so that no item is blamed for their failure to start."""
        self._started = True
        idle = _idle.pop(self._workers, None)
        try:
            with self._lock:
                self._check_open()
                self._executor = idle or _new_executor(self._workers)
            self._submit(_warm_up).result()
        except (TerminatedWorkerError, OSError) as error:
            self._check_open()
            self._executor = None
            if idle:
                self._start()
            else:
                _log.warning("Going on with one core, since no worker process starts: %s", _cause(error))

    def _submit(self, function: Callable[..., Any], *items: Any) -> Future[Any]:
        with self._lock:
            self._check_open()
            assert self._executor
            try:
                future: Future[Any] = self._executor.submit(function, self._file.name, *items)
            except TerminatedWorkerError as error:  # It died since the last look.
                future = Future()
                future.set_exception(error)
        return future

    def _collect(self) -> Finished:
        done, _ = wait(self._running, return_when=FIRST_COMPLETED)
        self._check_open()
        if any(map(_has_died, done)):
            done, _ = wait(self._running)
        finished = [(self._running.pop(future), future) for future in done]
        suspects = [item for item, future in finished if _has_died(future)]
        yield from ((item, _unwrap(future)) for item, future in finished if not _has_died(future))
        if suspects:
            _log.warning("A worker process died; trying what was under way again, one at a time.")
            self._start()
        # loky cannot say which item a dead worker had, and it ends the other workers too.
        for item in suspects:
            if self._executor is None:
                yield item, self._function(item)
            elif _has_died(future := self._submit(_call, item)):
                self._start()
                yield item, WorkerDied(_cause(future.exception()))
            else:
                self._check_open()
                yield item, _unwrap(future)

    def _check_open(self) -> None:
        if self._closed:
            raise ExobeamError("the run was stopped")


class _Pickler(cloudpickle.Pickler):
    """Sends the code itself, and not its name, for a module that the workers could not import."""

    def reducer_override(self, value: Any) -> Any:
        module = sys.modules.get(value.__module__) if isinstance(value, FunctionType | type) else None
        if module and module.__name__ != "__main__" and not is_importable(module):
            cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


def _new_executor(workers: int) -> loky.ProcessPoolExecutor:
    unset = {name: value for name, value in _WORKER_ENVIRONMENT.items() if name not in os.environ}
    return loky.ProcessPoolExecutor(
        workers, timeout=_IDLE_SECONDS, initializer=_set_up_worker, initargs=(os.getpid(),), env=unset
    )


def _forked_executor(workers: int) -> loky.ProcessPoolExecutor:
    importlib.import_module(_PRELOADED)
    # A worker that retired would be replaced by a later, unsafe fork, so these have no idle timeout.
    return loky.ProcessPoolExecutor(
        workers,
        context=multiprocessing.get_context("fork"),
        initializer=_set_up_worker,
        initargs=(os.getpid(),),
    )


def _has_died(future: Future[Any]) -> bool:
    return isinstance(future.exception(), TerminatedWorkerError)


def _cause(error: BaseException | None) -> str:
    exit_codes = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
    return exit_codes[1] if exit_codes else str(error).splitlines()[0]


def _unwrap(future: Future[Any]) -> Any:
    result, logged = future.result()
    for record in logged:
        if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)
    return result


# The rest runs in the workers.
_logged: SimpleQueue[logging.LogRecord] = SimpleQueue()


def _set_up_worker(parent: int) -> None:
    # Ctrl-C and a scheduler's SIGTERM reach the whole process group. The parent decides what stops.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    os.dup2(2, 1)  # A stray print must not land in the results on stdout.
    sys.stdout = sys.stderr
    logging.basicConfig(
        handlers=[QueueHandler(_logged)], format="%(message)s", level=logging.WARNING, force=True
    )
    gc.disable()  # Imports make millions of lasting objects, which are not worth sweeping.
    importlib.import_module(_PRELOADED)
    gc.freeze()
    gc.enable()
    # Freeing one large block tells glibc to keep that much memory. Otherwise it hands each star's
    # arrays back to the system and faults them in again, which costs up to a sixth of the time.
    bytes(30 * 2**20)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@lru_cache(maxsize=1)
def _load(path: str) -> Callable[[Any], Any]:
    """A pool's function. The parent's surroundings may have changed since this worker started."""
    with open(path, "rb") as file:
        environment, folder, sys.path[:], log_level = pickle.load(file)
        os.environ.update(environment)
        os.chdir(folder)
        function = pickle.load(file)
    logging.getLogger("exobeam").setLevel(log_level)
    _take_logged()  # What importing says has been said in the parent.
    return function


def _warm_up(path: str) -> None:
    _load(path)


def _call(path: str, item: Any) -> tuple[Any, list[logging.LogRecord]]:
    return _load(path)(item), _take_logged()


def _take_logged() -> list[logging.LogRecord]:
    return [_logged.get() for _ in range(_logged.qsize())]
