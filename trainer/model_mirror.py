"""Keeping a local copy of a model's gs:// folder in step with it."""

import os
from collections.abc import Collection

from exobeam import storage
from exobeam.configs import model_layout as layout


class ModelMirror:
    def __init__(self, remote: str, local: str) -> None:
        self.remote, self.local = remote, local
        self._synced: dict[str, tuple[str, str | None]] = {}  # By file: its local and remote stamps.

    def pull(self) -> None:
        remote = storage.walk(self.remote)
        whole = {os.path.dirname(name) for name in remote if os.path.basename(name) in layout.GRAPH_FILES}
        for name, stamp in remote.items():
            unchanged = name in self._synced and self._synced[name][1] == stamp
            if unchanged or name.startswith(".") or _in_unfinished_export(name, whole):
                continue
            try:
                storage.copy(storage.join(self.remote, name), self._here(name))
            except FileNotFoundError:  # The trainer has just deleted it.
                continue
            self._synced[name] = storage.local_stamp(self._here(name)), stamp
        for name in self._synced.keys() - remote.keys():
            storage.remove(self._here(name))
            del self._synced[name]

    def push(self) -> None:
        names = [name for name in storage.walk(self.local) if not name.startswith(".")]
        local = {name: storage.local_stamp(self._here(name)) for name in names}
        for name in sorted(local, key=_upload_order):
            if name not in self._synced or self._synced[name][0] != local[name]:
                storage.copy(self._here(name), storage.join(self.remote, name))
                self._synced[name] = local[name], None
        for name in sorted(self._synced.keys() - local.keys(), key=_upload_order, reverse=True):
            storage.remove(storage.join(self.remote, name))
            del self._synced[name]

    def _here(self, name: str) -> str:
        return os.path.join(self.local, name)


def _in_unfinished_export(name: str, whole: Collection[str]) -> bool:
    parts = name.split("/")
    in_export = parts[0] == layout.EXPORTS and len(parts) > 3 and parts[2].isdecimal()
    return in_export and "/".join(parts[:3]) not in whole


def _upload_order(name: str) -> tuple[bool, ...]:
    """An export's graph goes after its files, then the record of its evaluation, then the status."""
    is_graph = os.path.basename(name) in layout.GRAPH_FILES
    return name == layout.STATUS, name.startswith(layout.EVALUATIONS), is_graph
