"""The transit model, against batman."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from exobeam.transforms.transit_shape import LIMB_DARKENING, transit_flux


@given(
    ratio=st.floats(0.005, 0.45),
    orbit_radii=st.floats(2, 200),
    impact=st.floats(0, 1),
    exposure=st.sampled_from([(0.0, 1), (2 / 1440, 1), (10 / 1440, 5), (0.0204, 14)]),
)
def test_a_whole_orbit_agrees_with_batman(ratio, orbit_radii, impact, exposure):
    batman = pytest.importorskip("batman")
    # batman is off by 5e-4 at the one instant at which the planet's edge touches the star's centre.
    assume(abs(impact - ratio) > 1e-6)
    period, (exposure_days, samples) = 3.7, exposure
    around_transit = np.linspace(-1, 1, 101) * period / np.pi / orbit_radii
    phase = np.concatenate([around_transit, around_transit + period / 2])
    orbit = batman.TransitParams()
    orbit.t0, orbit.per, orbit.rp, orbit.a, orbit.ecc, orbit.w = 0, period, ratio, orbit_radii, 0, 90
    orbit.inc = np.degrees(np.arccos(impact / orbit_radii))
    orbit.limb_dark, orbit.u = "quadratic", list(LIMB_DARKENING)
    # batman samples an exposure's very ends. These are the middles of its equal parts.
    sampled_days = exposure_days * (1 - 1 / samples)
    peer = batman.TransitModel(orbit, phase, supersample_factor=samples, exp_time=sampled_days)
    ours = transit_flux(phase, period, ratio, orbit_radii, impact, exposure_days)
    np.testing.assert_allclose(ours, peer.light_curve(orbit), rtol=0, atol=1e-7)
    assert ours.min() < 1


def test_no_points_give_no_flux():
    assert transit_flux(np.empty(0), 3, 0.1, 10, 0, 0.02).shape == (0,)
