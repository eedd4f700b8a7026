"""A local run's helper processes."""

import os
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from exobeam.errors import StorageError
from exobeam.pipelines.running.star_queue import StarQueue
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import StarSummary, StarTask
from exobeam.transforms.steps import Save
from support.steps import Scripted
from support.tools import command, shard_bytes, start, wait_until

STARS = 30


def do_all(folder, trouble, *, begun=None):
    """Takes stars as the pipeline does. Returns their summaries by id, and the counters."""
    tasks = [StarTask(StarId("kepler", n), (FoundFile("a.fits"),), key=str(n)) for n in range(1, STARS + 1)]
    steps = [Scripted(folder, trouble, STARS), Save(str(folder / "saved"), "")]
    counters = Counter()

    def count(name, amount):
        counters[name] += amount

    queue = StarQueue({"": tasks}, lambda: count("progress", 1))
    summaries = []
    with queue.helped(1, {"": steps}):
        wait_until(begun or (lambda: any(folder.glob("1-*"))))
        for item in queue.take("", count):
            summaries.append(
                item if isinstance(item, StarSummary) else steps[1](steps[0](item, count), count)
            )
    assert sorted(x.star.id for x in summaries) == list(range(1, STARS + 1))
    assert counters["progress"] == STARS
    return {x.star.id: x for x in summaries}, counters


def test_a_slow_star_holds_up_no_other_core(tmp_path):
    _, counters = do_all(tmp_path, "slow")
    assert counters["stars"] == STARS
    assert len(list(tmp_path.glob(f"*-{os.getpid()}"))) >= STARS - 2


def test_a_dead_helpers_star_is_done_again(tmp_path, caplog):
    summaries, counters = do_all(tmp_path, "dies once")
    assert not any(x.failed for x in summaries.values()) and counters["stars"] == STARS
    assert "ended with signal 9; doing KIC 1 again" in caplog.text


def test_a_star_that_kills_two_helpers_fails_alone(tmp_path):
    summaries, counters = do_all(tmp_path, "dies")
    assert [star for star, x in summaries.items() if x.failed] == [1] and counters["stars_failed"] == 1
    assert "signal 9, twice" in summaries[1].failures[0].reason
    assert not (tmp_path / "saved/1").exists()


def test_a_helpers_storage_error_ends_the_run(tmp_path):
    with pytest.raises(StorageError, match="disk is full"):
        do_all(tmp_path, "disk")


def test_a_helpers_log_arrives_and_its_prints_do_no_harm(tmp_path, caplog):
    do_all(tmp_path, "noise")
    assert [record.getMessage() for record in caplog.records] == ["look at KIC 1"]


def test_a_helper_that_cannot_start_is_done_without(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    do_all(tmp_path, "", begun=lambda: caplog.text)
    assert "one worker fewer" in caplog.text


def children(pid):
    return [int(x) for path in Path(f"/proc/{pid}/task").glob("*/children") for x in path.read_text().split()]


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_helpers_open_no_socket_end_with_their_run_and_change_no_byte(survey, tmp_path):
    inputs = "--events", survey / "events.csv", "--data-dir", survey, "--set", "injection.per_star=4"
    process = start("prepare", *inputs, "--output-dir", tmp_path / "out", "--workers", 3)
    wait_until(lambda: len(list(tmp_path.glob("out/.work/stars/2*"))) >= 20, process)
    process.send_signal(signal.SIGSTOP)
    helpers = children(process.pid)
    open_files = []
    for pid in (process.pid, *helpers):
        with suppress(FileNotFoundError):  # A helper may close a light curve meanwhile.
            open_files += [str(path.readlink()) for path in Path(f"/proc/{pid}/fd").iterdir()]
    process.kill()
    process.communicate()
    assert len(helpers) == 2 and open_files and not [x for x in open_files if x.startswith("socket:")]
    wait_until(lambda: not any(map(is_alive, helpers)))

    command("prepare", *inputs, "--output-dir", tmp_path / "out", "--workers", 3)
    command("prepare", *inputs, "--output-dir", tmp_path / "alone", "--workers", 1)
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "alone")
