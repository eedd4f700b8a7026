"""Light curves from the ground, whose nights are each too short to have a trend of their own."""

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.numerics.jit import Floats

_SHORTEST_DAYTIME_DAYS, _LONGEST_NIGHT_DAYS = 0.3, 0.7


def is_nightly(time: Floats) -> bool:
    """Whether most of the points come in runs no longer than a night."""
    bounds = np.r_[0, np.flatnonzero(np.diff(time) > _SHORTEST_DAYTIME_DAYS) + 1, time.size]
    is_night = time[bounds[1:] - 1] - time[bounds[:-1]] < _LONGEST_NIGHT_DAYS
    return bool(np.diff(bounds)[is_night].sum() > time.size / 2)


def joins_nights(time: Floats, settings: ProcessingSettings) -> bool:
    """Whether one trend runs through many nights. A `gap_width` under half a day asks for one each night."""
    is_wanted = settings.join_nights and settings.normalize_method == "adaptive" and settings.gap_width >= 0.5
    return is_wanted and is_nightly(time)


def gap_days(time: Floats, settings: ProcessingSettings) -> float:
    """Returns the longest gap that a trend is carried across."""
    return max(settings.gap_width, 10.0) if joins_nights(time, settings) else settings.gap_width
