"""Each vetting test has a simulated impostor that fails it by name, and the limit that is given decides."""

from dataclasses import replace

import numpy as np
import pytest

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.simulation.signals import inject, with_depth
from exobeam.transforms.vetting.checks import CHECKS
from support.vetting import PLANET, SUN, failed, noise, vetted

EVENT = PLANET.ephemeris


def changed(**changes):
    signal = replace(PLANET, **changes)
    return inject(noise(centroids=True), signal), signal.ephemeris


def with_dips(piece, middles, depth, days=EVENT.duration_days):
    is_in = (np.abs(piece.time[:, None] - np.atleast_1d(middles)) < days / 2).any(axis=1)
    return replace(piece, flux=piece.flux - depth * is_in)


def phase_of(piece, period_days=EVENT.period_days):
    return (piece.time - EVENT.epoch + period_days / 2) % period_days - period_days / 2


def among_many_like_dips():
    middles = np.random.default_rng(0).uniform(0, 60, 25)
    return with_dips(noise(), [1.3, 36.3, *middles], 6e-4), replace(EVENT, period_days=35.0)


def one_glitch():
    return with_dips(noise(), 21.3, 0.01), replace(EVENT, period_days=20.0)


def as_bright_as_it_is_faint():
    piece = inject(noise(), with_depth(PLANET, 3e-4))
    return with_dips(piece, 2.5 + 3.7 * np.arange(16), -3e-4), EVENT


def in_a_ragged_fold():
    piece = inject(noise(), with_depth(PLANET, 3e-4))
    steps = np.random.default_rng(0).normal(0, 1.5e-4, 33)
    steps[10:14] = 0  # The transit is here.
    return replace(piece, flux=piece.flux + steps[(piece.time % 3.7 / 3.7 * 33).astype(int)]), EVENT


def wave(period_days, amplitude, piece):
    dimming = amplitude * np.cos(2 * np.pi * (piece.time - EVENT.epoch) / period_days)
    return replace(piece, flux=piece.flux - dimming)


def sawtooth():
    piece = noise()
    since_jump = phase_of(piece) + 0.05
    return replace(
        piece, flux=piece.flux - 6e-3 * (since_jump > 0) * np.exp(-np.abs(since_jump) / 0.04)
    ), EVENT


def before_each_gap(data_end_days):
    piece = inject(noise(), with_depth(PLANET, 5e-4))
    return piece.select((phase_of(piece) < data_end_days) | (phase_of(piece) > 1.0)), EVENT


def eccentric_twins():
    first = replace(PLANET, period_days=7.4, orbit_radii=20.0)
    return inject(inject(noise(), first), replace(first, epoch=first.epoch + 3.7 + 0.02)), EVENT


IMPOSTORS = {
    "snr": lambda: changed(depth=4e-5),
    "transits": lambda: changed(period_days=70.0, orbit_radii=70.0),
    "robust_snr": among_many_like_dips,
    "consistency": one_glitch,
    "uniqueness": as_bright_as_it_is_faint,
    "folded_snr": in_a_ragged_fold,
    "sine": lambda: (wave(0.8, 2e-3, noise()), Ephemeris(0.8, EVENT.epoch, 0.15)),
    "asymmetry": sawtooth,
    "duty_cycle": lambda: changed(period_days=0.5, orbit_radii=1.3, impact=0.0),
    "edges": lambda: before_each_gap(0.03),
    "near_gaps": lambda: before_each_gap(0.22),
    "odd_even_depth": lambda: changed(kind="twin", period_days=7.4, orbit_radii=16.0, secondary_ratio=0.7),
    "odd_even_timing": eccentric_twins,
    "secondary": lambda: changed(secondary_ratio=0.3),
    "ellipsoidal": lambda: (wave(3.7 / 2, 5e-4, inject(noise(), PLANET)), EVENT),
    "v_shape": lambda: changed(radius_ratio=0.8, impact=1.2, depth=0.15),
    "radius_earth": lambda: changed(radius_ratio=0.3, depth=0.1),
    "duration": lambda: changed(orbit_radii=2.6),
    "centroid_pixels": lambda: changed(offset_x_pixels=2.0),
}


# `contamination` compares stars, and is in test_matching.py. `pixel_offset` is in test_pixels.py.
@pytest.mark.parametrize("name", [name for name in CHECKS if name not in ("contamination", "pixel_offset")])
def test_an_impostor_fails_this_test_unless_it_is_switched_off(name):
    piece, event = IMPOSTORS[name]()
    result = vetted(piece, event)
    assert name in failed(result) and f"{name} " in result.reasons
    assert result.verdict == CHECKS[name].verdict
    assert failed(vetted(piece, event, settings=[f"vetting.limits.{name}=null"])) == failed(result) - {name}


@pytest.mark.parametrize(
    ("orbit_radii", "verdict"),
    [(7.0, "eclipsing_binary"), (22.0, "planet_candidate")],
    ids=["F star", "M dwarf"],
)
def test_without_a_stellar_radius_the_transits_duration_tells_the_companions_size(orbit_radii, verdict):
    signal = with_depth(replace(PLANET, orbit_radii=orbit_radii), 0.06)
    assert vetted(inject(noise(), signal), signal.ephemeris, stellar=StellarParameters()).verdict == verdict


def test_two_transits_may_differ_as_spots_make_them_but_not_as_a_binarys_eclipses_do():
    def verdict(second_depth):
        first = with_depth(replace(PLANET, period_days=80.0, orbit_radii=100.0), 5e-3)
        piece = inject(inject(noise(), first), replace(first, epoch=41.3, depth=second_depth))
        return vetted(piece, replace(first.ephemeris, period_days=40.0), stellar=SUN).verdict

    assert (verdict(3.8e-3), verdict(2e-3)) == ("planet_candidate", "eclipsing_binary")


def test_a_transit_beside_another_planets_is_kept_unless_the_others_are_cut():
    outer = with_depth(replace(PLANET, period_days=33.4, epoch=5.08, orbit_radii=44.0), 1e-3)
    piece = inject(inject(noise(), with_depth(PLANET, 8e-4)), outer)
    kept = vetted(piece, outer.ephemeris, EVENT)
    assert (kept.verdict, kept.parameters.depth_ppm) == ("planet_candidate", pytest.approx(1000, rel=0.15))
    assert "transits" in failed(
        vetted(piece, outer.ephemeris, EVENT, settings=["processing.other_events=cut"])
    )
