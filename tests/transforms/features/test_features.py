"""Detrending, views and diagnostics on real stars."""

from dataclasses import replace

import numpy as np
import pytest

import exobeam
from exobeam.errors import InputError, LightCurveError
from exobeam.plug_ins import FoldedEvent
from exobeam.transforms.detrending.detrend import process_light_curve
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.features.groups import event_features, feature_shapes
from exobeam.transforms.features.sequence import to_cadence_sequence
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.simulation.signals import Signal, inject
from support.tools import configured, csv_rows, curve_of

OPTIONS = {
    "inverted": "light_curves.invert_light_curves=true",
    "scr1": "light_curves.scramble_type=SCR1",
    "masked": "processing.mask_events=true",
    "upward3": "processing.upward_outlier_sigma_cut=3",
}


@pytest.fixture(scope="module")
def events(real):
    table = read_event_table(str(real / "tables/dr24_tce.csv"), configured())
    return {
        star: {table.numbers[row]: table.ephemeris(row) for row in rows}
        for star, rows in table.usable_rows_by_star().items()
    }


def detrended(real, star, known, settings, signal=None):
    pieces = finite_pieces(curve_of(real / "kepler", star, settings, centroids=True), settings.light_curves)
    return process_light_curve(
        [inject(piece, signal) for piece in pieces] if signal else pieces, list(known), settings.processing
    )


def features(curve, event, others=(), settings=None):
    folded = FoldedEvent(curve, event, [x for x in others if x is not event], StellarParameters())
    return event_features(folded, (settings or configured()).views)


def test_the_original_codes_results(real, events):
    settings = configured(preset="astronet")
    for row in csv_rows(real / "expected/splines.csv"):
        star = int(row["kepid"])
        curve = detrended(real, star, (), settings)
        expected = np.load(real / f"expected/{star}.npz")
        assert (curve.knot_spacing_days, curve.bic) == pytest.approx(
            (float(row["knot_spacing_days"]), float(row["bic"])), rel=1e-12
        )
        np.testing.assert_array_equal(curve.time[::16], expected["time"])
        np.testing.assert_allclose(curve.flux[::16], expected["flux"], rtol=0, atol=1e-6)
        for number, event in events[star].items():
            for name, view in features(curve, event, settings=settings).items():
                np.testing.assert_allclose(
                    view, expected[f"{number}_{name.removesuffix('_view')}"], rtol=0, atol=1e-3
                )


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("star", [757450, 2985767])
def test_the_original_codes_options(real, events, star, option):
    settings = configured(OPTIONS[option], preset="astronet")
    expected = np.load(real / "expected/options.npz")
    event = events[star][1]
    always_kept = exobeam.load_settings(settings, ["processing.normalize_args.four_points_as_original=false"])
    whole = detrended(real, star, [event], always_kept)
    # Scrambling leaves each star a 4-point segment, which the original keeps or drops by pydl's
    # rounding. That may differ on this machine, so either outcome is held against the expected views.
    sizes = np.diff(np.flatnonzero(np.diff(whole.time, prepend=-1, append=1e9) > 0.75))
    outcomes = whole, whole.select(np.repeat(sizes != 4, sizes))
    errors = [
        max(
            np.abs(views[f"{x}_view"] - expected[f"{star}_1_{option}_{x}"]).max() for x in ("global", "local")
        )
        for views in (features(curve, event, settings=settings) for curve in outcomes)
    ]
    assert min(errors) < 1e-3
    ours = detrended(real, star, [event], settings).flux
    assert any(np.array_equal(ours, curve.flux) for curve in outcomes)


def test_a_binary_shows_its_secondary_though_that_is_an_event_too(real, events):
    known = list(events[2306740].values())
    found = features(detrended(real, 2306740, known, configured()), events[2306740][2], known)
    assert found["secondary_sigma"] > 100
    assert found["secondary_phase"] == pytest.approx(0.52, abs=0.01)
    assert found["secondary_view"][30] < -0.8
    assert {name: np.shape(value) or (1,) for name, value in found.items()} == feature_shapes(
        configured().views
    )


def test_kepler_11s_planets_show_no_secondary_once_the_others_are_removed(real, events):
    known = list(events[6541920].values())
    curve = detrended(real, 6541920, known, configured())
    cleaned = [features(curve, event, known) for event in known]
    assert max(found["secondary_sigma"] for found in cleaned) < 5
    assert max(found["odd_even_sigma"] for found in cleaned) < 3
    assert max(features(curve, event)["secondary_sigma"] for event in known) > 6


def test_a_binary_at_half_its_period_shows_odd_and_even_apart(real):
    twin = Signal("twin", 6.2, 140.0, 0.3, 12.0, 0.2, depth=2e-3, secondary_ratio=0.7)
    found = features(detrended(real, 2985767, [twin.ephemeris], configured(), twin), twin.ephemeris)
    assert found["odd_even_sigma"] > 20
    assert found["even_view"][30] / found["odd_view"][30] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(("star", "period"), [(2985767, 3.3), (6850504, 17.1), (892667, 9.4)])
def test_an_injected_transit_keeps_its_depth(real, events, star, period):
    signal = Signal("planet", period, 140.0, 0.05, 4.2 * period ** (2 / 3), 0.3, depth=3e-3)
    known = [signal.ephemeris, *events[star].values()]
    curve = detrended(real, star, known, configured(), signal)
    middle = np.abs((curve.time - 140 + period / 2) % period - period / 2) < signal.duration_days / 4
    truth = np.median(signal.dip(curve.time[middle], 0.0204))
    assert features(curve, signal.ephemeris, known)["transit_depth_ppm"] == pytest.approx(
        1e6 * truth, rel=0.02
    )


def test_a_neighbours_eclipse_moves_the_centroid(real):
    def measured(offset):
        signal = Signal("background", 4.1, 140.0, 0.3, 10.0, 0.2, depth=1e-3, offset_x_pixels=offset)
        return features(detrended(real, 2985767, [signal.ephemeris], configured(), signal), signal.ephemeris)

    assert measured(0.0)["centroid_sigma"] < 5
    assert measured(2.0)["centroid_shift_pixels"] == pytest.approx(2 * 0.9e-3, rel=0.15)


def test_masking_never_costs_a_binary_its_trend(real, events):
    unmasked = detrended(real, 2306740, (), configured())
    covering = [Ephemeris(0.6, 140.0, 0.25), Ephemeris(0.6, 140.3, 0.25), Ephemeris(200.0, 150.0, 3.0)]
    assert detrended(real, 2306740, covering, configured()).time.size == unmasked.time.size
    deep = detrended(real, 2693092, events[2693092].values(), configured())
    assert np.percentile(deep.flux, [5, 99.9]) == pytest.approx(1, abs=1e-3)


def test_an_event_without_data_in_transit(survey):
    curve = process_light_curve(
        finite_pieces(curve_of(survey, 20000001, configured()), configured().light_curves),
        (),
        configured().processing,
    )
    missed = Ephemeris(900.0, 500.0, 0.3)
    with pytest.raises(LightCurveError, match="none of its transits has data"):
        features(curve, missed)
    lenient = features(curve, missed, settings=configured("views.require_transit_data=false"))
    assert all(np.isfinite(value).all() for name, value in lenient.items() if "view" in name)


@pytest.mark.parametrize(("method", "scatter"), [("spline", 1e-4), ("biweight", 1e-4), ("none", 7.3e-4)])
def test_detrenders_through_the_notebook_api(method, scatter, monkeypatch):
    # wotan keeps no compiled code, and on so few points plain Python is far quicker than compiling it.
    with monkeypatch.context() as patch:
        patch.setattr("numba.config.DISABLE_JIT", True)
        import wotan  # noqa: F401
    time = np.arange(0, 60, 0.02)
    flux = 500 * (1 + 1e-3 * np.sin(time / 2) + np.random.default_rng(0).normal(0, 1e-4, time.size))
    flux[7] = np.nan
    curve = exobeam.detrend(time, flux, config=configured(f"processing.normalize_method={method}"))
    assert (curve.time.size, curve.flux.std()) == (time.size - 1, pytest.approx(scatter, rel=0.1))


def test_the_notebook_api_checks_its_arrays():
    with pytest.raises(InputError, match="one length"):
        exobeam.detrend([1.0, 2.0], [1.0])


def test_whole_light_curves(real):
    plain = configured(preset="astronet")
    curve = curve_of(real / "kepler", 757450, plain)
    whole = to_cadence_sequence(curve, plain)
    flux = np.concatenate(
        [piece.finite().flux / np.nanmedian(piece.finite().flux) - 1 for piece in curve.pieces]
    )
    np.testing.assert_allclose(whole.flux[whole.mask], flux, atol=1e-15)
    assert (np.diff(whole.cadence) == 1).all() and not whole.flux[~whole.mask].any()

    sigma = 1.4826 * np.median(np.abs(flux))
    options = "sequences={upward_outlier_clipping: 1, clip_lowest_n_values: 20, normalize_stddev: true}"
    clipped = to_cadence_sequence(curve, configured(options, preset="astronet"))
    np.testing.assert_allclose(
        clipped.flux[whole.mask], np.clip(flux, np.sort(flux)[20], sigma) / sigma, atol=1e-12
    )

    scrambled = to_cadence_sequence(curve, configured(OPTIONS["scr1"], preset="astronet"))
    np.testing.assert_allclose(np.sort(scrambled.flux[scrambled.mask]), np.sort(flux), atol=1e-15)
    assert (np.diff(scrambled.time[scrambled.mask]) > 0).all()
    unnumbered = replace(curve, pieces=tuple(replace(piece, cadence=None) for piece in curve.pieces))
    np.testing.assert_array_equal(to_cadence_sequence(unnumbered, plain).mask, whole.mask)
