"""`prepare` and `sequences` write the expected examples, in the right splits and the same bytes."""

import json

import numpy as np
import pytest
from astropy.io import fits

import exobeam
from support.preparing import prepare, sides
from support.tools import (
    by_event,
    command,
    configured,
    csv_rows,
    examples_in,
    flags,
    shard_bytes,
    write_rows,
)


@pytest.mark.long
def test_the_real_stars_through_the_command(real, tmp_path):
    import tensorflow as tf

    inputs = flags(
        events=real / "tables/dr24_tce.csv", data_dir=real / "kepler", output_dir=tmp_path / "data"
    )
    split = "split={method: ids, val_ids: [757450, 1162345], test_ids: [2985767, 892667]}"
    options = flags(config="astronet", set=[split], runner="DirectRunner")
    out, _ = command("prepare", *inputs, *options, "--skip-missing", "--json")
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
    assert manifest.counts.stars == len(stars)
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
