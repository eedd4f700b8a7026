"""Settings for simulated signals and surveys."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import Count, Fraction, Index, Positive, Section, Seed


class InjectionSettings(Section):
    per_star: Annotated[Index, Field(le=100_000)] = 0
    """Make this many examples of each star, each with one simulated signal in its real curve."""
    binary_fraction: Fraction = 0.5
    """The share of the signals that are eclipsing binaries."""
    period_days: tuple[Positive, Positive] = (1.0, 40.0)
    """The range of periods, drawn evenly in the logarithm."""
    depth_ppm: tuple[Positive, Annotated[Positive, Field(le=40_000)]] = (200.0, 10_000.0)
    """The range of depths, likewise, for planets and binaries alike."""
    seed: Seed = 0
    """The same seed gives each star the same signals."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.period_days[0] > self.period_days[1] or self.depth_ppm[0] > self.depth_ppm[1]:
            raise ValueError("a range is written [lowest, highest]")
        if self.period_days[0] < 0.3:
            raise ValueError("period_days must start at 0.3 or more")
        return self


class SimulationSettings(Section):
    stars: Annotated[Count, Field(le=1_000_000)] = 500
    """Stars in the survey."""
    quarters: Annotated[Count, Field(le=17)] = 2
    """Quarters of 90 days for each star."""
    seed: Seed = 0
    """The same seed gives the same files."""
