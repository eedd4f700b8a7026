"""The interface through which a model is trained, evaluated and exported."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from exobeam.configs import Settings
from exobeam.configs.model_card import Schema
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.inputs import parse_inputs
from exobeam.trainer.data.parsing import Tensors


class Learner(keras.layers.Layer):
    """The base class of a whole model: its networks, its loss and its serving functions.

    All of its state is in Keras variables, whose shapes follow from the settings and the schema.
    """

    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(name="exobeam")
        self.settings, self.schema = settings, schema
        self.built = True

    def networks(self) -> list[keras.Model]:
        """Returns the members of the ensemble."""
        raise NotImplementedError

    def fit_before_training(self, data: TrainingData) -> None:
        """Fits the parts that gradient descent does not train, such as input scales and trees."""
        raise NotImplementedError

    def adapt_to(self, data: TrainingData, *, same_outputs: bool) -> None:
        """Takes the place of `fit_before_training` when the weights have come from another model."""

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        """Returns an endless, shuffled stream of the batches that `training_loss` takes."""
        raise NotImplementedError

    def training_loss(self, batch: Any) -> tf.Tensor:
        raise NotImplementedError

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        """Returns the names, shapes and types of the inputs of `serve_features`."""
        raise NotImplementedError

    def serve_features(self, inputs: Tensors) -> Tensors:
        """Returns the model's outputs, which always include `score`, for a batch of parsed inputs."""
        raise NotImplementedError

    @cached_property
    def serving_graph(self) -> Callable[[Tensors], Tensors]:
        """`serve_features` as one graph. Tracing takes seconds, so all evaluations and exports share it."""
        return tf.function(self.serve_features, input_signature=[self.input_signature()], autograph=False)

    def serve_examples(self, examples: tf.Tensor) -> Tensors:
        """Returns the model's outputs for a batch of serialized `tf.Example`s."""
        return self.serving_graph(parse_inputs(examples, self.schema))

    def add_fixed_weight(self, name: str, shape: tuple[int, ...], fill: str = "zeros") -> Any:
        """Adds a variable that is checkpointed and exported, but that gradient descent does not train."""
        return self.add_weight(shape=shape, initializer=fill, dtype="float32", trainable=False, name=name)
