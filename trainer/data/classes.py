"""Decides which labels are positive, negative or ignored, and groups them into a network's classes."""

from collections.abc import Sequence
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, SCHEMES_BY_FEATURE, LabelScheme
from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError
from exobeam.trainer.data.feature_discovery import FeatureSample
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.scan import SplitScan

# With `task.learn_labels_apart`, a label needs this many training examples to become a class of its own.
_MIN_EXAMPLES_PER_CLASS = 20


def find_scheme(
    sample: FeatureSample, annotations: Annotations, settings: Settings, fallback: LabelScheme | None = None
) -> LabelScheme:
    """Returns which labels of the datasets are positive, negative and ignored.

    The settings take precedence. Next comes each dataset's manifest or, if it has none, the usual scheme for
    the feature that holds its labels. `fallback` decides the labels that none of those names.
    """
    group_of: dict[str, str] = {}  # Maps each label to "positive", "negative" or "ignored".
    for dataset, features in zip(sample.data.sets, sample.by_dataset, strict=True):
        used: set[str] | None = None
        if dataset.manifest:
            scheme = dataset.manifest.labels
            used = {label for split in dataset.manifest.splits.values() for label in split.labels}
        else:
            label_feature = next((name for name in annotations.label if name in features), "")
            scheme = SCHEMES_BY_FEATURE.get(label_feature, GENERIC)
        for group, labels in settings.labels.over(scheme):
            for label in labels:
                # Among several datasets, one that is known not to use a label has no say in its meaning.
                matters = used is None or label in used or len(sample.data.sets) == 1
                if matters and group_of.setdefault(label, group) != group:
                    raise DatasetError(
                        f"the label {label} is {group_of[label]} in one dataset and {group} in "
                        f"{dataset.folder}: settle it under labels, or prepare them together as sets"
                    )
    for group, labels in fallback or ():
        group_of = dict.fromkeys(labels, group) | group_of
    labels_by_group = {
        group: tuple(label for label in group_of if group_of[label] == group)
        for group in LabelScheme.model_fields
    }
    return LabelScheme(**labels_by_group)


def with_classes(schema: Schema, scheme: LabelScheme, train: SplitScan, settings: Settings) -> Schema:
    """Returns `schema` with the network's output classes set, from the labels of the training examples."""
    task, train_labels, seen = settings.task, train.labels, set(train.labels)
    classes: tuple[tuple[str, ...], ...]
    if task.type == "multiclass":
        # Passing task.classes through the label settings puts the labels in canonical form.
        named = settings.labels.model_copy(update={"positive": task.classes}).over(LabelScheme()).positive
        usual = filter(scheme.has_class, seen)
        if schema.of_stars:  # No catalogue's scheme knows the kinds of star, so every label is a class.
            usual = filter(None, seen.difference(scheme.ignored))
            left_out = seen.difference(named, scheme.ignored, [""]) if named else ()
            scheme = scheme.model_copy(update={"ignored": (*scheme.ignored, *sorted(left_out))})
        classes = tuple((label,) for label in (named or sorted(usual)))
    elif task.type == "binary" and task.learn_labels_apart:
        classes = (
            *_class_per_label(scheme.negative, train_labels),
            *_class_per_label(scheme.positive, train_labels),
        )
    elif task.type == "binary":
        classes = (scheme.negative, scheme.positive)
    else:
        return schema
    positive = tuple(index for index, labels in enumerate(classes) if set(labels) & set(scheme.positive))
    changes: dict[str, Any] = {"scheme": scheme, "classes": classes, "positive": positive or (0,)}
    if schema.of_stars:
        # Of a label's spellings, the one in lower case is taken if there is one.
        spellings = sorted(train.spellings.items())
        changes["spellings"] = {x: raw.decode(errors="replace").strip() for raw, x in spellings}
    return schema.model_copy(update=changes)


def _class_per_label(labels: tuple[str, ...], train_labels: Sequence[str]) -> list[tuple[str, ...]]:
    """Returns a class for each label, except that labels too rare to learn join the commonest one's."""
    counts = {label: train_labels.count(label) for label in labels}
    common = [label for label in labels if counts[label] >= _MIN_EXAMPLES_PER_CLASS]
    common.sort(key=lambda label: -counts[label])
    rare = [label for label in labels if label not in common]
    first_class = (*common[:1], *rare)
    return [first_class, *((label,) for label in common[1:])]
