"""What was released keeps working. The files in tests/formats are only ever added to, never remade."""

import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import exobeam
from exobeam.configs.shard_sets import open_shard_set
from support.interface import interface
from support.tools import ROOT, csv_rows

V1, V2 = ROOT / "tests/formats/v1", ROOT / "tests/formats/v2"


def test_every_promised_name_is_kept_and_every_public_one_is_promised():
    lines = (line.split(": ") for line in (ROOT / "tests/formats/interface.txt").read_text().splitlines())
    promised = {(owner, name) for owner, names in lines for name in names.split()}
    public = set(interface())
    removed, unlisted = ("\n".join(map(": ".join, sorted(x))) for x in (promised - public, public - promised))
    assert not removed, f"these released names were removed or changed:\n{removed}"
    assert not unlisted, f"add these to tests/formats/interface.txt:\n{unlisted}"


def test_type_checkers_see_every_public_name():
    imported = re.findall(r"    from (\S+) import (\w+) as", Path(exobeam.__file__).read_text())
    assert {name: getattr(import_module(module), name) for module, name in imported} == {
        name: getattr(exobeam, name) for name in exobeam.__all__
    }


def test_the_first_job_and_search_still_open(tmp_path):
    job = shutil.copytree(V1 / "job", tmp_path / "job")
    assert [(x.stage, x.state) for x in exobeam.status(job)] == [
        ("validate", "succeeded"),
        ("search", "succeeded"),
    ]
    assert exobeam.load_settings(job / "search/config.json").search.max_detections == 1
    found = exobeam.inspect(job / "search")
    assert found["detections"] == exobeam.validate(events=job / "search/events.csv").rows > 0

    for name in ("first", "second"):
        shutil.copytree(V1 / "model", job / "models" / name)
    assert exobeam.rollback(job) == str(job / "models/first")
    assert exobeam.evaluate(model_dir=job / "models", data=V1 / "dataset", split="val").model.startswith(
        str(job / "models/first")
    )


def test_the_first_dataset_and_model_still_open(tmp_path):
    stored = shutil.copytree(V1, tmp_path / "v1")
    assert open_shard_set(stored / "dataset").checksum(["train", "val"])
    result = exobeam.evaluate(model_dir=stored / "model", data=stored / "dataset", split="val")
    then, now = (
        [float(row["score"]) for row in csv_rows(path)]
        for path in (stored / "val_scores.csv", result.scores_file)
    )
    assert now == pytest.approx(then, abs=1e-5)
    # With its export gone, the same settings rebuild it from the checkpoint.
    shutil.rmtree(stored / "model/export")
    exobeam.train(data=stored / "dataset", model_dir=stored / "model", config=stored / "model/config.json")
    assert exobeam.evaluate(
        model_dir=stored / "model", data=stored / "dataset", split="val"
    ).metrics == pytest.approx(result.metrics)


@pytest.mark.parametrize(("name", "data"), [("ensemble", "dataset"), ("wavenet", "interrupted/sequences")])
def test_a_training_that_stored_its_weights_by_position_resumes_to_the_same_loss(tmp_path, name, data):
    folder = shutil.copytree(V1 / "interrupted" / name, tmp_path / name)
    result = exobeam.train(data=V1 / data, model_dir=folder, config=folder / "config.json")
    then = float((V1 / f"interrupted/{name}_resumed_loss.txt").read_text())
    assert result.metrics["loss"] == pytest.approx(then, rel=1e-4)


def scores_in(path):
    return {row["event_id"]: float(row["score"]) for row in csv_rows(path)}


def test_the_second_releases_model_gives_its_scores_from_shards_and_from_light_curves(tmp_path):
    then = pytest.approx(scores_in(V2 / "scores.csv"), abs=1e-4)
    stored = exobeam.predict(model_dir=V2 / "model", data=V2 / "dataset", output=tmp_path / "stored.csv")
    assert scores_in(stored.output) == then
    inputs = {"model_dir": V2 / "model", "events": V2 / "events.csv", "data_dir": V2 / "light_curves"}
    assert scores_in(exobeam.predict(**inputs, output=tmp_path / "scores.csv").output) == then


def test_the_second_releases_search_and_candidates_still_open(tmp_path):
    assert (
        exobeam.inspect(V2 / "search")["detections"] == exobeam.validate(events=V2 / "search/events.csv").rows
    )
    report = exobeam.report(
        candidates=V2 / "found/candidates.csv",
        data_dir=V2 / "light_curves",
        output=tmp_path / "report.html",
        config=exobeam.load_settings(None, ["report.sheets=1"]),
    )
    page = Path(report.output).read_text()
    assert report.sheets == page.count('data-panel=\\"fold') == 1

    # The events that it found get the verdicts that it gave, in a table with all of its columns.
    config = exobeam.load_settings(V2 / "found/config.json", ["vetting.score=false"])
    inputs = {"events": V2 / "found/events.csv", "data_dir": V2 / "light_curves", "config": config}
    now, then = (
        {row["event_id"]: row for row in csv_rows(path)}
        for path in (exobeam.vet(**inputs, output_dir=tmp_path).candidates, V2 / "found/candidates.csv")
    )
    for event, row in then.items():
        assert row.keys() <= now[event].keys() and row["verdict"] == now[event]["verdict"]


def test_the_second_releases_job_runs_on(tmp_path):
    job = shutil.copytree(V2 / "job", tmp_path / "job")
    assert [(x.stage, x.state) for x in exobeam.status(job)] == [
        ("search", "succeeded"),
        ("vet", "succeeded"),
    ]
    paths = {"paths.data_dir": V2 / "light_curves", "paths.stars": V2 / "events.csv"}
    config = exobeam.load_settings(job / "search/config.json", {key: str(x) for key, x in paths.items()})
    assert list(exobeam.run(config=config, output_dir=job).ran) == ["search", "vet"]
    stars = [
        {row["star_id"] for row in csv_rows(folder / "vet/candidates.csv")} for folder in (job, V2 / "job")
    ]
    assert stars[0] >= stars[1]
