"""`exobeam convert`: sample, reshuffle and reshard a dataset, or change its format."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import with_flags
from exobeam.configs.manifest import MANIFEST, Manifest
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.pipelines.convert import arrays, sagemaker, tfrecords
from exobeam.pipelines.convert.shuffling import Shuffled
from exobeam.transforms.records.exact_values import ExactValues
from exobeam.transforms.records.tfrecord import read_records

FORMATS = ("tfrecord", "npz", "parquet", "recordio")
_SUFFIXES = {"npz": ".npz", "parquet": ".parquet", "recordio": ".rec"}
# Writes a split to a local path, and returns the number of examples.
_Writer = Callable[[Shuffled, Manifest, str], int]


@dataclass(frozen=True)
class Conversion:
    folder: str
    format: str
    examples: dict[str, int]


def convert(
    *,
    data: storage.PathLike,
    output_dir: storage.PathLike,
    to: str = "tfrecord",
    sample: float | None = None,
    seed: int | None = None,
    features: Sequence[str] | None = None,
    config: Config = None,
    overwrite: bool = False,
) -> Conversion:
    """Write a dataset again, reshuffled. No example changes its split.

    Args:
        data: a folder of shards, a folder of train.rec, val.rec and test.rec, or one .rec file.
        to: tfrecord (sharded by `output.shards`), npz, parquet or recordio (one file a split).
        sample: the share of each split to keep.
        seed: seeds the order and the sample; `split.seed` unless given.
        features: the features to keep. Unless given, all; for recordio, the global and local views.
    """
    settings = with_flags(config, {"split.seed": seed})
    source, folder = storage.canonical(data), storage.canonical(output_dir)
    if to not in FORMATS:
        raise InputError(f"the format is one of {', '.join(FORMATS)}, not {to}")
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"the sample is a share above 0 and at most 1, not {sample}")
    shards = None if (recs := sagemaker.find_recordio(source)) else open_shard_set(source)
    own_folders = (source, shards.folder) if shards else map(os.path.dirname, recs.values())
    if any(storage.is_same(folder, x) for x in own_folders) and (shards or to == "recordio"):
        raise InputError(f"the output folder must differ from the dataset's own, and {folder} is that")
    if shards and shards.manifest:
        shards.checksum(SPLITS)
    streams: Mapping[str, Iterator[bytes]] = (
        {split: _chain(paths) for split, paths in shards.paths.items()}
        if shards
        else {split: sagemaker.read_as_examples(path) for split, path in recs.items()}
    )
    manifest = shards.manifest if shards else None
    with tempfile.TemporaryDirectory(prefix="exobeam-convert-") as scratch:
        splits = {
            split: Shuffled(
                streams[split], os.path.join(scratch, split), settings.split.seed, sample or 1.0, features
            )
            for split in SPLITS
            if split in streams
        }
        if not any(map(len, splits.values())):
            raise InputError(f"{source} has no example to convert")
        description = tfrecords.describe(splits, manifest, source, settings, features)
        if to == "tfrecord":
            tfrecords.write_dataset(splits, description, folder, shards, settings, overwrite)
            return Conversion(folder, to, {split: len(records) for split, records in splits.items()})
        write: _Writer = partial(sagemaker.write_recordio, features=features)
        if to != "recordio":
            write = partial(
                arrays.write_npz if to == "npz" else arrays.write_parquet, exact=ExactValues.of(shards)
            )
        return Conversion(
            folder, to, _export(splits, description, write, _SUFFIXES[to], folder, scratch, overwrite)
        )


def _export(
    splits: Mapping[str, Shuffled],
    description: Manifest,
    write: _Writer,
    suffix: str,
    folder: str,
    scratch: str,
    overwrite: bool,
) -> dict[str, int]:
    """Write a file for each split that has examples, and count them."""
    present = [x for x in storage.list_folder(folder).files if x.removesuffix(suffix) in (*SPLITS, MANIFEST)]
    if present and not overwrite:
        raise InputError(f"{folder} already holds {present[0]}: choose another folder, or pass --overwrite")
    counts = {
        split: write(records, description, os.path.join(scratch, split + suffix))
        for split, records in splits.items()
        if len(records)
    }
    for split in SPLITS:
        if split in counts:
            storage.copy(os.path.join(scratch, split + suffix), storage.join(folder, split + suffix))
        else:
            storage.remove(storage.join(folder, split + suffix))
    return counts


def _chain(paths: list[str]) -> Iterator[bytes]:
    for path in paths:
        yield from read_records(path)
