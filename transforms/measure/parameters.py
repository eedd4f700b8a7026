"""The fit of an event's transit that vetting and models read. It knows nothing of the star's density."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from exoplanet_core import quad_limbdark_light_curve

from exobeam.configs.missions import MISSIONS
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.transit_shape import SOLAR_ORBIT_AT_ONE_DAY

# The trial shapes are planets that lie wholly on the star, at these impact parameters, and then grazing
# bodies that are these many times as large as the last of those planets.
_IMPACTS = np.array([0.08, 0.24, 0.38, 0.5, 0.6, 0.68, 0.75, 0.81, 0.86, 0.9, 0.93, 0.96, 0.98])
_GRAZING_SIZES = np.array([1.15, 1.4, 1.8, 2.5, 4.0, 7.0, 15.0, 40.0])
_BINS_PER_DURATION = 50


@dataclass(frozen=True)
class Parameters:
    """An event's fitted transit parameters, and what they imply for the planet.

    Errors are one sigma. A value that cannot be known is None. An event that is too weak to be fitted keeps
    the period, epoch and duration that it came with, and has at most a depth besides.

    Attributes:
        period_days: the orbital period, in days.
        epoch: the time of a mid-transit in the middle of the data, where its error does not depend on the
            period's. From `vet_event` it is in the light curve's own time system, and in a pipeline it is in
            days since BJD 2454833.
        duration_hours: the time from first to last contact, in hours.
        depth_ppm: the depth at mid-transit, in parts per million.
        period_error_days: the period's error, in days. It is None if fewer than two transits have data.
        epoch_error_days: the epoch's error, in days.
        duration_error_hours: the duration's error, in hours.
        depth_error_ppm: the depth's error, in parts per million.
        impact: the impact parameter, in stellar radii.
        impact_error: the impact parameter's error, in stellar radii.
        radius_ratio: the planet's radius divided by the star's.
        radius_ratio_error: the radius ratio's error.
        radius_earth: the planet's radius, in Earth radii. It needs the star's radius.
        radius_error_earth: the radius's error, in Earth radii. It includes that of the star's radius, if that
            is known.
        insolation_earth: the flux that the planet receives, in units of the Earth's. It needs the star's
            radius and temperature.
        equilibrium_temperature_k: the planet's temperature in kelvin, for an albedo of 0.3 and heat that is
            spread over the whole planet. It needs the star's radius and temperature.
        transit_density_solar: the star's mean density that the transit implies if the orbit is circular, in
            solar densities.
        transit_density_error_solar: that density's error, in solar densities.
        insolation_error_earth: the insolation's error, from those of the star's parameters that are known.
        equilibrium_temperature_error_k: the temperature's error, in the same way.
        fit: `stellar_density` if the star's density was a prior. It is `transit_alone` if that is unknown, or
            if the transit disagrees with it.
        ttv_sigma: the significance of the transits' timing variations. It needs three timed transits.
    """

    period_days: float
    epoch: float
    duration_hours: float
    depth_ppm: float | None = None
    period_error_days: float | None = None
    epoch_error_days: float | None = None
    duration_error_hours: float | None = None
    depth_error_ppm: float | None = None
    impact: float | None = None
    impact_error: float | None = None
    radius_ratio: float | None = None
    radius_ratio_error: float | None = None
    radius_earth: float | None = None
    radius_error_earth: float | None = None
    insolation_earth: float | None = None
    equilibrium_temperature_k: float | None = None
    transit_density_solar: float | None = None
    transit_density_error_solar: float | None = None
    insolation_error_earth: float | None = None
    equilibrium_temperature_error_k: float | None = None
    fit: str = ""
    ttv_sigma: float | None = None


class Fold(NamedTuple):
    """Narrow bins around a folded transit. The phase and the exposure are in days."""

    phase: Floats
    dip: Floats
    weight: Floats
    exposure: Floats


@dataclass(frozen=True)
class TransitFit:
    """The result of fitting a family of transit shapes to one event.

    Attributes:
        parameters: the weighted averages over the family.
        shape: the likeliest single shape.
        v_shape_sigma: by how many sigma a large grazing body fits better than any planet does.
    """

    parameters: Parameters
    shape: TransitShape
    v_shape_sigma: float


def limb_darkening(stellar: StellarParameters, mission: str) -> tuple[float, float]:
    """Estimates rough quadratic limb-darkening coefficients from the star's temperature."""
    teff = stellar.teff_k if stellar.teff_k > 0 else 5500.0
    first = float(np.interp(teff, [3200, 4000, 4600, 5800, 7000], [0.36, 0.45, 0.62, 0.40, 0.29]))
    second = float(np.interp(teff, [3200, 4000, 4600, 5800, 7000], [0.36, 0.28, 0.11, 0.26, 0.31]))
    return MISSIONS[mission].limb_darkening_scale * first, second


def fit_parameters(
    measured: MeasuredEvent, exposure_days: Floats, stellar: StellarParameters, mission: str
) -> TransitFit:
    """Fits a family of transit shapes, and averages their parameters by each shape's posterior probability.

    One fit would not do, because impact parameter, radius and duration trade off against each other. The
    points' weights already allow for red noise. The errors grow further if the transits disagree.
    """
    assert measured.shape
    event, transits = measured.ephemeris, measured.transits
    phase, dip, weight, exposure = binned_fold(transits.curve, event, exposure_days)
    trial_depth = float(np.clip(transits.depth, 1e-7, 0.9))
    shapes, priors = _trial_shapes(measured.shape.ephemeris, trial_depth, limb_darkening(stellar, mission))
    fits = [_fit_duration(shape, phase, dip, weight, exposure) for shape in shapes]
    chi_squared = np.array([fit.chi_squared for fit in fits])
    misfit = max(chi_squared.min() / max(phase.size - 3, 1), 1.0)  # The best reduced chi-squared, at least 1.
    posterior = priors * np.exp(-(chi_squared - chi_squared.min()) / misfit / 2)
    posterior /= posterior.sum()

    def average(values: list[float], errors: Floats | float) -> tuple[float, float]:
        """Returns the posterior mean, and an error that joins each shape's own with their spread."""
        mean = float(posterior @ values)
        return mean, float(np.sqrt(posterior @ ((np.array(values) - mean) ** 2 + np.square(errors))))

    duration_errors = np.sqrt(misfit) * np.array([fit.duration_error for fit in fits])
    duration, duration_error = average([fit.shape.ephemeris.duration_days for fit in fits], duration_errors)

    relative_error = relative_depth_error(measured, misfit)
    depth, depth_error = average([fit.depth for fit in fits], relative_error * transits.depth)

    impacts = np.array([fit.shape.impact for fit in fits])
    # Each shape stands for all the impact parameters that are nearer to it than to the next shape.
    if impacts.size > 1:
        impact_errors = np.maximum(0.35 * np.abs(np.gradient(impacts)), 0.01)
    else:
        impact_errors = np.full(1, 0.3)
    impact, impact_error = average(impacts.tolist(), impact_errors)

    # The radius ratio and the density have long tails, so they are averaged in the logarithm.
    log_ratios = [np.log(fit.shape.radius_ratio) for fit in fits]
    log_ratio, log_ratio_error = average(log_ratios, np.hypot(relative_error / 2, 0.01))
    log_densities = [
        np.log((fit.shape.orbit_radii / SOLAR_ORBIT_AT_ONE_DAY) ** 3 / event.period_days**2) for fit in fits
    ]
    # The density goes as the cube of the transit's chord over its duration.
    squared_chords = np.maximum(
        np.array([(1 + fit.shape.radius_ratio) ** 2 for fit in fits]) - impacts**2, 0.05
    )
    log_density_errors = 3 * np.hypot(duration_errors / duration, impacts * impact_errors / squared_chords)
    log_density, log_density_error = average(log_densities, log_density_errors)

    best_shape = fits[int(np.argmax(posterior))].shape
    epoch, epoch_error, period_error = _epoch_and_timing_errors(measured, best_shape, exposure_days)
    parameters = Parameters(
        period_days=event.period_days,
        period_error_days=period_error,
        epoch=epoch,
        epoch_error_days=epoch_error,
        duration_hours=24 * duration,
        duration_error_hours=24 * duration_error,
        depth_ppm=1e6 * depth,
        depth_error_ppm=1e6 * depth_error,
        impact=impact,
        impact_error=impact_error,
        radius_ratio=float(np.exp(log_ratio)),
        radius_ratio_error=float(np.exp(log_ratio) * log_ratio_error),
        transit_density_solar=float(np.exp(log_density)),
        transit_density_error_solar=float(np.exp(log_density) * log_density_error),
    )
    # A giant planet that grazes a small star reaches about this far. The most central shape always counts.
    could_be_planet = np.array([shape.radius_ratio + shape.impact < 1.15 for shape in shapes])
    could_be_planet[0] = True
    v_shape_sigma = float(np.sqrt((chi_squared[could_be_planet].min() - chi_squared.min()) / misfit))
    return TransitFit(parameters, best_shape, v_shape_sigma)


def relative_depth_error(measured: MeasuredEvent, misfit: float, for_shape: float = 1.15) -> float:
    """Returns the depth's error over the depth, which grows with `misfit` or if the transits disagree.

    `for_shape` is the allowance for what a fit leaves out, such as the limb darkening.
    """
    transits = measured.transits
    depth_chi_squared = float(transits.weight @ (transits.depths - transits.depth) ** 2)
    depth_misfit = max(depth_chi_squared / max(transits.middle.size - 1, 1), 1.0)
    return float(for_shape * (np.sqrt(max(depth_misfit, misfit)) / max(measured.snr, 1.0)))


def orbit_radii(parameters: Parameters, stellar: StellarParameters) -> float:
    """Returns the orbit's radius in stellar radii, from the star's density or else from the transit's."""
    density = stellar.density_solar or parameters.transit_density_solar or 1.0
    return float(SOLAR_ORBIT_AT_ONE_DAY * (density * parameters.period_days**2) ** (1 / 3))


def binned_fold(curve: Dips, event: Ephemeris, exposure_days: Floats) -> Fold:
    """Folds the curve, and bins it around the transit.

    Points of different exposure times go into different bins, since they smear the transit differently.
    """
    phase = fold(curve.time, event.period_days, event.epoch)
    near = np.abs(phase) < np.minimum(event.duration_days + exposure_days, event.period_days / 2)
    phase_bins = np.rint(phase[near] * _BINS_PER_DURATION / event.duration_days)
    exposure_bins = np.rint(4 * np.log(exposure_days[near]))
    _, bin_of_point = np.unique(1000 * phase_bins + exposure_bins, return_inverse=True)
    weight = curve.weight[near]
    bin_weights = np.bincount(bin_of_point, weight).astype(np.float64)

    def bin_means(values: Floats) -> Floats:
        return np.asarray(np.bincount(bin_of_point, weight * values[near]) / bin_weights)

    return Fold(bin_means(phase), bin_means(curve.dip), bin_weights, bin_means(exposure_days))


def _trial_shapes(
    event: Ephemeris, depth: float, darkening: tuple[float, float]
) -> tuple[list[TransitShape], Floats]:
    """Returns transits of this depth, from central to grazing, and the prior probability of each.

    The prior is uniform in impact parameter, and falls for large grazing bodies.
    """

    def depths_at(impacts: Floats, radius_ratio: float) -> Floats:
        return -quad_limbdark_light_curve(*darkening, impacts, radius_ratio)

    shapes: list[TransitShape] = []
    ratio = float(np.sqrt(depth))
    for impact in _IMPACTS:
        # A few iterations find the radius that gives this depth at this impact parameter.
        for _ in range(4):
            trial_depth = max(depths_at(np.array([impact]), ratio)[0], 1e-30)
            ratio = min(ratio * float(np.sqrt(depth / trial_depth)), 1.0)
        if shapes and impact + ratio > 1:
            break
        shapes.append(TransitShape(event, ratio, float(impact), darkening))

    last_planet_ratio = shapes[-1].radius_ratio
    grazing_ratios = last_planet_ratio * _GRAZING_SIZES
    for ratio in grazing_ratios[grazing_ratios < 1.3]:
        impacts = ratio + 1 - np.geomspace(1e-6, ratio + 1, 80)
        grazing_impact = float(np.interp(depth, depths_at(impacts, ratio), impacts))
        shapes.append(TransitShape(event, float(ratio), grazing_impact, darkening))

    ratios = np.array([shape.radius_ratio for shape in shapes])
    impact_widths = np.abs(np.gradient([shape.impact for shape in shapes])) if len(shapes) > 1 else np.ones(1)
    return shapes, np.maximum(impact_widths, 1e-3) * np.minimum(last_planet_ratio / ratios, 1.0) ** 2


@dataclass(frozen=True)
class _DurationFit:
    shape: TransitShape
    depth: float
    duration_error: float
    chi_squared: float


def _fit_duration(
    shape: TransitShape, phase: Floats, dip: Floats, weight: Floats, exposure: Floats
) -> _DurationFit:
    """Fits one shape's duration by Gauss-Newton iteration, and solves for its depth at each step."""
    event = shape.ephemeris
    root_weight = np.sqrt(weight)
    data = root_weight * dip

    def with_duration(duration: float) -> TransitShape:
        return replace(shape, ephemeris=replace(event, duration_days=duration))

    def model_at(duration: float) -> Floats:
        return root_weight * with_duration(duration).dip(phase, exposure)

    # Ingress takes longer the more the body grazes, so the duration may have to stretch far from its start.
    duration, relative_step = event.duration_days, 0.0
    for _ in range(6):
        duration = min(duration * (1 + relative_step), 0.38 * event.period_days)
        model = model_at(duration)
        norm = max(float(model @ model), 1e-300)
        depth_scale = float(model @ data) / norm
        residuals = data - depth_scale * model
        # This is the derivative by the log of the duration, less the part that the depth can absorb.
        slope = depth_scale * (model_at(1.02 * duration) - model_at(0.98 * duration)) / 0.04
        slope -= model * (model @ slope) / norm
        curvature = max(float(slope @ slope), 4.0)
        relative_step = float(np.clip(slope @ residuals / curvature, -0.25, 0.25))
        if relative_step**2 * curvature < 0.02:
            break
    fitted = with_duration(duration)
    depth = depth_scale * fitted.depth
    # The depth goes as the square of the radius only for a body that lies wholly on the star.
    if shape.impact + shape.radius_ratio < 1:
        radius_scale = float(np.sqrt(np.clip(depth_scale, 0.25, 4)))
        fitted = replace(fitted, radius_ratio=shape.radius_ratio * radius_scale)
    return _DurationFit(fitted, depth, float(duration / np.sqrt(curvature)), float(np.sum(residuals**2)))


def transit_delays(
    measured: MeasuredEvent, shape: TransitShape, exposure_days: Floats
) -> tuple[Floats, Floats, Floats]:
    """Times each transit by a linearised fit of the shape.

    Returns:
        Each timed transit's orbit number, its delay in days, and that delay's inverse variance. The delays
        are in addition to any that `measured.times` holds.
    """
    event, curve = measured.ephemeris, measured.transits.curve
    phase = fold(curve.time, event.period_days, event.epoch)
    near = np.abs(phase) < event.duration_days + exposure_days
    phase, exposure = phase[near], exposure_days[near]
    dip, weight = curve.dip[near], curve.weight[near]
    # A weak transit's sharp edges cannot be located, so the slope is taken over the likely timing error.
    step = event.duration_days * float(np.clip(1.2 / max(measured.snr, 1.0), 0.01, 0.3))
    model = shape.dip(phase, exposure)
    early, late = shape.dip(phase + step, exposure), shape.dip(phase - step, exposure)
    depth_scale = (weight * model) @ dip / max((weight * model) @ model, 1e-300)
    slope = depth_scale * (late - early) / (2 * step)
    orbit_of_point = np.rint((curve.time[near] - event.epoch) / event.period_days)
    orbits, transit_of_point = np.unique(orbit_of_point, return_inverse=True)
    delay_weights = np.bincount(transit_of_point, weight * slope**2).astype(np.float64)
    weighted_delays = np.bincount(transit_of_point, weight * slope * (dip - depth_scale * model))
    timed = delay_weights > 0
    return orbits[timed], weighted_delays[timed] / delay_weights[timed], delay_weights[timed]


def _epoch_and_timing_errors(
    measured: MeasuredEvent, shape: TransitShape, exposure_days: Floats
) -> tuple[float, float | None, float | None]:
    """Returns the epoch of the transit in the middle of the data, its error, and the period's error."""
    event = measured.ephemeris
    orbits, delays, weights = transit_delays(measured, shape, exposure_days)
    if not orbits.size:
        return event.epoch, None, None
    mean_orbit = float(weights @ orbits / weights.sum())
    central_orbit = round(mean_orbit)
    epoch = event.epoch + event.period_days * central_orbit
    inflation = max(float(weights @ delays**2) / (orbits.size - 2), 1.0) if orbits.size > 2 else 1.0
    variation_variance = float(np.var(measured.times.delays_days)) if measured.times else 0.0
    epoch_variance = inflation / weights.sum() + variation_variance
    if orbits.size < 2:
        return epoch, float(np.sqrt(epoch_variance)), None
    period_variance = inflation / float(weights @ (orbits - mean_orbit) ** 2)
    period_variance += variation_variance / np.ptp(orbits) ** 2
    epoch_variance += period_variance * (mean_orbit - central_orbit) ** 2
    return epoch, float(np.sqrt(epoch_variance)), float(np.sqrt(period_variance))
