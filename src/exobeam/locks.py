"""One run at a time in a folder, local or on Cloud Storage. A dead holder does not block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from exobeam import storage
from exobeam.errors import BusyError
from exobeam.leases import Lease, read_lease

_held: list[Lease] = []
_outwait = ContextVar("outwait", default=False)


@contextmanager
def exclusive(path: str, what: str, *, lease_secs: float = 120) -> Iterator[None]:
    """Hold the lock file `path`, or raise BusyError.

    The system frees a local lock when its holder dies. A gs:// lock is a lease that its holder renews,
    and that others may take once it is `lease_secs` old. From then on, the first holder's writes to
    the lock's folder raise BusyError.
    """
    if not storage.is_remote(path):
        with _file_lock(path, what):
            yield
        return
    with Lease(path, lease_secs).held(what, outwait=_outwait.get()) as lease:
        _held.append(lease)
        try:
            yield
        finally:
            _held.remove(lease)


@contextmanager
def outwaiting(wanted: bool = True) -> Iterator[None]:
    """Within the block, wait to see whether a gs:// lock's holder is dead, instead of refusing at once."""
    token = _outwait.set(wanted)
    try:
        yield
    finally:
        _outwait.reset(token)


def confirm(path: str) -> None:
    """Before publishing at `path`, ask the bucket whether this process still holds its leases there."""
    for lease in list(_held):
        if lease.covers(path):
            lease.confirm()


def is_held(path: str) -> bool:
    """Whether a living run holds a lock, on any machine."""
    if storage.is_remote(path):
        return read_lease(path).seconds_left > 0
    import fcntl

    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):  # If we may not look, the status is taken at its word.
        return True
    return False


@contextmanager
def _file_lock(path: str, what: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # The short wait outlasts a look by `is_held`.
    lock = FileLock(path, timeout=0.2)
    with storage.writing(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise BusyError(f"{what} is already running in {os.path.dirname(path)}") from None
    try:
        yield
    finally:
        lock.release()
