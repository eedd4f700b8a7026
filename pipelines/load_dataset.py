"""`exobeam.load_dataset`: a dataset's shards as arrays and a table. It needs neither TensorFlow nor Beam."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from exobeam import storage
from exobeam.configs.fields import SPLITS
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE, LabelScheme
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.shard_sets import ShardSet, open_shard_set
from exobeam.errors import InputError
from exobeam.transforms.jobs.outputs.columns import column_specs, typed_rows
from exobeam.transforms.jobs.outputs.exact_values import ExactValues
from exobeam.transforms.records.contents import Example, RecordContents, read_examples


@dataclass(frozen=True)
class Dataset:
    """A dataset in memory, in the order of its shards. Row `i` of `table` is entry `i` of every view.

    Attributes:
        views: each feature that has several values, by name, as an array of shape (examples, ...). A
            feature whose length varies, as in a dataset of sequences, is an object array of arrays.
        table: an astropy table with a column for each feature that has one value, and the column `split`.
            The column `target` is 1 for the positive class, 0 for the negative and -1 for neither. In
            exobeam's own examples, the ephemeris and the event table's columns have their full precision.
        simulated: whether any of the data were simulated.
    """

    views: dict[str, NDArray[Any]]
    table: Table
    simulated: bool

    def __len__(self) -> int:
        return len(self.table)


def load_dataset(folder: storage.PathLike, split: str = "train") -> Dataset:
    """Read one split of a dataset, or all of it, into memory.

    Args:
        folder: a folder of TFRecord shards, written by exobeam or by another program.
        split: train, val, test or all.

    Returns:
        The views as arrays, and the other features as a table.

    Raises:
        InputError: the split is unknown, or the folder has no shards of it.
        DatasetError: shards are missing or damaged.

    Example:
        >>> dataset = exobeam.load_dataset("dataset", "val")
        >>> planets = dataset.views["local_view"][dataset.table["target"] == 1]
    """
    if split not in (*SPLITS, "all"):
        raise InputError(f"the split is one of {', '.join(SPLITS)} or all, not {split}")
    shards = open_shard_set(folder)
    splits = SPLITS if split == "all" else (split,)
    if shards.manifest:
        shards.checksum(splits)
    elif not shards.paths.keys() & splits:
        raise InputError(f"{shards.folder} has no {split} shards; it has {' and '.join(shards.paths)}")
    features, labels = _features_and_labels(shards, splits)
    exact = ExactValues.from_shards(shards)
    by_split = {name: list(typed_rows(_examples(shards, [name]), features, labels, exact)) for name in splits}
    rows = [row for split_rows in by_split.values() for row in split_rows]

    views, columns = {}, {}
    for name, spec in column_specs(features).items():
        values: Any = [row[name] for row in rows]
        if not rows:
            values = np.empty(0, {"float": np.float32, "int64": np.int64, "bytes": str}[spec.type])
        if spec.shape == (-1,):
            views[name] = np.fromiter(values, object, len(values))
        elif spec.shape == (1,):
            columns[name] = np.array(values).reshape(len(rows))
        else:
            views[name] = np.array(values).reshape(len(rows), *spec.shape)
    if "ephemeris" in columns and all(columns["ephemeris"]):
        ephemerides = [json.loads(cell) for cell in columns.pop("ephemeris")]
        for name in ("period_days", "epoch_bjd", "duration_days"):
            columns[name] = np.array([ephemeris[name] for ephemeris in ephemerides])
    split_sizes = [len(split_rows) for split_rows in by_split.values()]
    columns.setdefault("split", np.repeat(list(by_split), split_sizes))
    return Dataset(views, Table(columns), bool(shards.manifest and shards.manifest.simulated))


def _examples(shards: ShardSet, splits: Sequence[str]) -> Iterator[Example]:
    return read_examples(path for split in splits for path in shards.paths.get(split, ()))


def _features_and_labels(
    shards: ShardSet, splits: Sequence[str]
) -> tuple[dict[str, FeatureSpec], LabelScheme]:
    """Return the features and the label scheme, from the manifest or else from a pass over the records."""
    if shards.manifest:
        return shards.manifest.features, shards.manifest.labels
    contents = RecordContents(list(SCHEMES_BY_FEATURE))
    contents.count(_examples(shards, splits))
    labels = next((scheme for name, scheme in SCHEMES_BY_FEATURE.items() if name in contents.specs), GENERIC)
    return {name: contents.widest_spec(name) for name in sorted(contents.specs)}, labels
