"""Settings for the transit search, for measuring its completeness, and for the report."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.dataset import Shards
from exobeam.configs.fields import (
    AnyCase,
    Days,
    Listed,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Section,
)

RecordKind = Literal["light_curves", "periodograms", "top_results"]


class SearchSettings(Section):
    """The periods that the transit search tries, and what it accepts as a detection."""

    min_period_days: Annotated[Days, Field(ge=0.05)] = 0.2
    """The shortest period that is searched, in days."""
    max_period_days: Days = 400.0
    """The longest period that is searched, in days. It is lowered for a star whose data are too short to hold
    `search.min_transits` transits."""
    grid: Annotated[Literal["cube_root", "frequency", "period", "log"], AnyCase] = "cube_root"
    """What the trial periods are evenly spaced in: `cube_root` (of frequency), `frequency`, `period` or `log`
    (of period). `cube_root` resolves all periods equally well."""
    oversampling: Annotated[PositiveFloat, Field(le=50)] = 3.0
    """How fine the period grid is: the number of grid steps that it takes to shift the last transit by one
    duration."""
    num_periods: Annotated[PositiveInt, Field(ge=2, le=50_000_000)] | None = None
    """The number of trial periods. If not set, it is the number that `search.oversampling` gives on the
    `cube_root` grid."""
    stellar_density: PositiveFloat | None = None
    """The density of every star, in solar units, which bounds the transit durations that are tried. If not
    set, it comes from each star's FITS header."""
    max_detections: Annotated[PositiveInt, Field(le=100)] = 8
    """The most periodic events that are reported for one star."""
    min_snr: NonNegativeFloat = 7.1
    """The lowest signal-to-noise of a periodic detection, measured against the star's own noise at the
    transit's duration. Raising it only leaves out events: weaker ones are still found and taken out."""
    min_sde: NonNegativeFloat = 0.0
    """The lowest signal detection efficiency of a detection: the height of its peak above the periodogram's
    local level, in units of the local scatter. A signal with twice `search.min_snr` is exempt. A signal with
    only a few transits cannot reach 8, so the default sets no limit."""
    min_single_snr: NonNegativeFloat = 9.0
    """The lowest signal-to-noise at which a single transit is reported."""
    min_transits: Annotated[PositiveInt, Field(ge=2)] | None = None
    """The fewest transits with data that a periodic detection needs. If not set, it is 3, or 2 for a star
    with under 200 days of data."""
    records: Annotated[tuple[RecordKind, ...], Listed] = ()
    """Extra outputs to write as shards of tf.Examples: any of `light_curves` (as processed), `periodograms`
    and `top_results` (every peak examined)."""
    record_shards: Shards | None = None
    """The number of shard files for each output in `search.records`. If not set, it is 4, or as many as
    `output.max_shard_megabytes` calls for."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_period_days >= self.max_period_days:
            raise ValueError("min_period_days must be below max_period_days")
        return self


class CompletenessSettings(Section):
    """How `exobeam completeness` draws and bins its simulated planets.

    The section `injection` gives the number of planets for each star (20 if not set), their periods and
    depths, and the seed.
    """

    radius_earth: tuple[PositiveFloat, PositiveFloat] | None = None
    """The range of the injected planets' radii, as [smallest, largest] in Earth radii, drawn uniformly in the
    logarithm. If not set, depths are drawn from `injection.depth_ppm` instead."""
    bins: Annotated[PositiveInt, Field(le=100)] = 5
    """The number of bins in period, and in depth or radius, in the completeness table and its plot."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.radius_earth and self.radius_earth[0] > self.radius_earth[1]:
            raise ValueError("a range is written [lowest, highest]")
        return self


class ReportSettings(Section):
    """How much the HTML report draws."""

    sheets: NonNegativeInt | None = None
    """How many of the best candidates get a vetting sheet in the report. If it is null, that is up to
    5,000 for a table of `find` or `vet`, and 10 for any other."""
    samples: NonNegativeInt = 8
    """How many sample views of a dataset, and how many of a model's worst mistakes, the report draws."""
