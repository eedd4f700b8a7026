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
from exobeam.configs.embedding_model import EmbeddingModel
from exobeam.configs.model import BUILT_IN_ARCHITECTURES
from exobeam.configs.model_card import ModelCard, Schema
from exobeam.configs.plug_ins import model_code_hash
from exobeam.configs.tasks import TASKS
from exobeam.configs.views import EMBEDDING_MODEL
from exobeam.trainer.data import feature_discovery
from exobeam.trainer.data.bad_records import without_bad_records
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.classes import find_scheme, with_classes
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.preparation import plug_ins_of, preprocessing_of, wavenet_of
from exobeam.trainer.data.records import LocalDatasets
from exobeam.trainer.data.scan import SplitScan, check_labels, leakage, scan_split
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
    beside_card: dict[str, bytes]  # These files go wherever the card does.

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
    settings: Settings, data: LocalDatasets, splits: Sequence[str], *, with_columns: bool = False
) -> tuple[LocalDatasets, Schema, Annotations, list[SplitScan]]:
    """Checks every record of `splits`. The first split is the one to be trained on, so it decides the schema.

    Returns the data without any records that are skipped, the schema, the annotations and each split's scan.
    """
    sample = feature_discovery.FeatureSample(data, splits[0])
    if starting_model := StartingModel.from_settings(settings):
        schema = starting_model.schema_for(sample, settings)
    else:
        schema = INPUTS[TASKS[settings.task.type].reads].find_schema(sample, settings)
    annotations = feature_discovery.find_annotations(sample, settings, schema)
    if with_columns:
        annotations = feature_discovery.with_columns(annotations, sample, settings)
    if settings.records.skip_bad:
        data = without_bad_records(data, splits, schema)
    scans = [scan_split(data, split, schema, annotations) for split in splits]
    if schema.kind.has_classes:
        scheme = find_scheme(sample, annotations, settings)
        schema = with_classes(schema, scheme, scans[0], settings)
    for scan in scans:
        check_labels(scan, data, schema, annotations, both_classes=True)
    return data, schema, annotations, scans


def open_session(settings: Settings, data: LocalDatasets, checksum: str) -> TrainingSession:
    """Checks the train and val splits, and builds the model with fresh weights."""
    data, schema, annotations, (train, val) = check_data(settings, data, ("train", "val"))
    starting_model = StartingModel.from_settings(settings)
    train_stars = set(train.stars)
    missions, ranges, simulated = train.missions, train.ranges, data.simulated
    if starting_model:
        # A fine-tuned model has also learned from everything that its starting model was trained on.
        train_stars.update(starting_model.train_stars())
        missions = missions.union(starting_model.card.missions)
        ranges = _merge_ranges(ranges, starting_model.card.ranges)
        simulated = simulated or starting_model.card.simulated
    shared, warning = leakage(val, train_stars)
    if warning:
        _log.warning("%s", warning)
    if shared and starting_model:
        _log.warning("The stars that %s was trained on count as train too.", starting_model.folder)
    training_data = TrainingData(data, schema, annotations, train, settings)

    keras.utils.set_random_seed(settings.training.seed)
    learner = _LEARNERS[schema.kind.reads](settings, schema)
    options = settings.training
    steps_per_epoch = math.ceil(training_data.examples / options.batch_size)
    preprocessing, plug_ins = preprocessing_of(data, settings), plug_ins_of(data, settings)
    wavenet = wavenet_of(data, schema)
    if not wavenet:  # Scoring then need not compute embeddings.
        preprocessing["views"]["embedding"]["model_dir"] = None
        plug_ins.pop(EmbeddingModel.import_path, None)
    card = ModelCard(
        inputs=schema,
        preprocessing=preprocessing,
        plug_ins=plug_ins,
        user_steps=data.user_steps,
        model_code=model_code_hash(settings),
        label_feature=settings.labels.feature,
        star_feature=settings.records.star_feature,
        simulated=simulated,
        datasets=tuple(dataset.folder for dataset in data.sets),
        train_files=tuple(glob for dataset in data.sets for glob in dataset.patterns.get("train", ())),
        eval_files=tuple(glob for dataset in data.sets for glob in dataset.patterns.get("val", ())),
        skipped_records=data.skipped_count("train", "val"),
        data_checksum=checksum,
        train_examples=training_data.examples,
        missions=tuple(sorted(missions)),
        ranges=ranges,
        total_steps=options.num_steps or (options.num_epochs and options.num_epochs * steps_per_epoch),
        parameters=sum(math.prod(weight.shape) for weight in learner.trainable_weights),
        versions=versions("tensorflow", "keras", "scikit-learn"),
    )
    return TrainingSession(
        settings,
        data,
        training_data,
        val,
        learner,
        card,
        starting_model,
        {EMBEDDING_MODEL: wavenet.archive} if wavenet else {},
    )


def _merge_ranges(
    first: dict[str, tuple[float, float]], second: dict[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    """Returns, for each scalar, the smallest range that covers its range in `first` and in `second`."""
    merged = dict(first)
    for name, (low, high) in second.items():
        first_low, first_high = first.get(name, (low, high))
        merged[name] = min(first_low, low), max(first_high, high)
    return merged
