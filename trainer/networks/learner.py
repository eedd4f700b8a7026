"""What train-and-evaluate needs of a model."""

from typing import Any

import keras
import tensorflow as tf

from exobeam.configs import Settings
from exobeam.configs.model_card import Schema
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.inputs import parse_inputs
from exobeam.trainer.data.parsing import Tensors


class Learner(keras.layers.Layer):
    """All of its state is in Keras variables, whose shapes follow from the settings and the schema."""

    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(name="exobeam")
        self.settings, self.schema = settings, schema
        self.built = True

    def networks(self) -> list[keras.Model]:
        """The members of the ensemble."""
        raise NotImplementedError

    def fit_before_training(self, data: TrainingData) -> None:
        """Fit whatever gradient descent does not: scales, trees."""
        raise NotImplementedError

    def adapt_to(self, data: TrainingData, *, same_outputs: bool) -> None:
        """In place of `fit_before_training`, when the weights have come from another model."""

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        raise NotImplementedError

    def training_loss(self, batch: Any) -> tf.Tensor:
        raise NotImplementedError

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        raise NotImplementedError

    def serve_features(self, inputs: Tensors) -> Tensors:
        raise NotImplementedError

    def serve_examples(self, examples: tf.Tensor) -> Tensors:
        return self.serve_features(parse_inputs(examples, self.schema))

    def constant(self, name: str, shape: tuple[int, ...], fill: str = "zeros", dtype: str = "float32") -> Any:
        return self.add_weight(shape=shape, initializer=fill, dtype=dtype, trainable=False, name=name)
