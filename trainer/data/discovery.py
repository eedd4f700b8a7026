"""Working out from a dataset's first records which features hold what."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE, LabelScheme
from exobeam.configs.model import features_in
from exobeam.configs.model_card import OTHER_NAMES, STAR_FEATURES, FeatureType, Schema
from exobeam.errors import DatasetError, did_you_mean
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import Data, features_of, record_batches

_NUMBER_FEATURES = ("event_id", "tce_plnt_num", "row_id")
_RECORDS_SAMPLED = 32


class Sample:
    """The features of the first few records of a split, over all its datasets."""

    def __init__(self, data: Data, split: str) -> None:
        self.data = data
        self.by_set: list[dict[str, tuple[Any, int]]] = []
        self.file = str(data)
        for one in data.sets:
            found: dict[str, tuple[Any, int]] = {}
            for name, at, batch in islice(
                record_batches(Data((one,), data.shown_as), split, 1), _RECORDS_SAMPLED
            ):
                self.file = name if self.file == str(data) else self.file
                for feature, (kind, values) in features_of(
                    batch[0].numpy(), f"{name}, record {at + 1},"
                ).items():
                    found.setdefault(feature, (kind, len(values)))
            self.by_set.append(found)
        self.features = {name: about for found in reversed(self.by_set) for name, about in found.items()}
        if not self.features:
            raise DatasetError(f"the {split} split of {data} is empty")

    def present(self, names: Iterable[str]) -> dict[str, FeatureType]:
        return {name: self.features[name][0] for name in names if name in self.features}

    def require(self, name: str, setting: str) -> dict[str, FeatureType]:
        if found := self.present([name, *OTHER_NAMES.get(name, ())]):
            # The export keeps our own name too, so that it reads our records whatever it trained on.
            own: dict[str, FeatureType] = {name: "float"}
            return own | found if name in OTHER_NAMES else found
        raise DatasetError(
            f"{self.file} has no feature {name}, which {setting} asks for.{did_you_mean(name, self.features)}"
        )

    def require_number(self, name: str, setting: str) -> dict[str, FeatureType]:
        found = self.require(name, setting)
        for feature, kind in found.items():
            if kind == "bytes" or self.features.get(feature, (kind, 1))[1] != 1:
                raise DatasetError(f"{self.file}: feature {feature}, in {setting}, is not a single number")
        return found


def find_annotations(sample: Sample, label_feature: str | None, schema: Schema) -> Annotations:
    if schema.task not in ("binary", "multiclass"):
        label = sample.present([label_feature] if label_feature else SCHEMES_BY_FEATURE)
    elif label_feature and (label_feature in sample.features or "label" not in sample.features):
        label = sample.require(label_feature, "labels.feature")
    else:
        label = sample.present(
            next((x for x in SCHEMES_BY_FEATURE if x in found), "") for found in sample.by_set
        )
        label = {name: label[name] for name in SCHEMES_BY_FEATURE if name in label}
        if not label:
            raise DatasetError(
                f"{sample.file} has no feature {' or '.join(SCHEMES_BY_FEATURE)}: name the one that holds "
                "the labels with labels.feature"
            )
    target = sample.require_number(schema.target, "task.target") if schema.target else {}
    return Annotations(label, sample.present(STAR_FEATURES), sample.present(_NUMBER_FEATURES), target)


def find_inputs(sample: Sample, settings: Settings) -> Schema:
    """The schema, without its classes, which need every label to have been seen."""
    task, model = settings.task, settings.model
    if task.type == "sequence":
        for name in ("flux", "mask"):
            sample.require(name, "a sequence task")
        return Schema(task="sequence")
    views = {}
    for stack in model.columns:
        for name in features_in(stack):
            if sample.require(name, "model.views").get(name) != "float":
                raise DatasetError(f"{sample.file}: feature {name}, in model.views, does not hold floats")
            views[name] = _shape(sample, name)
        if len({views[name][-1] for name in features_in(stack)}) > 1:
            raise DatasetError(
                f"{sample.file}: the views of {stack} differ in length, so they cannot be stacked"
            )
    scalars = {
        x: sample.require_number(x, "model.scalars") for name in model.scalars for x in features_in(name)
    }
    return Schema(task=task.type, views=views, scalars=scalars, target=task.target)


def _shape(sample: Sample, name: str) -> tuple[int, ...]:
    for one in sample.data.sets:
        if one.manifest and (spec := one.manifest.features.get(name)) and math.prod(spec.shape) > 0:
            return spec.shape
    return (sample.features[name][1],)


def find_scheme(
    sample: Sample, annotations: Annotations, settings: Settings, usual: LabelScheme | None = None
) -> LabelScheme:
    """What the labels mean: the settings over each manifest's word, or over the feature's custom.

    `usual` has the last word on labels that none of those names.
    """
    merged: dict[str, str] = {}
    for one, found in zip(sample.data.sets, sample.by_set, strict=True):
        feature = next((name for name in annotations.label if name in found), "")
        own = one.manifest.labels if one.manifest else SCHEMES_BY_FEATURE.get(feature, GENERIC)
        used = {x for split in one.manifest.splits.values() for x in split.labels} if one.manifest else None
        for name, labels in settings.labels.over(own):
            for label in labels:
                if (used is None or label in used or len(sample.data.sets) == 1) and merged.setdefault(
                    label, name
                ) != name:
                    raise DatasetError(
                        f"the label {label} is {merged[label]} in one dataset and {name} in {one.folder}: "
                        "settle it under labels, or prepare them together as sets"
                    )
    for name, labels in usual or ():
        merged = dict.fromkeys(labels, name) | merged
    return LabelScheme(
        **{name: tuple(x for x in merged if merged[x] == name) for name in LabelScheme.model_fields}
    )


def with_classes(
    schema: Schema, scheme: LabelScheme, train_labels: Sequence[str], settings: Settings
) -> Schema:
    """Decide the network's outputs, given the label of every training example."""
    task, seen = settings.task, set(train_labels)
    classes: tuple[tuple[str, ...], ...]
    if task.type == "multiclass":
        named = settings.labels.model_copy(update={"positive": task.classes}).over(LabelScheme()).positive
        classes = tuple((x,) for x in (named or sorted(filter(scheme.has_class, seen))))
    elif task.type == "binary" and task.learn_labels_apart:
        classes = (*_apart(scheme.negative, train_labels), *_apart(scheme.positive, train_labels))
    elif task.type == "binary":
        classes = (scheme.negative, scheme.positive)
    else:
        return schema
    positive = tuple(index for index, labels in enumerate(classes) if set(labels) & set(scheme.positive))
    return schema.model_copy(update={"scheme": scheme, "classes": classes, "positive": positive or (0,)})


def _apart(labels: tuple[str, ...], train_labels: Sequence[str]) -> list[tuple[str, ...]]:
    """A class for each label. One too rare to learn joins the commonest."""
    counts = {label: train_labels.count(label) for label in labels}
    common = sorted((x for x in labels if counts[x] >= 20), key=lambda label: -counts[label])
    rare = tuple(x for x in labels if x not in common)
    return [(*common[:1], *rare), *((x,) for x in common[1:])]
