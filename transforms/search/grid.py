"""The trial periods and durations, which follow from the star's density and the length of the data."""

from dataclasses import dataclass

import numpy as np

from exobeam.configs.search import SearchSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.transit_shape import central_duration_days

_LONGEST_SHARE_OF_ORBIT = 0.2


@dataclass(frozen=True)
class Density:
    """A star's likely mean density and the lowest that is plausible, both in solar densities."""

    likely: float
    lowest: float

    @classmethod
    def of(cls, stellar: StellarParameters, settings: SearchSettings) -> "Density":
        """Takes the density from the settings, or else from the star's parameters, or else a wide range."""
        if settings.stellar_density:
            return cls(settings.stellar_density, settings.stellar_density / 2)
        if (density := stellar.density_solar) is None:
            return cls(2.0, 0.15)
        # Catalogues take many subgiants for dwarfs, and some dwarfs for giants.
        return cls(max(density, 0.5), density / 4)

    def usual_duration_days(self, period_days: float) -> float:
        """Returns the duration of a central transit at the likely density, at most a fifth of the orbit."""
        return min(central_duration_days(period_days, self.likely), _LONGEST_SHARE_OF_ORBIT * period_days)

    def durations_days(self, period_days: float) -> tuple[float, float]:
        """Returns the range of durations, from a grazing transit to a central one at the lowest density."""
        longest = 1.2 * central_duration_days(period_days, self.lowest)
        shortest = central_duration_days(period_days, self.likely) / 3
        return shortest, max(min(longest, _LONGEST_SHARE_OF_ORBIT * period_days), shortest)


def fewest_transits(observed_days: float, settings: SearchSettings) -> int:
    return settings.min_transits or (3 if observed_days >= 200 else 2)


def _longest_period(observed_days: float, settings: SearchSettings) -> float:
    return min(settings.max_period_days, observed_days / (fewest_transits(observed_days, settings) - 1))


def period_grid(span_days: float, observed_days: float, density: Density, settings: SearchSettings) -> Floats:
    """Returns the trial periods in increasing order.

    The fraction of the orbit that a transit takes goes as frequency^(2/3), so even steps in the cube root of
    frequency resolve all periods equally well (Ofir 2014). Those steps set the size of every kind of grid.
    """
    shortest = settings.min_period_days
    longest = _longest_period(observed_days, settings)
    if longest <= shortest:
        raise LightCurveError(
            f"{observed_days:.2f} days of data are too few for a period of {shortest:g} days"
        )
    frequency_roots = np.array([shortest, longest]) ** (-1 / 3)
    step = central_duration_days(1.0, density.likely) / (3 * span_days * settings.oversampling)
    count = settings.num_periods or int((frequency_roots[0] - frequency_roots[1]) / step) + 2
    if settings.grid == "log":
        return np.geomspace(shortest, longest, count)
    exponent = {"cube_root": -1 / 3, "frequency": -1.0, "period": 1.0}[settings.grid]
    return np.linspace(shortest**exponent, longest**exponent, count) ** (1 / exponent)
