"""Several devices, or half precision, learn what one device does. The export also runs as ONNX."""

import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import exobeam
from exobeam import storage
from exobeam.errors import InputError
from exobeam.served_model import ServedModel
from exobeam.trainer.checkpoints import load_model_weights
from support.shards import make_examples, tiny, write_shards
from support.tools import examples_in

STEADY = (
    "model={architecture: dense, dense_units: [8], activation: relu, dropout: 0, ensemble_size: 2, "
    "compress_views: false, augmentation: {noise: 0, time_reversal: false}}"
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = write_shards(tmp_path_factory.mktemp("devices"))
    exobeam.train(data=folder, model_dir=folder / "one", config=tiny(STEADY))
    return folder


def largest_difference(one, other):
    first, second = (load_model_weights(str(x / "checkpoints/step-000000030.npz")) for x in (one, other))
    return max(np.abs(first[name] - second[name]).max() for name in first if name.endswith("kernel"))


def test_the_task_trains_on_two_logical_devices_as_on_one_into_a_bucket(data, tmp_path, bucket):
    (config := tmp_path / "c.json").write_bytes(tiny(STEADY, "training.devices=[cpu:0, '/CPU:1']").to_json())
    task = [sys.executable, "-m", "exobeam.trainer.task", "--data", data, "--config", config]
    done = subprocess.run(
        task, env=os.environ | {"AIP_MODEL_DIR": f"{bucket}/model/"}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "on 2 CPUs" in done.stderr, done.stderr
    assert storage.exists(f"{bucket}/model/export/final/30/saved_model.pb")
    storage.copy(
        f"{bucket}/model/checkpoints/step-000000030.npz", str(tmp_path / "checkpoints/step-000000030.npz")
    )
    assert largest_difference(data / "one", tmp_path) < 1e-4


@pytest.mark.parametrize(
    "precision", [pytest.param("mixed_float16", marks=pytest.mark.long), "mixed_bfloat16"]
)
def test_mixed_precision_learns_nearly_the_same_and_exports_float32(data, tmp_path, precision):
    result = exobeam.train(
        data=data, model_dir=tmp_path, config=tiny(STEADY, f"training.precision={precision}")
    )
    assert largest_difference(data / "one", tmp_path) > 1e-5 and result.metrics["auc"] > 0.99
    weights = load_model_weights(str(tmp_path / "checkpoints/step-000000030.npz"))
    view, scores = np.float32(make_examples(1, 5)[0]["local_view"]), []
    for member in ("member0", "member1"):
        hidden = view.astype(float)
        for layer in ("head.dense0", "head.logits"):
            logit = hidden @ weights[f"{member}/{layer}/kernel"] + weights[f"{member}/{layer}/bias"]
            hidden = np.maximum(logit, 0)
        scores.append(1 / (1 + np.exp(-logit[0])))
    served = ServedModel(result.export).score_features({"local_view": view[None]})
    assert served["spread"][0] == pytest.approx(np.std(scores), abs=1e-6)


@pytest.mark.parametrize(
    ("config", "overwrite", "message"),
    [
        ("{", False, "TF_CONFIG: Invalid JSON"),
        ({"cluster": {"chief": ["localhost:1"], "ps": ["localhost:2"]}}, False, "has the role ps"),
        (
            {"cluster": {"worker": ["localhost:1"]}, "task": {"type": "worker", "index": 1}},
            False,
            "no address",
        ),
        ({"cluster": {"chief": ["localhost:1"], "evaluator": ["localhost:2"]}}, True, "would delete"),
    ],
)
def test_a_cluster_that_cannot_work_is_refused(data, tmp_path, monkeypatch, config, overwrite, message):
    monkeypatch.setenv("TF_CONFIG", config if isinstance(config, str) else json.dumps(config))
    with pytest.raises(InputError, match=message):
        exobeam.train(data=data, model_dir=tmp_path, config=tiny(), overwrite=overwrite)


@pytest.mark.long
def test_an_onnx_export_added_to_a_finished_training_scores_as_the_saved_model(dataset, tmp_path):
    whole = (
        "model={calibrate: true, view_statistics: true, transit_fits: true, batch_norm: true}",
        "model={boosted_trees: {weight: 0.5, rounds: 20}, randomised_trees: {share: 0.5, trees: 10}}",
        "model.scalars=[period_days, duration_days/period_days, centroid_sigma]",
        "training.num_steps=5",
    )
    arguments = {"data": dataset, "model_dir": tmp_path}
    final = exobeam.train(**arguments, config=exobeam.load_settings("fast", whole)).export
    exobeam.train(**arguments, config=exobeam.load_settings("fast", [*whole, "exporters.onnx={}"]))
    session = onnxruntime.InferenceSession(
        tmp_path / "export/onnx/5/model.onnx", providers=["CPUExecutionProvider"]
    )
    examples = examples_in(dataset)
    inputs = {
        x.name: np.float32([e[x.name] for e in examples]).reshape(-1, *x.shape[1:])
        for x in session.get_inputs()
    }
    for offset, values in enumerate(inputs.values()):
        values[offset::7] = np.nan if values.ndim == 1 else 0.0
    expected = ServedModel(final).score_features(inputs)
    assert expected["score"].std() > 0.05
    for name, values in zip(expected, session.run(list(expected), inputs), strict=True):
        np.testing.assert_allclose(values, expected[name], atol=1e-5, rtol=0)
