"""Settings for train-and-evaluate and its exporters."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from exobeam.configs.fields import (
    AnyCase,
    Fraction,
    Hours,
    Names,
    NonNegativeFloat,
    NonNegativeInt,
    Path,
    PositiveFloat,
    PositiveInt,
    PositiveSeconds,
    Seconds,
    Section,
    Seed,
    one_of,
)

Metric = Literal[
    "loss",
    "auc",
    "average_precision",
    "accuracy",
    "balanced_accuracy",
    "calibration_error",
    "mse",
    "rmse",
    "mae",
]
LOWER_IS_BETTER = frozenset({"loss", "calibration_error", "mse", "rmse", "mae"})
UnlimitedAsNone = BeforeValidator(lambda value: None if value == "unlimited" else value)


def improvement(metric: str, new: float, old: float) -> float:
    """Returns how much better `new` is than `old`. It is negative if `new` is worse."""
    return old - new if metric in LOWER_IS_BETTER else new - old


class Optimizer(Section):
    name: Annotated[Literal["adam", "adamw", "sgd", "rmsprop"], AnyCase] = "adamw"
    """The optimiser: adam, adamw, sgd or rmsprop."""
    learning_rate: PositiveFloat = 0.003
    """The peak learning rate, which is reached at the end of the warm-up."""
    weight_decay: NonNegativeFloat = 0.05
    """The strength of the decoupled weight decay."""
    momentum: Fraction = 0.9
    """The momentum of the optimisers sgd and rmsprop."""
    epsilon: PositiveFloat = 1e-7
    """The small constant that adam, adamw and rmsprop add for numerical stability."""
    clip_norm: PositiveFloat | None = None
    """Clip each gradient to this norm. If not set, gradients are not clipped."""
    schedule: Annotated[Literal["constant", "cosine", "exponential"], AnyCase] = "cosine"
    """How the learning rate falls from its peak to the last step: constant, cosine or exponential. If
    training has no limit on steps or epochs, the rate stays constant."""
    warmup_fraction: Annotated[Fraction, Field(lt=1)] = 0.05
    """The fraction of the steps over which the learning rate first rises from zero to its peak."""
    final_rate_fraction: Annotated[PositiveFloat, Field(le=1)] = 0.001
    """The learning rate at the last step, as a fraction of the peak rate."""


class EarlyStopping(Section):
    patience: PositiveInt | None = None
    """Stop training after this many checks on the validation split without improvement. If not set, training
    never stops early."""
    metric: Metric = "loss"
    """The validation metric that early stopping watches, such as loss, auc or average_precision."""
    min_delta: NonNegativeFloat = 0.0
    """The metric must improve by more than this to count as an improvement."""
    every_steps: PositiveInt | None = None
    """The number of steps between early-stopping checks. If not set, it is one epoch."""
    restore_best: bool = True
    """End training with the weights from the best check, instead of the latest ones."""


class TrainingSettings(Section):
    """How long and how a model is trained, and how often it is checkpointed."""

    alternatives = (("num_steps", "num_epochs"), ("save_checkpoints_steps", "save_checkpoints_secs"))

    num_steps: PositiveInt | None = None
    """The number of steps to train for. Set this or `training.num_epochs`. With neither, training goes on
    until it is stopped."""
    num_epochs: PositiveInt | None = 30
    """The number of epochs to train for. An epoch is ceil(examples / batch_size) steps."""
    start_from: Annotated[Literal["built-in"] | Path, Field(union_mode="left_to_right")] | None = None
    """A model to fine-tune: `built-in`, or a model's folder. If not set, training starts from random
    weights."""
    fine_tuning_rate_factor: PositiveFloat = 0.2
    """With `training.start_from`, the learning rate is multiplied by this, so that the model keeps what it
    has learned."""
    batch_size: PositiveInt = 64
    """The number of examples in each training step, for each network of the ensemble. Several devices or
    machines divide it among them."""
    seed: Seed = 0
    """The random seed for the initial weights, the order of the examples and the augmentation."""
    precision: Annotated[Literal["float32", "mixed_float16", "mixed_bfloat16"], AnyCase] = "float32"
    """The precision in which the networks compute while they train. A mixed one is meant for GPUs. The
    weights, the evaluations and the exports stay in float32."""
    devices: Names | None = None
    """The devices of this machine that share each step, such as `[GPU:0, GPU:1]`. If not set, they are all
    its GPUs, or else its CPU."""
    optimizer: Optimizer = Optimizer()
    class_weights: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    """The weights of the examples in the loss. `balanced` gives every class the same total weight. Or give a
    mapping to weights from labels, or from `positive` and `negative`. If not set, all examples count
    equally."""
    label_sampling: dict[str, Annotated[PositiveFloat, Field(le=1)]] = Field(default_factory=dict)
    """A mapping from labels to factors of at most 1. Examples with those labels are drawn that much less
    often in training, and the scores are corrected for it."""
    early_stopping: EarlyStopping = EarlyStopping()
    save_checkpoints_steps: PositiveInt | None = None
    """The number of steps between checkpoints. Set this or `training.save_checkpoints_secs`."""
    save_checkpoints_secs: PositiveSeconds | None = 60
    """The time between checkpoints, in seconds."""
    keep_checkpoint_max: Annotated[PositiveInt | None, UnlimitedAsNone] = 5
    """How many of the most recent checkpoints are kept. `unlimited` keeps all."""
    keep_checkpoint_every_n_hours: Hours | None = None
    """Also keep one checkpoint permanently for each interval of this many hours."""
    save_summary_steps: PositiveInt = 100
    """The number of steps between TensorBoard summaries."""
    log_every_steps: PositiveInt = 500
    """The number of steps between log lines."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """How much the trainer logs: debug, info, warning or error."""
    shuffle_buffer_megabytes: PositiveFloat = 256
    """The size of the buffer in which training records are shuffled, in megabytes. A larger dataset streams
    through it."""
    code_dir: Path | None = None
    """A folder with the code of your own model or exporter. It is searched before `paths.code_dir`."""


class EvaluationSettings(Section):
    """When and how a model is evaluated, during training and by `exobeam evaluate`."""

    alternatives = (("num_steps", "num_epochs"),)

    num_steps: PositiveInt | None = None
    """The number of batches of the validation split that each evaluation during training reads, up to one
    full pass. Set this or `evaluation.num_epochs`."""
    num_epochs: PositiveInt | None = 1
    """The number of passes over the validation split in each evaluation. Scores are deterministic, so more
    than one pass changes no metric."""
    batch_size: PositiveInt = 256
    """The number of examples that are scored at once in an evaluation."""
    start_delay_secs: Seconds = 0
    """No checkpoint is evaluated in the first this many seconds of a run. The final evaluation always
    runs."""
    throttle_secs: Seconds = 30
    """The shortest time from the start of one evaluation to the start of the next, in seconds. The final
    evaluation always runs."""
    bootstrap_samples: NonNegativeInt = 1000
    """How many times `exobeam evaluate` resamples the stars to get its confidence intervals. With 0, it gives
    no intervals."""
    slice_by: Names | None = None
    """The features by which `evaluate` and `cross-validate` slice their metrics, and which the file of scores
    carries. If not set, they are the signal-to-noise, the period and the magnitude, where the records have
    them."""
    slices: Annotated[PositiveInt, Field(ge=2, le=100)] = 4
    """How many slices, of equal numbers of examples, a numeric feature gives. Text, or a number with no more
    values than this, gives a slice for each value."""
    slice_edges: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The values between the slices of some features, by name, as in `{transit_snr: [7, 10, 20]}`."""


class ExporterSettings(Section):
    """One exporter, which may save the model after each evaluation."""

    type: Annotated[str, one_of("final", "latest", "best", "onnx", or_import_path=True)]
    """When the model is exported: `final` at the end of training, `latest` at every evaluation, or `best`
    whenever the metric improves. `onnx` is as `final`, and adds the file model.onnx. Or name your own class
    as `module:name`. If left out, it is the exporter's name."""
    exports_to_keep: Annotated[PositiveInt | None, UnlimitedAsNone] = 5
    """For the types `latest` and `best`: how many exports are kept. `unlimited` keeps all."""
    only_the_final_export: bool = False
    """For the type `latest`: export only when training ends."""
    metric: Metric = "loss"
    """For the type `best`: the validation metric that must improve for a new export."""
    assets_extra: dict[str, Path] = Field(default_factory=dict)
    """Files to copy into each export's assets.extra/ folder, as a mapping from the name there to the file's
    path."""
    as_text: bool = False
    """Write the export's graph as text, in saved_model.pbtxt."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your own exporter class."""

    @field_validator("assets_extra")
    @classmethod
    def _check_asset_names(cls, assets: dict[str, str]) -> dict[str, str]:
        for name in assets:
            if {"", ".", ".."} & set(name.replace("\\", "/").split("/")) or name == "exobeam.json":
                raise ValueError(f"{name!r} cannot be a name inside assets.extra/")
        return assets
