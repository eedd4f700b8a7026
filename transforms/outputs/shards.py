"""Saved records to shuffled TFRecord shards, as plain functions.

A seeded hash of a record's name fixes its shard and its place there. So the order is random, yet the
files are the same byte for byte on any runner, with any number of workers, and after any retry.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs.manifest import Shard
from exobeam.transforms.events.splitting import stable_hash
from exobeam.transforms.records.tfrecord import write_shard
from exobeam.transforms.saved_results import RecordRef, load_record
from exobeam.transforms.star_ids import StarId

_READ_AHEAD = 16


@dataclass(frozen=True)
class ShuffledShard:
    """A shard that is still to be written.

    Attributes:
        dataset: the subfolder that it goes into: a set's name, `combined`, or empty without sets.
        split: train, val or test.
        name: such as train-00000-of-00008.
        refs: its records, in their order.
    """

    dataset: str
    split: str
    name: str
    refs: tuple[RecordRef, ...]


@dataclass(frozen=True)
class WrittenShard:
    """A shard on disk.

    Attributes:
        shard: its `name`, `examples`, `bytes` and `sha256`.
        labels: its records, counted by set and label.
    """

    dataset: str
    split: str
    shard: Shard
    stars: frozenset[StarId]
    labels: tuple[tuple[tuple[str, str], int], ...]


def place_of(ref: RecordRef, seed: int) -> int:
    return stable_hash("order", seed, ref.set_name, ref.star.mission, ref.name)


def within(folder: str, dataset: str) -> str:
    return storage.join(folder, dataset) if dataset else folder


def write_shuffled(shuffled: ShuffledShard, folder: str) -> WrittenShard:
    refs = shuffled.refs
    shard = write_shard(storage.join(within(folder, shuffled.dataset), shuffled.name), _load(refs))
    labels = Counter((ref.set_name, ref.label) for ref in refs)
    stars = frozenset(ref.star for ref in refs)
    return WrittenShard(shuffled.dataset, shuffled.split, shard, stars, tuple(labels.items()))


def _load(refs: Sequence[RecordRef]) -> Iterator[bytes]:
    if not refs or not storage.is_remote(refs[0].path):
        yield from map(load_record, refs)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        for start in range(0, len(refs), _READ_AHEAD):
            yield from pool.map(load_record, refs[start : start + _READ_AHEAD])
