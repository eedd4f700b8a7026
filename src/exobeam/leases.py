"""A lock on Cloud Storage: an object that names its holder and says when it runs out."""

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
    """What the bucket holds. The generation of an absent object is 0."""

    holder: str = "another run"
    expires: float = 0.0
    generation: int = 0

    @property
    def seconds_left(self) -> float:
        return self.expires - time.time()


def read_lease(path: str) -> LeaseRecord:
    try:
        data, generation = cloud_storage.read_with_generation(path)
    except FileNotFoundError:
        return LeaseRecord()
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(data)
        return LeaseRecord(stored["holder"], float(stored["expires"]), generation)
    return LeaseRecord(generation=generation)  # Nobody is renewing a damaged one.


class Lease:
    """Every change is a write on the condition that the object is still as we last saw it."""

    def __init__(self, path: str, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self._holder = f"{socket.gethostname()}, process {os.getpid()}, {uuid.uuid4().hex[:8]}"
        self._ours: LeaseRecord | None = None  # None once it is lost.
        self._changing = threading.Lock()

    @contextmanager
    def held(self, what: str, *, outwait: bool) -> Iterator["Lease"]:
        self._take(what, outwait)
        done = threading.Event()
        renewing = threading.Thread(target=self._keep_renewing, args=(done,), daemon=True)
        renewing.start()
        storage.write_guards.append(self._guard)
        try:
            yield self
        finally:
            storage.write_guards.remove(self._guard)
            done.set()
            renewing.join()
            self._release()
        self._check_not_lost()

    def covers(self, path: str) -> bool:
        return path.startswith(f"{self.path.rpartition('/')[0]}/")

    def confirm(self) -> None:
        """Raise BusyError if another run has taken it."""
        with self._changing:
            if self._ours and read_lease(self.path).holder != self._holder:
                self._ours = None
        self._guard(self.path)

    def _take(self, what: str, outwait: bool) -> None:
        other = first = read_lease(self.path)
        if outwait and other.seconds_left > 0:
            _log.info("Waiting up to %.0f s to see whether %s is alive.", other.seconds_left, other.holder)
            while other == first and other.seconds_left > 0:
                time.sleep(min(max(other.seconds_left, 0), 5))
                other = read_lease(self.path)
        self._ours = self._write(other.generation) if other.seconds_left <= 0 else None
        if self._ours is None:
            other = other if other.seconds_left > 0 else read_lease(self.path)
            raise BusyError(
                f"{what} is already running: {self.path} is held by {other.holder}. If that run is dead, "
                f"the lock frees itself within {max(other.seconds_left, 1):.0f} s."
            )

    def _write(self, generation: int) -> LeaseRecord | None:
        """The record that is then ours, or None if another run has written first."""
        expires = time.time() + self.seconds
        data = json.dumps({"holder": self._holder, "expires": expires}).encode()
        with storage.writing(self.path):
            written = cloud_storage.write_if_unchanged(self.path, data, generation)
        if written:
            return LeaseRecord(self._holder, expires, written)
        # If a write's reply is lost, the client tries again, and is refused because of its own first try.
        found = read_lease(self.path)
        return found if found.holder == self._holder else None

    def _renew(self) -> None:
        with self._changing:
            self._ours = self._ours and self._write(self._ours.generation)

    def _keep_renewing(self, done: threading.Event) -> None:
        while self._ours and not done.wait(self.seconds / 4):
            try:
                self._renew()
            except StorageError as error:
                _log.warning("Could not renew the lock: %s", error)

    def _guard(self, path: str) -> None:
        """A run that was stalled until its lease ran low must renew it before it writes anything."""
        if self.covers(path):
            while (ours := self._ours) and ours.seconds_left < self.seconds / 4:
                self._renew()
                if self._ours and self._ours.expires > ours.expires:
                    break
            self._check_not_lost()

    def _check_not_lost(self) -> None:
        if self._ours is None:
            raise BusyError(f"another run took over {self.path} while this one was stalled: run it again")

    def _release(self) -> None:
        if self._ours:
            try:
                if (found := read_lease(self.path)).holder == self._holder:
                    cloud_storage.remove_if_unchanged(self.path, found.generation)
            except StorageError as error:  # It must not hide the job's own error, or undo its success.
                _log.warning("Could not free the lock, which will free itself: %s", error)
