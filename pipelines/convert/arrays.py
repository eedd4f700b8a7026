"""A split as NumPy arrays or as Parquet, for PyTorch and scikit-learn."""

import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam import storage
from exobeam.configs.labels import SCHEMES_BY_FEATURE, canonical_label
from exobeam.configs.manifest import FeatureSpec, Manifest
from exobeam.pipelines.convert.shuffling import Shuffled
from exobeam.transforms.records.example import decode_example, first_value

# An added column: 1 for the positive class, 0 for the negative, -1 for neither.
TARGET = "target"
_ROW_GROUP_BYTES = 2**25


def target_of(example: Mapping[str, NDArray[Any]], about: Manifest) -> int:
    label = canonical_label(str(first_value(example, *SCHEMES_BY_FEATURE)))
    return 1 if label in about.labels.positive else 0 if label in about.labels.negative else -1


def _specs(about: Manifest) -> dict[str, FeatureSpec]:
    specs = dict(about.features)
    for name in [name for name in specs if name.endswith("_float64")]:
        specs[name] = FeatureSpec(type="float", shape=(-1,))
    return ({TARGET: FeatureSpec(type="int64")} if specs.keys() & SCHEMES_BY_FEATURE else {}) | specs


def _rows(records: Shuffled, about: Manifest) -> Iterator[dict[str, NDArray[Any]]]:
    """Each example with every feature, in its dataset's type. An absent one is NaN, -1 or empty."""
    specs = _specs(about)
    for example in map(decode_example, records):
        example = {TARGET: np.array([target_of(example, about)])} | example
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
        yield row


def write_npz(records: Shuffled, about: Manifest, _: Sequence[str] | None, path: str) -> int:
    """One array a feature, examples first. One of varying length is joined, with `<name>_lengths`."""
    rows, arrays = list(_rows(records, about)), {}
    for name, spec in _specs(about).items():
        parts = [row[name] for row in rows]
        if spec.shape == (-1,):
            arrays[name] = np.concatenate(parts)
            arrays[f"{name}_lengths"] = np.array([x.size for x in parts])
        else:
            arrays[name] = np.stack(parts).reshape(len(rows), *(() if spec.shape == (1,) else spec.shape))
    # Not np.savez, whose own parameter names could clash with a column's.
    with storage.writing(path), zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return len(rows)


def write_parquet(records: Shuffled, about: Manifest, _: Sequence[str] | None, path: str) -> int:
    """One column a feature; a view is a list."""
    import pyarrow as pa
    from pyarrow import parquet

    types = {}
    for name, spec in _specs(about).items():
        item = {
            "float": pa.float64() if name.endswith("_float64") else pa.float32(),
            "int64": pa.int64(),
            "bytes": pa.string(),
        }[spec.type]
        types[name] = item if spec.shape == (1,) else pa.list_(item)
    schema, rows = pa.schema(types), _rows(records, about)
    group = max(_ROW_GROUP_BYTES // len(next(iter(records))), 1)
    with storage.writing(path), parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(rows, group)):
            columns = {
                x: [row[x] if pa.types.is_list(kind) else row[x].item() for row in chunk]
                for x, kind in types.items()
            }
            writer.write_table(pa.table(columns, schema=schema))
    return len(records)
