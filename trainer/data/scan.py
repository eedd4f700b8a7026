"""Reads a split once, to check every record and collect its label, ids and target."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.labels import canonical_label
from exobeam.configs.missions import MISSIONS
from exobeam.configs.model_card import FeatureType, Schema
from exobeam.errors import DatasetError
from exobeam.text import plural
from exobeam.trainer.data import parsing
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import LocalDatasets, features_of, record_batches

_MISSION_FEATURE: dict[str, FeatureType] = {"mission": "bytes"}


@dataclass(frozen=True)
class SplitScan:
    """What one pass over a split found. The lists and `targets` have an entry per record, in file order."""

    split: str
    labels: list[str]
    stars: list[str]
    event_ids: list[str]
    places: list[str]
    columns: dict[str, NDArray[Any]]  # These are the annotations' columns: 32-bit floats, or else text.
    targets: NDArray[np.float64]  # This is empty unless the task is a regression.
    spellings: dict[bytes, str]  # Maps each label as it is written to its canonical form.
    first_seen: dict[str, str]  # Maps each canonical label to the file that first had it.
    missions: set[str]
    ranges: dict[str, tuple[float, float]]  # Each scalar's least and greatest finite value.

    def __len__(self) -> int:
        return len(self.labels)

    def classes(self, schema: Schema) -> NDArray[np.int64]:
        """Returns each record's class number, or -1 if its label is in no class."""
        by_label = {label: schema.class_of(label) for label in self.first_seen}
        return np.array([by_label[label] for label in self.labels], np.int64)

    def usable(self, schema: Schema) -> NDArray[np.bool_]:
        """Returns a mask of the records that have the label or target that the task needs, if any."""
        if schema.classes:
            return self.classes(schema) >= 0
        return np.isfinite(self.targets) if schema.target else np.ones(len(self), bool)


def scan_split(data: LocalDatasets, split: str, schema: Schema, annotations: Annotations) -> SplitScan:
    """Reads every record of a split, and raises a `DatasetError` for the first that the model cannot read."""
    inputs = INPUTS[schema.kind.reads]
    spec = inputs.spec(schema) | annotations.spec() | parsing.optional_spec(_MISSION_FEATURE)
    labels = []
    stars = []
    event_ids = []
    places: list[str] = []
    columns: dict[str, list[Any]] = {name: [] for name in annotations.columns}
    targets = [np.empty(0)]
    spellings: dict[bytes, str] = {}
    first_seen: dict[str, str] = {}
    missions: set[str] = set()
    ranges: dict[str, tuple[float, float]] = {}
    for file, position, batch in record_batches(data, split, min(512, inputs.max_batch_size)):
        try:
            parsed = parse_checked(batch, spec, schema, file, position)
        except DatasetError as error:
            # The flag does not look at labels or at the features that are sliced by.
            is_input = not any(f"feature {name}," in str(error) for name in annotations.spec())
            remedy = "--skip-bad-records leaves out those with a bad input"
            raise DatasetError(f"{error}. {remedy}" if is_input else str(error)) from None
        if not position:
            places_in_file = data.places(split, file)
        places += islice(places_in_file, len(batch))
        for name, aliases in annotations.columns.items():
            if "float" in aliases.values():
                columns[name] += list(parsing.first_number(parsed, aliases).numpy())
            else:
                columns[name] += _decoded(parsing.first_text(parsed, aliases, batch))
        raw_labels = parsing.first_text(parsed, annotations.label, batch).numpy()
        for label in sorted(set(raw_labels) - spellings.keys()):
            spellings[label] = canonical_label(label.decode(errors="replace"))
            first_seen.setdefault(spellings[label], file)
        labels += [spellings[label] for label in raw_labels]
        batch_stars = list(map(_star_id, _decoded(parsing.first_text(parsed, annotations.star, batch))))
        numbers = _decoded(parsing.first_text(parsed, annotations.number, batch))
        stars += batch_stars
        event_ids += [_event_id(star, number) for star, number in zip(batch_stars, numbers, strict=True)]
        missions |= _missions(parsed, annotations, batch)
        for scalar, aliases in schema.scalars.items():
            values = parsing.first_number(parsed, aliases).numpy()
            candidates = np.r_[values[np.isfinite(values)], ranges.get(scalar, ())]
            if candidates.size:
                ranges[scalar] = float(candidates.min()), float(candidates.max())
        if annotations.target:
            targets.append(parsing.first_number(parsed, annotations.target).numpy())
    arrays = {name: np.array(values) for name, values in columns.items()}
    by_record = labels, stars, event_ids, places, arrays, np.concatenate(targets)
    return SplitScan(split, *by_record, spellings, first_seen, missions, ranges)


def parse_checked(
    batch: tf.Tensor, spec: dict[str, Any], schema: Schema, file: str, position: int
) -> parsing.Tensors:
    """Parses the batch that starts at `position` in `file`, and raises if the model cannot read a record."""
    try:
        parsed: parsing.Tensors = tf.io.parse_example(batch, spec)
    except tf.errors.InvalidArgumentError as error:
        # Going through the records one by one gives a message that names the record and the feature.
        for offset, record in enumerate(batch.numpy()):
            _check_record(record, spec, f"{file}, record {position + offset + 1},")
        raise DatasetError(f"{file} cannot be parsed: {error.message}") from None
    INPUTS[schema.kind.reads].check(parsed, schema, file, position)
    return parsed


def _star_id(text: str) -> str:
    """Returns an id as one word, without the catalogue's prefix or the decimals that other tools give it."""
    number = re.fullmatch(r"(?:TIC|KIC|EPIC)?[\s_-]*0*(\d+)(?:\.0*)?", text.strip(), re.IGNORECASE)
    return number[1] if number else "_".join(text.split())


def _decoded(texts: tf.Tensor) -> list[str]:
    return [text.decode(errors="replace") for text in texts.numpy()]


def _event_id(star: str, number: str) -> str:
    """Returns `STAR_NUMBER`, or `number` as it is if it is blank or already a whole event id."""
    return number if "_" in number or not number else f"{star}_{number}"


def _missions(parsed: parsing.Tensors, annotations: Annotations, batch: tf.Tensor) -> set[str]:
    """Returns the missions of a batch's records.

    Records that exobeam did not write name no mission, but the feature that holds the star's id implies it.
    """
    stated = parsed["mission"].numpy()
    missions = {name.decode(errors="replace") for name in set(stated) if name}
    for name, mission in MISSIONS.items():
        id_feature = {
            key: kind for key, kind in annotations.star.items() if key.lower() == mission.id_feature
        }
        if id_feature:
            star_ids = parsing.first_text(parsed, id_feature, batch).numpy()
            if star_ids[stated == b""].any():
                missions.add(name)
    return missions


def _check_record(record: bytes, spec: dict[str, Any], where: str) -> None:
    """Raises a `DatasetError` that says how one record differs from `spec`, if it does."""
    features = features_of(record, where)
    for feature, expected in spec.items():
        is_fixed_length = isinstance(expected, tf.io.FixedLenFeature)
        expected_kind = {tf.float32: "float", tf.int64: "int64", tf.string: "bytes"}[expected.dtype]
        if feature not in features:
            if is_fixed_length and expected.default_value is None:
                raise DatasetError(f"{where} lacks the feature {feature}")
            continue
        kind, values = features[feature]
        if kind != expected_kind:
            raise DatasetError(
                f"{where} holds {kind} in feature {feature}, where {expected_kind} is expected"
            )
        if is_fixed_length and len(values) != math.prod(expected.shape):
            raise DatasetError(
                f"{where} has the wrong length in feature {feature}: {len(values)} values, "
                f"where {math.prod(expected.shape)} are expected"
            )


def check_labels(
    scan: SplitScan, data: LocalDatasets, schema: Schema, annotations: Annotations, *, both_classes: bool
) -> None:
    """Raises if a split has an unknown label, no usable example or, with `both_classes`, only one class."""
    where = f"the {scan.split} split of {data}"
    feature = " or ".join(annotations.label)
    if not len(scan):
        raise DatasetError(f"{where} is empty. With few stars, choose the splits with split.method=ids.")
    if schema.task == "multiclass" and not schema.classes:
        raise DatasetError(f"{where} has no class in {feature}: its table needs a column named label")
    if schema.classes:
        for label, file in scan.first_seen.items():
            if schema.class_of(label) < 0 and not schema.scheme.knows(label):
                remedy = f"add it to labels.positive, negative or ignored (now {schema.scheme})"
                if schema.of_stars and schema.task == "multiclass":
                    remedy = "no training star has it. Correct it, or add it to labels.ignored"
                raise DatasetError(f"{file} has the unknown label {label!r} in feature {feature}: {remedy}")
    usable = scan.usable(schema)
    if not usable.any():
        raise DatasetError(f"{where} has no example with a usable {schema.target or 'label in ' + feature}")
    if schema.classes and both_classes:
        classes = set(scan.classes(schema)[usable].tolist())
        if schema.task == "binary":
            classes = {index in schema.positive for index in classes}
        if len(classes) < 2:
            labels = sorted({label for label, used in zip(scan.labels, usable, strict=True) if used})
            raise DatasetError(
                f"{where} has only one class: feature {feature} is always {' or '.join(labels)}. With few "
                "stars, choose the splits with split.method=ids."
            )


def leakage(scan: SplitScan, train_stars: Collection[str]) -> tuple[int | None, str]:
    """Returns how many of a split's examples are on training stars, or None if unknown, and any warning."""
    if not any(train_stars):
        return None, "Could not check for leakage: the stars that the model is trained on are not known."
    unknown = scan.stars.count("")
    shared = [star for star in scan.stars if star and star in train_stars]
    warnings = []
    if shared:
        warnings.append(
            f"{len(shared)} of the {len(scan)} {scan.split} examples share a star with train "
            f"({plural(len(set(shared)), 'star')}), so their metrics may be too good."
        )
    if unknown:
        warnings.append(
            f"Could not check {unknown} of the {len(scan)} {scan.split} examples for leakage, as they have "
            "no star id: name its feature with records.star_feature."
        )
    return None if unknown and not shared else len(shared), " ".join(warnings)
