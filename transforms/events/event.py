"""One periodic signal on one star."""

from dataclasses import dataclass

from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.missions import Star

Cell = int | float | str


@dataclass(frozen=True, slots=True)
class Ephemeris:
    period_days: float
    epoch: float  # The middle of a transit, on the internal time scale.
    duration_days: float


@dataclass(frozen=True, slots=True)
class Event:
    star: Star
    number: int
    ephemeris: Ephemeris
    label: str = ""
    # The rest of its row, typed as it is stored in the example.
    columns: tuple[str, ...] = ()
    cells: tuple[Cell, ...] = ()
    stellar: StellarParameters = StellarParameters()  # noqa: RUF009 (frozen, so safe to share)

    @property
    def id(self) -> str:
        return f"{self.star.id}_{self.number}"
