"""Settings for the views and scalars of an event."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import ImportPath, Path, PositiveFloat, PositiveInt, Section

EMBEDDING_VIEWS = ("global_embedding_view", "local_embedding_view")
# Datasets and models keep their own copy of the WaveNet under this name.
EMBEDDING_MODEL = "embedding_model.zip"
_MAX_BINS = 100_000
Bins = Annotated[PositiveInt, Field(ge=2, le=_MAX_BINS)]


class GlobalView(Section):
    """The view of the whole folded orbit."""

    bins: Bins = 2001
    """The number of bins in the global view, which spans the whole period."""
    bin_width_factor: Annotated[PositiveFloat, Field(lt=1)] | None = None
    """The width of each bin, as a fraction of the period. If not set, it is 1 / bins."""


class LocalView(Section):
    """A view of the folded light curve around the transit."""

    bins: Bins = 201
    """The number of bins in the local view, which is centred on the transit."""
    bin_width_factor: Annotated[PositiveFloat, Field(le=1)] = 0.16
    """The width of each bin, in transit durations. Bins may overlap."""
    durations: Annotated[PositiveFloat, Field(gt=0.5)] = 4.0
    """How far the view reaches on each side of its centre, in transit durations. It never reaches past half a
    period."""


class TransitView(LocalView):
    """An optional diagnostic view that is binned like the local view."""

    enabled: bool = True
    """Whether this diagnostic view is made."""
    bins: Bins = 61
    """The number of bins in this view."""


class DoublePeriodView(Section):
    enabled: bool = True
    """Whether the view of the light curve folded at twice the period is made."""
    bins: Bins = 201
    """The number of bins in this view, which spans two periods."""


class SingleTransitViews(TransitView):
    """Views of a few individual transits, without folding."""

    bins: Bins = 31
    """The number of bins in the view of each individual transit."""
    bin_width_factor: Annotated[PositiveFloat, Field(le=1)] = 0.3
    """The width of each bin, in transit durations. Bins may overlap."""
    transits: Annotated[PositiveInt, Field(le=1000)] = 4
    """How many individual transits get a view. They are spread evenly over those that have data."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.bins * self.transits > _MAX_BINS:
            raise ValueError(f"bins times transits may be at most {_MAX_BINS:,}")
        return self


class EmbeddingViews(LocalView):
    """A WaveNet's embedding of each cadence, folded and binned, with a row for each of its channels."""

    model_dir: Path | None = None
    """The folder of a model that was trained with the preset `wavenet`. If it is set, the examples get the
    features `global_embedding_view` and `local_embedding_view`."""
    channels: PositiveInt = 16
    """The size of that model's embeddings, which is its `model.wavenet.channels`."""
    bins: Annotated[Bins, Field(le=2001)] = 61
    """The number of bins in the local view of the embeddings."""
    global_bins: Annotated[Bins, Field(le=2001)] = 101
    """The number of bins in their global view."""


class CustomScalar(Section):
    function: ImportPath
    """Your function that computes the feature from a `FoldedEvent`, as `module:function`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your function."""


class CustomView(CustomScalar):
    bins: Bins = 61
    """The number of bins in your view. Your function is given it, and must return that many values."""
    channels: Annotated[PositiveInt, Field(le=1000)] | None = None
    """If set, your function returns an array of bins by this many channels. The example stores a row for each
    channel."""


IMAGE_VIEWS = ("difference_image", "direct_image", "image_mask")


class ImageViews(Section):
    """The difference and the direct image from the files in `paths.pixels`, with north up."""

    enabled: bool = False
    """Write `difference_image`, `direct_image` and `image_mask`. All are 0 for an event without pixels."""
    size: Annotated[PositiveInt, Field(ge=3, le=101)] = 11
    """The number of cells along each side. The star is in the middle."""
    step_pixels: PositiveFloat = 0.7
    """The width of a cell, in the detector's pixels."""


class ViewSettings(Section):
    """Which views and scalars are computed for each event, and their sizes."""

    global_view: GlobalView = GlobalView()
    local_view: LocalView = LocalView()
    odd_even: TransitView = TransitView()
    secondary: TransitView = TransitView()
    centroid: TransitView = TransitView()
    half_period: TransitView = TransitView()
    double_period: DoublePeriodView = DoublePeriodView()
    single_transits: SingleTransitViews = SingleTransitViews()
    embedding: EmbeddingViews = EmbeddingViews()
    images: ImageViews = ImageViews()
    scatter: bool = True
    """For the global and the local view, also write each bin's scatter, and a mask that says which bins have
    data."""
    scalars: bool = True
    """Also write scalar features: the transit's depth and signal-to-noise, the significance of the odd-even,
    secondary and centroid signals, and the star's parameters."""
    vetting: bool = False
    """Also write the values of the vetting tests and of the transit fit, as scalars named `vet_snr` and so
    on. This needs `processing.recentre`."""
    require_transit_data: bool = True
    """Count an event as failed if none of its transits has any data."""
    custom: dict[str, CustomView] = Field(default_factory=dict)
    """Your own views, each under the name that its feature gets in the examples."""
    custom_scalars: dict[str, CustomScalar] = Field(default_factory=dict)
    """Your own scalars, each under the name that its feature gets in the examples."""
