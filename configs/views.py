"""Settings for the views and scalars of an event."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import Count, ImportPath, Positive, Section

_MOST_BINS = 100_000
Bins = Annotated[Count, Field(ge=2, le=_MOST_BINS)]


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

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.bins * self.transits > _MOST_BINS:
            raise ValueError(f"bins times transits may be at most {_MOST_BINS:,}")
        return self


class CustomScalar(Section):
    function: ImportPath
    """Your function, as `module:function`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for it."""


class CustomView(CustomScalar):
    bins: Bins = 61
    """The length of the view that it gives."""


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
    vetting: bool = False
    """The values of the vetting tests and of the transit's fit, as scalars. It needs
    `processing.recentre`."""
    require_transit_data: bool = True
    """Fail an event that has no point within any of its transits."""
    custom: dict[str, CustomView] = Field(default_factory=dict)
    """Your own views, by the name of the feature."""
    custom_scalars: dict[str, CustomScalar] = Field(default_factory=dict)
    """Your own scalars, by the name of the feature."""
