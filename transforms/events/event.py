"""An event, which is one periodic signal on one star."""

from dataclasses import dataclass

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.star_ids import StarId

Cell = int | float | str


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
        return f"{self.star.name}_{self.number}"
