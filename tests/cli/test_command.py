"""The command as users meet it: installed, documented, deployed, and across releases."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress

import pytest
import typer.main

import exobeam
from exobeam import storage
from exobeam.cli import app
from exobeam.configs.shard_sets import open_shard_set
from support.tools import ROOT, command, csv_rows, upload, write_rows

COMMANDS = typer.main.get_command(app).commands


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_parses(words):
    """Every flag of a documented command line is one of its own, or one of Beam's."""
    own = {flag for parameter in COMMANDS[words[0]].params for flag in parameter.opts}
    flags = {word.partition("=")[0] for word in words if word.startswith("--")}
    assert flags - own <= {"--runner", "--project", "--region", "--temp_location"}, words


def test_help_loads_nothing_heavy():
    script = (
        "import sys, exobeam.cli; print({'apache_beam', 'tensorflow', 'numpy', 'pydantic'} & "
        "set(sys.modules))"
    )
    assert run(sys.executable, "-c", script).strip() == "set()"
    assert all(name in command("--help")[0] for name in COMMANDS)


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(exobeam, name)) for name in exobeam.__all__)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("validate --events nothing.csv", "does not exist"),
        ("prepare --output-dir out --set split.trian=1", "Did you mean split.train"),
        ("train --data . --model-dir m", "has no shards"),
        ("status .", "no batch job"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(tmp_path, arguments, message):
    out, errors = command(*arguments.split(), status=2, cwd=tmp_path)
    assert not out and errors.startswith("error: ") and message in errors


def test_a_terminal_gets_a_progress_bar(survey, tmp_path):
    screen, terminal = pty.openpty()
    flags = "--events", survey / "events.csv", "--data-dir", survey, "--output-dir", tmp_path
    with subprocess.Popen(
        [sys.executable, "-m", "exobeam", "prepare", *flags],
        stderr=terminal,
        stdout=terminal,
        env=os.environ | {"TERM": "xterm"},
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert b"40/40" in shown


def test_a_wheel_runs_the_main_job_outside_the_checkout(survey, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "results", "tests"),
    )
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        source,
    )
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {"bin", "exobeam"}
    assert (site / "exobeam/pipelines/report/page.html").exists()
    # Without site.py, the checkout's editable install is out of sight.
    paths = os.pathsep.join([str(site), os.environ["PYTHONPATH"], sysconfig.get_path("purelib")])
    installed = {"env": os.environ | {"PYTHONPATH": paths}, "cwd": tmp_path}
    base = sys.executable, "-S", "-m", "exobeam"
    run(
        *base,
        "prepare",
        "--config",
        "fast",
        "--events",
        survey / "events.csv",
        "--data-dir",
        survey,
        "--output-dir",
        "data",
        "--set",
        "split={train: 0.5, val: 0.5, test: 0}",
        **installed,
    )
    assert "export/final/3" in run(
        *base, "train", "--data", "data", "--model-dir", "model", "--set", "training.num_steps=3", **installed
    )


def test_the_settings_page_is_current_and_complete():
    generated = run(sys.executable, ROOT / "docs/generate_settings.py")
    assert generated == (ROOT / "docs/settings.md").read_text(), "run `make docs`"
    assert "|  |" not in generated


def test_the_docs_commands_settings_and_links_exist():
    keys = re.findall(r"(?m)^\| `([\w.]+)`", (ROOT / "docs/settings.md").read_text())
    sections = "|".join(exobeam.Settings.model_fields)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        content = page.read_text()
        shell = "".join(re.findall(r"(?s)```sh\n(.*?)```", content))
        for line in re.findall(r"(?m)^exobeam (.*)", shell.replace("\\\n", " ")):
            assert_parses(shlex.split(line, comments=True))
        for key in re.findall(rf"`((?:{sections})\.[a-z_.]+)[`=]", content):
            assert re.search(r"\.(csv|json|yaml|html)$", key) or any(
                x == key or x.startswith(f"{key}.") for x in keys
            ), (page, key)
        for link in re.findall(r"\]\(([^)#:]+)[)#]", content):
            assert (page.parent / link).exists(), (page, link)


def test_the_first_formats_still_open(tmp_path):
    """tests/formats/v1 was made from simulated stars by this project, and must never be remade."""
    stored = shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")
    assert open_shard_set(stored / "dataset").checksum(["train", "val"])
    result = exobeam.evaluate(model_dir=stored / "model", data=stored / "dataset", split="val")
    then, now = (
        [float(row["score"]) for row in csv_rows(path)]
        for path in (stored / "val_scores.csv", result.scores_file)
    )
    assert now == pytest.approx(then, abs=1e-5)
    # With its export gone, the same settings rebuild it from the checkpoint.
    shutil.rmtree(stored / "model/export")
    exobeam.train(data=stored / "dataset", model_dir=stored / "model", config=stored / "model/config.json")
    assert exobeam.evaluate(
        model_dir=stored / "model", data=stored / "dataset", split="val"
    ).metrics == pytest.approx(result.metrics)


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
