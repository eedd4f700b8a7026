"""Parsing the features that an example may lack: its scalars, label, ids and target."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import tensorflow as tf

from exobeam.configs.model_card import FeatureType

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


def optional_spec(*groups: Mapping[str, FeatureType]) -> dict[str, object]:
    return {
        name: tf.io.FixedLenFeature([], *_DEFAULTS[kind]) for group in groups for name, kind in group.items()
    }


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
