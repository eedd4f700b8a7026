"""`exobeam completeness` accounts for every injection, and its figures follow from them."""

import numpy as np
import pytest

import exobeam
from exobeam.transforms.simulation.recovery import reliability_with_interval
from support.tools import command, configured, csv_rows, flags


@pytest.fixture(scope="module")
def curves(tmp_path_factory):
    """Four simulated stars. The first has a planet of its own, and the last has brightenings that repeat."""
    folder, time = tmp_path_factory.mktemp("curves"), np.arange(1400, 1427, 0.0204)
    for star in range(1, 5):
        flux = 1 + np.random.default_rng(star).normal(0, 2e-4, time.size)
        flux += {1: -3e-3, 4: 3.2e-4}.get(star, 0) * (time % 1.7 < 0.09)
        np.savetxt(
            folder / f"TIC {star}.csv",
            np.transpose([time, flux]),
            delimiter=",",
            header="btjd,flux",
            comments="",
        )
    return folder


def test_strong_planets_are_recovered_weak_ones_are_not_and_the_tables_agree(curves, tmp_path):
    overrides = [
        "injection={per_star: 12, period_days: [1, 10], depth_ppm: [30, 3000]}",
        "completeness.bins=2",
    ]
    out, err = command("completeness", *flags(data_dir=curves, output_dir=tmp_path, set=overrides))
    rows, cells, stars = (csv_rows(tmp_path / f"{x}.csv") for x in ("injections", "completeness", "stars"))
    snr, found = (
        np.array([float(x["expected_snr"]) for x in rows]),
        np.array([x["outcome"] == "recovered" for x in rows]),
    )
    assert (
        len(rows) == 48
        and found[snr > 11].mean() > 0.9
        and found[snr < 4].sum() == 0 < np.count_nonzero(snr < 4)
    )
    assert f"Recovered {found.sum()} of 48 simulated planets" in out and "does not use" not in err
    assert (
        sum(int(x["injected"]) for x in cells) == 48
        and sum(int(x["recovered"]) for x in cells) == found.sum()
    )
    assert all(float(x["low"]) <= float(x["completeness"]) <= float(x["high"]) for x in cells)
    assert [(x["own_detections"], x["false_alarms"]) for x in stars] == [
        ("1", "0"),
        ("0", "0"),
        ("0", "0"),
        ("0", "1"),
    ]
    assert exobeam.inspect(tmp_path)["false_alarms_per_star"] == 0.25
    assert (tmp_path / "completeness.png").read_bytes().startswith(b"\x89PNG")


def test_detections_are_vetted_and_scored_and_the_reliability_follows(curves, tmp_path):
    (stellar := tmp_path / "stellar.csv").write_text(
        "star_id,radius_solar,logg\n" + "".join(f"TIC {x},{8 if x == 3 else 1},4.44\n" for x in range(1, 5))
    )
    config = configured(
        "injection={per_star: 4, period_days: [1, 4], depth_ppm: [250, 5000]}", "completeness.bins=1"
    )
    out = tmp_path / "out"
    totals = exobeam.completeness(data_dir=curves, stellar=stellar, output_dir=out, config=config).manifest
    rows, alarms, own, stars, pooled, by_star = (
        csv_rows(out / f"{name}.csv")
        for name in (
            "injections",
            "false_alarms",
            "detections",
            "stars",
            "completeness",
            "completeness_by_star",
        )
    )
    found = [x for x in rows if x["outcome"] == "recovered"]
    assert all(0 <= float(x["score"]) <= 1 for x in (*found, *alarms, *own))
    # Around the giant, a deep transit is too large for a planet.
    too_large = [x for x in found if float(x["radius_earth"]) > 30]
    assert too_large and all("radius_earth" in x["reasons"] for x in too_large)
    passed = [x["star_id"] for x in found if x["verdict"] == "planet_candidate"]
    assert 10 <= len(passed) == totals.passed < totals.recovered == len(found)
    assert [float(x["vetted_completeness"]) for x in stars] == [passed.count(x) / 4 for x in "1234"]
    assert [x["verdict"] for x in (*own, *alarms)] == ["planet_candidate"] * 2
    assert (totals.candidates, totals.false_candidates, totals.reliability) == (1, 1, 0.0)
    for size in ("depth_ppm", "radius_earth"):
        (cell,) = (x for x in pooled if x["size"] == size)
        assert (
            int(cell["passed"]) == sum(int(x["passed"]) for x in by_star if x["size"] == size) == len(passed)
        )
    assert [pooled[0][x] for x in ("candidates", "false_candidates", "reliability")] == ["1", "1", "0.0"]


def test_the_reliabilitys_interval_holds_the_truth():
    random = np.random.default_rng(0)
    intervals = [reliability_with_interval(random.poisson(60), random.poisson(12))[1:] for _ in range(400)]
    assert 0.92 < np.mean([low < 0.8 < high for low, high in intervals]) < 0.98


def test_planets_are_drawn_by_radius_where_the_star_is_known(real, tmp_path):
    (stars := tmp_path / "stars.txt").write_text("TIC 25155310\n")
    config = configured("injection.per_star=3", "completeness.radius_earth=[4, 4]")
    exobeam.completeness(
        data_dir=real / "tess", stars=stars, output_dir=tmp_path / "out", config=config, workers=1
    )
    for row in csv_rows(tmp_path / "out/injections.csv"):
        # The star has 1.27 solar radii. Limb darkening deepens a central transit and thins a grazing one.
        assert float(row["radius_earth"]) == 4 and float(row["depth_ppm"]) == pytest.approx(834, rel=0.25)
