"""An event's parameters with their errors, and what they imply for the planet."""

from dataclasses import dataclass, replace

import numpy as np
from exoplanet_core import quad_limbdark_light_curve

from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.fitting import TransitShape
from exobeam.transforms.search.grid import Density
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, SOLAR_ORBIT_AT_ONE_DAY
from exobeam.transforms.vetting.verdicts import Parameters

_SUN_TEFF_K, _AU_IN_SOLAR_RADII, _EARTH_EQUILIBRIUM_K = 5772.0, 215.03, 254.6
# The shapes that are weighed: planets wholly on the star, by impact, and then ever larger grazing bodies.
_IMPACTS = np.array([0.08, 0.24, 0.38, 0.5, 0.6, 0.68, 0.75, 0.81, 0.86, 0.9, 0.93, 0.96, 0.98])
_GRAZING_SIZES = np.array([1.15, 1.4, 1.8, 2.5, 4.0, 7.0, 15.0, 40.0])
_BINS_PER_DURATION = 50


@dataclass(frozen=True)
class TransitFit:
    """The `parameters`, the best `shape`, and by how many sigma it is a V that no planet could give."""

    parameters: Parameters
    shape: TransitShape
    v_shape_sigma: float


def limb_darkening(stellar: StellarParameters, mission: str) -> tuple[float, float]:
    """Quadratic coefficients, roughly, from the temperature.

    TESS sees redder light, where the limb is brighter.
    """
    teff = stellar.teff_k if stellar.teff_k > 0 else 5500.0
    first = float(np.interp(teff, [3200, 4000, 4600, 5800, 7000], [0.36, 0.45, 0.62, 0.40, 0.29]))
    second = float(np.interp(teff, [3200, 4000, 4600, 5800, 7000], [0.36, 0.28, 0.11, 0.26, 0.31]))
    return (first, second) if mission in ("kepler", "k2") else (0.72 * first, second)


def fit_parameters(
    found: Candidate, exposure_days: Floats, stellar: StellarParameters, mission: str
) -> TransitFit:
    """Impact, radius and duration trade off against each other, so a family of shapes is fitted and averaged.

    The weights already allow for red noise. Errors grow further if the transits disagree with each other.
    """
    assert found.shape
    event, transits, darkening = found.ephemeris, found.transits, limb_darkening(stellar, mission)
    bins = _folded(found, exposure_days)
    shapes, priors = zip(
        *_family(found.shape, float(np.clip(transits.depth, 1e-7, 0.9)), darkening), strict=True
    )
    fits = [_fit_length(shape, *bins) for shape in shapes]
    squares = np.array([x.squares for x in fits])
    misfit = max(squares.min() / max(bins[0].size - 3, 1), 1.0)
    weights = np.array(priors) * np.exp(-(squares - squares.min()) / misfit / 2)
    weights /= weights.sum()

    def average(values: list[float], errors: list[float] | Floats | float) -> tuple[float, float]:
        mean = float(weights @ values)
        return mean, float(np.sqrt(weights @ ((np.array(values) - mean) ** 2 + np.square(errors))))

    depths = transits.signal / transits.weight
    scatter = max(float(transits.weight @ (depths - transits.depth) ** 2) / max(depths.size - 1, 1), 1.0)
    depth_share = np.sqrt(max(scatter, misfit)) / max(found.snr, 1.0)
    length_errors = np.sqrt(misfit) * np.array([x.duration_error for x in fits])
    duration = average([x.shape.ephemeris.duration_days for x in fits], length_errors)
    depth = average([x.depth for x in fits], 1.15 * depth_share * transits.depth)
    impacts = np.array([x.shape.impact for x in fits])
    # Each shape stands for all the impacts that are nearer to it than to the next one.
    steps = np.maximum(0.35 * np.abs(np.gradient(impacts)), 0.01) if impacts.size > 1 else np.full(1, 0.3)
    impact = average(impacts.tolist(), steps)
    chords = np.maximum(np.array([(1 + x.shape.radius_ratio) ** 2 for x in fits]) - impacts**2, 0.05)
    # The ratio and the density have long tails, so they are averaged in the logarithm.
    ratio = average([np.log(x.shape.radius_ratio) for x in fits], np.hypot(1.15 * depth_share / 2, 0.01))
    densities = [
        np.log((x.shape.orbit_radii / SOLAR_ORBIT_AT_ONE_DAY) ** 3 / event.period_days**2) for x in fits
    ]
    density = average(densities, 3 * np.hypot(length_errors / duration[0], impacts * steps / chords))
    best = fits[int(np.argmax(weights))]
    epoch, epoch_error, period_error = _timing(found, best.shape, exposure_days)
    parameters = Parameters(
        period_days=event.period_days,
        period_error_days=period_error,
        epoch=epoch,
        epoch_error_days=epoch_error,
        duration_hours=24 * duration[0],
        duration_error_hours=24 * duration[1],
        depth_ppm=1e6 * depth[0],
        depth_error_ppm=1e6 * depth[1],
        impact=impact[0],
        impact_error=impact[1],
        radius_ratio=float(np.exp(ratio[0])),
        radius_ratio_error=float(np.exp(ratio[0]) * ratio[1]),
        transit_density_solar=float(np.exp(density[0])),
        transit_density_error_solar=float(np.exp(density[0]) * density[1]),
    )
    # A giant planet that grazes a small star reaches about this far.
    is_planet = np.array([x.radius_ratio + x.impact < 1.15 for x in shapes]) | (np.arange(len(shapes)) == 0)
    v_shape = float(np.sqrt((squares[is_planet].min() - squares.min()) / misfit))
    return TransitFit(_with_star(parameters, stellar), best.shape, v_shape)


def _with_star(parameters: Parameters, stellar: StellarParameters) -> Parameters:
    if not (stellar.radius_solar > 0 and parameters.radius_ratio and parameters.radius_ratio_error):
        return parameters
    scale = stellar.radius_solar * EARTH_RADII_PER_SOLAR
    parameters = replace(
        parameters,
        radius_earth=scale * parameters.radius_ratio,
        radius_error_earth=scale * parameters.radius_ratio_error,
    )
    if not stellar.teff_k > 0:
        return parameters
    insolation = (stellar.teff_k / _SUN_TEFF_K) ** 4 * (
        _AU_IN_SOLAR_RADII / orbit_radii(parameters, stellar)
    ) ** 2
    return replace(
        parameters,
        insolation_earth=insolation,
        equilibrium_temperature_k=_EARTH_EQUILIBRIUM_K * insolation**0.25,
    )


def orbit_radii(parameters: Parameters, stellar: StellarParameters) -> float:
    """The orbit's radius in the star's, from the star's density, or else from the transit's."""
    density = Density.measured(stellar) or parameters.transit_density_solar or 1.0
    return float(SOLAR_ORBIT_AT_ONE_DAY * (density * parameters.period_days**2) ** (1 / 3))


def _folded(found: Candidate, exposure_days: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Phase, dip, weight and exposure, in narrow bins that keep each cadence apart."""
    event, curve = found.ephemeris, found.transits.curve
    phase = fold(curve.time, event.period_days, event.epoch)
    near = np.abs(phase) < np.minimum(event.duration_days + exposure_days, event.period_days / 2)
    keys = 1000 * np.rint(phase[near] * _BINS_PER_DURATION / event.duration_days) + np.rint(
        4 * np.log(exposure_days[near])
    )
    which, weight = np.unique(keys, return_inverse=True)[1], curve.weight[near]
    total = np.bincount(which, weight)
    phases, dips, exposures = (
        np.bincount(which, weight * x[near]) / total for x in (phase, curve.dip, exposure_days)
    )
    return phases, dips, total.astype(np.float64), exposures


def _family(
    start: TransitShape, depth: float, darkening: tuple[float, float]
) -> list[tuple[TransitShape, float]]:
    """Shapes of this depth, each with a prior that is even in impact and falls for large grazing bodies."""

    def depths(impacts: Floats, ratio: float) -> Floats:
        return -quad_limbdark_light_curve(*darkening, impacts, ratio)

    pairs, ratio = list[tuple[float, float]](), float(np.sqrt(depth))
    for impact in _IMPACTS:
        for _ in range(4):
            ratio = min(ratio * float(np.sqrt(depth / max(depths(np.array([impact]), ratio)[0], 1e-30))), 1.0)
        if pairs and impact + ratio > 1:
            break
        pairs.append((ratio, float(impact)))
    smallest = pairs[-1][0]
    for ratio in (x for x in smallest * _GRAZING_SIZES if x < 1.3):
        impacts = ratio + 1 - np.geomspace(1e-6, ratio + 1, 80)
        pairs.append((float(ratio), float(np.interp(depth, depths(impacts, ratio), impacts))))
    ratios, impacts = np.transpose(pairs)
    widths = np.abs(np.gradient(impacts)) if len(pairs) > 1 else np.ones(1)
    priors = np.maximum(widths, 1e-3) * np.minimum(smallest / ratios, 1.0) ** 2
    return [
        (TransitShape(start.ephemeris, *pair, darkening), float(x))
        for pair, x in zip(pairs, priors, strict=True)
    ]


@dataclass(frozen=True)
class _LengthFit:
    shape: TransitShape
    depth: float
    duration_error: float
    squares: float


def _fit_length(
    shape: TransitShape, phase: Floats, dip: Floats, weight: Floats, exposure: Floats
) -> _LengthFit:
    """Gauss-Newton on the duration, with the depth solved at each step."""
    root, event = np.sqrt(weight), shape.ephemeris

    def model(duration: float) -> Floats:
        return root * replace(shape, ephemeris=replace(event, duration_days=duration)).dip(phase, exposure)

    # Ingress takes longer the more the body grazes, so the start must stretch with it.
    duration, change, here, scale, error = event.duration_days, 0.0, root, 1.0, event.duration_days
    for _ in range(6):
        duration = min(duration * (1 + change), 0.38 * event.period_days)
        here = model(duration)
        scale = float(here @ (root * dip)) / max(float(here @ here), 1e-300)
        slope = scale * (model(1.02 * duration) - model(0.98 * duration)) / 0.04
        slope -= here * (here @ slope) / max(float(here @ here), 1e-300)
        curvature = max(float(slope @ slope), 4.0)
        change, error = (
            float(np.clip(slope @ (root * dip - scale * here) / curvature, -0.25, 0.25)),
            duration / np.sqrt(curvature),
        )
        if change**2 * curvature < 0.02:
            break
    fitted = replace(shape, ephemeris=replace(event, duration_days=duration))
    depth = scale * float(fitted.dip(np.zeros(1), np.zeros(1))[0])
    if shape.impact + shape.radius_ratio < 1:
        fitted = replace(fitted, radius_ratio=shape.radius_ratio * float(np.sqrt(np.clip(scale, 0.25, 4))))
    return _LengthFit(fitted, depth, float(error), float(np.sum((root * dip - scale * here) ** 2)))


def transit_delays(
    found: Candidate, shape: TransitShape, exposure_days: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each transit's number, its delay in days from a linear fit, and that delay's inverse variance."""
    event, curve = found.ephemeris, found.transits.curve
    phase = fold(curve.time, event.period_days, event.epoch)
    near = np.abs(phase) < event.duration_days + exposure_days
    phase, exposure, weight = phase[near], exposure_days[near], curve.weight[near]
    # A weak transit's sharp edges cannot be located, so the slope is taken over the likely error.
    step = event.duration_days * float(np.clip(1.2 / max(found.snr, 1.0), 0.01, 0.3))
    early, model, late = (shape.dip(phase + x, exposure) for x in (step, 0.0, -step))
    scale = (weight * model) @ curve.dip[near] / max((weight * model) @ model, 1e-300)
    slope = scale * (late - early) / (2 * step)
    numbers, which = np.unique(
        np.rint((curve.time[near] - event.epoch) / event.period_days), return_inverse=True
    )
    information = np.bincount(which, weight * slope**2).astype(np.float64)
    pulls, timed = np.bincount(which, weight * slope * (curve.dip[near] - scale * model)), information > 0
    return numbers[timed], pulls[timed] / information[timed], information[timed]


def _timing(
    found: Candidate, shape: TransitShape, exposure_days: Floats
) -> tuple[float, float | None, float | None]:
    """The central epoch, its error, and the period's."""
    event = found.ephemeris
    numbers, delays, information = transit_delays(found, shape, exposure_days)
    if not numbers.size:
        return event.epoch, None, None
    centre = float(information @ numbers / information.sum())
    variance = max(float(information @ delays**2) / (numbers.size - 2), 1.0) if numbers.size > 2 else 1.0
    wander = float(np.var(found.times.delays_days)) if found.times else 0.0
    epoch_variance = variance / information.sum() + wander
    if numbers.size < 2:
        return event.epoch + event.period_days * round(centre), float(np.sqrt(epoch_variance)), None
    period_variance = variance / float(information @ (numbers - centre) ** 2) + wander / np.ptp(numbers) ** 2
    epoch_variance += period_variance * (centre - round(centre)) ** 2
    return (
        event.epoch + event.period_days * round(centre),
        float(np.sqrt(epoch_variance)),
        float(np.sqrt(period_variance)),
    )
