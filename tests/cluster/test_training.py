"""Training on two worker processes with an evaluator. TensorFlow listens on every interface, hence here."""

import json
import os
import subprocess
import sys

import pytest

import exobeam
from support.tools import configured, wait_until

ADDRESSES = {"chief": ["localhost:24001"], "worker": ["localhost:24002"], "evaluator": ["localhost:24003"]}
STEPS = 600


@pytest.fixture
def started():
    processes = []
    yield processes
    for process in processes:
        process.kill()


@pytest.mark.parametrize("victim", ["worker", "chief"])
def test_one_is_killed_and_the_one_final_export_is_as_good_as_a_single_processs(
    real, tmp_path, started, capsys, victim
):
    data, model = real / "records/kepler_dr24_subset", tmp_path / "model"
    config = configured(f"training={{num_steps: {STEPS}, save_checkpoints_steps: 100}}", preset="fast")
    (tmp_path / "config.json").write_bytes(config.to_json())

    def start(role):
        task = {"cluster": ADDRESSES, "task": {"type": role, "index": 0}}
        command = [sys.executable, "-m", "exobeam.trainer.task", "--job-dir", model, "--data", data]
        with open(tmp_path / f"{role}.log", "a") as log:
            environment = os.environ | {"TF_CONFIG": json.dumps(task)}
            started.append(
                subprocess.Popen(
                    [*command, "--config", tmp_path / "config.json"], env=environment, stdout=log, stderr=log
                )
            )
        return started[-1]

    processes = {role: start(role) for role in ADDRESSES}
    wait_until((model / "checkpoints/step-000000200.npz").exists, processes["chief"])
    processes[victim].kill()
    processes[victim].wait()
    assert not (model / "export/final").exists()
    processes[victim] = start(victim)
    statuses = {role: process.wait(300) for role, process in processes.items()}
    logs = {role: (tmp_path / f"{role}.log").read_text() for role in ADDRESSES}
    assert not any(statuses.values()) and "Traceback" not in "".join(logs.values()), logs
    assert "Resuming at step" in logs["chief"] and "2 CPUs of 2 machines" in logs["worker"]
    assert f"step {STEPS}, val" in logs["evaluator"] and ", val" not in logs["chief"]
    assert [path.name for path in (model / "export/final").iterdir()] == [str(STEPS)]

    alone = exobeam.train(data=data, model_dir=tmp_path / "alone", config=config).metrics
    together = exobeam.train(data=data, model_dir=model, config=config)
    assert together.already_done and together.metrics["auc"] > alone["auc"] - 0.01 > 0.95
    with capsys.disabled():
        print(
            f"\nAUC with the {victim} killed: {together.metrics['auc']:.4f}; one process: {alone['auc']:.4f}"
        )
