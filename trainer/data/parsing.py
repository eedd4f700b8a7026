"""Serialized examples to tensors. Training, evaluation and the export all parse through this."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import tensorflow as tf

from exobeam.configs.model_card import FeatureType, Schema

Tensors = dict[str, tf.Tensor]
_NO_INTEGER = -(2**63)
_DEFAULTS = {"float": (tf.float32, float("nan")), "int64": (tf.int64, _NO_INTEGER), "bytes": (tf.string, "")}


@dataclass(frozen=True)
class Annotations:
    """The features that say what an example is, each by name with its type. The first present counts."""

    label: dict[str, FeatureType] = field(default_factory=dict)
    star: dict[str, FeatureType] = field(default_factory=dict)
    number: dict[str, FeatureType] = field(default_factory=dict)
    target: dict[str, FeatureType] = field(default_factory=dict)


def input_spec(schema: Schema) -> dict[str, object]:
    if schema.task == "sequence":
        return {
            "flux": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
            "mask": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
        }
    views = {name: tf.io.FixedLenFeature(shape, tf.float32) for name, shape in schema.views.items()}
    return views | optional_spec(*schema.scalars.values())


def optional_spec(*groups: Mapping[str, FeatureType]) -> dict[str, object]:
    return {
        name: tf.io.FixedLenFeature([], *_DEFAULTS[kind]) for group in groups for name, kind in group.items()
    }


def inputs_of(parsed: Tensors, schema: Schema) -> Tensors:
    """The model's inputs, all float32. A scalar that is absent is NaN."""
    if schema.task == "sequence":
        return {"flux": parsed["flux"], "mask": tf.cast(parsed["mask"], tf.float32)}
    scalars = {name: number_of(parsed, names) for name, names in schema.scalars.items()}
    return {name: parsed[name] for name in schema.views} | scalars


def parse_inputs(serialized: tf.Tensor, schema: Schema) -> Tensors:
    return inputs_of(tf.io.parse_example(serialized, input_spec(schema)), schema)


def number_of(parsed: Tensors, names: Mapping[str, FeatureType]) -> tf.Tensor:
    result = None
    for name, kind in names.items():
        value = tf.cast(parsed[name], tf.float32)
        if kind == "int64":
            value = tf.where(parsed[name] == _NO_INTEGER, float("nan"), value)
        result = value if result is None else tf.where(tf.math.is_nan(result), value, result)
    return result


def text_of(parsed: Tensors, names: Mapping[str, FeatureType], like: tf.Tensor) -> tf.Tensor:
    """The first of these features that each example has, as text; empty if none."""
    result = tf.fill(tf.shape(like), "")
    for name, kind in names.items():
        value = parsed[name]
        if kind != "bytes":
            absent = tf.math.is_nan(value) if kind == "float" else value == _NO_INTEGER
            value = tf.where(absent, "", tf.strings.as_string(value))
        result = tf.where(result == "", value, result)
    return result
