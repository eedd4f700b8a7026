"""A lock on Cloud Storage, held as a lease: an object that names its holder and when it expires."""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from exobeam import cloud_storage, storage
from exobeam.errors import BusyError, StorageError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LeaseRecord:
    """The content of a lock object.

    Attributes:
        holder: names the host and the process that hold the lease.
        expires: when the lease runs out, as Unix time.
        generation: Cloud Storage's version number of the object; 0 if there is no object.
    """

    holder: str = "another run"
    expires: float = 0.0
    generation: int = 0

    @property
    def seconds_left(self) -> float:
        return self.expires - time.time()


def read_lease(path: str) -> LeaseRecord:
    """Returns the lease stored at `path`. A missing or damaged one counts as expired."""
    try:
        data, generation = cloud_storage.read_with_generation(path)
    except FileNotFoundError:
        return LeaseRecord()
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(data)
        return LeaseRecord(stored["holder"], float(stored["expires"]), generation)
    return LeaseRecord(generation=generation)  # A damaged lease is not being renewed, so it is free.


class Lease:
    """Acquires, renews and releases one lock object.

    Every write is conditional on the object's generation, so two runs cannot both win the lease.
    """

    def __init__(self, path: str, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self._holder = f"{socket.gethostname()}, process {os.getpid()}, {uuid.uuid4().hex[:8]}"
        self._record: LeaseRecord | None = None  # None until the lease is acquired, and once it is lost.
        self._record_lock = threading.Lock()

    @contextmanager
    def held(self, what: str, *, outwait: bool) -> Iterator["Lease"]:
        """Holds the lease for the block, and renews it in a background thread.

        Args:
            what: names the job in the error message.
            outwait: if another run holds the lease, wait to see whether it expires.

        Raises:
            BusyError: another run holds the lease, or took it over during the block.
        """
        self._acquire(what, outwait)
        done = threading.Event()
        renewing = threading.Thread(target=self._keep_renewing, args=(done,), daemon=True)
        renewing.start()
        storage.write_guards.append(self._guard_write)
        try:
            yield self
        finally:
            storage.write_guards.remove(self._guard_write)
            done.set()
            renewing.join()
            self._release()
        self._check_not_lost()

    def covers(self, path: str) -> bool:
        """Whether `path` is inside the folder that this lease locks."""
        return path.startswith(f"{self.path.rpartition('/')[0]}/")

    def confirm(self) -> None:
        """Reads the lock object again, and raises BusyError if another run has taken it over."""
        with self._record_lock:
            if self._record and read_lease(self.path).holder != self._holder:
                self._record = None
        self._guard_write(self.path)

    def _acquire(self, what: str, outwait: bool) -> None:
        stored = read_lease(self.path)
        if outwait and stored.seconds_left > 0:
            stored = self._wait_until_expired_or_changed(stored)
        self._record = self._write(stored.generation) if stored.seconds_left <= 0 else None
        if self._record is None:
            if stored.seconds_left <= 0:  # Another run got in between our read and our write.
                stored = read_lease(self.path)
            raise BusyError(
                f"{what} is already running: {self.path} is held by {stored.holder}. If that run is dead, "
                f"the lock frees itself within {max(stored.seconds_left, 1):.0f} s."
            )

    def _wait_until_expired_or_changed(self, first: LeaseRecord) -> LeaseRecord:
        """Polls another run's lease, and returns its latest state. A living holder renews it in time."""
        _log.info("Waiting up to %.0f s to see whether %s is alive.", first.seconds_left, first.holder)
        latest = first
        while latest == first and latest.seconds_left > 0:
            time.sleep(min(max(latest.seconds_left, 0), 5))
            latest = read_lease(self.path)
        return latest

    def _write(self, generation: int) -> LeaseRecord | None:
        """Writes our lease over `generation` and returns it, or None if another run wrote first."""
        expires = time.time() + self.seconds
        data = json.dumps({"holder": self._holder, "expires": expires}).encode()
        with storage.writing(self.path):
            new_generation = cloud_storage.write_if_unchanged(self.path, data, generation)
        if new_generation:
            return LeaseRecord(self._holder, expires, new_generation)
        # The refusal may be our own doing. If the reply to a write is lost, the client library retries,
        # and the retry is refused because the first try has already changed the object.
        stored = read_lease(self.path)
        return stored if stored.holder == self._holder else None

    def _renew(self) -> None:
        with self._record_lock:
            if self._record:
                self._record = self._write(self._record.generation)

    def _keep_renewing(self, done: threading.Event) -> None:
        while self._record and not done.wait(self.seconds / 4):
            try:
                self._renew()
            except StorageError as error:
                _log.warning("Could not renew the lock: %s", error)

    def _guard_write(self, path: str) -> None:
        """Raises BusyError if `path` is in the locked folder and the lease has been lost.

        A run that stalled until its lease had nearly expired must renew it before it writes anything.
        """
        if not self.covers(path):
            return
        while (before := self._record) and before.seconds_left < self.seconds / 4:
            self._renew()
            if self._record and self._record.expires > before.expires:
                break
        self._check_not_lost()

    def _check_not_lost(self) -> None:
        if self._record is None:
            raise BusyError(f"another run took over {self.path} while this one was stalled: run it again")

    def _release(self) -> None:
        if self._record:
            try:
                stored = read_lease(self.path)
                if stored.holder == self._holder:
                    cloud_storage.remove_if_unchanged(self.path, stored.generation)
            except StorageError as error:
                # Raising here would hide the job's own error, or turn its success into a failure.
                _log.warning("Could not free the lock, which will free itself: %s", error)
