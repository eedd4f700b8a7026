"""The model, its data and its folder, checked and ready: what training and evaluating share."""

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
from exobeam.trainer.data import discovery
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.classes import find_scheme, with_classes
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Annotations
from exobeam.trainer.data.records import Data
from exobeam.trainer.data.scan import Scan, check_labels, scan_split
from exobeam.trainer.fine_tuning import StartingModel
from exobeam.trainer.metrics import Scored
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.networks.wavenet import SequenceLearner
from exobeam.trainer.scoring import against_truth, score_split
from exobeam.user_code import blamed_on
from exobeam.version import versions

_log = logging.getLogger(__name__)
_LEARNERS: dict[str, type[Learner]] = {"events": EventLearner, "sequences": SequenceLearner}


@dataclass(frozen=True)
class Session:
    settings: Settings
    data: Data
    training_data: TrainingData
    val: Scan
    learner: Learner
    card: ModelCard
    start: StartingModel | None

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.card.train_examples / self.settings.training.batch_size)

    @property
    def user_model(self) -> str | None:
        """Whom to blame for an error inside the network, if it is not ours."""
        name = self.settings.model.architecture
        return None if name in BUILT_IN_ARCHITECTURES else f"the model {name}"

    @cached_property
    def _serve(self) -> Any:
        return tf.function(
            self.learner.serve_examples, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    def score_val(self, *, whole: bool = False) -> Scored:
        options, schema = self.settings.evaluation, self.card.inputs
        limit = options.num_steps * options.batch_size if options.num_steps and not whole else None
        with blamed_on(self.user_model):
            outputs = score_split(self._serve, self.data, "val", schema, options.batch_size, limit)
        return against_truth(outputs, self.val, schema)


def data_checksum(data: Data) -> str:
    return hashlib.sha256("".join(one.checksum(("train", "val")) for one in data.sets).encode()).hexdigest()


def check_data(
    settings: Settings, data: Data, splits: Sequence[str]
) -> tuple[Schema, Annotations, list[Scan]]:
    """Check every record of these splits, of which the first is trained on."""
    sample = discovery.Sample(data, splits[0])
    start, inputs = StartingModel.of(settings), INPUTS[TASKS[settings.task.type].reads]
    schema = start.schema_for(sample, settings) if start else inputs.find(sample, settings)
    annotations = discovery.find_annotations(sample, settings.labels.feature, schema)
    scans = [scan_split(data, split, schema, annotations) for split in splits]
    if schema.kind.has_classes:
        scheme = find_scheme(sample, annotations, settings)
        schema = with_classes(schema, scheme, scans[0].labels, settings)
    for scan in scans:
        check_labels(scan, data, schema, annotations, both_classes=True)
    return schema, annotations, scans


def open_session(settings: Settings, data: Data, checksum: str) -> Session:
    """Check train and val, and build the model with fresh weights."""
    schema, annotations, (train, val) = check_data(settings, data, ("train", "val"))
    start = StartingModel.of(settings)
    warn_of_shared_stars(val, {*train.stars, *(start.stars() if start else ())})
    training_data = TrainingData(data, schema, annotations, train, settings)

    keras.utils.set_random_seed(settings.training.seed)
    learner = _LEARNERS[schema.kind.reads](settings, schema)
    options = settings.training
    epoch = math.ceil(training_data.examples / options.batch_size)
    card = ModelCard(
        inputs=schema,
        preprocessing=preprocessing_of(data, settings),
        plug_ins=_plug_ins_of(data, settings),
        user_steps=data.user_steps,
        model_code=model_code_hash(settings),
        label_feature=settings.labels.feature,
        simulated=data.simulated or bool(start and start.card.simulated),
        datasets=tuple(one.folder for one in data.sets),
        data_checksum=checksum,
        train_examples=training_data.examples,
        missions=tuple(sorted(train.missions.union(start.card.missions if start else ()))),
        ranges=_widest(train.ranges, start.card.ranges if start else {}),
        total_steps=options.num_steps or (options.num_epochs and options.num_epochs * epoch),
        parameters=sum(math.prod(x.shape) for x in learner.trainable_weights),
        versions=versions("tensorflow", "keras", "scikit-learn"),
    )
    return Session(settings, data, training_data, val, learner, card, start)


def _widest(*ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    ends = {name: [end for one in ranges for end in one.get(name, ())] for own in ranges for name in own}
    return {name: (min(values), max(values)) for name, values in ends.items()}


def warn_of_shared_stars(scan: Scan, train_stars: set[str]) -> int:
    """Returns how many of a split's examples are on stars that the model trains on."""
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


def preprocessing_of(data: Data, settings: Settings) -> dict[str, Any]:
    """How the data were prepared. For other people's shards, the preset has to say."""
    prepared = [(own.preprocessing(), one.folder) for one in data.sets if (own := one.settings())]
    for other, folder in prepared[1:]:
        if other != prepared[0][0]:
            if any(other["views"][x] != prepared[0][0]["views"][x] for x in ("global_view", "local_view")):
                raise DatasetError(f"{folder} and {prepared[0][1]} were prepared with different views")
            _log.warning(
                "%s was prepared differently from %s, whose settings the export keeps.",
                folder,
                prepared[0][1],
            )
    return prepared[0][0] if prepared else settings.preprocessing()


def _plug_ins_of(data: Data, settings: Settings) -> dict[str, SourceRecord]:
    """The source that the data were prepared with, whatever has become of it since."""
    prepared = [one.manifest for one in data.sets if one.manifest and one.settings()]
    records: dict[str, SourceRecord] = {}
    for manifest in prepared:
        if changed := changed_plug_ins(records, manifest.plug_ins):
            raise DatasetError(f"{data} were prepared with different source for the plug-in {changed[0]}")
        records |= manifest.plug_ins
    return records if prepared else plug_in_records(settings)
