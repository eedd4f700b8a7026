"""Record formats, without TensorFlow."""
