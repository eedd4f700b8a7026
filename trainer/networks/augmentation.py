"""Random changes to a training batch that keep its labels valid."""

import keras
import tensorflow as tf

from exobeam.configs.model import Augmentation
from exobeam.trainer.data.parsing import Tensors
from exobeam.trainer.networks.architectures import SCALARS


def augment(inputs: Tensors, options: Augmentation, seeds: keras.random.SeedGenerator) -> Tensors:
    """Returns the batch with random time reversal and noise applied.

    All of an example's views are reversed together, and get noise of the same relative strength.
    """
    batch_size = next(iter(inputs.values())).shape[0]
    flip, strength = tf.unstack(keras.random.uniform((2, batch_size), seed=seeds))
    augmented = {}
    for name, values in inputs.items():
        if name == SCALARS:
            if options.scalar_noise:
                values += options.scalar_noise * keras.random.normal(values.shape, seed=seeds)
        else:
            per_example = (batch_size, *[1] * (len(values.shape) - 1))
            if options.time_reversal:
                values = tf.where(tf.reshape(flip, per_example) < 0.5, values[..., ::-1], values)
            if options.noise:
                scatter = tf.reduce_mean(tf.abs(values[..., 1:] - values[..., :-1]), axis=-1, keepdims=True)
                noise = 2 * options.noise * tf.reshape(strength, per_example) * scatter
                values += noise * keras.random.normal(values.shape, seed=seeds)
        augmented[name] = values
    return augmented
