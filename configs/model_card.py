"""The model card, which says what a trained model reads and predicts.

It is stored in the model's folder and in each export.
"""

import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from exobeam import storage
from exobeam.configs.earlier_releases import with_earlier_defaults
from exobeam.configs.fields import one_of
from exobeam.configs.labels import LabelScheme
from exobeam.configs.source_record import SourceRecord
from exobeam.configs.tasks import TASKS, Task
from exobeam.configs.views import EMBEDDING_MODEL
from exobeam.errors import InputError

FORMAT_VERSION = 2
CARD = "model.json"
CARD_IN_EXPORT = "assets.extra/exobeam.json"

# The names that two of our features have in AstroNet's and AstroNet-Triage's records, in the same unit.
FEATURE_ALIASES = {"period_days": ("tce_period", "Period"), "duration_days": ("tce_duration", "Duration")}

FeatureType = Literal["float", "int64", "bytes"]


class Schema(BaseModel, frozen=True):
    """The features that a model reads, and what its outputs mean.

    Attributes:
        task: the value of `task.type`.
        views: the shape of each view, by name.
        scalars: for each scalar, the features that may hold it, with their types. Its own name comes first,
            and then any other names that it has in some records.
        target: for regression, the feature that is predicted.
        scheme: which labels are positive, negative and ignored.
        classes: for each of the network's outputs, the labels that it stands for.
        positive: the indices of the outputs whose probabilities add up to `score`.
        of_stars: whether its views and scalars describe a whole light curve, and not an event.
        spellings: for such a model, each label as the user's table spells it.
    """

    task: Annotated[str, one_of(*TASKS)]
    views: dict[str, tuple[int, ...]] = {}
    scalars: dict[str, dict[str, FeatureType]] = {}
    target: str | None = None
    scheme: LabelScheme = LabelScheme()
    classes: tuple[tuple[str, ...], ...] = ()
    positive: tuple[int, ...] = ()
    of_stars: bool = False
    spellings: dict[str, str] = {}

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    @property
    def names_of_classes(self) -> list[str]:
        return [self.spelled(labels[0]) for labels in self.classes]

    def spelled(self, label: str) -> str:
        return self.spellings.get(label, label)

    def class_of(self, label: str) -> int:
        """Returns the index of the output that a canonical label belongs to, or -1 if there is none."""
        return next((index for index, labels in enumerate(self.classes) if label in labels), -1)


class ModelCard(BaseModel, frozen=True):
    """Everything about a trained model that is needed to score with it or to resume its training.

    Attributes:
        format_version: the version of the model format.
        inputs: what the model reads and predicts.
        preprocessing: the settings that turn light curves into those inputs, so that scoring prepares them
            exactly as training did.
        plug_ins: the plug-ins that the preprocessing uses, by `module:name`.
        user_steps: the steps of a user's own pipeline that the training data passed through.
        model_code: the hash of the source of a user's own network.
        label_feature: the feature that the labels were read from.
        star_feature: the feature that the stars' ids were read from, if it was named.
        simulated: whether any of the training data were simulated.
        datasets: the folders of the training data.
        train_files: the globs of the train split, if it was not a dataset's.
        eval_files: the globs of the val split, if it was not a dataset's.
        skipped_records: how many bad records of train and val were left out.
        data_checksum: a hash of those data, by which resuming on other data is refused.
        train_examples: the number of training examples.
        missions: the missions in the training data.
        ranges: each scalar's lowest and highest value in the training data.
        total_steps: the planned number of training steps; None if there is no limit.
        parameters: the number of trainable weights.
        versions: the versions of exobeam and of the main libraries, by name.
        evaluation: in an export, its step and its metrics on val.
    """

    format_version: int = FORMAT_VERSION
    inputs: Schema
    preprocessing: Annotated[dict[str, Any], AfterValidator(with_earlier_defaults)]
    plug_ins: dict[str, SourceRecord] = {}
    user_steps: tuple[str, ...] = ()
    model_code: str | None = None
    label_feature: str | None
    star_feature: str | None = None
    simulated: bool
    datasets: tuple[str, ...]
    train_files: tuple[str, ...] = ()
    eval_files: tuple[str, ...] = ()
    skipped_records: int = 0
    data_checksum: str
    train_examples: int
    missions: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]] = {}
    total_steps: int | None
    parameters: int = 0
    versions: dict[str, str]
    evaluation: dict[str, float | None] = {}


def read_card(path: str) -> ModelCard:
    try:
        card = ModelCard.model_validate_json(storage.read_input(path, "the model's description"))
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged, or is from a newer exobeam: {error.errors()[0]['msg']}"
        ) from None
    if card.format_version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {card.format_version}: upgrade exobeam")
    embedding = card.preprocessing.get("views", {}).get("embedding", {})
    if embedding.get("model_dir"):
        embedding["model_dir"] = storage.join(os.path.dirname(path), EMBEDDING_MODEL)
    return card
