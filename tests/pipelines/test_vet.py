"""`vet`, `find`, their report and their stage of the batch job."""

import shutil

import numpy as np
import pytest

import exobeam
from support.browser import opened
from support.tools import as_scored, code_blocks, command, configured, csv_rows, flags, write_rows

NO_SCORES = configured("vetting.score=false")


def share_passed(rows):
    return np.mean([x["verdict"] == "planet_candidate" for x in rows])


@pytest.mark.long
def test_dr24s_labelled_events(real, tmp_path):
    rows = []
    for name in ("kepler", "kepler_survey"):
        inputs = {"events": real / "tables/dr24_tce.csv", "data_dir": real / name, "skip_missing": True}
        inputs["config"] = NO_SCORES
        rows += csv_rows(exobeam.vet(output_dir=tmp_path / name, **inputs).candidates)
    planets, others = ([x for x in rows if x["input_label"] in labels] for labels in (["PC"], ["AFP", "NTP"]))
    assert (len(planets), len(others)) == (21, 47)
    assert share_passed(planets) >= 0.9 and share_passed(others) <= 0.1
    assert all(x["reasons"] for x in rows if x["verdict"] != "planet_candidate")


@pytest.mark.parametrize(("factor", "least", "most"), [(1.0, 0.9, 1.0), (1.13, 0.0, 0.05)])
@pytest.mark.long
def test_confirmed_tess_planets_pass_and_fail_at_wrong_periods(real, tmp_path, factor, least, most):
    tois = [x for x in csv_rows(real / "expected/tglc_survey.csv") if x["period_days"]]
    table = [x | {"event_id": x["toi"], "period_days": factor * float(x["period_days"])} for x in tois]
    columns = ("star_id", "event_id", "period_days", "epoch_bjd", "duration_hours")
    events = write_rows(tmp_path / "t.csv", [{name: x[name] for name in columns} for x in table])
    rows = csv_rows(
        exobeam.vet(
            events=events, data_dir=real / "tglc_survey", output_dir=tmp_path / "out", config=NO_SCORES
        ).candidates
    )
    clear = {
        x["toi"]
        for x in tois
        if x["disposition"] in ("CP", "KP") and float(x["snr"] or 0) >= 12 and int(x["transits"]) > 1
    }
    assert len(rows) == len(tois) and len(clear) > 40
    assert least <= share_passed([x for x in rows if x["event_id"] in clear]) <= most


def test_a_folder_to_named_candidates_and_a_report(real, browser, tmp_path):
    toi = real / "tables/toi_archive.csv"
    out, _ = command(
        "find",
        *flags(data_dir=real / "tess", output_dir=tmp_path, known=toi, stellar=toi, set=["report.sheets=2"]),
    )
    rows = {x["known_as"]: x for x in csv_rows(tmp_path / "candidates.csv")}
    listed = {f"TOI {x['toi']}": float(x["pl_rade"] or "nan") for x in csv_rows(toi)}
    # TOI 655 is a hot Jupiter whose occultation is in these files.
    for name in ("TOI 114.01", "TOI 562.01", "TOI 655.01", "TOI 836.01", "TOI 836.02"):
        assert rows[name]["verdict"] == "planet_candidate" and float(rows[name]["score"]) > 0.5
        assert float(rows[name]["radius_earth"]) == pytest.approx(listed[name], rel=0.25)
    searched = {(x["star_id"], x["planet_number"]): x["snr"] for x in csv_rows(tmp_path / "events.csv")}
    assert all(x["snr"] == searched[x["star_id"], x["planet_number"]] for x in rows.values())
    page, trouble = opened(browser, tmp_path / "report.html")
    best = next(iter(rows.values()))
    page.keyboard.press("v")
    assert best["known_as"] in page.inner_text("#facts") and f"{float(best['snr']):.1f}" in page.inner_text(
        "#facts"
    )
    assert "report.html" in out and not trouble


@pytest.fixture(scope="module")
def vetted(survey, model, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("vetted"), csv_rows(survey / "events.csv")[:24]
    rows[0]["kepid"] = "99"
    known = {
        "star_id": rows[1]["kepid"],
        "name": "=b",
        "period_days": rows[1]["tce_period"],
        "duration_hours": 3,
    }
    write_rows(folder / "known.csv", [known | {"epoch_bjd": 2454833 + float(rows[1]["tce_time0bk"])}])
    exobeam.vet(
        events=write_rows(folder / "events.csv", rows),
        data_dir=survey,
        known=folder / "known.csv",
        model_dir=model,
        output_dir=folder / "out",
        config=configured("vetting.after_bjd=2460000"),
    )
    return folder / "out/candidates.csv"


def test_every_event_has_a_row_that_predict_scores_alike(vetted, survey, model, tmp_path):
    *rows, missing = csv_rows(vetted)
    assert (len(rows), missing["star_id"], missing["verdict"]) == (
        23,
        "99",
        "",
    ) and "no light-curve" in missing["failure"]
    assert rows[0]["verdict"] == "planet_candidate" and [x["known_as"] for x in rows if x["known_as"]] == [
        "'=b"
    ]
    times, errors = (
        np.array(rows[0][x].split(), float) for x in ("next_transits_bjd", "next_transit_errors_minutes")
    )
    orbits = (times - float(rows[0]["epoch_bjd"])) / float(rows[0]["period_days"])
    assert 0 <= times[0] - 2460000 < float(rows[0]["period_days"]) and orbits == pytest.approx(
        orbits.round(), abs=1e-3
    )
    assert errors == pytest.approx(1440 * orbits * float(rows[0]["period_error_days"]), rel=0.02)
    events = as_scored(vetted, tmp_path / "events.csv")
    exobeam.predict(model_dir=model, events=events, data_dir=survey, output=tmp_path / "s.csv")
    again = {x["event_id"]: x for x in csv_rows(tmp_path / "s.csv")}
    for name in ("score", "snr"):
        assert [float(again[x["event_id"]][name]) for x in rows] == pytest.approx(
            [float(x[name]) for x in rows], rel=1e-4, abs=1e-5
        )


def test_the_ranking_filters_by_verdict_and_by_known_or_new(vetted, browser, tmp_path):
    rows = csv_rows(vetted)
    previous = write_rows(tmp_path / "previous.csv", [rows[1] | {"verdict": "false_alarm"}, *rows[2:]])
    exobeam.report(candidates=vetted, previous=previous, output=tmp_path / "r.html")
    page, trouble = opened(browser, tmp_path / "r.html")
    for verdict, novelty, count in (
        ("eclipsing_binary", "", sum(x["verdict"] == "eclipsing_binary" for x in rows)),
        ("", "known", 1),
        ("", "new", 23),
        ("planet_candidate", "changed", 2),
    ):
        page.select_option("#verdict", verdict)
        page.select_option("#novelty", novelty)
        assert page.inner_text("#shown").endswith(f"of {count}")
    assert "was false_alarm" in page.inner_text("#ranking") and not trouble


def test_the_manuals_own_test_rejects_its_period(survey, tmp_path):
    row = csv_rows(survey / "events.csv")[0]
    (tmp_path / "mine.py").write_text(code_blocks("docs/how-to/plug-ins.md", "python")[1])
    (tmp_path / "mine.yaml").write_text(code_blocks("docs/how-to/plug-ins.md", "yaml")[1])
    events = write_rows(tmp_path / "t.csv", [row | {"tce_period": 13.75}])
    command(
        "vet",
        *flags(
            events=events, data_dir=survey, output_dir="out", config="mine.yaml", set=["vetting.score=false"]
        ),
        cwd=tmp_path,
    )
    (result,) = csv_rows(tmp_path / "out/candidates.csv")
    assert "orbit 0.0" in result["reasons"] and result["verdict"] == "false_alarm"
    assert float(result["test_orbit"]) == pytest.approx(abs(float(result["period_days"]) - 13.7), abs=0.03)


def test_the_batch_job_marks_what_is_new(survey, tmp_path):
    rows = csv_rows(survey / "events.csv")
    config = configured(
        "job.stages=[vet, report]",
        "report.sheets=0",
        "vetting.score=false",
        f"paths.events={tmp_path / 't.csv'}",
        f"paths.data_dir={survey}",
    )
    for count in (3, 5):
        write_rows(tmp_path / "t.csv", rows[:count])
        assert exobeam.run(config=config, output_dir=tmp_path / "job").ran == ["vet", "report"]
    assert 'id="changed">2<' in (tmp_path / "job/report.html").read_text()
    assert exobeam.run(config=config, output_dir=tmp_path / "job").ran == []


def test_a_folder_in_which_nothing_is_found_and_the_same_command_again(tmp_path):
    time = 2459000 + np.arange(0, 20, 0.02)
    (tmp_path / "data").mkdir()
    np.savetxt(
        tmp_path / "data/5.csv",
        np.c_[time, np.random.default_rng(0).normal(1, 1e-4, time.size)],
        header="time flux",
    )
    result = exobeam.find(data_dir=tmp_path / "data", output_dir=tmp_path / "out")
    assert (
        csv_rows(result.candidates) == []
        and "Nothing was found" in (tmp_path / "out/report.html").read_text()
    )
    shutil.copy(tmp_path / "data/5.csv", tmp_path / "data/6.csv")
    assert exobeam.find(data_dir=tmp_path / "data", output_dir=tmp_path / "out").manifest.counts.stars == 2


def test_a_single_transit_is_reported_named_and_keeps_its_true_period_open(real, tmp_path):
    (tmp_path / "stars").write_text("TIC 139198430")
    toi = real / "tables/toi_archive.csv"
    exobeam.find(
        stars=tmp_path / "stars", data_dir=real / "tess_sector1", known=toi, output_dir=tmp_path / "out"
    )
    (single,) = csv_rows(tmp_path / "out/single_transits.csv")
    # The data end during the ingress of TOI 1891.01's next transit, which must not count against its period.
    ranges = [[float(end) for end in x.split("-")] for x in single["periods_days"].split()]
    assert any(low <= 15.3618 <= high for low, high in ranges) and ranges[0][0] > 10
    assert "TOI 1891.01" in (tmp_path / "out/report.html").read_text()
