"""When a signal's transits happen, and how two signals are related."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from exobeam.errors import InputError

# The range covers the shortest binary period known (5 minutes) and the KOI table's longest (130,000 days).
SHORTEST_PERIOD_DAYS, LONGEST_PERIOD_DAYS = 0.002, 200_000.0
SHORTEST_DURATION_DAYS = 1 / 86400
# The period that stands for "no period": it is so long that the event never comes again.
NEVER_AGAIN_DAYS = 1e4


@dataclass(frozen=True, slots=True)
class Ephemeris:
    """When a periodic signal's transits happen, and how long they last.

    Attributes:
        period_days: the time from one transit to the next, in days.
        epoch: the middle of one transit, on the light curve's time scale. In a pipeline that is days since
            BJD 2454833, whatever the mission.
        duration_days: the length of a transit, in days.
    """

    period_days: float
    epoch: float
    duration_days: float

    @classmethod
    def checked(cls, period_days: float, epoch: float, duration_hours: float) -> "Ephemeris":
        """Returns an ephemeris made from a user's numbers, after checking them.

        Args:
            period_days: the period, in days.
            epoch: the middle of one transit, in days. It is kept as it is, without conversion.
            duration_hours: the length of a transit, in hours.

        Raises:
            InputError: if the period is outside 0.002 to 200,000 days, the duration is not positive and
                shorter than the period, or the epoch is not finite.
        """
        if not (0 < duration_hours / 24 < period_days < math.inf and math.isfinite(epoch)):
            raise InputError(
                "expected a duration that is positive and shorter than the period, and a finite epoch; "
                f"got {duration_hours} hours, {period_days} days and {epoch}"
            )
        if not SHORTEST_PERIOD_DAYS <= period_days <= LONGEST_PERIOD_DAYS:
            raise InputError(
                f"expected a period from {SHORTEST_PERIOD_DAYS} to {LONGEST_PERIOD_DAYS:,.0f} days, "
                f"got {period_days:g}"
            )
        return cls(float(period_days), float(epoch), duration_hours / 24)


class Timing(Protocol):
    """An `Ephemeris`, or the periods and epochs of many as two arrays."""

    @property
    def period_days(self) -> Any: ...
    @property
    def epoch(self) -> Any: ...


@dataclass(frozen=True)
class Relation:
    """How two signals' periods and transits line up. The fields are arrays if the signals were.

    Attributes:
        holds: whether the periods stand in `ratio`, to within the caller's tolerance.
        ratio: the first period divided by the second, as a simple number such as 1, 3 or 1/2.
        multiple: `ratio` or its inverse, whichever is at least 1.
        mismatch: the fraction by which the periods miss that ratio.
        offset_days: the least time between a transit of one signal and the other's epoch, folded at the
            shorter period. It is NaN for bare periods.
    """

    holds: Any
    ratio: Any
    multiple: Any
    mismatch: Any
    offset_days: Any


def relate(
    first: Timing | float,
    second: Timing | float,
    *,
    tolerance: float = 0.0,
    slip: float = 0.0,
    highest_multiple: float = 1,
    ratio: float | None = None,
) -> Relation:
    """Says whether two signals have the same period, or one is a harmonic of the other.

    Args:
        first: an ephemeris, or only its period in days.
        second: likewise.
        tolerance: the fraction by which the periods may miss their ratio.
        slip: instead, the fraction of the shorter period by which the transits may slip out of step in
            each of the longer orbits. Unlike `tolerance`, it grows stricter for higher harmonics.
        highest_multiple: the longer period may be up to this many times the shorter.
        ratio: try only this value of the first period divided by the second, such as 3/2.
    """
    (period, epoch), (other_period, other_epoch) = (
        (signal, np.nan) if isinstance(signal, float | int) else (signal.period_days, signal.epoch)
        for signal in (first, second)
    )
    shorter = np.minimum(period, other_period)
    if ratio is None:
        longer_over_shorter = np.maximum(period, other_period) / shorter
        multiple = np.rint(longer_over_shorter)
        mismatch = np.abs(longer_over_shorter / multiple - 1)
        simple_ratio = np.where(period >= other_period, multiple, 1 / multiple)[()]
    else:
        multiple = highest_multiple = max(ratio, 1 / ratio)
        mismatch, simple_ratio = np.abs(period / other_period / ratio - 1), ratio
    holds = (multiple <= highest_multiple) & (mismatch < tolerance + slip / multiple)
    orbits_apart = (epoch - other_epoch) / shorter
    return Relation(
        holds, simple_ratio, multiple, mismatch, shorter * np.abs(orbits_apart - np.rint(orbits_apart))
    )
