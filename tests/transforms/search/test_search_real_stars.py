"""The search on real stars, with default settings, against the catalogues."""

import runpy

import numpy as np
import pytest

import exobeam
from exobeam.transforms.jobs.elements import Star, StarTask
from exobeam.transforms.jobs.vet_star import find_in_star
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.search.detection import StarSearch
from support.tools import configured, csv_rows, curve_of


def periods_of(folder, star, *, verdict=None):
    """Returns the periods of the star's events, in the order of finding, or of those with one verdict."""
    curve = curve_of(folder, star, configured())
    events = find_in_star(Star(StarTask(curve.star, ()), curve), configured(), None).candidates
    return [x.parameters.period_days for x in events if verdict in (None, x.verdict)]


@pytest.mark.parametrize("star", [11442793, 6541920, 6850504, 757450, 2985767])
@pytest.mark.long
def test_each_confirmed_kepler_planet_and_nothing_else_passes(real, star):
    kois = [
        float(x["koi_period"])
        for x in csv_rows(real / "tables/koi_cumulative.csv")
        if x["kepid"] == str(star)
    ]
    kepler_90_i = [14.44912] * (star == 11442793)
    assert sorted(periods_of(real / "kepler", star, verdict="planet_candidate")) == pytest.approx(
        sorted(kois + kepler_90_i), rel=1e-3
    )


@pytest.mark.parametrize(
    ("folder", "star", "periods"),
    [
        ("tess", 35516889, [0.788839]),
        ("tess", 440887364, [8.59545, 3.81673]),
        ("community", 201367065, [10.0545, 24.646, 44.557]),
        ("kepler", 2693092, [39.8415]),
        ("kepler_survey", 2161409, []),
    ],
)
def test_other_real_stars(real, folder, star, periods):
    assert list(periods_of(real / folder, star)) == pytest.approx(periods, rel=3e-4)


def test_a_folder_of_tess_stars_without_a_list(real, tmp_path):
    exobeam.search(data_dir=real / "tess_sector1", output_dir=tmp_path)
    events, singles, stars = (csv_rows(tmp_path / f"{x}.csv") for x in ("events", "single_transits", "stars"))
    tois = csv_rows(real / "expected/tess_sector1.csv")

    def matches(event, toi, factors=(1,)):
        ratio = float(event["period_days"]) / float(toi["period_days"] or "nan")
        return event["star_id"] == toi["star_id"] and np.isclose(ratio, factors, rtol=0.01).any()

    findable = [x for x in tois if float(x["snr"] or 0) >= 9 and int(x["transits"]) >= 2]
    assert sum(any(matches(event, toi) for event in events) for toi in findable) >= 34
    assert sum(not any(matches(event, toi, (0.5, 1, 2)) for toi in tois) for event in events) <= 5
    assert min(float(x["snr"]) for x in events) >= 7.1
    once = {x["star_id"] for x in tois if x["transits"] == "1" and float(x["snr"]) >= 12}
    assert len(once) >= 3 and len(once - {x["star_id"] for x in singles}) <= 1
    assert len(stars) == 75 and all(25 < float(x["max_period_days"]) < 28 for x in stars)
    assert all(x["rejected_reason"] and x["rejected_snr"] for x in stars if x["result"] == "nothing found")


def test_deep_wide_eclipses_are_an_event_and_neither_a_wave_nor_single_transits(real, tmp_path):
    periods = {270616815: 3.0447, 172422394: 2.4044, 138971570: 1.5019}
    unpack = runpy.run_path(str(real / "survey/unpack.py"))["unpack"]
    write = unpack.__globals__["write_star"]
    unpack.__globals__["write_star"] = lambda path, *star: (
        path.stem in map(str, periods) and write(path, *star)
    )
    unpack("open", tmp_path)
    settings = configured()
    for star, period in periods.items():
        curve = curve_of(tmp_path / "field", star, settings)
        search = StarSearch(finite_pieces(curve, settings.light_curves), curve.stellar, settings).run()
        assert search.detections[0].ephemeris.period_days == pytest.approx(period, rel=1e-3)
        assert search.singles == []
