"""The endless, shuffled stream of training batches."""

import os
from collections import Counter

import numpy as np
import tensorflow as tf

from exobeam.configs import Settings
from exobeam.configs.labels import canonical_label
from exobeam.configs.model_card import Schema
from exobeam.errors import SettingsError
from exobeam.trainer.data import parsing
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations, Tensors
from exobeam.trainer.data.records import LocalDatasets, record_dataset, traced_as_written, without_autotuning
from exobeam.trainer.data.scan import SplitScan

# A batch holds the inputs, the targets (class numbers or values) and the weights in the loss.
Batch = tuple[Tensors, tf.Tensor, tf.Tensor]
_PARSED_AT_ONCE = 512


class TrainingData:
    """The train split, checked, with each label's class, weight and chance of being drawn."""

    def __init__(
        self,
        data: LocalDatasets,
        schema: Schema,
        annotations: Annotations,
        scan: SplitScan,
        settings: Settings,
    ) -> None:
        self.paths = data.paths("train")
        self.schema = schema
        self.annotations = annotations
        self.settings, self.scan = settings, scan
        self.examples = int(scan.usable(schema).sum())
        counts = Counter(label for label in scan.labels if schema.class_of(label) >= 0)
        self.chances = self._by_label(settings.training.label_sampling, "label_sampling", counts)
        self.weights = self._class_weights(counts)
        self.class_chances = np.array([self._class_chance(labels, counts) for labels in schema.classes])
        self.class_totals = np.array(
            [sum(counts[label] * self.weights.get(label, 1) for label in labels) for labels in schema.classes]
        )

    def _class_chance(self, labels: tuple[str, ...], counts: Counter[str]) -> float:
        """Returns the fraction of a class's examples that `training.label_sampling` keeps."""
        total = sum(counts[label] for label in labels)
        if not total:
            return 1.0
        return sum(counts[label] * self.chances[label] for label in labels if label in counts) / total

    def _by_label(self, factors: dict[str, float], setting: str, counts: Counter[str]) -> dict[str, float]:
        """Expands a setting keyed by label, `positive` or `negative` into a factor for every label.

        A label that the setting does not cover gets 1.
        """
        scheme, values = self.schema.scheme, dict.fromkeys(counts, 1.0)
        groups = {"POSITIVE": scheme.positive, "NEGATIVE": scheme.negative}
        # The groups go first, so that a single label's factor overrides its group's.
        for key in sorted(factors, key=lambda key: canonical_label(key) not in groups):
            name = canonical_label(key)
            labels = groups.get(name, (name,))
            if not any(scheme.knows(label) or label in counts for label in labels):
                raise SettingsError(
                    f"training.{setting}: {key} is not a label; there are {', '.join(counts)}"
                )
            values.update(dict.fromkeys(labels, factors[key]))
        return values

    def _class_weights(self, counts: Counter[str]) -> dict[str, float]:
        """Returns each label's weight in the loss. `balanced` gives every class the same total weight."""
        chosen, schema = self.settings.training.class_weights, self.schema
        if chosen != "balanced":
            return self._by_label(chosen or {}, "class_weights", counts)
        class_of = {label: schema.class_of(label) for label in counts}
        if schema.task == "binary":  # Positive is balanced against negative, however many classes each has.
            class_of = {label: index in schema.positive for label, index in class_of.items()}
        totals: Counter[int] = Counter()
        for label, count in counts.items():
            totals[class_of[label]] += count
        return {label: counts.total() / (len(totals) * totals[class_of[label]]) for label in counts}

    def shuffled_records(self, seed: int, *, repeat: bool = True) -> tf.data.Dataset:
        """Returns the serialized records in random order: endlessly, or once if `repeat` is False."""
        record_bytes = sum(map(os.path.getsize, self.paths)) / len(self.scan)
        buffer_records = int(self.settings.training.shuffle_buffer_megabytes * 2**20 / record_bytes)
        files = tf.data.Dataset.from_tensor_slices(self.paths).shuffle(len(self.paths), seed)
        records = files.interleave(record_dataset, cycle_length=min(len(self.paths), 16), block_length=8)
        if buffer_records >= len(self.scan) and repeat:
            records = records.cache()
        records = records.shuffle(max(min(buffer_records, len(self.scan)), 1), seed)
        return without_autotuning(records.repeat() if repeat else records)

    def batches(self, size: int, seed: int) -> tf.data.Dataset:
        return self._parsed(seed, repeat=True).rebatch(size, drop_remainder=True).prefetch(4)

    def one_pass(self) -> tf.data.Dataset:
        """Returns each usable example once, shuffled, in batches of any size."""
        return self._parsed(self.settings.training.seed, repeat=False)

    def _parsed(self, seed: int, *, repeat: bool) -> tf.data.Dataset:
        """Returns shuffled batches of the usable examples. Label sampling applies only if `repeat` is set."""
        schema, annotations = self.schema, self.annotations
        inputs = INPUTS[schema.kind.reads]
        spec = inputs.spec(schema) | parsing.optional_spec(annotations.label, annotations.target)
        labels = list(self.scan.spellings.values())
        spellings = tf.constant(list(self.scan.spellings))
        classes = tf.constant([schema.class_of(label) for label in labels], tf.int64)
        weights = tf.constant([self.weights.get(label, 1.0) for label in labels], tf.float32)
        chances = tf.constant(
            [self.chances.get(label, 1.0) if repeat else 1.0 for label in labels], tf.float32
        )

        @traced_as_written
        def parse(index: tf.Tensor, serialized: tf.Tensor) -> Batch:
            parsed = tf.io.parse_example(serialized, spec)
            if schema.target:
                target = parsing.first_number(parsed, annotations.target)
                keep, weight = tf.math.is_finite(target), tf.ones_like(target)
            else:
                raw_labels = parsing.first_text(parsed, annotations.label, serialized)
                spelling_index = tf.argmax(raw_labels[:, None] == spellings, axis=1)
                target, weight = tf.gather(classes, spelling_index), tf.gather(weights, spelling_index)
                draw = tf.random.stateless_uniform(
                    tf.shape(target), tf.stack([tf.cast(seed, tf.int64), index])
                )
                keep = (target >= 0) & (draw < tf.gather(chances, spelling_index))
            rows = tf.where(keep)[:, 0]
            batch = inputs.tensors(parsed, schema), target, weight
            return tf.nest.map_structure(lambda values: tf.gather(values, rows), batch)

        chunks = self.shuffled_records(seed, repeat=repeat).batch(_PARSED_AT_ONCE)
        has_rows = traced_as_written(lambda _, target, __: tf.size(target) > 0)
        return chunks.enumerate().map(parse).filter(has_rows)
