"""Writes a SavedModel with two signatures: one takes serialized examples, the other feature tensors."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field

import keras
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

from exobeam import storage, text
from exobeam.configs.model_card import CARD_IN_EXPORT, ModelCard
from exobeam.configs.model_layout import ONNX_FILE
from exobeam.errors import StorageError
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.onnx_export import to_onnx


@dataclass(frozen=True)
class Exportable:
    """The model that an exporter receives, holding the weights that were just evaluated.

    Attributes:
        learner: The Keras layer that holds the whole model.
        card: The description of the model that is written into each export: its inputs, its preprocessing
            and its metrics on the val split.
        scratch: A local folder in which an export is built before it is moved into place.
        beside_card: The contents of the files that the card refers to, by name.
    """

    learner: Learner
    card: ModelCard
    scratch: str
    beside_card: Mapping[str, bytes] = field(default_factory=dict)

    def save(
        self,
        folder: str,
        *,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        with_onnx: bool = False,
    ) -> str:
        """Writes the model as a TensorFlow SavedModel, which appears whole or not at all.

        The signature `serving_default` takes serialized `tf.Example`s, and `serve_features` takes a float32
        tensor for each input.

        Args:
            folder: The local folder to create. If it already exists, it is left as it is.
            assets_extra: Files to copy into the export's `assets.extra/`, as a mapping from each one's name
                there to its path. The default is none.
            as_text: Whether to write the graph as `saved_model.pbtxt` instead of `saved_model.pb`.
            with_onnx: Whether to write `model.onnx` into the folder too, which needs the extra `onnx`.

        Returns:
            The path `folder`.

        Raises:
            StorageError: The export could not be written.
        """
        if os.path.isdir(folder):
            return folder
        archive = keras.export.ExportArchive()
        archive.track(self.learner)
        # The first endpoint also becomes `serving_default`.
        archive.add_endpoint(
            "serving_default", self.learner.serve_examples, [tf.TensorSpec([None], tf.string, "examples")]
        )
        archive.add_endpoint("serve_features", self.learner.serving_graph, [self.learner.input_signature()])
        with storage.writing(folder):
            os.makedirs(self.scratch, exist_ok=True)
            partial = os.path.join(tempfile.mkdtemp(dir=self.scratch), "export")
            try:
                archive.write_out(partial, verbose=False)
            except tf.errors.OpError as error:
                raise StorageError(f"cannot write {folder}: {error.message}") from error
            storage.write_bytes(os.path.join(partial, CARD_IN_EXPORT), text.to_json(self.card))
            for name, source in (assets_extra or {}).items():
                storage.copy(source, os.path.join(partial, "assets.extra", name))
            for name, content in self.beside_card.items():
                storage.write_bytes(os.path.join(partial, "assets.extra", name), content)
            if with_onnx:
                storage.write_bytes(os.path.join(partial, ONNX_FILE), to_onnx(self.learner, self.card))
            if as_text:
                binary = os.path.join(partial, "saved_model.pb")
                graph = saved_model_pb2.SavedModel.FromString(storage.read_bytes(binary))
                storage.write_bytes(binary + "txt", text_format.MessageToString(graph).encode())
                os.remove(binary)
            os.makedirs(os.path.dirname(folder), exist_ok=True)
            os.rename(partial, folder)
            os.rmdir(os.path.dirname(partial))
        return folder

    def discard(self, folder: str) -> None:
        """Deletes an export. It is first moved away, so that no reader sees it partly deleted.

        Args:
            folder: The export's local folder.
        """
        os.makedirs(self.scratch, exist_ok=True)
        trash = tempfile.mkdtemp(dir=self.scratch)
        os.rename(folder, os.path.join(trash, "export"))
        shutil.rmtree(trash)
