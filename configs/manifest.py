"""The files and the manifest of a dataset: the contract between the pipelines and the trainer."""

import re
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ValidationError

from exobeam import storage
from exobeam.configs.labels import LabelScheme
from exobeam.configs.model_card import FeatureType
from exobeam.configs.source_record import SourceRecord
from exobeam.configs.tasks import DatasetKind
from exobeam.errors import DatasetError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# The manifest is written under this name instead if the run ended but too many stars failed.
INCOMPLETE = "incomplete.json"
CONFIG = "config.json"
FAILURES = "failures.csv"
UNUSED_FILES = "unused_files.csv"
EXACT_VALUES = "exact_values.csv"

# The kinds of output that are tables, each with the error text for a user who passes one as a dataset.
TABLE_KINDS = {
    "search": "a search, not a dataset: give its events.csv to `exobeam prepare`",
    "candidates": "candidates, not a dataset: label its candidates.csv, and give that to `exobeam prepare`",
    "completeness": "a search's completeness, not a dataset",
}

SHARD_NAME = re.compile(r"(train|val|test)-(\d+)-of-(\d+)(\.tfrecords?)?")


def shard_name(split: str, index: int, count: int) -> str:
    return f"{split}-{index:05d}-of-{count:05d}"


class FeatureSpec(BaseModel, frozen=True):
    """The type and shape of one feature of a dataset's examples.

    Attributes:
        type: `float`, `int64` or `bytes`.
        shape: the feature's shape in one example. It is (1,) for a scalar, and (-1,) if the length varies.
    """

    type: FeatureType
    shape: tuple[int, ...] = (1,)


class Shard(BaseModel, frozen=True):
    """One TFRecord file.

    Attributes:
        name: the file's name, such as `train-00000-of-00008`.
        examples: the number of examples in it.
        bytes: its size in bytes.
        sha256: the SHA-256 of its content, in hexadecimal.
    """

    name: str
    examples: int
    bytes: int
    sha256: str


class Split(BaseModel, frozen=True):
    """The contents of one split of a dataset.

    Attributes:
        examples: the number of examples.
        stars: the number of different stars that they come from.
        labels: the number of examples with each label.
        shards: the split's files.
    """

    examples: int
    stars: int
    labels: dict[str, int]
    shards: tuple[Shard, ...]


class Source(BaseModel, frozen=True):
    """One input that an output was made from.

    Attributes:
        path: the event table or star list, or the folder if there was neither.
        sha256: the hash of that table or list, or a fingerprint of the folder's light-curve files. It is
            empty for converted records.
        table_kind: what the input was recognised as: a kind of event table, `star list`, `folder`,
            `records`, or `pipeline` for a user's own source, whose step's name is then the `path`.
        data_dir: the folder of light curves.
    """

    path: str
    sha256: str
    table_kind: str
    data_dir: str


class RunTotals(BaseModel, frozen=True):
    """Accounts for every row of a job's input: rows = examples + failed + the sum of filtered.

    Attributes:
        rows: the number of rows in the event table or star list.
        examples: the number of rows that gave a result.
        failed: the number of rows that failed. They are listed in failures.csv.
        filtered: the number of rows that were left out on purpose, by reason.
        stars: the number of stars in the job.
        failed_stars: the number of those stars that failed.
        unused_files: the number of files under the folder of light curves that were left out, whole or in
            part. They are listed in unused_files.csv.
        positives_without_transit: the number of positive events whose transit does not show in these light
            curves, whether or not they were left out.
    """

    rows: int
    examples: int
    failed: int
    filtered: dict[str, int]
    stars: int
    failed_stars: int
    unused_files: int = 0
    positives_without_transit: int = 0

    @classmethod
    def of_records(cls, splits: Collection[Split]) -> "RunTotals":
        """Returns the totals of a dataset made from existing records, of which none fail or are filtered."""
        total = sum(split.examples for split in splits)
        stars = sum(split.stars for split in splits)
        return cls(rows=total, examples=total, failed=0, filtered={}, stars=stars, failed_stars=0)


class Manifest(BaseModel, frozen=True):
    """The description of a dataset, stored as its manifest.json. That file marks the dataset as complete.

    Attributes:
        format_version: the version of the dataset format.
        kind: `events` for one example an event, or `sequences` for one whole light curve a star.
        simulated: whether any of the data are simulated.
        foreign: whether it was converted from another tool's records. If so, its config.json does not say how
            they were prepared.
        features: the type and shape of each feature, by name.
        star_columns: for whole light curves, the features that are columns of the table of stars.
        labels: which labels are positive, negative and ignored.
        splits: the counts and the shards of `train`, `val` and `test`.
        counts: what became of every row of the input.
        inputs: the tables or star lists that it was made from.
        sets: in a combined dataset, the number of examples by set, then split, then label.
        plug_ins: the hash and folder of each plug-in that was used, by its `module:name`.
        user_steps: the names of the steps of your own Beam pipeline that the stars passed through. Running
            again with config.json does not repeat these.
        versions: the versions of exobeam and of the main libraries that made it, by name.
    """

    format_version: int = FORMAT_VERSION
    kind: DatasetKind
    simulated: bool
    foreign: bool = False
    features: dict[str, FeatureSpec]
    star_columns: tuple[str, ...] = ()
    labels: LabelScheme
    splits: dict[str, Split]
    counts: RunTotals
    inputs: tuple[Source, ...]
    sets: dict[str, dict[str, dict[str, int]]] = {}
    plug_ins: dict[str, SourceRecord] = {}
    user_steps: tuple[str, ...] = ()
    versions: dict[str, str]


class TablesManifest(BaseModel, frozen=True):
    """The manifest.json of an output that consists of tables. That file marks the folder as complete.

    Attributes:
        format_version: the version of the output's format.
        kind: `search`, `completeness` or `candidates`.
        simulated: whether any of the data are simulated.
        counts: what became of every row of the input. Its `examples` are the stars or events that were done.
        inputs: the table, star list or folder that the job read.
        plug_ins: the hash and folder of each plug-in that was used, by its `module:name`.
        user_steps: the names of the steps of your own Beam pipeline that the stars passed through.
        versions: the versions of exobeam and of the main libraries that made it, by name.
    """

    format_version: int = FORMAT_VERSION
    kind: str
    simulated: bool
    counts: RunTotals
    inputs: tuple[Source, ...]
    plug_ins: dict[str, SourceRecord] = {}
    user_steps: tuple[str, ...] = ()
    versions: dict[str, str]


class SearchManifest(TablesManifest, frozen=True):
    """The manifest of a search. It adds these fields to those of `TablesManifest`.

    Attributes:
        kind: always `search`.
        detections: the number of periodic events that were found.
        stars_with_detections: the number of stars with at least one of them.
        single_transits: the number of single transits that were found.
        shards: the files that the setting `search.records` asked for.
    """

    kind: Literal["search"] = "search"
    detections: int
    stars_with_detections: int
    single_transits: int = 0
    shards: tuple[Shard, ...]


class CompletenessManifest(TablesManifest, frozen=True):
    """The manifest of a completeness measurement. It adds these fields to those of `TablesManifest`.

    Attributes:
        kind: always `completeness`.
        injections: the number of simulated planets that were injected.
        recovered: the number of them that the search found.
        false_alarms: the number of detections in the inverted light curves.
        false_alarms_per_star: the mean number of those for each star.
        false_alarms_interval: the 95% confidence interval of that mean.
        passed: the number of recovered planets that came out as planet candidates. It and the fields below
            are None in a folder that was written before detections were vetted.
        candidates: the number of the stars' own signals that are planet candidates.
        false_candidates: the number of detections in the inverted light curves that are.
        reliability: 1 less `false_candidates` over `candidates`, and at least 0; None without candidates.
        reliability_interval: its 95% confidence interval.
    """

    kind: Literal["completeness"] = "completeness"
    injections: int
    recovered: int
    false_alarms: int
    false_alarms_per_star: float
    false_alarms_interval: tuple[float, float]
    passed: int | None = None
    candidates: int | None = None
    false_candidates: int | None = None
    reliability: float | None = None
    reliability_interval: tuple[float, float] | None = None

    def reliability_text(self) -> str:
        """Returns a sentence that gives the reliability with its interval."""
        if not self.reliability_interval:
            return "These stars have no planet candidate, so there is no reliability to give."
        low, high = self.reliability_interval
        share = f"{self.reliability:.0%} (95%: {low:.0%} to {high:.0%})"
        return f"Reliability of the planet candidates, {self.candidates:,} in all: {share}"


class CandidatesManifest(TablesManifest, frozen=True):
    """The manifest of `vet` or `find`. It adds these fields to those of `TablesManifest`.

    Attributes:
        kind: always `candidates`.
        verdicts: the number of events with each verdict. Those that could not be vetted are under `failed`.
        new_candidates: the number of planet candidates that match no known signal.
        single_transits: the number of single transits that the search found.
        model: the export that scored the events, or None if they were not scored.
    """

    kind: Literal["candidates"] = "candidates"
    verdicts: dict[str, int]
    new_candidates: int
    single_transits: int
    model: str | None


class _ManifestHeader(BaseModel):
    """The fields that are read first, to tell whether the rest is a dataset's and can be understood."""

    format_version: int
    kind: str = ""


def read_manifest(folder: str, name: str = MANIFEST) -> Manifest | None:
    """Returns a dataset's manifest, or None if the folder has none.

    Raises:
        DatasetError: the manifest is damaged, is from a newer exobeam, or is not a dataset's.
    """
    path = storage.join(folder, name)
    try:
        data = storage.read_bytes(path)
        header = _ManifestHeader.model_validate_json(data)
        if header.kind in TABLE_KINDS:
            raise DatasetError(f"{folder} holds {TABLE_KINDS[header.kind]}")
        if header.format_version > FORMAT_VERSION:
            raise DatasetError(
                f"{path} has format version {header.format_version}, and this exobeam reads up to "
                f"{FORMAT_VERSION}: upgrade exobeam"
            )
        return Manifest.model_validate_json(data)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise DatasetError(f"{path} is not an exobeam manifest: {where} {first['msg']}") from None
