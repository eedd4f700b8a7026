"""One pass over a split: every record is checked, and what it says about itself is kept."""

import math
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.labels import canonical_label
from exobeam.configs.missions import MISSIONS
from exobeam.configs.model_card import FeatureType, Schema
from exobeam.errors import DatasetError
from exobeam.trainer.data import parsing
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import Data, features_of, record_batches

_MISSION: dict[str, FeatureType] = {"mission": "bytes"}


@dataclass(frozen=True)
class Scan:
    """One entry for each record, in file order."""

    split: str
    labels: list[str]
    stars: list[str]
    event_ids: list[str]
    targets: NDArray[np.float64]
    spellings: dict[bytes, str]  # Each label as written, to its canonical form.
    first_seen: dict[str, str]  # Each label, to the file that first had it.
    missions: set[str]
    ranges: dict[str, tuple[float, float]]  # Each scalar's least and greatest finite value.

    def __len__(self) -> int:
        return len(self.labels)

    def classes(self, schema: Schema) -> NDArray[np.int64]:
        by_label = {label: schema.class_of(label) for label in self.first_seen}
        return np.array([by_label[label] for label in self.labels], np.int64)

    def usable(self, schema: Schema) -> NDArray[np.bool_]:
        """Which records have something to learn from, or to be judged by."""
        if schema.classes:
            return self.classes(schema) >= 0
        return np.isfinite(self.targets) if schema.target else np.ones(len(self), bool)


def scan_split(data: Data, split: str, schema: Schema, annotations: Annotations) -> Scan:
    inputs = INPUTS[schema.kind.reads]
    spec = inputs.spec(schema) | parsing.optional_spec(*vars(annotations).values(), _MISSION)
    labels = []
    stars = []
    event_ids = []
    targets = [np.empty(0)]
    spellings: dict[bytes, str] = {}
    first_seen: dict[str, str] = {}
    missions: set[str] = set()
    ranges: dict[str, tuple[float, float]] = {}
    for name, position, batch in record_batches(data, split, min(512, inputs.most_at_once)):
        try:
            parsed = tf.io.parse_example(batch, spec)
        except tf.errors.InvalidArgumentError as error:
            for offset, record in enumerate(batch.numpy()):
                _explain(record, spec, f"{name}, record {position + offset + 1},")
            raise DatasetError(f"{name} cannot be parsed: {error.message}") from None
        inputs.check(parsed, schema, name, position)
        written, star, number = (
            parsing.text_of(parsed, names, batch).numpy()
            for names in (annotations.label, annotations.star, annotations.number)
        )
        for label in set(written) - spellings.keys():
            spellings[label] = canonical_label(label.decode(errors="replace"))
            first_seen.setdefault(spellings[label], name)
        labels += [spellings[label] for label in written]
        star, number = ([x.decode(errors="replace") for x in values] for values in (star, number))
        stars += star
        event_ids += [x if "_" in x or not x else f"{own}_{x}" for own, x in zip(star, number, strict=True)]
        missions |= _missions(parsed, annotations, batch)
        for scalar, names in schema.scalars.items():
            values = parsing.number_of(parsed, names).numpy()
            if (values := np.r_[values[np.isfinite(values)], ranges.get(scalar, ())]).size:
                ranges[scalar] = float(values.min()), float(values.max())
        if annotations.target:
            targets.append(parsing.number_of(parsed, annotations.target).numpy())
    return Scan(
        split, labels, stars, event_ids, np.concatenate(targets), spellings, first_seen, missions, ranges
    )


def _missions(parsed: parsing.Tensors, annotations: Annotations, batch: tf.Tensor) -> set[str]:
    """Other people's records name no mission, but the feature that holds their star's id tells it."""
    stated = parsed["mission"].numpy()
    found = {x.decode(errors="replace") for x in set(stated) if x}
    for name, mission in MISSIONS.items():
        if feature := {x: kind for x, kind in annotations.star.items() if x == mission.id_feature}:
            found |= {name} if parsing.text_of(parsed, feature, batch).numpy()[stated == b""].any() else set()
    return found


def _explain(record: bytes, spec: dict[str, object], where: str) -> None:
    """Raise what is wrong with one record, if anything is."""
    found = features_of(record, where)
    for feature, wanted in spec.items():
        fixed = isinstance(wanted, tf.io.FixedLenFeature)
        dtype, shape, default = (getattr(wanted, name) for name in ("dtype", "shape", "default_value"))
        kind = {tf.float32: "float", tf.int64: "int64", tf.string: "bytes"}[dtype]
        if feature not in found:
            if fixed and default is None:
                raise DatasetError(f"{where} lacks the feature {feature}")
        elif found[feature][0] != kind:
            raise DatasetError(
                f"{where} holds {found[feature][0]} in feature {feature}, where {kind} is expected"
            )
        elif fixed and len(found[feature][1]) != math.prod(shape):
            raise DatasetError(
                f"{where} has the wrong length in feature {feature}: {len(found[feature][1])} values, "
                f"where {math.prod(shape)} are expected"
            )


def check_labels(
    scan: Scan, data: Data, schema: Schema, annotations: Annotations, *, both_classes: bool
) -> None:
    """Refuse an unknown label, a split with nothing to use and, on request, one with one class."""
    where = f"the {scan.split} split of {data}"
    feature = " or ".join(annotations.label)
    if not len(scan):
        raise DatasetError(f"{where} is empty. With few stars, choose the splits with split.method=ids.")
    for label, name in scan.first_seen.items() if schema.classes else ():
        if schema.class_of(label) < 0 and not schema.scheme.knows(label):
            raise DatasetError(
                f"{name} has the unknown label {label!r} in feature {feature}: add it to labels.positive, "
                f"negative or ignored (now {schema.scheme})"
            )
    usable = scan.usable(schema)
    if not usable.any():
        raise DatasetError(f"{where} has no example with a usable {schema.target or 'label in ' + feature}")
    if schema.classes and both_classes:
        classes = set(scan.classes(schema)[usable].tolist())
        if len({x in schema.positive for x in classes} if schema.task == "binary" else classes) < 2:
            labels = sorted({label for label, used in zip(scan.labels, usable, strict=True) if used})
            raise DatasetError(
                f"{where} has only one class: feature {feature} is always {' or '.join(labels)}"
            )
