"""What a dataset's labels mean, and the classes that a network makes of them."""

from collections.abc import Sequence

from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE, LabelScheme
from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError
from exobeam.trainer.data.discovery import Sample
from exobeam.trainer.data.parsing import Annotations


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
                matters = used is None or label in used or len(sample.data.sets) == 1
                if matters and merged.setdefault(label, name) != name:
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
