"""The light curve of a limb-darkened transit on a circular orbit."""

import numpy as np
from exoplanet_core import quad_limbdark_light_curve

from exobeam.transforms.numerics.jit import Floats

# The quadratic limb-darkening coefficients of a Sun-like star in Kepler's band.
LIMB_DARKENING = (0.4, 0.26)
# The orbit's radius, in stellar radii, at a period of one day around a star of the Sun's density.
SOLAR_ORBIT_AT_ONE_DAY = 4.2083
EARTH_RADII_PER_SOLAR = 109.08
_LONGEST_SUBEXPOSURE_DAYS = 0.0015


def transit_flux(
    phase_days: Floats,
    period_days: float,
    radius_ratio: float,
    orbit_radii: float,
    impact: float,
    exposure_days: float = 0.0,
    darkening: tuple[float, float] = LIMB_DARKENING,
) -> Floats:
    """Returns the relative flux of a transit, averaged over the exposure.

    Args:
        phase_days: the times from mid-transit.
        period_days: the orbital period.
        radius_ratio: the planet's radius over the star's.
        orbit_radii: the orbit's radius, in stellar radii.
        impact: the impact parameter, in stellar radii.
        exposure_days: the length of one exposure; 0 gives the instantaneous flux.
        darkening: the two quadratic limb-darkening coefficients.
    """
    samples = min(int(exposure_days / _LONGEST_SUBEXPOSURE_DAYS) + 1, 15)
    offsets = exposure_days * ((np.arange(samples) + 0.5) / samples - 0.5)
    angle = 2 * np.pi * (phase_days[:, None] + offsets) / period_days
    separation = np.hypot(orbit_radii * np.sin(angle), impact * np.cos(angle))
    dip = quad_limbdark_light_curve(*darkening, separation, radius_ratio)
    # On the far side of its orbit the planet is behind the star, and hides nothing.
    return np.asarray(1 + np.where(np.cos(angle) > 0, dip, 0.0).mean(axis=1))


def circular_density(period_days: float, duration_days: Floats, ratio: Floats, impact: Floats) -> Floats:
    """Returns the star's density, in solar units, that a transit implies if its orbit is circular."""
    chord = np.sqrt(np.maximum((1 + ratio) ** 2 - impact**2, 1e-6))
    orbit_radii = np.hypot(chord / np.sin(np.minimum(np.pi * duration_days / period_days, 1.2)), impact)
    return np.asarray((orbit_radii / SOLAR_ORBIT_AT_ONE_DAY) ** 3 / period_days**2)


def central_duration_days(period_days: float, density: float) -> float:
    """Returns the duration of a central transit on a circular orbit. `density` is in solar densities."""
    return float(period_days / np.pi / (SOLAR_ORBIT_AT_ONE_DAY * (density * period_days**2) ** (1 / 3)))
