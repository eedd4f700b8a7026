"""Saved records to shuffled TFRecord shards."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import apache_beam as beam

from exobeam import storage
from exobeam.configs.manifest import Shard, shard_name
from exobeam.transforms.events.splitting import stable_hash
from exobeam.transforms.records.tfrecord import write_shard
from exobeam.transforms.saved_results import load_record
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import RecordRef, StarSummary

_READ_AHEAD = 16


@dataclass(frozen=True)
class WrittenShard:
    split: str
    shard: Shard
    stars: frozenset[StarId]
    labels: tuple[tuple[tuple[str, str], int], ...]  # Records by set and label.


class WriteShards(beam.PTransform):
    """`RecordRef`s to `WrittenShard`s: reshuffle, partition by split, and write every shard.

    A seeded hash of a record's name fixes its shard and its place there. So the order is random,
    yet the files are the same byte for byte on any runner, and after any retry.
    """

    def __init__(self, folder: str, shard_counts: Mapping[str, int], seed: int) -> None:
        super().__init__()
        self.folder = folder
        self.shard_counts = dict(shard_counts)
        self.seed = seed

    def expand(self, refs: beam.PCollection) -> beam.PCollection:
        splits = list(self.shard_counts)
        parts = refs | beam.Reshuffle() | beam.Partition(_split_index, len(splits), splits)
        keyed = [
            part | f"Shard {split}" >> beam.Map(_with_shard, self.shard_counts[split], self.seed)
            for split, part in zip(splits, parts, strict=True)
        ]
        # A marker for each shard, so that one without records is written too.
        markers = refs.pipeline | "Every shard" >> beam.Create(
            [
                ((split, shard_name(split, index, count)), None)
                for split, count in self.shard_counts.items()
                for index in range(count)
            ],
            reshuffle=False,
        ).with_output_types(_Keyed)
        return (
            (*keyed, markers)
            | beam.Flatten().with_output_types(_Keyed)
            | beam.GroupByKey()
            | "Write" >> beam.Map(_write, self.folder, self.seed)
        )


_Keyed = tuple[tuple[str, str], RecordRef | None]


def refs_of(summary: StarSummary) -> tuple[RecordRef, ...]:
    return summary.refs


def _split_index(ref: RecordRef, _: int, splits: list[str]) -> int:
    return splits.index(ref.split)


def _place(ref: RecordRef, seed: int) -> int:
    return stable_hash("order", seed, ref.set_name, ref.star.mission, ref.name)


def _with_shard(ref: RecordRef, count: int, seed: int) -> _Keyed:
    return (ref.split, shard_name(ref.split, _place(ref, seed) % count, count)), ref


def _write(group: tuple[tuple[str, str], Iterable[RecordRef | None]], folder: str, seed: int) -> WrittenShard:
    (split, name), members = group
    refs = sorted(filter(None, members), key=lambda ref: (_place(ref, seed), ref.start))
    shard = write_shard(storage.join(folder, name), _load(refs))
    labels = Counter((ref.set_name, ref.label) for ref in refs)
    return WrittenShard(split, shard, frozenset(ref.star for ref in refs), tuple(labels.items()))


def _load(refs: list[RecordRef]) -> Iterator[bytes]:
    if not refs or not storage.is_remote(refs[0].path):
        yield from map(load_record, refs)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        for start in range(0, len(refs), _READ_AHEAD):
            yield from pool.map(load_record, refs[start : start + _READ_AHEAD])
