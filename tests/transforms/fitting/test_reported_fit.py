"""The reported parameters use the star, and their errors are honest."""

from dataclasses import replace

import numpy as np
import pytest

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.simulation.signals import Signal, inject, with_depth
from exobeam.transforms.transit_shape import transit_flux
from exobeam.transforms.vetting.checks import judge
from support.tools import configured
from support.vetting import PLANET, SUN, noise, vetted


def test_the_stars_density_settles_the_impact_and_a_wrong_star_is_flagged():
    planet = with_depth(replace(PLANET, impact=0.8), 7e-4)
    piece, giant = inject(noise(), planet), replace(SUN, radius_solar=5.0, logg=3.0)
    known, unknown, wrong = (
        vetted(piece, planet.ephemeris, stellar=x) for x in (SUN, StellarParameters(), giant)
    )
    assert known.parameters.fit == "stellar_density" and not known.warnings
    assert known.parameters.impact == pytest.approx(0.8, abs=0.08)
    assert known.parameters.transit_density_solar == pytest.approx(
        unknown.parameters.transit_density_solar, rel=0.2
    )
    assert (unknown.parameters.fit, unknown.warnings) == ("transit_alone", ())
    deep = vetted(inject(noise(), with_depth(PLANET, 1e-2)), PLANET.ephemeris, stellar=giant)
    assert deep.parameters.fit == "transit_alone" and "disagrees with its star" in deep.warnings[0]
    assert wrong.parameters.depth_ppm == pytest.approx(700, rel=0.15)


def test_the_stars_errors_go_into_the_planets():
    star = replace(SUN, radius_error_solar=0.1, teff_error_k=173.0)
    fit = vetted(inject(noise(), with_depth(PLANET, 1e-2)), PLANET.ephemeris, stellar=star).parameters
    assert fit.radius_error_earth / fit.radius_earth == pytest.approx(0.1, rel=0.1)
    # The temperature goes as the star's, and as the sixth root of its radius at a given gravity.
    assert fit.equilibrium_temperature_error_k / fit.equilibrium_temperature_k == pytest.approx(
        0.034, rel=0.1
    )
    # A clear transit gives the orbit's size where the listed gravity is of no use.
    vague = replace(SUN, logg=5.0, logg_error=2.0)
    other = vetted(inject(noise(), with_depth(PLANET, 1e-2)), PLANET.ephemeris, stellar=vague).parameters
    assert other.insolation_earth == pytest.approx(fit.insolation_earth, rel=0.1)
    assert other.insolation_error_earth < other.insolation_earth
    assert np.isnan(replace(SUN, radius_solar=2.0).over(star).radius_error_solar)


def test_a_phase_curve_does_not_deepen_the_transit():
    planet = with_depth(Signal("planet", 1.48, 0.3, 0.08, 3.2, 0.2, 0.0), 7e-3)
    piece = inject(noise(days=25), planet)
    hidden = replace(planet, epoch=planet.epoch + 0.74).dip(piece.time, 0.0) / planet.depth
    day_side = (
        6e-4 * np.sin(np.pi * (piece.time - planet.epoch) / 1.48) ** 2 * (1 - np.minimum(1.2 * hidden, 1))
    )
    fit = vetted(
        replace(piece, flux=piece.flux + day_side), planet.ephemeris, stellar=StellarParameters()
    ).parameters
    assert fit.depth_ppm == pytest.approx(7000, rel=0.015)


def test_an_exposure_smears_a_transit_by_its_own_length():
    phase, geometry, exposure = np.linspace(-0.1, 0.1, 201), (3.0, 0.1, 9.0, 0.3), 0.0204
    instants = phase[:, None] + exposure * np.linspace(-0.4995, 0.4995, 1000)
    exact = transit_flux(instants.ravel(), *geometry).reshape(instants.shape).mean(axis=1)
    np.testing.assert_allclose(transit_flux(phase, *geometry, exposure), exact, atol=1e-5)


@pytest.mark.parametrize("minutes", [0, 8])
def test_each_transit_is_timed_within_its_error(minutes):
    planet, piece = with_depth(replace(PLANET, period_days=2.1, orbit_radii=6.9), 4e-3), noise(days=150)

    def delay(time):
        return minutes / 1440 * np.sin(np.rint((time - planet.epoch) / 2.1) / 3)

    flux = piece.flux * (1 - planet.dip(piece.time - delay(piece.time), 10 / 1440))
    event = vetted(replace(piece, flux=flux), planet.ephemeris)
    times, errors = np.array([(x.time, x.error_days) for x in event.timings]).T
    misses = (times - delay(times) - planet.epoch + 1.05) % 2.1 - 1.05
    assert times.size == 71 and 0.75 < np.std(misses / errors) < 1.25
    assert event.parameters.ttv_sigma > 10 if minutes else event.parameters.ttv_sigma < 2
    assert event.parameters.duration_hours == pytest.approx(24 * planet.duration_days, rel=0.015)


def test_crowding_and_depths_that_differ_are_warned_of():
    first, second = (noise(days=54).select(np.arange(start, start + 3700)) for start in (0, 4000))
    pieces = [
        replace(inject(first, PLANET), product="spoc", segment=1, crowding=0.3),
        replace(inject(second, replace(PLANET, depth=3e-3)), product="spoc", segment=2),
    ]
    settings, event = configured(), Ephemeris(3.7, 1.3, 0.11)
    found = judge(
        StarEvents(Observations("tess", pieces), [event], settings.processing).evidence(0, SUN),
        settings.vetting,
    )
    assert [warning.partition(":")[0] for warning in found.warnings] == [
        "crowded",
        "depth differs between sectors",
    ]
