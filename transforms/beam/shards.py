"""From records to shards: save, reshuffle, partition, write. `WriteDataset` is these four in a row."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from exobeam import storage
from exobeam.configs.fields import SPLITS
from exobeam.configs.manifest import shard_name
from exobeam.configs.settings import COMBINED
from exobeam.errors import InputError
from exobeam.transforms.beam.star_step import check_element, count
from exobeam.transforms.outputs.shards import ShuffledShard, WrittenShard, place_of, write_shuffled
from exobeam.transforms.saved_results import RecordRef, record_refs, save_result
from exobeam.transforms.stars import StarResult

# A shard's dataset, split and name.
_ShardKey = tuple[str, str, str]
_Keyed = tuple[_ShardKey, RecordRef | None]


class SaveRecords(beam.PTransform):
    """`StarExamples` to a `RecordRef` for each record, since a local runner holds a shuffle in memory.

    Args:
        folder: where to put the records that `ForEachStar` has not saved already.
    """

    def __init__(self, folder: storage.PathLike) -> None:
        super().__init__()
        self.folder = storage.canonical(folder)

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return results | "Save" >> beam.FlatMap(_save, self.folder)

    def display_data(self) -> dict[str, str]:
        return {"folder": self.folder}


def _save(result: StarResult, folder: str) -> Iterator[RecordRef]:
    check_element(result, StarResult, "SaveRecords")
    if result.records and not result.saved_in:
        result = save_result(result, storage.join(folder, f"{result.task.star.id}-{uuid.uuid4().hex}"))
    yield from record_refs(result)


class ReshuffleRecords(beam.PTransform):
    """`RecordRef`s to `ShuffledShard`s, in an order that is random and yet the same on every run.

    Args:
        shards: how many shards each split gets, such as `{"train": 8, "val": 1, "test": 1}`.
        seed: seeds the order.
        sets: the names of the config's sets. Each gets shards of its own, and all share combined ones.
    """

    def __init__(self, shards: Mapping[str, int], *, seed: int = 0, sets: Sequence[str] = ()) -> None:
        super().__init__()
        self.shards, self.seed, self.sets = dict(shards), seed, tuple(sets)

    def expand(self, refs: beam.PCollection) -> beam.PCollection:
        every_shard = [
            ((dataset, split, shard_name(split, index, number)), None)
            for dataset in ((*self.sets, COMBINED) if self.sets else ("",))
            for split, number in self.shards.items()
            for index in range(number)
        ]
        keyed = refs | "Choose shards" >> beam.FlatMap(_with_shards, self.shards, self.seed, bool(self.sets))
        # A marker for each shard, so that one without records is written too.
        markers = refs.pipeline | "Every shard" >> beam.Create(
            every_shard, reshuffle=False
        ).with_output_types(_Keyed)
        return (
            (keyed, markers)
            | beam.Flatten().with_output_types(_Keyed)
            | "Shuffle" >> beam.GroupByKey()
            | "Order" >> beam.Map(_in_order, self.seed)
        )

    def display_data(self) -> dict[str, object]:
        return {"seed": self.seed, **{f"shards.{split}": number for split, number in self.shards.items()}}


def _with_shards(ref: RecordRef, shards: dict[str, int], seed: int, has_sets: bool) -> Iterator[_Keyed]:
    if ref.split not in shards:
        raise InputError(f"{ref.name} has the split {ref.split!r}; expected {' or '.join(shards)}")
    name = shard_name(ref.split, place_of(ref, seed) % shards[ref.split], shards[ref.split])
    for dataset in (ref.set_name, COMBINED) if has_sets else ("",):
        yield (dataset, ref.split, name), ref


def _in_order(group: tuple[_ShardKey, Iterable[RecordRef | None]], seed: int) -> ShuffledShard:
    key, members = group
    refs = sorted(filter(None, members), key=lambda ref: (place_of(ref, seed), ref.start))
    return ShuffledShard(*key, tuple(refs))


# Beam warns of an `expand` that is annotated with a collection of PCollections, so these say Any.
class PartitionBySplit(beam.PTransform):
    """`ShuffledShard`s to a dict with a PCollection for each of `splits`."""

    def __init__(self, splits: Sequence[str] = SPLITS) -> None:
        super().__init__()
        self.splits = tuple(splits)

    def expand(self, shards: beam.PCollection) -> Any:
        parts = shards | "Partition" >> beam.Partition(_split_index, len(self.splits), self.splits)
        return dict(zip(self.splits, parts, strict=True))

    def display_data(self) -> dict[str, str]:
        return {"splits": " ".join(self.splits)}


def _split_index(shard: ShuffledShard, _: int, splits: tuple[str, ...]) -> int:
    return splits.index(shard.split)


class WriteShards(beam.PTransform):
    """The splits from `PartitionBySplit` to `WrittenShard`s in `folder`. Counts `shards_written`."""

    def __init__(self, folder: storage.PathLike) -> None:
        super().__init__()
        self.folder = storage.canonical(folder)

    def expand(self, splits: Any) -> beam.PCollection:
        written = [x | f"Write {split}" >> beam.Map(_write, self.folder) for split, x in splits.items()]
        return written | beam.Flatten()

    def display_data(self) -> dict[str, str]:
        return {"folder": self.folder}


def _write(shard: ShuffledShard, folder: str) -> WrittenShard:
    count("shards_written")
    return write_shuffled(shard, folder)
