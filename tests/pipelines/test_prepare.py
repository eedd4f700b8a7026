import json
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import exobeam
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import DatasetError, IncompleteDatasetError, InputError, StorageError
from support.tools import (
    by_event,
    command,
    configured,
    csv_rows,
    examples_in,
    shard_bytes,
    start,
    wait_until,
    write_rows,
)


def prepare(survey, folder, *overrides, events=None, preset="astronet", **options):
    config = configured(*overrides, preset=preset)
    return exobeam.prepare(
        events=events or survey / "events.csv", data_dir=survey, output_dir=folder, config=config, **options
    )


def sides(folder):
    return {event: split for split in ("train", "val", "test") for event in by_event(folder, split)}


@pytest.fixture
def own_survey(survey, tmp_path):
    return shutil.copytree(survey, tmp_path / "survey")


@pytest.fixture(scope="module")
def reference(survey, tmp_path_factory):
    return Path(prepare(survey, tmp_path_factory.mktemp("reference"), workers=1).folder)


def test_the_real_stars_through_the_command(real, tmp_path):
    import tensorflow as tf

    flags = (
        "--events",
        real / "tables/dr24_tce.csv",
        "--data-dir",
        real / "kepler",
        "--output-dir",
        tmp_path / "data",
    )
    ids = (
        "--set",
        "split.method=ids",
        "--set",
        "split.val_ids=[757450, 1162345]",
        "--set",
        "split.test_ids=[2985767, 892667]",
    )
    out, _ = command(
        "prepare",
        "--config",
        "astronet",
        *flags,
        *ids,
        "--skip-missing",
        "--runner",
        "DirectRunner",
        "--json",
    )
    result = json.loads(out)
    on_disk = {int(path.name) for path in real.glob("kepler/*/*")}
    rows = [
        x
        for x in csv_rows(real / "tables/dr24_tce.csv")
        if int(x["kepid"]) in on_disk and x["av_training_set"] != "UNK"
    ]
    assert result["counters"]["stars_read"] == result["counters"]["stars_detrended"] == 11
    assert result["manifest"]["counts"]["filtered"] == {"unlabelled": 4630, "no_files": 15737 - len(rows)}

    shards = tf.data.TFRecordDataset([str(path) for path in (tmp_path / "data").glob("*-of-*")])
    written = {
        x["event_id"].bytes_list.value[0].decode(): x
        for x in (dict(tf.train.Example.FromString(r.numpy()).features.feature) for r in shards)
    }
    assert sorted(written) == sorted(f"{row['kepid']}_{row['tce_plnt_num']}" for row in rows)
    for row in rows:
        example = written[f"{row['kepid']}_{row['tce_plnt_num']}"]
        assert example["tce_duration"].float_list.value[0] == pytest.approx(float(row["tce_duration"]) / 24)
        assert example["kepid"].int64_list.value == [int(row["kepid"])]
        assert json.loads(example["ephemeris"].bytes_list.value[0])["period_days"] == float(row["tce_period"])
        if row["kepid"] != "2693092":
            expected = np.load(real / f"expected/{row['kepid']}.npz")[f"{row['tce_plnt_num']}_global"]
            np.testing.assert_allclose(example["global_view"].float_list.value, expected, atol=1e-3)
    trained = exobeam.train(
        data=tmp_path / "data",
        model_dir=tmp_path / "model",
        config=configured("training.num_steps=2", "training.batch_size=4", preset="astronet"),
    )
    assert exobeam.inspect(trained.export)["parameters"] == 9_940_193


TOIS = ["25155310_1", "413248763_1", "35516889_1", "440887364_1", "440887364_2"]


@pytest.mark.parametrize(
    ("table", "folder", "planets"),
    [
        ("toi_archive", "tess", TOIS),
        ("toi_exofop_2025", "tess", TOIS),
        ("toi_mit_release", "tess", TOIS),
        ("tess_tcestats_resaved", "tess", TOIS[:4]),
        ("tess_tcestats_s0001", "tess", TOIS[:1]),
        ("k2_tces_dattilo2019", "k2", ["201437844_1", "228813918_1", "246389858_1", "247589423_1"]),
        ("koi_cumulative", "kepler/0065", [f"6541920_{n}" for n in range(1, 7)]),
    ],
)
def test_known_planets_dip_at_the_centre(real, tmp_path, table, folder, planets):
    exobeam.prepare(
        events=real / f"tables/{table}.csv", data_dir=real / folder, output_dir=tmp_path, skip_missing=True
    )
    written = by_event(tmp_path)
    for planet in planets:
        smooth = np.convolve(written[planet]["local_view"], np.ones(15) / 15, "same")
        assert abs(smooth.argmin() - 100) <= 12, planet


def test_the_injected_sample(real, tmp_path):
    table = write_rows(
        tmp_path / "inj.csv",
        [{"kepid": 757076, "tce_plnt_num": 1, "tce_period": 9.0, "tce_time0bk": 910, "tce_duration": 5}],
    )
    prepare(real / "kepler_other", tmp_path / "out", "light_curves.injected_group=inj1", events=table)
    assert by_event(tmp_path / "out")["757076_1"]["label"] == b"INJ1"


def test_shards_do_not_depend_on_workers_retries_or_row_order(survey, reference, tmp_path):
    table = write_rows(tmp_path / "reversed.csv", csv_rows(survey / "events.csv")[::-1])
    prepare(survey, tmp_path / "out", events=table, workers=3, beam_args=["--direct_runner_bundle_repeat=1"])
    assert shard_bytes(tmp_path / "out") == shard_bytes(reference)
    assert len(shard_bytes(reference)) == 10


def test_its_config_repeats_a_run(reference, tmp_path):
    exobeam.prepare(config=reference / "config.json", output_dir=tmp_path)
    assert shard_bytes(tmp_path) == shard_bytes(reference)


def test_adding_rows_moves_nobody_and_no_star_is_on_two_sides(survey, reference, tmp_path):
    prepare(
        survey,
        tmp_path / "out",
        events=write_rows(tmp_path / "half.csv", csv_rows(survey / "events.csv")[::2]),
    )
    everyone = sides(reference)
    assert sides(tmp_path / "out").items() < everyone.items()
    assert len({(event.split("_")[0], split) for event, split in everyone.items()}) == 40


def test_exact_fractions_by_event(survey, tmp_path):
    table = write_rows(tmp_path / "forty.csv", csv_rows(survey / "events.csv")[:40])
    manifest = prepare(
        survey, tmp_path / "out", "split={method: event, train: 0.7, val: 0.2, test: 0.1}", events=table
    ).manifest
    assert [split.examples for split in manifest.splits.values()] == [28, 8, 4]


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
    flags = "--config", "astronet", "--events", own_survey / "events.csv", "--data-dir", own_survey
    _, errors = command("prepare", *flags, "--output-dir", tmp_path / "new", status=1)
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

    flags = "--config", used / "config.json", "--set", "output.shards.train=1", "--output-dir", used
    _, errors = command("prepare", *flags, status=1, preexec_fn=limit_files)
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
        ("search", signal.SIGKILL),
    ],
)
def test_a_stopped_run_resumes(survey, tmp_path, job, stop):
    inputs = {"events" if job == "prepare" else "stars": survey / "events.csv", "data_dir": survey}
    config = configured("search.min_period_days=5", "search.max_detections=1", "search.records=top_results")
    (tmp_path / "c.json").write_bytes(config.to_json())
    flags = [word for name, value in inputs.items() for word in (f"--{name.replace('_', '-')}", value)]
    # A shell starts background jobs with Ctrl-C ignored, and the tests may be one.
    heed_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process = start(
        job,
        *flags,
        "--config",
        tmp_path / "c.json",
        "--output-dir",
        tmp_path / "out",
        "--workers",
        1,
        **heed_ctrl_c,
    )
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


def test_combined_sets(survey, tmp_path):
    rows = csv_rows(survey / "events.csv")[:12]
    tois = [
        {
            "star_id": f"KIC {x['kepid']}",
            "period_days": 3,
            "epoch_bjd": 2454970.25,
            "duration_hours": 2,
            "label": "PC",
            "tce_depth": "n/k",
        }
        for x in rows[:1]
    ]
    sets = {
        "real": {},
        "inverted": {"settings": {"light_curves.invert_light_curves": True}},
        "injected": {"settings": {"injection": {"per_star": 2, "period_days": [1, 5]}}},
        "other": {
            "events": str(write_rows(tmp_path / "other.csv", tois)),
            "settings": {"labels.ignored": ["PC"]},
        },
    }
    config = exobeam.load_settings(
        "astronet",
        {"sets": sets, "events.include_unlabelled": True, "split": {"train": 0.5, "val": 0.5, "test": 0}},
    )
    manifest = exobeam.prepare(
        events=write_rows(tmp_path / "t.csv", rows),
        data_dir=survey,
        output_dir=tmp_path / "out",
        config=config,
    ).manifest
    stars = {row["kepid"] for row in rows}
    sizes = {name: len(examples_in(tmp_path / "out" / name)) for name in (*sets, "combined")}
    assert sizes == {
        "real": 12,
        "inverted": 12,
        "injected": 2 * len(stars),
        "other": 1,
        "combined": 25 + 2 * len(stars),
    }
    assert {
        name: sum(sum(x.values()) for x in splits.values()) for name, splits in manifest.sets.items()
    } == {x: sizes[x] for x in sets}
    train, val = (
        {x["star_id"][0] for x in examples_in(tmp_path / "out/combined", split)} for split in ("train", "val")
    )
    assert train and val and not train & val
    assert (
        "REAL:PC" in manifest.labels.positive
        and "OTHER:PC" in manifest.labels.ignored
        and "INV" in manifest.labels.negative
    )
    assert {x["tce_depth"].dtype for x in examples_in(tmp_path / "out/combined") if "tce_depth" in x} == {
        np.dtype(object)
    }
    assert [row["event_id"] for row in csv_rows(tmp_path / "out/injected/injections.csv")][:2] == [
        "20000001_101",
        "20000001_102",
    ]


def test_sequences_keep_full_time_precision(survey, tmp_path):
    (tmp_path / "stars.txt").write_text("20000001\nKIC 20000002\n")
    exobeam.sequences(
        stars=tmp_path / "stars.txt", data_dir=survey, output_dir=tmp_path / "out", config="astronet"
    )
    example = next(x for x in examples_in(tmp_path / "out") if x["kepler_id"] == 20000001)
    table = fits.getdata(next(survey.glob("*/*20000001/*")))
    valid = np.isfinite(table["PDCSAP_FLUX"])
    np.testing.assert_array_equal(
        np.frombuffer(example["time_float64"][0])[example["mask"] == 1], table["TIME"][valid]
    )
    np.testing.assert_array_equal(example["cadence_no"][example["mask"] == 1], table["CADENCENO"][valid])


def test_the_survey_is_seeded_and_valid_fits(survey, tmp_path):
    exobeam.simulate(output_dir=tmp_path, stars=2, config=configured("simulation.quarters=1"))
    for path in tmp_path.glob("*/*/*"):
        assert path.read_bytes() == (survey / path.relative_to(tmp_path)).read_bytes()
        with fits.open(path) as units:
            units.verify("exception")
            assert units[0].header["SIMDATA"]
    assert len(list(tmp_path.glob("*/*/*"))) == 2
