"""Datasets to and from RecordIO-protobuf files."""

import json
import os
from collections.abc import Iterator, Sequence

import numpy as np

from exobeam import storage
from exobeam.configs.fields import SPLITS
from exobeam.configs.manifest import Manifest
from exobeam.configs.records import star_features
from exobeam.errors import InputError
from exobeam.pipelines.convert.shuffling import ShuffledRecords
from exobeam.transforms.jobs.outputs.columns import target_of
from exobeam.transforms.records import recordio
from exobeam.transforms.records.contents import Example
from exobeam.transforms.records.example import Value, decode_example, encode_example, first_value, star_of

_DEFAULT_FEATURES = ("global_view", "local_view")


def find_recordio(source: str) -> dict[str, str]:
    """Return the .rec files that `source` is or holds, by split. A lone file of another name is train."""
    if source.endswith(".rec") or storage.exists(source):
        stem = os.path.basename(source).removesuffix(".rec")
        return {stem if stem in SPLITS else "train": source}
    files = storage.list_folder(source).files
    return {split: storage.join(source, f"{split}.rec") for split in SPLITS if f"{split}.rec" in files}


def write_recordio(
    records: ShuffledRecords, manifest: Manifest, path: str, *, features: Sequence[str] | None
) -> int:
    """Write each example as one float32 row with a 0 or 1 label, as SageMaker's algorithms take them.

    The row is the features, concatenated. Each record's metadata holds their names and lengths, so that
    converting back restores them. If a split has labels, its unlabelled examples are left out.

    Returns:
        The number of examples written.
    """
    names = [
        name
        for name in features or ()
        if manifest.features[name].type != "bytes" and not star_features([name])
    ]
    if not names:
        names = ["values"] if "values" in manifest.features and not features else list(_DEFAULT_FEATURES)
    labelled = any(target_of(example, manifest.labels) >= 0 for example in map(decode_example, records))
    count = 0
    with storage.writing(path), open(path, "wb") as file:
        for example in map(decode_example, records):
            if absent := [name for name in names if name not in example]:
                raise InputError(f"an example lacks {absent[0]}: name the features to write with --features")
            target = target_of(example, manifest.labels)
            if target >= 0 or not labelled:
                recordio.write_record(file, _as_record(example, names, target if labelled else None))
                count += 1
    return count


def _as_record(example: Example, names: Sequence[str], target: int | None) -> recordio.Record:
    row = recordio.Tensor(np.concatenate([example[name] for name in names]).astype(np.float32))
    label = {} if target is None else {"values": recordio.Tensor(np.array([target], np.float32))}
    lengths = {name: example[name].size for name in names}
    layout = json.dumps({"exobeam": lengths, "star_id": star_of(example)})
    return recordio.Record({"values": row}, label, str(first_value(example, "event_id")), layout)


def read_as_examples(path: str) -> Iterator[bytes]:
    """Yield the records of a .rec file as serialized tf.Examples."""
    try:
        with storage.open_for_reading(path) as file:
            yield from map(_as_example, recordio.read_records(file))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _as_example(record: recordio.Record) -> bytes:
    dense = {name: tensor.dense() for name, tensor in record.features.items()}
    features: dict[str, Value] = dict(dense)
    if record.metadata.startswith('{"exobeam"'):
        # exobeam wrote this record, so its row can be split into the original features.
        layout = json.loads(record.metadata)
        lengths = layout["exobeam"]
        parts = np.split(dense["values"], np.cumsum(list(lengths.values()))[:-1])
        features = dict(zip(lengths, parts, strict=True))
        if layout["star_id"] != "":
            features["star_id"] = layout["star_id"]
    for name, tensor in record.label.items():
        values = tensor.dense()
        features[f"label_{name}"] = values
        if name == "values" and values.size == 1:
            features["label"] = f"{values.item():g}" if values.dtype != object else values.item()
    if record.uid:
        features["event_id"] = record.uid
    return encode_example(features)
