"""The four steps from records to shards, which `WriteDataset` chains: save, reshuffle, partition, write."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from exobeam import storage
from exobeam.configs.dataset import OutputSettings
from exobeam.configs.fields import SPLITS
from exobeam.configs.settings import COMBINED
from exobeam.errors import InputError
from exobeam.transforms.beam.runners import runs_in_this_process
from exobeam.transforms.beam.star_step import check_element, increment_counter
from exobeam.transforms.jobs.elements import StarResult
from exobeam.transforms.jobs.outputs.shards import (
    ShuffledShard,
    WrittenShard,
    shuffled_shards,
    write_shuffled,
)
from exobeam.transforms.jobs.saved_results import RecordRef, record_refs, save_result

# A dataset's name, and a split.
_SplitKey = tuple[str, str]
_KeyedRef = tuple[_SplitKey, RecordRef | None]


class SaveRecords(beam.PTransform):
    """Saves each star's records to a file: `StarExamples` to a `RecordRef` for each record.

    A local runner holds a shuffle in memory, so the shuffle moves these small references instead.

    Args:
        folder: where to save the records that `ForEachStar` has not saved already.

    Returns:
        A PCollection of `RecordRef`.

    Raises:
        InputError: while the pipeline runs, if an element is not a star's result.

    Example:
        >>> refs = examples | SaveRecords("scratch")
        >>> splits = refs | ReshuffleRecords({"train": 8, "val": 1, "test": 1}) | PartitionBySplit()
        >>> written = splits | WriteShards("shards")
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
    """Deals records out to shards, in a random order that is the same on every run.

    Args:
        shards: how many shards each split gets, such as `{"train": 8, "val": 1, "test": 1}`. None gives a
            split the usual number, or as many as `max_bytes` calls for.
        seed: the seed of the hash that decides each record's shard and position.
        sets: the names of the config's sets, if it has any. Each set gets shards of its own, and its
            records also go into the combined dataset's shards.
        max_bytes: the largest size of a shard, in a split whose number of shards is None.

    Returns:
        From a PCollection of `RecordRef`, one with a `ShuffledShard` for every shard, even an empty one.

    Raises:
        InputError: while the pipeline runs, if a record's split is not in `shards`.
    """

    def __init__(
        self,
        shards: Mapping[str, int | None],
        *,
        seed: int = 0,
        sets: Sequence[str] = (),
        max_bytes: int = OutputSettings().max_shard_bytes,
    ) -> None:
        super().__init__()
        self.shards, self.seed, self.sets, self.max_bytes = dict(shards), seed, tuple(sets), max_bytes

    def expand(self, refs: beam.PCollection) -> beam.PCollection:
        datasets = (*self.sets, COMBINED) if self.sets else ("",)
        keyed = refs | "Key by split" >> beam.FlatMap(_key_by_split, tuple(self.shards), bool(self.sets))
        # Each split gets a marker, so that one without records is written too.
        markers = refs.pipeline | "Every split" >> beam.Create(
            [((dataset, split), None) for dataset in datasets for split in self.shards], reshuffle=False
        ).with_output_types(_KeyedRef)
        shards = (
            (keyed, markers)
            | beam.Flatten().with_output_types(_KeyedRef)
            | "Shuffle" >> beam.GroupByKey()
            | "Deal" >> beam.FlatMap(_deal, self.shards, self.seed, self.max_bytes)
        )
        return shards if runs_in_this_process(refs.pipeline) else shards | "Spread" >> beam.Reshuffle()

    def display_data(self) -> dict[str, object]:
        return {
            "seed": self.seed,
            **{f"shards.{split}": count or "by size" for split, count in self.shards.items()},
        }


def _key_by_split(ref: RecordRef, splits: tuple[str, ...], has_sets: bool) -> Iterator[_KeyedRef]:
    """Yields the record with the key of its split; with sets, once more for the combined dataset."""
    if ref.split not in splits:
        raise InputError(f"{ref.name} has the split {ref.split!r}; expected {' or '.join(splits)}")
    for dataset in (ref.set_name, COMBINED) if has_sets else ("",):
        yield (dataset, ref.split), ref


def _deal(
    group: tuple[_SplitKey, Iterable[RecordRef | None]],
    counts: dict[str, int | None],
    seed: int,
    max_bytes: int,
) -> Iterator[ShuffledShard]:
    (dataset, split), refs = group
    return shuffled_shards(dataset, split, filter(None, refs), counts[split], seed, max_bytes)


# Beam warns of an `expand` that is annotated with a collection of PCollections, so the next two use Any.
class PartitionBySplit(beam.PTransform):
    """Divides a PCollection of `ShuffledShard` by split.

    Args:
        splits: the names of all the splits that occur. The default is train, val and test.

    Returns:
        A dict with a PCollection of `ShuffledShard` for each split's name.
    """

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
    """Writes the shards in the dict from `PartitionBySplit` as TFRecord files, and counts `shards_written`.

    Args:
        folder: where the shards go. With sets, each dataset's shards go into a subfolder.

    Returns:
        A PCollection of `WrittenShard`.

    Raises:
        StorageError: while the pipeline runs, if a saved record has disappeared or a write fails.
    """

    def __init__(self, folder: storage.PathLike) -> None:
        super().__init__()
        self.folder = storage.canonical(folder)

    def expand(self, splits: Any) -> beam.PCollection:
        written = [
            shards | f"Write {split}" >> beam.Map(_write, self.folder) for split, shards in splits.items()
        ]
        return written | beam.Flatten()

    def display_data(self) -> dict[str, str]:
        return {"folder": self.folder}


def _write(shard: ShuffledShard, folder: str) -> WrittenShard:
    increment_counter("shards_written")
    return write_shuffled(shard, folder)
