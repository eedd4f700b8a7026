"""The numbers that models read as scalars, and that vetting holds against its limits.

Each is a function from the evidence to a number, or to None if it cannot be measured.
"""

from collections.abc import Callable

import numpy as np

from exobeam.configs.missions import MISSIONS
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.measure.glitches import is_glitch
from exobeam.transforms.measure.noise_tail import discounted_snr
from exobeam.transforms.measure.parameters import orbit_radii, transit_delays
from exobeam.transforms.measure.transits import Transits, has_edge_between
from exobeam.transforms.numerics.jit import Bools, Floats

Statistic = Callable[[Evidence], float | None]


def value_of(statistic: Statistic, evidence: Evidence) -> float | None:
    """Returns a statistic's value, or None. If no transit has data, only `snr` and `transits` have one."""
    if not evidence.transits.middle.size and statistic not in (snr, transits):
        return None
    value = statistic(evidence)
    return None if value is None or np.isnan(value) else float(value)


def snr(evidence: Evidence) -> float:
    return evidence.transits.snr()


def transits(evidence: Evidence) -> float:
    """Counts the transits that have data for at least half of their duration."""
    return float(np.count_nonzero(evidence.transits.covered))


def robust_snr(evidence: Evidence) -> float:
    """Returns the signal-to-noise after allowing for glitches, gaps and the star's other dips."""
    filtered, event, transits = evidence.filtered, evidence.ephemeris, evidence.transits
    reliable = transits.covered & transits.two_sided & ~is_glitch(filtered, event, transits)
    discounted = discounted_snr(filtered, event, transits, evidence.edges)
    # The fewer the dips, the more periods there are at which some line up by chance.
    return min(transits.snr(reliable), discounted) * (1 - 0.45 / max(int(reliable.sum()), 1))


def consistency(evidence: Evidence) -> float | None:
    """Returns the lesser of the median depth and the depth without the strongest transit, over the mean."""
    transits = evidence.transits
    if transits.middle.size < 2 or evidence.fit is None:
        return None
    rest = transits.snrs < transits.snrs.max()
    rest_weight = transits.weight[rest].sum()
    well_measured = transits.weight > 0.2 * np.median(transits.weight)
    # Each estimate is raised by one sigma, so that a weak planet does not fail by chance.
    depth_of_rest = (transits.signal[rest].sum() + np.sqrt(rest_weight)) / max(rest_weight, 1e-300)
    median_depth = np.median(transits.depths[well_measured]) + 1 / np.sqrt(transits.weight.sum())
    return float(min(depth_of_rest, median_depth) / transits.depth)


def uniqueness(evidence: Evidence) -> float | None:
    """Returns the signal-to-noise over that of the fold's strongest brightening or third-strongest dip."""
    other_snr = max(evidence.transits.positive_snr, evidence.tertiary_snr, 1.0)
    return evidence.transits.snr() / other_snr if evidence.transits.other_snrs.size else None


def folded_snr(evidence: Evidence) -> float:
    """Returns the signal-to-noise against the scatter of the rest of the fold."""
    return evidence.transits.snr() / evidence.folded_noise


def sine(evidence: Evidence) -> float | None:
    """Returns the fraction of the depth that a wave at half, once or twice the period could account for."""
    if not evidence.waves or evidence.fit is None:
        return None
    half_width = 0.75 * evidence.ephemeris.duration_days
    apparent_depths = []
    for wave in evidence.waves:
        least_amplitude = max(abs(wave.dimming) - 2 * wave.error, 0)
        # Only the wave's curvature across the transit looks like a dip.
        angle = min(2 * np.pi * half_width / wave.period_days, np.pi)
        apparent_depths.append(least_amplitude * (1 - np.cos(angle)))
    return float(max(apparent_depths) / evidence.transits.depth)


def asymmetry(evidence: Evidence) -> float | None:
    """Returns the largest difference, in sigma, between mirrored zones before and after mid-transit."""
    shape, curve, depth = evidence.measured.shape, evidence.transits.curve, evidence.transits.depth
    if shape is None:
        return None
    phase = evidence.phase_days / evidence.ephemeris.duration_days
    residuals = curve.dip - depth * shape.profile(curve.time, evidence.filtered.samples.exposure_days)
    sigmas = [0.0]
    for inner, outer in ((0.0, 0.3), (0.3, 0.65), (0.65, 1.5)):
        before = (-phase > inner) & (-phase <= outer)
        after = (phase > inner) & (phase <= outer)
        if before.any() and after.any():
            mean_before = np.average(residuals[before], weights=curve.weight[before])
            mean_after = np.average(residuals[after], weights=curve.weight[after])
            variance = 1 / curve.weight[before].sum() + 1 / curve.weight[after].sum()
            # Spots and a spinning star skew even a planet's transit by a few hundredths of its depth.
            sigmas.append(abs(mean_before - mean_after) / np.sqrt(variance + (0.03 * depth) ** 2))
    return float(max(sigmas))


def duty_cycle(evidence: Evidence) -> float:
    return evidence.ephemeris.duration_days / evidence.ephemeris.period_days


def edges(evidence: Evidence) -> float | None:
    """Returns the fraction of the signal that is in transits that a gap cuts off."""
    transits = evidence.transits
    return _fraction_of_signal(transits, transits.at_edge & ~transits.two_sided)


def near_gaps(evidence: Evidence) -> float | None:
    """Returns the fraction of the signal that is in weak transits within two durations of a gap."""
    transits, reach = evidence.transits, 2.5 * evidence.ephemeris.duration_days
    is_near = has_edge_between(evidence.edges, transits.middle - reach, transits.middle + reach)
    # Scattered light returns before each of TESS's gaps, but its dips are never as clear as a strong transit.
    return _fraction_of_signal(transits, is_near & (transits.snrs < 12))


def _fraction_of_signal(transits: Transits, selected: Bools) -> float | None:
    signal = np.maximum(transits.signal, 0)
    return float(signal[selected].sum() / signal.sum()) if signal.any() else None


def odd_even_depth(evidence: Evidence, *, natural_scatter: float = 0.02) -> float | None:
    """Returns the difference, in sigma, between the depths of the odd and the even transits."""
    transits, event = evidence.transits, evidence.ephemeris
    covered = transits.covered
    orbits = np.rint((transits.middle - event.epoch) / event.period_days)[covered]
    # Even a planet's depth varies: between sectors with the light of nearby stars, and within one with spots.
    variance = 1 / transits.weight[covered] + (natural_scatter * transits.depth) ** 2
    return _odd_even_sigma(orbits, transits.depths[covered], 1 / variance)


def odd_even_timing(evidence: Evidence) -> float | None:
    """Returns the difference, in sigma, between the delays of the odd and the even transits."""
    if evidence.fit is None or evidence.transits.middle.size < 3:
        return None
    measured, event = evidence.measured, evidence.ephemeris
    exposure_days = evidence.filtered.samples.exposure_days
    orbits, delays, weights = transit_delays(measured, evidence.fit.shape, exposure_days)
    if measured.times:
        delays = delays + measured.times.delays_at(event.epoch + orbits * event.period_days)
    variance = 1 / weights + (0.005 * event.duration_days) ** 2
    return _odd_even_sigma(orbits, delays, 1 / variance)


def _odd_even_sigma(orbits: Floats, values: Floats, weights: Floats) -> float | None:
    """Returns the difference, in sigma, between the means of odd and of even orbits; None without both.

    The errors grow if the odd values, or the even ones, disagree among themselves.
    """
    parity = (orbits % 2).astype(np.int64)
    total_weights = np.bincount(parity, weights, 2)
    if not total_weights.all():
        return None
    means = np.bincount(parity, weights * values) / total_weights
    chi_squared = float(weights @ (values - means[parity]) ** 2)
    inflation = max(chi_squared / max(values.size - 2, 1), 1.0)
    return float(abs(means[0] - means[1]) / np.sqrt(inflation * (1 / total_weights).sum()))


def secondary(evidence: Evidence) -> float | None:
    """Returns a value above 1 if a secondary eclipse is both beyond chance and too deep for a planet."""
    eclipse = evidence.secondary
    if eclipse is None:
        return None
    planet_depth = _deepest_occultation(evidence) if abs(eclipse.phase - 0.5) < 0.1 else 0.0
    excess_sigma = max(eclipse.depth - planet_depth, 0.0) / eclipse.error
    # The eclipse must be significant, but its excess over a planet's need only be likely: two sigma.
    return min(eclipse.sigma / eclipse.chance_sigma, excess_sigma / 2)


def _deepest_occultation(evidence: Evidence) -> float:
    """Returns the occultation depth of a planet that reflects all light and is also as hot as it can be."""
    fit, stellar = evidence.fit, evidence.stellar
    if fit is None:
        return 0.0
    distance_radii = max(min(orbit_radii(fit.parameters, stellar), fit.shape.orbit_radii), 2.0)
    star_k = stellar.teff_k if stellar.teff_k > 0 else 6500.0
    day_side_k = star_k * (2 / 3) ** 0.25 / np.sqrt(distance_radii)
    photon_k = MISSIONS[evidence.mission].photon_k
    thermal = np.expm1(photon_k / star_k) / np.expm1(min(photon_k / day_side_k, 500))
    reflected = distance_radii**-2
    return float(min(reflected + thermal, 0.1) * evidence.transits.depth)


def ellipsoidal(evidence: Evidence) -> float | None:
    """Returns the amplitude of the wave at half the period, less four sigma, as a fraction of the depth."""
    if not evidence.waves or evidence.fit is None:
        return None
    wave = evidence.waves[0]
    return max(wave.dimming - 4 * wave.error, 0.0) / evidence.transits.depth


def v_shape(evidence: Evidence) -> float | None:
    """Returns by how many sigma a grazing eclipse by a large body fits better than any planet does."""
    return evidence.fit.v_shape_sigma if evidence.fit else None


def centroid_pixels(evidence: Evidence) -> float | None:
    """Returns the distance of the dip's source from the centre of light, less three sigma, in pixels."""
    shift = evidence.centroid
    if shift is None:
        return None
    least_offset = max(shift.offset_pixels - 3 * shift.error_pixels, 0.0)
    # With an error of a pixel or more, a source anywhere in the aperture would pass, so that is no pass.
    return least_offset if least_offset or shift.error_pixels < 1.0 else None
