"""Writes saved records into shuffled TFRecord shards.

A seeded hash of a record's name fixes its shard and its position there. So the order is random, yet the
files are the same byte for byte on any runner, with any number of workers, and after any retry.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs.manifest import Shard, shard_name
from exobeam.transforms.events.splitting import stable_hash
from exobeam.transforms.jobs.saved_results import RecordRef, load_record
from exobeam.transforms.records.tfrecord import write_shard
from exobeam.transforms.star_ids import StarId

_READ_AHEAD = 16
# How many shards a small split gets if their number is not set. A search's kinds of record get the last.
_USUAL_COUNTS = {"train": 8, "val": 1, "test": 1}
_USUAL_COUNT_OF_OTHERS = 4


@dataclass(frozen=True)
class ShuffledShard:
    """A shard whose records have been chosen and ordered, but not yet written.

    Attributes:
        dataset: the subfolder that it goes into: a set's name, `combined`, or empty without sets.
        split: train, val or test. For a search's records, the kind of record instead.
        name: its file name, such as `train-00000-of-00008`.
        refs: a `RecordRef` for each of its records, in the order in which they are to be written.
    """

    dataset: str
    split: str
    name: str
    refs: tuple[RecordRef, ...]


@dataclass(frozen=True)
class WrittenShard:
    """A shard that has been written.

    Attributes:
        dataset: the subfolder that it is in: a set's name, `combined`, or empty without sets.
        split: train, val or test. For a search's records, the kind of record instead.
        shard: its entry in the manifest, with its `name`, number of `examples`, `bytes` and `sha256`.
        stars: the stars that have a record in it.
        labels: its number of records for each set and label, as `((set name, label), count)` pairs.
    """

    dataset: str
    split: str
    shard: Shard
    stars: frozenset[StarId]
    labels: tuple[tuple[tuple[str, str], int], ...]


def shuffle_key(ref: RecordRef, seed: int) -> int:
    """Returns the hash that decides a record's shard and its position there."""
    return stable_hash("order", seed, ref.set_name, ref.star.mission, ref.name)


def deal(
    keys: Sequence[int], sizes: Sequence[int], split: str, count: int | None, max_bytes: int
) -> list[list[int]]:
    """Returns the indices of the records in each shard, given each record's key and size, in their order.

    A record's shard is its key modulo `count`. Without a count, that of a small split is tried. If a shard
    would then pass `max_bytes`, the records fill one shard after another instead.
    """
    shards: list[list[int]] = [[] for _ in range(count or _USUAL_COUNTS.get(split, _USUAL_COUNT_OF_OTHERS))]
    for index, key in enumerate(keys):
        shards[key % len(shards)].append(index)
    if count or all(sum(sizes[index] for index in shard) <= max_bytes for shard in shards):
        return shards
    shards, room = [], 0
    for index, size in enumerate(sizes):
        if size > room:
            shards.append([])
            room = max_bytes
        shards[-1].append(index)
        room -= size
    return shards


def shuffled_shards(
    dataset: str, split: str, refs: Iterable[RecordRef], count: int | None, seed: int, max_bytes: int
) -> Iterator[ShuffledShard]:
    """Orders a split's records by their hash, and yields every one of its shards, even an empty one."""
    keyed = sorted(((shuffle_key(ref, seed), ref) for ref in refs), key=lambda pair: (pair[0], pair[1].start))
    shards = deal([key for key, _ in keyed], [ref.size for _, ref in keyed], split, count, max_bytes)
    for number, indices in enumerate(shards):
        name = shard_name(split, number, len(shards))
        yield ShuffledShard(dataset, split, name, tuple(keyed[index][1] for index in indices))


def dataset_folder(folder: str, dataset: str) -> str:
    return storage.join(folder, dataset) if dataset else folder


def write_shuffled(shuffled: ShuffledShard, folder: str) -> WrittenShard:
    refs = shuffled.refs
    path = storage.join(dataset_folder(folder, shuffled.dataset), shuffled.name)
    shard = write_shard(path, _load_records(refs))
    labels = Counter((ref.set_name, ref.label) for ref in refs)
    stars = frozenset(ref.star for ref in refs)
    return WrittenShard(shuffled.dataset, shuffled.split, shard, stars, tuple(labels.items()))


def _load_records(refs: Sequence[RecordRef]) -> Iterator[bytes]:
    """Yields the records in order. Remote ones are fetched several at a time."""
    if not refs or not storage.is_remote(refs[0].path):
        yield from map(load_record, refs)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        for start in range(0, len(refs), _READ_AHEAD):
            yield from pool.map(load_record, refs[start : start + _READ_AHEAD])
