"""The files in deploy/, as far as they can be run without a cloud."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

import exobeam
from exobeam import storage
from support.commands import assert_parses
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

    # With a gcloud that only echoes, to check the script and the command that it schedules.
    (tmp_path / "gcloud").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "gcloud").chmod(0o755)
    values = dict.fromkeys(("PROJECT", "REGION", "BUCKET", "IMAGE", "WITH_DATAFLOW"), "x") | {
        "PATH": f"{tmp_path}:/usr/bin:/bin"
    }
    assert_parses(re.search(r"--args (\S+)", run(ROOT / "deploy/cloud_run_job.sh", env=values))[1].split(","))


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
    run(
        sys.executable,
        ROOT / "deploy/flex_launcher.py",
        *(f"--{name}={value}" for name, value in given.items()),
        "--no_auth",
    )
    assert b"exobeam-prepare" in storage.read_bytes(f"{bucket}/job.json")
    beam_version = re.search(r"_sdk:(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    assert f"apache-beam=={beam_version}" in (ROOT / "requirements.txt").read_text()
