"""`exobeam completeness` accounts for every injection, and its figures follow from them."""

import numpy as np
import pytest

import exobeam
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


def test_planets_are_drawn_by_radius_where_the_star_is_known(real, tmp_path):
    (stars := tmp_path / "stars.txt").write_text("TIC 25155310\n")
    config = configured("injection.per_star=3", "completeness.radius_earth=[4, 4]")
    exobeam.completeness(
        data_dir=real / "tess", stars=stars, output_dir=tmp_path / "out", config=config, workers=1
    )
    for row in csv_rows(tmp_path / "out/injections.csv"):
        # The star has 1.27 solar radii. Limb darkening deepens a central transit and thins a grazing one.
        assert float(row["radius_earth"]) == 4 and float(row["depth_ppm"]) == pytest.approx(834, rel=0.25)
