"""Loading an export. This needs TensorFlow alone, which is all that a scoring worker installs."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from exobeam import storage
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.errors import InputError


class LoadedModel:
    def __init__(self, path: str) -> None:
        self.path = path
        self.card = read_card(storage.join(path, CARD_IN_EXPORT))
        try:
            with tempfile.TemporaryDirectory() as scratch:
                if storage.is_remote(path):
                    for name in storage.walk(path):
                        storage.copy(storage.join(path, name), os.path.join(scratch, name))
                self._loaded = tf.saved_model.load(scratch if storage.is_remote(path) else path)
        except (OSError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"the export {path} is damaged: {error}") from None

    def serve(self, examples: tf.Tensor) -> dict[str, tf.Tensor]:
        """The outputs for serialized examples."""
        return dict(self._loaded.signatures["serving_default"](examples=examples))

    def score_features(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The outputs for float32 inputs by name, each with the batch first."""
        outputs = self._loaded.serve_features({name: tf.constant(x) for name, x in inputs.items()})
        return {name: values.numpy() for name, values in outputs.items()}
