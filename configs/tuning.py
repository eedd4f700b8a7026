"""Settings for hyperparameter tuning."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import NonNegativeInt, Path, PositiveInt, PositiveSeconds, Section, Seed
from exobeam.configs.training import Metric


class SearchRange(Section):
    """The values one setting may take: `choices`, or `low` and `high`."""

    choices: Annotated[list[Any], Field(min_length=1)] | None = None
    """The values to try for this setting. They may be of any type, lists included. Give either this, or `low`
    and `high`."""
    low: int | float | None = None
    """The lowest value to try. If both `low` and `high` are integers, only integers are tried."""
    high: int | float | None = None
    """The highest value to try."""
    log: bool = False
    """Sample between `low` and `high` uniformly in the logarithm."""

    @model_validator(mode="after")
    def _check_choices_or_range(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None:
                raise ValueError("give choices, or low and high, not both")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give choices, or a low that is below high")
        elif self.log and self.low <= 0:
            raise ValueError("a log range needs a low above 0")
        return self


class TuningSettings(Section):
    """What `exobeam tune` searches, and for how long."""

    search_space: dict[str, SearchRange] = Field(default_factory=dict)
    """The settings to tune, by dotted key, each with the values that it may take."""
    metric: Metric = "loss"
    """The validation metric to optimise, such as loss, auc or average_precision."""
    max_trial_number: PositiveInt | None = 20
    """The total number of trials in the study, counted over every run and machine."""
    max_experiment_duration: PositiveSeconds | None = None
    """The time after which this run of `tune` stops its trials, in seconds or as text such as `2h`."""
    trial_concurrency: PositiveInt = 1
    """The number of trials that run at once on this machine."""
    trial_gpu_number: NonNegativeInt | None = None
    """The number of GPUs that each trial has to itself, or 0 to use none. If not set, every trial sees all
    GPUs."""
    experiment_working_directory: Path | None = None
    """The folder for the study, its trials and best.yaml. The flag `--output-dir` sets it too."""
    trial_code_directory: Path | None = None
    """A folder with the code of your own model, for the trials to import."""
    storage: str | None = None
    """The URL of an Optuna database, through which several machines can share one study. If not set, the
    study is kept in a file in its folder."""
    study_name: str = "exobeam"
    """The name of the study in its Optuna storage."""
    pruning: bool = True
    """Stop a trial early if its metric is worse than the median of earlier trials at the same step."""
    seed: Seed = 0
    """The random seed of the sampler that chooses each trial's values."""
