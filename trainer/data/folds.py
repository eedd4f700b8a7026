"""Writes one fold of a cross-validation as a dataset of its own."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection

import tensorflow as tf

from exobeam import storage, text
from exobeam.configs.manifest import MANIFEST, FeatureSpec, Manifest, RunTotals, Shard, Split, shard_name
from exobeam.configs.model_card import Schema
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import LocalDatasets, record_batches
from exobeam.trainer.data.scan import SplitScan


def write_fold(
    data: LocalDatasets,
    scan: SplitScan,
    schema: Schema,
    annotations: Annotations,
    held_out: Collection[str],
    folder: str,
) -> None:
    """Writes the train split to `folder` as a dataset in which the stars `held_out` are the val split.

    Its manifest carries over the features' shapes and the meaning of the labels.
    """
    # Several datasets may keep labels and star ids in different features. The fold uses one feature for each.
    unify = annotations if len(data.sets) > 1 else None
    splits = {
        "train": _write_split(data, scan, set(scan.stars).difference(held_out), unify, folder, "train"),
        "val": _write_split(data, scan, held_out, unify, folder, "val"),
    }
    # They are reversed so that, where they disagree, the first dataset's entry is the one that stays.
    manifests = [dataset.manifest for dataset in reversed(data.sets) if dataset.manifest]
    features: dict[str, FeatureSpec] = {}
    for aliases in schema.scalars.values():
        features |= {name: FeatureSpec(type=kind) for name, kind in aliases.items()}
    for source in manifests:
        features |= source.features
    manifest = Manifest(
        kind="sequences" if schema.of_stars else schema.kind.reads,
        simulated=data.simulated,
        features=features,
        labels=schema.scheme,
        splits=splits,
        counts=RunTotals.of_records(splits.values()),
        inputs=(),
        plug_ins={name: record for source in manifests for name, record in source.plug_ins.items()},
        user_steps=data.user_steps,
        versions={},
    )
    storage.write_bytes(os.path.join(folder, MANIFEST), text.to_json(manifest))


def _write_split(
    data: LocalDatasets,
    scan: SplitScan,
    stars: Collection[str],
    unify: Annotations | None,
    folder: str,
    split: str,
) -> Split:
    """Writes the train records of `stars` as the single shard of `split`, and returns its manifest entry."""
    name = shard_name(split, 0, 1)
    labels = Counter[str]()
    path = os.path.join(folder, name)
    records = (record for _, _, batch in record_batches(data, "train", 64) for record in batch.numpy())
    with tf.io.TFRecordWriter(path) as writer:
        for record, star, label in zip(records, scan.stars, scan.labels, strict=True):
            if star in stars:
                writer.write(_with_unified_annotations(record, unify, label, star) if unify else record)
                labels[label] += 1
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    shard = Shard(name=name, examples=labels.total(), bytes=os.path.getsize(path), sha256=digest)
    return Split(examples=labels.total(), stars=len(stars), labels=labels, shards=(shard,))


def _with_unified_annotations(record: bytes, annotations: Annotations, label: str, star: str) -> bytes:
    """Returns `record` with its label and star id copied to the first of the features that may hold each."""
    example = tf.train.Example.FromString(record)
    for names, value in ((annotations.label, label), (annotations.star, star)):
        if len(names) > 1:
            name, kind = next(iter(names.items()))
            feature = example.features.feature[name]
            if kind == "bytes":
                feature.bytes_list.value[:] = [value.encode()]
            elif kind == "int64":
                feature.int64_list.value[:] = [int(value)]
            else:
                feature.float_list.value[:] = [float(value)]
    return bytes(example.SerializeToString(deterministic=True))
