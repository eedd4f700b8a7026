"""The model in the package: how it is stored, what it scores, and fine-tuning from it or from another."""

import json
import logging
import sys
from pathlib import Path

import numpy as np
import pytest

import exobeam
from exobeam.configs.model_layout import model_path
from exobeam.errors import InputError
from exobeam.transforms.simulation.signals import Signal
from support.tools import ROOT, configured, csv_rows, run, write_rows

FOLDER = Path(model_path(None))
EVENT = {"period_days": 3.7, "epoch": 1.3, "duration_hours": 2.7}


def light_curve(**changes):
    time = np.arange(0, 27, 2 / 1440)
    signal = Signal(
        **{
            "kind": "planet",
            "period_days": 3.7,
            "epoch": 1.3,
            "radius_ratio": 0.04,
            "orbit_radii": 10.0,
            "impact": 0.4,
            "depth": 2e-3,
        }
        | changes
    )
    return time, 1 + np.random.default_rng(0).normal(0, 6e-4, time.size) - signal.dip(time, 0.0)


def test_it_is_small_names_no_path_and_scores_alike_without_tensorflow(own_labels):
    files = [x for x in FOLDER.rglob("*") if x.is_file()]
    assert sum(x.stat().st_size for x in files) < 5e6
    assert not any(word in x.read_bytes() for x in files for word in (b"/tmp/", b"/home/", bytes(ROOT)))
    with np.load(next(FOLDER.glob("checkpoints/*.npz")), allow_pickle=False) as weights:
        assert weights["model/member0/head.logits/kernel"].shape[1] == 1
    # The graph holds plain TensorFlow operations, so no version of Keras can matter to it.
    script = """if True:
        import sys, numpy as np
        sys.modules["keras"] = None
        import exobeam
        from exobeam.served_model import ServedModel
        from exobeam.transforms.jobs.scoring.model import find_event_model, load_model
        exobeam.score(np.arange(0, 20, 0.02), np.random.default_rng(0).normal(1, 1e-3, 1000), (3.0, 1.0, 2.0))
        assert "tensorflow" not in sys.modules
        export, card = find_event_model(None)
        from support.tools import examples_in
        examples = examples_in(sys.argv[1])
        shapes = card.inputs.views | dict.fromkeys(card.inputs.scalars, ())
        inputs = {x: np.float32([e[x] for e in examples]).reshape(-1, *shape) for x, shape in shapes.items()}
        ours, theirs = (x.score_features(inputs)["score"] for x in (load_model(export), ServedModel(export)))
        print(*np.quantile(np.abs(ours - theirs), [0.9, 1]), np.ptp(theirs))
    """
    usual, largest, spread = map(
        float, run(sys.executable, "-c", script, own_labels, cwd=ROOT / "tests").split()
    )
    # Rounding now and then sends one of the many trees down its other branch.
    assert usual < 1e-6 and largest < 1e-3 and spread > 0.5


def test_it_tells_a_planet_from_a_binary_and_from_noise():
    planet, binary, noise = (
        exobeam.score(*light_curve(**x), **EVENT) for x in ({}, {"secondary_ratio": 0.4}, {"depth": 1e-9})
    )
    assert planet > 0.7 and max(binary, noise) < 0.2


def test_kepler_90_i_which_it_never_saw(real):
    assert "11442793" not in (FOLDER / "train_stars.txt").read_text().split()
    event = {"period_days": 14.44912, "epoch": 2.2, "duration_hours": 2.704}
    result = exobeam.predict_event(data_dir=real / "kepler", star_id=11442793, **event)
    assert result.score > 0.5 and result.spread > 0 and not result.simulated


def test_scoring_warns_of_another_mission_and_of_an_input_out_of_range(tmp_path, caplog):
    time, flux = light_curve()
    np.savetxt(tmp_path / "5.csv", np.c_[time + 2459000, flux], delimiter=",", header="bjd,flux")
    rows = [
        {"star_id": 5, "period_days": x, "epoch_bjd": 2459001.3, "duration_hours": 0.4} for x in (3.7, 0.05)
    ]
    with caplog.at_level(logging.WARNING):
        exobeam.predict(
            events=write_rows(tmp_path / "t.txt", rows), data_dir=tmp_path, output=tmp_path / "out/s.csv"
        )
    usual, short = sorted(csv_rows(tmp_path / "out/s.csv"), key=lambda x: x["event_id"])
    assert usual["outside_training"] == "mission other" and "period_days 0.05" in short["outside_training"]
    assert "may mislead for 2 events" in caplog.text


@pytest.fixture(scope="module")
def own_labels(survey, tmp_path_factory):
    config = configured("split={train: 0.6, val: 0.4, test: 0}", preset="built-in")
    return exobeam.prepare(
        events=survey / "events.csv",
        data_dir=survey,
        output_dir=tmp_path_factory.mktemp("own"),
        config=config,
    ).folder


@pytest.mark.long
def test_fine_tuning_keeps_what_the_model_knows_and_learns_what_the_labels_say(own_labels, tmp_path):
    def auc(name, *overrides):
        config = configured(*overrides, preset="built-in")
        return exobeam.train(
            data=own_labels, model_dir=tmp_path / name, start_from="built-in", config=config
        ).metrics["auc"]

    assert auc("kept", "training.num_steps=1") > 0.9
    swapped = (
        "labels={positive: [AFP, NTP], negative: [PC]}",
        "training={num_steps: 150, batch_size: 16, fine_tuning_rate_factor: 1}",
    )
    assert auc("swapped", *swapped) > 0.7
    assert set((FOLDER / "train_stars.txt").read_text().split()) < set(
        (tmp_path / "kept/train_stars.txt").read_text().split()
    )


def test_data_that_were_prepared_otherwise_are_refused_with_the_remedy(dataset, tmp_path):
    with pytest.raises(InputError, match=r"recentre.*--config built-in"):
        exobeam.train(data=dataset, model_dir=tmp_path, start_from="built-in")


@pytest.mark.long
def test_a_dataset_of_release_2_can_fine_tune_it(tmp_path):
    data, config = (
        ROOT / "tests/formats/v2/built_in_dataset",
        configured("training.num_steps=1", preset="built-in"),
    )
    result = exobeam.train(data=data, model_dir=tmp_path, start_from="built-in", config=config)
    assert result.metrics["auc"] == 1


def test_a_model_of_release_1_can_be_fine_tuned_for_another_task(tmp_path):
    old = ROOT / "tests/formats/v1"
    config = exobeam.load_settings(
        old / "model/config.json", ["task.type=multiclass", "training.num_steps=2"]
    )
    exobeam.train(data=old / "dataset", model_dir=tmp_path, start_from=old / "model", config=config)
    assert len(json.loads((tmp_path / "model.json").read_text())["inputs"]["classes"]) == 3
