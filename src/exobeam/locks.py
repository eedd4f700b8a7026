"""Locks that allow one run at a time in a folder, local or on Cloud Storage.

A run that has died does not keep its lock.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from exobeam import storage
from exobeam.errors import BusyError
from exobeam.leases import Lease, read_lease

_held_leases: list[Lease] = []
_outwait = ContextVar("outwait", default=False)


@contextmanager
def exclusive(path: str, what: str, *, lease_secs: float = 120) -> Iterator[None]:
    """Holds the lock file `path` during the block, or raises BusyError if another run has it.

    The operating system frees a local lock when its holder dies. A gs:// lock is a lease that its holder
    keeps renewing, and that another run may take over once it has gone `lease_secs` without renewal. From
    then on, the first holder's writes to the lock's folder raise BusyError.

    `what` names the job in the error message.
    """
    if not storage.is_remote(path):
        with _file_lock(path, what):
            yield
        return
    with Lease(path, lease_secs).held(what, outwait=_outwait.get()) as lease:
        _held_leases.append(lease)
        try:
            yield
        finally:
            _held_leases.remove(lease)


@contextmanager
def waiting_for_leases(wanted: bool = True) -> Iterator[None]:
    """Makes `exclusive`, within the block, wait to see whether a gs:// lease expires before it refuses."""
    token = _outwait.set(wanted)
    try:
        yield
    finally:
        _outwait.reset(token)


def confirm(path: str) -> None:
    """Asks the bucket whether this process still holds its leases over `path`; raises BusyError if not.

    Call it just before publishing an output there.
    """
    for lease in list(_held_leases):
        if lease.covers(path):
            lease.confirm()


def holder(path: str) -> str:
    """Returns who holds the gs:// lock at `path`. It is empty if nobody does, and for a local lock."""
    lease = read_lease(path) if storage.is_remote(path) else None
    return lease.holder if lease and lease.seconds_left > 0 else ""


def is_held(path: str) -> bool:
    """Whether a running job, on any machine, holds the lock at `path`."""
    if storage.is_remote(path):
        return read_lease(path).seconds_left > 0
    import fcntl

    try:
        with open(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        # Without permission to test the lock, trust the status file, which says that the job is running.
        return True
    return False


@contextmanager
def _file_lock(path: str, what: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # `is_held` takes the lock for an instant to test it. The short timeout waits that out.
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
