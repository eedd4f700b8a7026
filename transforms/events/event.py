"""One periodic signal on one star."""

import math
from dataclasses import dataclass

from exobeam.errors import InputError
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.star_ids import StarId

Cell = int | float | str
# From under the closest binary's 5 minutes to over the KOI table's longest fit, 130,000 days.
SHORTEST_PERIOD_DAYS, LONGEST_PERIOD_DAYS = 0.002, 200_000.0
SHORTEST_DURATION_DAYS = 1 / 86400


@dataclass(frozen=True, slots=True)
class Ephemeris:
    period_days: float
    epoch: float  # The middle of a transit, on the internal time scale.
    duration_days: float

    @classmethod
    def checked(cls, period_days: float, epoch: float, duration_hours: float) -> "Ephemeris":
        """From numbers that a user typed."""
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
    star: StarId
    number: int
    ephemeris: Ephemeris
    label: str = ""
    # The rest of its row, typed as it is stored in the example.
    columns: tuple[str, ...] = ()
    cells: tuple[Cell, ...] = ()
    stellar: StellarParameters = StellarParameters()  # noqa: RUF009 (frozen, so safe to share)
    is_positive: bool = False  # Whether its label is in the positive class.

    @property
    def id(self) -> str:
        return f"{self.star.id}_{self.number}"
