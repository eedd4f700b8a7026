"""The hidden folder in which a job keeps its unfinished work."""

import pickle
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from exobeam import locks, storage
from exobeam.pipelines.running.plan import Plan


class WorkFolder:
    """A job's hidden folder: `stars/` outlives a stopped run, `staging` belongs to this one."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.stars = storage.join(path, "stars")
        self.staging = storage.join(path, f"run-{uuid.uuid4().hex[:12]}")

    @contextmanager
    def held(self, job: str) -> Iterator["WorkFolder"]:
        with locks.exclusive(f"{self.path}.lock", f"another exobeam {job}"):
            for name in storage.list_folder(self.path).folders:
                if name.startswith("run-"):
                    storage.remove_tree(storage.join(self.path, name))
            yield self

    def tidy(self, plans: Iterable[Plan], *, keep_results: bool) -> None:
        """After success, remove everything, or everything but these plans' results."""
        storage.remove_tree(self.staging if keep_results else self.path)
        if keep_results:
            wanted = {task.key for plan in plans for task in plan.tasks}
            for name in storage.list_folder(self.stars).files.keys() - wanted:
                storage.remove(storage.join(self.stars, name))


def stage(staging: str, name: str, value: object) -> None:
    """Pass a value between the launcher and a step in a file, since it can be too large for the graph."""
    storage.write_bytes(storage.join(staging, f".{name}"), pickle.dumps(value))


def staged(staging: str, name: str) -> Any:
    return pickle.loads(storage.read_bytes(storage.join(staging, f".{name}")))
