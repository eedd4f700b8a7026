"""Settings for the search over settings."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import Count, Index, Path, PositiveSeconds, Section, Seed
from exobeam.configs.training import Metric


class SearchRange(Section):
    """The values one setting may take: `choices`, or `low` and `high`."""

    choices: Annotated[list[Any], Field(min_length=1)] | None = None
    """Values of any type, lists included."""
    low: int | float | None = None
    """The lowest value. If both ends are integers, so are the values."""
    high: int | float | None = None
    """The highest value."""
    log: bool = False
    """Sample evenly in the logarithm."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None:
                raise ValueError("give choices, or low and high, not both")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give choices, or a low that is below high")
        elif self.log and self.low <= 0:
            raise ValueError("a log range needs a low above 0")
        return self


class TuningSettings(Section):
    search_space: dict[str, SearchRange] = Field(default_factory=dict)
    """The range of each setting to search, by its dotted key."""
    metric: Metric = "loss"
    """What to optimise, on val."""
    max_trial_number: Count | None = 20
    """Trials in all, over every run and machine."""
    max_experiment_duration: PositiveSeconds | None = None
    """Time after which this run stops its trials."""
    trial_concurrency: Count = 1
    """Trials at once on this machine."""
    trial_gpu_number: Index | None = None
    """GPUs for each trial alone; 0 for none. Unless set, every trial sees them all."""
    experiment_working_directory: Path | None = None
    """Where the study, the trials and best.yaml go."""
    trial_code_directory: Path | None = None
    """A folder with your own model code."""
    storage: str | None = None
    """An Optuna database URL that several machines share; a file in the directory unless set."""
    study_name: str = "exobeam"
    """The study's name in that storage."""
    pruning: bool = True
    """Stop a trial whose metric is worse than the median of earlier trials at the same step."""
    seed: Seed = 0
    """Seeds the sampler."""
