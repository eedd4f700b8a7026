"""Working out from a dataset's first records which features hold what."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from exobeam.configs.labels import SCHEMES_BY_FEATURE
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
            records = record_batches(Data((one,), data.shown_as), split, 1)
            for name, at, batch in islice(records, _RECORDS_SAMPLED):
                self.file = name if self.file == str(data) else self.file
                features = features_of(batch[0].numpy(), f"{name}, record {at + 1},")
                for feature, (kind, values) in features.items():
                    found.setdefault(feature, (kind, len(values)))
            self.by_set.append(found)
        self.features = {name: about for found in reversed(self.by_set) for name, about in found.items()}
        if not self.features:
            raise DatasetError(f"the {split} split of {data} is empty")

    def present(self, names: Iterable[str]) -> dict[str, FeatureType]:
        return {name: self.features[name][0] for name in names if name in self.features}

    def _listed(self, names: Iterable[str]) -> dict[str, FeatureType]:
        """Those that a manifest lists. In a mixed dataset, the first records need not have them all."""
        manifests = [one.manifest for one in self.data.sets if one.manifest]
        return {name: x.features[name].type for name in names for x in manifests if name in x.features}

    def require(self, name: str, setting: str) -> dict[str, FeatureType]:
        if found := self.present([name, *OTHER_NAMES.get(name, ())]):
            # The export keeps our own name too, so that it reads our records whatever it trained on.
            own: dict[str, FeatureType] = {name: "float"}
            return own | found | self._listed(OTHER_NAMES[name]) if name in OTHER_NAMES else found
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
    if not schema.kind.has_classes:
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
