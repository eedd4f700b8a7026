"""No output destroys an input or an earlier result, and a killed run leaves a whole dataset."""

import itertools
import json
import os
import shutil

import numpy as np
import pytest
from pyarrow import parquet

import exobeam
from exobeam import storage
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import DatasetError, IncompleteDatasetError, InputError
from support.preparing import prepare
from support.tools import command, configured, csv_rows, flags, shard_bytes, write_rows


class Killed(BaseException):
    pass


@pytest.mark.parametrize("place", ["disk", pytest.param("bucket", marks=pytest.mark.long)])
def test_a_kill_at_any_step_of_publishing_leaves_the_old_dataset_or_the_new(
    reference, tmp_path, monkeypatch, strict, place
):
    def convert(folder, shards):
        config = configured(f"output.shards={{train: {shards}, val: 1, test: 1}}")
        exobeam.convert(data=tmp_path / "few", output_dir=folder, config=config, seed=shards)
        return shard_bytes(folder)

    def dying(change):
        """Nothing is tidied after a kill, so every later change fails too."""

        def wrapped(*arguments, **options):
            if (changes := next(count)) >= step:
                raise Killed(changes)
            return change(*arguments, **options)

        return wrapped

    exobeam.convert(data=reference, output_dir=tmp_path / "few", sample=0.2, features=["period_days"])
    root = "gs://b" if place == "bucket" else str(tmp_path)
    new, seen = convert(f"{root}/new", 2), []
    for step in itertools.count():
        old, count = convert(folder := f"{root}/{step}", 3), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "move", "remove", "remove_tree"):
                patch.setattr(storage, name, dying(getattr(storage, name)))
            try:
                convert(folder, 2)
                break
            except Killed:
                pass
        open_shard_set(folder).checksum(("train", "val", "test"))
        seen.append([old, new].index(shard_bytes(folder)))
    assert seen == sorted(seen) and seen.count(0) > 5 and seen.count(1) > 5


def test_a_journal_cannot_move_other_peoples_files(reference, tmp_path):
    folder = shutil.copytree(reference, tmp_path / "data")
    (folder / ".publishing.json").write_text(json.dumps({"staging": "..", "remove": [], "move": ["key"]}))
    with pytest.raises(InputError, match="damaged"):
        open_shard_set(folder)


def test_an_output_that_is_an_input_through_a_link_is_refused(model, dataset, own_survey, tmp_path):
    data, own_model = shutil.copytree(dataset, tmp_path / "data"), shutil.copytree(model, tmp_path / "model")
    os.symlink(tmp_path, link := tmp_path / "link")
    with pytest.raises(InputError, match="must differ"):
        exobeam.convert(data=data, output_dir=link / "data", sample=0.1, overwrite=True)
    from_files = {"events": own_survey / "events.csv", "data_dir": own_survey}
    light_curve = next(own_survey.rglob("*.fits")).relative_to(tmp_path)
    for output, source in (
        ("survey/events.csv", from_files),
        (light_curve, from_files),
        ("data/manifest.json", {"data": data}),
        ("model/model.json", {"data": data}),
    ):
        before = (tmp_path / output).read_bytes()
        with pytest.raises(InputError, match="would replace it"):
            exobeam.predict(model_dir=own_model, output=link / output, workers=1, **source)
        assert (tmp_path / output).read_bytes() == before


def test_a_search_does_not_replace_its_own_star_list(survey, tmp_path):
    stars = shutil.copy(survey / "events.csv", tmp_path)
    with pytest.raises(InputError, match="own input"):
        exobeam.search(stars=stars, data_dir=survey, output_dir=tmp_path, overwrite=True, workers=1)


def test_a_failed_predict_leaves_good_scores_alone(model, own_survey, tmp_path):
    options = {"model_dir": model, "events": own_survey / "events.csv", "data_dir": own_survey, "workers": 1}
    exobeam.predict(output=(scores := tmp_path / "scores.csv"), **options)
    good = scores.read_bytes()
    for path in list(own_survey.rglob("*.fits"))[5:]:
        path.write_bytes(b"")
    with pytest.raises(IncompleteDatasetError, match="is as it was"):
        exobeam.predict(output=scores, **options)
    assert scores.read_bytes() == good
    assert sum(bool(x["failure"]) for x in csv_rows(tmp_path / "scores.incomplete.csv")) >= 35


def test_a_second_datasets_metrics_go_beside_the_firsts_in_a_folder_with_brackets(model, dataset, tmp_path):
    own = shutil.copytree(model, tmp_path / "run [2]", ignore=shutil.ignore_patterns("metrics"))
    exobeam.convert(data=dataset, output_dir=tmp_path / "half", sample=0.6)
    results = [exobeam.evaluate(model_dir=own, data=x) for x in (dataset, tmp_path / "half", dataset)]
    assert results[0].scores_file == results[2].scores_file == str(own / "metrics/test_scores.csv")
    assert [len(csv_rows(x.scores_file)) for x in results] == [x.examples for x in results]
    assert results[1].examples < results[0].examples


def test_predict_checks_the_shards_and_how_they_were_prepared(model, dataset, survey, tmp_path):
    altered = shutil.copytree(dataset, tmp_path / "altered")
    first, second = sorted(altered.glob("train-*"))[:2]
    shutil.copy(first, second)
    with pytest.raises(DatasetError, match="checksum"):
        exobeam.predict(model_dir=model, data=altered, output=tmp_path / "s.csv")
    other = prepare(survey, tmp_path / "other", "views.local_view.durations=2", preset=None, workers=1)
    with pytest.raises(InputError, match=r"views\.local_view\.durations: was 4\.0, now 2\.0"):
        exobeam.predict(model_dir=model, data=other.folder, output=tmp_path / "s.csv")
    result = exobeam.predict(
        model_dir=model, data=other.folder, output=tmp_path / "s.csv", any_preprocessing=True
    )
    assert result.scored == other.manifest.counts.examples


@pytest.mark.parametrize("epoch", [58325.5, 1e9])
def test_one_event_with_an_epoch_in_no_fitting_system_is_refused(model, survey, epoch):
    with pytest.raises(InputError, match="the epoch"):
        exobeam.predict_event(
            model_dir=model, data_dir=survey, star_id=20000001, period_days=3, epoch=epoch, duration_hours=2
        )


def test_a_tables_numbers_come_out_as_they_went_in(survey, tmp_path):
    rows = [
        {
            "star_id": x["kepid"],
            "period_days": f"{3 + at / 7:.9f}",
            "epoch_bjd": f"{2454970.1234567 + at:.7f}",
            "duration_hours": "2.345",
            "toi": f"{6000 + at}.01",
            "ra": f"{291.123456789 + at:.9f}",
        }
        for at, x in enumerate({x["kepid"]: x for x in csv_rows(survey / "events.csv")[:9]}.values())
    ]
    data = prepare(
        survey, tmp_path / "a", events=write_rows(tmp_path / "t.csv", rows), preset=None, workers=1
    ).folder
    exobeam.convert(data=data, output_dir=tmp_path / "b")
    for to in ("parquet", "npz"):
        exobeam.convert(data=tmp_path / "b", output_dir=tmp_path / to, to=to)
    # A dataset of format 1 has no file of exact values. Its timing and short numbers are exact all the same.
    (tmp_path / "a/exact_values.csv").unlink()
    by_star = {int(x["star_id"]): x for x in rows}
    for table, names in (
        (parquet.read_table(tmp_path / "parquet/train.parquet").to_pydict(), list(rows[0])),
        (np.load(tmp_path / "npz/train.npz"), list(rows[0])),
        (exobeam.load_dataset(tmp_path / "b").table, ["toi", "ra"]),
        (exobeam.load_dataset(data).table, ["toi", "duration_hours"]),
    ):
        assert len(table["star_id"]) > 3
        for name in names:
            assert list(table[name]) == [float(by_star[x][name]) for x in table["star_id"]], name


def test_a_setting_that_the_command_does_not_use_is_pointed_out(survey):
    overrides = ["injection.per_star=3", "validation={}", "events.mission=kepler"]
    _, err = command("validate", survey / "events.csv", *flags(set=overrides))
    assert err.count("does not use") == 1 and "`exobeam validate` does not use injection.per_star" in err
