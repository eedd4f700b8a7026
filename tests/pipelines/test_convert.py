"""Converting a dataset keeps every example, with its values."""

import numpy as np
import pytest
from pyarrow import parquet

import exobeam
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.transforms.records import recordio
from support.tools import ROOT, by_event, configured, csv_rows, examples_in, shard_bytes


def test_sample_and_reshard(dataset, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        exobeam.convert(
            data=dataset,
            output_dir=tmp_path / name,
            sample=0.5,
            seed=seed,
            config=configured("output.shards.train=3"),
        )
    assert shard_bytes(tmp_path / "a") == shard_bytes(tmp_path / "b") != shard_bytes(tmp_path / "c")
    converted = open_shard_set(tmp_path / "a")
    assert (
        len(converted.paths["train"]) == 3 and converted.checksum(["train"]) and converted.manifest.simulated
    )
    for split, about in converted.manifest.splits.items():
        kept = by_event(tmp_path / "a", split).keys()
        whole = by_event(dataset, split).keys()
        assert kept < whole and about.examples == len(kept) == round(len(whole) / 2)


def test_arrays_for_other_frameworks(dataset, tmp_path):
    for name in ("npz", "parquet"):
        exobeam.convert(data=dataset, output_dir=tmp_path, to=name)
    arrays = np.load(tmp_path / "val.npz")
    table = parquet.read_table(tmp_path / "val.parquet")
    original = by_event(dataset, "val")
    np.testing.assert_array_equal(
        arrays["local_view"], [original[event]["local_view"] for event in arrays["event_id"]]
    )
    np.testing.assert_array_equal(arrays["local_view"], table["local_view"].to_pylist())
    np.testing.assert_array_equal(arrays["target"], arrays["label"] == "PC")
    assert arrays["single_transit_views"].shape == (len(original), 4, 31)
    with pytest.raises(InputError, match="--overwrite"):
        exobeam.convert(data=dataset, output_dir=tmp_path, to="npz")


def test_to_recordio_and_back(dataset, tmp_path):
    exobeam.convert(data=dataset, output_dir=tmp_path / "rec", to="recordio")
    assert {
        x.features["values"].values.size
        for x in recordio.parse_reply((tmp_path / "rec/val.rec").read_bytes())
    } == {2202}
    exobeam.convert(data=tmp_path / "rec", output_dir=tmp_path / "back")
    back = by_event(tmp_path / "back", "val")
    for event, example in by_event(dataset, "val").items():
        np.testing.assert_array_equal(back[event]["local_view"], example["local_view"])
        assert (back[event]["label"] == b"1") == (example["label"] == b"PC")


def test_other_peoples_records_with_a_feature_of_two_types(real, tmp_path):
    exobeam.convert(data=real / "records/tess_triage", output_dir=tmp_path, to="parquet", sample=0.1)
    assert str(parquet.read_table(tmp_path / "train.parquet")["toi_id"].type) == "string"


def test_inspect(survey, dataset, real):
    assert exobeam.inspect(survey / "events.csv")["kind"] == "Kepler TCE"
    assert exobeam.inspect(dataset)["features"]["global_view"] == "float[2001]"
    assert exobeam.inspect(next(real.glob("k2/*c102*")))["segment"] == 10
    assert exobeam.inspect(real / "records/kepler_dr24_subset")["splits"]["val"]["examples"] == 226


def test_load_dataset_gives_the_records_with_exact_ephemerides(survey, dataset):
    data, records = exobeam.load_dataset(dataset, "val"), examples_in(dataset, "val")
    np.testing.assert_array_equal(data.views["global_view"], [x["global_view"] for x in records])
    assert data.views["single_transit_views"].shape[:2] == (len(records), 4) and data.simulated
    rows = {f"{x['kepid']}_{x['tce_plnt_num']}": x for x in csv_rows(survey / "events.csv")}
    for row in data.table:
        given = rows[row["event_id"]]
        assert (row["period_days"], row["split"]) == (float(given["tce_period"]), "val")
        assert row["epoch_bjd"] == pytest.approx(float(given["tce_time0bk"]) + 2454833, abs=1e-8)
        assert row["target"] == (given["av_training_set"] == "PC")


def test_load_dataset_reads_other_peoples_shards_and_empty_splits(real):
    theirs = exobeam.load_dataset(real / "records/kepler_dr24_subset", "val")
    assert theirs.views["global_view"].shape == (len(theirs), 2001)
    assert set(theirs.table["target"]) == {0, 1}
    empty = exobeam.load_dataset(ROOT / "tests/formats/v1/dataset", "test")
    assert empty.views["local_view"].shape == (len(empty), 21)
