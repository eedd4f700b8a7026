"""Settings for detrending and cleaning a light curve, before views or sequences are made from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Days,
    Fraction,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Section,
    one_of,
)

# The keys of `normalize_args` that are meant for the method `spline`.
SPLINE_ARGUMENTS = {
    "bkspace_min",
    "bkspace_max",
    "bkspace_num",
    "penalty_coeff",
    "max_fits",
    "four_points_as_original",
}


class NormalizeArgs(Section):
    """The options of the built-in detrending methods."""

    bkspace_min: Days = 0.5
    """For the `spline` method: the smallest knot spacing that is tried, in days."""
    bkspace_max: Days = 20.0
    """For the `spline` method: the largest knot spacing that is tried, in days."""
    bkspace_num: Annotated[PositiveInt, Field(le=1000)] = 20
    """For the `spline` method: how many knot spacings are tried, evenly spaced in the logarithm."""
    penalty_coeff: NonNegativeFloat = 1.0
    """For the `spline` method: the weight of the penalty on free parameters in the Bayesian information
    criterion that chooses the knot spacing. A larger value favours a smoother trend."""
    max_fits: PositiveInt = 5
    """For the `spline` method: the most times that a segment is fitted at one knot spacing, each time without
    the previous fit's outliers."""
    outlier_cut: PositiveFloat = 3.0
    """For the `spline` and `adaptive` methods: points more than this many robust standard deviations from one
    fit of the trend are left out of the next."""
    four_points_as_original: bool = False
    """For the `spline` method: how to treat a segment of exactly 4 points, which a cubic fits exactly.
    AstroNet keeps or drops it depending on the rounding errors of the pydl library. True calls pydl to do the
    same. False always keeps the segment, which gives the same result on every machine."""
    window_days: Days = 0.75
    """For the `biweight` method: the width of the sliding window, in days."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.bkspace_min > self.bkspace_max:
            raise ValueError("bkspace_min is above bkspace_max")
        return self


class ProcessingSettings(Section):
    """How a light curve is detrended and cleaned."""

    gap_width: Days = 0.75
    """A gap longer than this, in days, splits the light curve into segments that each get their own trend."""
    join_nights: bool = True
    """For the `adaptive` method: if the data come in nights, carry one stiff trend across gaps of up to ten
    days, since a night's own trend would follow a transit. A `processing.gap_width` under 0.5 overrules
    it."""
    normalize_method: Annotated[
        str, one_of("adaptive", "spline", "biweight", "none", or_import_path=True), AnyCase
    ] = "adaptive"
    """The detrending method: `adaptive`, `spline` (AstroNet's), `biweight`, or your own as `module:function`.
    With `none`, each file is only divided by its median. Setting one of the spline's own
    `processing.normalize_args` changes `adaptive` to `spline`, unless you set the method with it."""
    normalize_args: NormalizeArgs = NormalizeArgs()
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your own detrending function."""
    recentre: bool = False
    """First move each event to where its transits are in the light curve, and refit its period and duration,
    as `exobeam vet` does. This corrects a catalogue's ephemeris that has drifted."""
    other_events: Annotated[Literal["divide", "cut"], AnyCase] = "divide"
    """How a star's other events are taken out while one is measured, in vetting and with
    `processing.recentre`. `divide` divides by their fitted transits, which keeps a transit that overlaps one,
    and cuts out only the strong ones. `cut` drops 2.5 durations around each of their transits."""
    mask_events: bool = True
    """Leave the star's known transits out when the trend is fitted."""
    event_width_factor: PositiveFloat = 1.5
    """The full width of the mask around each transit, in transit durations."""
    max_masked_fraction: Fraction | None = 0.6
    """The largest fraction of the points that transit masks may cover. Masks are narrowed or left off to stay
    under it, and any stretch that a mask leaves without a trend is fitted unmasked. Null applies every mask
    in full, even if points are then lost."""
    upward_outlier_sigma_cut: PositiveFloat | None = None
    """After detrending, drop points more than this many robust standard deviations above the median. If not
    set, none are dropped."""
    downward_outlier_sigma_cut: PositiveFloat | None = None
    """After detrending, drop points more than this many robust standard deviations below the median. If not
    set, none are dropped."""


class SequenceSettings(Section):
    """How `exobeam sequences` clips, scales and describes each whole light curve."""

    upward_outlier_clipping: PositiveFloat | None = None
    """Clip the flux at this many robust standard deviations above its median. If not set, it is not
    clipped."""
    downward_outlier_clipping: PositiveFloat | None = None
    """Clip the flux at this many robust standard deviations below its median. If not set, it is not
    clipped."""
    clip_lowest_n_values: PositiveInt | None = None
    """Raise this many of each star's lowest flux values to the next lowest value."""
    normalize_stddev: bool = True
    """Divide each star's flux by its robust standard deviation."""
    variability: bool = False
    """Also write what a classifier of variable stars reads: the amplitude spectrum, the folds at the
    strongest period and at twice that, and statistics of the flux. They come before any clipping."""
    max_frequency_per_day: Annotated[PositiveFloat, Field(ge=1, le=2160)] = 24.0
    """The highest frequency of that spectrum, in cycles a day. 24 is the Nyquist frequency of a 30-minute
    cadence."""
