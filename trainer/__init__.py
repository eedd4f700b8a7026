"""Trains a model on TFRecord shards and exports it.

Importing this package loads TensorFlow, with its start-up messages silenced.
"""

from exobeam.served_model import load_tensorflow

load_tensorflow()
