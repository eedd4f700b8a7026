"""Keeps a local copy of a model's gs:// folder in sync with it."""

import os
from collections.abc import Collection

from exobeam import storage
from exobeam.configs import model_layout as layout


class ModelMirror:
    """Copies changes between the two folders. Paths that start with a dot are never copied."""

    def __init__(self, remote: str, local: str) -> None:
        self.remote, self.local = remote, local
        # Each file's local and remote stamp when it was last copied. After an upload the remote one is None.
        self._synced: dict[str, tuple[str, str | None]] = {}

    def pull(self) -> None:
        """Downloads new and changed files, and deletes the copies of those that are gone."""
        remote = storage.walk(self.remote)
        complete_exports = {
            os.path.dirname(name) for name in remote if os.path.basename(name) in layout.GRAPH_FILES
        }
        for name, stamp in remote.items():
            unchanged = name in self._synced and self._synced[name][1] == stamp
            if unchanged or name.startswith(".") or _in_unfinished_export(name, complete_exports):
                continue
            try:
                storage.copy(storage.join(self.remote, name), self._local_path(name))
            except FileNotFoundError:  # The trainer has just deleted it.
                continue
            self._synced[name] = storage.local_stamp(self._local_path(name)), stamp
        for name in self._synced.keys() - remote.keys():
            storage.remove(self._local_path(name))
            del self._synced[name]

    def push(self) -> None:
        """Uploads new and changed files, and deletes the remote copies of those that are gone."""
        names = [name for name in storage.walk(self.local) if not name.startswith(".")]
        local = {name: storage.local_stamp(self._local_path(name)) for name in names}
        for name in sorted(local, key=_upload_order):
            if name not in self._synced or self._synced[name][0] != local[name]:
                storage.copy(self._local_path(name), storage.join(self.remote, name))
                self._synced[name] = local[name], None
        for name in sorted(self._synced.keys() - local.keys(), key=_upload_order, reverse=True):
            storage.remove(storage.join(self.remote, name))
            del self._synced[name]

    def _local_path(self, name: str) -> str:
        return os.path.join(self.local, name)


def _in_unfinished_export(name: str, complete_exports: Collection[str]) -> bool:
    """Returns whether a file is in an `export/EXPORTER/STEP/` folder whose graph is not yet uploaded."""
    parts = name.split("/")
    in_export = parts[0] == layout.EXPORTS and len(parts) > 3 and parts[2].isdecimal()
    return in_export and "/".join(parts[:3]) not in complete_exports


def _upload_order(name: str) -> tuple[bool, ...]:
    """Returns a sort key that uploads ordinary files first, then graphs, evaluation records and the status.

    Each of those tells a reader that what comes before it is complete.
    """
    is_graph = os.path.basename(name) in layout.GRAPH_FILES
    return name == layout.STATUS, name.startswith(layout.EVALUATIONS), is_graph
