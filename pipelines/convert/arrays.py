"""A split as NumPy arrays or as Parquet, for PyTorch and scikit-learn."""

import zipfile
from itertools import islice

import numpy as np

from exobeam import storage
from exobeam.configs.manifest import Manifest
from exobeam.pipelines.convert.shuffling import Shuffled
from exobeam.transforms.records.columns import column_specs, typed_rows
from exobeam.transforms.records.exact_values import ExactValues
from exobeam.transforms.records.example import decode_example

_ROW_GROUP_BYTES = 2**25


def write_npz(records: Shuffled, about: Manifest, path: str, *, exact: ExactValues) -> int:
    """One array a feature, examples first. One of varying length is joined, with `<name>_lengths`."""
    rows, arrays = list(typed_rows(map(decode_example, records), about.features, about.labels, exact)), {}
    for name, spec in column_specs(about.features).items():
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


def write_parquet(records: Shuffled, about: Manifest, path: str, *, exact: ExactValues) -> int:
    """One column a feature; a view is a list."""
    import pyarrow as pa
    from pyarrow import parquet

    types = {}
    for name, spec in column_specs(about.features).items():
        item = {
            "float": pa.float64() if name.endswith("_float64") or name in exact.names else pa.float32(),
            "int64": pa.int64(),
            "bytes": pa.string(),
        }[spec.type]
        types[name] = item if spec.shape == (1,) else pa.list_(item)
    schema, rows = (
        pa.schema(types),
        typed_rows(map(decode_example, records), about.features, about.labels, exact),
    )
    group = max(_ROW_GROUP_BYTES // len(next(iter(records))), 1)
    with storage.writing(path), parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(rows, group)):
            columns = {
                x: [row[x] if pa.types.is_list(kind) else row[x].item() for row in chunk]
                for x, kind in types.items()
            }
            writer.write_table(pa.table(columns, schema=schema))
    return len(records)
