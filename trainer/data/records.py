"""Datasets on local disk, as TensorFlow reads them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from exobeam import storage
from exobeam.configs.shard_sets import ShardSet
from exobeam.errors import DatasetError


@dataclass(frozen=True)
class Data:
    """One or more datasets. TensorFlow cannot be pointed at an emulator, so gs:// ones are copied."""

    sets: tuple[ShardSet, ...]
    shown_as: dict[str, str]  # A copied shard's real path, for messages.

    def paths(self, split: str) -> list[str]:
        return [path for one in self.sets for path in one.paths.get(split, ())]

    def name(self, path: str) -> str:
        return self.shown_as.get(path, path)

    @property
    def simulated(self) -> bool:
        return any(one.manifest and one.manifest.simulated for one in self.sets)

    @property
    def user_steps(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(x for one in self.sets if one.manifest for x in one.manifest.user_steps))

    def __str__(self) -> str:
        return ", ".join(one.folder for one in self.sets)


@contextmanager
def local_data(sets: Sequence[ShardSet], splits: Sequence[str]) -> Iterator[Data]:
    with tempfile.TemporaryDirectory(prefix="exobeam-shards-") as scratch:
        staged, shown_as = [], {}
        for index, one in enumerate(sets):
            if storage.is_remote(one.folder):
                copies: dict[str, list[str]] = {split: [] for split in splits}
                for split in splits:
                    for path in one.paths.get(split, ()):
                        copy = os.path.join(scratch, str(index), os.path.basename(path))
                        copies[split].append(copy)
                        storage.copy(path, copy)
                        shown_as[copy] = path
                one = replace(one, paths=copies)
            staged.append(one)
        yield Data(tuple(staged), shown_as)


def record_dataset(paths: Any) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(paths, buffer_size=2**18)


def record_batches(data: Data, split: str, batch_size: int) -> Iterator[tuple[str, int, tf.Tensor]]:
    """Serialized examples in file order, with their file's name and first position there."""
    for path in data.paths(split):
        position = 0
        try:
            for batch in record_dataset(path).batch(batch_size):
                yield data.name(path), position, batch
                position += len(batch)
        except tf.errors.DataLossError as error:
            detail = error.message.split("}}")[-1].split("[Op:")[0].strip()
            raise DatasetError(f"{data.name(path)} is corrupt or is not a TFRecord file: {detail}") from None


def features_of(record: bytes, where: str) -> dict[str, tuple[str, Any]]:
    """One example's features, each as its type and its values."""
    try:
        example = tf.train.Example.FromString(record)
    except Exception:  # protobuf's error class differs between its implementations.
        raise DatasetError(f"{where} is not a tf.Example") from None
    kinds = (
        (name, feature, feature.WhichOneof("kind")) for name, feature in example.features.feature.items()
    )
    return {
        name: (kind.removesuffix("_list"), getattr(feature, kind).value)
        for name, feature, kind in kinds
        if kind
    }
