"""Checks that a dataset was prepared in the same way as a model's training data."""

import logging

from exobeam.configs.loading import load_settings
from exobeam.configs.model_card import ModelCard
from exobeam.configs.settings import differences
from exobeam.configs.shard_sets import ShardSet
from exobeam.configs.views import EMBEDDING_VIEWS
from exobeam.errors import InputError
from exobeam.text import first_few

_log = logging.getLogger(__name__)

# For each subsection of `views`, the features whose binning it sets. The other settings of `views` only
# switch features on and off, and a missing feature is caught elsewhere.
_FEATURES_BINNED_BY = {
    "global_view": ("global_view",),
    "local_view": ("local_view",),
    "odd_even": ("odd_view", "even_view"),
    "secondary": ("secondary_view",),
    "centroid": ("centroid_view",),
    "half_period": ("half_period_view",),
    "double_period": ("double_period_view",),
    "single_transits": ("single_transit_views",),
    "embedding": EMBEDDING_VIEWS,
}
# These change an example only on a star with several events, or in nightly data, and leave its meaning as it
# is. So a dataset that was prepared before they existed still serves.
REFINEMENTS = ("processing.other_events", "processing.join_nights")


def check_preparation(shards: ShardSet, card: ModelCard, *, remedy: str = "") -> None:
    """Warns, or raises InputError, if a dataset was prepared differently from the model's training data.

    A difference in the detrending, or in the binning of a feature that the model reads, is an error if
    `remedy` is given, and otherwise a warning. `remedy` is the sentence that tells the user what to do. A
    different quality mask or flux column is always only a warning.
    """
    settings = shards.settings()
    if settings is None or card.inputs.kind.reads != "events":
        return
    model_inputs = (*card.inputs.views, *card.inputs.scalars)
    serious_keys = ["sequences.max_frequency" if card.inputs.of_stars else "processing."]
    for subsection, features in _FEATURES_BINNED_BY.items():
        if any(name.startswith(features) for name in model_inputs):
            serious_keys.append(f"views.{subsection}.")
    serious_keys += [
        f"views.{kind}.{name}." for kind in ("custom", "custom_scalars") for name in model_inputs
    ]
    slight_keys = ("light_curves.quality_mask", "light_curves.flux_column")

    trained_with = load_settings(None, card.preprocessing).preprocessing()
    changes = differences(trained_with, settings.preprocessing())
    changes = [change for change in changes if not change.startswith(REFINEMENTS)]
    serious = [change for change in changes if change.startswith(tuple(serious_keys))]
    slight = [change for change in changes if change.startswith(slight_keys)]
    problem = (
        f"{shards.folder} was not prepared as the model's training data were "
        f"({first_few(serious + slight, 4, separator='; ')})"
    )
    if serious and remedy:
        raise InputError(f"{problem}. {remedy}")
    if serious or slight:
        _log.warning("%s, so its scores may mislead.", problem)
