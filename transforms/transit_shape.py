"""The light curve of a limb-darkened transit on a circular orbit."""

import numpy as np

from exobeam.transforms.numerics.jit import Floats

# Quadratic coefficients of a Sun-like star in Kepler's band.
LIMB_DARKENING = (0.4, 0.26)
# The orbit's radius, in stellar radii, at a period of one day around a star of the Sun's density.
SOLAR_ORBIT_AT_ONE_DAY = 4.2083
_LONGEST_SUBEXPOSURE_DAYS = 0.003


def transit_flux(
    phase_days: Floats,
    period_days: float,
    radius_ratio: float,
    orbit_radii: float,
    impact: float,
    exposure_days: float = 0.0,
) -> Floats:
    """Relative flux at these offsets from mid-transit, averaged over the exposure."""
    import batman

    if not phase_days.size:
        return np.empty(0)
    orbit = batman.TransitParams()
    orbit.t0 = 0.0
    orbit.per = period_days
    orbit.rp = radius_ratio
    orbit.a = orbit_radii
    orbit.inc = np.degrees(np.arccos(impact / orbit_radii))
    orbit.ecc = 0.0
    orbit.w = 90.0
    orbit.limb_dark, orbit.u = "quadratic", list(LIMB_DARKENING)
    samples = min(int(exposure_days / _LONGEST_SUBEXPOSURE_DAYS) + 1, 15)
    model = batman.TransitModel(orbit, phase_days, supersample_factor=samples, exp_time=exposure_days)
    return np.asarray(model.light_curve(orbit))
