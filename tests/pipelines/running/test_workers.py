"""A local run's worker processes."""

import signal
import sys
from contextlib import suppress
from unittest import mock

import psutil
import pytest
from apache_beam.metrics import Metrics

from exobeam.errors import StorageError
from exobeam.transforms.beam import FailedStars, ForEachStar, MapStars
from support.chains import collect, read_stars
from support.steps import FIRST_STAR, misbehaving
from support.tools import command, csv_rows, flags, run, shard_bytes, start, wait_until

STARS = 40
# A detrender that, on the first star of the survey to reach it, does as told.
TROUBLE = """
import os, pathlib, signal, time
import numpy as np

def flat(times, flux, folder, trouble):
    mark = pathlib.Path(folder, "victim")
    if not mark.exists():
        mark.write_text(str(flux[0]))
    if mark.read_text() == str(flux[0]):
        pathlib.Path(folder, f"in-{os.getpid()}").touch()
        os.kill(os.getpid(), signal.SIGSEGV) if trouble == "crash" else time.sleep(1000)
    return np.full(flux.size, np.median(flux))
"""


def do_all(survey, step):
    def build(pipeline):
        stars = pipeline | read_stars(survey) | ForEachStar(MapStars(step), workers=2)
        return stars, stars | FailedStars()

    done, failed, counters = collect(build)
    assert len({x.star for x in (*done, *(x.task for x in failed))}) == len(done) + len(failed) == STARS
    return failed, counters


@pytest.fixture(scope="module", autouse=True)
def quick_workers():
    """Here the workers start as a user's do, and none is left from another test file."""
    with mock.patch("exobeam.process_pool._idle_executors", {}):
        yield


def test_a_slow_star_holds_up_no_other_core(survey, tmp_path):
    failed, _ = do_all(survey, misbehaving(tmp_path, "slow", STARS))
    stuck = next(tmp_path.glob(f"{FIRST_STAR}-*")).name.partition("-")[2]
    assert not failed and len(list(tmp_path.glob(f"*-{stuck}"))) == 1


@pytest.mark.long
def test_a_dead_workers_star_is_done_again(survey, tmp_path, caplog):
    failed, _ = do_all(survey, misbehaving(tmp_path, "dies once"))
    assert not failed and "A worker process died" in caplog.text


def test_a_workers_storage_error_ends_the_run(survey, tmp_path):
    with pytest.raises(StorageError, match="disk is full"):
        do_all(survey, misbehaving(tmp_path, "disk"))


def test_a_workers_log_and_counters_arrive_and_its_prints_stay_off_stdout(survey, tmp_path, caplog, capfd):
    noisy = misbehaving(tmp_path, "noise")

    def counting(task):
        Metrics.counter("mine", "seen").inc()
        return noisy(task)

    _, counters = do_all(survey, counting)
    assert counters["seen"] == STARS and f"look at KIC {FIRST_STAR}" in caplog.messages
    assert "chatter" not in capfd.readouterr().out


@pytest.mark.long
def test_a_script_needs_no_main_guard_nor_any_worker(survey, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys, exobeam\n"
        "print('started')\n"
        f"options = dict(events='{survey}/events.csv', data_dir='{survey}', config='astronet', workers=2)\n"
        f"exobeam.prepare(output_dir='{tmp_path}/pooled', **options)\n"
        "sys.executable = '/bin/false'\n"
        f"exobeam.prepare(output_dir='{tmp_path}/alone', **options | dict(workers=3))\n"
    )
    assert run(sys.executable, script) == "started\n"
    assert shard_bytes(tmp_path / "pooled") == shard_bytes(tmp_path / "alone") != {}


def troubled(survey, folder, trouble):
    (folder / "trouble.py").write_text(TROUBLE)
    overrides = [
        f"paths.code_dir={folder}",
        "processing.normalize_method=trouble:flat",
        f"processing.arguments={{folder: '{folder}', trouble: {trouble}}}",
    ]
    inputs = {"events": survey / "events.csv", "data_dir": survey, "output_dir": folder / "out"}
    return "prepare", *flags(config="astronet", set=overrides, workers=1, **inputs)


def test_a_star_that_kills_its_process_fails_alone(survey, tmp_path):
    process = start(*troubled(survey, tmp_path, "crash"))
    assert process.wait() == 0, process.communicate()
    (star,) = {(x["star_id"], x["stage"], x["reason"]) for x in csv_rows(tmp_path / "out/failures.csv")}
    assert star[:2] == (str(FIRST_STAR), "worker") and "SIGSEGV" in star[2]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_waits_for_no_star_and_leaves_no_process(survey, tmp_path, stop):
    process = start(*troubled(survey, tmp_path, "hang"))
    wait_until(lambda: any(tmp_path.glob("in-*")), process)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    assert len(family) > 1 and not [x for member in family for x in member.net_connections("all")]
    process.send_signal(stop)
    errors = process.communicate(timeout=300)[1]
    wait_until(lambda: not any(map(is_alive, family)))
    if stop == signal.SIGTERM:
        assert (process.returncode, errors) == (143, "error: stopped by SIGTERM; the same command resumes\n")


def test_the_number_of_workers_changes_no_byte(survey, tmp_path):
    inputs = "--events", survey / "events.csv", "--data-dir", survey, "--set", "injection.per_star=2"
    command("prepare", *inputs, "--output-dir", tmp_path / "three", "--workers", 3)
    command("prepare", *inputs, "--output-dir", tmp_path / "alone", "--workers", 1)
    assert shard_bytes(tmp_path / "three") == shard_bytes(tmp_path / "alone") != {}
