"""Fits a limb-darkened transit to an event's points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats, kernel
from exobeam.transforms.transit_shape import LIMB_DARKENING, transit_flux

# Where the model is computed, from mid-transit (0) to last contact (1).
_TEMPLATE_PHASES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class TransitShape:
    """A limb-darkened transit model. The duration of its `ephemeris` runs from first to last contact."""

    ephemeris: Ephemeris
    radius_ratio: float
    impact: float
    darkening: tuple[float, float] = LIMB_DARKENING

    @property
    def orbit_radii(self) -> float:
        """The radius of a circular orbit with this duration, in stellar radii."""
        chord = np.sqrt(max((1 + self.radius_ratio) ** 2 - self.impact**2, 1e-6))
        angle = min(np.pi * self.ephemeris.duration_days / self.ephemeris.period_days, 1.2)
        return float(np.hypot(chord / np.sin(angle), self.impact))

    @cached_property
    def _template(self) -> Floats:
        event = self.ephemeris
        geometry = event.period_days, self.radius_ratio, self.orbit_radii, self.impact
        return 1 - transit_flux(
            event.duration_days / 2 * _TEMPLATE_PHASES, *geometry, darkening=self.darkening
        )

    def dip(self, phase_days: Floats, exposure_days: Floats) -> Floats:
        """Returns the fraction of the light missing at these times from mid-transit, averaged by exposure."""
        return _exposure_means(self._template, self.ephemeris.duration_days / 2, phase_days, exposure_days)

    @property
    def depth(self) -> float:
        """The fraction of the light that is missing at mid-transit."""
        return float(self.dip(np.zeros(1), np.zeros(1))[0])

    def profile(self, time: Floats, exposure_days: Floats) -> Floats:
        """Returns the dip at these times, scaled to 1 at mid-transit."""
        event = self.ephemeris
        dips = self.dip(fold(time, event.period_days, event.epoch), exposure_days)
        return dips / max(self.depth, 1e-300)


@kernel
def _exposure_means(template: Floats, half_duration: float, phase: Floats, exposure: Floats) -> Floats:
    """Averages a symmetric transit over each exposure, as the difference of its integral at the two ends.

    `template` holds the dip in even steps from mid-transit to last contact.
    """
    integral, step = np.zeros(template.size + 1), half_duration / (template.size - 1)
    for j in range(1, template.size):
        integral[j] = integral[j - 1] + (template[j - 1] + template[j]) * step / 2
    integral[-1] = integral[-2]
    means = np.zeros(phase.size)
    for i in range(phase.size):
        width = max(exposure[i], step)
        if abs(phase[i]) < half_duration + width / 2:
            for side in (-1.0, 1.0):
                end = phase[i] + side * width / 2
                position = min(abs(end), half_duration) / step
                j = int(position)
                means[i] += (
                    side
                    * np.sign(end)
                    * (integral[j] + (position - j) * (integral[j + 1] - integral[j]))
                    / width
                )
    return means


def fit_shape(curve: Dips, exposure_days: Floats, box: Ephemeris, depth: float) -> TransitShape:
    """Fits a transit's period, epoch, duration and impact parameter by least squares, starting from a box.

    The model's depth is solved for at each step. Its radius ratio stays at what `depth` implies.
    """
    from scipy.optimize import least_squares

    phase = fold(curve.time, box.period_days, box.epoch)
    near = np.abs(phase) < np.minimum(1.5 * box.duration_days + exposure_days, box.period_days / 2)
    time, exposure = curve.time[near], exposure_days[near]
    root_weight = np.sqrt(curve.weight[near])
    weighted_dip = root_weight * curve.dip[near]
    radius_ratio = float(np.clip(np.sqrt(max(depth, 0.0)), 0.005, 0.5))
    # The parameters are in units of the box's duration, and the epoch is in the middle of the data. That
    # makes them similar in size and independent of each other.
    transit_times = time - phase[near]
    epoch = float(transit_times[transit_times.size // 2])
    baseline = max(float(np.ptp(transit_times)), box.period_days)

    def shape_at(parameters: Floats) -> TransitShape:
        epoch_shift, period_drift, duration_factor, impact = parameters.tolist()
        period = box.period_days * (1 + period_drift * box.duration_days / baseline)
        duration = min(duration_factor * box.duration_days, 0.38 * period)
        event = Ephemeris(period, epoch + epoch_shift * box.duration_days, duration)
        return TransitShape(event, radius_ratio, impact)

    def residuals(parameters: Floats) -> Floats:
        shape = shape_at(parameters)
        event = shape.ephemeris
        model = root_weight * shape.dip(fold(time, event.period_days, event.epoch), exposure)
        return weighted_dip - model * (model @ weighted_dip) / max(float(model @ model), 1e-300)

    def jacobian(parameters: Floats) -> Floats:
        current = residuals(parameters)
        return np.transpose([(residuals(parameters + 2e-3 * step) - current) / 2e-3 for step in np.eye(4)])

    bounds = [-0.5, -1.0, 0.5, 0.0], [0.5, 1.0, 2.5, 1.0]
    start = np.array([0.0, 0.0, 1.15, 0.5])
    chi_squared = max(float(residuals(start) @ residuals(start)), 1.0)
    solution = least_squares(
        residuals, start, jacobian, bounds, max_nfev=8, ftol=0.2 / chi_squared, xtol=3e-3
    )
    return shape_at(solution.x)
