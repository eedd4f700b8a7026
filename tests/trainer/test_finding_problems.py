"""Slices, labels in doubt and comparisons show what one figure hides."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import exobeam
from exobeam.errors import InputError
from support.browser import opened
from support.shards import make_examples, tiny, write_shards
from support.tools import csv_rows

FLIPPED = (0, 30, 61)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three training labels are wrong. In val, the views of the examples under size 3 are noise."""
    train, val = make_examples(150, 0), make_examples(240, 1, 1000)
    for index in FLIPPED:
        train[index]["av_training_set"] = "NTP" if train[index]["av_training_set"] == "PC" else "PC"
    for index, example in enumerate(val):
        example["camera"] = "<b>" if index % 2 else "a"
        if example["size"] < 3:
            example["local_view"] = np.random.default_rng(index).normal(0, 0.5, 31)
    folder = write_shards(tmp_path_factory.mktemp("problems"), train=train, val=val)
    exobeam.train(data=folder, model_dir=folder / "good", config=tiny(steps=60))
    return folder


def test_slices_show_where_the_model_fails(data):
    config = tiny("evaluation={slice_by: [size, camera], slice_edges: {size: [3]}}")
    result = exobeam.evaluate(model_dir=data / "good", data=data, split="val", config=config)
    by_name = {part.values: part for part in result.slices}
    assert list(by_name) == ["under 3", "3 or more", "<b>", "a"]
    assert by_name["under 3"].metrics["auc"] < 0.7 < 0.95 < by_name["3 or more"].intervals["auc"][0]
    small = [row for row in csv_rows(result.scores_file) if float(row["size"]) < 3]
    by_hand = roc_auc_score(*([float(row[name]) for row in small] for name in ("truth", "score")))
    assert (by_name["under 3"].examples, by_name["under 3"].metrics["auc"]) == (
        len(small),
        pytest.approx(by_hand),
    )
    with pytest.raises(InputError, match="Did you mean camera"):
        exobeam.evaluate(
            model_dir=data / "good", data=data, split="val", config=tiny("evaluation.slice_by=camra")
        )


@pytest.mark.long
def test_cross_validation_ranks_the_wrong_labels_first_and_the_report_shows_them(data, tmp_path, browser):
    result = exobeam.cross_validate(data=data, model_dir=tmp_path / "folds", folds=2, config=tiny(steps=60))
    wrong = {f"train-00000-of-00001:{index}" for index in FLIPPED}
    assert {row["record"] for row in csv_rows(result.suspects_file)[:3]} == wrong
    exobeam.report(model_dir=tmp_path / "folds", output=tmp_path / "r.html")
    page, trouble = opened(browser, tmp_path / "r.html")
    assert set(page.locator("#mistakes td:last-child").all_inner_texts()[:3]) == wrong
    assert page.get_by_alt_text("Views of the worst mistakes").count() == 1 and not trouble


def test_models_are_compared_with_paired_intervals(data, tmp_path, browser):
    exobeam.train(data=data, model_dir=tmp_path / "poor", config=tiny(steps=1))
    exobeam.evaluate(
        model_dir=data / "good", data=data, split="val", config=tiny("evaluation.slice_by=camera")
    )
    exobeam.report(model_dir=[data / "good", tmp_path / "poor", data / "good"], output=tmp_path / "r.html")
    page, trouble = opened(browser, tmp_path / "r.html")
    _, good, poor, to_poor, _, to_itself = (
        page.locator("#comparison tr").nth(1).locator("td").all_inner_texts()
    )
    assert float(to_poor.split()[0]) == pytest.approx(float(poor) - float(good), abs=2e-4)
    # Unpaired, a model would seem to differ from itself by the width of its own interval.
    assert to_poor.endswith("worse") and to_itself.strip() == "+0.0000 (+0.0000 to +0.0000)"
    assert "<b>" in page.locator("#slices").inner_text() and not trouble
