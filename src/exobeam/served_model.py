"""Running an export. This needs TensorFlow alone, which is all that a scoring worker installs."""

import os
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from exobeam import storage
from exobeam.errors import InputError


def load_tensorflow() -> Any:
    """Import TensorFlow, which takes seconds, without its start-up notes."""
    if "tensorflow" in sys.modules:
        import tensorflow as tf

        return tf
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The notes, such as an "error" for having no GPU, go straight to the file descriptor.
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
    tf.get_logger().setLevel("ERROR")
    return tf


class ServedModel:
    """The SavedModel at a local or gs:// path."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._tf = tf = load_tensorflow()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                local = os.path.join(scratch, "export")
                if storage.is_remote(path):
                    for name in storage.walk(path):
                        storage.copy(storage.join(path, name), os.path.join(local, name))
                else:  # TensorFlow reads a path as a pattern, so it would not find `run [2]`.
                    os.symlink(path, local)
                self._loaded = tf.saved_model.load(local)
        except (OSError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"the export {path} is damaged: {error}") from None

    def serve(self, examples: Any) -> dict[str, Any]:
        """The output tensors for a tensor of serialized examples."""
        return dict(self._loaded.signatures["serving_default"](examples=examples))

    def score_features(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The outputs for float32 inputs by name, each with the batch first."""
        outputs = self._loaded.serve_features({name: self._tf.constant(x) for name, x in inputs.items()})
        return {name: values.numpy() for name, values in outputs.items()}
