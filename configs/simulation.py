"""Settings for simulated signals and surveys."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    Fraction,
    Listed,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Section,
    Seed,
)

BinaryKind = Literal["binary", "twin", "background", "deep"]
USUAL_BINARIES: tuple[BinaryKind, ...] = ("binary", "twin", "background")


class InjectionSettings(Section):
    """Simulated planets and binaries that are injected into real light curves."""

    per_star: Annotated[NonNegativeInt, Field(le=100_000)] = 0
    """How many simulated signals are injected into each star's real light curve, one at a time. `prepare`
    makes an example of each. For `completeness`, 0 means 20."""
    binary_fraction: Fraction = 0.5
    """The fraction of the injected signals that are eclipsing binaries. The rest are planets."""
    period_days: tuple[PositiveFloat, PositiveFloat] = (1.0, 40.0)
    """The range of the injected periods, as [shortest, longest] in days. They are drawn uniformly in the
    logarithm."""
    depth_ppm: tuple[PositiveFloat, Annotated[PositiveFloat, Field(le=100_000)]] = (200.0, 10_000.0)
    """The range of the injected depths, as [lowest, highest] in parts per million. They are drawn uniformly
    in the logarithm, for planets and binaries alike."""
    binary_kinds: Annotated[tuple[BinaryKind, ...], Listed, Field(min_length=1)] = USUAL_BINARIES
    """The kinds of binary to inject, each equally often. `binary` has a secondary eclipse, `twin` has unequal
    odd and even eclipses, and `background` moves the centroid. `deep` is not diluted to
    `injection.depth_ppm`, and is often grazing."""
    stellar_density: tuple[PositiveFloat, PositiveFloat] = (0.4, 2.5)
    """The range of stellar densities to draw from, as [lowest, highest] in solar units. The density sets the
    duration of an injected transit."""
    crowding_pixels: Annotated[NonNegativeFloat, Field(le=10)] = 0.0
    """The farthest that a signal on the star itself lies from the centre of light. Neighbours' light gives
    real
    planets such an offset. It is drawn uniformly in the logarithm, from a hundredth of this."""
    false_alarms_per_star: Annotated[NonNegativeInt, Field(le=20)] = 0
    """Also make up to this many negative examples from each star. They are the best peaks that a search finds
    in its inverted light curve."""
    seed: Seed = 0
    """The random seed for injection. The same seed gives each star the same signals."""

    @property
    def is_wanted(self) -> bool:
        """Whether any injected signals or false alarms are asked for."""
        return bool(self.per_star or self.false_alarms_per_star)

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if any(low > high for low, high in (self.period_days, self.depth_ppm, self.stellar_density)):
            raise ValueError("a range is written [lowest, highest]")
        if self.period_days[0] < 0.3:
            raise ValueError("period_days must start at 0.3 or more")
        return self


class SimulationSettings(Section):
    """The survey that `exobeam simulate` writes."""

    stars: Annotated[PositiveInt, Field(le=1_000_000)] = 500
    """The number of stars in the simulated survey."""
    quarters: Annotated[PositiveInt, Field(le=17)] = 2
    """The number of 90-day quarters that are simulated for each star."""
    seed: Seed = 0
    """The random seed for the survey. The same seed gives the same files."""
