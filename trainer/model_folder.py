"""A model's folder: whose it is, its status, and its copy on Cloud Storage."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal

from exobeam import storage, text
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG, FAILURES, MANIFEST
from exobeam.configs.model_card import CARD, ModelCard, read_card
from exobeam.configs.settings import TRAINER_SECTIONS, differences
from exobeam.errors import InputError
from exobeam.trainer.checkpoints import list_checkpoints

State = Literal["pending", "running", "succeeded", "failed"]
_SCRATCH = ".partial"
_OUR_FOLDERS = (layout.EXPORTS, layout.CHECKPOINTS, layout.EVALUATIONS, layout.METRICS, layout.LOGS, _SCRATCH)
# These change nothing that is learned or kept, and may differ from one machine to the next.
_FREE_TO_CHANGE = {"training": {"log_level", "log_every_steps", "code_dir"}}


class ModelFolder:
    """All work is done in `local`. For a gs:// folder that is a copy, kept in step by push and pull."""

    def __init__(self, path: str, local: str) -> None:
        self.path, self.local = path, local
        self.checkpoints, self.scratch = self / layout.CHECKPOINTS, self / _SCRATCH
        self._synced: dict[str, tuple[str, str | None]] = {}  # By file: its local and remote stamps.

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.local, name)

    def status(self) -> dict[str, Any]:
        path = self / layout.STATUS
        return dict(json.loads(storage.read_bytes(path))) if storage.exists(path) else {}

    def set_status(self, state: State, reason: str, **details: Any) -> None:
        updated = datetime.now(UTC).isoformat(timespec="seconds")
        status = self.status() | {"state": state, "reason": reason, "updated": updated} | details
        storage.write_bytes(self / layout.STATUS, text.to_json(status))
        self.push()

    def card(self) -> ModelCard:
        return read_card(self / CARD)

    def settings(self) -> Settings:
        return load_settings(self / CONFIG)

    def is_used(self) -> bool:
        """Whether it holds any training that could be lost."""
        return bool(list_checkpoints(self.checkpoints) or storage.list_folder(self / layout.EXPORTS).folders)

    def claim(self, settings: Settings, data_checksum: str, *, overwrite: bool) -> None:
        """Make sure that training here continues what is here, or replaces it on request."""
        listing = storage.list_folder(self.local)
        if MANIFEST in listing.files or FAILURES in listing.files:
            raise InputError(f"{self.path} holds a dataset: give the model a folder of its own")
        if overwrite:
            storage.remove(self / layout.STATUS)
            for name in _OUR_FOLDERS:
                storage.remove_tree(self / name)
            storage.remove(self / CARD)
        elif layout.STATUS not in listing.files:
            for name in {CONFIG, *_OUR_FOLDERS}.intersection((*listing.files, *listing.folders)):
                raise InputError(
                    f"{self.path} holds {name}, which this training did not write: choose another "
                    "folder, or pass --overwrite"
                )
        elif self.is_used():
            old, new = (
                x.model_dump(mode="json", include=TRAINER_SECTIONS, exclude=_FREE_TO_CHANGE)
                for x in (self.settings(), settings)
            )
            changes = differences(old, new)
            if (card := self.card()).data_checksum != data_checksum:
                changes.append(
                    f"the data: its train or val shards are not those read from {', '.join(card.datasets)}"
                )
            if changes:
                heading = (
                    f"{self.path} was trained with other settings. Choose another folder, or pass "
                    "--overwrite."
                )
                raise InputError("\n  ".join([heading, *changes]))

    def pull(self) -> None:
        if not storage.is_remote(self.path):
            return
        remote = storage.walk(self.path)
        whole = {os.path.dirname(name) for name in remote if os.path.basename(name) in layout.GRAPH_FILES}
        for name, stamp in remote.items():
            parts = name.split("/")
            unfinished = (
                parts[0] == layout.EXPORTS
                and len(parts) > 3
                and parts[2].isdecimal()
                and "/".join(parts[:3]) not in whole
            )
            if not (name.startswith(".") or unfinished) and self._synced.get(name, ("", None))[1] != stamp:
                try:
                    storage.copy(storage.join(self.path, name), self / name)
                except FileNotFoundError:  # The trainer has just deleted it.
                    continue
                self._synced[name] = storage.local_stamp(self / name), stamp
        for name in self._synced.keys() - remote.keys():
            storage.remove(self / name)
            del self._synced[name]

    def push(self) -> None:
        """Upload what changed. An export's graph goes after its files, and the status last of all."""
        if not storage.is_remote(self.path):
            return
        local = {x: storage.local_stamp(self / x) for x in storage.walk(self.local) if not x.startswith(".")}

        def order(name: str) -> tuple[bool, ...]:
            return (
                name == layout.STATUS,
                name.startswith(layout.EVALUATIONS),
                os.path.basename(name) in layout.GRAPH_FILES,
            )

        for name in sorted(local, key=order):
            if self._synced.get(name, ("",))[0] != local[name]:
                storage.copy(self / name, storage.join(self.path, name))
                self._synced[name] = local[name], None
        for name in sorted(self._synced.keys() - local.keys(), key=order, reverse=True):
            storage.remove(storage.join(self.path, name))
            del self._synced[name]


@contextmanager
def open_model_folder(path: str) -> Iterator[ModelFolder]:
    if not storage.is_remote(path):
        yield ModelFolder(path, path)
        return
    with tempfile.TemporaryDirectory(prefix="exobeam-model-") as scratch:
        folder = ModelFolder(path, scratch)
        folder.pull()
        yield folder
