"""Settings for the transit search, and for what is done with its candidates."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import AnyCase, Count, Days, Index, Listed, NonNegative, Positive, Section

RecordKind = Literal["light_curves", "periodograms", "top_results"]


class SearchSettings(Section):
    min_period_days: Annotated[Days, Field(ge=0.05)] = 0.2
    """The shortest period tried."""
    max_period_days: Days = 400.0
    """The longest period tried, if the star was observed for long enough."""
    grid: Annotated[Literal["cube_root", "frequency", "period", "log"], AnyCase] = "cube_root"
    """What the periods are even in. The cube root of frequency resolves all periods equally well."""
    oversampling: Annotated[Positive, Field(le=50)] = 3.0
    """Steps of the grid while the last transit drifts by one duration."""
    num_periods: Annotated[Count, Field(ge=2, le=50_000_000)] | None = None
    """The size of the grid; what `oversampling` gives on the cube-root grid unless set."""
    stellar_density: Positive | None = None
    """In solar densities; from each star's FITS header unless set. It bounds the durations."""
    max_detections: Annotated[Count, Field(le=100)] = 8
    """The most events reported for a star."""
    min_snr: NonNegative = 7.1
    """The least signal-to-noise of a detection, against the star's own noise at that duration."""
    min_sde: NonNegative = 0.0
    """The least height of a peak over the periodogram's local level, in its local scatter. It is waived from
    twice `min_snr`. A few transits cannot reach 8, so the default asks for none."""
    min_single_snr: NonNegative = 9.0
    """The least signal-to-noise of a single transit."""
    min_transits: Annotated[Count, Field(ge=2)] | None = None
    """The fewest transits with data; 3, or 2 for under 200 days of data, unless set."""
    records: Annotated[tuple[RecordKind, ...], Listed] = ()
    """Also write these as sharded tf.Examples."""
    record_shards: Annotated[Count, Field(le=99_999)] = 4
    """Files for each kind of record."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_period_days >= self.max_period_days:
            raise ValueError("min_period_days must be below max_period_days")
        return self


class CompletenessSettings(Section):
    """`injection` gives the planets a star (20 unless set), their periods and depths, and the seed."""

    radius_earth: tuple[Positive, Positive] | None = None
    """Draw planets from this range of radii, evenly in the logarithm, instead of from
    `injection.depth_ppm`."""
    bins: Annotated[Count, Field(le=100)] = 5
    """Steps of period, and of depth or radius, in the table and the picture."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.radius_earth and self.radius_earth[0] > self.radius_earth[1]:
            raise ValueError("a range is written [lowest, highest]")
        return self


class ReportSettings(Section):
    sheets: Index = 10
    """How many of the top candidates get a vetting sheet."""
    samples: Index = 8
    """How many sample views, and how many of a model's worst mistakes, are drawn."""
