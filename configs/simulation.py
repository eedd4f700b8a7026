"""Settings for simulated signals and surveys."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import Count, Fraction, Index, Listed, NonNegative, Positive, Section, Seed

BinaryKind = Literal["binary", "twin", "background", "deep"]
USUAL_BINARIES: tuple[BinaryKind, ...] = ("binary", "twin", "background")


class InjectionSettings(Section):
    per_star: Annotated[Index, Field(le=100_000)] = 0
    """Make this many examples of each star, each with one simulated signal in its real curve."""
    binary_fraction: Fraction = 0.5
    """The share of the signals that are eclipsing binaries."""
    period_days: tuple[Positive, Positive] = (1.0, 40.0)
    """The range of periods, drawn evenly in the logarithm."""
    depth_ppm: tuple[Positive, Annotated[Positive, Field(le=100_000)]] = (200.0, 10_000.0)
    """The range of depths, likewise, for planets and binaries alike."""
    binary_kinds: Annotated[tuple[BinaryKind, ...], Listed, Field(min_length=1)] = USUAL_BINARIES
    """Drawn evenly. `binary` has a secondary eclipse, `twin` unequal odd and even eclipses, and `background`
    moves the centroid. `deep` is not diluted to `depth_ppm`, and often grazes."""
    stellar_density: tuple[Positive, Positive] = (0.4, 2.5)
    """The range of the stars' densities, in the Sun's, which sets the durations."""
    crowding_pixels: Annotated[NonNegative, Field(le=10)] = 0.0
    """Signals on the star itself lie up to this far from the centre of light, drawn evenly in the logarithm
    from a hundredth of it. Neighbours' light does that to real planets."""
    false_alarms_per_star: Annotated[Index, Field(le=20)] = 0
    """Also make up to this many negatives of each star, from the best peaks that a search finds in its light
    curve turned upside down."""
    seed: Seed = 0
    """The same seed gives each star the same signals."""

    @property
    def is_wanted(self) -> bool:
        return bool(self.per_star or self.false_alarms_per_star)

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if any(low > high for low, high in (self.period_days, self.depth_ppm, self.stellar_density)):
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
