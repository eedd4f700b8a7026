"""Settings for train-and-evaluate and its exporters."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from exobeam.configs.fields import (
    AnyCase,
    Count,
    Fraction,
    Hours,
    Index,
    NonNegative,
    Path,
    Positive,
    PositiveSeconds,
    Seconds,
    Section,
    Seed,
    one_of,
)

Metric = Literal["loss", "auc", "average_precision", "accuracy", "calibration_error", "mse", "rmse", "mae"]
LOWER_IS_BETTER = frozenset({"loss", "calibration_error", "mse", "rmse", "mae"})
Unlimited = BeforeValidator(lambda value: None if value == "unlimited" else value)


def gain(metric: str, new: float, old: float) -> float:
    """By how much `new` is better than `old`."""
    return old - new if metric in LOWER_IS_BETTER else new - old


class Optimizer(Section):
    name: Annotated[Literal["adam", "adamw", "sgd", "rmsprop"], AnyCase] = "adamw"
    """The optimiser."""
    learning_rate: Positive = 0.003
    """The peak learning rate."""
    weight_decay: NonNegative = 0.05
    """Decoupled weight decay."""
    momentum: Fraction = 0.9
    """For sgd and rmsprop."""
    epsilon: Positive = 1e-7
    """For all but sgd."""
    clip_norm: Positive | None = None
    """Clip each gradient to this norm."""
    schedule: Annotated[Literal["constant", "cosine", "exponential"], AnyCase] = "cosine"
    """How the rate falls by the last step. Without a step limit it stays constant."""
    warmup_fraction: Annotated[Fraction, Field(lt=1)] = 0.05
    """The share of the steps over which the rate rises from zero."""
    final_rate_fraction: Annotated[Positive, Field(le=1)] = 0.001
    """The last step's rate as a share of the peak."""


class EarlyStopping(Section):
    patience: Count | None = None
    """Stop after this many checks on val without improvement; never unless set."""
    metric: Metric = "loss"
    """What is checked."""
    min_delta: NonNegative = 0.0
    """The smallest change that counts as an improvement."""
    every_steps: Count | None = None
    """Steps between checks; one epoch unless set."""
    restore_best: bool = True
    """End with the weights of the best check."""


class TrainingSettings(Section):
    alternatives = (("num_steps", "num_epochs"), ("save_checkpoints_steps", "save_checkpoints_secs"))

    num_steps: Count | None = None
    """Steps to train. With neither this nor num_epochs, training goes on until it is stopped."""
    num_epochs: Count | None = 30
    """Epochs to train, of ceil(examples / batch_size) steps each."""
    start_from: Annotated[Literal["built-in"] | Path, Field(union_mode="left_to_right")] | None = None
    """Fine-tune this model: `built-in`, or a model's folder. Unless set, training starts from nothing."""
    fine_tuning_rate_factor: Positive = 0.2
    """With `start_from`, the learning rate is multiplied by this, so that what the model knows is kept."""
    batch_size: Count = 64
    """Examples per step, for each member of the ensemble."""
    seed: Seed = 0
    """Seeds the weights, the order of the examples and the augmentation."""
    optimizer: Optimizer = Optimizer()
    class_weights: Literal["balanced"] | dict[str, Positive] | None = None
    """Weights in the loss: `balanced`, or by label, or by `positive` and `negative`."""
    label_sampling: dict[str, Annotated[Positive, Field(le=1)]] = Field(default_factory=dict)
    """Draw these labels less often, by this factor. The scores are corrected for it."""
    early_stopping: EarlyStopping = EarlyStopping()
    save_checkpoints_steps: Count | None = None
    """Steps between checkpoints."""
    save_checkpoints_secs: PositiveSeconds | None = 60
    """Time between checkpoints."""
    keep_checkpoint_max: Annotated[Count | None, Unlimited] = 5
    """How many recent checkpoints stay; `unlimited` keeps all."""
    keep_checkpoint_every_n_hours: Hours | None = None
    """Also keep one checkpoint for good this often."""
    save_summary_steps: Count = 100
    """Steps between TensorBoard summaries."""
    log_every_steps: Count = 500
    """Steps between log lines."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """How much the trainer logs."""
    shuffle_buffer_megabytes: Positive = 256
    """Memory for shuffling records. Larger datasets stream through it."""
    code_dir: Path | None = None
    """A folder with your own model or exporter, searched before `paths.code_dir`."""


class EvaluationSettings(Section):
    alternatives = (("num_steps", "num_epochs"),)

    num_steps: Count | None = None
    """Batches of val per evaluation during training; at most one pass."""
    num_epochs: Count | None = 1
    """Passes over val. Scores are deterministic, so more than one changes no metric."""
    batch_size: Count = 256
    """Examples scored at once."""
    start_delay_secs: Seconds = 0
    """No evaluation, but the final one, starts sooner than this."""
    throttle_secs: Seconds = 30
    """No evaluation, but the final one, starts sooner than this after the last one started."""
    bootstrap_samples: Index = 1000
    """Resamplings of the stars behind the intervals of `evaluate`; 0 for no intervals."""


class ExporterSettings(Section):
    type: Annotated[str, one_of("final", "latest", "best", or_import_path=True)]
    """final, latest, best, or your own class as `module:name`."""
    exports_to_keep: Annotated[Count | None, Unlimited] = 5
    """latest and best: how many exports stay; `unlimited` keeps all."""
    only_the_final_export: bool = False
    """latest: export only when training ends."""
    metric: Metric = "loss"
    """best: the metric to improve on."""
    assets_extra: dict[str, Path] = Field(default_factory=dict)
    """Files to copy into assets.extra/, by their name there."""
    as_text: bool = False
    """Write the graph as saved_model.pbtxt."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your own class."""

    @field_validator("assets_extra")
    @classmethod
    def _stay_inside(cls, assets: dict[str, str]) -> dict[str, str]:
        for name in assets:
            if {"", ".", ".."} & set(name.replace("\\", "/").split("/")) or name == "exobeam.json":
                raise ValueError(f"{name!r} cannot be a name inside assets.extra/")
        return assets
