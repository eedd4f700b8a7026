"""A training resumes after any interruption, and runs each evaluation and exporter once."""

import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import exobeam
from exobeam import storage
from exobeam.configs.shard_sets import shard_sets
from exobeam.errors import ExobeamError, InputError, ModelError
from exobeam.trainer import checkpoints
from exobeam.trainer.data.records import local_data
from exobeam.trainer.session import open_session
from exobeam.trainer.variable_names import model_variables
from support.shards import make_examples, serialize, tiny, write_shards
from support.tools import command, csv_rows, start, wait_until

USER_CODE = """
import json, keras

def build(inputs, outputs, units=4):
    return keras.layers.Dense(outputs)(keras.layers.Dense(units, "relu")(inputs["local_view"]))

def broken(inputs, outputs):
    return inputs["no such view"]

def too_wide(inputs, outputs):
    return keras.layers.Dense(7)(inputs["local_view"])

class Recorder:
    def __init__(self, log):
        self.log = log

    def export(self, model, export_path, checkpoint_path, eval_result, is_the_final_export):
        with open(self.log, "a") as file:
            call = [eval_result["step"], is_the_final_export, export_path, checkpoint_path]
            print(json.dumps(call), file=file)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = write_shards(tmp_path_factory.mktemp("shards"))
    (folder / "user_code.py").write_text(USER_CODE)
    return folder


def recorded(data, log, *overrides, steps=30):
    exporter = f"exporters.mine={{type: 'user_code:Recorder', arguments: {{log: '{log}'}}}}"
    return tiny(
        exporter, f"training.code_dir={data}", "training.save_checkpoints_steps=10", *overrides, steps=steps
    )


def calls(log):
    return [tuple(json.loads(line)[:2]) for line in log.read_text().splitlines()] if log.exists() else []


def versions(folder):
    return sorted(int(path.name) for path in folder.iterdir())


def status(folder):
    return json.loads((folder / "status.json").read_text())


def train_command(data, folder, settings):
    (config := folder.with_suffix(".json")).write_bytes(settings.to_json())
    return "train", "--data", data, "--model-dir", folder, "--config", config


def test_each_exporters_rule(data, tmp_path):
    exporters = (
        f"exporters.latest={{exports_to_keep: 2, assets_extra: {{notes/code.py: '{data}/user_code.py'}}}}",
        "exporters.ending={type: latest, only_the_final_export: true, as_text: true}",
        "exporters.best={metric: accuracy, exports_to_keep: unlimited}",
    )
    folder = tmp_path / "m"
    exobeam.train(
        data=data,
        model_dir=folder,
        config=recorded(data, tmp_path / "log", *exporters, "training.keep_checkpoint_max=2", steps=35),
    )
    assert calls(tmp_path / "log") == [(10, False), (20, False), (30, False), (35, True)]
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])[2:] == [
        str(folder / "export/mine"),
        str(folder / "checkpoints/step-000000035.npz"),
    ]
    assert [versions(folder / "export" / name) for name in ("latest", "ending", "final")] == [
        [30, 35],
        [35],
        [35],
    ]
    accuracy = {
        x["step"]: x["accuracy"]
        for x in (json.loads(path.read_text())["metrics"] for path in sorted(folder.glob("evaluations/*")))
    }
    assert versions(folder / "export/best") == [
        step for step in accuracy if all(accuracy[step] > accuracy[x] for x in accuracy if x < step)
    ]
    assert (folder / "export/latest/35/assets.extra/notes/code.py").exists() and len(
        list(folder.glob("checkpoints/*"))
    ) == 2
    assert (folder / "export/ending/35/saved_model.pbtxt").exists() and list(
        folder.glob("logs/*/events.out*")
    )
    assert (
        exobeam.evaluate(model_dir=folder, data=data, split="val", exporter="ending").metrics["accuracy"]
        == accuracy[35]
    )


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("throttle_secs", [(10, False), (24, True)]), ("start_delay_secs", [(24, True)])],
)
def test_the_final_export_is_never_throttled(data, tmp_path, setting, expected):
    hours = "training={keep_checkpoint_max: 1, keep_checkpoint_every_n_hours: 1e-9, num_epochs: 3}"
    exobeam.train(
        data=data,
        model_dir=tmp_path / "m",
        config=recorded(data, tmp_path / "log", f"evaluation.{setting}=1h", hours, steps=None),
    )
    assert calls(tmp_path / "log") == expected  # Three epochs of ceil(120 / 16) steps.
    assert len(list(tmp_path.glob("m/checkpoints/*"))) == 3


def test_early_stopping_ends_with_the_best_weights_and_one_final_export(data, tmp_path):
    stopping = "training.early_stopping={patience: 2, min_delta: 100, every_steps: 10}"
    result = exobeam.train(
        data=data, model_dir=tmp_path / "m", config=recorded(data, tmp_path / "log", stopping, steps=1000)
    )
    assert (
        calls(tmp_path / "log") == [(10, False), (20, False), (30, True)]
        and "early" in status(tmp_path / "m")["reason"]
    )
    assert (
        result.metrics["loss"]
        == json.loads((tmp_path / "m/evaluations/step-000000010.json").read_text())["metrics"]["loss"]
    )


def test_an_interrupted_endless_training_makes_no_final_export(data, tmp_path):
    process = start(
        *train_command(
            data, tmp_path / "m", recorded(data, tmp_path / "log", "training.num_epochs=null", steps=None)
        )
    )
    wait_until(lambda: len(calls(tmp_path / "log")) >= 2, process)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 143 and not any(final for _, final in calls(tmp_path / "log"))
    assert status(tmp_path / "m")["state"] == "failed" and not (tmp_path / "m/export/final").exists()


def test_kill_and_resume_then_nothing_more_to_do(data, tmp_path):
    folder, log = tmp_path / "m", tmp_path / "log"
    settings = recorded(data, log, "model.ensemble_size=2", "training.save_checkpoints_steps=50", steps=1000)
    for moment in ("checkpoints/step*", ".partial/*"):  # While training, and while exporting.
        process = start(*train_command(data, folder, settings))
        wait_until(lambda moment=moment: any(folder.glob(moment)), process)
        process.kill()
        logs = process.communicate()[1]
    assert "Resuming at step" in logs and not (folder / "export/final").exists()
    result = exobeam.train(data=data, model_dir=folder, config=settings)
    assert versions(folder / "export/final") == [1000] and [x for x in calls(log) if x[1]] == [(1000, True)]
    _, arrays = checkpoints.load_checkpoint(
        checkpoints.list_checkpoints(str(folder / "checkpoints"))[-1], ["optimizer"]
    )
    assert arrays["optimizer"]["iteration"] == 1000 and result.metrics["auc"] > 0.99

    before = storage.walk(str(folder)), calls(log)
    assert exobeam.train(data=data, model_dir=folder, config=settings).already_done
    with pytest.raises(InputError, match=r"training\.seed: was 0, now 5"):
        exobeam.train(
            data=data, model_dir=folder, config=exobeam.load_settings(settings, ["training.seed=5"])
        )
    with pytest.raises(InputError, match="the data"):
        exobeam.train(
            data=write_shards(tmp_path / "other", val=make_examples(9, 5)), model_dir=folder, config=settings
        )
    assert (storage.walk(str(folder)), calls(log)) == before and status(folder)["state"] == "succeeded"
    exobeam.train(data=data, model_dir=folder, config=tiny(steps=5), overwrite=True)
    assert versions(folder / "export/final") == [5]


def test_a_separate_evaluator(data, tmp_path):
    folder, log = tmp_path / "m", tmp_path / "log"
    arguments = "evaluate", "--follow", "--model-dir", folder, "--data", data
    follower = start(*arguments)
    trainer = start(
        *train_command(
            data,
            folder,
            recorded(
                data, log, "training.num_epochs=null", "training.save_checkpoints_steps=200", steps=None
            ),
        ),
        "--no-evaluation",
    )
    wait_until(lambda: len(calls(log)) >= 2, follower)
    for process in (follower, trainer):
        process.kill()
        process.communicate()
    # Put the limit one step short of the newest checkpoint, as if the trainer had run past it.
    last = checkpoints.list_checkpoints(str(folder / "checkpoints"))[-1]
    progress, arrays = checkpoints.load_checkpoint(last, ["model", "optimizer"])
    progress.step += 2
    checkpoints.save_checkpoint(str(folder / "checkpoints"), progress, arrays, tiny().training)
    limited = exobeam.load_settings(folder / "config.json", {"training.num_steps": progress.step - 1})
    (folder / "config.json").write_bytes(limited.to_json())
    assert exobeam.follow_checkpoints(data=data, model_dir=folder, timeout_secs=60).step == progress.step
    steps = [step for step, _ in calls(log)]
    assert len(steps) == len(set(steps)) and [x for x in calls(log) if x[1]] == [(progress.step, True)]
    assert (
        status(folder)["state"] == "succeeded"
        and exobeam.follow_checkpoints(data=data, model_dir=folder).already_done
    )


def test_on_cloud_storage_with_the_evaluator_afterwards(data, bucket):
    settings = tiny("training.save_checkpoints_steps=10", "training.keep_checkpoint_max=2")
    assert exobeam.train(data=data, model_dir=bucket, config=settings, evaluate=False).export is None
    assert list(storage.list_folder(f"{bucket}/checkpoints").files) == [
        "step-000000020.npz",
        "step-000000030.npz",
    ]
    storage.remove(f"{bucket}/checkpoints/step-000000030.npz")  # As if the machine had been pre-empted.
    exobeam.train(data=data, model_dir=bucket, config=settings, evaluate=False)
    result = exobeam.follow_checkpoints(data=data, model_dir=bucket)
    assert exobeam.evaluate(model_dir=bucket, data=data, split="val").metrics["loss"] == pytest.approx(
        result.metrics["loss"]
    )


@pytest.mark.long
def test_the_export_in_a_fresh_process_gives_evaluates_scores(data, tmp_path):
    export = exobeam.train(data=data, model_dir=tmp_path / "m", config=tiny("model.scalars=[size]")).export
    out, _ = command("evaluate", "--model-dir", tmp_path / "m", "--data", data, "--split", "val", "--json")
    examples = [{name: x[name] for name in ("local_view", "size")} for x in make_examples(45, 1, 1000)]
    script = f"""
import json, sys, tensorflow as tf
given, model = json.load(sys.stdin), tf.saved_model.load({export!r})
examples = tf.constant([bytes.fromhex(x) for x in given.pop("examples")])
by_example = model.signatures["serving_default"](examples=examples)
by_name = model.signatures["serve_features"](**{{name: tf.constant(x) for name, x in given.items()}})
print(json.dumps([x["score"].numpy().tolist() for x in (by_example, by_name)]))
"""
    given = {
        "examples": [serialize(x).hex() for x in examples],
        "local_view": [x["local_view"].tolist() for x in examples],
        "size": [x["size"] for x in examples],
    }
    served = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(given), capture_output=True, text=True, check=True
    )
    evaluated = [float(row["score"]) for row in csv_rows(json.loads(out)["scores_file"])]
    np.testing.assert_allclose(json.loads(served.stdout), [evaluated] * 2, atol=1e-6)


def test_a_users_own_model(data, tmp_path):
    def train(name, *overrides):
        return exobeam.train(
            data=data,
            model_dir=tmp_path,
            config=tiny(f"model.architecture=user_code:{name}", f"training.code_dir={data}", *overrides),
        )

    with pytest.raises(ModelError, match=r"user_code:broken failed \(.*user_code.py, line 8\): KeyError"):
        train("broken")
    assert status(tmp_path)["state"] == "failed" and "KeyError" in status(tmp_path)["reason"]
    with pytest.raises(ModelError, match=r"shape \(None, 1\), and gave the shape \(None, 7\)"):
        train("too_wide")
    assert (
        exobeam.inspect(train("build", "model.arguments.units=3").export)["parameters"] == 31 * 3 + 3 + 3 + 1
    )


def test_a_diverging_loss_is_an_error(data, tmp_path):
    settings = tiny(
        "task={type: regression, target: radius}", "training.optimizer={name: sgd, learning_rate: 1e6}"
    )
    with pytest.raises(ExobeamError, match="learning_rate"):
        exobeam.train(data=data, model_dir=tmp_path, config=settings)


def test_weights_follow_their_layers_name_when_two_of_one_shape_are_swapped(tmp_path):
    def learner(*order):
        value = inputs = keras.Input((3,))
        for name in order:
            value = keras.layers.Dense(3, name=name)(value)
        network = keras.Model(inputs, value)
        return network, model_variables(
            SimpleNamespace(networks=lambda: [network], variables=network.variables)
        )

    (saved, before), (swapped, after) = learner("first", "second"), learner("second", "first")
    path = checkpoints.save_checkpoint(
        str(tmp_path), checkpoints.TrainingProgress(), {"model": before}, tiny().training
    )
    stored = checkpoints.load_checkpoint(path, ["model"])[1]["model"]
    checkpoints.assign(after, stored, path)
    for name in ("first", "second"):
        np.testing.assert_array_equal(swapped.get_layer(name).kernel, saved.get_layer(name).kernel)
    with pytest.raises(ExobeamError, match="another network's weights"):
        checkpoints.assign(learner("first", "third")[1], stored, path)


def test_an_edited_model_is_not_passed_off_as_trained(data, tmp_path):
    settings = tiny("model.architecture=edited_model:build", f"training.code_dir={tmp_path}")
    (tmp_path / "edited_model.py").write_text(USER_CODE)
    exobeam.train(data=data, model_dir=tmp_path / "model", config=settings)
    (tmp_path / "edited_model.py").write_text(USER_CODE.replace("units=4", "units=5"))
    with pytest.raises(InputError, match="edited_model"):
        exobeam.train(data=data, model_dir=tmp_path / "model", config=settings)
    again = exobeam.train(data=data, model_dir=tmp_path / "model", config=settings, overwrite=True)
    assert exobeam.inspect(again.export)["parameters"] == 31 * 5 + 5 + 5 + 1


def test_the_batches_have_no_autotuner_for_which_the_end_of_a_training_could_wait(data):
    with local_data(shard_sets(str(data)), ("train", "val")) as local:
        session = open_session(tiny(), local, "")
        assert session.learner.batches(session.training_data, 0).options().autotune.enabled is False
