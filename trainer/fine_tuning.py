"""Fine-tuning: starts a training from another model's weights."""

import logging
from dataclasses import dataclass

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG
from exobeam.configs.model import ModelSettings
from exobeam.configs.model_card import CARD, ModelCard, Schema, read_card
from exobeam.configs.preprocessing_check import check_preparation
from exobeam.configs.settings import differences
from exobeam.configs.tasks import TASKS
from exobeam.errors import InputError
from exobeam.trainer import checkpoints
from exobeam.trainer.data.batches import TrainingData
from exobeam.trainer.data.feature_discovery import FeatureSample
from exobeam.trainer.model_folder import open_model_folder, read_train_stars
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.variable_names import model_variables

_log = logging.getLogger(__name__)
# These settings of `model` change no weight's shape or meaning, so a fine-tuning may change them.
_FREE_TO_CHANGE = ("calibrate", "augmentation")


@dataclass(frozen=True)
class StartingModel:
    """The model that `training.start_from` names."""

    folder: str
    card: ModelCard

    @classmethod
    def from_settings(cls, settings: Settings) -> "StartingModel | None":
        """Finds and checks the model to fine-tune. Returns None if `training.start_from` is unset."""
        if settings.training.start_from is None:
            return None
        folder = layout.model_in_use(layout.model_path(settings.training.start_from))
        if not storage.list_folder(storage.join(folder, layout.CHECKPOINTS)).files:
            raise InputError(
                f"cannot start from {folder}: give a model's whole folder, which has checkpoints, or "
                f"`built-in`"
            )
        card = read_card(storage.join(folder, CARD))
        if card.inputs.kind.reads != TASKS[settings.task.type].reads:
            raise InputError(f"cannot start from {folder}, which reads {card.inputs.kind.reads}")
        return cls(folder, card)

    def applied_to(self, settings: Settings) -> Settings:
        """Returns `settings` with this model's network and preprocessing.

        The preprocessing matters only for shards that do not record their own.
        """
        trained_with = load_settings(storage.join(self.folder, CONFIG)).model
        model = trained_with.model_copy(
            update={name: getattr(settings.model, name) for name in _FREE_TO_CHANGE}
        )
        changes = differences(settings.model.model_dump(mode="json"), model.model_dump(mode="json"))
        if changes and settings.model != ModelSettings():
            _log.warning(
                "The network is that of %s, so settings of `model` give way: %s", self.folder, changes[0]
            )
        return load_settings(settings.model_copy(update={"model": model}), self.card.preprocessing)

    def schema_for(self, sample: FeatureSample, settings: Settings) -> Schema:
        """Returns a schema with this model's inputs and the task of `settings`.

        Data that were prepared differently from this model's are refused. A scalar that the data lack only
        gives a warning, and counts as missing.
        """
        config = "built-in" if layout.is_built_in(self.folder) else storage.join(self.folder, CONFIG)
        for dataset in sample.data.sets:
            check_preparation(dataset, self.card, remedy=f"Prepare it with --config {config}.")
        inputs = self.card.inputs
        if absent := [name for name, spellings in inputs.scalars.items() if not sample.present(spellings)]:
            _log.warning("%s lacks %s, which will count as missing.", sample.data, ", ".join(absent))
        kept = inputs.model_dump(include={"views", "scalars", "of_stars"})
        return Schema(task=settings.task.type, target=settings.task.target, **kept)

    def train_stars(self) -> list[str]:
        return read_train_stars(self.folder)

    def load_into(self, learner: Learner, data: TrainingData) -> None:
        """Copies this model's weights into `learner`, and adapts it to `data`.

        If the learner predicts something else than this model does, its last layer and trees start afresh.
        """
        with open_model_folder(self.folder) as folder:
            saved = checkpoints.list_checkpoints(folder.checkpoints)
            if not saved:
                raise InputError(f"cannot start from {self.folder}, which has no checkpoint")
            stored = checkpoints.load_model_weights(saved[-1])
        variables = model_variables(learner)
        stored = checkpoints.keyed_by_name(variables, stored)
        same_outputs = _output_meaning(self.card.inputs) == _output_meaning(learner.schema)
        if not same_outputs:
            for name, variable in variables.items():
                # In a user's own network, the last layer can be recognised only by its changed shape.
                fits = name in stored and stored[name].shape == tuple(variable.shape)
                if "head.logits" in name or not fits:
                    stored[name] = variable.numpy()
        checkpoints.assign(variables, stored, self.folder)
        learner.adapt_to(data, same_outputs=same_outputs)


def _output_meaning(schema: Schema) -> object:
    """Returns a value that is equal for two schemas if their models' outputs mean the same.

    The two classes of a binary task always mean negative and positive, whatever their labels.
    """
    is_plain_binary = schema.task == "binary" and len(schema.classes) == 2
    return schema.task, schema.target, () if is_plain_binary else schema.classes
