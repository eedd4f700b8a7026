"""Loads and runs an exported model. This needs only TensorFlow or, for a portable export, onnxruntime."""

import os
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from exobeam import storage
from exobeam.errors import InputError


def load_tensorflow() -> Any:
    """Imports and returns TensorFlow, which takes seconds, and hides its start-up messages."""
    if "tensorflow" in sys.modules:
        import tensorflow as tf

        return tf
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The messages, such as an "error" for having no GPU, bypass sys.stderr, so redirect the descriptor.
    sys.stderr.flush()
    original_stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as devnull:
            os.dup2(devnull.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(original_stderr, 2)
        os.close(original_stderr)
    tf.get_logger().setLevel("ERROR")
    return tf


class ServedModel:
    """An exported SavedModel, loaded from a local or gs:// path."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._tf = tf = load_tensorflow()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                local = os.path.join(scratch, "export")
                if storage.is_remote(path):
                    for name in storage.walk(path):
                        storage.copy(storage.join(path, name), os.path.join(local, name))
                else:
                    # TensorFlow treats a path as a glob pattern, and would not find a folder such as
                    # `run [2]`, so it is given a link with a plain name.
                    os.symlink(path, local)
                self._loaded = tf.saved_model.load(local)
        except (OSError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"the export {path} is damaged: {error}") from None

    def serve(self, examples: Any) -> dict[str, Any]:
        """Runs the model on a tensor of serialized tf.Examples, and returns its output tensors by name."""
        return dict(self._loaded.signatures["serving_default"](examples=examples))

    def score_features(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Runs the model on float32 arrays by feature name, each with the batch as its first axis."""
        tensors = {name: self._tf.constant(values) for name, values in inputs.items()}
        outputs = self._loaded.serve_features(tensors)
        return {name: values.numpy() for name, values in outputs.items()}


class PortableModel:
    """An export's ONNX model, which loads in a small fraction of the time that TensorFlow takes."""

    def __init__(self, path: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # The stars' processes already use every core.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            storage.read_bytes(path), options, ["CPUExecutionProvider"]
        )

    def score_features(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, dict(inputs)), strict=True))
