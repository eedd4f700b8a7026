"""Records that other tools wrote are trained on and evaluated as they are."""

import pytest
import tensorflow as tf

import exobeam
from exobeam.errors import DatasetError, InputError, SettingsError
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.records.tfrecord import read_records
from support.shards import make_examples, serialize, tiny, write_shards
from support.tools import code_blocks, command, csv_rows, upload

VIEW, RATIO = "local view (81) é", "Rp/Rs"
ODD_NAMES = (f"model.views={{local_view: null, '{VIEW}': {{}}}}", f"model.scalars=['{RATIO}']")


def write(path, examples, star="Host Star"):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = {"local_view": VIEW, "size": RATIO, "kepid": star}
    with tf.io.TFRecordWriter(str(path)) as writer:
        for example in examples:
            writer.write(serialize({names.get(name, name): value for name, value in example.items()}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Val has 12 records of train's stars, and two bad ones."""
    folder, val = tmp_path_factory.mktemp("foreign"), make_examples(40, 1, first_star=54)
    val[20]["local_view"], val[30]["local_view"] = [], [1.0, 2.0]
    write(folder / "learn/a/part.bin", make_examples(120, 0))
    write(folder / "held out", val)
    globs = {"train_files": folder / "learn/**", "eval_files": folder / "held*"}
    with pytest.raises(DatasetError, match=r"held out, record 21, .* --skip-bad-records"):
        exobeam.train(**globs, model_dir=folder / "m", config=tiny(*ODD_NAMES))
    config = tiny(*ODD_NAMES, "records.star_feature=Host Star")
    assert (
        exobeam.train(**globs, model_dir=folder / "m", config=config, skip_bad_records=True).metrics["auc"]
        > 0.9
    )
    return folder


def test_bad_records_are_counted_leaks_are_found_and_each_score_names_its_record(folder):
    result = exobeam.evaluate(model_dir=folder / "m", files=folder / "held out")
    assert (result.examples, result.skipped_records, result.examples_on_training_stars) == (38, 2, 12)
    stored = list(map(decode_example, read_records(str(folder / "held out"))))
    for row in csv_rows(result.scores_file):
        name, place = row["record"].split(":")
        example = stored[int(place)]
        assert name == "held out" and example[VIEW].size == 31
        assert (row["star_id"], row["label"]) == (
            str(example["Host Star"][0]),
            example["av_training_set"][0].decode(),
        )


@pytest.mark.parametrize(("star", "leaks"), [("TIC ID", 4), ("KepID", 4), ("number", None)])
def test_leakage_is_checked_or_said_to_be_unchecked(folder, bucket, tmp_path, star, leaks):
    write(tmp_path / "x/a.tfRecords", make_examples(8, 2, first_star=58), star)
    upload(tmp_path, bucket)
    result = exobeam.evaluate(model_dir=folder / "m", files=f"{bucket}/*/*.tfRecords", save=False)
    assert result.examples_on_training_stars == leaks
    assert ("Could not check" in result.warnings[0]) == (leaks is None)
    assert "so they are too narrow" in result.warnings[-1]


def test_inspect_knows_records_by_their_content(folder):
    assert exobeam.inspect(folder / "held out")["splits"]["held out"]["examples"] == 40
    assert VIEW in exobeam.inspect(folder / "learn")["features"]


def test_globs_that_cannot_be_meant(folder, tmp_path):
    for globs, message in (
        ({"train_files": folder / "nothing*", "eval_files": folder / "held*"}, "no file matches"),
        ({"train_files": folder / "held*", "eval_files": folder / "held*"}, "among both"),
        ({"train_files": folder / "held*"}, "--train-files and --eval-files"),
    ):
        with pytest.raises(InputError, match=message):
            exobeam.train(**globs, model_dir=tmp_path)


@pytest.mark.long
def test_nigrahas_records_train_with_the_manuals_config_and_their_leak_is_reported(real, tmp_path):
    (config := tmp_path / "theirs.yaml").write_text(code_blocks("docs/how-to/train-a-model.md", "yaml")[0])
    records, model = real / "records/nigraha", ("--model-dir", tmp_path / "m")
    _, warned = command(
        *("train", *model, "--config", config, "--set", "training.num_epochs=4", "--skip-bad-records"),
        *("--train-files", records / "train/*/*", "--eval-files", records / "validate/*"),
    )
    assert "155 of the 632 val examples share a star with train" in warned and "Warning" not in warned
    result = exobeam.evaluate(
        model_dir=tmp_path / "m",
        files=records / "validate/*",
        config=exobeam.load_settings(config, ["evaluation.bootstrap_samples=0"]),
        skip_bad_records=True,
    )
    assert result.metrics["auc"] > 0.8 and result.skipped_records == 8
    assert {part.column for part in result.slices} == {"snr", "Period", "TMag"}


def test_the_files_of_a_training_are_not_taken_for_a_test(folder):
    splits = [
        exobeam.evaluate(model_dir=folder / "m", files=folder / glob, save=False).split
        for glob in ("learn/a/*", "held out")
    ]
    assert splits == ["train", "val"]


def test_a_sum_of_scalars_is_not_taken_for_their_ratio(tmp_path):
    with pytest.raises(SettingsError, match="a ratio a/b of scalars"):
        exobeam.train(
            data=write_shards(tmp_path), model_dir=tmp_path / "m", config=tiny("model.scalars=[size+radius]")
        )
