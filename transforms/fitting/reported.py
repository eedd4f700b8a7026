"""Fits the parameters that are reported for an event, with its star's density and errors, and its times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from exobeam.transforms.fitting.density_prior import DensityPrior
from exobeam.transforms.fitting.dilution import dilution_warnings
from exobeam.transforms.fitting.phase_curve import without_phase_curve
from exobeam.transforms.fitting.posterior import DRAWS, Draws, Posterior
from exobeam.transforms.fitting.timing import TransitTime, time_transits, variation_sigma
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.measure.parameters import Parameters, binned_fold, relative_depth_error
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, SOLAR_ORBIT_AT_ONE_DAY

WITH_STAR, TRANSIT_ALONE = "stellar_density", "transit_alone"
# Beyond this significance the times are taken to vary, and the transits are folded on their own times.
CLEAR_VARIATION_SIGMA = 4.0
_FAR_FACTOR, _UNLIKELY = 5.0, 0.1
# A star's density with this error in its logarithm says less of the orbit's size than a transit does.
_VAGUE_DENSITY = 0.5
_SUN_TEFF_K = 5772.0
_AU_IN_SOLAR_RADII = 215.03
_EARTH_EQUILIBRIUM_K = 254.6


@dataclass(frozen=True)
class ReportedFit:
    """An event's `parameters`, the `times` of its transits, and `warnings` of what makes them doubtful."""

    parameters: Parameters
    times: tuple[TransitTime, ...] = ()
    warnings: tuple[str, ...] = ()


def reported_fit(evidence: Evidence) -> ReportedFit:
    """Fits the event's shape again, from the fit that vetting used. Its period and epoch stay."""
    first, star = evidence.parameters, evidence.stellar
    if evidence.fit is None or not first.depth_ppm or not 0 < first.depth_ppm < 1e6:
        return ReportedFit(first)
    event = replace(evidence.ephemeris, period_days=first.period_days, epoch=first.epoch)
    shape, evidence = replace(evidence.fit.shape, ephemeris=event), without_phase_curve(evidence)
    samples, transits, curve = evidence.filtered.samples, evidence.transits, _weighted_for_ingress(evidence)
    posterior, misfit = _posterior(curve, shape, evidence)
    depth_error = relative_depth_error(evidence.measured, misfit, for_shape=1.0)
    with_star = posterior.agrees_with_star
    draws = posterior.draws(with_star=with_star, depth_error=depth_error)

    duration, ratio, impact = np.median([draws.duration_days, draws.radius_ratio, draws.impact], axis=1)
    shape = TransitShape(replace(event, duration_days=duration), ratio, impact, shape.darkening)
    times = time_transits(evidence, curve, shape, float(np.median(draws.depth)))
    ttv_sigma = variation_sigma(times, duration)
    varies = (ttv_sigma or 0.0) > CLEAR_VARIATION_SIGMA
    if varies:
        # A fold on a strict period blurs the ingress, which would pass for a high impact parameter.
        delays = np.interp(samples.time, [x.time for x in times], [x.delay_days for x in times])
        posterior, misfit = _posterior(replace(curve, time=samples.time - delays), shape, evidence)
        # The depths at the predicted times differ only because the transits are not there.
        depth_error = float(np.sqrt(misfit / sum(x.snr**2 for x in times)))
        with_star = posterior.agrees_with_star
        draws = posterior.draws(with_star=with_star, depth_error=depth_error)

    alone = posterior.draws(with_star=False, depth_error=depth_error) if with_star else draws
    values = {
        ("duration_hours", "duration_error_hours"): 24 * draws.duration_days,
        ("depth_ppm", "depth_error_ppm"): 1e6 * draws.depth,
        ("impact", "impact_error"): draws.impact,
        ("radius_ratio", "radius_ratio_error"): draws.radius_ratio,
        ("transit_density_solar", "transit_density_error_solar"): alone.density,
        **_planet_properties(draws, first.period_days, star, with_star=with_star),
    }
    parameters = replace(first, fit=WITH_STAR if with_star else TRANSIT_ALONE, ttv_sigma=ttv_sigma)
    for names, samples_of_value in values.items():
        parameters = replace(parameters, **dict(zip(names, _value_and_error(samples_of_value), strict=True)))  # type: ignore[arg-type]
    warnings = (
        *_shape_warnings(draws, alone, star, with_star=with_star),
        *dilution_warnings(evidence.observations.pieces, transits, compare_depths=not varies),
    )
    return ReportedFit(parameters, times, warnings)


def _shape_warnings(draws: Draws, alone: Draws, star: StellarParameters, *, with_star: bool) -> Iterator[str]:
    if star.density_solar:
        factors = alone.density / star.density_solar
        # The prior may still win, by an eccentric orbit or by a shape that the transit alone hardly allows.
        if not with_star or np.mean(np.abs(np.log(factors)) < np.log(_FAR_FACTOR)) < _UNLIKELY:
            yield f"disagrees with its star: the transit implies {np.median(factors):.2g} times its density"
    if (grazing := np.mean(draws.impact + draws.radius_ratio > 1)) > _UNLIKELY:
        yield f"may be much larger: it grazes its star with a chance of {grazing:.0%}"


def _weighted_for_ingress(evidence: Evidence) -> Dips:
    """Scales the weights from the noise over a whole transit to that over a third of one.

    A transit's shape and time depend on the shorter scale, at which red noise is less.
    """
    curve, duration = evidence.transits.curve, evidence.ephemeris.duration_days
    outside = curve.select(np.abs(evidence.phase_days) > 0.6 * duration)
    noise = outside.noise(np.array([duration / 3]))[0] if outside.time.size else 1.0
    return replace(curve, weight=curve.weight / noise**2)


def _posterior(curve: Dips, shape: TransitShape, evidence: Evidence) -> tuple[Posterior, float]:
    """Returns the posterior, and the reduced chi-squared, if that is above 1, by which it is widened."""
    fold = binned_fold(curve, shape.ephemeris, evidence.filtered.samples.exposure_days)
    model = shape.dip(fold.phase, fold.exposure)
    scale = (fold.weight * model) @ fold.dip / max(float((fold.weight * model) @ model), 1e-300)
    misfit = max(float(fold.weight @ (fold.dip - scale * model) ** 2) / max(fold.phase.size - 3, 1), 1.0)
    depth = float(np.clip(scale * shape.depth, 1e-7, 0.9))
    prior = DensityPrior.of(evidence.stellar)
    posterior = Posterior(fold._replace(weight=fold.weight / misfit), shape, depth, prior)
    return posterior, misfit


def _planet_properties(
    draws: Draws, period_days: float, star: StellarParameters, *, with_star: bool
) -> dict[tuple[str, str], Floats]:
    """Returns draws of the planet's radius, insolation and temperature, as far as its star is known."""
    if not star.radius_solar > 0:
        return {}
    random = np.random.default_rng(1)

    def factors(relative_error: float) -> Floats:
        return np.asarray(np.exp(np.nan_to_num(relative_error) * random.normal(size=DRAWS)))

    size = factors(star.radius_error_solar / star.radius_solar)
    radius = draws.radius_ratio * size * star.radius_solar * EARTH_RADII_PER_SOLAR
    properties = {("radius_earth", "radius_error_earth"): radius}
    if star.teff_k > 0:
        density = draws.density
        prior = DensityPrior.of(star)
        if prior and with_star and prior.error > _VAGUE_DENSITY:
            density = prior.true_densities(density, random)
        elif star.density_solar:
            density = star.density_solar * factors(np.log(10) * star.logg_error) / size
        orbit_radii = SOLAR_ORBIT_AT_ONE_DAY * np.cbrt(density * period_days**2)
        teff = star.teff_k * factors(star.teff_error_k / star.teff_k)
        insolation = (teff / _SUN_TEFF_K) ** 4 * (_AU_IN_SOLAR_RADII / orbit_radii) ** 2
        temperature = _EARTH_EQUILIBRIUM_K * insolation**0.25
        properties["insolation_earth", "insolation_error_earth"] = insolation
        properties["equilibrium_temperature_k", "equilibrium_temperature_error_k"] = temperature
    return properties


def _value_and_error(draws: Floats) -> tuple[float, float | None]:
    """Returns the median and its error, which is None if the draws are all alike.

    One error holds 68% of the draws or, if they have a long tail, as many more as make two errors hold 94%.
    """
    value = float(np.median(draws))
    one, two = np.quantile(np.abs(draws - value), [0.6827, 0.94]).tolist()
    return value, max(one, two / 2) or None
