"""An event's verdict, score and sheet agree, whichever way they are asked for."""

import re
import shutil
from pathlib import Path

import pytest

import exobeam
from exobeam.transforms.measure.star import StarEvents
from support.tools import ROOT, as_scored, configured, csv_rows, write_rows

pytestmark = pytest.mark.slow

V2 = ROOT / "tests/formats/v2"
CURVES = V2 / "light_curves"


def by_id(path, column):
    return {row["event_id"]: row[column] for row in csv_rows(path)}


def pictures_in(page):
    return re.findall(r"svg viewBox.*/svg", Path(page).read_text())


@pytest.fixture
def two_planets(tmp_path):
    (stars := tmp_path / "stars.txt").write_text("20000101\n")
    return {"stars": stars, "data_dir": CURVES, "output_dir": tmp_path / "found"}


def test_find_measures_each_event_once_for_its_verdict_score_and_sheet(two_planets, monkeypatch):
    measured, evidence = [], StarEvents.evidence

    def counting(self, index, stellar):
        measured.append(index)
        return evidence(self, index, stellar)

    monkeypatch.setattr(StarEvents, "evidence", counting)
    # With threads for workers, every step runs in this process.
    result = exobeam.find(**two_planets, workers=1, beam_args=["--direct_running_mode=multi_threading"])
    assert measured == [0, 1] and len(pictures_in(result.report)) == 2
    assert all(by_id(result.candidates, "score").values())
    assert not (two_planets["output_dir"] / ".work").exists()


def test_vet_gives_the_scores_that_the_model_gave_in_release_2_and_a_custom_test_cannot_alter_them(tmp_path):
    (tmp_path / "meddler.py").write_text(
        "def test(evidence):\n    evidence.phase_days[:] = 9\n    return 0\n"
    )
    custom = "vetting.custom.mine={function: 'meddler:test', limit: 1}"
    as_the_model = (
        "processing={other_events: cut, join_nights: false}",
        "light_curves={correct_crowding: false, correct_roll: false}",
    )
    config = configured(f"paths.code_dir={tmp_path}", custom, *as_the_model)
    inputs = {"events": V2 / "events.csv", "data_dir": CURVES, "model_dir": V2 / "model"}
    result = exobeam.vet(**inputs, config=config, output_dir=tmp_path / "out")
    now, then = (
        {event: float(score) for event, score in by_id(path, "score").items()}
        for path in (result.candidates, V2 / "scores.csv")
    )
    assert now == pytest.approx(then, abs=1e-4)


def test_a_models_inputs_follow_its_own_settings_when_the_runs_differ(tmp_path):
    inputs = {"data_dir": CURVES, "model_dir": V2 / "model"}
    config = configured("processing.normalize_method=spline")
    result = exobeam.vet(**inputs, events=V2 / "events.csv", config=config, output_dir=tmp_path / "out")
    events = as_scored(result.candidates, tmp_path / "events.csv")
    predicted = exobeam.predict(**inputs, events=events, output=tmp_path / "scores.csv")
    assert by_id(result.candidates, "score") == by_id(predicted.output, "score")


def test_a_catalogued_planet_is_taken_out_as_a_row_of_the_table_is(tmp_path):
    rows = csv_rows(V2 / "events.csv")[:2]
    both, one = write_rows(tmp_path / "both.csv", rows), write_rows(tmp_path / "one.csv", rows[:1])
    listed = exobeam.vet(events=both, data_dir=CURVES, output_dir=tmp_path / "listed")
    known = exobeam.vet(events=one, known=both, data_dir=CURVES, output_dir=tmp_path / "known")
    for column in ("score", "snr"):
        with_row, with_catalogue = (float(by_id(x.candidates, column)["20000101_1"]) for x in (listed, known))
        assert with_catalogue == pytest.approx(with_row, abs=1e-3)


def test_the_notebook_gives_what_vet_gives_on_toi_836(real, tmp_path):
    import lightkurve

    rows = [
        {"star_id": "TIC 440887364", "period_days": period, "epoch_bjd": epoch, "duration_hours": hours}
        for period, epoch, hours in ((3.8167262, 2459355.705342, 1.602), (8.5954792, 2459356.164023, 2.47))
    ]
    events = write_rows(tmp_path / "events.csv", rows)
    table = csv_rows(exobeam.vet(events=events, data_dir=real / "tess", output_dir=tmp_path / "o").candidates)
    curves = [lightkurve.read(path) for path in sorted(real.glob("tess/*440887364*"))]
    ephemerides = [tuple(row.values())[1:] for row in rows]
    for row in table:
        place = int(row["planet_number"]) - 1
        event = dict(zip(("period_days", "epoch", "duration_hours"), ephemerides[place], strict=True))
        event["other_events"] = [ephemerides[1 - place]]
        assert exobeam.score(curves, **event) == pytest.approx(float(row["score"]), abs=1e-6)
        vetted = exobeam.vet_event(curves, **event)
        assert (vetted.verdict, vetted.reasons) == (row["verdict"], row["reasons"])
        assert vetted.parameters.epoch + 2457000 == pytest.approx(float(row["epoch_bjd"]), abs=1e-6)
        for name in vetted.tests.keys() - {"contamination", "pixel_offset"}:
            assert vetted.tests[name].value == pytest.approx(float(row[f"test_{name}"]), rel=1e-4), name


def test_report_draws_a_runs_own_sheets_whatever_settings_it_is_given(two_planets, tmp_path, caplog):
    own = ["processing.normalize_method=spline", "search.min_period_days=2", "vetting.score=false"]
    found = exobeam.find(**two_planets, config=configured(*own, "report.sheets=1"))

    def redrawn(table, *overrides):
        config = configured("report.sheets=1", *overrides)
        page = exobeam.report(candidates=table, data_dir=CURVES, output=tmp_path / "r.html", config=config)
        return pictures_in(page.output)

    assert redrawn(found.candidates) == pictures_in(found.report) != []
    assert "not your settings" not in caplog.text
    assert redrawn(found.candidates, "processing.normalize_method=none") == pictures_in(found.report)
    assert "not your settings (processing.normalize_method" in caplog.text
    assert redrawn(shutil.copy(found.candidates, tmp_path)) != pictures_in(found.report)
    assert "has no config.json" in caplog.text


def test_a_shortlists_sheet_is_still_drawn_without_the_stars_other_events(tmp_path):
    config = configured("vetting.score=false", "report.sheets=1")
    events = write_rows(tmp_path / "events.csv", csv_rows(V2 / "events.csv")[:2])
    table = exobeam.vet(events=events, data_dir=CURVES, output_dir=tmp_path / "out", config=config).candidates

    def sheet():
        return pictures_in(
            exobeam.report(
                candidates=table, data_dir=CURVES, output=tmp_path / "r.html", config=config
            ).output
        )

    whole = sheet()
    write_rows(table, csv_rows(table)[:1])
    assert sheet() == whole != []


@pytest.mark.long
def test_the_notebook_gives_vets_numbers_for_the_weakest_of_five_planets(real, tmp_path):
    import lightkurve

    rows = [row for row in csv_rows(real / "tables/dr24_tce.csv") if row["kepid"] == "6850504"]
    rows.sort(key=lambda row: row["tce_plnt_num"])
    inputs = {"events": write_rows(tmp_path / "events.csv", rows), "data_dir": real / "kepler"}
    table = exobeam.vet(**inputs, output_dir=tmp_path / "out", config=configured("vetting.score=false"))
    *others, last = ([float(row[f"tce_{x}"]) for x in ("period", "time0bk", "duration")] for row in rows)
    curves = [lightkurve.read(path) for path in sorted(real.glob("kepler/*/006850504/*"))]
    event = dict(zip(("period_days", "epoch", "duration_hours"), last, strict=True))
    vetted = exobeam.vet_event(curves, **event, other_events=others)
    assert str(round(vetted.snr, 2)) == by_id(table.candidates, "snr")["6850504_5"]
