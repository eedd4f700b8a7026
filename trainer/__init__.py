"""Shards in, exported model out. Importing this package loads TensorFlow, without its chatter."""

import os
import sys


def _load_tensorflow_quietly() -> None:
    # Its start-up notes, such as an "error" for having no GPU, go straight to the file descriptor.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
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


if "tensorflow" not in sys.modules:
    _load_tensorflow_quietly()
