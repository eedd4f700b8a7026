"""Finds out from a dataset's first records which features it has, and which hold its labels and ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.model_card import FEATURE_ALIASES, FeatureType, Schema
from exobeam.configs.records import star_features
from exobeam.errors import DatasetError, did_you_mean
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import LocalDatasets, features_of, record_batches

_EVENT_NUMBER_FEATURES = ("event_id", "tce_plnt_num", "row_id")
_RECORDS_SAMPLED = 32
# Unless the settings say otherwise, metrics are sliced by the first of each of these that the records have.
_USUAL_SLICES = (
    ("vet_snr", "transit_snr", "snr", "tce_model_snr", "koi_model_snr", "sn"),
    ("period_days", "tce_period", "period"),
    ("star_magnitude", "tmag", "kepmag", "koi_kepmag"),
)


class FeatureSample:
    """The features of the first few records of a split, in each of its datasets.

    Attributes:
        data: The datasets.
        by_dataset: For each dataset, the type and the usual length of each feature.
        features: The same for all datasets together. Where they disagree, the first one counts.
        file: The first shard that was read, which error messages name.
    """

    def __init__(self, data: LocalDatasets, split: str) -> None:
        self.data = data
        self.by_dataset: list[dict[str, tuple[Any, int]]] = []
        first_file = ""
        for dataset in data.sets:
            seen: dict[str, Counter[tuple[Any, int]]] = defaultdict(Counter)
            records = record_batches(replace(data, sets=(dataset,)), split, 1)
            for file, position, batch in islice(records, _RECORDS_SAMPLED):
                first_file = first_file or file
                record = features_of(batch[0].numpy(), f"{file}, record {position + 1},")
                for name, (kind, values) in record.items():
                    seen[name][kind, len(values)] += len(values) > 0
            self.by_dataset.append({name: forms.most_common(1)[0][0] for name, forms in seen.items()})
        self.file = first_file or str(data)
        self.features: dict[str, tuple[Any, int]] = {}
        for features in reversed(self.by_dataset):
            self.features |= features
        if not self.features:
            raise DatasetError(f"the {split} split of {data} is empty")

    def present(self, names: Iterable[str]) -> dict[str, FeatureType]:
        """Returns those of `names` that the sampled records have, with their types."""
        return {name: self.features[name][0] for name in names if name in self.features}

    def _in_manifests(self, names: Iterable[str]) -> dict[str, FeatureType]:
        """Returns those of `names` that a manifest lists. A mixed dataset's first records may lack some."""
        manifests = [dataset.manifest for dataset in self.data.sets if dataset.manifest]
        return {
            name: manifest.features[name].type
            for name in names
            for manifest in manifests
            if name in manifest.features
        }

    def require(self, name: str, setting: str) -> dict[str, FeatureType]:
        """Returns the names under which records may hold the feature `name`, with their types.

        If the sampled records have none of them, the error says that `setting` asks for the feature.
        """
        aliases = self.present([name, *FEATURE_ALIASES.get(name, ())])
        if not aliases:
            suggestion = did_you_mean(name, self.features)
            raise DatasetError(f"{self.file} has no feature {name}, which {setting} asks for.{suggestion}")
        if name not in FEATURE_ALIASES:
            return aliases
        # The export also keeps exobeam's name, so that it reads exobeam's records whatever it was trained on.
        standard: dict[str, FeatureType] = {name: "float"}
        return standard | aliases | self._in_manifests(FEATURE_ALIASES[name])

    def require_number(self, name: str, setting: str) -> dict[str, FeatureType]:
        """Does what `require` does, and also raises unless the feature holds a single number."""
        aliases = self.require(name, setting)
        for feature, kind in aliases.items():
            _, length = self.features.get(feature, (kind, 1))
            if kind == "bytes" or length != 1:
                raise DatasetError(f"{self.file}: feature {feature}, in {setting}, is not a single number")
        return aliases


def find_annotations(sample: FeatureSample, settings: Settings, schema: Schema) -> Annotations:
    """Returns the features that hold the label, the star's id, the event's number and the target."""
    label_feature, star_feature = settings.labels.feature, settings.records.star_feature
    if not schema.kind.has_classes:
        label = sample.present([label_feature] if label_feature else SCHEMES_BY_FEATURE)
    elif label_feature and (label_feature in sample.features or "label" not in sample.features):
        label = sample.require(label_feature, "labels.feature")
    else:
        # Each dataset contributes the first of the usual label features that it has.
        chosen = {
            next((name for name in SCHEMES_BY_FEATURE if name in features), None)
            for features in sample.by_dataset
        }
        label = sample.present(name for name in SCHEMES_BY_FEATURE if name in chosen)
        if not label:
            raise DatasetError(
                f"{sample.file} has no feature {' or '.join(SCHEMES_BY_FEATURE)}: name the one that holds "
                "the labels with labels.feature"
            )
    target = sample.require_number(schema.target, "task.target") if schema.target else {}
    usual_stars = sample.present(star_features(sample.features))
    is_named = star_feature and (star_feature in sample.features or "star_id" not in sample.features)
    star = sample.require(str(star_feature), "records.star_feature") if is_named else usual_stars
    return Annotations(label, star, sample.present(_EVENT_NUMBER_FEATURES), target)


def slice_features(sample: FeatureSample, settings: Settings) -> list[str]:
    """Returns the features by which an evaluation is sliced."""
    names = settings.evaluation.slice_by
    if names is None:
        singles = {name.lower(): name for name, (_, length) in sample.features.items() if length == 1}
        found = ([singles[name] for name in usual if name in singles] for usual in _USUAL_SLICES)
        names = tuple(present[0] for present in found if present)
    return list(dict.fromkeys((*names, *settings.evaluation.slice_edges)))


def with_columns(annotations: Annotations, sample: FeatureSample, settings: Settings) -> Annotations:
    """Adds the features that a file of scores carries: the slices', and the columns of a table of stars."""
    carried = [name for x in sample.data.sets if x.manifest for name in x.manifest.star_columns]
    columns = {}
    for name in (*slice_features(sample, settings), *carried):
        columns[name] = sample.require(name, "evaluation.slice_by")
        if any(sample.features.get(alias, ("", 1))[1] != 1 for alias in columns[name]):
            raise DatasetError(
                f"{sample.file}: feature {name}, in evaluation.slice_by, is not a single value"
            )
    return replace(annotations, columns=columns)
