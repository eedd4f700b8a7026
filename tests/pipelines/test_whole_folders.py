"""A folder holds one run's output, whole, whatever is run into it or stopped in it."""

import json
import re
import shutil
import tempfile

import numpy as np
import pytest

import exobeam
from exobeam import storage
from exobeam.errors import IncompleteDatasetError, InputError, StorageError
from support.tools import ROOT, command, configured, csv_rows, flags, write_rows

pytestmark = pytest.mark.slow
CURVES = ROOT / "tests/formats/v2/light_curves"
QUICK = ["vetting.score=false", "report.sheets=0", "search.min_period_days=2", "search.max_detections=2"]


def find(folder, star, *settings, **options):
    (stars := folder.parent / f"{star}.txt").write_text(str(star))
    config = configured(*QUICK, *settings)
    return exobeam.find(stars=stars, data_dir=CURVES, output_dir=folder, config=config, **options)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    find(folder := tmp_path_factory.mktemp("whole") / "found", 20000101)
    return folder


@pytest.fixture
def found(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "found")


@pytest.mark.parametrize(
    ("action", "name", "has_searched"),
    [
        ("write_bytes", ".output", False),
        ("write_bytes", "candidates.csv", True),
        ("move", "candidates.csv", True),
        ("move", "manifest.json", True),
        ("write_bytes", "report.html", True),
    ],
)
def test_find_is_stopped_at_each_stage_while_a_second_run_is_refused(
    found, monkeypatch, action, name, has_searched
):
    act = getattr(storage, action)

    def stopping(path, *arguments, **options):
        if path.endswith(name):
            command("find", *flags(data_dir=CURVES, output_dir=found, set=QUICK), status=75)
            raise KeyboardInterrupt
        return act(path, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage, action, stopping)
        find(found, 20000104)
    if (found / "report.html").exists():
        assert csv_rows(found / "candidates.csv")[0]["event_id"] in (found / "report.html").read_text()
    assert find(found, 20000104).counters.get("stars_reused", 0) == has_searched
    assert "20000104_1" in (found / "report.html").read_text() and not (found / ".work").exists()


def test_vet_and_find_do_not_replace_each_other_or_a_users_report(found):
    arguments = {"events": found / "events.csv", "data_dir": CURVES, "config": configured(*QUICK)}
    with pytest.raises(InputError, match="another command's output"):
        exobeam.vet(**arguments, output_dir=found)
    exobeam.vet(**arguments, output_dir=found, overwrite=True)
    left = {path.name for path in found.iterdir()}
    assert "events.csv" in left and not left & {"report.html", "stars.csv", "single_transits.csv"}
    with pytest.raises(InputError, match="another command's output"):
        find(found, 20000101)
    find(found, 20000101, overwrite=True)
    (found / "report.html").write_text("<h1>My notes</h1>")
    with pytest.raises(InputError, match=r"report\.html that `find` did not write"):
        find(found, 20000101)


def test_report_reads_tables_that_a_spreadsheet_has_sorted_and_saved(found):
    rows = csv_rows(found / "candidates.csv")
    write_rows(found / "candidates.csv", rows[::-1])
    singles = "star_id;mission;epoch_bjd;duration_hours;depth_ppm;snr;min_period_days\r\n"
    (found / "single_transits.csv").write_text(
        f"{singles}7;kepler;2455000,25;3,5;900;12,5;40\r\n", "utf-8-sig"
    )
    exobeam.report(candidates=found / "candidates.csv", output=found / "again.html")
    data = json.loads(re.search(r'id="ranking-data">(.*?)</script>', (found / "again.html").read_text())[1])
    ranked = [dict(zip(data["columns"], cells, strict=True)) for cells in data["rows"]]
    assert [x["event_id"] for x in ranked if x["star_id"] != "7"] == [x["event_id"] for x in rows]
    assert len(rows) == 2 and [x["epoch_bjd"] for x in ranked if x["star_id"] == "7"] == [2455000.25]


def test_one_number_in_two_missions_gives_two_event_ids(tmp_path):
    time = 2459000 + np.arange(0, 20, 0.02)
    flux = np.random.default_rng(0).normal(1, 1e-4, time.size) - 2e-3 * (time % 3.1 < 0.1)
    (tmp_path / "data").mkdir()
    for name in ("KIC 123", "TIC 123", "TIC 124"):
        np.savetxt(tmp_path / f"data/{name}.csv", np.c_[time, flux], header="bjd flux")
    arguments = {"data_dir": tmp_path / "data", "config": configured(*QUICK)}
    found = exobeam.find(**arguments, output_dir=tmp_path / "found")
    vetted = exobeam.vet(**arguments, events=tmp_path / "found/events.csv", output_dir=tmp_path / "vetted")
    for result in (found, vetted):
        assert {row["event_id"] for row in csv_rows(result.candidates)} == {"KIC123_1", "TIC123_1", "124_1"}
    assert '"KIC123_1"' in (tmp_path / "found/report.html").read_text()
    # The batch job needs only the folder too.
    config = configured(*QUICK, f"paths.data_dir={tmp_path}/data")
    assert exobeam.run(config=config, output_dir=tmp_path / "job").ran == ["search", "vet", "report"]
    assert len(csv_rows(tmp_path / "job/vet/candidates.csv")) == 3


def test_a_plug_in_that_exits_fails_its_star(found, tmp_path):
    (tmp_path / "quitter.py").write_text("import sys\ndef test(evidence):\n    sys.exit('no more')\n")
    with pytest.raises(IncompleteDatasetError):
        find(
            found,
            20000101,
            f"paths.code_dir={tmp_path}",
            "vetting.custom.q={function: 'quitter:test', limit: 1}",
        )
    assert "line 3): SystemExit: no more" in (found / "incomplete/failures.csv").read_text()


def test_a_temporary_folder_that_cannot_be_written_is_named(found, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(found / "manifest.json"))
    with pytest.raises(StorageError, match="TMPDIR"):
        find(found, 20000104)
