"""Builds one member of an ensemble: a built-in network, or the user's own."""

import math
import re
import warnings
import zlib
from typing import Any

import keras
from keras import layers, ops

from exobeam.configs import Settings
from exobeam.configs.model import BUILT_IN_ARCHITECTURES, Column, ModelSettings, features_in
from exobeam.configs.plug_ins import load_training_code
from exobeam.errors import ModelError, SettingsError
from exobeam.user_code import report_user_errors

SCALARS = "scalars"


def graph_name(feature: str) -> str:
    """Returns a feature's name as TensorFlow allows it. A checksum tells apart those that had to change."""
    if re.fullmatch(r"[A-Za-z0-9][\w.-]*", feature, re.ASCII):
        return feature
    return "_".join([*re.findall("[A-Za-z0-9]+", feature), f"x{zlib.crc32(feature.encode()):08x}"])


def build_member(shapes: dict[str, tuple[int, ...]], outputs: int, settings: Settings) -> keras.Model:
    """Builds a network from inputs of these shapes (the views, and SCALARS) to `outputs` logits."""
    model = settings.model
    # Keras would have each key be its tensor's name, which cannot hold a space.
    warnings.filterwarnings("ignore", "When providing `inputs` as a dict", UserWarning)
    inputs = {name: keras.Input(shape, name=graph_name(name)) for name, shape in shapes.items()}
    if model.architecture in BUILT_IN_ARCHITECTURES:
        return keras.Model(inputs, _built_in_logits(inputs, outputs, model))

    description = f"the model {model.architecture}"
    build = load_training_code(model.architecture, settings, description)
    with report_user_errors(description):
        built = build(dict(inputs), outputs, **model.arguments)
        network = built if isinstance(built, keras.Model) or built is None else keras.Model(inputs, built)
        shape = None
        if network is not None:
            trial_batch = {name: ops.zeros((2, *input_shape)) for name, input_shape in shapes.items()}
            shape = tuple(network(trial_batch).shape)
    if network is None or shape != (2, outputs):
        gave = "nothing" if shape is None else f"the shape {(None, *shape[1:])}"
        raise ModelError(f"{description} must give logits of the shape (None, {outputs}), and gave {gave}")
    if not network.trainable_weights:
        raise ModelError(f"{description} has no weights to train")
    return network


def _built_in_logits(inputs: dict[str, Any], outputs: int, model: ModelSettings) -> Any:
    """Applies the convolutional, dense or linear architecture to Keras inputs, and returns the logits."""
    is_linear = model.architecture == "linear"
    branches = []
    for stack, column in model.columns.items():
        # The views of a stack become the channels of one tensor, of the shape (batch, bins, channels).
        names = features_in(stack, inputs)
        if column.image:
            branches.append(_image_column([inputs[name] for name in names], names, column, model))
            continue
        rows = [layers.Reshape((-1, inputs[name].shape[-1]))(inputs[name]) for name in names]
        x = layers.Permute((2, 1))(layers.Concatenate(axis=1)(rows) if len(rows) > 1 else rows[0])
        if column.max_bins and x.shape[1] > column.max_bins:
            x = layers.AveragePooling1D(math.ceil(x.shape[1] / column.max_bins), padding="same")(x)
        if model.compress_views:
            x = ops.arcsinh(2 * x)
        if model.architecture == "convolutional":
            branches.append(_convolutional_column(x, names, column, model))
        else:
            branches.append(layers.Flatten()(x))
    if SCALARS in inputs:
        x = inputs[SCALARS]
        if model.scalar_units and not is_linear:
            x = layers.Dense(model.scalar_units, model.activation, name="scalars.dense")(x)
        branches.append(x)
    x = layers.Concatenate()(branches) if len(branches) > 1 else branches[0]
    if not is_linear:
        for depth, units in enumerate(model.dense_units):
            x = _dropout(layers.Dense(units, model.activation, name=f"head.dense{depth}")(x), model.dropout)
    return layers.Dense(outputs, name="head.logits")(x)


def _convolutional_column(x: Any, names: list[str], column: Column, model: ModelSettings) -> Any:
    # Checkpoints store weights under these layers' names, so a name must never change.
    stem = ".".join(map(graph_name, names))
    for block, filters in enumerate(column.filters):
        if x.shape[1] < column.pool_size:
            raise SettingsError(
                f"model.views.{'+'.join(names)}: the view is down to {x.shape[1]} bins before "
                f"block {block + 1}, too few to pool {column.pool_size}: use fewer blocks"
            )
        for index in range(column.convolutions):
            layer = f"{stem}.block{block}.conv{index}"
            x = layers.Conv1D(filters, column.kernel_size, padding="same", name=layer)(x)
            if model.batch_norm:
                x = layers.BatchNormalization(momentum=0.9, name=f"{layer}.norm")(x)
            x = layers.ReLU()(x)
        x = layers.MaxPooling1D(column.pool_size, column.pool_stride)(x)
    x = layers.Flatten()(x)
    if column.output_units:
        x = layers.Dense(column.output_units, "relu", name=f"{stem}.dense")(_dropout(x, model.dropout))
    return x


def _image_column(images: list[Any], names: list[str], column: Column, model: ModelSettings) -> Any:
    if len(images) < 2 or any(len(image.shape) != 3 for image in images):
        raise SettingsError(f"model.views.{'+'.join(names)}: give images and then their mask, joined by +")
    stem, x = ".".join(map(graph_name, names)), ops.stack(images, axis=-1)
    for block, filters in enumerate(column.filters):
        for index in range(column.convolutions):
            layer = f"{stem}.block{block}.conv{index}"
            x = layers.Conv2D(filters, column.kernel_size, padding="same", activation="relu", name=layer)(x)
        x = layers.MaxPooling2D(column.pool_size, column.pool_stride, padding="same")(x)
    x = layers.Flatten()(x)
    if column.output_units:
        x = layers.Dense(column.output_units, "relu", name=f"{stem}.dense")(_dropout(x, model.dropout))
    # Augmentation's noise is in proportion to an image's own, so an empty mask stays empty.
    has_images = ops.cast(ops.max(layers.Flatten()(images[-1]), axis=1, keepdims=True) > 0, x.dtype)
    return layers.Concatenate()([x * has_images, has_images])


def _dropout(x: Any, rate: float) -> Any:
    return layers.Dropout(rate)(x) if rate else x
