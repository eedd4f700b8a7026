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
from exobeam.transforms.records.census import Census, Example, read_examples
from exobeam.transforms.records.columns import column_specs, typed_rows
from exobeam.transforms.records.exact_values import ExactValues


@dataclass(frozen=True)
class Dataset:
    """Examples in the order of their shards: row `i` of the table goes with entry `i` of every view.

    Attributes:
        views: each feature with several values, of the shape (examples, ...). One whose length varies, as
            in a dataset of sequences, is an object array of arrays.
        table: each feature with one value, and `split`. `target` is 1 for the positive class, 0 for the
            negative and -1 for neither. In exobeam's own examples, the ephemeris and the
            event table's columns have their full precision.
        simulated: whether any of the data were simulated.
    """

    views: dict[str, NDArray[Any]]
    table: Table
    simulated: bool

    def __len__(self) -> int:
        return len(self.table)


def load_dataset(folder: storage.PathLike, split: str = "train") -> Dataset:
    """Read one split of a dataset into memory.

    Args:
        folder: a folder of shards, exobeam's or anyone's.
        split: train, val, test or all.

    Raises:
        DatasetError: shards are missing or damaged.
    """
    if split not in (*SPLITS, "all"):
        raise InputError(f"the split is one of {', '.join(SPLITS)} or all, not {split}")
    shards, splits = open_shard_set(folder), SPLITS if split == "all" else (split,)
    if shards.manifest:
        shards.checksum(splits)
    elif not shards.paths.keys() & splits:
        raise InputError(f"{shards.folder} has no {split} shards; it has {' and '.join(shards.paths)}")
    features, labels = _describe(shards, splits)
    exact = ExactValues.of(shards)
    by_split = {name: list(typed_rows(_examples(shards, [name]), features, labels, exact)) for name in splits}
    rows = [row for own in by_split.values() for row in own]

    views, columns = {}, {}
    for name, spec in column_specs(features).items():
        parts: Any = [row[name] for row in rows]
        if not rows:
            parts = np.empty(0, {"float": np.float32, "int64": np.int64, "bytes": str}[spec.type])
        if spec.shape == (-1,):
            views[name] = np.fromiter(parts, object, len(parts))
        elif spec.shape == (1,):
            columns[name] = np.array(parts).reshape(len(rows))
        else:
            views[name] = np.array(parts).reshape(len(rows), *spec.shape)
    if "ephemeris" in columns and all(columns["ephemeris"]):
        timings = [json.loads(x) for x in columns.pop("ephemeris")]
        columns |= {
            x: np.array([one[x] for one in timings]) for x in ("period_days", "epoch_bjd", "duration_days")
        }
    columns.setdefault("split", np.repeat(list(by_split), list(map(len, by_split.values()))))
    return Dataset(views, Table(columns), bool(shards.manifest and shards.manifest.simulated))


def _examples(shards: ShardSet, splits: Sequence[str]) -> Iterator[Example]:
    return read_examples(path for split in splits for path in shards.paths.get(split, ()))


def _describe(shards: ShardSet, splits: Sequence[str]) -> tuple[dict[str, FeatureSpec], LabelScheme]:
    """The features and labels, from the manifest or else from a pass over the records."""
    if shards.manifest:
        return shards.manifest.features, shards.manifest.labels
    census = Census(list(SCHEMES_BY_FEATURE))
    census.count(_examples(shards, splits))
    labels = next((scheme for name, scheme in SCHEMES_BY_FEATURE.items() if name in census.specs), GENERIC)
    return {name: census.widest(name) for name in sorted(census.specs)}, labels
