"""Settings for reading tf.Examples, and the features in which other tools keep the star's id."""

import re
from collections.abc import Iterable

from exobeam.configs.fields import Section

# These are matched in any letter case, and whatever their punctuation. The first that a record has is used.
_STAR_FEATURES = ("starid", "kepid", "ticid", "keplerid", "epicid", "tic", "kic", "kicid", "epic")


class RecordSettings(Section):
    """How the trainer reads records, above all those that other tools wrote."""

    star_feature: str | None = None
    """The feature that holds the star's id. If not set, it is one of the usual ones, such as `star_id`,
    `kepid` or `TIC_ID`, in any letter case."""
    skip_bad: bool = False
    """Leave out and count the records in which one of the model's inputs is empty, of the wrong length or
    not finite. Otherwise the first such record is an error."""


def star_features(names: Iterable[str]) -> list[str]:
    """Returns those of a record's features that may hold the star's id, the likeliest first."""
    keys = {name: re.sub(r"[\W_]", "", name.lower()) for name in names}
    return sorted(
        (name for name in keys if keys[name] in _STAR_FEATURES), key=lambda x: _STAR_FEATURES.index(keys[x])
    )
