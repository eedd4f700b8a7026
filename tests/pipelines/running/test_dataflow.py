"""Submitting to a stand-in for Dataflow, and running what was staged as a worker would."""

import io
import os
import signal
import subprocess
import sys
import time
import zipfile
from collections import Counter
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest
import requests

import exobeam
from exobeam import locks, storage
from exobeam.errors import BusyError, InputError
from exobeam.pipelines.running.interruptions import interruptions_repeated
from support.dataflow import TOKEN, alone_in, dataflow, link_installed, run_as_a_worker, staged_file
from support.servers import serving
from support.tools import command, configured, csv_rows, shard_bytes, start, upload, wait_until, write_rows


@pytest.fixture(scope="module")
def few(survey, tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("few") / "events.csv", csv_rows(survey / "events.csv")[:4])


@pytest.mark.parametrize(
    "job",
    [
        "prepare",
        *(pytest.param(x, marks=pytest.mark.long) for x in ("vet", "sequences", "search", "predict")),
    ],
)
def test_the_staged_graph_gives_the_local_result(job, survey, few, bucket, tmp_path, request):
    for row in csv_rows(few):
        upload(next(survey.glob(f"*/*{row['kepid']}")), f"{bucket}/curves")
    inputs = {"events" if job in ("prepare", "predict", "vet") else "stars": few}
    overrides = ["search.min_period_days=3", "search.records=top_results"]
    if job == "prepare":
        (tmp_path / "far_away.py").write_text("def points(event):\n    return event.curve.time.size\n")
        overrides += [
            f"paths.code_dir={tmp_path}",
            "views.custom_scalars.points={function: 'far_away:points'}",
        ]
    local = {"output_dir": tmp_path / "out"}
    remote = {"output_dir": f"{bucket}/out"}
    if job == "predict":
        model = request.getfixturevalue("model")
        local = {"model_dir": model, "output": tmp_path / "out/events.csv"}
        remote = {"model_dir": upload(model, f"{bucket}/model"), "output": f"{bucket}/out/events.csv"}
    getattr(exobeam, job)(**inputs, **local, data_dir=survey, config=configured(*overrides))

    with dataflow(bucket) as service:
        result = getattr(exobeam, job)(
            **inputs,
            **remote,
            data_dir=f"{bucket}/curves",
            config=configured(service.block, *overrides),
            beam_args=service.flags,
        )
    assert result.job_id == "job-1" and service.jobs[0]["name"].startswith(f"exobeam-{job}-")
    assert not storage.exists(f"{bucket}/out/manifest.json")

    (tmp_path / "far_away.py").unlink(missing_ok=True)  # The worker has only what was staged.
    # Compiling for a CPU without any extension shows that nothing rests on this machine's.
    variables = {"NUMBA_CPU_NAME": "generic"} if job == "sequences" else {}
    worker, installed = run_as_a_worker(bucket, tmp_path, **variables)
    assert ("tensorflow" in installed) == (job in ("predict", "vet"))
    assert worker.returncode == 0, worker.stderr.decode()
    assert shard_bytes(f"{bucket}/out") == shard_bytes(tmp_path / "out")
    if table := {"search": "events.csv", "predict": "events.csv", "vet": "candidates.csv"}.get(job):
        assert csv_rows(f"{bucket}/out/{table}") == csv_rows(tmp_path / "out" / table) != []
    assert storage.exists(f"{bucket}/out/manifest.json") == (job != "predict")


@pytest.fixture
def one_star(survey, few, bucket):
    """A `prepare` command in `bucket`, whose table has three more stars that lack files."""
    upload(next(survey.glob("*/*20000001")), f"{bucket}/curves")
    return "prepare", "--events", few, "--data-dir", f"{bucket}/curves", "--output-dir", f"{bucket}/out"


@pytest.mark.parametrize(
    ("state", "reason"), [("JOB_STATE_FAILED", "ran out of memory"), ("JOB_STATE_CANCELLED", "CANCELLED")]
)
def test_a_job_that_does_not_finish_gives_exit_1(one_star, bucket, state, reason):
    with dataflow(bucket, state, wait=True) as service:
        _, errors = command(*one_star, "--skip-missing", "--set", service.block, *service.flags, status=1)
    assert reason in errors.splitlines()[-1]
    # Beam asks for no messages of a job that was cancelled before its first look.
    assert "quota is nearly used up" in errors or reason == "CANCELLED"
    assert "console.cloud.google.com/dataflow/jobs/us-central1/job-1" in errors


def test_a_plain_install_submits_with_a_token(one_star, bucket, tmp_path):
    (site := tmp_path / "site").mkdir()
    assert "pytest" not in link_installed(["exobeam"], site)
    with dataflow(bucket) as service:
        environment = alone_in(site, Path(exobeam.__file__).parents[1])
        environment["GOOGLE_APPLICATION_CREDENTIALS"] = str(service.write_key(tmp_path / "key.json"))
        arguments = *one_star, "--skip-missing", "--set", service.block, service.endpoint
        done = subprocess.run(
            [sys.executable, "-S", "-m", "exobeam", *arguments],
            env=environment,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert len(service.jobs) == 1 and service.authorizations == {f"Bearer {TOKEN}"}


def test_without_credentials_nothing_is_submitted(one_star, bucket, tmp_path):
    nobody = os.environ | {"CLOUDSDK_CONFIG": str(tmp_path), "GOOGLE_APPLICATION_CREDENTIALS": ""}
    with dataflow(bucket) as service:
        _, errors = command(*one_star, "--set", service.block, service.endpoint, env=nobody, status=2)
    assert "gcloud auth application-default login" in errors and service.jobs == []


@pytest.mark.parametrize(
    ("stop", "refused"), [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGTERM, True)]
)
def test_stopping_the_command_cancels_the_job_or_says_how_to(one_star, bucket, stop, refused):
    with dataflow(bucket, "JOB_STATE_RUNNING", wait=True) as service:
        service.refuses_to_cancel = refused
        process = start(*one_star, "--skip-missing", "--set", service.block, *service.flags)
        wait_until(lambda: service.jobs, process)
        process.send_signal(stop)
        errors = process.communicate()[1]
    assert process.returncode == 128 + stop and "Traceback" not in errors
    assert service.state == ("JOB_STATE_RUNNING" if refused else "JOB_STATE_CANCELLED")
    assert ("gcloud dataflow jobs cancel" if refused else "Cancelled the Dataflow job job-1") in errors


def test_an_interruption_that_a_library_swallows_comes_again():
    with pytest.raises(KeyboardInterrupt), interruptions_repeated():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(600):
            time.sleep(0.1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.long
def test_a_rerun_refuses_while_the_job_lives(one_star, few, bucket):
    def submit():
        paths = {"events": few, "data_dir": f"{bucket}/curves", "output_dir": f"{bucket}/out"}
        config = configured(service.block)
        return exobeam.prepare(**paths, config=config, skip_missing=True, beam_args=service.flags).job_id

    with dataflow(bucket, "JOB_STATE_RUNNING") as service:
        submit()
        staged = storage.walk(f"{bucket}/out/.work")
        with pytest.raises(BusyError, match="gcloud dataflow jobs cancel job-1"):
            submit()
        assert storage.walk(f"{bucket}/out/.work") == staged
        service.state = "JOB_STATE_CANCELLED"
        assert submit() == "job-2"


@pytest.mark.long
def test_a_detached_job_fails_when_its_stars_do(one_star, bucket, tmp_path):
    for name in storage.walk(f"{bucket}/curves"):
        storage.write_bytes(f"{bucket}/curves/{name}", b"not FITS")
    with dataflow(bucket) as service:
        command(*one_star, "--set", service.block, *service.flags)
    worker, _ = run_as_a_worker(bucket, tmp_path)
    assert worker.returncode != 0 and b"4 of 4 stars failed" in worker.stderr
    assert csv_rows(f"{bucket}/out/failures.csv") and not storage.exists(f"{bucket}/out/manifest.json")


def test_the_graph_stays_small_and_passes_beams_own_validation(survey, few, bucket):
    upload(next(survey.glob("*/*20000001")), f"{bucket}/curves")
    with dataflow(bucket) as service:
        settings = configured(service.block, "injection.per_star=1000")
    with pytest.MonkeyPatch.context() as patch:  # A thousand tasks then stand for a hundred thousand.
        patch.setattr("exobeam.transforms.beam.shipping._MAX_BYTES_IN_GRAPH", 10_000)
        # Beam's validation looks for credentials, and waits half a minute for them to appear.
        patch.setattr("apache_beam.utils.retry.Clock.sleep", lambda *_: None)
        exobeam.prepare(
            events=few,
            data_dir=f"{bucket}/curves",
            output_dir=f"{bucket}/out",
            config=settings,
            skip_missing=True,
            beam_args=[
                "--no_auth",
                "--dataflow_endpoint=http://127.0.0.1",
                f"--template_location={bucket}/x",
            ],
        )
    assert len(graph := staged_file(bucket, "pipeline.pb")) < 200_000
    assert any(name.startswith("tasks-") for name in storage.walk(f"{bucket}/out/.work"))
    for step in (
        "ReadLightCurves",
        "ProcessLightCurves",
        "GenerateExamples",
        "ReshuffleRecords",
        "PartitionBySplit",
    ):
        assert step.encode() in graph


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--runner=DataflowRunner --region=nowhere --temp_location=/tmp",
            r"(?s)project: missing.*region: expected.*temp_location: expected",
        ),
        (
            "--runner=DataflowRunner --project=a-b --region=us-east1 --temp_location=gs://b/t",
            "workers cannot see",
        ),
        ("--runner=DaskRunner", "Partition"),
        ("--skip-mising", "no such option"),
    ],
)
def test_mistakes_are_caught_before_anything_is_submitted(survey, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        exobeam.prepare(
            events=survey / "events.csv", data_dir=survey, output_dir=tmp_path, beam_args=flags.split()
        )


def test_a_passing_storage_error_is_retried_and_stars_are_not_probed(survey, few, emulator, bucket, tmp_path):
    upload(survey, f"{bucket}/curves")
    seen = Counter()

    def flaky(request):
        seen[request.path] += 1
        if "llc.fits" in request.path and seen[request.path] == 1:
            return request.reply(503)
        answer = requests.request(request.command, emulator + request.path, data=request.body())
        return request.reply(answer.status_code, answer.content)

    with serving(flaky) as url:
        paths = "--events", few, "--data-dir", f"{bucket}/curves", "--output-dir", tmp_path
        command("prepare", *paths, env=os.environ | {"STORAGE_EMULATOR_HOST": url})
    stars = {row["kepid"] for row in csv_rows(few)}
    assert csv_rows(tmp_path / "failures.csv") == []
    assert [count for path, count in seen.items() if "llc.fits" in path] == [2] * len(stars)
    assert sum(count for path, count in seen.items() if "prefix=" in path) == 1


def test_lasting_storage_trouble_is_not_a_bad_star(survey, few, emulator, bucket, tmp_path):
    upload(survey, f"{bucket}/curves")

    def forbidding(request):
        answer = requests.get(emulator + request.path)
        request.reply(403 if "llc.fits" in request.path else answer.status_code, answer.content)

    with serving(forbidding) as url:
        paths = "--events", few, "--data-dir", f"{bucket}/curves", "--output-dir", tmp_path
        _, errors = command("prepare", *paths, env=os.environ | {"STORAGE_EMULATOR_HOST": url}, status=1)
    assert "403" in errors and not (tmp_path / "failures.csv").exists()


def test_an_image_of_other_versions_is_refused_and_a_fitting_one_keeps_its_packages(one_star, bucket):
    def submit(image, status):
        return command(
            *one_star,
            "--skip-missing",
            "--set",
            service.block,
            *service.flags,
            f"--sdk_container_image={image}",
            status=status,
        )[1]

    python = "python{}.{}".format(*sys.version_info)
    with dataflow(bucket) as service:
        assert "has Beam 2.1.0" in submit(f"apache/beam_{python}_sdk:2.1.0", 2)
        assert "has Python 3.1 " in submit("repo/exobeam:python3.1-beam2.1.0", 2) and not service.jobs
        submit(f"repo/exobeam:{python}-beam{metadata.version('apache-beam')}", 0)
    with zipfile.ZipFile(io.BytesIO(staged_file(bucket, ".whl"))) as wheel:
        (fields,) = (wheel.read(name).decode() for name in wheel.namelist() if name.endswith("METADATA"))
    assert "Requires-Dist: numba" in fields and "==" not in fields


def test_a_worker_publishes_nothing_once_another_run_has_the_lease(one_star, bucket, tmp_path):
    with dataflow(bucket) as service:
        command(*one_star, "--skip-missing", "--set", service.block, *service.flags)
    with locks.exclusive(f"{bucket}/out/.work.lock", "the second run"):
        worker, _ = run_as_a_worker(bucket, tmp_path)
    assert b"another run took over" in worker.stderr and not storage.exists(f"{bucket}/out/manifest.json")
