"""Submitting to a stand-in for Dataflow, and running what was staged as a worker would."""

import json
import os
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import contextmanager
from importlib import metadata

import pytest
import requests
from packaging.requirements import Requirement

import exobeam
from exobeam import storage
from exobeam.errors import InputError
from support.servers import serving
from support.tools import command, configured, csv_rows, shard_bytes, upload, write_rows

REPLAY = """
import sys
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
graph = beam_runner_api_pb2.Pipeline.FromString(sys.stdin.buffer.read())
for environment in graph.components.environments.values():
    environment.urn, environment.payload = "beam:env:embedded_python:v1", b""
    del environment.dependencies[:]
FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))
"""


@contextmanager
def dataflow(bucket, state="JOB_STATE_DONE", wait=False):
    """Yields Beam's flags and exobeam's settings for a stand-in service, and the jobs it receives."""
    jobs = []

    def respond(request):
        if request.command == "POST":
            jobs.append(json.loads(request.body()))
        message = {
            "id": "1",
            "time": "2026-01-01T00:00:00Z",
            "messageText": "a worker ran out of memory",
            "messageImportance": "JOB_MESSAGE_ERROR",
        }
        job = {
            "id": "job-1",
            "name": "x",
            "currentState": "JOB_STATE_RUNNING" if request.command == "POST" else state,
        }
        listing = request.command == "GET" and request.path.split("?")[0].endswith("/jobs")
        request.reply(
            200,
            json.dumps(
                {} if listing else {"jobMessages": [message]} if "/messages" in request.path else job
            ).encode(),
        )

    with serving(respond) as url:
        block = (
            f"dataflow={{project: my-project, region: us-central1, temp_location: '{bucket}/temp', "
            f"wait: {wait}}}"
        )
        yield (["--no_auth", f"--dataflow_endpoint={url.replace('127.0.0.1', 'localhost')}"], block, jobs)


def staged_file(bucket, suffix):
    (name,) = (name for name in storage.walk(f"{bucket}/temp") if name.endswith(suffix))
    return storage.read_bytes(f"{bucket}/temp/{name}")


def worker_environment(wheel, folder):
    """A folder with the wheel, Beam, and what those two require. Nothing else can be imported."""
    (folder / "wheel.zip").write_bytes(wheel)
    zipfile.ZipFile(folder / "wheel.zip").extractall(site := folder / "site")
    pending = ["apache-beam", *next(iter(metadata.distributions(path=[str(site)]))).requires]
    seen = set()
    while pending:
        wanted = Requirement(pending.pop())
        if wanted.name not in seen and (wanted.marker is None or wanted.marker.evaluate({"extra": ""})):
            seen.add(wanted.name)
            found = metadata.distribution(wanted.name)
            pending += found.requires or []
            for top in {path.parts[0] for path in found.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(found.locate_file(top))
    return site, seen


@pytest.fixture(scope="module")
def few(survey, tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("few") / "events.csv", csv_rows(survey / "events.csv")[:4])


@pytest.mark.parametrize("job", ["prepare", "sequences", "search", "predict"])
def test_the_staged_graph_gives_the_local_result(job, survey, few, bucket, tmp_path, request):
    for row in csv_rows(few):
        upload(next(survey.glob(f"*/*{row['kepid']}")), f"{bucket}/curves")
    inputs = {"events" if job in ("prepare", "predict") else "stars": few}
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

    with dataflow(bucket) as (flags, block, jobs):
        result = getattr(exobeam, job)(
            **inputs,
            **remote,
            data_dir=f"{bucket}/curves",
            config=configured(block, *overrides),
            beam_args=flags,
        )
    assert result.job_id == "job-1" and jobs[0]["name"].startswith(f"exobeam-{job}-")
    assert not storage.exists(f"{bucket}/out/manifest.json")

    (tmp_path / "far_away.py").unlink(missing_ok=True)  # The worker has only what was staged.
    site, installed = worker_environment(staged_file(bucket, ".whl"), tmp_path)
    assert ("tensorflow" in installed) == (job == "predict")
    environment = os.environ | {
        "PYTHONPATH": f"{site}{os.pathsep}{os.environ['PYTHONPATH']}",
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),
    }
    # Compiling for a CPU without any extension shows that nothing rests on this machine's.
    environment |= {"NUMBA_CPU_NAME": "generic"} if job == "sequences" else {}
    worker = subprocess.run(
        [sys.executable, "-S", "-c", REPLAY],
        input=staged_file(bucket, "pipeline.pb"),
        env=environment,
        cwd=site,
        capture_output=True,
    )
    assert worker.returncode == 0, worker.stderr.decode()
    assert shard_bytes(f"{bucket}/out") == shard_bytes(tmp_path / "out")
    if job in ("search", "predict"):
        assert csv_rows(f"{bucket}/out/events.csv") == csv_rows(tmp_path / "out/events.csv") != []
    assert storage.exists(f"{bucket}/out/manifest.json") == (job != "predict")


@pytest.mark.parametrize(
    ("state", "reason"), [("JOB_STATE_FAILED", "ran out of memory"), ("JOB_STATE_CANCELLED", "CANCELLED")]
)
def test_a_job_that_does_not_finish_gives_exit_1(survey, few, bucket, state, reason):
    upload(next(survey.glob("*/*20000001")), f"{bucket}/curves")
    with dataflow(bucket, state, wait=True) as (flags, block, _):
        paths = "--events", few, "--data-dir", f"{bucket}/curves", "--output-dir", f"{bucket}/out"
        _, errors = command("prepare", *paths, "--skip-missing", "--set", block, *flags, status=1)
    assert (
        reason in errors.splitlines()[-1]
        and "console.cloud.google.com/dataflow/jobs/us-central1/job-1" in errors
    )


def test_the_graph_stays_small_and_passes_beams_own_validation(survey, few, bucket):
    upload(next(survey.glob("*/*20000001")), f"{bucket}/curves")
    with dataflow(bucket) as (_, block, _):
        settings = configured(block, "injection.per_star=1000")
    with pytest.MonkeyPatch.context() as patch:  # A thousand tasks then stand for a hundred thousand.
        patch.setattr("exobeam.transforms.beam.sources._MAX_BYTES_IN_GRAPH", 10_000)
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
    assert sum(count for path, count in seen.items() if "prefix=" in path) == len(stars) + 2


def test_lasting_storage_trouble_is_not_a_bad_star(survey, few, emulator, bucket, tmp_path):
    upload(survey, f"{bucket}/curves")

    def forbidding(request):
        answer = requests.get(emulator + request.path)
        request.reply(403 if "llc.fits" in request.path else answer.status_code, answer.content)

    with serving(forbidding) as url:
        paths = "--events", few, "--data-dir", f"{bucket}/curves", "--output-dir", tmp_path
        _, errors = command("prepare", *paths, env=os.environ | {"STORAGE_EMULATOR_HOST": url}, status=1)
    assert "403" in errors and not (tmp_path / "failures.csv").exists()
