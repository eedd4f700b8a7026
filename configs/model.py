"""Settings for what a model predicts, and for its networks and trees."""

import re
from collections.abc import Container
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Fraction,
    Listed,
    Names,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Section,
    one_of,
)
from exobeam.configs.tasks import TASKS

BUILT_IN_ARCHITECTURES = ("convolutional", "dense", "linear", "wavenet")
DropoutRate = Annotated[NonNegativeFloat, Field(lt=1)]

# Features that a model may not read: labels, columns that are derived from labels, and ids. A name is
# matched in lower case, with its punctuation turned into underscores.
_LEAKS_THE_LABEL = re.compile(
    r"av_.*|koi_fpflag.*|.*disposition|.*_disp|.*label|tce_nkoi|tce_ntoi|tce_ioflag|koi_score"
    r"|kepler_name|kepoi_name|(full_)?toi(_id)?|(loc_)?row_?id|star_id|event_id|kepid|kepler_id"
    r"|injected_.*|simulated.*|set|(epic|kic|tic)(_?id)?|tid|tceid"
)


def features_in(name: str, features: Container[str] = ()) -> list[str]:
    """Returns the features in a model input: `a/b` is a ratio of scalars, and `a+b` a stack of views.

    A name that is itself one of the records' `features`, such as `Rp/Rs`, stands for that feature.
    """
    return [name] if name in features else [part.strip() for part in re.split("[/+]", name)]


class TaskSettings(Section):
    """What the model learns to predict."""

    type: Annotated[str, one_of(*TASKS), AnyCase] = "binary"
    """What the model predicts: `binary` (positive or negative), `multiclass` (the label), `regression` (a
    number) or `sequence` (the next flux value of a whole light curve)."""
    classes: Names | None = None
    """For a multiclass task: the labels to tell apart. If not set, they are all the positive and negative
    labels."""
    target: str | None = None
    """For a regression task: the name of the numeric feature to predict."""
    learn_labels_apart: bool = False
    """For a binary task: learn each label as a class of its own, and give the sum of the positive labels'
    probabilities as the score."""

    @model_validator(mode="after")
    def _check_target_and_classes(self) -> Self:
        if (self.type == "regression") != (self.target is not None):
            raise ValueError("target must be set for regression, and only then")
        if self.classes is not None and (self.type != "multiclass" or len(set(self.classes)) < 2):
            raise ValueError("classes needs type multiclass and two labels or more")
        return self


class Column(Section):
    """The convolutional column: the stack of layers that reads one view."""

    filters: Annotated[tuple[PositiveInt, ...], Listed] = (16, 32)
    """The number of filters in each block of this view's convolutional column. A block is one or more
    convolutions followed by max pooling."""
    convolutions: PositiveInt = 1
    """The number of convolutions in each block."""
    kernel_size: PositiveInt = 5
    """The width of each convolution's kernel, in bins."""
    pool_size: PositiveInt = 2
    """The width of each max-pooling window, in bins."""
    pool_stride: PositiveInt = 2
    """The stride of the max pooling, in bins."""
    max_bins: PositiveInt | None = None
    """A view with more bins than this is first averaged down to at most this many. If not set, it keeps its
    length."""
    output_units: PositiveInt | None = None
    """The size of a dense layer at the end of this view's column. If not set, there is no such layer."""
    image: bool = False
    """Read the views as images, with two-dimensional convolutions. The last view of the stack is their mask,
    and the column gives 0 for an example in which that is all 0."""


class Augmentation(Section):
    """Random changes to the training examples."""

    time_reversal: bool = True
    """Reverse the views of a random half of the training examples in time."""
    noise: NonNegativeFloat = 0.0
    """Add Gaussian noise to the views in training. On average it is this many times the view's own bin-to-bin
    scatter."""
    scalar_noise: NonNegativeFloat = 0.0
    """Add Gaussian noise with this standard deviation to the scalars in training, after they are scaled."""


class BoostedTrees(Section):
    """Gradient-boosted trees on the scalars and the views' statistics, averaged with the networks."""

    weight: Fraction = 0.0
    """The trees' weight in the score, from 0 to 1. The networks get the rest. With 0, no trees are fitted."""
    rounds: PositiveInt = 400
    """The number of boosting rounds."""
    leaves: Annotated[PositiveInt, Field(ge=2, le=255)] = 15
    """The most leaves in each boosted tree."""
    learning_rate: PositiveFloat = 0.04
    """The factor by which each boosting round's contribution is shrunk."""
    feature_fraction: Annotated[PositiveFloat, Field(le=1)] = 0.15
    """The fraction of the inputs that each split of a boosted tree may choose from."""
    l2: NonNegativeFloat = 3.0
    """The strength of the L2 penalty on the leaves' values."""
    repeats: PositiveInt = 1
    """How many times the boosted trees are fitted, from different seeds. The fits are averaged."""


class RandomisedTrees(Section):
    """Extremely randomised trees, which take over part of the boosted trees' weight."""

    share: Fraction = 0.0
    """The fraction of `model.boosted_trees.weight` that goes to extremely randomised trees instead of boosted
    ones. With 0, none are grown."""
    trees: PositiveInt = 300
    """The number of extremely randomised trees."""
    leaves: Annotated[PositiveInt, Field(ge=2, le=4096)] = 400
    """The most leaves in each randomised tree."""
    feature_fraction: Annotated[PositiveFloat, Field(le=1)] = 0.2
    """The fraction of the inputs that each split of a randomised tree may choose from."""


class WaveNet(Section):
    """The network of the `sequence` task."""

    dilations: Annotated[tuple[PositiveInt, ...], Listed, Field(min_length=1)] = (1, 2, 4, 8, 16, 32, 64)
    """The dilation of each of the WaveNet's gated residual layers. There is one layer for each entry."""
    channels: PositiveInt = 16
    """The number of channels in each layer, which is also the size of the embeddings."""
    kernel_size: Annotated[PositiveInt, Field(ge=2)] = 2
    """The width of each convolution's kernel, in points."""
    window: Annotated[PositiveInt, Field(ge=64)] = 1024
    """The length, in cadences, of the stretches that are cut from the light curves for training."""


class ModelSettings(Section):
    """The model's inputs and architecture."""

    architecture: Annotated[str, one_of(*BUILT_IN_ARCHITECTURES, or_import_path=True)] = "convolutional"
    """The kind of network: `convolutional`, `dense`, `linear`, `wavenet` (for the sequence task), or your own
    as `module:function`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the function that builds your own network."""
    views: dict[str, Column | None] = Field(
        default_factory=lambda: dict[str, Column | None](
            {
                "global_view": Column(filters=(8, 16, 32, 32), max_bins=401, output_units=32),
                "local_view+local_view_scatter": Column(filters=(16, 32, 32), output_units=32),
                "odd_view+even_view+secondary_view+half_period_view+centroid_view": Column(output_units=32),
            }
        )
    )
    """The views that the model reads, by name, each with the options of its convolutional column. The name
    `a+b` stacks views of the same length as channels. A null value removes a view."""
    scalars: Names = (
        *("period_days", "duration_days", "duration_days/period_days", "transit_depth_ppm"),
        *("transit_snr", "transit_count", "odd_even_sigma", "odd_even_sigma/transit_snr"),
        *("secondary_sigma", "secondary_depth_ppm/transit_depth_ppm", "centroid_sigma"),
        "centroid_shift_pixels/transit_depth_ppm",
    )
    """The scalar features that the model reads. The name `a/b` is the ratio of two. Each is scaled by its
    rank among the values in the training split."""
    view_statistics: bool = False
    """Also give the networks statistics of each view's shape, scatter and asymmetry. The trees always get
    them."""
    transit_fits: bool = False
    """Also give the networks and the trees a trapezoid fit to the local view, and measures of the dips and
    waves at other phases of the global view. The model must read both views, and it then reads the period and
    the duration too."""
    compress_views: bool = True
    """Pass the views through asinh before the network reads them, which shrinks the spikes in noisy ones."""
    scalar_units: NonNegativeInt = 64
    """The size of a dense layer that the scalars pass through before they join the views. With 0, there is no
    such layer."""
    dense_units: Annotated[tuple[PositiveInt, ...], Listed] = (128, 64)
    """The sizes of the dense layers that follow once the views and the scalars are joined."""
    activation: Literal["relu", "silu", "gelu", "tanh"] = "silu"
    """The activation function of the dense layers: relu, silu, gelu or tanh."""
    dropout: DropoutRate = 0.15
    """The dropout rate of the dense layers."""
    batch_norm: bool = False
    """Apply batch normalisation after each convolution."""
    augmentation: Augmentation = Augmentation()
    average_time_reversal: bool = True
    """Score each example both forwards and reversed in time, and take the mean."""
    ensemble_size: Annotated[PositiveInt, Field(le=100)] = 1
    """The number of networks that are trained side by side from different seeds. The score is their mean."""
    boosted_trees: BoostedTrees = BoostedTrees()
    randomised_trees: RandomisedTrees = RandomisedTrees()
    wavenet: WaveNet = WaveNet()
    calibrate: bool = False
    """Calibrate the final export's probabilities on the validation split. The metrics on that split are then
    too optimistic."""
    equal_priors: bool = False
    """Divide each class's probability by its share of the training examples, as if all classes were equally
    common. That gives the best balanced accuracy, where a model that fits closely undoes class weights."""

    @field_validator("views", "scalars")
    @classmethod
    def _check_input_names(cls, inputs: Any) -> Any:
        for name in inputs:
            for part in features_in(name):
                if _LEAKS_THE_LABEL.fullmatch(re.sub(r"\W+", "_", part.lower())):
                    raise ValueError(f"{part} is an id or gives the answer away: not an input")
        return inputs

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if not self.columns and not self.scalars and self.architecture != "wavenet":
            raise ValueError("the model needs at least one view or scalar")
        if self.calibrate and self.equal_priors:
            raise ValueError("calibrate fits the classes' real shares, which equal_priors replaces: set one")
        return self

    @property
    def fits_transits(self) -> bool:
        """Whether `transit_fits` is on, and the model reads the two views that it needs."""
        views_read = {name for stack in self.columns for name in features_in(stack)}
        return self.transit_fits and views_read >= {"global_view", "local_view"}

    @property
    def columns(self) -> dict[str, Column]:
        """The entries of `views`, without those that were removed by setting them to null."""
        return {name: column for name, column in self.views.items() if column is not None}
