"""The life cycle that every job's output follows: lock, write into a staging folder, publish, tidy up."""

import os
import pickle
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from exobeam import locks, storage
from exobeam.errors import BusyError, IncompleteDatasetError

_SAVED_RESULTS = "stars"


class WorkFolder:
    """The hidden folder in which a job keeps its unfinished work.

    Attributes:
        saved_results: the subfolder with each finished star's result, which outlives a stopped run.
    """

    def __init__(self, path: str) -> None:
        self.path, self.lock = path, f"{path}.lock"
        self.saved_results = storage.join(path, _SAVED_RESULTS)

    @classmethod
    def inside(cls, folder: str) -> "WorkFolder":
        """Returns the work folder of a job whose output is `folder`."""
        return cls(storage.join(folder, ".work"))

    @classmethod
    def beside(cls, file: str) -> "WorkFolder":
        """Returns the work folder of a job whose output is the single file `file`."""
        return cls(storage.join(os.path.dirname(file), f".{os.path.basename(file)}.work"))

    def staging_folders(self) -> list[str]:
        """Returns the staging folders of runs that have not been tidied up."""
        return [
            storage.join(self.path, name)
            for name in storage.list_folder(self.path).folders
            if name.startswith("run-")
        ]

    def tidy(self, keep: frozenset[str] | None = None) -> None:
        """Removes the folder after a success or, with `keep`, all but the saved results at those paths."""
        if keep is None:
            storage.remove_tree(self.path)
            return
        saved = (
            storage.join(self.saved_results, name) for name in storage.list_folder(self.saved_results).files
        )
        storage.remove_many([path for path in saved if path not in keep])
        for name in set(storage.list_folder(self.path).folders) - {_SAVED_RESULTS}:
            storage.remove_tree(storage.join(self.path, name))


class StagedOutput(ABC):
    """An output that is written into a staging folder and then moved into place.

    Once the job starts, it takes the `lock` and calls `begin`. The pipeline's last steps, which may run
    on another machine, call `finish` and then `work.tidy`. A subclass implements `claim` and `publish`.

    Attributes:
        staging: this run's own folder inside `work`.
        keep: the paths of the saved results to keep after a success; None to remove the whole work folder.
    """

    def __init__(self, work: WorkFolder, keep: frozenset[str] | None = None) -> None:
        self.work, self.keep = work, keep
        self.staging = storage.join(work.path, f"run-{uuid.uuid4().hex[:12]}")
        self._holder = ""

    @abstractmethod
    def claim(self, *, dry_run: bool = False) -> None:
        """Raises if the destination must not be replaced. Unless `dry_run`, then marks it as exobeam's."""

    @abstractmethod
    def publish(self, items: list[Any]) -> str:
        """Writes the remaining files and moves everything into place. It is safe to repeat after a crash.

        Returns:
            Why the output is incomplete; empty if it is complete.
        """

    def lock(self) -> AbstractContextManager[None]:
        return locks.exclusive(self.work.lock, "another exobeam job")

    def check(self) -> None:
        """Raises if `begin` would be refused as things stand, without changing anything."""
        if locks.is_held(self.work.lock):
            raise BusyError(f"another exobeam job is already running in {os.path.dirname(self.work.path)}")
        self.claim(dry_run=True)

    def begin(self) -> None:
        """Claims the destination, clears what earlier runs staged, and saves this object for `load`."""
        self.claim()
        self._holder = locks.holder(self.work.lock)
        for earlier in set(self.work.staging_folders()) - {self.staging}:
            storage.remove_tree(earlier)
        # This object lists every row of the input, so it can be too large to travel in a Beam job's graph.
        storage.write_bytes(storage.join(self.staging, ".output"), pickle.dumps(self))

    @classmethod
    def load(cls, staging: str) -> "StagedOutput":
        """Returns the output that `begin` saved in a staging folder."""
        try:
            output: StagedOutput = pickle.loads(storage.read_bytes(storage.join(staging, ".output")))
        except FileNotFoundError:
            raise BusyError(f"{staging} is gone: a later run has taken over the output") from None
        return output

    def finish(self, items: Iterable[Any]) -> str:
        """Publishes, and returns any shortfall. That is also saved for `raise_if_incomplete` to read."""
        locks.confirm(self.work.path)
        # A cluster's worker holds no lease itself. The launcher's may be free, if it did not wait.
        if locks.holder(self.work.lock) not in ("", self._holder):
            raise BusyError(f"another run took over {self.work.lock}, so this one publishes nothing")
        if shortfall := self.publish(list(items)):
            storage.write_bytes(storage.join(self.staging, ".verdict"), shortfall.encode())
        return shortfall

    def raise_if_incomplete(self) -> None:
        """Raises, on the machine that started the job, if `finish` found the output incomplete."""
        if storage.exists(path := storage.join(self.staging, ".verdict")):
            raise IncompleteDatasetError(storage.read_bytes(path).decode())
