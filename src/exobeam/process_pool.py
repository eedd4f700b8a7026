"""Applies one function to many items in loky's worker processes.

loky opens no port and does not run the user's script again, so a script needs no `__main__` guard. This
module adds what a long job needs. It limits the number of items in flight, forwards the workers' log records,
finds out which item killed a worker, and makes the workers exit when their parent does.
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

from exobeam import storage
from exobeam.errors import ExobeamError
from exobeam.user_code import is_importable

_log = logging.getLogger(__name__)
_ITEMS_IN_FLIGHT_PER_WORKER = 4
_IDLE_SECONDS = 60
# The processes already use every core, so BLAS threads would only spin. And loky would mistake the memory
# of one large item for a leak, and replace the worker.
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# Every worker needs this module, which takes two seconds to import.
_PRELOADED_MODULE = "exobeam.transforms.beam"
# A larger pool is not started early, because the job may turn out to have too few stars for it.
_MAX_WORKERS_STARTED_EARLY = 8
# Executors that wait for a job, by their number of workers: started early, or left by a notebook's last job.
_idle_executors: dict[int, loky.ProcessPoolExecutor] = {}


@dataclass(frozen=True)
class WorkerDied:
    """Takes the place of the result of an item that killed its worker, even when it was retried alone.

    Attributes:
        how: the worker's exit code or signal, as loky reports it.
    """

    how: str


ItemsWithResults = Iterator[tuple[Any, Any]]


def start_early(workers: int | None) -> None:
    """Starts the next pool's workers, so that they are ready by the time a command has planned its job.

    On Linux they are forked after Beam is imported, which saves each of them two seconds. Forking is safe
    only in a process that has started no thread, so only the command line may call this. On other systems the
    workers do their imports while this process does its own.
    """
    workers = workers or loky.cpu_count()
    if 0 < workers <= _MAX_WORKERS_STARTED_EARLY and not _idle_executors:
        with suppress(OSError):  # The pool will meet the same error, and report it.
            executor = _forked_executor(workers) if sys.platform == "linux" else _new_executor(workers)
            executor.submit(os.getpid)  # loky starts its workers with the first call.
            _idle_executors[workers] = executor


class ProcessPool:
    """Runs `function` on items in worker processes.

    `put` and `drain` yield pairs of an item and its result, in the order in which they finish. An error in
    `function` is raised in the caller. Only one thread may use the pool, but any thread may `close` it.

    Args:
        function: takes one item and returns its result.
        workers: the number of worker processes.
        items: how many items there will be, if that is known. No more workers than that are started.
        reusable: whether a later pool may take over the workers. It must be false if they import a user's
            modules, which may be edited between two jobs.
    """

    def __init__(
        self, function: Callable[[Any], Any], workers: int, *, items: int | None = None, reusable: bool = True
    ) -> None:
        self._function, self._reusable = function, reusable
        self._workers = workers if workers in _idle_executors else min(workers, items or workers)
        self._running: dict[Future[Any], Any] = {}
        self._executor: loky.ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._started = self._closed = self._has_unfinished_work = False
        # The function may hold a large table, so each worker reads it once from a file, not with every item.
        log_level = logging.getLogger("exobeam").getEffectiveLevel()
        with storage.writing(storage.TEMPORARY_FILE):
            self._function_file = tempfile.NamedTemporaryFile(prefix="exobeam-")  # noqa: SIM115 (see `close`)
            with open(self._function_file.name, "wb") as file:
                pickle.dump((dict(os.environ), os.getcwd(), sys.path, log_level), file)
                _Pickler(file).dump(function)

    def put(self, item: Any) -> ItemsWithResults:
        """Submits an item. While too many are in flight, waits for some to finish and yields them."""
        self._has_unfinished_work = True
        if not self._started:
            self._start()
        if self._executor is None:  # No worker would start, so the item runs in this process.
            self._check_open()
            yield item, self._function(item)
            return
        self._running[self._submit(_call, item)] = item
        while len(self._running) >= _ITEMS_IN_FLIGHT_PER_WORKER * self._workers:
            yield from self._collect()

    def drain(self) -> ItemsWithResults:
        """Waits for all the items in flight, and yields them."""
        while self._running:
            yield from self._collect()
        self._has_unfinished_work = False

    def close(self) -> None:
        """Ends the workers, or keeps them for the next pool if they are reusable.

        Unless the pool was drained, the workers are killed, even in the middle of an item.
        """
        with self._lock:
            executor, self._executor, self._closed = self._executor, None, True
        if executor and (self._has_unfinished_work or not self._reusable):
            executor.shutdown(kill_workers=self._has_unfinished_work)
        elif executor:
            while _idle_executors:
                _idle_executors.popitem()[1].shutdown(wait=False)
            _idle_executors[self._workers] = executor
        self._function_file.close()

    def _start(self) -> None:
        """Gets new or idle workers, or falls back to this process if none will start.

        A worker must first load the function, so that no item is blamed for its failure to start.
        """
        self._started = True
        idle = _idle_executors.pop(self._workers, None)
        try:
            with self._lock:
                self._check_open()
                self._executor = idle or _new_executor(self._workers)
            self._submit(_warm_up).result()
        except (TerminatedWorkerError, OSError) as error:
            self._check_open()
            self._executor = None
            if idle:  # The idle workers have died while they waited, so try new ones.
                self._start()
            else:
                _log.warning(
                    "Going on with one core, since no worker process starts: %s", _describe_failure(error)
                )

    def _submit(self, function: Callable[..., Any], *items: Any) -> Future[Any]:
        with self._lock:
            self._check_open()
            assert self._executor
            try:
                future: Future[Any] = self._executor.submit(function, self._function_file.name, *items)
            except TerminatedWorkerError as error:  # A worker has died since the last `_collect`.
                future = Future()
                future.set_exception(error)
        return future

    def _collect(self) -> ItemsWithResults:
        """Waits for at least one item, and yields those that have finished. Retries any whose worker died."""
        done, _ = wait(self._running, return_when=FIRST_COMPLETED)
        self._check_open()
        if any(map(_worker_died, done)):
            done, _ = wait(self._running)
        finished = [(self._running.pop(future), future) for future in done]
        suspects = [item for item, future in finished if _worker_died(future)]
        for item, future in finished:
            if not _worker_died(future):
                yield item, _result_with_logs_replayed(future)
        if suspects:
            _log.warning("A worker process died; trying what was under way again, one at a time.")
            self._start()
        # loky cannot say which item a dead worker had, and it ends the other workers too. So every item
        # that was in flight is a suspect.
        for item in suspects:
            yield item, self._retry_alone(item)

    def _retry_alone(self, item: Any) -> Any:
        """Returns the item's result, or `WorkerDied` if it kills its worker again."""
        if self._executor is None:
            return self._function(item)
        future = self._submit(_call, item)
        if _worker_died(future):
            self._start()
            return WorkerDied(_describe_failure(future.exception()))
        self._check_open()
        return _result_with_logs_replayed(future)

    def _check_open(self) -> None:
        if self._closed:
            raise ExobeamError("the run was stopped")


class _Pickler(cloudpickle.Pickler):
    """Pickles functions and classes by value, not by name, if the workers could not import their module."""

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
    importlib.import_module(_PRELOADED_MODULE)
    # There is no idle timeout: a worker that timed out would be replaced by a later fork, which is unsafe.
    return loky.ProcessPoolExecutor(
        workers,
        context=multiprocessing.get_context("fork"),
        initializer=_set_up_worker,
        initargs=(os.getpid(),),
    )


def _worker_died(future: Future[Any]) -> bool:
    return isinstance(future.exception(), TerminatedWorkerError)


def _describe_failure(error: BaseException | None) -> str:
    """Returns the workers' exit codes from loky's message, or else the message's first line."""
    exit_codes = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
    return exit_codes[1] if exit_codes else str(error).splitlines()[0]


def _result_with_logs_replayed(future: Future[Any]) -> Any:
    """Returns an item's result, after passing the worker's log records to this process's loggers."""
    result, logged = future.result()
    for record in logged:
        if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
            logger.handle(record)
    return result


# The rest runs in the workers.
_log_records: SimpleQueue[logging.LogRecord] = SimpleQueue()


def _set_up_worker(parent: int) -> None:
    # Ctrl-C and a scheduler's SIGTERM reach the whole process group. The parent decides what stops.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    os.dup2(2, 1)  # A stray print must not land in the results on stdout.
    sys.stdout = sys.stderr
    logging.basicConfig(
        handlers=[QueueHandler(_log_records)], format="%(message)s", level=logging.WARNING, force=True
    )
    gc.disable()  # The imports make millions of long-lived objects, which are not worth scanning.
    importlib.import_module(_PRELOADED_MODULE)
    gc.freeze()
    gc.enable()
    # Allocating and freeing one large block makes glibc keep that much memory from then on. Otherwise it
    # returns each star's arrays to the system and faults them in again, which costs up to a sixth of the
    # run time.
    bytes(30 * 2**20)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@lru_cache(maxsize=1)
def _load_function(path: str) -> Callable[[Any], Any]:
    """Loads a pool's function, and adopts the parent's environment, folder, path and log level.

    Those may have changed since this worker started.
    """
    with open(path, "rb") as file:
        environment, folder, sys.path[:], log_level = pickle.load(file)
        os.environ.update(environment)
        os.chdir(folder)
        function = pickle.load(file)
    logging.getLogger("exobeam").setLevel(log_level)
    _take_log_records()  # Discard what the imports logged, which the parent has logged already.
    return function


def _warm_up(path: str) -> None:
    _load_function(path)


def _call(path: str, item: Any) -> tuple[Any, list[logging.LogRecord]]:
    return _load_function(path)(item), _take_log_records()


def _take_log_records() -> list[logging.LogRecord]:
    return [_log_records.get() for _ in range(_log_records.qsize())]
