"""Parses the features that an example may lack: its scalars, label, ids and target."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import tensorflow as tf

from exobeam.configs.model_card import FeatureType

Tensors = dict[str, tf.Tensor]
_MISSING_INTEGER = -(2**63)
_DEFAULTS = {
    "float": (tf.float32, float("nan")),
    "int64": (tf.int64, _MISSING_INTEGER),
    "bytes": (tf.string, ""),
}


@dataclass(frozen=True)
class Annotations:
    """The features that hold an example's label, star id, event number, regression target and other columns.

    Each maps the names of the candidate features to their types. The first that an example has is used.
    """

    label: dict[str, FeatureType] = field(default_factory=dict)
    star: dict[str, FeatureType] = field(default_factory=dict)
    number: dict[str, FeatureType] = field(default_factory=dict)
    target: dict[str, FeatureType] = field(default_factory=dict)
    columns: dict[str, dict[str, FeatureType]] = field(default_factory=dict)

    def spec(self) -> dict[str, object]:
        return optional_spec(self.label, self.star, self.number, self.target, *self.columns.values())


def optional_spec(*groups: Mapping[str, FeatureType]) -> dict[str, object]:
    """Returns a parsing specification in which each feature is one value, with a default if it is absent."""
    return {
        name: tf.io.FixedLenFeature([], *_DEFAULTS[kind]) for group in groups for name, kind in group.items()
    }


def first_number(parsed: Tensors, names: Mapping[str, FeatureType]) -> tf.Tensor:
    """Returns, for each example, the first of the features `names` that it has, as float32; NaN if none."""
    result = None
    for name, kind in names.items():
        value = tf.cast(parsed[name], tf.float32)
        if kind == "int64":
            value = tf.where(parsed[name] == _MISSING_INTEGER, float("nan"), value)
        result = value if result is None else tf.where(tf.math.is_nan(result), value, result)
    return result


def first_text(parsed: Tensors, names: Mapping[str, FeatureType], like: tf.Tensor) -> tf.Tensor:
    """Returns, for each example, the first of the features `names` that it has, as text; empty if none.

    The result has the shape of `like`, even if `names` is empty.
    """
    result = tf.fill(tf.shape(like), "")
    for name, kind in names.items():
        value = parsed[name]
        if kind != "bytes":
            absent = tf.math.is_nan(value) if kind == "float" else value == _MISSING_INTEGER
            value = tf.where(absent, "", tf.strings.as_string(value))
        result = tf.where(result == "", value, result)
    return result
