"""Examples as rows that all have the same typed columns, for tools other than TensorFlow."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam.configs.labels import SCHEMES_BY_FEATURE, LabelScheme, canonical_label
from exobeam.configs.manifest import FeatureSpec
from exobeam.transforms.records.exact_values import ExactValues
from exobeam.transforms.records.example import first_value

# An added column: 1 for the positive class, 0 for the negative, -1 for neither.
TARGET = "target"
Row = Mapping[str, NDArray[Any]]


def target_of(example: Row, labels: LabelScheme) -> int:
    label = canonical_label(str(first_value(example, *SCHEMES_BY_FEATURE)))
    return 1 if label in labels.positive else 0 if label in labels.negative else -1


def column_specs(features: Mapping[str, FeatureSpec]) -> dict[str, FeatureSpec]:
    """The features, with a target if there is a label, and with packed float64 arrays unpacked."""
    specs = dict(features)
    for name in [name for name in specs if name.endswith("_float64")]:
        specs[name] = FeatureSpec(type="float", shape=(-1,))
    return ({TARGET: FeatureSpec(type="int64")} if specs.keys() & SCHEMES_BY_FEATURE else {}) | specs


def typed_rows(
    examples: Iterable[Row], features: Mapping[str, FeatureSpec], labels: LabelScheme, exact: ExactValues
) -> Iterator[Row]:
    """Each example with every column, in its dataset's type. An absent one is NaN, -1 or empty."""
    specs = column_specs(features)
    for example in examples:
        example = {TARGET: np.array([target_of(example, labels)]), **example}
        row = {}
        for name, spec in specs.items():
            fill = {"float": np.float32("nan"), "int64": -1, "bytes": b""}[spec.type]
            values = example[name] if name in example else np.full(max(math.prod(spec.shape), 0), fill)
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
