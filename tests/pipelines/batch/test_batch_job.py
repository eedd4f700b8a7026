"""The batch job redoes only what changed, resumes after a kill, and promotes only a better model."""

import json
import shutil
import signal
import time

import pytest
import yaml

import exobeam
from exobeam import locks, storage
from exobeam.errors import BusyError, InputError
from support.tools import command, configured, csv_rows, shard_bytes, start, upload, wait_until, write_rows

STAGES = ["validate", "search", "prepare", "train", "evaluate", "predict", "report"]


def write_job(path, events, data_dir, stars, **changes):
    job = {
        "extends": "fast",
        "paths": {"events": str(events), "data_dir": str(data_dir), "stars": str(stars)},
        "split": {"train": 0.6, "val": 0.4, "test": 0},
        "search": {"min_period_days": 2, "max_detections": 1},
        "model": {"architecture": "linear"},
        "training": {"num_steps": 20},
        "evaluation": {"bootstrap_samples": 0},
        "report": {"sheets": 1, "samples": 1},
        "job": {"stages": STAGES},
    }
    path.write_text(yaml.safe_dump(job | changes))
    return path


@pytest.fixture(scope="module")
def job(survey, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "stars.txt").write_text("\n".join(str(20000001 + n) for n in range(6)))
    config = write_job(folder / "job.yaml", survey / "events.csv", survey, folder / "stars.txt")
    assert exobeam.run(config=config, output_dir=folder / "out").ran == STAGES
    return folder


def state_of(folder, stage):
    path = folder / f"status/{stage}.json"
    return json.loads(path.read_text())["state"] if path.exists() else None


def test_a_second_run_does_nothing(job):
    before = {
        path: path.stat().st_mtime_ns
        for path in (job / "out").rglob("*")
        if path.is_file() and "lock" not in path.name
    }
    out, logs = command("run", "--config", job / "job.yaml", "--output-dir", job / "out")
    assert out.count("unchanged") == len(STAGES)
    assert [json.loads(line)["stage"] for line in logs.splitlines()] == STAGES
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert command("status", job / "out")[0].count("succeeded") == len(STAGES)


@pytest.mark.long
def test_killed_in_each_stage_it_ends_as_if_it_had_not_been(job, tmp_path):
    arguments = "run", "--config", job / "job.yaml", "--output-dir", tmp_path
    for stage in STAGES[1:]:
        process = start(*arguments)
        wait_until(lambda stage=stage: state_of(tmp_path, stage) == "running", process)
        if stage == "search":
            with pytest.raises(BusyError, match="already running"):
                exobeam.run(config=job / "job.yaml", output_dir=tmp_path)
        busy = {
            "search": "search/.work/stars/2*",
            "prepare": "dataset/.work/stars/2*",
            "train": "models/*/model.json",
            "predict": ".scores*/stars/2*",
        }
        wait_until(lambda stage=stage, busy=busy: any(tmp_path.glob(busy.get(stage, "status"))), process)
        process.send_signal(signal.SIGTERM if stage == "prepare" else signal.SIGKILL)
        process.communicate()
        assert process.returncode == (143 if stage == "prepare" else -9)
        assert {x.stage: x.state for x in exobeam.status(tmp_path)}[stage] == "interrupted"
    assert exobeam.run(config=job / "job.yaml", output_dir=tmp_path).ran == ["report"]
    assert shard_bytes(tmp_path / "dataset") == shard_bytes(job / "out/dataset")
    assert csv_rows(tmp_path / "search/events.csv") == csv_rows(job / "out/search/events.csv")
    assert len(list(tmp_path.glob("models/*/export/final/*"))) == 1


def test_killed_while_validating(survey, tmp_path):
    row = csv_rows(survey / "events.csv")[0]
    table = write_rows(tmp_path / "long.csv", [row | {"kepid": star} for star in range(1, 50_001)])
    config = write_job(tmp_path / "job.yaml", table, survey, table, job={"stages": ["validate"]})
    process = start("run", "--config", config, "--output-dir", tmp_path)
    wait_until(lambda: state_of(tmp_path, "validate") == "running", process)
    process.kill()
    process.communicate()
    result = exobeam.run(config=config, output_dir=tmp_path)
    assert (result.ran, result.stages[0].counts) == (["validate"], {"rows": 50_000, "bad_rows": 0})


def test_a_new_row_or_file_costs_one_star(survey, tmp_path):
    data = shutil.copytree(survey, tmp_path / "curves")
    rows = csv_rows(survey / "events.csv")
    table = write_rows(tmp_path / "t.csv", [row for row in rows if row["kepid"] != "20000007"])
    config = write_job(
        tmp_path / "job.yaml",
        table,
        data,
        table,
        job={"stages": ["prepare"], "output_dir": str(tmp_path / "out")},
    )

    def stars_read():
        return exobeam.run(config=config).stages[0].counts["stars_read"]

    assert stars_read() == 39
    write_rows(table, rows)
    assert stars_read() == 1
    next(data.glob("*/*20000009/*")).touch()
    assert stars_read() == 1


def test_the_gate_and_rollback(job, tmp_path):
    def train(*overrides):
        config = exobeam.load_settings(
            job / "job.yaml", ["job.stages=prepare,train,evaluate", "job.gate.metric=loss", *overrides]
        )
        return exobeam.run(config=config, output_dir=tmp_path).stages[-1].counts

    def in_use():
        return json.loads((tmp_path / "models/current.json").read_text())["model"]

    first = train("training.optimizer.learning_rate=1e-4")
    second = train("training.seed=1", "job.gate.min_gain=100")
    assert (first["promoted"], second["promoted"], in_use()) == (True, False, first["model"])
    assert second["loss_of_current"] == pytest.approx(first["loss"])
    assert train("training.seed=1", "job.gate.min_gain=-100")["promoted"] and in_use() == second["model"]
    exobeam.rollback(tmp_path)
    assert in_use() == first["model"]
    with pytest.raises(InputError, match="no earlier model"):
        exobeam.rollback(tmp_path)


@pytest.mark.long
def test_an_edited_model_is_trained_again(job, tmp_path):
    overrides = ["job.stages=prepare,train", "model.architecture=nightly:build", f"paths.code_dir={tmp_path}"]
    source = "import keras\nbuild = lambda x, outputs: keras.layers.Dense(outputs)(x['{}_view'])\n"

    def stages_run(view):
        (tmp_path / "nightly.py").write_text(source.format(view))
        config = exobeam.load_settings(job / "job.yaml", overrides)
        return exobeam.run(config=config, output_dir=tmp_path / "out").ran

    assert [stages_run(view) for view in ("local", "local", "global")] == [
        ["prepare", "train"],
        [],
        ["train"],
    ]


@pytest.mark.long
def test_the_whole_chain_on_cloud_storage(job, survey, bucket, tmp_path):
    data = upload(survey, f"{bucket}/curves")
    storage.copy(str(job / "stars.txt"), f"{bucket}/stars.txt")
    storage.copy(
        str(write_job(tmp_path / "job.yaml", f"{data}/events.csv", data, f"{bucket}/stars.txt")),
        f"{bucket}/job.yaml",
    )
    assert exobeam.run(config=f"{bucket}/job.yaml", output_dir=f"{bucket}/out").ran == STAGES
    assert shard_bytes(f"{bucket}/out/dataset") == shard_bytes(job / "out/dataset")
    remote, local = (
        {x["event_id"]: float(x["score"]) for x in csv_rows(f"{folder}/out/scores.csv")}
        for folder in (bucket, job)
    )
    assert remote == pytest.approx(local, abs=1e-4)
    assert exobeam.run(config=f"{bucket}/job.yaml", output_dir=f"{bucket}/out").ran == []


def test_a_damaged_status_file_is_named(tmp_path):
    storage.write_bytes(str(tmp_path / "status/prepare.json"), b'{"stage": "prep')
    with pytest.raises(InputError, match=r"prepare\.json is damaged"):
        exobeam.status(tmp_path)


def test_an_unreadable_status_file_is_named(tmp_path):
    (tmp_path / "status.json").mkdir()
    with pytest.raises(InputError, match=r"status\.json cannot be read"):
        exobeam.status(tmp_path)


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def empty(path):
    path.write_bytes(b"")


@pytest.mark.parametrize(
    ("harm", "pattern", "stage"),
    [
        (remove, "dataset/train-00000-*", "prepare"),
        (empty, "dataset/manifest.json", "prepare"),
        (remove, "search/events.csv", "search"),
        (remove, "models/*/export", "train"),
        (empty, "models/*/export/final/*/variables/variables.index", "train"),
        (empty, "models/*/status.json", "train"),
        (empty, "models/current.json", "evaluate"),
        (empty, "status/prepare.json", "prepare"),
        (empty, "scores.csv", "predict"),
    ],
)
def test_a_stage_whose_output_is_harmed_is_done_again(job, harm, pattern, stage):
    def night():
        return exobeam.run(config=job / "job.yaml", output_dir=job / "out").ran

    def results():
        scores = {x["event_id"]: pytest.approx(float(x["score"])) for x in csv_rows(job / "out/scores.csv")}
        return shard_bytes(job / "out/dataset"), scores

    before = results()
    harm(next((job / "out").glob(pattern)))
    assert night()[0] == stage and night() == [] and results() == before


@pytest.mark.parametrize("place", ["local", "bucket"])
def test_a_run_killed_on_another_host_is_not_running(tmp_path, strict, place):
    folder = str(tmp_path) if place == "local" else "gs://b/job"
    status = {"stage": "search", "state": "running", "host": "elsewhere", "process": 1}
    storage.write_bytes(f"{folder}/status/search.json", json.dumps(status).encode())
    with locks.exclusive(f"{folder}/.job.lock", "this job"):
        assert exobeam.status(folder)[0].state == "running"
    assert exobeam.status(folder)[0].state == "interrupted"


def test_a_retry_waits_for_the_dead_attempts_lease(survey, strict):
    config = configured("job.stages=[validate]", f"paths.events={survey}/events.csv")

    def leave_lease(seconds):
        strict.put(
            "job/.job.lock", json.dumps({"holder": "a dead run", "expires": time.time() + seconds}).encode()
        )

    leave_lease(100)
    with pytest.raises(BusyError):
        exobeam.run(config=config, output_dir="gs://b/job")
    leave_lease(2)
    retry = exobeam.load_settings(config, ["job.outwait_lease=true"])
    assert exobeam.run(config=retry, output_dir="gs://b/job").ran == ["validate"]
