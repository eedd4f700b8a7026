"""Checks the data and builds the model: the set-up that the trainer and the evaluator share."""

import hashlib
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from exobeam.configs import Settings
from exobeam.configs.model import BUILT_IN_ARCHITECTURES
from exobeam.configs.model_card import ModelCard, Schema
from exobeam.configs.plug_ins import SourceRecord, changed_plug_ins, model_code_hash, plug_in_records
from exobeam.configs.tasks import TASKS
from exobeam.errors import DatasetError
from exobeam.text import plural
from exobeam.trainer.data import feature_discovery
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.classes import find_scheme, with_classes
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import LocalDatasets
from exobeam.trainer.data.scan import SplitScan, check_labels, scan_split
from exobeam.trainer.fine_tuning import StartingModel
from exobeam.trainer.metrics import ScoredSplit
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.networks.wavenet import SequenceLearner
from exobeam.trainer.scoring import pair_with_truth, score_split
from exobeam.user_code import report_user_errors
from exobeam.version import versions

_log = logging.getLogger(__name__)
_LEARNERS: dict[str, type[Learner]] = {"events": EventLearner, "sequences": SequenceLearner}


@dataclass(frozen=True)
class TrainingSession:
    """A model together with the checked train and val splits that it is trained and evaluated on."""

    settings: Settings
    data: LocalDatasets
    training_data: TrainingData
    val_scan: SplitScan
    learner: Learner
    card: ModelCard
    starting_model: StartingModel | None  # None unless this is a fine-tuning.

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.card.train_examples / self.settings.training.batch_size)

    @property
    def user_model(self) -> str | None:
        """How error messages name the user's own network; None for a built-in architecture."""
        name = self.settings.model.architecture
        return None if name in BUILT_IN_ARCHITECTURES else f"the model {name}"

    @cached_property
    def _serve(self) -> Any:
        return tf.function(
            self.learner.serve_examples, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    def score_val(self, *, whole: bool = False) -> ScoredSplit:
        """Scores the first `evaluation.num_steps` batches of val, or all of it if `whole` is set."""
        options, schema = self.settings.evaluation, self.card.inputs
        limit = options.num_steps * options.batch_size if options.num_steps and not whole else None
        with report_user_errors(self.user_model):
            outputs = score_split(self._serve, self.data, "val", schema, options.batch_size, limit)
        return pair_with_truth(outputs, self.val_scan, schema)


def data_checksum(data: LocalDatasets) -> str:
    """Returns one hash of the train and val shards of all the datasets."""
    checksums = "".join(dataset.checksum(("train", "val")) for dataset in data.sets)
    return hashlib.sha256(checksums.encode()).hexdigest()


def check_data(
    settings: Settings, data: LocalDatasets, splits: Sequence[str]
) -> tuple[Schema, Annotations, list[SplitScan]]:
    """Checks every record of `splits`, and returns the schema, the annotations and a scan of each split.

    The first split is the one to be trained on, so it decides the schema.
    """
    sample = feature_discovery.FeatureSample(data, splits[0])
    if starting_model := StartingModel.from_settings(settings):
        schema = starting_model.schema_for(sample, settings)
    else:
        schema = INPUTS[TASKS[settings.task.type].reads].find_schema(sample, settings)
    annotations = feature_discovery.find_annotations(sample, settings.labels.feature, schema)
    scans = [scan_split(data, split, schema, annotations) for split in splits]
    if schema.kind.has_classes:
        scheme = find_scheme(sample, annotations, settings)
        schema = with_classes(schema, scheme, scans[0].labels, settings)
    for scan in scans:
        check_labels(scan, data, schema, annotations, both_classes=True)
    return schema, annotations, scans


def open_session(settings: Settings, data: LocalDatasets, checksum: str) -> TrainingSession:
    """Checks the train and val splits, and builds the model with fresh weights."""
    schema, annotations, (train, val) = check_data(settings, data, ("train", "val"))
    starting_model = StartingModel.from_settings(settings)
    train_stars = set(train.stars)
    missions, ranges, simulated = train.missions, train.ranges, data.simulated
    if starting_model:
        # A fine-tuned model has also learned from everything that its starting model was trained on.
        train_stars.update(starting_model.train_stars())
        missions = missions.union(starting_model.card.missions)
        ranges = _merge_ranges(ranges, starting_model.card.ranges)
        simulated = simulated or starting_model.card.simulated
    if warn_of_shared_stars(val, train_stars) and starting_model:
        _log.warning("The stars that %s was trained on count as train too.", starting_model.folder)
    training_data = TrainingData(data, schema, annotations, train, settings)

    keras.utils.set_random_seed(settings.training.seed)
    learner = _LEARNERS[schema.kind.reads](settings, schema)
    options = settings.training
    steps_per_epoch = math.ceil(training_data.examples / options.batch_size)
    card = ModelCard(
        inputs=schema,
        preprocessing=preprocessing_of(data, settings),
        plug_ins=_plug_ins_of(data, settings),
        user_steps=data.user_steps,
        model_code=model_code_hash(settings),
        label_feature=settings.labels.feature,
        simulated=simulated,
        datasets=tuple(dataset.folder for dataset in data.sets),
        data_checksum=checksum,
        train_examples=training_data.examples,
        missions=tuple(sorted(missions)),
        ranges=ranges,
        total_steps=options.num_steps or (options.num_epochs and options.num_epochs * steps_per_epoch),
        parameters=sum(math.prod(weight.shape) for weight in learner.trainable_weights),
        versions=versions("tensorflow", "keras", "scikit-learn"),
    )
    return TrainingSession(settings, data, training_data, val, learner, card, starting_model)


def _merge_ranges(
    first: dict[str, tuple[float, float]], second: dict[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    """Returns, for each scalar, the smallest range that covers its range in `first` and in `second`."""
    merged = dict(first)
    for name, (low, high) in second.items():
        first_low, first_high = first.get(name, (low, high))
        merged[name] = min(first_low, low), max(first_high, high)
    return merged


def warn_of_shared_stars(scan: SplitScan, train_stars: set[str]) -> int:
    """Warns if examples of a split are on stars that the model trains on, and returns how many are."""
    shared = [star for star in scan.stars if star and star in train_stars]
    if shared:
        _log.warning(
            "%d of the %d %s examples share a star with train (%s), so their metrics may be too good.",
            len(shared),
            len(scan),
            scan.split,
            plural(len(set(shared)), "star"),
        )
    return len(shared)


def preprocessing_of(data: LocalDatasets, settings: Settings) -> dict[str, Any]:
    """Returns the preprocessing settings of the first dataset that exobeam prepared.

    If it prepared none of them, they are taken from `settings`. Datasets whose global or local views
    differ are refused, and any other difference is logged as a warning.
    """
    prepared = []
    for dataset in data.sets:
        if dataset_settings := dataset.settings():
            prepared.append((dataset.folder, dataset_settings.preprocessing()))
    if not prepared:
        return settings.preprocessing()
    first_folder, first = prepared[0]
    for folder, other in prepared[1:]:
        if other == first:
            continue
        if any(other["views"][view] != first["views"][view] for view in ("global_view", "local_view")):
            raise DatasetError(f"{folder} and {first_folder} were prepared with different views")
        _log.warning(
            "%s was prepared differently from %s, whose settings the export keeps.", folder, first_folder
        )
    return first


def _plug_ins_of(data: LocalDatasets, settings: Settings) -> dict[str, SourceRecord]:
    """Returns the plug-ins' source records from when the data were prepared, even if it has changed since."""
    manifests = [dataset.manifest for dataset in data.sets if dataset.manifest and dataset.settings()]
    records: dict[str, SourceRecord] = {}
    for manifest in manifests:
        if changed := changed_plug_ins(records, manifest.plug_ins):
            raise DatasetError(f"{data} were prepared with different source for the plug-in {changed[0]}")
        records |= manifest.plug_ins
    return records if manifests else plug_in_records(settings)
