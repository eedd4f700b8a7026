"""A split as NumPy arrays or as Parquet, for PyTorch and scikit-learn."""

import zipfile
from itertools import islice

import numpy as np

from exobeam import storage
from exobeam.configs.manifest import Manifest
from exobeam.pipelines.convert.shuffling import ShuffledRecords
from exobeam.transforms.jobs.outputs.columns import column_specs, typed_rows
from exobeam.transforms.jobs.outputs.exact_values import ExactValues
from exobeam.transforms.records.example import decode_example

_ROW_GROUP_BYTES = 2**25


def write_npz(records: ShuffledRecords, manifest: Manifest, path: str, *, exact: ExactValues) -> int:
    """Write one array for each feature, with the examples along its first axis, and return their number.

    A feature of varying length is concatenated, and `<name>_lengths` gives each example's length.
    """
    rows = list(typed_rows(map(decode_example, records), manifest.features, manifest.labels, exact))
    arrays = {}
    for name, spec in column_specs(manifest.features).items():
        parts = [row[name] for row in rows]
        if spec.shape == (-1,):
            arrays[name] = np.concatenate(parts)
            arrays[f"{name}_lengths"] = np.array([part.size for part in parts])
        else:
            example_shape = () if spec.shape == (1,) else spec.shape
            arrays[name] = np.stack(parts).reshape(len(rows), *example_shape)
    # np.savez is avoided because a feature's name could clash with one of its parameters.
    with storage.writing(path), zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return len(rows)


def write_parquet(records: ShuffledRecords, manifest: Manifest, path: str, *, exact: ExactValues) -> int:
    """Write one column for each feature, with views as lists, and return the number of examples."""
    import pyarrow as pa
    from pyarrow import parquet

    types = {}
    for name, spec in column_specs(manifest.features).items():
        item_type = {
            "float": pa.float64() if name.endswith("_float64") or name in exact.names else pa.float32(),
            "int64": pa.int64(),
            "bytes": pa.string(),
        }[spec.type]
        types[name] = item_type if spec.shape == (1,) else pa.list_(item_type)
    schema = pa.schema(types)
    rows = typed_rows(map(decode_example, records), manifest.features, manifest.labels, exact)
    first_record = next(iter(records))
    rows_per_group = max(_ROW_GROUP_BYTES // len(first_record), 1)
    with storage.writing(path), parquet.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(rows, rows_per_group)):
            columns = {
                name: [row[name] if pa.types.is_list(column_type) else row[name].item() for row in chunk]
                for name, column_type in types.items()
            }
            writer.write_table(pa.table(columns, schema=schema))
    return len(records)
