"""The vetting tests. Each is one function from the evidence to a number, or to None if it cannot be made.

Their limits, and what each number means, are in `configs/vetting.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exobeam.configs.vetting import CustomTest, VettingSettings
from exobeam.errors import PlugInError, SettingsError
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search import objections
from exobeam.transforms.search.grid import Density, central_duration_days
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR
from exobeam.transforms.vetting.evidence import Evidence
from exobeam.transforms.vetting.parameters import orbit_radii, transit_delays
from exobeam.transforms.vetting.verdicts import Finding
from exobeam.user_code import blamed_on, load_object

Measure = Callable[[Evidence], float | None]


@dataclass(frozen=True)
class Check:
    """`panel` names the part of the vetting sheet that shows what it measures. `remark` follows a failure."""

    measure: Measure
    verdict: str
    fails: str
    panel: str
    remark: str


CHECKS: dict[str, Check] = {}


def check(verdict: str, fails: str, panel: str, remark: str = "") -> Callable[[Measure], Measure]:
    def register(measure: Measure) -> Measure:
        CHECKS[measure.__name__] = Check(measure, verdict, fails, panel, remark)
        return measure

    return register


def run_checks(evidence: Evidence, settings: VettingSettings) -> tuple[Finding, ...]:
    has_data, findings = bool(evidence.transits.middle.size), []
    for name, one in CHECKS.items():
        value = one.measure(evidence) if has_data or name in ("snr", "transits") else None
        findings.append(
            Finding(
                name,
                _number(value),
                getattr(settings.limits, name),
                one.fails,
                one.verdict,
                one.panel,
                one.remark,
            )
        )
    for name, own in settings.custom.items():
        value = _own_test(name, own, evidence) if has_data else None
        findings.append(Finding(name, value, own.limit, own.fails, own.verdict))
    return tuple(findings)


def _own_test(name: str, test: CustomTest, evidence: Evidence) -> float | None:
    what = f"the vetting test {name} ({test.function})"
    function = load_object(test.function, what, SettingsError)
    with blamed_on(what, PlugInError):
        return _number(function(evidence, **test.arguments))


def _number(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else float(value)


@check("false_alarm", "below", "fold")
def snr(evidence: Evidence) -> float:
    return evidence.transits.snr()


@check("false_alarm", "below", "transits", "the period cannot be checked")
def transits(evidence: Evidence) -> float:
    return float(np.count_nonzero(evidence.transits.covered))


@check("false_alarm", "below", "transits")
def robust_snr(evidence: Evidence) -> float:
    filters, event, own = evidence.filters, evidence.ephemeris, evidence.transits
    sound = own.covered & own.two_sided & ~objections.is_glitch(filters, event, own)
    left = min(own.snr(sound), objections.discounted_snr(filters, event, own, evidence.edges, ()))
    # The fewer the dips, the more periods there are at which some line up by chance.
    return left * (1 - 0.45 / max(int(sound.sum()), 1))


@check("false_alarm", "below", "transits")
def consistency(evidence: Evidence) -> float | None:
    own = evidence.transits
    if own.middle.size < 2 or evidence.fit is None:
        return None
    rest = own.snrs < own.snrs.max()
    # Each estimate is given the benefit of its own error, so that a weak planet does not fail by chance.
    without_strongest = (own.signal[rest].sum() + np.sqrt(own.weight[rest].sum())) / max(
        own.weight[rest].sum(), 1e-300
    )
    depths = (own.signal / own.weight)[own.weight > 0.2 * np.median(own.weight)]
    return float(min(without_strongest, np.median(depths) + 1 / np.sqrt(own.weight.sum())) / own.depth)


@check("false_alarm", "below", "orbit")
def uniqueness(evidence: Evidence) -> float | None:
    rival = max(evidence.transits.bump_snr, evidence.tertiary_snr, 1.0)
    return evidence.transits.snr() / rival if evidence.transits.others.size else None


@check("false_alarm", "below", "orbit")
def folded_snr(evidence: Evidence) -> float:
    return evidence.transits.snr() / evidence.folded_noise


@check("false_alarm", "above", "orbit")
def sine(evidence: Evidence) -> float | None:
    if not evidence.waves or evidence.fit is None:
        return None
    half = 0.75 * evidence.ephemeris.duration_days
    # Only the wave's curvature across the dip looks like a dip.
    shares = (
        max(abs(x.dimming) - 2 * x.error, 0) * (1 - np.cos(min(2 * np.pi * half / x.period_days, np.pi)))
        for x in evidence.waves
    )
    return float(max(shares) / evidence.transits.depth)


@check("false_alarm", "above", "fold")
def asymmetry(evidence: Evidence) -> float | None:
    shape, curve = evidence.candidate.shape, evidence.transits.curve
    if shape is None:
        return None
    x = evidence.phase_days / evidence.ephemeris.duration_days
    residuals = curve.dip - evidence.transits.depth * shape.profile(
        curve.time, evidence.filters.samples.exposure_days
    )
    found = [0.0]
    for low, high in ((0.0, 0.3), (0.3, 0.65), (0.65, 1.5)):
        sides = [(side * x > low) & (side * x <= high) for side in (-1, 1)]
        if all(side.any() for side in sides):
            means = [np.average(residuals[side], weights=curve.weight[side]) for side in sides]
            variance = sum(1 / curve.weight[side].sum() for side in sides)
            # Spots and a spinning star skew even a planet's transit by a few hundredths of its depth.
            found.append(abs(means[0] - means[1]) / np.sqrt(variance + (0.03 * evidence.transits.depth) ** 2))
    return float(max(found))


@check("false_alarm", "above", "orbit")
def duty_cycle(evidence: Evidence) -> float:
    return evidence.ephemeris.duration_days / evidence.ephemeris.period_days


@check("false_alarm", "above", "transits")
def edges(evidence: Evidence) -> float | None:
    own = evidence.transits
    signal = np.maximum(own.signal, 0)
    return float(signal[own.at_edge & ~own.two_sided].sum() / signal.sum()) if signal.any() else None


@check("false_alarm", "above", "curve")
def near_gaps(evidence: Evidence) -> float | None:
    own, reach = evidence.transits, 2.5 * evidence.ephemeris.duration_days
    is_near = np.searchsorted(evidence.edges, own.middle - reach) != np.searchsorted(
        evidence.edges, own.middle + reach
    )
    # Scattered light comes back before each of TESS's gaps, but does not give a dip as clear as a strong
    # transit.
    signal = np.maximum(own.signal, 0)
    return float(signal[is_near & (own.snrs < 12)].sum() / signal.sum()) if signal.any() else None


@check("eclipsing_binary", "above", "odd_even")
def odd_even_depth(evidence: Evidence) -> float | None:
    own, event = evidence.transits, evidence.ephemeris
    numbers = np.rint((own.middle - event.epoch) / event.period_days)[own.covered]
    # Depths differ between sectors, with the light of neighbours, and within one with the star's spots.
    variance = 1 / own.weight[own.covered] + (0.02 * own.depth) ** 2
    return _odd_against_even(numbers, (own.signal / own.weight)[own.covered], 1 / variance)


@check("eclipsing_binary", "above", "odd_even")
def odd_even_timing(evidence: Evidence) -> float | None:
    if evidence.fit is None or evidence.transits.middle.size < 3:
        return None
    found = evidence.candidate
    numbers, delays, information = transit_delays(
        found, evidence.fit.shape, evidence.filters.samples.exposure_days
    )
    if found.times:
        delays = delays + found.times.delays_at(found.ephemeris.epoch + numbers * found.ephemeris.period_days)
    return _odd_against_even(
        numbers, delays, 1 / (1 / information + (0.005 * found.ephemeris.duration_days) ** 2)
    )


def _odd_against_even(numbers: Floats, values: Floats, weights: Floats) -> float | None:
    """In sigma. The errors grow if the odd ones, or the even ones, disagree among themselves."""
    which = (numbers % 2).astype(np.int64)
    if not (totals := np.bincount(which, weights, 2)).all():
        return None
    means = np.bincount(which, weights * values) / totals
    scatter = max(float(weights @ (values - means[which]) ** 2) / max(values.size - 2, 1), 1.0)
    return float(abs(means[0] - means[1]) / np.sqrt(scatter * (1 / totals).sum()))


@check("eclipsing_binary", "above", "secondary")
def secondary(evidence: Evidence) -> float | None:
    if (found := evidence.secondary) is None:
        return None
    excess = found.depth - (_brightest_planet(evidence) if abs(found.phase - 0.5) < 0.1 else 0.0)
    # An eclipse must be significant. That it is too deep for a planet need only be likely.
    return min(found.sigma / found.by_chance, max(excess, 0.0) / found.error / 2)


def _brightest_planet(evidence: Evidence) -> float:
    """The deepest occultation that a planet could give: that of a mirror that also glows at its hottest."""
    if evidence.fit is None:
        return 0.0
    radii = max(
        min(orbit_radii(evidence.fit.parameters, evidence.stellar), evidence.fit.shape.orbit_radii), 2.0
    )
    teff = evidence.stellar.teff_k if evidence.stellar.teff_k > 0 else 6500.0
    day_side = teff * (2 / 3) ** 0.25 / np.sqrt(radii)
    quantum_k = (
        21_000 if evidence.mission in ("kepler", "k2") else 17_500
    )  # hc / k over the band's wavelength.
    glow = np.expm1(quantum_k / teff) / np.expm1(min(quantum_k / day_side, 500))
    return float(min(radii**-2 + glow, 0.1) * evidence.transits.depth)


@check("eclipsing_binary", "above", "orbit")
def ellipsoidal(evidence: Evidence) -> float | None:
    if not evidence.waves or evidence.fit is None:
        return None
    return max(evidence.waves[0].dimming - 4 * evidence.waves[0].error, 0.0) / evidence.transits.depth


@check("eclipsing_binary", "above", "fold")
def v_shape(evidence: Evidence) -> float | None:
    return evidence.fit.v_shape_sigma if evidence.fit else None


@check("eclipsing_binary", "above", "fold", "the radius less its error")
def radius_earth(evidence: Evidence) -> float | None:
    if evidence.fit is None:
        return None
    fitted, radius = evidence.fit.parameters, evidence.stellar.radius_solar
    ratio = (fitted.radius_ratio or 0.0) - (fitted.radius_ratio_error or 0.0)
    if radius > 0:
        return ratio * radius * EARTH_RADII_PER_SOLAR
    # Half the star's size or more is a binary whatever the star. Less cannot be judged.
    return ratio * 0.5 * EARTH_RADII_PER_SOLAR if ratio > 0.46 else None


@check("eclipsing_binary", "above", "fold")
def duration(evidence: Evidence) -> float | None:
    if evidence.fit is None or (density := Density.measured(evidence.stellar)) is None:
        return None
    fitted = evidence.fit.parameters
    central = central_duration_days(fitted.period_days, density) * (1 + min(fitted.radius_ratio or 0.0, 0.2))
    return (fitted.duration_hours - (fitted.duration_error_hours or 0.0)) / 24 / central


@check("off_target", "above", "centroid")
def centroid_pixels(evidence: Evidence) -> float | None:
    shift = evidence.centroid
    if shift is None:
        return None
    least = max(shift.offset_pixels - 3 * shift.error_pixels, 0.0)
    # With such an error, a source anywhere in the aperture would pass.
    return least if least or shift.error_pixels < 1.0 else None


@check("off_target", "above", "")
def contamination(evidence: Evidence) -> None:
    """It compares stars, so it is made once all of them have been vetted: see `matching.py`."""
