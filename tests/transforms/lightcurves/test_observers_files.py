"""Text files as observers save them give the clean file's numbers, or a message that names the cause."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exobeam
from exobeam.errors import LightCurveError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Event
from exobeam.transforms.jobs import examples
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.process_star import process_star
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from support.tools import configured, csv_rows, curve_of

# These times are exact in binary and in every time system, so that no point changes its bin.
BJD = 2459000 + np.arange(2560) / 256
FLUX = 1 + np.random.default_rng(0).normal(0, 1e-3, BJD.size) + 2e-3 * np.sin(BJD / 2)
FLUX[np.abs((BJD - 2459000) % 2 - 1.001) < 0.05] -= 0.01
TIMES = {
    "time": BJD,
    "BJD_TDB": BJD,
    "HJD": BJD,
    "BJD - 2457000": BJD - 2457000,
    "Time [BJD-2450000]": BJD - 2450000,
    "btjd": BJD - 2457000,
    "BKJD": BJD - 2454833,
    "MJD": BJD - 2400000.5,
    "JD - 2400000.5": BJD - 2400000.5,
}
FLUXES = {
    "flux": FLUX,
    "rel_flux_T1": FLUX,
    "mag": -2.5 * np.log10(FLUX),
    "Flux (ppm)": 1e6 * (FLUX - 1),
    "delta_flux": FLUX - 1,
}
LAYOUTS = {".csv": ",", ".tsv": "\t", ".txt": "  ", ".dat": " ", ".csv.txt": ";"}


def save(path, rows=slice(None), time="time", flux="flux", times=None, fluxes=None, delimiter=","):
    columns = TIMES[time] if times is None else times, FLUXES[flux] if fluxes is None else fluxes
    header = delimiter.join((time, flux))
    np.savetxt(path, np.transpose(columns)[rows], "%.17g", delimiter, header=header, comments="")


def example_of(folder, *overrides):
    config, star = configured(*overrides), StarId("other", 1)
    event = Event(star, 1, Ephemeris(2.0, 2459001.001 - 2454833, 0.1))
    task = StarTask(star, FileIndex(str(folder), {1}, config.light_curves).files(star), (event,), ("test",))
    folded = examples.fold_event(process_star(examples.read_star(task, config), config), event)
    features = examples.example_features(folded, event, config)
    return np.r_[features["global_view"], features["local_view"], features["transit_depth_ppm"] / 1e4]


def points_of(folder, star=1, *overrides):
    pieces = [x.finite() for x in curve_of(folder, star, configured(*overrides)).pieces]
    return to_bjd(np.concatenate([x.time for x in pieces])), np.concatenate([x.flux for x in pieces])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    save((folder := tmp_path_factory.mktemp("clean")) / "1.csv")
    return example_of(folder)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), files=st.integers(1, 6), run=st.sampled_from([1, 40, 500]))
def test_a_light_curve_cut_into_files_at_random_gives_the_same_example(clean, seed, files, run):
    random = np.random.default_rng(seed)
    owners = random.integers(files, size=BJD.size // run + 1).repeat(run)[: BJD.size]
    with tempfile.TemporaryDirectory() as folder:
        for number in np.unique(owners):
            start = random.integers(BJD.size)
            also = np.arange(start, min(start + random.choice([0, 300]), BJD.size))
            rows = np.r_[np.flatnonzero(owners == number), also]
            suffix = random.choice(list(LAYOUTS))
            save(
                Path(folder, f"1_part{number}{suffix}"),
                random.permutation(rows) if random.random() < 0.5 else rows,
                random.choice(list(TIMES)),
                random.choice(list(FLUXES)),
                delimiter=LAYOUTS[suffix],
            )
        assert example_of(folder) == pytest.approx(clean, abs=1e-6)


def test_two_sites_with_their_own_levels_keep_every_night(tmp_path):
    night = (BJD - 2459000).astype(int)
    save(tmp_path / "1_a.csv", night % 2 == 0, fluxes=3e4 * FLUX)
    for number in (1, 3, 5, 7, 9):
        save(tmp_path / f"1_b{number}.csv", night == number, fluxes=800 * FLUX)
    assert points_of(tmp_path)[0] == pytest.approx(BJD, abs=1e-8)
    assert example_of(tmp_path)[-1] == pytest.approx(1, rel=0.1)


def test_files_taken_at_the_same_time_are_brought_to_one_level(tmp_path):
    save(tmp_path / "1_a.csv", slice(0, None, 2), fluxes=3e4 * FLUX)
    save(tmp_path / "1_b.csv", slice(1, None, 2), fluxes=800 * FLUX)
    assert points_of(tmp_path)[1] / 3e4 == pytest.approx(FLUX, abs=2e-4)


@pytest.mark.parametrize(
    ("fluxes", "unit", "cause"),
    [
        (FLUX - np.median(FLUX) + 1e-4, "fraction", "around zero"),
        (FLUX - FLUX.mean() - 1e-3, "fraction", "negative median"),
        (12 - 2.5 * np.log10(FLUX), "mag", "may hold magnitudes"),
    ],
)
def test_flux_that_is_not_flux_is_refused_until_its_unit_is_given(tmp_path, fluxes, unit, cause):
    save(tmp_path / "1.csv", fluxes=fluxes)
    with pytest.raises(LightCurveError, match=f"{cause}.*csv_flux_unit"):
        example_of(tmp_path)
    assert example_of(tmp_path, f"light_curves.csv_flux_unit={unit}")[-1] == pytest.approx(1, rel=0.1)


def test_a_columns_name_outranks_the_setting_and_mjd_is_not_btjd(tmp_path):
    save(tmp_path / "TIC 1.csv", time="btjd")
    save(tmp_path / "TIC 2.csv", times=TIMES["MJD"])
    for star in (1, 2):
        assert points_of(tmp_path, star, "light_curves.csv_time_system=mjd")[0][0] == BJD[0]
    with pytest.raises(LightCurveError, match="csv_time_system"):
        points_of(tmp_path, 2)


def test_times_rounded_by_a_spreadsheet_are_refused(tmp_path):
    save(tmp_path / "1.csv", times=BJD.round(1))
    with pytest.raises(LightCurveError, match="rounded"):
        points_of(tmp_path)


def test_an_astroimagej_table_is_read_by_its_barycentric_times(tmp_path):
    columns = [np.arange(BJD.size), BJD - 2400000.004, BJD - 0.004, BJD, FLUX, 2 * FLUX]
    header = "\t".join(("slice", "J.D.-2400000", "JD_UTC", "BJD_TDB", "rel_flux_T1", "rel_flux_C2"))
    np.savetxt(tmp_path / "1.xls", np.transpose(columns), "%.17g", "\t", header=header, comments="#")
    time, flux = points_of(tmp_path)
    assert (time == BJD).all() and flux == pytest.approx(FLUX)


def test_every_file_that_is_not_used_is_listed_with_its_reason(tmp_path):
    (folder := tmp_path / "lc").mkdir()
    for name in ("1.csv", "2024-03-01_WASP-12.csv", "WASP-24.csv", "7_night.csv"):
        save(folder / name)
    save(folder / "2024.csv", slice(1000))
    (folder / "1_notes.txt").write_text("Clouds after midnight.\n")
    (folder / "odd name.fits").touch()
    (folder / "1.png").touch()
    os.symlink("gone.csv", folder / "night.csv")
    os.symlink(".", folder / "loop")
    (table := folder / "events.csv").write_text(
        "star_id,period_days,epoch_bjd,duration_hours\n1,2,2459001,2.4\n2024,2,2459001,2.4\n"
    )
    result = exobeam.prepare(events=table, data_dir=folder, output_dir=tmp_path / "out", workers=1)
    reasons = {Path(x["path"]).name: x["reason"] for x in csv_rows(tmp_path / "out/unused_files.csv")}
    expected = {
        "2024-03-01_WASP-12.csv": "starts with a date",
        "WASP-24.csv": "gives no star",
        "7_night.csv": "not among this run's stars",
        "1_notes.txt": "needs a header",
        "odd name.fits": "empty",
        "1.png": "not a kind of light-curve file",
        "night.csv": "leads nowhere",
        "loop": "link back",
    }
    assert reasons.keys() == expected.keys() and all(expected[x] in reasons[x] for x in expected)
    assert (result.manifest.counts.examples, result.manifest.counts.unused_files) == (2, len(expected))

    summary = exobeam.inspect(folder)
    assert summary["by_star"]["star 2024"].startswith("1,000 points")
    assert "date" in summary["unused_files"]["2024-03-01_WASP-12.csv"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,flux\n2459000.1,1\n2459000.2,oops\n", "line 3: flux is 'oops'"),
        ("time,flux\n100.1,1\n100.2,1\n", "csv_time_system"),
        ("bjd,airmass\n2459000.1,1\n2459000.2,1\n", "columns time and flux"),
        ("star_id,period_days,epoch_bjd\n1,2,2459001\n", "duration"),
    ],
)
def test_inspect_gives_the_true_reason(tmp_path, content, cause):
    (tmp_path / "1.csv").write_text(content)
    with pytest.raises(exobeam.errors.InputError, match=cause):
        exobeam.inspect(tmp_path / "1.csv")


@pytest.mark.parametrize("hours", [3.6, 5, 7])
def test_nights_that_are_timed_to_catch_transits_keep_their_depth(tmp_path, hours):
    save(tmp_path / "1.csv", np.abs((BJD - 2459000) % 2 - 1.001) < hours / 48)
    assert example_of(tmp_path)[-1] == pytest.approx(1, rel=0.1)


def test_a_row_of_units_and_frames_without_flux_change_nothing(clean, tmp_path):
    rows = [f"{time:.17g},{flux:.17g}" for time, flux in zip(BJD, FLUXES["mag"], strict=True)]
    (tmp_path / "1.csv").write_text("\n".join(["BJD,flux", "days,mag", *rows]))
    assert example_of(tmp_path) == pytest.approx(clean, abs=1e-4)
    save(tmp_path / "1.csv", times=np.r_[BJD, BJD[::50] + 1e-3], fluxes=np.r_[FLUX, 0 * FLUX[::50]])
    assert example_of(tmp_path) == pytest.approx(clean, abs=1e-4)


def test_mixed_filters_and_times_from_before_the_mission_are_refused(tmp_path):
    (tmp_path / "1.csv").write_text("BJD,flux,Filter\n2459000.1,1.0,V\n2459000.2,1.4,R\n")
    with pytest.raises(LightCurveError, match="mixes the filters R, V"):
        points_of(tmp_path)
    save(tmp_path / "TIC 2.csv", times=BJD - BJD[0])
    with pytest.raises(LightCurveError, match="csv_time_system"):
        points_of(tmp_path, 2)
