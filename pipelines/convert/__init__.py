"""`exobeam convert`: sample, reshuffle and reshard a dataset, or change its format."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.manifest import MANIFEST, Manifest
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.pipelines.convert import arrays, sagemaker, tfrecords
from exobeam.pipelines.convert.shuffling import ShuffledRecords
from exobeam.transforms.jobs.outputs.exact_values import ExactValues
from exobeam.transforms.records.tfrecord import read_records

FORMATS = ("tfrecord", "npz", "parquet", "recordio")
_SUFFIXES = {"npz": ".npz", "parquet": ".parquet", "recordio": ".rec"}
# Writes a split to a local path, and returns the number of examples.
_Writer = Callable[[ShuffledRecords, Manifest, str], int]


@dataclass(frozen=True)
class Conversion:
    """The result of `convert`.

    Attributes:
        folder: the output folder.
        format: the format that was written: tfrecord, npz, parquet or recordio.
        examples: how many examples were written, by split.
    """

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
    """Write a reshuffled copy of a dataset, or of a sample of it, in the same or another format.

    No example changes its split.

    Args:
        data: a folder of shards, a folder of train.rec, val.rec and test.rec, or one .rec file.
        output_dir: the folder for the copy.
        to: the format to write. tfrecord is sharded as the setting `output.shards` says; npz, parquet and
            recordio have one file for each split.
        sample: the share of each split to keep, above 0 and at most 1; all of it by default.
        seed: the random seed of the order and the sample; the setting `split.seed` by default.
        features: the names of the features to keep. By default all are kept, except that recordio keeps
            only the global and local views.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        overwrite: replace files in `output_dir` that would otherwise be refused, such as those of an
            earlier conversion to npz, parquet or recordio.

    Returns:
        The output folder, and how many examples each split has.

    Raises:
        InputError: an argument is invalid, a feature is absent, or the output would replace the input or
            other files.
        DatasetError: shards are missing or damaged.

    Example:
        >>> exobeam.convert(data="dataset", output_dir="arrays", to="npz", sample=0.1)
    """
    settings = load_with_arguments(config, {"split.seed": seed})
    source, folder = storage.canonical(data), storage.canonical(output_dir)
    if to not in FORMATS:
        raise InputError(f"the format is one of {', '.join(FORMATS)}, not {to}")
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"the sample is a share above 0 and at most 1, not {sample}")
    rec_files = sagemaker.find_recordio(source)
    shards = None if rec_files else open_shard_set(source)
    input_folders = (source, shards.folder) if shards else map(os.path.dirname, rec_files.values())
    # Another format can be written beside .rec files, since it replaces none of them.
    could_replace_input = shards is not None or to == "recordio"
    if any(storage.is_same(folder, path) for path in input_folders) and could_replace_input:
        raise InputError(f"the output folder must differ from the dataset's own, and {folder} is that")
    if shards and shards.manifest:
        shards.checksum(SPLITS)
    streams: Mapping[str, Iterator[bytes]] = (
        {split: _read_shards(paths) for split, paths in shards.paths.items()}
        if shards
        else {split: sagemaker.read_as_examples(path) for split, path in rec_files.items()}
    )
    manifest = shards.manifest if shards else None
    with tempfile.TemporaryDirectory(prefix="exobeam-convert-") as scratch:
        splits = {
            split: ShuffledRecords(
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
                arrays.write_npz if to == "npz" else arrays.write_parquet,
                exact=ExactValues.from_shards(shards),
            )
        counts = _write_split_files(splits, description, write, _SUFFIXES[to], folder, scratch, overwrite)
        return Conversion(folder, to, counts)


def _write_split_files(
    splits: Mapping[str, ShuffledRecords],
    description: Manifest,
    write: _Writer,
    suffix: str,
    folder: str,
    scratch: str,
    overwrite: bool,
) -> dict[str, int]:
    """Write a file for each split that has examples, and return the number of examples in each."""
    existing = [
        name for name in storage.list_folder(folder).files if name.removesuffix(suffix) in (*SPLITS, MANIFEST)
    ]
    if existing and not overwrite:
        raise InputError(f"{folder} already holds {existing[0]}: choose another folder, or pass --overwrite")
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


def _read_shards(paths: list[str]) -> Iterator[bytes]:
    for path in paths:
        yield from read_records(path)
