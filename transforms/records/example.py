"""Converts between serialised tf.Examples and NumPy arrays."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.records import star_features
from exobeam.errors import DatasetError
from exobeam.transforms.records.protos import Field, message_classes

Value = int | float | str | bytes | NDArray[Any]

_Example = message_classes(
    "tensorflow",
    "proto3",
    {
        "BytesList": [Field("value", 1, "bytes", "repeated")],
        "FloatList": [Field("value", 1, "float", "repeated")],
        "Int64List": [Field("value", 1, "int64", "repeated")],
        "Feature": [
            Field("bytes_list", 1, "BytesList", "oneof"),
            Field("float_list", 2, "FloatList", "oneof"),
            Field("int64_list", 3, "Int64List", "oneof"),
        ],
        "Features": [Field("feature", 1, "Feature", "map")],
        "Example": [Field("features", 1, "Features")],
    },
)["Example"]
_DTYPES = {"float_list": np.float32, "int64_list": np.int64, "bytes_list": object}


def encode_example(features: Mapping[str, Value]) -> bytes:
    """Serialises features as a tf.Example. A value's Python or NumPy type decides its feature's type."""
    example = _Example()
    by_name = example.features.feature
    for name, value in features.items():
        feature = by_name[name]
        if isinstance(value, str | bytes):
            feature.bytes_list.value.append(value.encode() if isinstance(value, str) else value)
        elif isinstance(value, float):
            feature.float_list.value.append(value)
        elif isinstance(value, int):
            feature.int64_list.value.append(value)
        elif value.dtype.kind == "f":
            # Appending would make a Python object of each value, so the list is parsed from its wire format
            # instead, which is a plain copy: the tag of field 1 (b"\n"), the length, and the packed floats.
            with np.errstate(over="ignore"):
                packed = value.astype("<f4").tobytes()
            feature.float_list.MergeFromString(b"\n" + _varint(len(packed)) + packed)
        else:
            values = feature.int64_list if value.dtype.kind in "iub" else feature.bytes_list
            values.SetInParent()
            values.value.extend((value.astype(np.int64) if value.dtype == bool else value).ravel().tolist())
    return example.SerializeToString(deterministic=True)


def decode_example(data: bytes, source: str = "a record") -> dict[str, NDArray[Any]]:
    """Returns each feature as a one-dimensional array: float32, int64, or objects for bytes."""
    try:
        example = _Example.FromString(data)
    except DecodeError:
        raise DatasetError(f"{source} does not hold tf.Examples") from None
    decoded = {}
    for name, feature in example.features.feature.items():
        kind = feature.WhichOneof("kind") or "float_list"
        decoded[name] = np.array(getattr(feature, kind).value[:], _DTYPES[kind])
    return dict(sorted(decoded.items()))


def first_value(features: Mapping[str, NDArray[Any]], *names: str) -> Any:
    """Returns the value of the first named feature that holds exactly one, or "". Bytes become text."""
    for name in names:
        if name in features and features[name].size == 1:
            value = features[name].item()
            return value.decode(errors="replace") if isinstance(value, bytes) else value
    return ""


def star_of(features: Mapping[str, NDArray[Any]]) -> Any:
    """Returns the id of an example's star, or ""."""
    return first_value(features, *star_features(features))


def keep_features(data: bytes, names: Collection[str]) -> bytes:
    """Returns the example with only the named features, and those that hold its ids and its label."""
    features = decode_example(data)
    kept = {*names, *star_features(features), *SCHEMES_BY_FEATURE, "event_id"}
    return encode_example({name: values for name, values in features.items() if name in kept})


def spec_of(values: NDArray[Any]) -> FeatureSpec:
    """Returns the type and shape of a decoded feature."""
    if values.dtype.kind == "f":
        return FeatureSpec(type="float", shape=values.shape)
    return FeatureSpec(type="int64" if values.dtype.kind == "i" else "bytes", shape=values.shape)


def _varint(number: int) -> bytes:
    """Encodes a number as protobuf does: seven bits a byte, lowest first, with the top bit meaning "more"."""
    septets = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([septet | 0x80 for septet in septets[:-1]] + septets[-1:])
