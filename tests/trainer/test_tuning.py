"""Tuning survives failed trials and resumes, and cross-validation holds each star out once."""

import pytest

import exobeam
from exobeam.configs.model_card import read_card
from exobeam.errors import SettingsError
from support.shards import tiny, write_shards

SPACE = (
    "{model.dense_units: {choices: [[4], [8, 4]]}, training.optimizer.learning_rate: {low: 1e-3, "
    "high: 0.1, log: true}}"
)
FAILS_ONCE = """
import os, keras

def build(inputs, outputs):
    try:
        os.mkdir(os.path.join(os.path.dirname(__file__), "tried"))
    except FileExistsError:
        return keras.layers.Dense(outputs)(inputs["local_view"])
    raise ValueError("the first trial fails")
"""


@pytest.mark.long
def test_tuning_survives_a_failure_resumes_and_writes_a_config(tmp_path):
    data = write_shards(tmp_path / "data")
    (tmp_path / "fails_once.py").write_text(FAILS_ONCE)

    def tune(trials):
        options = (
            f"tuning={{search_space: {SPACE}, max_trial_number: {trials}, trial_concurrency: 2, "
            f"trial_gpu_number: 0, trial_code_directory: '{tmp_path}'}}"
        )
        return exobeam.tune(
            data=data,
            output_dir=tmp_path / "study",
            config=tiny(options, "model.architecture=fails_once:build"),
        )

    assert tune(2).trials == {"complete": 1, "fail": 1}
    result = tune(3)
    assert result.trials == {"complete": 2, "fail": 1}
    trained = exobeam.train(data=data, model_dir=tmp_path / "best", config=result.best_config)
    assert trained.metrics["loss"] == pytest.approx(result.value, rel=1e-3)


@pytest.mark.long
def test_a_trial_far_behind_the_others_is_pruned(tmp_path):
    import optuna

    data = write_shards(tmp_path / "data")
    url = f"sqlite:///{tmp_path}/shared.db"
    # Another machine has finished three trials, all better than any real one could be.
    study = optuna.create_study(storage=url, study_name="exobeam")
    for _ in range(3):
        study.add_trial(optuna.trial.create_trial(value=-1, intermediate_values=dict.fromkeys(range(10), -1)))
    options = f"tuning={{search_space: {SPACE}, max_trial_number: 4, storage: '{url}'}}"
    result = exobeam.tune(
        data=data,
        output_dir=tmp_path / "study",
        config=tiny(options, "training.save_checkpoints_steps=500", steps=15_000),
    )
    assert result.trials == {"complete": 3, "pruned": 1}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("search_space: {training.batch_sise: {low: 1, high: 9}}", "Did you mean training.batch_size"),
        ("search_space: {model.dropout: {low: 0.1, high: 2.0}}", "model.dropout"),
        (f"search_space: {SPACE}, trial_gpu_number: 99", "99 GPUs"),
        (f"search_space: {SPACE}, trial_code_directory: /no/such/folder", "is not a folder"),
        ("max_experiment_duration: 5 years", "expected a duration"),
    ],
    ids=range(5),
)
def test_tuning_is_checked_first(tmp_path, option, message):
    with pytest.raises(SettingsError, match=message):
        exobeam.tune(
            data=write_shards(tmp_path), output_dir=tmp_path / "study", config=tiny(f"tuning={{{option}}}")
        )


def test_cross_validation_holds_each_star_out_once(tmp_path):
    result = exobeam.cross_validate(
        data=write_shards(tmp_path / "data"), model_dir=tmp_path / "m", folds=2, config=tiny(steps=60)
    )
    first, second = (
        set((tmp_path / f"m/fold-{fold}/train_stars.txt").read_text().split()) for fold in (0, 1)
    )
    assert not first & second and len(first | second) == result.pooled.stars == 60
    assert result.pooled.examples == 120 and result.pooled.metrics["auc"] > 0.95


@pytest.mark.long
def test_a_folds_model_knows_how_its_data_were_made(dataset, tmp_path):
    model = ["model={architecture: linear, scalars: [], views: {global_view: null, local_view: null}}"]
    config = exobeam.load_settings(
        "astronet", [*model, "model.views.single_transit_views={}", "training.num_steps=2"]
    )
    exobeam.cross_validate(data=dataset, model_dir=tmp_path, folds=2, config=config)
    card = read_card(str(tmp_path / "fold-0/model.json"))
    assert card.simulated and card.inputs.views == {"single_transit_views": (4, 31)}
    assert card.preprocessing == exobeam.load_settings(dataset / "config.json").preprocessing()
