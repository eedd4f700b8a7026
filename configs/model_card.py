"""What a trained model reads and gives. It is stored in the model's folder and in each export."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from exobeam import storage
from exobeam.configs.earlier_releases import as_it_was_meant
from exobeam.configs.fields import one_of
from exobeam.configs.labels import LabelScheme
from exobeam.configs.plug_ins import SourceRecord
from exobeam.configs.tasks import TASKS, Task
from exobeam.errors import InputError

FORMAT_VERSION = 2
CARD = "model.json"
CARD_IN_EXPORT = "assets.extra/exobeam.json"

STAR_FEATURES = ("star_id", "kepid", "tic_id", "kepler_id", "epicid", "ticid")
# Where AstroNet's and AstroNet-Triage's records keep ours, in the same unit.
OTHER_NAMES = {"period_days": ("tce_period", "Period"), "duration_days": ("tce_duration", "Duration")}

FeatureType = Literal["float", "int64", "bytes"]


class Schema(BaseModel, frozen=True):
    task: Annotated[str, one_of(*TASKS)]
    views: dict[str, tuple[int, ...]] = {}
    # Each scalar's feature, and then any other names that it has in some records.
    scalars: dict[str, dict[str, FeatureType]] = {}
    target: str | None = None
    scheme: LabelScheme = LabelScheme()
    # The labels behind each of the network's outputs, and which outputs add up to `score`.
    classes: tuple[tuple[str, ...], ...] = ()
    positive: tuple[int, ...] = ()

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    def class_of(self, label: str) -> int:
        """The output that a canonical label belongs to; -1 for none."""
        return next((index for index, labels in enumerate(self.classes) if label in labels), -1)


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    inputs: Schema
    # The settings that turn light curves into those inputs, so that scoring cannot drift.
    preprocessing: Annotated[dict[str, Any], AfterValidator(as_it_was_meant)]
    plug_ins: dict[str, SourceRecord] = {}
    # The steps of a user's own pipeline that the training data passed through.
    user_steps: tuple[str, ...] = ()
    # The hash of the source of a user's own network.
    model_code: str | None = None
    label_feature: str | None
    simulated: bool
    datasets: tuple[str, ...]
    data_checksum: str
    train_examples: int
    # What it was trained on: the missions, and each scalar's least and greatest value.
    missions: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]] = {}
    total_steps: int | None
    parameters: int = 0
    versions: dict[str, str]
    # In an export: its step, and its metrics on val.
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
    return card
