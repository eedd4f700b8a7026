"""`search`, `predict` and `report` account for every star, and read each other's files."""

import json
import shutil

import numpy as np
import pytest

import exobeam
from exobeam.errors import InputError
from support.browser import opened
from support.tools import by_event, command, configured, csv_rows, curve_of, examples_in, write_rows


def scores(path):
    return {row["event_id"]: float(row["score"]) for row in csv_rows(path) if row["score"]}


@pytest.fixture(scope="module")
def from_fits(survey, model, tmp_path_factory):
    output = tmp_path_factory.mktemp("scores") / "scores.csv"
    # The model's own preprocessing must win over this config's.
    exobeam.predict(
        model_dir=model, events=survey / "events.csv", data_dir=survey, output=output, config="astronet"
    )
    return output


def test_search_feeds_prepare_and_predict(survey, model, tmp_path):
    truth = csv_rows(survey / "events.csv")
    planet = max(
        (x for x in truth if x["simulated_truth"] == "planet" and float(x["tce_period"]) < 10),
        key=lambda x: float(x["tce_depth"]),
    )
    data = tmp_path / "curves"
    shutil.copytree(next(survey.glob(f"*/*{planet['kepid']}")), data)
    time = 2459000 + np.arange(0, 30, 0.02)
    np.savetxt(
        data / "5.csv",
        np.c_[time, np.random.default_rng(0).normal(1, 1e-4, time.size)],
        delimiter=",",
        header="time,flux",
    )
    (tmp_path / "stars.txt").write_text(f"{planet['kepid']}\n5\n")
    flags = ("--stars", tmp_path / "stars.txt", "--data-dir", data, "--output-dir", tmp_path / "found")
    command("search", *flags, "--set", "search.records=light_curves,periodograms,top_results")

    assert {row["star_id"]: row["result"] for row in csv_rows(tmp_path / "found/stars.csv")} == {
        planet["kepid"]: "found",
        "5": "nothing found",
    }
    found = csv_rows(events := tmp_path / "found/events.csv")
    match = min(found, key=lambda row: abs(float(row["period_days"]) - float(planet["tce_period"])))
    assert float(match["period_days"]) == pytest.approx(float(planet["tce_period"]), rel=1e-4)
    assert (
        len(examples_in(tmp_path / "found", "light_curves"))
        == len(examples_in(tmp_path / "found", "top_results"))
        == 2
    )
    assert examples_in(tmp_path / "found", "periodograms")[0]["power"].size > 1000
    exobeam.prepare(events=events, data_dir=data, output_dir=tmp_path / "data")
    assert (
        by_event(tmp_path / "data")[f"{planet['kepid']}_{match['planet_number']}"]["local_view"][100] < -0.9
    )
    assert exobeam.predict(
        model_dir=model, events=events, data_dir=data, output=tmp_path / "s.csv"
    ).scored == len(found)


def test_scores_from_fits_equal_those_from_shards_and_evaluate(from_fits, dataset, model, tmp_path):
    exobeam.predict(model_dir=model, data=dataset, output=tmp_path / "shards.csv")
    assert scores(from_fits) == pytest.approx(scores(tmp_path / "shards.csv"), abs=1e-6)
    first_of_val = next(x for x in csv_rows(tmp_path / "shards.csv") if x["record"] == "val-00000-of-00001:0")
    assert first_of_val["event_id"] == next(iter(by_event(dataset, "val")))
    evaluated = scores(exobeam.evaluate(model_dir=model, data=dataset, split="val").scores_file)
    assert {event: scores(from_fits)[event] for event in evaluated} == pytest.approx(evaluated, abs=1e-6)
    rows = csv_rows(from_fits)
    assert list(scores(from_fits).values()) == sorted(scores(from_fits).values(), reverse=True)
    assert {row["simulated"] for row in rows} == {"1"} and max(float(row["spread"]) for row in rows) > 0


def test_one_event_as_flags_and_as_arrays(from_fits, survey, model, tmp_path):
    rows = csv_rows(survey / "events.csv")
    row = next(x for x in rows if sum(y["kepid"] == x["kepid"] for y in rows) == 1)
    event = {
        "period_days": float(row["tce_period"]),
        "epoch": float(row["tce_time0bk"]),
        "duration_hours": float(row["tce_duration"]),
    }
    flags = [word for name, value in event.items() for word in (f"--{name.replace('_', '-')}", value)]
    out, _ = command(
        "predict",
        "--model-dir",
        model,
        "--data-dir",
        survey,
        "--star-id",
        row["kepid"],
        *flags,
        "--picture",
        tmp_path / "p.png",
        "--json",
    )
    assert json.loads(out)["score"] == pytest.approx(scores(from_fits)[f"{row['kepid']}_1"], abs=1e-6)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")

    # Arrays bring no centroids, so they are held against a file that has none either.
    piece = curve_of(survey, int(row["kepid"]), configured()).pieces[0].finite()
    np.savetxt(tmp_path / "7.csv", np.c_[piece.time, piece.flux], delimiter=",", header="bkjd,flux")
    from_file = exobeam.predict_event(model_dir=model, star_id="KIC 7", data_dir=tmp_path, **event).score
    assert exobeam.score(piece.time, piece.flux, model_dir=model, **event) == pytest.approx(
        from_file, abs=1e-5
    )
    assert exobeam.views(piece.time, piece.flux, **event)["global_view"].shape == (2001,)


def test_a_duration_in_days_is_pointed_out(survey, model, caplog):
    event = {"model_dir": model, "data_dir": survey, "star_id": 20000001, "period_days": 3, "epoch": 170}
    exobeam.predict_event(duration_hours=2.4, **event)
    assert "one cadence" not in caplog.text
    exobeam.predict_event(duration_hours=0.1, **event)
    assert "shorter than one cadence. If you meant days, give 2.4." in caplog.text


def test_failures_are_listed_and_text_stays_text(survey, model, tmp_path):
    rows = csv_rows(survey / "events.csv")[:15]
    rows[0]["kepid"], rows[1]["av_training_set"] = "99", "=cmd()"
    result = exobeam.predict(
        model_dir=model,
        events=write_rows(tmp_path / "t.csv", rows),
        data_dir=survey,
        output=tmp_path / "s.csv",
    )
    written = csv_rows(tmp_path / "s.csv")
    assert (result.scored, result.failed, written[-1]["star_id"], written[-1]["score"]) == (14, 1, "99", "")
    assert "no light-curve files" in written[-1]["failure"] and "'=CMD()" in {row["label"] for row in written}


def test_shards_without_the_models_views_are_refused(survey, model, tmp_path):
    exobeam.prepare(
        events=survey / "events.csv", data_dir=survey, output_dir=tmp_path / "data", config="astronet"
    )
    with pytest.raises(InputError, match="the model reads the view"):
        exobeam.predict(model_dir=model, data=tmp_path / "data", output=tmp_path / "s.csv")


def test_the_whole_report(browser, from_fits, survey, dataset, model, tmp_path):
    output = tmp_path / "report.html"
    exobeam.report(
        output=output,
        data=dataset,
        model_dir=model,
        candidates=from_fits,
        data_dir=survey,
        config=configured("report.sheets=2"),
    )
    page, trouble = opened(browser, output)
    assert page.locator("h2").all_inner_texts() == ["Candidates", "Model", "Dataset"]
    assert "Simulated" in page.inner_text(".notice")
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)") == [1100] * 3
    page.get_by_role("link", name=next(iter(scores(from_fits)))).click()
    assert page.locator("#panels > svg").count() == 9 and not trouble
