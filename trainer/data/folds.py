"""A train split cut in two by star, as a dataset of its own."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection

import tensorflow as tf

from exobeam import storage, text
from exobeam.configs.manifest import MANIFEST, Counts, FeatureSpec, Manifest, Shard, Split, shard_name
from exobeam.configs.model_card import Schema
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import Data, record_batches
from exobeam.trainer.data.scan import Scan


def write_fold(
    data: Data, scan: Scan, schema: Schema, annotations: Annotations, held_out: Collection[str], folder: str
) -> None:
    """The stars `held_out` become val. The manifest passes on shapes, and what the labels mean."""
    # Datasets that keep their labels and stars under different names become one here, with one name for each.
    rename = annotations if len(data.sets) > 1 else None
    splits = {
        "train": _write_split(data, scan, set(scan.stars).difference(held_out), rename, folder, "train"),
        "val": _write_split(data, scan, held_out, rename, folder, "val"),
    }
    manifests = [one.manifest for one in reversed(data.sets) if one.manifest]
    scalars = {name: FeatureSpec(type=kind) for x in schema.scalars.values() for name, kind in x.items()}
    manifest = Manifest(
        kind=schema.kind.reads,
        simulated=data.simulated,
        features=scalars | {name: spec for one in manifests for name, spec in one.features.items()},
        labels=schema.scheme,
        splits=splits,
        counts=Counts.of_records(splits.values()),
        inputs=(),
        plug_ins={name: record for one in manifests for name, record in one.plug_ins.items()},
        user_steps=data.user_steps,
        versions={},
    )
    storage.write_bytes(os.path.join(folder, MANIFEST), text.to_json(manifest))


def _write_split(
    data: Data, scan: Scan, stars: Collection[str], rename: Annotations | None, folder: str, split: str
) -> Split:
    name, labels = shard_name(split, 0, 1), Counter[str]()
    path = os.path.join(folder, name)
    records = (record for _, _, batch in record_batches(data, "train", 64) for record in batch.numpy())
    with tf.io.TFRecordWriter(path) as writer:
        for record, star, label in zip(records, scan.stars, scan.labels, strict=True):
            if star in stars:
                writer.write(_annotated(record, rename, label, star) if rename else record)
                labels[label] += 1
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    shard = Shard(name=name, examples=labels.total(), bytes=os.path.getsize(path), sha256=digest)
    return Split(examples=labels.total(), stars=len(stars), labels=labels, shards=(shard,))


def _annotated(record: bytes, annotations: Annotations, label: str, star: str) -> bytes:
    example = tf.train.Example.FromString(record)
    for names, value in ((annotations.label, label), (annotations.star, star)):
        if len(names) > 1:
            name, kind = next(iter(names.items()))
            typed = value.encode() if kind == "bytes" else int(value) if kind == "int64" else float(value)
            getattr(example.features.feature[name], f"{kind}_list").value[:] = [typed]
    return bytes(example.SerializeToString(deterministic=True))
