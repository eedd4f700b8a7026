"""A model's folder: its status, and the check that a training may write to it."""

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
# A resumed training may change these: they affect nothing that is learned or kept, and may differ by machine.
_FREE_TO_CHANGE = {"training": {"log_level", "log_every_steps", "code_dir", "devices"}}


class ModelFolder:
    """The folder at `path`, whose files are read and written in the local folder `local`.

    For a local `path`, the two are the same. For a gs:// one, `local` is a copy that `push` and `pull` keep
    in sync. `folder / name` gives the local path of a file in it.
    """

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

    def holds_training(self) -> bool:
        """Returns whether the folder holds any checkpoint or export."""
        return bool(list_checkpoints(self.checkpoints) or storage.list_folder(self / layout.EXPORTS).folders)

    def claim(self, settings: Settings, data_checksum: str, *, overwrite: bool) -> None:
        """Raises unless the folder is free for this training, or holds an earlier run of the same one.

        With `overwrite`, an earlier training is deleted instead. A dataset's folder is always refused.
        """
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
        elif self.holds_training():
            self._check_same_training(settings, data_checksum)

    def _check_same_training(self, settings: Settings, data_checksum: str) -> None:
        """Raises if the settings, the data or the model's code differ from those of the training here."""
        old, new = learning_settings(self.settings()), learning_settings(settings)
        # An exporter may be added, even to a finished training.
        new["exporters"] = {name: new["exporters"].get(name) for name in old["exporters"]}
        changes = differences(old, new)
        card = self.card()
        if card.data_checksum != data_checksum:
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


def learning_settings(settings: Settings) -> dict[str, Any]:
    """Returns the settings that decide what a training learns and keeps."""
    return settings.model_dump(mode="json", include=TRAINER_SECTIONS, exclude=_FREE_TO_CHANGE)


def read_train_stars(model_dir: str) -> list[str]:
    """Returns the ids of the stars that a model was trained on, or none if its folder does not list them."""
    path = storage.join(model_dir, layout.TRAIN_STARS)
    return storage.read_bytes(path).decode().split() if storage.exists(path) else []


@contextmanager
def open_model_folder(path: str) -> Iterator[ModelFolder]:
    """Yields the folder at `path`. A gs:// folder is first downloaded to a temporary copy."""
    if not storage.is_remote(path):
        yield ModelFolder(path, path)
        return
    with tempfile.TemporaryDirectory(prefix="exobeam-model-") as scratch:
        folder = ModelFolder(path, scratch)
        folder.pull()
        yield folder
