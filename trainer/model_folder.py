"""A model's folder: whose it is, and its status."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from exobeam import storage, text
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG, FAILURES, MANIFEST
from exobeam.configs.model_card import CARD, ModelCard, read_card
from exobeam.configs.plug_ins import model_code_hash
from exobeam.configs.settings import TRAINER_SECTIONS, differences
from exobeam.errors import InputError
from exobeam.trainer.checkpoints import list_checkpoints
from exobeam.trainer.model_mirror import ModelMirror

State = Literal["pending", "running", "succeeded", "failed"]
_SCRATCH = ".partial"
_OUR_FOLDERS = (layout.EXPORTS, layout.CHECKPOINTS, layout.EVALUATIONS, layout.METRICS, layout.LOGS, _SCRATCH)
# These change nothing that is learned or kept, and may differ from one machine to the next.
_FREE_TO_CHANGE = {"training": {"log_level", "log_every_steps", "code_dir"}}


class ModelFolder:
    """All work is done in `local`. For a gs:// folder that is a copy, kept in step by push and pull."""

    def __init__(self, path: str, local: str) -> None:
        self.path, self.local = path, local
        self.checkpoints = self / layout.CHECKPOINTS
        self.scratch = self / _SCRATCH
        self._mirror = ModelMirror(path, local) if storage.is_remote(path) else None

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.local, name)

    def status(self) -> dict[str, Any]:
        return layout.read_status(self.local)

    def set_status(self, state: State, reason: str, **details: Any) -> None:
        status = self.status() | {"state": state, "reason": reason, "updated": text.utc_now()} | details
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
            if clashes := {CONFIG, *_OUR_FOLDERS}.intersection((*listing.files, *listing.folders)):
                raise InputError(
                    f"{self.path} holds {min(clashes)}, which this training did not write: choose another "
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
            # Format version 1 kept no hash of the model's code.
            if card.model_code and card.model_code != model_code_hash(settings):
                changes.append(f"the source of the model {self.settings().model.architecture}")
            if changes:
                heading = (
                    f"{self.path} was trained with other settings or data. Choose another folder, or pass "
                    "--overwrite."
                )
                raise InputError("\n  ".join([heading, *changes]))

    def pull(self) -> None:
        if self._mirror:
            self._mirror.pull()

    def push(self) -> None:
        if self._mirror:
            self._mirror.push()


@contextmanager
def open_model_folder(path: str) -> Iterator[ModelFolder]:
    if not storage.is_remote(path):
        yield ModelFolder(path, path)
        return
    with tempfile.TemporaryDirectory(prefix="exobeam-model-") as scratch:
        folder = ModelFolder(path, scratch)
        folder.pull()
        yield folder
