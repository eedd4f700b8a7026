"""Bad stars, used folders, full disks and stopped runs."""

import resource
import shutil
import signal

import numpy as np
import pytest
from astropy.io import fits

import exobeam
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import DatasetError, IncompleteDatasetError, InputError, StorageError
from support.preparing import prepare, sides
from support.tools import (
    command,
    configured,
    csv_rows,
    examples_in,
    flags,
    shard_bytes,
    start,
    wait_until,
    write_rows,
)


def test_every_row_is_an_example_a_failure_or_filtered(own_survey, tmp_path):
    rows = csv_rows(own_survey / "events.csv")
    cut = next(own_survey.glob("*/*20000002/*"))
    cut.write_bytes(cut.read_bytes()[:9000])
    shutil.rmtree(next(own_survey.glob("*/*20000003")))
    blank = shutil.copy(good := next(own_survey.glob("*/*20000004/*")), str(good).replace("-2009", "-2010"))
    with fits.open(blank, mode="update") as units:
        units[1].data["PDCSAP_FLUX"][:] = np.nan
    rows[-1]["tce_period"], rows[-2]["av_training_set"] = "0", "UNK"
    counts = prepare(
        own_survey, tmp_path / "out", events=write_rows(tmp_path / "t.csv", rows)
    ).manifest.counts
    failures = {row["stage"]: row for row in csv_rows(tmp_path / "out/failures.csv")}
    assert set(failures) == {"read", "find", "validate", "skipped_file"}
    assert failures["read"]["star_id"] == "20000002" and cut.name in failures["read"]["reason"]
    assert (
        counts.rows
        == len(rows)
        == len(examples_in(tmp_path / "out")) + counts.failed + counts.filtered["unlabelled"]
    )


def test_too_many_failures_keep_the_work_and_spare_a_good_dataset(own_survey, reference, tmp_path):
    for path in sorted(own_survey.glob("*/*/*"))[:8]:
        path.write_bytes(b"")
    inputs = flags(config="astronet", events=own_survey / "events.csv", data_dir=own_survey)
    _, errors = command("prepare", *inputs, "--output-dir", tmp_path / "new", status=1)
    assert "8 of 40 stars failed" in errors and examples_in(tmp_path / "new")
    with pytest.raises(DatasetError, match="incomplete"):
        open_shard_set(tmp_path / "new")

    used = shutil.copytree(reference, tmp_path / "used")
    with pytest.raises(IncompleteDatasetError, match="incomplete"):
        prepare(own_survey, used)
    assert open_shard_set(used).checksum(["train"]) == open_shard_set(reference).checksum(["train"])


def test_a_rerun_with_other_shard_counts_leaves_nothing_stale(survey, reference, tmp_path):
    used = shutil.copytree(reference, tmp_path / "used")
    prepare(survey, used, "output.shards={train: 2, val: 2}")
    assert len(shard_bytes(used)) == 5 and sides(used) == sides(reference)


def test_sets_do_not_go_behind_a_single_dataset(survey, reference):
    with pytest.raises(InputError, match="would hide the sets"):
        prepare(survey, reference, "sets={real: {}}")


def test_other_peoples_shards_are_not_replaced_unasked(survey, tmp_path):
    (tmp_path / "train-00000-of-00001").write_bytes(b"theirs")
    with pytest.raises(InputError, match="--overwrite"):
        prepare(survey, tmp_path)


def test_a_full_disk_spares_the_earlier_dataset(survey, reference, tmp_path):
    used = shutil.copytree(reference, tmp_path / "used")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = flags(config=used / "config.json", set=["output.shards.train=1"], output_dir=used)
    _, errors = command("prepare", *options, status=1, preexec_fn=limit_files)
    assert "cannot write" in errors
    assert shard_bytes(used) == shard_bytes(reference) and open_shard_set(used).manifest


def test_an_unwritable_folder(survey, tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(StorageError, match="cannot write"):
        prepare(survey, tmp_path / "file/out")


@pytest.mark.parametrize(
    ("job", "stop"),
    [
        ("prepare", signal.SIGKILL),
        ("prepare", signal.SIGINT),
        ("sequences", signal.SIGKILL),
        pytest.param("search", signal.SIGKILL, marks=pytest.mark.long),
    ],
)
def test_a_stopped_run_resumes(survey, tmp_path, job, stop):
    inputs = {"events" if job == "prepare" else "stars": survey / "events.csv", "data_dir": survey}
    config = configured("search.min_period_days=5", "search.max_detections=1", "search.records=top_results")
    (tmp_path / "c.json").write_bytes(config.to_json())
    options = flags(**inputs, config=tmp_path / "c.json", output_dir=tmp_path / "out", workers=2)
    process = start(job, *options)
    wait_until(lambda: len(list(tmp_path.glob("out/.work/stars/2*"))) >= 3, process)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and not (tmp_path / "out/manifest.json").exists()
    saved = sorted(tmp_path.glob("out/.work/stars/2*"))
    saved[0].write_bytes(saved[0].read_bytes()[:-9])  # As a power cut might leave it.
    resumed, _ = (
        getattr(exobeam, job)(**inputs, config=config, output_dir=tmp_path / name)
        for name in ("out", "whole")
    )
    assert (resumed.counters["stars_reused"], resumed.counters["stars_read"]) == (
        len(saved) - 1,
        41 - len(saved),
    )
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "whole")
