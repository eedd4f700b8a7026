"""Lock, stage, publish, tidy: the one way in which a job's output comes into being."""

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
        saved_results: each finished star's result, which outlives a stopped run.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.saved_results = storage.join(path, _SAVED_RESULTS)

    @classmethod
    def inside(cls, folder: str) -> "WorkFolder":
        return cls(storage.join(folder, ".work"))

    @classmethod
    def beside(cls, file: str) -> "WorkFolder":
        return cls(storage.join(os.path.dirname(file), f".{os.path.basename(file)}.work"))

    def stagings(self) -> list[str]:
        """The staging folders of runs that have not been tidied."""
        return [
            storage.join(self.path, x) for x in storage.list_folder(self.path).folders if x.startswith("run-")
        ]

    def tidy(self, keep: frozenset[str] | None = None) -> None:
        """After a success, remove the folder, or all of it but the saved results at these paths."""
        if keep is None:
            storage.remove_tree(self.path)
            return
        saved = (storage.join(self.saved_results, x) for x in storage.list_folder(self.saved_results).files)
        storage.remove_many([path for path in saved if path not in keep])
        for name in set(storage.list_folder(self.path).folders) - {_SAVED_RESULTS}:
            storage.remove_tree(storage.join(self.path, name))


class StagedOutput(ABC):
    """An output that is written into a staging folder and then moved into place.

    Whoever starts the job takes the `lock` and calls `begin`. The pipeline's last steps, which may run
    on another machine, call `finish` and then `work.tidy`. A subclass says what to `claim` and `publish`.

    Attributes:
        staging: this run's own folder inside `work`.
        keep: the paths of the saved results that outlast a success; None to keep no work at all.
    """

    def __init__(self, work: WorkFolder, keep: frozenset[str] | None = None) -> None:
        self.work, self.keep = work, keep
        self.staging = storage.join(work.path, f"run-{uuid.uuid4().hex[:12]}")

    @abstractmethod
    def claim(self) -> None:
        """Refuse a place that holds somebody else's files, and mark it as ours."""

    @abstractmethod
    def publish(self, items: list[Any]) -> str:
        """Write the small files and move everything into place. It is safe to call again after a crash.

        Returns:
            Why the output is incomplete; empty if it is complete.
        """

    def lock(self) -> AbstractContextManager[None]:
        return locks.exclusive(f"{self.work.path}.lock", "another exobeam job")

    def begin(self) -> None:
        """Clear what earlier runs staged, and leave this object where the last steps will find it."""
        self.claim()
        for earlier in self.work.stagings():
            storage.remove_tree(earlier)
        # It lists every row of the input, so it can be too large for a job's graph.
        storage.write_bytes(storage.join(self.staging, ".output"), pickle.dumps(self))

    @classmethod
    def find(cls, staging: str) -> "StagedOutput":
        try:
            output: StagedOutput = pickle.loads(storage.read_bytes(storage.join(staging, ".output")))
        except FileNotFoundError:
            raise BusyError(
                f"{staging} is gone: a later run has taken over the output, or this pipeline has run before"
            ) from None
        return output

    def finish(self, items: Iterable[Any]) -> str:
        """`publish`, and leave its verdict where the machine that started the job can read it."""
        locks.confirm(self.work.path)
        if verdict := self.publish(list(items)):
            storage.write_bytes(storage.join(self.staging, ".verdict"), verdict.encode())
        return verdict

    def raise_if_incomplete(self) -> None:
        if storage.exists(path := storage.join(self.staging, ".verdict")):
            raise IncompleteDatasetError(storage.read_bytes(path).decode())
