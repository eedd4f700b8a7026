"""Shards in, exported model out. Importing this package loads TensorFlow, without its chatter."""

from exobeam.served_model import load_tensorflow

load_tensorflow()
