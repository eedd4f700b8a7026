"""Settings for what is done to a light curve before anything is made of it."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import AnyCase, Count, Days, Fraction, NonNegative, Positive, Section, one_of

SPLINE_ARGUMENTS = {
    "bkspace_min",
    "bkspace_max",
    "bkspace_num",
    "penalty_coeff",
    "max_fits",
    "four_points_as_original",
}


class NormalizeArgs(Section):
    bkspace_min: Days = 0.5
    """The smallest knot spacing tried, in days."""
    bkspace_max: Days = 20.0
    """The largest knot spacing tried, in days."""
    bkspace_num: Annotated[Count, Field(le=1000)] = 20
    """How many spacings are tried, in geometric steps."""
    penalty_coeff: NonNegative = 1.0
    """The weight of the penalty on free parameters in the choice of spacing."""
    max_fits: Count = 5
    """The most fits of one segment at one spacing."""
    outlier_cut: Positive = 3.0
    """Points this many robust sigma from a fit are left out of the next."""
    four_points_as_original: bool = False
    """A cubic fits 4 points exactly, and the original keeps or drops such a segment by the rounding
    errors of pydl. True asks pydl too; false always keeps it, the same on every machine."""
    window_days: Days = 0.75
    """For `biweight`: the width of the sliding window."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.bkspace_min > self.bkspace_max:
            raise ValueError("bkspace_min is above bkspace_max")
        return self


class ProcessingSettings(Section):
    gap_width: Days = 0.75
    """A longer gap, in days, starts a new segment with a trend of its own."""
    normalize_method: Annotated[
        str, one_of("adaptive", "spline", "biweight", "none", or_import_path=True), AnyCase
    ] = "adaptive"
    """How the trend is found: adaptive, spline (AstroNet's), biweight, or your own as `module:function`.
    With `none`, each file is only divided by its median. Setting one of the spline's own arguments chooses
    it."""
    normalize_args: NormalizeArgs = NormalizeArgs()
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your own detrender."""
    recentre: bool = False
    """First move each event to where its transits are in these data, and refit its period and duration, as
    `exobeam vet` does. A catalogue's ephemeris drifts."""
    mask_events: bool = True
    """Leave the star's known transits out of the trend's fit."""
    event_width_factor: Positive = 1.5
    """How many durations around a transit's middle are masked."""
    max_masked_fraction: Fraction | None = 0.6
    """Masks shrink, or are left off, to stay under this share of the points, and what a mask
    leaves without a trend is fitted unmasked. Null masks exactly, whatever that costs."""
    upward_outlier_sigma_cut: Positive | None = None
    """After detrending, drop points this many robust sigma above the median."""
    downward_outlier_sigma_cut: Positive | None = None
    """After detrending, drop points this many robust sigma below the median."""


class SequenceSettings(Section):
    upward_outlier_clipping: Positive | None = None
    """Lower values above this many sigma to that."""
    downward_outlier_clipping: Positive | None = None
    """Raise values below minus this many sigma to that."""
    clip_lowest_n_values: Count | None = None
    """Raise this many lowest values to the next lowest."""
    normalize_stddev: bool = True
    """Divide the flux by its robust sigma."""
