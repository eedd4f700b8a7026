"""What a star's density says of a transit's duration, if the orbit may be eccentric."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.jit import Floats

# Half of the orbits are taken as circular. The rest have the beta distribution of eccentricity that Kipping
# 2013 (MNRAS 434, L51) found.
_CIRCULAR_SHARE, _BETA = 0.5, (0.867, 3.03)
# This share of transits is not of the star as it is listed, and may imply a density that is off by this much
# in the logarithm.
_WRONG_STAR_SHARE, _WRONG_STAR_SIGMA = 0.05, 2.5
# These errors are usual in the TESS Input Catalog, and stand in for those that are not given.
_USUAL_LOGG_ERROR, _USUAL_RADIUS_ERROR = 0.09, 0.05
_LOG_RATIOS = np.linspace(-8, 8, 321)


@dataclass(frozen=True)
class DensityPrior:
    """The prior on the density that a transit would imply on a circular orbit.

    Attributes:
        log_density: the logarithm of the star's listed density, with the error `error`.
        of_star: at each of `_LOG_RATIOS` to the star's density, the probability if the star is as listed.
    """

    log_density: float
    error: float
    of_star: Floats

    @classmethod
    def of(cls, star: StellarParameters) -> "DensityPrior | None":
        """Returns None if the star's density is not known."""
        if star.density_solar is None:
            return None
        logg_error = star.logg_error if star.logg_error > 0 else _USUAL_LOGG_ERROR
        radius_error = star.radius_error_solar / star.radius_solar
        error = np.hypot(np.log(10) * logg_error, radius_error if radius_error > 0 else _USUAL_RADIUS_ERROR)
        error, (shifts, shares) = max(float(error), 0.1), _eccentric_shifts()
        of_star = _normal(_LOG_RATIOS[:, None] - shifts, error) @ shares
        return cls(float(np.log(star.density_solar)), error, of_star)

    def chances(self, log_densities: Floats) -> tuple[Floats, Floats]:
        """Returns the joint probability of each density with the star being right, and being wrong."""
        ratios = log_densities - self.log_density
        right = (1 - _WRONG_STAR_SHARE) * np.interp(ratios, _LOG_RATIOS, self.of_star)
        return right, _WRONG_STAR_SHARE * _normal(ratios, _WRONG_STAR_SIGMA)

    def true_densities(self, circular: Floats, random: np.random.Generator) -> Floats:
        """Draws the star's density, given its listed one and each that a circular orbit would imply."""
        shifts, shares = _eccentric_shifts()
        ratios = np.log(circular)[:, None] - self.log_density
        below = np.cumsum(shares * _normal(ratios - shifts, self.error), axis=1)
        chosen = np.sum(below < below[:, -1:] * random.random((circular.size, 1)), axis=1)
        return np.asarray(circular * np.exp(-shifts[chosen]))


@cache
def _eccentric_shifts() -> tuple[Floats, Floats]:
    """Returns what an orbit's eccentricity may add to the density's logarithm, and the chance of each."""
    e, sine = np.meshgrid(np.linspace(0.02, 0.9, 23), np.sin(np.linspace(-1.5, 1.5, 16)))
    # A planet that passes closer to its star is likelier to transit, and moves faster.
    chance = e ** (_BETA[0] - 1) * (1 - e) ** (_BETA[1] - 1) * (1 + e * sine) / (1 - e**2)
    shifts = np.r_[0.0, 3 * np.log((1 + e * sine) / np.sqrt(1 - e**2)).ravel()]
    shares = np.r_[_CIRCULAR_SHARE, (1 - _CIRCULAR_SHARE) * chance.ravel() / chance.sum()]
    rounded, place = np.unique(shifts.round(1), return_inverse=True)
    return rounded, np.bincount(place, shares).astype(float)


def _normal(x: Floats, sigma: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (x / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi)))
