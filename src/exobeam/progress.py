"""Reports progress on stderr: as a bar on a terminal, and otherwise as occasional log lines."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress(
    description: str, total: int | None, *, done: int = 0, quiet_without_terminal: bool = False
) -> Iterator[Callable[..., None]]:
    """Shows progress during the block, and yields a thread-safe function `advance(count=1)`.

    Args:
        description: the text beside the bar.
        total: how many items there are, or None if that is not known.
        done: how many were already finished before the block.
        quiet_without_terminal: without a terminal, report nothing instead of logging a line now and then.
    """
    if not sys.stderr.isatty():
        if quiet_without_terminal:
            yield lambda count=1: None
        else:
            yield _LoggedProgress(description, total, done).advance
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        yield lambda count=1: bar.advance(task, count)


class _LoggedProgress:
    def __init__(self, description: str, total: int | None, done: int) -> None:
        self._description = description
        self._total = total
        self._done = done
        self._last_logged_at = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self._done += count
            if time.monotonic() - self._last_logged_at >= _SECONDS_BETWEEN_LINES:
                self._last_logged_at = time.monotonic()
                _log.info("%s: %s of %s", self._description, self._done, self._total or "?")
