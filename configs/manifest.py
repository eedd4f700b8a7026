"""The dataset on disk: the contract between the pipelines and the trainer."""

import re
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ValidationError

from exobeam import storage
from exobeam.configs.labels import LabelScheme
from exobeam.configs.plug_ins import SourceRecord
from exobeam.configs.tasks import DatasetKind
from exobeam.errors import DatasetError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# A manifest under another name: the run ended, but too many stars failed.
INCOMPLETE = "incomplete.json"
CONFIG = "config.json"
FAILURES = "failures.csv"
UNUSED_FILES = "unused_files.csv"
EXACT_VALUES = "exact_values.csv"

# The outputs that are tables, with what to tell someone who takes one for a dataset.
TABLE_KINDS = {
    "search": "a search, not a dataset: give its events.csv to `exobeam prepare`",
    "candidates": "candidates, not a dataset: give its candidates.csv to `exobeam prepare`",
    "completeness": "a search's completeness, not a dataset",
}

SHARD_NAME = re.compile(r"(train|val|test)-(\d+)-of-(\d+)(\.tfrecords?)?")


def shard_name(split: str, index: int, count: int) -> str:
    return f"{split}-{index:05d}-of-{count:05d}"


class FeatureSpec(BaseModel, frozen=True):
    type: Literal["float", "int64", "bytes"]
    shape: tuple[int, ...] = (1,)


class Shard(BaseModel, frozen=True):
    name: str
    examples: int
    bytes: int
    sha256: str


class Split(BaseModel, frozen=True):
    examples: int
    stars: int
    labels: dict[str, int]
    shards: tuple[Shard, ...]


class Source(BaseModel, frozen=True):
    """What the dataset was made from."""

    path: str
    sha256: str
    table_kind: str
    data_dir: str


class Counts(BaseModel, frozen=True):
    """Where the table's rows went: rows = examples + failed + the sum of filtered."""

    rows: int
    examples: int
    failed: int
    filtered: dict[str, int]
    stars: int
    failed_stars: int
    # Files under the folder of light curves that were left out, whole or in part.
    unused_files: int = 0
    # Events of the positive class whose transit is not in these data, whether or not they were left out.
    positives_without_transit: int = 0

    @classmethod
    def of_records(cls, splits: Collection[Split]) -> "Counts":
        """For a dataset made from existing records, none of which can fail or be filtered out."""
        total, stars = sum(x.examples for x in splits), sum(x.stars for x in splits)
        return cls(rows=total, examples=total, failed=0, filtered={}, stars=stars, failed_stars=0)


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    kind: DatasetKind
    simulated: bool
    # Converted from other people's records, so config.json does not say how they were prepared.
    foreign: bool = False
    features: dict[str, FeatureSpec]
    labels: LabelScheme
    splits: dict[str, Split]
    counts: Counts
    inputs: tuple[Source, ...]
    # In a combined dataset: examples by set, split and label.
    sets: dict[str, dict[str, dict[str, int]]] = {}
    plug_ins: dict[str, SourceRecord] = {}
    # The steps of a user's own pipeline that the stars passed through. config.json cannot repeat these.
    user_steps: tuple[str, ...] = ()
    versions: dict[str, str]


class TablesManifest(BaseModel, frozen=True):
    """Marks a folder of tables as complete.

    In `counts`, the examples are the stars or events that were done.
    """

    format_version: int = FORMAT_VERSION
    kind: str
    simulated: bool
    counts: Counts
    inputs: tuple[Source, ...]
    plug_ins: dict[str, SourceRecord] = {}
    user_steps: tuple[str, ...] = ()
    versions: dict[str, str]


class SearchManifest(TablesManifest, frozen=True):
    kind: Literal["search"] = "search"
    detections: int
    stars_with_detections: int
    single_transits: int = 0
    shards: tuple[Shard, ...]


class CompletenessManifest(TablesManifest, frozen=True):
    """Each interval holds 95%."""

    kind: Literal["completeness"] = "completeness"
    injections: int
    recovered: int
    false_alarms: int
    false_alarms_per_star: float
    false_alarms_interval: tuple[float, float]


class CandidatesManifest(TablesManifest, frozen=True):
    """`verdicts` counts the events, with those that could not be vetted under `failed`."""

    kind: Literal["candidates"] = "candidates"
    verdicts: dict[str, int]
    new_candidates: int
    single_transits: int
    model: str | None


class _Versioned(BaseModel):
    format_version: int
    kind: str = ""


def read_manifest(folder: str, name: str = MANIFEST) -> Manifest | None:
    """A dataset's manifest, or None if it has none."""
    path = storage.join(folder, name)
    try:
        data = storage.read_bytes(path)
        about = _Versioned.model_validate_json(data)
        if about.kind in TABLE_KINDS:
            raise DatasetError(f"{folder} holds {TABLE_KINDS[about.kind]}")
        if (version := about.format_version) > FORMAT_VERSION:
            raise DatasetError(
                f"{path} has format version {version}, and this exobeam reads up to "
                f"{FORMAT_VERSION}: upgrade exobeam"
            )
        return Manifest.model_validate_json(data)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise DatasetError(f"{path} is not an exobeam manifest: {where} {first['msg']}") from None
