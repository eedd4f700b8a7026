"""Settings for making a dataset: processing, views, the split and the shards."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    SPLITS,
    AnyCase,
    Count,
    Days,
    Fraction,
    Index,
    Listed,
    NonNegative,
    Path,
    Positive,
    Section,
    Seed,
)
from exobeam.errors import InputError

Bins = Annotated[Count, Field(ge=2, le=1_000_000)]
Shards = Annotated[Count, Field(le=99_999)]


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
    normalize_method: Annotated[Literal["spline", "biweight", "none"], AnyCase] = "spline"
    """How the trend is found. With `none`, each file is only divided by its median."""
    normalize_args: NormalizeArgs = NormalizeArgs()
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


class GlobalView(Section):
    bins: Bins = 2001
    """Bins over the whole period."""
    bin_width_factor: Annotated[Positive, Field(lt=1)] | None = None
    """A bin's width in periods; 1 / bins unless set."""


class LocalView(Section):
    bins: Bins = 201
    """Bins around the transit."""
    bin_width_factor: Annotated[Positive, Field(le=1)] = 0.16
    """A bin's width in durations."""
    durations: Annotated[Positive, Field(gt=0.5)] = 4.0
    """How far the view reaches on each side, in durations; at most half a period."""


class TransitView(LocalView):
    enabled: bool = True
    """Whether the view is made."""
    bins: Bins = 61
    """Bins around the transit."""


class DoublePeriodView(Section):
    enabled: bool = True
    """Whether the view is made."""
    bins: Bins = 201
    """Bins over two periods."""


class SingleTransitViews(TransitView):
    bins: Bins = 31
    """Bins around each transit."""
    bin_width_factor: Annotated[Positive, Field(le=1)] = 0.3
    """A bin's width in durations."""
    transits: Annotated[Count, Field(le=1000)] = 4
    """How many transits, spread evenly over those that have data."""


class ViewSettings(Section):
    global_view: GlobalView = GlobalView()
    local_view: LocalView = LocalView()
    odd_even: TransitView = TransitView()
    secondary: TransitView = TransitView()
    centroid: TransitView = TransitView()
    half_period: TransitView = TransitView()
    double_period: DoublePeriodView = DoublePeriodView()
    single_transits: SingleTransitViews = SingleTransitViews()
    scatter: bool = True
    """Per-bin scatter and an empty-bin mask for the global and the local view."""
    scalars: bool = True
    """Depth, signal-to-noise, significances and the star's parameters."""
    require_transit_data: bool = True
    """Fail an event that has no point within any of its transits."""


class SplitSettings(Section):
    method: Annotated[Literal["star", "event", "ids", "paper"], AnyCase] = "star"
    """By a hash of the star, by exact fractions of events, by id lists, or as in the paper."""
    train: Fraction = 0.8
    """The share that goes to train."""
    val: Fraction = 0.1
    """The share that goes to val."""
    test: Fraction = 0.1
    """The share that goes to test."""
    seed: Seed = 0
    """Seeds the split, and the order of the records in the shards."""
    train_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: star ids, event ids, or files of them. If empty, every star not listed."""
    val_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: the stars or events of val."""
    test_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: the stars or events of test."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if abs((total := self.train + self.val + self.test) - 1) > 1e-6:
            raise ValueError(f"train, val and test must add up to 1, not {total:g}")
        listed = self.train_ids or self.val_ids or self.test_ids
        if self.method == "ids" and not listed:
            raise ValueError("method `ids` needs train_ids, val_ids or test_ids")
        if self.method != "ids" and listed:
            raise ValueError(f"id lists need split.method=ids, not {self.method}")
        return self


class ShardCounts(Section):
    train: Shards = 8
    """Files of train."""
    val: Shards = 1
    """Files of val."""
    test: Shards = 1
    """Files of test."""

    def by_split(self) -> dict[str, int]:
        return {split: getattr(self, split) for split in SPLITS}


class OutputSettings(Section):
    shards: ShardCounts = ShardCounts()
    max_failed_star_fraction: Fraction = 0.1
    """If more stars than this fail, the job fails and the dataset is not marked complete."""
    keep_star_results: bool = False
    """Keep each star's result in OUT/.work, so that a later run redoes only what changed."""


class PathSettings(Section):
    """Where a job reads. The flags of the same names set these."""

    events: Path | None = None
    """The event table."""
    stars: Path | None = None
    """The star list."""
    data_dir: Path | None = None
    """The folder of light curves."""

    def require(self, name: Literal["events", "stars", "data_dir"]) -> str:
        if (path := getattr(self, name)) is None:
            raise InputError(f"--{name.replace('_', '-')} is required (or paths.{name} in the config)")
        return str(path)


class SetSettings(Section):
    """One of several sets that are prepared together."""

    events: Path | None = None
    """Its event table; paths.events unless set."""
    data_dir: Path | None = None
    """Its light curves; paths.data_dir unless set."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """What differs for it, under events, validation, labels, light_curves, processing, injection."""


class InjectionSettings(Section):
    per_star: Index = 0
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


class SequenceSettings(Section):
    upward_outlier_clipping: Positive | None = None
    """Lower values above this many sigma to that."""
    downward_outlier_clipping: Positive | None = None
    """Raise values below minus this many sigma to that."""
    clip_lowest_n_values: Count | None = None
    """Raise this many lowest values to the next lowest."""
    normalize_stddev: bool = True
    """Divide the flux by its robust sigma."""


class SimulationSettings(Section):
    stars: Annotated[Count, Field(le=1_000_000)] = 500
    """Stars in the survey."""
    quarters: Annotated[Count, Field(le=17)] = 2
    """Quarters of 90 days for each star."""
    seed: Seed = 0
    """The same seed gives the same files."""
