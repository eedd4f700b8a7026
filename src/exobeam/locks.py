"""One run at a time in a folder, local or on Cloud Storage. A dead holder does not block."""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from exobeam import cloud_storage, storage
from exobeam.errors import BusyError, StorageError

_log = logging.getLogger(__name__)


@contextmanager
def exclusive(path: str, what: str, *, lease_secs: float = 120) -> Iterator[None]:
    """Hold the lock file `path`, or raise BusyError.

    The system frees a local lock when its holder dies. A gs:// lock is a lease that its holder
    renews, and that others may take once it is `lease_secs` old.
    """
    with _lease(path, what, lease_secs) if storage.is_remote(path) else _file_lock(path, what):
        yield


@contextmanager
def _file_lock(path: str, what: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=0)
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


@contextmanager
def _lease(path: str, what: str, lease_secs: float) -> Iterator[None]:
    holder = f"{socket.gethostname()}, process {os.getpid()}, {uuid.uuid4().hex[:8]}"

    def claim(generation: int) -> int | None:
        lease = json.dumps({"holder": holder, "expires": time.time() + lease_secs})
        with storage.writing(path):
            return cloud_storage.write_if_unchanged(path, lease.encode(), generation)

    try:
        data, seen = cloud_storage.read_with_generation(path)
        other = json.loads(data)
    except FileNotFoundError:
        other, seen = {"holder": "another run", "expires": 0}, 0
    generation = claim(seen) if other["expires"] < time.time() else None
    if generation is None:
        raise BusyError(
            f"{what} is already running: {path} is held by {other['holder']}. If that run is dead, "
            f"the lock frees itself within {max(other['expires'] - time.time(), 1):.0f} s."
        )
    done, lost = threading.Event(), threading.Event()

    def renew(generation: int | None) -> None:
        while generation and not done.wait(lease_secs / 4):
            try:
                generation = claim(generation)
            except StorageError as error:
                _log.warning("Could not renew the lock: %s", error)
        if not generation:
            lost.set()

    renewing = threading.Thread(target=renew, args=(generation,), daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        if not lost.is_set():
            storage.remove(path)
    if lost.is_set():
        raise BusyError(f"another run took over {path} while this one was stalled: run it again")
