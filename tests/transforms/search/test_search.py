"""The search finds planets with their true periods, and says what it is unsure of.

Signals here are simulated.
"""

from dataclasses import replace

import numpy as np
import pytest

import exobeam
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import prepare_samples
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import bands, box_periodogram
from exobeam.transforms.simulation.signals import Signal, inject
from support import plain
from support.tools import configured

SUN = Density(1.0, 0.25)
PLANET = Signal("planet", 7.3, 3.1, 0.03, 15.0, 0.3, depth=6e-4)


def noise(seed, *stretches, minutes=29.4):
    time = np.concatenate([np.arange(*ends, minutes / 1440) for ends in stretches or [(0, 90)]])
    scatter = 1e-4 * np.sqrt(29.4 / minutes)
    return Piece(
        "", "csv", None, None, time, 1 + np.random.default_rng(seed).normal(0, scatter, time.size), "flux"
    )


def planet(period_days, epoch=3.1, depth=2e-3):
    return replace(
        PLANET, period_days=period_days, epoch=epoch, depth=depth, orbit_radii=4.2 * period_days ** (2 / 3)
    )


def searched(*pieces, settings=()):
    return StarSearch(pieces, StellarParameters(), configured(*settings)).run()


def periods_in(*pieces, settings=()):
    return sorted(x.ephemeris.period_days for x in searched(*pieces, settings=settings).detections)


@pytest.mark.parametrize("stretches", [[(0, 90)], [(0, 25), (700, 725)]])
@pytest.mark.parametrize("period", [0.61, 3.7, 19.3])
def test_the_kernel_agrees_with_the_plain_search(period, stretches):
    settings = configured("processing.normalize_method=none")
    filters = FilteredCurve(
        prepare_samples([inject(noise(1, *stretches), planet(period, depth=6e-4))], (), settings.processing)
    )
    grid = np.union1d(
        period_grid(filters.samples.span_days, filters.samples.observed_days, SUN, settings.search), [period]
    )
    power, at = box_periodogram(filters, grid, SUN).power, int(np.searchsorted(grid, period))
    expected = 0.0
    for long in (True, False):
        durations = next(x for band, x in bands(grid, SUN, long=long) if band.start <= at < band.stop)
        dips = filters.dips(1.2 * durations[0])
        snrs = [plain.box_snr(dips.time, dips.dip, dips.weight, period, [x]) for x in durations]
        expected = max(expected, *(snrs / dips.noise(durations)))
    # Bins and whole-bin shifts smear a transit a little.
    assert 0.85 * expected < power[at] < 1.06 * expected
    assert power[at] > 0.9 * power.max()


def test_a_planet_is_measured():
    (found,) = searched(inject(noise(2), PLANET)).detections
    assert (found.ephemeris.period_days, found.ephemeris.epoch) == pytest.approx((7.3, 3.1), rel=3e-3)
    assert (found.ephemeris.duration_days, found.depth) == pytest.approx(
        (PLANET.duration_days, 6e-4), rel=0.12
    )
    assert found.other_periods_days == () and found.times is None


def test_a_binary_is_reported_once():
    binary = replace(PLANET, radius_ratio=0.3, depth=0.1, secondary_ratio=0.3)
    assert periods_in(inject(noise(3), binary)) == pytest.approx([7.3], abs=1e-3)


def test_noise_waves_bad_cadences_and_gap_edges_give_nothing():
    piece = noise(4, (0, 20), (22, 42), (44, 64), (66, 86))
    piece.flux[np.searchsorted(piece.time, [5, 15, 25, 35])] -= 0.01
    piece.flux[:] -= 2e-3 * np.exp(-(piece.time % 22) / 0.06)
    pulsating = noise(5)
    pulsating.flux[:] += 2.5e-5 * np.sin(2 * np.pi * pulsating.time / 0.11)
    for search in map(searched, (piece, noise(5), pulsating)):
        assert search.detections == search.singles == [] and search.peaks


def test_one_deep_glitch_does_not_hide_a_planet_and_is_no_single_transit():
    piece = inject(noise(6), PLANET)
    piece.flux[:] -= 0.02 * (piece.time > 50.5) * np.exp(-np.abs(piece.time - 50.5) / 0.15)
    search = searched(piece)
    assert [x.ephemeris.period_days for x in search.detections] == pytest.approx([7.3], abs=1e-3)
    assert search.singles == []


@pytest.mark.parametrize("outer", [8.43, 6.31])
def test_two_planets_near_a_resonance_are_both_found(outer):
    piece = inject(inject(noise(7, (0, 27)), planet(4.2, 1.0)), planet(outer, 2.3))
    assert periods_in(piece) == pytest.approx([4.2, outer], rel=2e-3)


def test_planets_with_few_transits_each_are_not_each_others_noise():
    piece = noise(16, (0, 27))
    for period, epoch, depth_ppm in ((5.9, 1.9, 350), (8.7, 4.4, 390), (12.3, 6.1, 380), (16.9, 0.8, 560)):
        piece = inject(piece, planet(period, epoch, depth=depth_ppm * 1e-6))
    assert periods_in(piece) == pytest.approx([5.9, 8.7, 12.3, 16.9], rel=5e-3)
    # A raised threshold leaves out the weaker ones, and changes nothing else.
    found = sorted(searched(piece).detections, key=lambda x: x.snr)
    raised = searched(piece, settings=[f"search.min_snr={(found[1].snr + found[2].snr) / 2}"])
    assert {x.ephemeris for x in raised.detections} == {x.ephemeris for x in found[2:]}


def test_two_clear_transits_of_unequal_depth_are_one_event():
    piece = inject(inject(noise(17, (0, 27)), planet(60.0, 4.0)), planet(60.0, 22.0, depth=1.6e-3))
    search = searched(piece)
    assert [x.ephemeris.period_days for x in search.detections] == pytest.approx([18.0], rel=2e-3)
    assert search.singles == []


def test_a_high_threshold_still_finds_a_brief_transit():
    brief = replace(planet(5.0, depth=9e-4), orbit_radii=45.0)
    piece = inject(noise(18, (0, 27), minutes=2), brief)
    assert periods_in(piece, settings=["search.min_snr=12"]) == pytest.approx([5.0], rel=1e-3)


def test_steady_transits_get_no_timing_variations():
    for seed in range(6):
        piece = inject(noise(seed, (0, 80), minutes=10), planet(4.1, depth=3e-4))
        piece.flux[:] += np.convolve(
            np.random.default_rng(seed).normal(0, 1e-5, piece.time.size), np.ones(12), "same"
        )
        search = searched(piece)
        assert [x.times for x in search.detections] == [None] and search.singles == []


def test_transits_that_fill_much_of_a_short_night_keep_their_depth():
    clear = np.flatnonzero(np.random.default_rng(0).random(100) < 0.6)
    piece = inject(noise(19, *((night, night + 0.2) for night in clear), minutes=5), planet(2.73, depth=1e-3))
    (found,) = searched(piece).detections
    assert found.ephemeris.period_days == pytest.approx(2.73, rel=1e-3)
    assert found.depth == pytest.approx(1e-3, rel=0.1)


@pytest.mark.parametrize("stitched", [False, True])
def test_one_fast_sector_among_slow_ones(stitched):
    sectors = [
        inject(noise(n, (27.4 * n, 27.4 * n + 27), minutes=x), planet(26.0))
        for n, x in enumerate((30, 2, 30))
    ]
    whole = replace(
        sectors[0],
        time=np.concatenate([x.time for x in sectors]),
        flux=np.concatenate([x.flux for x in sectors]),
    )
    (found,) = searched(*([whole] if stitched else sectors)).detections
    assert (found.ephemeris.period_days, found.transits) == (pytest.approx(26, rel=1e-3), 4)


@pytest.mark.parametrize("rotation_days", [0.31, 1.1])
def test_a_planet_on_a_fast_rotator(rotation_days):
    piece = inject(noise(8, (0, 27), minutes=10), planet(3.7))
    angle = 2 * np.pi * piece.time / rotation_days
    piece.flux[:] *= 1 + 0.01 * np.sin(angle) + 0.002 * np.sin(2 * angle + 1)
    (found,) = searched(piece).detections
    assert (found.ephemeris.period_days, found.depth) == (
        pytest.approx(3.7, rel=1e-3),
        pytest.approx(2e-3, rel=0.2),
    )


def test_a_long_transit_at_a_fast_cadence_keeps_its_depth():
    signal = replace(planet(33.0, depth=1e-3), orbit_radii=22.0)
    (found,) = searched(inject(noise(9, (0, 80), minutes=1), signal)).detections
    assert (found.ephemeris.duration_days, found.depth) == pytest.approx(
        (signal.duration_days, 1e-3), rel=0.08
    )


def test_transits_that_come_early_and_late_give_their_mean_period():
    piece = noise(10, (0, 200))
    delays = 0.14 * np.sin(2 * np.pi * piece.time / 95)
    piece.flux[:] -= planet(6.4).dip(piece.time - delays, 0.02)
    (found,) = searched(piece).detections
    assert found.ephemeris.period_days == pytest.approx(6.4, rel=2e-3)
    assert found.times.delays_days.std() == pytest.approx(0.1, rel=0.2)


def test_a_period_under_the_range_is_found_or_named():
    piece = inject(noise(11, (0, 27), minutes=2), replace(planet(0.27), orbit_radii=3.0))
    assert periods_in(piece) == pytest.approx([0.27], rel=1e-3)
    (found,) = searched(piece, settings=["search.min_period_days=0.5"]).detections
    assert found.ephemeris.period_days >= 0.5 and np.isclose(found.other_periods_days, 0.27, rtol=1e-3).any()


def test_two_transits_years_apart_list_exactly_the_periods_that_fit():
    (found,) = searched(inject(noise(12, (0, 27), (700, 727)), planet(70.0, 10.0))).detections
    periods = np.array([found.ephemeris.period_days, *found.other_periods_days])
    # Each transit has 17 days of data after it, so any period that clears those fits.
    assert sorted(np.rint(700 / periods)) == list(range(1, 41))


def test_a_single_transit_with_the_periods_that_are_left():
    search = searched(inject(noise(13, (0, 13), (15, 27)), planet(60.0, 5.0)))
    (single,) = search.singles
    assert search.detections == [] and (single.epoch, single.depth) == pytest.approx((5.0, 2e-3), rel=0.08)
    # With a period of 9 days the second falls in the gap, and the third on day 23 would have been seen.
    assert single.periods_days[0][0] == pytest.approx(22, abs=0.3) and single.periods_days[-1][1] == np.inf


def test_thresholds_that_are_given_apply():
    piece = inject(noise(14, (0, 27)), planet(9.0, depth=2.6e-4))
    (found,) = searched(piece).detections
    assert 7.1 <= found.snr < 14 and found.sde < 9
    assert (
        periods_in(piece, settings=["search.min_sde=9"])
        == periods_in(piece, settings=["search.min_snr=14"])
        == []
    )


def test_find_transits_gives_events_in_the_curves_own_times_and_a_plot():
    piece = inject(inject(noise(15, (0, 27)), PLANET), planet(60.0, 14.0))
    found = exobeam.find_transits(piece.time + 2459000, piece.flux)
    assert [(x.period_days, x.epoch - 2459000) for x in found] == [pytest.approx((7.3, 3.1), abs=0.02)]
    assert [x.epoch - 2459000 for x in found.single_transits] == pytest.approx([14.0], abs=0.01)
    assert len(found.plot().axes) == 4 and found._repr_png_().startswith(b"\x89PNG")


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
