"""Turns examples into rows that all have the same typed columns, for tools other than TensorFlow."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam.configs.labels import SCHEMES_BY_FEATURE, LabelScheme, canonical_label
from exobeam.configs.manifest import FeatureSpec
from exobeam.transforms.jobs.outputs.exact_values import ExactValues
from exobeam.transforms.records.example import first_value

# An added column: 1 for the positive class, 0 for the negative, -1 for neither.
TARGET = "target"
Row = Mapping[str, NDArray[Any]]
_FILL_VALUES = {"float": np.float32("nan"), "int64": -1, "bytes": b""}


def target_of(example: Row, labels: LabelScheme) -> int:
    label = canonical_label(str(first_value(example, *SCHEMES_BY_FEATURE)))
    if label in labels.positive:
        return 1
    return 0 if label in labels.negative else -1


def column_specs(features: Mapping[str, FeatureSpec]) -> dict[str, FeatureSpec]:
    """Returns the type and shape of each column: `target`, if there is a label, and then the features.

    A feature whose name ends in `_float64` is stored as packed bytes, and becomes a column of floats.
    """
    has_label = any(name in SCHEMES_BY_FEATURE for name in features)
    specs = {TARGET: FeatureSpec(type="int64")} if has_label else {}
    for name, spec in features.items():
        specs[name] = FeatureSpec(type="float", shape=(-1,)) if name.endswith("_float64") else spec
    return specs


def typed_rows(
    examples: Iterable[Row], features: Mapping[str, FeatureSpec], labels: LabelScheme, exact: ExactValues
) -> Iterator[Row]:
    """Yields each example with every column, in the dataset's type. An absent value is NaN, -1 or empty."""
    specs = column_specs(features)
    for example in examples:
        example = {TARGET: np.array([target_of(example, labels)]), **example}
        row = {}
        for name, spec in specs.items():
            if name in example:
                values = example[name]
            else:
                size = max(math.prod(spec.shape), 0)  # A feature of varying length has the shape (-1,).
                values = np.full(size, _FILL_VALUES[spec.type])
            if name.endswith("_float64") and name in example:
                values = np.frombuffer(values[0], "<f8")
            elif spec.type == "bytes":
                values = np.array(
                    [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in values]
                )
            else:
                values = values.astype(np.float32 if spec.type == "float" else np.int64)
            row[name] = values
        yield row | {name: values for name, values in exact.restore(example).items() if name in row}
