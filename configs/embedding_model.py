"""The WaveNet that `views.embedding` names, as one file that travels with jobs, datasets and models."""

import hashlib
import io
import tempfile
import zipfile
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.loading import load_settings
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.configs.processing import SequenceSettings
from exobeam.configs.views import EmbeddingViews
from exobeam.errors import InputError
from exobeam.served_model import ServedModel

_installed: dict[str, "EmbeddingModel"] = {}


@dataclass(frozen=True)
class EmbeddingModel:
    """A WaveNet's export as a zip `archive`. It is hashed, recorded and shipped as a plug-in's source is."""

    import_path: ClassVar[str] = "views.embedding"
    folder: ClassVar[str] = ""
    path: str
    archive: bytes = field(repr=False)

    @classmethod
    def read(cls, options: EmbeddingViews) -> "EmbeddingModel":
        """Reads a model's folder, or the archive that a dataset or a model has kept of one."""
        path = str(options.model_dir)
        if path.endswith(".zip"):
            return cls(path, storage.read_input(path, "the copy of the WaveNet"))
        export = layout.find_export(path)
        if read_card(storage.join(export, CARD_IN_EXPORT)).inputs.task != "sequence":
            raise InputError(f"views.embedding.model_dir: {path} was not trained with the preset wavenet")
        if (config := layout.model_config(path)) is None:
            raise InputError(
                f"views.embedding.model_dir: give the model's whole folder, which has a {CONFIG}"
            )
        if (channels := load_settings(config).model.wavenet.channels) != options.channels:
            raise InputError(
                f"{path} has embeddings of another size: set views.embedding.channels={channels}"
            )
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as zipped:
            for name in sorted(storage.walk(export)):  # A ZipInfo has a fixed date, so the hash is stable.
                zipped.writestr(zipfile.ZipInfo(name), storage.read_bytes(storage.join(export, name)))
        return cls(path, archive.getvalue())

    @classmethod
    def installed(cls, options: EmbeddingViews) -> "EmbeddingModel":
        return _installed.get(str(options.model_dir)) or cls.read(options)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.archive).hexdigest()

    def install(self) -> None:
        """Makes this copy stand for its path, also on a machine that cannot reach that."""
        _installed[self.path] = self

    def load(self) -> tuple[ServedModel, SequenceSettings]:
        """Returns the running model, and how the flux that it was trained on was clipped and scaled."""
        return _load(self.archive)


@lru_cache(1)
def _load(archive: bytes) -> tuple[ServedModel, SequenceSettings]:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(archive)) as zipped:
        zipped.extractall(folder)
        card = read_card(storage.join(folder, CARD_IN_EXPORT))
        return ServedModel(folder), SequenceSettings(**card.preprocessing.get("sequences", {}))
