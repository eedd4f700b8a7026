from dataclasses import replace

import numpy as np
import pytest

import exobeam
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.dips import to_dips
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import bands, box_periodogram
from exobeam.transforms.search.vetting import repeats
from exobeam.transforms.simulation.signals import Signal, inject
from support import plain
from support.tools import configured, csv_rows, curve_of

SUN = Density(1.0, 0.25)
PLANET = Signal("planet", 7.3, 3.1, 0.03, 15.0, 0.3, depth=6e-4)


def noise(seed, *stretches):
    time = np.concatenate([np.arange(start, stop, 0.0204) for start, stop in stretches or [(0, 90)]])
    return Piece(
        "", "csv", None, None, time, 1 + np.random.default_rng(seed).normal(0, 1e-4, time.size), "flux"
    )


def found_in(piece):
    return [
        detection.fit for detection in StarSearch([piece], StellarParameters(), configured()).run().detections
    ]


def periods_of(folder, star):
    curve = curve_of(folder, star, configured())
    search = StarSearch(finite_pieces(curve, configured().light_curves), curve.stellar, configured()).run()
    return np.array([detection.fit.ephemeris.period_days for detection in search.detections])


@pytest.mark.parametrize("stretches", [[(0, 90)], [(0, 25), (700, 725)]])
@pytest.mark.parametrize("period", [0.61, 3.7, 19.3])
def test_the_kernel_agrees_with_the_plain_search(period, stretches):
    piece = inject(
        noise(1, *stretches), replace(PLANET, period_days=period, orbit_radii=4.2 * period ** (2 / 3))
    )
    dips = to_dips(piece.time, piece.flux)
    grid = period_grid(dips.span_days, dips.observed_days, SUN, configured().search)
    grid = np.union1d(grid, [period])
    power = box_periodogram(dips, grid, SUN).power
    at = int(np.searchsorted(grid, period))
    durations = next(widths for band, widths in bands(grid, SUN) if band.start <= at < band.stop)
    expected = max(
        plain.box_snr(dips.time, dips.dip, dips.weight, period, [x]) / dips.red_noise(x) for x in durations
    )
    # Bins and whole-bin shifts smear a transit a little.
    assert 0.87 * expected < power[at] < 1.03 * expected
    assert power[at] > 0.9 * power.max()


def test_a_planet_is_measured():
    (fit,) = found_in(inject(noise(2), PLANET))
    assert fit.ephemeris.period_days == pytest.approx(7.3, abs=1e-3)
    assert fit.ephemeris.epoch == pytest.approx(3.1, abs=0.01)
    assert (fit.ephemeris.duration_days, fit.depth) == pytest.approx((PLANET.duration_days, 6e-4), rel=0.12)


def test_a_binary_is_reported_once():
    binary = replace(PLANET, radius_ratio=0.3, depth=0.1, secondary_ratio=0.3)
    assert [fit.ephemeris.period_days for fit in found_in(inject(noise(3), binary))] == [
        pytest.approx(7.3, abs=1e-3)
    ]


def test_noise_bad_cadences_and_gap_edges_give_nothing():
    piece = noise(4, (0, 20), (22, 42), (44, 64), (66, 86))
    piece.flux[np.searchsorted(piece.time, [5, 15, 25, 35])] -= 0.01
    piece.flux[:] -= 2e-3 * np.exp(-(piece.time % 22) / 0.06)
    assert found_in(piece) == found_in(noise(5)) == []


def test_one_deep_glitch_does_not_hide_a_planet():
    piece = inject(noise(6), PLANET)
    piece.flux[np.abs(piece.time - 50.5) < 0.1] -= 0.02
    assert [fit.ephemeris.period_days for fit in found_in(piece)] == [pytest.approx(7.3, abs=1e-3)]


def test_a_resonant_planet_is_no_harmonic():
    first = [Ephemeris(10.0, 0.0, 0.15)]
    assert repeats(Ephemeris(20.0002, 3.0, 0.15), first, 1400)
    assert not repeats(Ephemeris(20.05, 3.0, 0.15), first, 1400)


@pytest.mark.parametrize("grid", ["cube_root", "frequency", "period", "log"])
def test_each_grid_through_the_notebook_api(grid):
    piece = inject(noise(7), PLANET)
    found = exobeam.periodogram(
        piece.time, piece.flux, config=configured(f"search.grid={grid}", "search.min_period_days=3")
    )
    even_in = {
        "cube_root": np.cbrt(1 / found.period_days),
        "frequency": 1 / found.period_days,
        "period": found.period_days,
        "log": np.log(found.period_days),
    }
    assert np.ptp(np.diff(even_in[grid])) < 1e-9
    assert found.best_period_days == pytest.approx(7.3, abs=5e-3)


def test_the_confirmed_kepler_planets(real):
    kois = csv_rows(real / "tables/koi_cumulative.csv")
    matched = 0
    others = 0
    for star in (11442793, 6541920, 6850504, 757450, 2985767):
        periods = periods_of(real / "kepler", star)
        count = sum(
            np.isclose(periods, float(x["koi_period"]), rtol=1e-3).any()
            for x in kois
            if x["kepid"] == str(star)
        )
        matched, others = matched + count, others + periods.size - count
    assert matched >= 18
    assert others <= 5


@pytest.mark.parametrize(
    ("folder", "star", "period"),
    [
        ("tess", 25155310, 3.28879),
        ("tess", 413248763, 3.93060),
        ("tess", 35516889, 0.788839),
        ("k2", 246389858, 1.20898),
        ("kepler", 2693092, 39.8415),
    ],
)
def test_other_real_signals_come_first(real, folder, star, period):
    assert periods_of(real / folder, star)[0] == pytest.approx(period, rel=2e-4)
