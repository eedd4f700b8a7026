"""A process that does stars for a local run, one at a time, over its standard input and output.

It loads no Beam and opens no port. multiprocessing would run the user's script again in each
process, and when one of a pool's processes dies it cannot say on which star.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import IO, Any, cast

from exobeam.errors import ExobeamError, StorageError
from exobeam.transforms.stars import StarSummary, StarTask
from exobeam.transforms.steps import Step, failed_star

_log = logging.getLogger(__name__)
_START = f"""
import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
from {__name__} import serve
serve()
"""


class HelperDied(ExobeamError):
    pass


@dataclass
class Done:
    """What a star's steps gave, counted and logged, or the error that must end the run."""

    summary: StarSummary | None = None
    counters: Counter[str] = field(default_factory=Counter)
    logged: list[logging.LogRecord] = field(default_factory=list)
    error: BaseException | None = None

    def count(self, name: str, amount: int) -> None:
        self.counters[name] += amount


class Helper:
    """The run's side. One thread uses it, and any thread may call `stop`."""

    def __init__(self, steps_by_set: Mapping[str, Sequence[Step]]) -> None:
        self._steps_by_set = steps_by_set
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self.stopped = False
        self.sent: deque[tuple[str, StarTask]] = deque()  # Not yet answered, oldest first.

    def start(self) -> None:
        """Returns once a new process is ready for stars."""
        self.close()
        with self._lock:
            if self.stopped:
                raise HelperDied("the run has ended")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
                start_new_session=True,  # Ctrl-C goes to the run alone, which then stops its helpers.
            )
        self._tell(sys.path, (self._steps_by_set, logging.getLogger("exobeam").getEffectiveLevel()))
        self._answer()
        self._tell(*self.sent)

    def send(self, set_name: str, task: StarTask) -> None:
        self.sent.append((set_name, task))
        self._tell((set_name, task))

    def receive(self) -> tuple[str, Done]:
        """The oldest star's set and result. A dead process is replaced; a star that kills two has failed."""
        set_name, task = self.sent[0]
        try:
            done = self._answer()
        except HelperDied as death:
            self.start()
            _log.warning("%s; doing %s again", death, task.star)
            try:
                done = self._answer()
            except HelperDied as again:
                self.sent.popleft()
                self.start()
                save = self._steps_by_set[set_name][-1]
                return set_name, _do_star([save], failed_star(task, "worker", f"{again}, twice"))
        self.sent.popleft()
        for record in done.logged:
            logging.getLogger(record.name).handle(record)
        return set_name, done

    def stop(self) -> None:
        """A call that is waiting for the process then raises HelperDied."""
        with self._lock:
            self.stopped = True
            if self._process:
                self._process.kill()

    def close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Leaving the block closes the pipes, and waits.
                self._process.kill()

    def _tell(self, *messages: object) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError):  # If it is dead, the wait for its answer says how.
            for message in messages:
                _send(message, self._process.stdin)

    def _answer(self) -> Done:
        assert self._process and self._process.stdout
        try:
            return cast(Done, pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            status = self._process.returncode
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise HelperDied(f"a worker process ended with {how}") from None


def keep_freed_memory() -> None:
    """Freeing one large block tells glibc to keep that much memory.

    Otherwise it hands each star's arrays back to the system and faults them in again, which costs up
    to a sixth of the time.
    """
    bytes(30 * 2**20)


def serve() -> None:
    """The helper's own side."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's stray print must not land among the replies.
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    steps_by_set, log_level = requests.get()
    logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.basicConfig(handlers=[QueueHandler(logged)], format="%(message)s", level=logging.ERROR)
    logging.getLogger("exobeam").setLevel(log_level)
    gc.freeze()
    gc.enable()
    keep_freed_memory()

    done = Done()
    with suppress(BrokenPipeError):
        while True:
            _send(done, replies)
            set_name, task = requests.get()
            done = _do_star(steps_by_set[set_name], task)
            done.logged = [logged.get() for _ in range(logged.qsize())]
    os._exit(0)


def _do_star(steps: Sequence[Step], element: Any) -> Done:
    done = Done()
    try:
        for step in steps:
            element = step(element, done.count)
        done.summary = element
    except (StorageError, MemoryError) as error:
        done.error = error
    return done


def _listen(requests: SimpleQueue[Any]) -> None:
    """The input ends when the run does, however it ends. The helper then stops, even in mid-star."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    os._exit(0)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
