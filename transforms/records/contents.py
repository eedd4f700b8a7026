"""Works out the labels, stars and features of records that come without a manifest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from exobeam.configs.labels import canonical_label
from exobeam.configs.manifest import FeatureSpec, Split
from exobeam.transforms.records.example import decode_example, first_value, spec_of, star_of
from exobeam.transforms.records.tfrecord import read_records

Example = dict[str, NDArray[Any]]
_NARROW_TO_WIDE = ("int64", "float", "bytes")


def read_examples(paths: Iterable[str]) -> Iterator[Example]:
    return (decode_example(record, path) for path in paths for record in read_records(path))


class RecordContents:
    """Counts the examples of each split, and collects every type and shape that each feature has."""

    def __init__(self, label_features: Sequence[str]) -> None:
        self._label_features = label_features
        self.specs: dict[str, set[FeatureSpec]] = defaultdict(set)

    def count(self, examples: Iterable[Example]) -> Split:
        """Reads one split's examples and returns its description, with no shards listed."""
        labels, stars = Counter[str](), set()
        for example in examples:
            labels[canonical_label(str(first_value(example, *self._label_features)))] += 1
            stars.add(star_of(example))
            for name, values in example.items():
                self.specs[name].add(spec_of(values))
        by_label = dict(sorted(labels.items()))
        return Split(examples=labels.total(), stars=len(stars - {""}), labels=by_label, shards=())

    def widest_spec(self, name: str) -> FeatureSpec:
        """Returns a type and shape that can hold all the values seen of a feature."""
        shapes = {spec.shape for spec in self.specs[name]}
        kind = max((spec.type for spec in self.specs[name]), key=_NARROW_TO_WIDE.index)
        return FeatureSpec(type=kind, shape=shapes.pop() if len(shapes) == 1 else (-1,))
