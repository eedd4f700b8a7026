"""The files in deploy/, as far as they can be run without a cloud."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest

import exobeam
from exobeam import storage
from support.commands import assert_parses
from support.dataflow import dataflow
from support.tools import ROOT, csv_rows, run, upload, write_rows


def test_the_systemd_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    for name in ("exobeam.service", "exobeam.timer"):
        (tmp_path / name).write_text(
            (ROOT / "deploy" / name).read_text().replace("/opt/exobeam/bin", sysconfig.get_path("scripts"))
        )
    checked = subprocess.run(
        ["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert checked.returncode == 0 and "exobeam" not in checked.stderr, checked.stderr


def test_the_scheduled_commands(survey, tmp_path):
    (tmp_path / "job.yaml").write_text(
        f"extends: {ROOT}/deploy/job.yaml\njob: {{stages: [validate]}}\npaths: {{events: "
        f"'{survey}/events.csv'}}"
    )
    line = (ROOT / "deploy/exobeam.cron").read_text().splitlines()[-1].split(None, 6)[-1]
    for old, new in (
        ("/opt/exobeam/bin", sysconfig.get_path("scripts")),
        ("/var/lib/exobeam", tmp_path),
        ("/etc/exobeam", tmp_path),
    ):
        line = line.replace(old, shlex.quote(str(new)))
    run("sh", "-c", line)
    assert exobeam.status(tmp_path / "results/toi")[0].state == "succeeded"


# It refuses to create a thing twice, and knows a new account only at the third time of asking.
GCLOUD = r"""#!/bin/bash
echo "$*" >> calls
case "$*" in
  "iam service-accounts create"*) mkdir "$4" ;;
  "iam service-accounts describe"*) test -d "${4%@*}" ;;
  "run jobs create"*) mkdir run-job ;;
  "scheduler jobs create"*) mkdir schedule ;;
  "scheduler jobs describe"* | "scheduler jobs update"*) test -d schedule ;;
  *add-iam-policy-binding*) test "$(grep -c add-iam-policy-binding calls)" -ge 3 ;;
esac
"""


def test_the_cloud_run_script_waits_for_its_account_and_can_be_run_again(tmp_path):
    for name, script in (("gcloud", GCLOUD), ("sleep", "#!/bin/sh\n")):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    values = dict.fromkeys(("PROJECT", "REGION", "BUCKET", "IMAGE", "WITH_DATAFLOW"), "x")
    for _ in range(2):
        run(
            ROOT / "deploy/cloud_run_job.sh", env=values | {"PATH": f"{tmp_path}:/usr/bin:/bin"}, cwd=tmp_path
        )
    calls = (tmp_path / "calls").read_text()
    assert "roles/artifactregistry.reader" in calls and "scheduler jobs update" in calls
    assert_parses(words := re.search(r"--args (\S+)", calls)[1].split(","))
    assert exobeam.load_settings(None, [words[words.index("--set") + 1]]).job.outwait_lease


def test_the_image_gets_the_package_and_nothing_else():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*" and all(rule.startswith("!") for rule in rules[1:])
    let_in = {path for rule in rules[1:] for path in ROOT.glob(rule[1:]) if path.is_file()}
    installed = (path for path in Path(exobeam.__file__).parent.rglob("*") if "__pycache__" not in path.parts)
    besides = let_in - (package := {path.resolve() for path in installed if path.is_file()})
    assert package <= let_in
    assert {path.name for path in besides} == {
        *("LICENSE", "README.md", "pyproject.toml", "setup.py", "flex_launcher.py")
    }


@pytest.mark.long
def test_the_flex_template_launcher_writes_a_job(survey, bucket, tmp_path):
    upload(next(survey.glob("*/*20000001")), f"{bucket}/curves")
    storage.copy(str(write_rows(tmp_path / "t.csv", csv_rows(survey / "events.csv")[:3])), f"{bucket}/t.csv")
    given = {
        "events": f"{bucket}/t.csv",
        "data_dir": f"{bucket}/curves",
        "output_dir": f"{bucket}/out",
        "skip_missing": "true",
    }
    declared = {
        x["name"]: x["regexes"][0]
        for x in json.loads((ROOT / "deploy/flex_template.json").read_text())["parameters"]
    }
    assert all(re.match(declared[name], value) for name, value in given.items())
    given |= {
        "runner": "DataflowRunner",
        "project": "my-project",
        "region": "us-central1",
        "temp_location": f"{bucket}/temp",
    }
    given |= {"template_location": f"{bucket}/job.json", "dataflow_endpoint": "http://127.0.0.1"}
    with dataflow(bucket) as service:
        run(
            sys.executable,
            ROOT / "deploy/flex_launcher.py",
            *(f"--{name}={value}" for name, value in given.items()),
            env=os.environ | {"GOOGLE_APPLICATION_CREDENTIALS": str(service.write_key(tmp_path / "key"))},
        )
    assert b"exobeam-prepare" in storage.read_bytes(f"{bucket}/job.json")


def test_the_image_is_built_with_the_launchers_own_versions(tmp_path):
    (docker := tmp_path / "docker").write_text('#!/bin/bash\nprintf "%s\\n" "$@"\n')
    docker.chmod(0o755)
    printed = run(sys.executable, ROOT / "deploy/build_image.py", "host:1/x", env={"PATH": str(tmp_path)})
    given = dict(re.findall(r"(?m)^--build-arg=(\w+)=(.*)$", printed))
    assert set(given) == set(re.findall(r"(?m)^ARG (\w+)", (ROOT / "deploy/Dockerfile").read_text()))
    beam = metadata.version("apache-beam")
    assert given["BEAM_VERSION"] == beam and f"numba=={metadata.version('numba')}" in given["PACKAGES"]
    assert printed.splitlines()[-1] == f"host:1/x:python3.{sys.version_info.minor}-beam{beam}"


def test_make_vertex_submits_a_job_that_train_understands(tmp_path):
    (gcloud := tmp_path / "gcloud").write_text('#!/bin/bash\necho "$*"\ncat "${7#--config=}"\n')
    gcloud.chmod(0o755)
    flags = "--workers 2 --evaluators 1 --gpus 1 --train-files 'gs://b/a b*' --eval-files gs://b/v"
    printed = run(
        *(
            "make",
            "--silent",
            "vertex",
            "PROJECT=p",
            "REGION=r",
            "IMAGE=i",
            "OUT=gs://b/run",
            f"FLAGS={flags}",
        ),
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHON": sys.executable},
        cwd=ROOT,
    )
    call, spec = printed.splitlines()[0], json.loads(printed.splitlines()[1])
    assert call.startswith("ai custom-jobs create") and "--region=r" in call
    chief, workers, servers, evaluator = spec["workerPoolSpecs"]
    assert [x.get("replicaCount") for x in (chief, workers, servers, evaluator)] == [1, 2, None, 1]
    assert (
        workers["machineSpec"]["acceleratorCount"] == 1 and "acceleratorCount" not in evaluator["machineSpec"]
    )
    assert spec["baseOutputDirectory"] == {"outputUriPrefix": "gs://b/run"}
    assert chief["containerSpec"]["args"][:2] == ["--train-files", "gs://b/a b*"]
    assert_parses(["train", "--model-dir", "m", *chief["containerSpec"]["args"]])
