"""Settings for what is learned, and by which network."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from exobeam.configs.fields import (
    AnyCase,
    Count,
    Fraction,
    Index,
    Listed,
    Names,
    NonNegative,
    Positive,
    Section,
    one_of,
)
from exobeam.configs.tasks import TASKS

BUILT_IN_ARCHITECTURES = ("convolutional", "dense", "linear", "wavenet")
Rate = Annotated[NonNegative, Field(lt=1)]

# Labels, things computed from labels, and ids. Compared in lower case without punctuation.
_GIVES_THE_ANSWER_AWAY = re.compile(
    r"av_.*|koi_fpflag.*|.*disposition|.*_disp|.*label|tce_nkoi|tce_ntoi|tce_ioflag|koi_score"
    r"|kepler_name|kepoi_name|(full_)?toi(_id)?|(loc_)?row_?id|star_id|event_id|kepid|kepler_id"
    r"|injected_.*|simulated.*|set|epic_?id|tic(_?id)?|tid|tceid"
)


def features_in(name: str) -> list[str]:
    """The features behind an input: `a/b` is a ratio of scalars, `a+b` a stack of views."""
    return [part.strip() for part in re.split("[/+]", name)]


class TaskSettings(Section):
    type: Annotated[str, one_of(*TASKS), AnyCase] = "binary"
    """What the model predicts. `sequence` is the next flux value of a whole light curve."""
    classes: Names | None = None
    """Multi-class: the labels to tell apart; every label that is in a class unless set."""
    target: str | None = None
    """Regression: the numeric feature to predict."""
    learn_labels_apart: bool = False
    """Binary: learn each label as a class of its own and add up the positive ones."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.type == "regression") != (self.target is not None):
            raise ValueError("target must be set for regression, and only then")
        if self.classes is not None and (self.type != "multiclass" or len(set(self.classes)) < 2):
            raise ValueError("classes needs type multiclass and two labels or more")
        return self


class Column(Section):
    """The convolutional column that reads one view."""

    filters: Annotated[tuple[Count, ...], Listed] = (16, 32)
    """Filters of each block. A block is convolutions, then max pooling."""
    convolutions: Count = 1
    """Convolutions per block."""
    kernel_size: Count = 5
    """Bins under a convolution."""
    pool_size: Count = 2
    """Bins under the pooling."""
    pool_stride: Count = 2
    """The pooling's step."""
    max_bins: Count | None = None
    """A longer view is first averaged down to at most this many bins."""
    output_units: Count | None = None
    """A dense layer that ends the column; none unless set."""


class Augmentation(Section):
    time_reversal: bool = True
    """Reverse half of the training examples in time."""
    noise: NonNegative = 0.0
    """Add noise of, on average, this times a view's own bin-to-bin scatter."""
    scalar_noise: NonNegative = 0.0
    """Add noise of this size to the scaled scalars."""


class BoostedTrees(Section):
    weight: Fraction = 0.0
    """Their share of the score, beside the networks; 0 for no trees."""
    rounds: Count = 400
    """Boosting rounds."""
    leaves: Annotated[Count, Field(ge=2, le=255)] = 15
    """Leaves of each tree."""
    learning_rate: Positive = 0.04
    """The shrinkage of each round."""
    feature_fraction: Annotated[Positive, Field(le=1)] = 0.15
    """The share of the inputs that each split may choose from."""
    l2: NonNegative = 3.0
    """The penalty on leaf values."""
    repeats: Count = 1
    """Fits from different seeds, averaged."""


class RandomisedTrees(Section):
    share: Fraction = 0.0
    """The part of `boosted_trees.weight` that goes to these trees instead; 0 for none."""
    trees: Count = 300
    """How many are grown."""
    leaves: Annotated[Count, Field(ge=2, le=4096)] = 400
    """The most leaves of each."""
    feature_fraction: Annotated[Positive, Field(le=1)] = 0.2
    """The share of the inputs that each split may choose from."""


class WaveNet(Section):
    dilations: Annotated[tuple[Count, ...], Listed, Field(min_length=1)] = (1, 2, 4, 8, 16, 32, 64)
    """One gated residual layer for each."""
    channels: Count = 16
    """Channels of each layer, and the size of the embeddings."""
    kernel_size: Annotated[Count, Field(ge=2)] = 2
    """Points under each convolution."""
    window: Annotated[Count, Field(ge=64)] = 1024
    """Points in each stretch that is cut out for training."""


class ModelSettings(Section):
    architecture: Annotated[str, one_of(*BUILT_IN_ARCHITECTURES, or_import_path=True)] = "convolutional"
    """convolutional, dense, linear, wavenet (for sequences), or your own as `module:function`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your own model's function."""
    views: dict[str, Column | None] = Field(
        default_factory=lambda: dict[str, Column | None](
            {
                "global_view": Column(filters=(8, 16, 32, 32), max_bins=401, output_units=32),
                "local_view+local_view_scatter": Column(filters=(16, 32, 32), output_units=32),
                "odd_view+even_view+secondary_view+half_period_view+centroid_view": Column(output_units=32),
            }
        )
    )
    """The views read, each with its column; `a+b` stacks views of one length; null drops one."""
    scalars: Names = (
        *("period_days", "duration_days", "duration_days/period_days", "transit_depth_ppm"),
        *("transit_snr", "transit_count", "odd_even_sigma", "odd_even_sigma/transit_snr"),
        *("secondary_sigma", "secondary_depth_ppm/transit_depth_ppm", "centroid_sigma"),
        "centroid_shift_pixels/transit_depth_ppm",
    )
    """Single numbers read, by feature; `a/b` is a ratio. Scaled by the training split's ranks."""
    view_statistics: bool = False
    """Also give the networks each view's shape, scatter and asymmetry. Trees always get them."""
    transit_fits: bool = False
    """Also give the networks and the trees a trapezoid's fit to the local view, and the dips and waves at
    other phases of the global view. It needs both views, and reads the period and the duration too."""
    compress_views: bool = True
    """Pass views through asinh, which tames the spikes of noisy ones."""
    scalar_units: Index = 64
    """A dense layer on the scalars before they join the views; 0 for none."""
    dense_units: Annotated[tuple[Count, ...], Listed] = (128, 64)
    """The dense layers after the join."""
    activation: Literal["relu", "silu", "gelu", "tanh"] = "silu"
    """The dense layers' activation."""
    dropout: Rate = 0.15
    """Dropout in the dense layers."""
    batch_norm: bool = False
    """Batch normalisation after each convolution."""
    augmentation: Augmentation = Augmentation()
    average_time_reversal: bool = True
    """Score each example in both time directions and take the mean."""
    ensemble_size: Annotated[Count, Field(le=100)] = 1
    """Networks trained side by side from different seeds. The score is their mean."""
    boosted_trees: BoostedTrees = BoostedTrees()
    randomised_trees: RandomisedTrees = RandomisedTrees()
    wavenet: WaveNet = WaveNet()
    calibrate: bool = False
    """Fit the exported probabilities to the val split, whose metrics then flatter them."""

    @field_validator("views", "scalars")
    @classmethod
    def _refuse_answers(cls, inputs: Any) -> Any:
        for name in inputs:
            parts = features_in(name)
            if name.count("/") > 1 or not all(parts):
                raise ValueError(f"expected a feature, a ratio a/b or a stack a+b, got {name!r}")
            for part in parts:
                if _GIVES_THE_ANSWER_AWAY.fullmatch(re.sub(r"\W+", "_", part.lower())):
                    raise ValueError(f"{part} is an id or gives the answer away: not an input")
        return inputs

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if not self.columns and not self.scalars and self.architecture != "wavenet":
            raise ValueError("the model needs at least one view or scalar")
        return self

    @property
    def fits_transits(self) -> bool:
        read = {name for stack in self.columns for name in features_in(stack)}
        return self.transit_fits and read >= {"global_view", "local_view"}

    @property
    def columns(self) -> dict[str, Column]:
        return {name: column for name, column in self.views.items() if column is not None}
