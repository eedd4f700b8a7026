"""A user's own product, detrender, view and scalar: those of the manual, from one file."""

import json
import shlex
import shutil
import sys

import numpy as np
import pytest

import exobeam
from exobeam.errors import IncompleteDatasetError, InputError, SettingsError
from support.tools import code_blocks, command, configured, csv_rows, curve_of, run

PAGE = "docs/how-to/plug-ins.md"


@pytest.fixture(scope="module")
def project(survey, tmp_path_factory):
    """A folder in which the manual's commands have been run, on light curves in a format of its own."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "curves").mkdir()
    for star in {int(x["kepid"]) for x in csv_rows(survey / "events.csv")}:
        (piece,) = curve_of(survey, star, configured()).pieces
        np.savez(folder / f"curves/star{star}.npz", bjd=piece.time + 2454833, flux=piece.flux)
    shutil.copy(survey / "events.csv", folder / "tces.csv")
    (folder / "mine.py").write_text(code_blocks(PAGE, "python")[0])
    quick = (
        "processing.mask_events: false\ntraining: {num_steps: 20}\nsplit: {train: 0.6, val: 0.4, test: 0}\n"
    )
    (folder / "mine.yaml").write_text(code_blocks(PAGE, "yaml")[0] + quick)
    for line in code_blocks(PAGE, "sh")[0].splitlines():
        command(*shlex.split(line)[1:], cwd=folder)
    return folder


def inputs_in(project):
    return {"events": project / "tces.csv", "data_dir": project / "curves"}


def with_source(project, folder, old, new, *overrides):
    """The manual's settings, with an edited copy of its file."""
    source = (project / "mine.py").read_text()
    assert old in source
    (folder / "mine.py").write_text(source.replace(old, new))
    return configured(f"paths.code_dir={folder}", *overrides, preset=project / "mine.yaml")


def test_they_go_through_prepare_train_and_predict(project):
    data = exobeam.load_dataset(project / "dataset", "all")
    assert data.views["wide_view"].shape == (len(csv_rows(project / "tces.csv")), 41)
    row = data.table[0]
    arrays = np.load(project / f"curves/star{row['star_id']}.npz")
    time, flux = (arrays[name][np.isfinite(arrays["flux"])] for name in ("bjd", "flux"))
    segments = np.split(np.arange(time.size), np.flatnonzero(np.diff(time) > 0.75) + 1)
    trend = np.concatenate([np.polynomial.Polynomial.fit(time[x], flux[x], 5)(time[x]) for x in segments])
    change_in_a_day = np.abs(np.log(trend[1:] / trend[:-1]) / np.diff(time))
    assert row["variability"] == pytest.approx(np.median(change_in_a_day), rel=1e-4)

    card = json.loads((project / "model/model.json").read_text())
    assert set(card["plug_ins"]) == {f"mine:{x}" for x in ("NPZ", "polynomial", "wide_view", "variability")}
    assert set(card["inputs"]["views"]) == {"local_view", "wide_view"}
    evaluated = exobeam.evaluate(model_dir=project / "model", data=project / "dataset", split="val")
    predicted = {x["event_id"]: float(x["score"]) for x in csv_rows(project / "scores.csv")}
    expected = {x["event_id"]: float(x["score"]) for x in csv_rows(evaluated.scores_file)}
    assert len(set(expected.values())) > 5 and len(predicted) == len(data)
    assert {name: predicted[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_predict_finds_the_source_from_elsewhere_and_refuses_another(project, tmp_path):
    options = {"model_dir": project / "model", "output": tmp_path / "scores.csv"}
    exobeam.predict(**inputs_in(project), **options)
    assert csv_rows(tmp_path / "scores.csv") == csv_rows(project / "scores.csv")

    edited = with_source(project, tmp_path, "np.abs(view).max()", "np.ptp(view)")
    with pytest.raises(InputError, match="not the source that the model was trained with"):
        exobeam.predict(**inputs_in(project), **options, config=edited)
    exobeam.prepare(**inputs_in(project), output_dir=tmp_path / "data", config=edited)
    with pytest.raises(InputError, match="another source of the plug-in"):
        exobeam.predict(data=tmp_path / "data", **options)


@pytest.mark.long
def test_an_edit_does_every_star_again(project, tmp_path):
    def prepare(scale):
        config = with_source(
            project, tmp_path, "np.median(", f"{scale} * np.median(", "output.keep_star_results=true"
        )
        result = exobeam.prepare(**inputs_in(project), output_dir=tmp_path / "out", config=config, workers=1)
        return result.counters.get("stars_reused", 0), exobeam.load_dataset(result.folder).table[
            "variability"
        ]

    (_, first), (again, _), (edited, doubled) = prepare(1), prepare(1), prepare(2)
    assert (again, edited) == (40, 0) and list(doubled) == list(2 * first)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("/ np.abs(view).max()", "* np.nan", "wide_view (mine:wide_view) gave NaN"),
        ("degree)(time)", "degree)(times)", "mine.py, line"),
        ('arrays["bjd"]', 'arrays["bjd"] - 2454833', "must give times as full BJD"),
    ],
)
def test_a_plug_ins_mistake_is_named(project, tmp_path, old, new, reason):
    with pytest.raises(IncompleteDatasetError):
        config = with_source(project, tmp_path, old, new)
        exobeam.prepare(**inputs_in(project), output_dir=tmp_path / "out", config=config, workers=1)
    assert reason in csv_rows(tmp_path / "out/failures.csv")[0]["reason"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("processing.normalize_method=nowhere:fit", "nowhere:fit was not found"),
        ("processing.normalize_method=mine:absent", "has no attribute 'absent'"),
        ("views.custom.local_view={function: 'mine:wide_view'}", "named local_view already"),
    ],
)
def test_a_wrong_name_is_refused_before_any_star(project, tmp_path, override, message):
    config = configured(f"paths.code_dir={project}", override, preset=project / "mine.yaml")
    with pytest.raises(SettingsError, match=message):
        exobeam.prepare(**inputs_in(project), output_dir=tmp_path / "out", config=config)
    assert not (tmp_path / "out").exists()


def test_load_dataset_needs_neither_tensorflow_nor_beam(project):
    script = (
        "import sys, exobeam; exobeam.load_dataset('dataset'); "
        "print({'tensorflow', 'apache_beam'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script, cwd=project) == "set()\n"
