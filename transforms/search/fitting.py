"""A limb-darkened transit fitted to an event's points."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats, kernel
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.transit_shape import LIMB_DARKENING, transit_flux

_TEMPLATE = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class TransitShape:
    ephemeris: Ephemeris  # Its duration runs from first to last contact.
    radius_ratio: float
    impact: float
    darkening: tuple[float, float] = LIMB_DARKENING

    @property
    def orbit_radii(self) -> float:
        """The radius of a circular orbit with this duration, in the star's radii."""
        chord = np.sqrt(max((1 + self.radius_ratio) ** 2 - self.impact**2, 1e-6))
        angle = min(np.pi * self.ephemeris.duration_days / self.ephemeris.period_days, 1.2)
        return float(np.hypot(chord / np.sin(angle), self.impact))

    def dip(self, phase_days: Floats, exposure_days: Floats) -> Floats:
        """The share of the light that is missing, averaged over each exposure."""
        half = self.ephemeris.duration_days / 2
        geometry = self.ephemeris.period_days, self.radius_ratio, self.orbit_radii, self.impact
        return _exposure_means(
            1 - transit_flux(half * _TEMPLATE, *geometry, darkening=self.darkening),
            half,
            phase_days,
            exposure_days,
        )

    def profile(self, time: Floats, exposure_days: Floats) -> Floats:
        """The dip at these times, scaled to 1 at mid-transit."""
        event = self.ephemeris
        dips = self.dip(fold(time, event.period_days, event.epoch), exposure_days)
        return dips / max(float(self.dip(np.zeros(1), np.zeros(1))[0]), 1e-300)


@kernel
def _exposure_means(template: Floats, half: float, phase: Floats, exposure: Floats) -> Floats:
    """`template` runs from mid-transit to last contact. Its integral gives the mean over any exposure."""
    integral, step = np.zeros(template.size + 1), half / (template.size - 1)
    for j in range(1, template.size):
        integral[j] = integral[j - 1] + (template[j - 1] + template[j]) * step / 2
    integral[-1] = integral[-2]
    means = np.zeros(phase.size)
    for i in range(phase.size):
        width = max(exposure[i], step)
        if abs(phase[i]) < half + width / 2:
            for side in (-1.0, 1.0):
                end = phase[i] + side * width / 2
                place = min(abs(end), half) / step
                j = int(place)
                means[i] += (
                    side
                    * np.sign(end)
                    * (integral[j] + (place - j) * (integral[j + 1] - integral[j]))
                    / width
                )
    return means


def fit_shape(curve: Dips, exposure_days: Floats, box: Ephemeris, depth: float) -> TransitShape:
    """Least squares over period, epoch, duration, impact and depth, starting from a box."""
    from scipy.optimize import least_squares

    phase = fold(curve.time, box.period_days, box.epoch)
    near = np.abs(phase) < np.minimum(1.5 * box.duration_days + exposure_days, box.period_days / 2)
    time, dip, root, exposure = (
        curve.time[near],
        curve.dip[near],
        np.sqrt(curve.weight[near]),
        exposure_days[near],
    )
    ratio = float(np.clip(np.sqrt(max(depth, 0.0)), 0.005, 0.5))
    # In durations, and about the middle of the data, the parameters are of like size and independent.
    centres = time - phase[near]
    epoch = float(centres[centres.size // 2])
    baseline = max(float(np.ptp(centres)), box.period_days)

    def shape_at(x: Floats) -> TransitShape:
        shift, drift, stretch, impact = x.tolist()
        period = box.period_days * (1 + drift * box.duration_days / baseline)
        duration = min(stretch * box.duration_days, 0.38 * period)
        return TransitShape(Ephemeris(period, epoch + shift * box.duration_days, duration), ratio, impact)

    def residuals(x: Floats) -> Floats:
        event = (shape := shape_at(x)).ephemeris
        model = root * shape.dip(fold(time, event.period_days, event.epoch), exposure)
        return root * dip - model * (model @ (root * dip)) / max(float(model @ model), 1e-300)

    bounds = [-0.5, -1.0, 0.5, 0.0], [0.5, 1.0, 2.5, 1.0]
    start = np.array([0.0, 0.0, 1.15, 0.5])

    def jacobian(x: Floats) -> Floats:
        here = residuals(x)
        return np.transpose([(residuals(x + 2e-3 * step) - here) / 2e-3 for step in np.eye(4)])

    scale = max(float(residuals(start) @ residuals(start)), 1.0)
    return shape_at(
        least_squares(residuals, start, jacobian, bounds, max_nfev=8, ftol=0.2 / scale, xtol=3e-3).x
    )
