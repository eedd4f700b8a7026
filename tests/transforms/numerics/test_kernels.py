"""The compiled kernels agree with slow, plain versions of themselves."""

import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exobeam.configs.processing import NormalizeArgs
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.trend import spline_trend
from exobeam.transforms.features.views import normalise
from exobeam.transforms.numerics.binning import fold, median_bins
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_keep
from support import plain
from support.tools import run

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SPACINGS = np.geomspace(0.5, 20, 5)


def awkward_values(random):
    size = int(random.integers(1, 3000))
    return (
        random.choice(
            [
                random.normal(size=size),
                random.standard_cauchy(size),
                random.integers(0, 4, size),
                np.arange(size),
                np.zeros(size),
            ]
        )
        * 1.0
    )


def trend_of(segments):
    time, flux = (np.concatenate(parts) for parts in zip(*segments, strict=True))
    return spline_trend(
        time, flux, np.cumsum([0, *(len(t) for t, _ in segments)]), NormalizeArgs(bkspace_num=5)
    )


@given(seeds)
def test_median(random):
    values = awkward_values(random)
    assert median(values) == np.median(values)


@given(seeds, st.sampled_from([1.0, 3.0, 5.0]))
def test_robust_cut(random, cut):
    values = awkward_values(random)
    assert np.array_equal(robust_keep(values, cut), plain.robust_keep(values, cut))


@given(seeds)
def test_fold(random):
    time = random.uniform(0, 1500, 500)
    period = random.uniform(0.2, 400)
    epoch = random.uniform(-500, 2000)
    np.testing.assert_allclose(
        fold(time, period, epoch), np.mod(time - epoch + period / 2, period) - period / 2, atol=1e-10
    )


@given(seeds, st.integers(2, 80), st.floats(0.001, 1.0))
def test_bins_that_overlap_or_leave_gaps(random, bins, width):
    y = awkward_values(random)
    x = random.uniform(-1.2, 1.2, y.size).round(int(random.integers(1, 9)))
    np.testing.assert_array_equal(
        median_bins(x, y, -1.0, 1.0, bins, width, np.empty(0))[0], plain.median_bins(x, y, -1, 1, bins, width)
    )


@pytest.mark.parametrize("seed", range(12))
def test_spline_search(seed):
    random, segments = np.random.default_rng(seed), []
    for index, size in enumerate([*random.integers(40, 900, 3), 3]):
        time = 100 + 30 * index + 0.0204 * np.sort(random.choice(int(1.2 * size) + 1, size, replace=False))
        flux = 5e4 + 200 * np.sin(time * random.uniform(0.1, 3)) + 10 * random.standard_t(4, size)
        flux[time % 3.3 < 0.15] -= random.choice([0, 100, 5000])
        segments.append((time, flux))
    expected, spacing, bic = plain.choose_spline(segments, SPACINGS)
    trend = trend_of(segments)
    assert (trend.knot_spacing_days, trend.bic) == (spacing, pytest.approx(bic, rel=1e-8))
    np.testing.assert_allclose(trend.values, expected, rtol=1e-8)


def test_a_hole_under_a_basis_function_rules_the_spacing_out():
    time = np.r_[np.arange(0, 5, 0.02), np.arange(8, 13, 0.02)]
    flux = 100 + np.sin(3 * time) + np.random.default_rng(0).normal(0, 0.01, time.size)
    assert (
        trend_of([(time, flux)]).knot_spacing_days == plain.choose_spline([(time, flux)], SPACINGS)[1] > 0.5
    )


def test_an_enormous_spike_leaves_no_trace_on_other_points():
    time = np.arange(0, 10, 0.02)
    flux = 100 + np.random.default_rng(0).normal(0, 0.01, time.size)
    flux[250] = 1e18
    np.testing.assert_allclose(np.delete(trend_of([(time, flux)]).values, 250), 100, atol=0.02)


def test_flat_flux_gives_a_flat_trend_and_a_finite_view():
    np.testing.assert_allclose(trend_of([(np.arange(0, 10, 0.02), np.full(500, 7.0))]).values, 7)
    assert not normalise(np.ones(11))[0].any()


def test_too_few_points_are_named():
    with pytest.raises(LightCurveError, match="4 points"):
        trend_of([(np.arange(3.0), np.ones(3))])


@pytest.mark.long
def test_a_first_run_and_a_cached_one_agree_to_the_last_bit(tmp_path):
    script = (
        "import hashlib, numpy as np, exobeam\n"
        "time = 0.02 * np.arange(20_000)\n"
        "flux = 1e4 + 300 * np.sin(time) + np.random.default_rng(0).standard_t(3, time.size)\n"
        "print(hashlib.sha256(exobeam.detrend(time, flux).trend).hexdigest())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, cached = (run(sys.executable, "-c", script, env=environment) for _ in range(2))
    assert first == cached and any(tmp_path.rglob("*.nbc"))
