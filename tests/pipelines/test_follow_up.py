"""What leaves exobeam for a fitter, for ExoFOP and for a telescope is right."""

from pathlib import Path

import lightkurve
import numpy as np
import pytest
from astropy.coordinates import AltAz, EarthLocation, SkyCoord, get_sun
from astropy.time import Time
from astropy.utils import iers

import exobeam
from exobeam.errors import InputError
from support.tools import configured, csv_rows, write_rows

NO_SCORES = configured("vetting.score=false")


@pytest.fixture(scope="module")
def toi_836(real, tmp_path_factory):
    folder, tois = tmp_path_factory.mktemp("toi_836"), real / "tables/toi_archive.csv"
    events = write_rows(folder / "tois.csv", [x for x in csv_rows(tois) if x["toi"].startswith("836.")])
    inputs = {"events": events, "data_dir": real / "tess", "known": events, "config": NO_SCORES}
    return Path(exobeam.vet(**inputs, output_dir=folder / "vetted").candidates)


def test_toi_836_b_has_its_published_radius_and_its_times(toi_836):
    (row,) = (x for x in csv_rows(toi_836) if x["event_id"] == "440887364_2")
    assert float(row["radius_earth"]) == pytest.approx(1.70, abs=0.25) and float(row["impact"]) < 0.8
    assert float(row["star_radius_error_solar"]) > 0 and row["flux_used"] == "spoc PDCSAP_FLUX"
    times = [x for x in csv_rows(toi_836.with_name("transit_times.csv")) if x["event_id"] == row["event_id"]]
    assert len(times) == int(row["transits_timed"]) > 8
    for x in times:
        predicted = float(row["epoch_bjd"]) + int(x["orbit"]) * float(row["period_days"])
        assert 1440 * (float(x["time_bjd"]) - predicted) == pytest.approx(
            float(x["o_minus_c_minutes"]), abs=0.02
        )


def test_the_light_curve_opens_elsewhere_and_its_model_fits(toi_836, tmp_path):
    result = exobeam.follow_up(candidates=toi_836, output_dir=tmp_path, event_ids="440887364_1")
    curve = lightkurve.read(result.light_curves[0])
    assert curve.time.format == "btjd"
    own = curve[(curve["model"].value < 1) & ~curve["in_other_transit"].value.astype(bool)]
    pulls = (own.flux.value - own["model"].value) / own.flux_err.value
    assert abs(pulls.mean()) < 0.2 and 0.9 < pulls.std() < 1.3 and own["model"].value.min() < 0.999
    assert np.loadtxt(tmp_path / "440887364_1.csv", delimiter=",").shape == (
        len(curve) - curve["in_other_transit"].value.sum(),
        3,
    )
    header, line = (x.split("|") for x in Path(result.exofop).read_text().splitlines() if x[0] != "\\")
    cells = dict(zip(header, line, strict=True))
    assert (cells["target"], cells["flag"], cells["disp"], len(cells)) == ("TOI836.01", "newparams", "CP", 46)
    assert (
        float(cells["period"]) == pytest.approx(8.5954, abs=1e-3) and 0 < float(cells["r_planet_err"]) < 0.01
    )
    with pytest.raises(InputError, match="--overwrite"):
        exobeam.follow_up(candidates=toi_836, output_dir=tmp_path)


@pytest.mark.filterwarnings("ignore")
def test_coming_transits_are_in_utc_and_a_site_keeps_those_that_it_sees(toi_836, tmp_path):
    dates = {"candidates": toi_836, "start": "2025-03-01", "end": "2025-06-30"}
    every = csv_rows(exobeam.follow_up(**dates, output_dir=tmp_path / "all").coming_transits)
    seen = csv_rows(
        exobeam.follow_up(**dates, output_dir=tmp_path / "site", site="-24.63,-70.4").coming_transits
    )
    assert len(every) == pytest.approx(122 / 3.8167 + 122 / 8.5954, abs=2)
    star, site = SkyCoord(every[0]["ra_deg"], every[0]["dec_deg"], unit="deg"), EarthLocation(-70.4, -24.63)
    times = Time(
        [[x[f"{name}_utc"] for x in every] for name in ("ingress", "middle", "egress")], location=site
    )
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        bjd = (times[1].tdb + times[1].light_travel_time(star)).jd
        sky = AltAz(obstime=times, location=site)
        is_seen = (star.transform_to(sky).alt.deg > 30) & (get_sun(times).transform_to(sky).alt.deg < -12)
    np.testing.assert_allclose(bjd, [float(x["middle_bjd"]) for x in every], atol=0.6 / 1440, rtol=0)
    assert (
        [x["middle_bjd"] for x in seen]
        == [x["middle_bjd"] for x, y in zip(every, is_seen.all(0), strict=True) if y]
        != []
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"event_ids": ["440887364_9"]}, "no event 440887364_9"),
        ({"start": "1/2/2027"}, "as in 2027-02-01"),
        ({"start": "2027-01-01", "end": "2127-01-01"}, "within ten years"),
        ({"start": "2027-02-01", "end": "2027-01-01"}, "before the first"),
        ({"partial": True}, "need --site"),
        ({"site": "Paranal"}, "not a latitude"),
    ],
)
def test_mistakes_are_named(toi_836, tmp_path, mistake, message):
    with pytest.raises(InputError, match=message):
        exobeam.follow_up(candidates=toi_836, output_dir=tmp_path, **mistake)


def test_kepler_90_g_comes_a_day_late_once(real):
    files = sorted(real.glob("kepler/*/011442793/*"))
    vetted = exobeam.vet_event(files, (210.6, 147.05, 11.9), other_events=[(331.6, 140.49, 14.4)])
    assert 24 * vetted.transit_times[-1].delay_days == pytest.approx(25.7, abs=1)
    assert vetted.parameters.ttv_sigma > 5 and not vetted.warnings
    assert vetted.parameters.depth_error_ppm < 0.02 * vetted.parameters.depth_ppm


def test_sap_flux_gives_pdcsaps_depth_unless_an_earlier_config_says_otherwise(real):
    files = sorted(real.glob("community/*279740441-s000*"))
    event = exobeam.find_transits(files)[0]

    def depth(**settings):
        return exobeam.vet_event(files, event, config={"light_curves": settings}).parameters.depth_ppm

    assert depth(flux_column="SAP_FLUX") == pytest.approx(depth(), rel=0.15)
    assert depth(flux_column="SAP_FLUX", correct_crowding=False) < 0.7 * depth()
    curves = [lightkurve.read(path, flux_column="sap_flux") for path in files]
    assert any("differs between sectors" in x for x in exobeam.vet_event(curves, event).warnings)


def test_a_found_event_and_a_path_go_straight_into_the_next_call(real):
    (path,) = real.glob("tess/*413248763*")
    curve, found = lightkurve.read(path), exobeam.find_transits(path)
    values = {name: getattr(found[0], name) for name in ("period_days", "epoch", "duration_hours")}
    vetted = exobeam.vet_event(path, found[0], other_events=found)
    assert vetted.snr == pytest.approx(exobeam.vet_event(curve, **values).snr, rel=1e-3)
    assert vetted.transit_times[0].time == pytest.approx(found[0].epoch, abs=0.01)
    assert exobeam.views([path], vetted, config={"extends": "astronet"})["local_view"].shape == (201,)
    assert exobeam.score(curve, event=found[0]) == exobeam.score(curve, **values)
    flat = exobeam.detrend(path, events=found)
    errors = curve.flux_err.value[np.isin(curve.time.value.round(7), flat.time.round(7))]
    np.testing.assert_allclose(flat.flux_error * flat.trend, errors, rtol=1e-6)
    later = flat.select(flat.time > 1530).to_lightkurve()
    assert later.time.format == "btjd" and later.flux_err.size == np.sum(flat.time > 1530)
    for result in (flat, exobeam.periodogram(path), vetted):
        assert result._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="either an event, such as"):
        exobeam.vet_event(path, period_days=3.9)
