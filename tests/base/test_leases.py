"""Locks on a bucket that enforces preconditions."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from exobeam import locks, storage
from exobeam.errors import BusyError
from support.tools import wait_until

LOCK = "gs://b/out/.lock"


def held_by(holder, seconds):
    return json.dumps({"holder": holder, "expires": time.time() + seconds}).encode()


def test_a_lease_blocks_others_until_its_holder_is_dead(strict):
    with locks.exclusive(LOCK, "a job", lease_secs=3):
        first = storage.read_bytes(LOCK)
        wait_until(lambda: storage.read_bytes(LOCK) != first)
        with pytest.raises(BusyError, match="already running"), locks.exclusive(LOCK, "a job"):
            pass
    strict.put("out/.lock", held_by("a dead run", -1))
    with locks.exclusive(LOCK, "a job"):
        assert b"a dead run" not in storage.read_bytes(LOCK)
    assert strict.objects == {}


@pytest.mark.parametrize("lost_write", [1, 2], ids=["taking", "renewing"])
def test_a_write_whose_reply_is_lost_still_holds_the_lock(strict, lost_write):
    strict.loses = lambda kind, _: kind == "write" and strict.requests["write"] == lost_write
    with locks.exclusive(LOCK, "a job", lease_secs=1):
        wait_until(lambda: strict.requests["write"] > lost_write + 1)
        storage.write_bytes("gs://b/out/result", b"x")
    assert list(strict.objects) == ["out/result"]


@pytest.mark.parametrize(
    "left_behind", [None, held_by("a dead run", -1), b""], ids=["free", "expired", "empty"]
)
def test_one_of_two_racing_runs_gets_the_lock(strict, left_behind):
    if left_behind is not None:
        strict.put("out/.lock", left_behind)
    # Both have seen that the lock is free before either writes.
    both = threading.Barrier(2)
    strict.before = lambda kind, _: kind == "write" and both.wait(60)
    with ExitStack() as held, ThreadPoolExecutor(2) as pool:
        tries = [pool.submit(held.enter_context, locks.exclusive(LOCK, "a job")) for _ in range(2)]
        assert sorted(type(x.exception()).__name__ for x in tries) == ["BusyError", "NoneType"]


def test_a_run_that_was_overtaken_writes_no_more_and_leaves_the_new_lock(strict):
    with pytest.raises(BusyError, match="took over"), locks.exclusive(LOCK, "a job", lease_secs=0.4):
        strict.put("out/.lock", theirs := held_by("another run", 60))
        time.sleep(0.4)
        storage.write_bytes("gs://b/elsewhere", b"x")
        storage.write_bytes("gs://b/out/result", b"x")
    assert {name: data for name, (data, _) in strict.objects.items()} == {
        "out/.lock": theirs,
        "elsewhere": b"x",
    }


def test_a_retry_outwaits_a_dead_holder_but_not_a_living_one(strict):
    strict.put("out/.lock", held_by("a dead run", 1))
    first, second = locks.exclusive(LOCK, "a job", lease_secs=2), locks.exclusive(LOCK, "a job")
    with locks.waiting_for_leases(), first, pytest.raises(BusyError, match="already running"), second:
        pass
