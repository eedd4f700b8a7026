"""A training set's positives show their transits, and its negatives include the search's false alarms."""

import json

import numpy as np
import pytest

import exobeam
from support.tools import by_event, configured, csv_rows, write_rows


@pytest.fixture
def drifted(tmp_path):
    """One planet whose listed period has put it nine hours off, and one that is not in the data."""
    time = 2459000 + np.arange(0, 27, 0.01)
    flux = np.random.default_rng(0).normal(1, 3e-4, time.size) - 2e-3 * (
        np.abs((time - 2459000) % 3.7 - 1.3) < 0.055
    )
    np.savetxt(tmp_path / "5.csv", np.c_[time, flux], delimiter=",", header="bjd,flux")
    events = [(3.7 * 1.0005, 2459001.3 - 200 * 3.7), (5.1, 2459002.0)]
    rows = [
        {"star_id": 5, "period_days": x, "epoch_bjd": y, "duration_hours": 2.6, "label": "PC"}
        for x, y in events
    ]
    return {
        "events": write_rows(tmp_path / "table.csv", rows),
        "data_dir": tmp_path,
        "output_dir": tmp_path / "out",
    }


@pytest.mark.parametrize("preset", ["default", "astronet"])
def test_positives_without_a_transit_are_always_counted(drifted, preset, caplog):
    counts = exobeam.prepare(config=preset, **drifted).manifest.counts
    assert (counts.examples, counts.positives_without_transit) == (
        2,
        2,
    ) and "2 positives show no transit" in caplog.text


def test_one_is_recentred_and_the_other_left_out(drifted):
    config = configured("processing.recentre=true", "events.drop_positives_without_transit=true")
    counts = exobeam.prepare(config=config, **drifted).manifest.counts
    (example,) = by_event(drifted["output_dir"]).values()
    assert example["local_view"][100] < -0.8 and counts.positives_without_transit == 1
    assert json.loads(example["ephemeris"][0])["period_days"] == pytest.approx(3.7, abs=2e-3)
    (line,) = csv_rows(drifted["output_dir"] / "failures.csv")
    assert (line["event_id"], line["stage"]) == ("5_2", "no_transit")


@pytest.mark.long
def test_the_tess_preset_on_real_stars(real, tmp_path):
    stars = {x["star_id"] for x in csv_rows(real / "expected/tess_sector1.csv")[:24]}
    tois = write_rows(
        tmp_path / "toi.csv",
        [x for x in csv_rows(real / "tables/toi_archive.csv") if x["tid"] in stars and x["pl_orbper"]],
    )
    result = exobeam.prepare(
        events=tois, data_dir=real / "tess_sector1", output_dir=tmp_path / "out", config="tess"
    )
    counts, table = result.manifest.counts, exobeam.load_dataset(result.folder, "all").table
    assert counts.rows == counts.examples + counts.failed + sum(counts.filtered.values())
    assert {"KP", "INV", "INJ_BINARY", "INJ_PLANET"} <= set(table["label"])
    assert table["vet_snr"][table["target"] == 1].min() >= 5
    # A real planet that stayed in an inverted curve would be a bump, and in an injected one a second dip.
    assert np.median(table["vet_snr"][table["label"] == "INV"]) < 7
