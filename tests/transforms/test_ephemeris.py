"""How two ephemerides are related."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exobeam.transforms.ephemeris import Ephemeris, relate


@pytest.mark.parametrize(
    ("first", "second", "options", "ratio"),
    [
        (3.02, 3.0, {"tolerance": 0.01}, 1),
        (3.04, 3.0, {"tolerance": 0.01}, None),
        (6.0, 3.0, {"tolerance": 0.01}, None),
        (1.0, 3.0, {"tolerance": 0.01, "highest_multiple": 3}, 1 / 3),
        (12.0, 3.0, {"tolerance": 0.01, "highest_multiple": 3}, None),
        (4.51, 3.0, {"tolerance": 0.01, "ratio": 1.5}, 1.5),
        (3.0, 4.5, {"tolerance": 0.01, "ratio": 1.5}, None),
        # The same fraction of the period is ten times the slip at the tenth harmonic.
        (1.005, 1.0, {"slip": 0.01, "highest_multiple": 45}, 1),
        (10.05, 1.0, {"slip": 0.01, "highest_multiple": 45}, None),
        (np.nan, 3.0, {"tolerance": 0.01}, None),
    ],
)
def test_periods_are_related_within_the_callers_tolerance(first, second, options, ratio):
    relation = relate(first, second, **options)
    assert (relation.ratio if relation.holds else None) == ratio


@given(st.floats(0.2, 50), st.integers(1, 8), st.integers(-500, 500), st.floats(-0.49, 0.49))
def test_a_harmonic_is_found_either_way_round_with_its_offset(period, multiple, orbits, phase):
    short = Ephemeris(period, 100.0, 0.1)
    long = Ephemeris(multiple * period, 100.0 + (orbits + phase) * period, 0.1)
    for pair in ((short, long), (long, short)):
        relation = relate(*pair, tolerance=1e-9, highest_multiple=8)
        assert relation.holds and relation.multiple == multiple
        assert relation.offset_days == pytest.approx(abs(phase) * period, abs=1e-8)
