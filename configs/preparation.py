"""Whether a dataset was prepared as a model's training data were."""

import logging

from exobeam.configs.loading import load_settings
from exobeam.configs.model_card import ModelCard
from exobeam.configs.settings import differences
from exobeam.configs.shard_sets import ShardSet
from exobeam.errors import InputError
from exobeam.text import first_few

_log = logging.getLogger(__name__)

# Other settings of `views` only switch features on and off, and a missing feature is caught elsewhere.
_SHAPED_BY = {
    "global_view": ("global_view",),
    "local_view": ("local_view",),
    "odd_even": ("odd_view", "even_view"),
    "secondary": ("secondary_view",),
    "centroid": ("centroid_view",),
    "half_period": ("half_period_view",),
    "double_period": ("double_period_view",),
    "single_transits": ("single_transit_views",),
}


def check_preparation(shards: ShardSet, card: ModelCard, *, remedy: str = "") -> None:
    """Refuse another detrending or binning if there is a `remedy` to name, or else warn of it.

    Another choice of points is only warned of.
    """
    if (settings := shards.settings()) is None or card.inputs.kind.reads != "events":
        return
    old, new = load_settings(None, card.preprocessing).preprocessing(), settings.preprocessing()
    read = (*card.inputs.views, *card.inputs.scalars)
    keys = [f"views.{key}." for key, names in _SHAPED_BY.items() if any(x.startswith(names) for x in read)]
    keys += [f"views.{kind}.{name}." for kind in ("custom", "custom_scalars") for name in read]
    changes = differences(old, new)
    serious = [x for x in changes if x.startswith(("processing.", *keys))]
    slight = [x for x in changes if x.startswith(("light_curves.quality_mask", "light_curves.flux_column"))]
    problem = (
        f"{shards.folder} was not prepared as the model's training data were "
        f"({first_few(serious + slight, 4, separator='; ')})"
    )
    if serious and remedy:
        raise InputError(f"{problem}. {remedy}")
    if serious or slight:
        _log.warning("%s, so its scores may mislead.", problem)
