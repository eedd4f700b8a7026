"""A planet passes and gets its parameters, whatever else is in its light curve.

Signals are simulated.
"""

from dataclasses import replace

import numpy as np
import pytest

import exobeam
from exobeam.errors import InputError
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.simulation.signals import Signal, inject, with_depth
from exobeam.transforms.vetting.checks import judge
from support.tools import configured
from support.vetting import PLANET, evidence_of, failed, noise, vetted


def test_a_planet_passes_and_is_measured():
    event = vetted(inject(noise(centroids=True), PLANET), PLANET.ephemeris)
    fitted = event.parameters
    assert (event.verdict, event.reasons) == ("planet_candidate", "")
    assert [x.name for x in event.findings if not x.is_made] == ["pixel_offset", "contamination"]
    assert fitted.radius_earth == pytest.approx(109.1 * PLANET.radius_ratio, rel=0.05)
    # At 3.7 days around the Sun, the orbit is 0.0468 au.
    assert (fitted.insolation_earth, fitted.equilibrium_temperature_k) == pytest.approx((456, 1177), rel=0.02)
    assert (
        abs(np.log(fitted.transit_density_solar))
        < 2 * fitted.transit_density_error_solar / fitted.transit_density_solar
    )


def test_what_cannot_be_tested_is_not_passed():
    event = vetted(
        inject(noise(), PLANET),
        PLANET.ephemeris,
        stellar=StellarParameters(),
        settings=["vetting.limits.sine=null"],
    )
    not_made = {x.name for x in event.findings if not x.is_made}
    assert not_made == {"centroid_pixels", "duration", "sine", "pixel_offset", "contamination"}
    assert event.parameters.radius_earth is None


def test_a_hot_jupiters_occultation_is_no_secondary_eclipse():
    jupiter = with_depth(Signal("planet", 0.9, 0.3, 0.1, 3.9, 0.3, depth=0.0, secondary_ratio=0.03), 0.012)
    evidence = evidence_of(inject(noise(), jupiter), jupiter.ephemeris, mission="tess")
    assert evidence.secondary.depth == pytest.approx(360e-6, rel=0.2) and evidence.secondary.sigma > 10
    assert judge(evidence, configured().vetting).verdict == "planet_candidate"


def test_variability_and_one_glitch_are_false_alarms():
    wave, glitch = noise(), noise()
    wave.flux[:] -= 2e-3 * np.cos(2 * np.pi * wave.time / 0.8)
    assert vetted(wave, replace(PLANET.ephemeris, period_days=0.8, epoch=0.0)).verdict == "false_alarm"
    glitch.flux[np.abs(glitch.time - 21.3) < 0.06] -= 0.01
    event = vetted(glitch, replace(PLANET.ephemeris, period_days=20.0))
    assert event.verdict == "false_alarm" and "consistency" in failed(event)


def test_a_drifted_ephemeris_is_recentred_and_other_events_are_taken_out():
    giant = with_depth(replace(PLANET, period_days=2.3, epoch=0.4), 0.02)
    weak = with_depth(PLANET, 4e-4)
    # An epoch from 200 orbits earlier, with a period that is 0.05% too long, is nine hours late.
    stale = replace(weak.ephemeris, period_days=3.7 * 1.0005, epoch=1.3 - 200 * 3.7)
    event = vetted(inject(inject(noise(), giant), weak), stale, giant.ephemeris)
    assert event.verdict == "planet_candidate" and event.shift_minutes == pytest.approx(-554, abs=15)
    assert event.parameters.depth_ppm == pytest.approx(400, rel=0.2)


def test_an_interval_of_lost_pointing_does_not_reject_a_planet():
    piece = inject(noise(), weak := with_depth(PLANET, 5e-4))
    lost = np.abs(piece.time - 19.9) < 0.6
    piece.flux[lost] -= np.random.default_rng(1).exponential(0.01, lost.sum())
    event = vetted(piece, weak.ephemeris)
    assert event.verdict == "planet_candidate" and event.parameters.depth_ppm == pytest.approx(500, rel=0.2)


def test_errors_hold_the_truth_in_red_noise():
    pulls = []
    for seed in range(40):
        piece, random = noise(seed, 40), np.random.default_rng(100 + seed)
        piece.flux[:] += np.convolve(random.normal(0, 8e-4, piece.time.size), np.full(12, 1 / 12), "same")
        signal = with_depth(replace(PLANET, impact=random.uniform(0, 0.85)), 2e-3)
        fit = vetted(inject(piece, signal), signal.ephemeris).parameters
        pulls.append(
            [
                (fit.period_days - 3.7) / fit.period_error_days,
                ((fit.epoch - 1.3 + 1) % 3.7 - 1) / fit.epoch_error_days,
                (fit.depth_ppm - 2000) / fit.depth_error_ppm,
                (fit.duration_hours - 24 * signal.duration_days) / fit.duration_error_hours,
                (fit.radius_ratio - signal.radius_ratio) / fit.radius_ratio_error,
            ]
        )
    scatter = np.sqrt(np.mean(np.square(pulls), axis=0))
    # Red noise hurts a transit's sharp edges less than its depth, so the errors of times are on the safe
    # side.
    assert (scatter < 1.25).all() and (scatter > [0.45, 0.45, 0.7, 0.45, 0.7]).all()


def test_one_light_curve_in_a_notebook():
    piece = inject(noise(), replace(PLANET, secondary_ratio=0.3))
    event = {"period_days": 3.7, "epoch": 1.3, "duration_hours": 2.7}
    result = exobeam.vet_event(piece.time, piece.flux, stellar={"radius_solar": 1.0}, **event)
    assert result.verdict == "eclipsing_binary" and result.tests["secondary"].failed
    marked = {
        x.get_title("left").split()[0]: [y.get_text() for y in x.texts] for x in result.plot().axes if x.texts
    }
    assert marked == {"secondary": [f"failed: {result.reasons}"]}
    with pytest.raises(InputError, match="stellar has no mass"):
        exobeam.vet_event(piece.time, piece.flux, stellar={"mass": 1.0}, **event)
