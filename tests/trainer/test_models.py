"""Each kind of model learns, its export scores as it does, and bad shards are refused."""

import json

import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

import exobeam
from exobeam.configs.model import BoostedTrees, RandomisedTrees
from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError
from exobeam.trainer.loaded_model import LoadedModel
from exobeam.trainer.metrics import ScoredSplit
from exobeam.trainer.networks import transit_fits
from exobeam.trainer.networks.forest import Forest
from exobeam.trainer.networks.trees import Trees
from exobeam.trainer.networks.view_statistics import COUNT, view_statistics
from support.shards import make_examples, tiny, write_shards
from support.tools import configured, csv_rows


def evaluated(data, folder, settings):
    exobeam.train(data=data, model_dir=folder, config=settings)
    return exobeam.evaluate(model_dir=folder, data=data, split="val")


@pytest.mark.parametrize(
    ("preset", "records", "floor"),
    [
        ("tess-triage", "tess_triage", 0.9),
        ("tess-vetting", "tess_vetting", 0.5),
        ("kepler-dr24", "kepler_dr24_subset", 0.95),
        ("fast", "kepler_dr24_subset", 0.9),
    ],
)
@pytest.mark.long
def test_a_short_training_of_each_preset(real, tmp_path, preset, records, floor):
    short = (
        "training.num_steps=60",
        "model.ensemble_size=1",
        "model.randomised_trees.trees=5",
        "model.boosted_trees={rounds: 30, repeats: 1, learning_rate: 0.15}",
    )
    trained = exobeam.train(
        data=real / "records" / records, model_dir=tmp_path, config=configured(*short, preset=preset)
    )
    assert trained.metrics["average_precision"] > floor
    if preset == "kepler-dr24":  # It was trained on AstroNet's records, and scores from FITS files.
        event = {"star_id": 757450, "period_days": 8.88492, "epoch": 134.452, "duration_hours": 2.078}
        assert exobeam.predict_event(model_dir=tmp_path, data_dir=real / "kepler", **event).score > 0.5


@pytest.mark.long
def test_the_default_preset_on_its_own_and_a_second_dataset(dataset, tmp_path):
    exobeam.convert(data=dataset, output_dir=tmp_path / "half", sample=0.5)
    result = exobeam.train(
        data=[dataset, tmp_path / "half"], model_dir=tmp_path / "m", config=configured("training.num_steps=3")
    )
    sizes = [
        exobeam.inspect(folder)["splits"]["train"]["examples"] for folder in (dataset, tmp_path / "half")
    ]
    assert exobeam.inspect(result.export)["train_examples"] == sum(sizes) and result.simulated


@pytest.mark.long
def test_multiclass_with_trees_weights_and_calibration(tmp_path):
    options = (
        "task.type=multiclass",
        "model.boosted_trees={weight: 0.5, rounds: 10}",
        "training.class_weights=balanced",
    )
    data = write_shards(tmp_path / "data")
    plain, calibrated = (
        evaluated(data, tmp_path / str(x), tiny(*options, f"model.calibrate={x}")) for x in (False, True)
    )
    assert (
        calibrated.confusion["AFP"] == {"AFP": 15, "NTP": 0, "PC": 0}
        and calibrated.metrics["accuracy"] > 0.95
    )
    assert calibrated.metrics["loss"] < plain.metrics["loss"] / 2


def test_equal_priors_divide_each_probability_by_its_class_s_share(tmp_path):
    train = [x for at, x in enumerate(make_examples(240, 0)) if x["av_training_set"] != "PC" or at % 4 == 0]
    data = write_shards(tmp_path / "data", train=train)
    probabilities = []
    for equal in (False, True):
        settings = tiny("task.type=multiclass", "training.num_steps=2", f"model.equal_priors={equal}")
        evaluated(data, tmp_path / str(equal), settings)
        rows = csv_rows(next((tmp_path / str(equal)).rglob("*scores*.csv")))
        probabilities.append([[float(row[f"probability_{x}"]) for x in ("AFP", "NTP", "PC")] for row in rows])
    divided = np.array(probabilities[0]) / [
        sum(x["av_training_set"] == y for x in train) for y in ("AFP", "NTP", "PC")
    ]
    assert probabilities[1] == pytest.approx(divided / divided.sum(axis=1, keepdims=True), abs=1e-4)


def test_regression_on_a_scalar_that_is_sometimes_missing_streamed(tmp_path):
    train = [
        {name: x for name, x in example.items() if name != "size" or at % 10}
        for at, example in enumerate(make_examples(300, 0))
    ]
    options = (
        "task={type: regression, target: radius}",
        "model.scalars=size",
        "training.shuffle_buffer_megabytes=0.005",
    )
    found = evaluated(
        write_shards(tmp_path / "data", train=train), tmp_path / "m", tiny(*options, steps=300)
    ).metrics
    assert found["mae"] <= found["rmse"] == pytest.approx(found["mse"] ** 0.5)
    assert found["rmse"] < 2  # The radii scatter by 8.7.


def test_sampling_is_corrected_for_and_weights_are_not(tmp_path):
    blank = [example | {"local_view": np.zeros(31)} for example in make_examples(300, 0)]
    data = write_shards(tmp_path / "data", train=blank, val=blank[:30])

    def score(name, option):
        return float(
            csv_rows(
                evaluated(
                    data, tmp_path / name, tiny(option, "training.batch_size=64", steps=400)
                ).scores_file
            )[0]["score"]
        )

    assert score("sampled", "training.label_sampling={negative: 0.25}") == pytest.approx(1 / 3, abs=0.04)
    assert score("weighted", "training.class_weights={PC: 4}") == pytest.approx(2 / 3, abs=0.04)


def changed(at, **features):
    examples = make_examples(60, 0)
    examples[at] = {name: x for name, x in (examples[at] | features).items() if x is not None}
    return examples


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (
            {"train": changed(50, local_view=None)},
            "train-00000-of-00001, record 51, lacks the feature local_view",
        ),
        (
            {"val": changed(3, local_view=np.zeros(9))},
            "val-00000-of-00001, record 4, has the wrong length in feature local_view",
        ),
        (
            {"train": changed(5, local_view=np.full(31, np.nan))},
            "record 6, has NaN or infinity in feature local_view",
        ),
        (
            {"train": changed(5, av_training_set="MAYBE")},
            "train-00000-of-00001 has the unknown label 'MAYBE' in feature av_training_set",
        ),
        ({"val": []}, "val split .* is empty"),
        ({"train": make_examples(60, 0)[::3]}, "only one class: feature av_training_set is always PC"),
    ],
    ids=range(6),
)
def test_bad_shards_are_named_before_training(tmp_path, splits, message):
    with pytest.raises(DatasetError, match=message):
        exobeam.train(data=write_shards(tmp_path / "data", **splits), model_dir=tmp_path / "m", config=tiny())
    assert not (tmp_path / "m/checkpoints").exists()


def test_corrupt_altered_and_missing_shards(dataset, tmp_path):
    exobeam.convert(data=dataset, output_dir=tmp_path / "ours")
    for folder, message in (
        (write_shards(tmp_path / "theirs"), "is corrupt"),
        (tmp_path / "ours", "was altered"),
    ):
        shard = folder / "val-00000-of-00001"
        shard.write_bytes(shard.read_bytes()[:-30])
        with pytest.raises(DatasetError, match=f"val-00000-of-00001.*{message}"):
            exobeam.train(data=folder, model_dir=tmp_path / "m", config=tiny())
    (tmp_path / "ours/train-00003-of-00008").unlink()
    with pytest.raises(DatasetError, match="train-00003-of-00008 is missing"):
        exobeam.train(data=tmp_path / "ours", model_dir=tmp_path / "m", config=tiny())


def test_stars_on_both_sides_are_warned_of(tmp_path, caplog):
    result = evaluated(write_shards(tmp_path / "data", val=make_examples(12, 1, 58)), tmp_path / "m", tiny())
    assert result.examples_on_training_stars == 4 and "share a star with train" in caplog.text


def test_metrics_against_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 400)
    score = np.clip(0.3 * truth + random.uniform(0, 0.7, 400), 0, 1).round(2)
    schema = Schema(task="binary", classes=(("NTP",), ("PC",)), positive=(1,))
    scored = ScoredSplit(
        schema,
        {"score": score},
        truth,
        np.where(truth, "PC", "NTP"),
        np.arange(400).astype(str),
        np.arange(400),
    )
    found = scored.metrics()
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, score))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(truth, score))
    assert found["recall_at_precision_0.99"] == np.mean(score[truth == 1] > score[truth == 0].max())
    assert scored.recall_by_label()["PC"] == metrics.recall_score(truth, score >= 0.5)

    # Ten copies of each event on its own star add no knowledge, so the interval must not shrink.
    copies = ScoredSplit(
        schema,
        {"score": score.repeat(10)},
        truth.repeat(10),
        scored.labels.repeat(10),
        scored.stars.repeat(10),
        np.arange(4000),
    )
    assert copies.intervals(50)["auc"] == pytest.approx(scored.intervals(50)["auc"])


def test_exported_trees_equal_scikit_learns():
    random = np.random.default_rng(0)
    values = random.normal(size=(900, 4)).astype(np.float32)
    classes = (values[:, 0] > 0) * 1 + (values[:, 1] > 1)
    values[::7, 1] = np.nan
    trees = Trees(BoostedTrees(rounds=15, feature_fraction=1), 3)
    trees.fit(values[:500], classes[:500], np.ones(500, np.float32), 0)
    peer = HistGradientBoostingClassifier(
        max_iter=15, max_leaf_nodes=15, learning_rate=0.04, l2_regularization=3
    ).fit(values[:500], classes[:500])
    np.testing.assert_allclose(
        trees.predict_raw(tf.constant(values[500:]))[:, 0], peer.decision_function(values[500:]), atol=1e-5
    )


@pytest.mark.parametrize("bins", [25, 61, 200])
def test_view_statistics_ignore_time_reversal(bins):
    views = tf.random.stateless_normal((3, bins), (1, 2))
    assert view_statistics(views).shape == (3, COUNT)
    np.testing.assert_allclose(view_statistics(views), view_statistics(views[:, ::-1]), rtol=1e-3, atol=1e-4)


@pytest.mark.long
def test_the_sequence_model_beats_the_baselines_and_cannot_see_the_future(real, tmp_path):
    split = "split={method: ids, val_ids: [892667], test_ids: [757450, 1162345, 2985767]}"
    exobeam.sequences(
        stars=real / "tables/dr24_tce.csv",
        data_dir=real / "kepler",
        output_dir=tmp_path / "data",
        skip_missing=True,
        config=configured(split),
    )
    trained = exobeam.train(
        data=tmp_path / "data",
        model_dir=tmp_path / "m",
        config=configured("training.num_steps=120", preset="wavenet"),
    )
    found = exobeam.evaluate(model_dir=tmp_path / "m", data=tmp_path / "data").metrics
    assert found["loss"] < min(found["loss_of_last_value"], found["loss_of_constant"])

    random, model = np.random.default_rng(0), LoadedModel(trained.export)
    flux = random.normal(size=(1, 600)).astype(np.float32)
    mask = (random.random((1, 600)) > 0.1).astype(np.float32)
    mask[0, 400:402] = 1
    before = model.score_features({"flux": flux, "mask": mask})
    future = model.score_features(
        {"flux": flux + 50 * (np.arange(600) >= 400).astype(np.float32), "mask": mask}
    )
    hidden = model.score_features({"flux": flux + 50 * (1 - mask), "mask": mask})
    for name in ("mean", "scale", "embedding"):
        np.testing.assert_array_equal(future[name][0, :401], before[name][0, :401])
        assert not np.array_equal(future[name][0, 401], before[name][0, 401])
        np.testing.assert_array_equal(hidden[name], before[name])
    assert before["embedding"].shape == (1, 600, 16)


def test_the_exported_forest_equals_scikit_learns():
    random = np.random.default_rng(0)
    values = random.normal(size=(900, 4)).astype(np.float32)
    classes = 2 * (values[:, 0] + values[:, 1] ** 2 > 1)  # The middle class is absent.
    forest = Forest(RandomisedTrees(trees=30, leaves=20, feature_fraction=0.5), 3)
    forest.fit(values[:500], classes[:500], np.ones(500, np.float32), 0)
    peer = ExtraTreesClassifier(30, max_leaf_nodes=20, max_features=0.5, min_samples_leaf=2, random_state=0)
    expected = peer.fit(values[:500], classes[:500]).predict_proba(values[500:])
    np.testing.assert_allclose(
        forest.predict(tf.constant(values[500:])), np.insert(expected, 1, 0, axis=1), atol=1e-6
    )


@pytest.mark.parametrize("bins", [200, 201])
def test_transit_fits_recover_a_trapezoid_and_ignore_time_reversal(bins):
    noise = tf.random.stateless_normal((2, bins), (1, 2), stddev=0.01)
    dip = -np.clip((0.3 - np.abs(np.linspace(-1, 1, 61))) / (0.3 * np.array([[1.0], [0.38]])), 0, 1)
    views = {"global_view": noise, "local_view": noise[:, :61] + dip}
    timing = {"period_days": tf.constant([3.0, 3.0]), "duration_days": tf.constant([0.1, 0.1])}
    found = transit_fits.transit_fits(views | timing, 2).numpy()
    assert found.shape == (2, transit_fits.column_count(dict.fromkeys(views, ())))
    np.testing.assert_allclose(found[:, :2], [[0.15, 0.0], [0.243, 0.62]], atol=0.02)
    mirrored = transit_fits.transit_fits({name: x[:, ::-1] for name, x in views.items()} | timing, 2)
    np.testing.assert_allclose(found, mirrored, rtol=0.02, atol=1e-3)


def test_cross_validation_keeps_datasets_whose_labels_and_periods_have_different_names(tmp_path):
    theirs = [one | {"tce_period": one["size"]} for one in make_examples(90, 0)]
    names = {"av_training_set": "label", "tce_period": "period_days"}
    ours = [{names.get(name, name): x for name, x in one.items()} for one in theirs]
    data = [write_shards(tmp_path / name, train=x) for name, x in (("ours", ours), ("theirs", theirs))]
    config = tiny("model.scalars=[period_days]", steps=2)
    result = exobeam.cross_validate(data=data, model_dir=tmp_path / "m", folds=2, config=config)
    assert result.pooled.examples == 180
    for fold in (0, 1):
        card = json.loads((tmp_path / f"m/fold-{fold}/model.json").read_text())
        assert set(card["inputs"]["scalars"]["period_days"]) == {"period_days", "tce_period"}
