"""Reads TFRecord shards from local disk, downloading them first if they are on gs://."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import tensorflow as tf

from exobeam import storage
from exobeam.configs.shard_sets import ShardSet
from exobeam.errors import DatasetError


@dataclass(frozen=True)
class LocalDatasets:
    """One or more datasets whose shards are on local disk.

    Shards on gs:// are copied, because TensorFlow cannot be pointed at a storage emulator.
    """

    sets: tuple[ShardSet, ...]
    shown_as: dict[str, str]  # Maps each copied shard to its original path, which messages show.
    scratch: str  # The folder of the copies.
    # For each original path, the indices of the bad records that its copy leaves out.
    skipped: dict[str, frozenset[int]] = field(default_factory=dict)

    def paths(self, split: str) -> list[str]:
        return [path for dataset in self.sets for path in dataset.paths.get(split, ())]

    def original_path(self, path: str) -> str:
        return self.shown_as.get(path, path)

    def skipped_count(self, *splits: str) -> int:
        paths = (self.original_path(path) for split in splits for path in self.paths(split))
        return sum(len(self.skipped.get(path, ())) for path in paths)

    def places(self, split: str, path: str) -> Iterator[str]:
        """Yields `FILE:INDEX` for each record that is read from the original `path`, counting from 0."""
        folders = {os.path.dirname(self.original_path(other)) for other in self.paths(split)}
        name = os.path.basename(path) if len(folders) == 1 else path
        return (f"{name}:{index}" for index in count() if index not in self.skipped.get(path, ()))

    @property
    def of_stars(self) -> bool:
        return any(dataset.manifest and dataset.manifest.kind == "sequences" for dataset in self.sets)

    @property
    def simulated(self) -> bool:
        return any(dataset.manifest and dataset.manifest.simulated for dataset in self.sets)

    @property
    def user_steps(self) -> tuple[str, ...]:
        manifests = [dataset.manifest for dataset in self.sets if dataset.manifest]
        return tuple(dict.fromkeys(step for manifest in manifests for step in manifest.user_steps))

    def __str__(self) -> str:
        return ", ".join(dataset.folder for dataset in self.sets)


@contextmanager
def local_data(sets: Sequence[ShardSet], splits: Sequence[str]) -> Iterator[LocalDatasets]:
    """Yields the datasets, with temporary local copies of those shards of `splits` that are on gs://."""
    with tempfile.TemporaryDirectory(prefix="exobeam-shards-") as scratch:
        shown_as: dict[str, str] = {}

        def local(path: str) -> str:
            if not storage.is_remote(path):
                return path
            copy = os.path.join(scratch, str(len(shown_as)), os.path.basename(path))
            storage.copy(path, copy)
            shown_as[copy] = path
            return copy

        staged = [
            replace(
                dataset, paths={split: list(map(local, dataset.paths.get(split, ()))) for split in splits}
            )
            for dataset in sets
        ]
        yield LocalDatasets(tuple(staged), shown_as, scratch)


# tf.data would first rewrite a function's source, and that of all it calls, which takes seconds. That is
# needed only for an `if` or a loop on a tensor, and the functions with this mark have neither.
traced_as_written = tf.autograph.experimental.do_not_convert


@traced_as_written
def record_dataset(paths: Any) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(paths, buffer_size=2**18)


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """The autotuner's thread can miss the signal to stop. Freeing an iterator then waits up to a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def record_batches(data: LocalDatasets, split: str, batch_size: int) -> Iterator[tuple[str, int, tf.Tensor]]:
    """Yields batches of serialized examples in file order, as (shard's path, position in it, batch)."""
    for path in data.paths(split):
        position = 0
        try:
            for batch in without_autotuning(record_dataset(path)).batch(batch_size):
                yield data.original_path(path), position, batch
                position += len(batch)
        except tf.errors.DataLossError as error:
            # This strips the names of graph nodes and operations that TensorFlow puts around the message.
            detail = error.message.split("}}")[-1].split("[Op:")[0].split("' failed with")[0].strip()
            raise DatasetError(
                f"{data.original_path(path)} is corrupt or is not a TFRecord file: {detail}"
            ) from None


def features_of(record: bytes, where: str) -> dict[str, tuple[str, Any]]:
    """Returns the type and values of each feature of a record. `where` names the record in errors."""
    try:
        example = tf.train.Example.FromString(record)
    except Exception:  # protobuf's error class differs between its implementations.
        raise DatasetError(f"{where} is not a tf.Example") from None
    features = {}
    for name, feature in example.features.feature.items():
        if kind := feature.WhichOneof("kind"):
            features[name] = kind.removesuffix("_list"), getattr(feature, kind).value
    return features
