"""An event, which is one periodic signal on one star, and its ephemeris."""

import math
from dataclasses import dataclass

from exobeam.errors import InputError
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.star_ids import StarId

Cell = int | float | str
# The range covers the shortest binary period known (5 minutes) and the KOI table's longest (130,000 days).
SHORTEST_PERIOD_DAYS, LONGEST_PERIOD_DAYS = 0.002, 200_000.0
SHORTEST_DURATION_DAYS = 1 / 86400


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


@dataclass(frozen=True, slots=True)
class Event:
    """One periodic signal on one star, such as a TCE, a KOI or a TOI: one row of an event table.

    Attributes:
        star: the star's mission and id.
        number: which of the star's events this is, such as 1 for KOI 752.01.
        ephemeris: its period, epoch and duration.
        label: its label, such as PC; empty if it has none.
        columns: the names under which the rest of its row is stored in its example.
        cells: the value of each of `columns`, as the int, float or text that is stored.
        stellar: the star's parameters, as far as the row gives them.
        is_positive: whether its label is in the positive class.
    """

    star: StarId
    number: int
    ephemeris: Ephemeris
    label: str = ""
    columns: tuple[str, ...] = ()
    cells: tuple[Cell, ...] = ()
    stellar: StellarParameters = StellarParameters()  # noqa: RUF009 (frozen, so safe to share)
    is_positive: bool = False

    @property
    def id(self) -> str:
        """The star's id and the event's number, as in `757450_1`."""
        return f"{self.star.id}_{self.number}"
