"""Settings load from presets, files and flags, and a mistake is named with its key."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exobeam.configs import Settings, load_settings, preset_names
from exobeam.configs.parsing import parse
from exobeam.errors import SettingsError
from support.tools import configured


@pytest.mark.parametrize("preset", preset_names())
def test_a_saved_config_repeats_its_preset(preset, tmp_path):
    (tmp_path / "config.json").write_bytes(load_settings(preset).to_json())
    assert load_settings(tmp_path / "config.json") == load_settings(preset)


def test_all_errors_come_at_once_with_their_keys():
    with pytest.raises(SettingsError) as raised:
        configured("split.train=2", "training.num_step=5", "gap_width=1", "evaluation.throttle_secs=soon")
    message = str(raised.value)
    assert "4 errors" in message
    assert "split.train: should be less than or equal to 1" in message
    assert "Did you mean training.num_steps?" in message
    assert "Did you mean processing.gap_width?" in message
    assert "evaluation.throttle_secs: expected a duration" in message


def test_values_are_made_canonical():
    settings = configured(
        "evaluation.throttle_secs=1h30m",
        "training.keep_checkpoint_every_n_hours=90m",
        "processing.gap_width=18h",
        "paths.events=~/a/../t.csv",
        "split.method=IDS",
        "split.val_ids=[000757450, 757450_1]",
    )
    assert settings.evaluation.throttle_secs == 5400
    assert settings.training.keep_checkpoint_every_n_hours == 1.5
    assert settings.processing.gap_width == 0.75
    assert settings.paths.events == str(Path.home() / "t.csv")
    assert settings.split.val_ids == ("757450", "757450_1")


def test_one_alternative_clears_the_presets_other():
    assert configured("training.num_steps=5", preset="astronet").training.num_epochs is None
    assert configured("training.save_checkpoints_steps=5").training.save_checkpoints_secs is None
    with pytest.raises(SettingsError, match="not both"):
        configured("training.num_steps=5", "training.num_epochs=2")


@pytest.mark.parametrize(
    "name", ["toi_id", "av_pp_pc", "koi_score", "kepid", "tce_period/tce_nkoi", "injected_depth"]
)
def test_inputs_that_give_the_answer_away_are_refused(name):
    with pytest.raises(SettingsError, match="gives the answer away"):
        configured(f"model.scalars=[{name}]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows(encoding, tmp_path):
    text = (
        "# r\xe9glages\r\nextends: astronet\r\ntraining:\r\n\tbatch_size: 8\r\n\toptimizer: "
        "{learning_rate: 1e-3}\r\n"
    )
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    expected = configured(
        "training.batch_size=8", "training.optimizer.learning_rate=0.001", preset="astronet"
    )
    assert load_settings(tmp_path / "c.yaml") == expected


def test_a_files_views_replace_the_presets(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"model": {"views": {"local_view": {}}}}))
    assert list(load_settings(tmp_path / "c.json").model.columns) == ["local_view"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "given twice"),
        ("[" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(12)),
            "more than",
        ),
        ("a: [1\nb: 2", "line 2"),
        ("extends: c.yaml", "extends itself"),
        ("sets: {a: {settings: {split.seed: 1}}}", "cannot differ between sets"),
        ("exporters: {latest: {exports_to_keep: 0}}", "exporters.latest.exports_to_keep"),
        ("exporters: {final: {assets_extra: {../x: y}}}", "inside assets.extra"),
    ],
    ids=range(9),
)
def test_bad_configs_are_refused(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_settings(tmp_path / "c.yaml")


def test_an_unknown_preset_suggests_the_nearest():
    with pytest.raises(SettingsError, match="Did you mean astronet"):
        load_settings("astro-net")


@given(st.text("ab1:-[]{},&*!\n \"'#", max_size=40))
def test_parsing_gives_a_value_or_a_settings_error(text):
    try:
        value = parse(text, "text")
    except SettingsError as error:
        assert str(error).startswith("text")
    else:
        assert value is None or isinstance(value, str | int | float | list | dict)


def test_a_model_does_not_inherit_inversion_or_scrambling():
    altered = configured("light_curves.invert_light_curves=true", "light_curves.scramble_type=scr1")
    assert altered.preprocessing() == Settings().preprocessing()
