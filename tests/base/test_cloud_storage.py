"""Jobs on a bucket that enforces preconditions, has pages and counts requests."""

import json
import time

import pytest

from exobeam import storage
from exobeam.errors import BusyError
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.star_ids import StarId
from support.tools import command, configured, flags, shard_bytes, upload


def prepare_flags(survey):
    return flags(
        config="astronet", events=survey / "events.csv", data_dir="gs://b/curves", output_dir="gs://b/out"
    )


@pytest.mark.long
def test_a_job_lists_once_and_deletes_in_batches_and_outlives_lost_replies(strict, survey, reference):
    upload(survey, "gs://b/curves")
    lost = set()
    # The first call of each kind is carried out and never answered.
    strict.loses = lambda kind, _: kind not in lost and not lost.add(kind)
    strict.requests.clear()
    command("prepare", *prepare_flags(survey))
    # The survey has 40 stars, and each leaves a saved result to be deleted.
    assert strict.requests["list"] < 20 and strict.requests["delete"] < 25 and strict.requests["batch"] == 1
    assert lost >= {"write", "read", "copy", "delete", "list"}
    assert shard_bytes("gs://b/out") == shard_bytes(reference)
    assert not [name for name in strict.objects if name.startswith("out/.")]


@pytest.mark.long
def test_a_run_that_has_lost_its_lease_does_not_publish(strict, survey):
    def overtake(kind, name):
        if kind == "write" and "-of-" in name:
            strict.put(
                "out/.work.lock", json.dumps({"holder": "another", "expires": time.time() + 600}).encode()
            )

    upload(survey, "gs://b/curves")
    strict.before = overtake
    _, errors = command("prepare", *prepare_flags(survey), status=BusyError.exit_status)
    assert "took over" in errors and list(storage.list_folder("gs://b/out").files) == [
        ".work.lock",
        "config.json",
    ]


@pytest.mark.parametrize(("stars", "most_requests"), [(5000, 10), (3, 12)])
def test_listing_costs_a_page_for_a_thousand_files_or_a_folder_for_a_star(strict, stars, most_requests):
    for star in range(1, 5001):
        for quarter in (1, 2):
            strict.put(f"curves/0000/{star:09d}/kplr{star:09d}-201{quarter}_llc.fits", b"x")
    index = FileIndex("gs://b/curves", set(range(1, stars + 1)), configured().light_curves)
    assert strict.requests["list"] <= most_requests
    assert all(len(index.files(StarId("kepler", x))) == 2 for x in (1, stars))


def test_deleting_a_tree_costs_a_request_for_a_hundred_objects(strict):
    for number in range(2500):
        strict.put(f"work/{number % 50}/{number}", b"x")
    strict.put("workshop", b"x")
    storage.remove_tree("gs://b/work")
    assert list(strict.objects) == ["workshop"]
    assert (strict.requests["list"], strict.requests["batch"], strict.requests["delete"]) == (3, 25, 0)


def test_an_empty_file_in_a_bucket_is_listed_and_stops_nothing(strict):
    strict.put("curves/night.fits", b"")
    (unused,) = FileIndex("gs://b/curves", None, configured().light_curves).unrecognised
    assert unused.reason == "it is empty"
