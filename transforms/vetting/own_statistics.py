"""The statistics that only vetting uses. Unlike those in `measure`, no stored model depends on them."""

import numpy as np

from exobeam.transforms.detrending.nights import is_nightly
from exobeam.transforms.measure import statistics
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, central_duration_days

# Few stars in a survey are heavier than this, in solar masses.
_HEAVIEST_HOST = 1.5


def near_gaps(evidence: Evidence) -> float | None:
    """From the ground every transit is near dawn or dusk, so the test is not made."""
    return None if is_nightly(evidence.time) else statistics.near_gaps(evidence)


def odd_even_depth(evidence: Evidence) -> float | None:
    """Allows more for spots and detrending if the transits are too few to show their own scatter."""
    count = max(int(evidence.transits.covered.sum()), 1)
    return statistics.odd_even_depth(evidence, natural_scatter=max(0.3 / count, 0.02))


def radius_earth(evidence: Evidence) -> float | None:
    """Returns the companion's radius in Earth radii: less its error, or else as the transit implies it."""
    if evidence.fit is None:
        return None
    fitted, star_radius = evidence.fit.parameters, evidence.stellar.radius_solar
    ratio, density = fitted.radius_ratio or 0.0, fitted.transit_density_solar or 1.0
    least_ratio = ratio - (fitted.radius_ratio_error or 0.0)
    if star_radius > 0:
        return least_ratio * star_radius * EARTH_RADII_PER_SOLAR
    # A dwarf's mass goes as its radius. A less dense star has swollen rather than grown heavier.
    implied_radius = min(density**-0.5, float(np.cbrt(_HEAVIEST_HOST / density)))
    # No planet is half as large as even a small star, whatever an eccentric orbit does to the density.
    return max(ratio * implied_radius, least_ratio * 0.5) * EARTH_RADII_PER_SOLAR


def duration(evidence: Evidence) -> float | None:
    """Returns the duration less its error, divided by that of a central transit of this star."""
    if evidence.fit is None or (density := evidence.stellar.density_solar) is None:
        return None
    fitted = evidence.fit.parameters
    central = central_duration_days(fitted.period_days, density) * (1 + min(fitted.radius_ratio or 0.0, 0.2))
    return (fitted.duration_hours - (fitted.duration_error_hours or 0.0)) / 24 / central
