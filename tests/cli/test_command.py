"""The command as users meet it: its help, its errors, a terminal, and a wheel."""

import os
import pty
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress

import pytest

from support.commands import COMMANDS
from support.tools import ROOT, command, csv_rows, flags, lend_kernels, run


def test_help_loads_nothing_heavy():
    script = (
        "import sys, exobeam.cli; print({'apache_beam', 'tensorflow', 'numpy', 'pydantic'} & "
        "set(sys.modules))"
    )
    assert run(sys.executable, "-c", script).strip() == "set()"
    shown, _ = command("--help")
    assert all(name in shown for name in COMMANDS)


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


@pytest.mark.long
def test_a_terminal_gets_a_progress_bar(survey, tmp_path):
    screen, terminal = pty.openpty()
    inputs = flags(events=survey / "events.csv", data_dir=survey, output_dir=tmp_path)
    with subprocess.Popen(
        [sys.executable, "-m", "exobeam", "prepare", *map(str, inputs)],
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


def test_a_wheel_runs_the_main_job_and_find_outside_the_checkout(survey, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "results", "tests"),
    )
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {"bin", "exobeam"}
    assert (site / "exobeam/pipelines/report/page.html").exists()
    lend_kernels(site)
    # Without site.py, the checkout's editable install is out of sight.
    paths = os.pathsep.join([str(site), os.environ["PYTHONPATH"], sysconfig.get_path("purelib")])
    installed = {"env": os.environ | {"PYTHONPATH": paths}, "cwd": tmp_path}
    base = sys.executable, "-S", "-m", "exobeam"
    inputs = flags(config="fast", events=survey / "events.csv", data_dir=survey, output_dir="data")
    run(*base, "prepare", *inputs, "--set", "split={train: 0.5, val: 0.5, test: 0}", **installed)
    deepest = max(
        csv_rows(survey / "events.csv"), key=lambda x: float(x["tce_depth"]) / float(x["tce_period"])
    )
    # One process does both, since each would spend seconds on loading TensorFlow.
    script = """if True:
        import sys, exobeam
        config = exobeam.load_settings("fast", {"training.num_steps": 3})
        print(exobeam.train(data="data", model_dir="model", config=config).export)
        exobeam.find(data_dir=sys.argv[1], output_dir="found")
    """
    star = next(survey.glob(f"*/*{deepest['kepid']}"))
    assert "export/final/3" in run(sys.executable, "-S", "-c", script, star, **installed)
    assert 0 <= float(csv_rows(tmp_path / "found/candidates.csv")[0]["score"]) <= 1


def test_packing_exobeam_for_workers_does_not_load_tensorflow(tmp_path):
    script = (
        "import sys; from exobeam.pipelines.running.worker_package import build_worker_wheel; "
        "build_worker_wheel('.', scores=True); print('tensorflow' in sys.modules)"
    )
    assert run(sys.executable, "-c", script, cwd=tmp_path).strip() == "False"
