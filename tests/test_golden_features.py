"""Stored models read these values, so they never change. A better measurement gets a new name or a setting.

The ephemerides come from a table, so nothing here depends on the search.
"""

import numpy as np
import pytest
import yaml

import exobeam
from support.tools import ROOT, by_event, examples_in

V2 = ROOT / "tests/formats/v2"
CONFIGS = yaml.safe_load((V2 / "golden.yaml").read_text())


def assert_golden(name, examples):
    with np.load(V2 / "golden.npz") as stored:
        golden = {key.partition("/")[2]: stored[key] for key in stored if key.startswith(f"{name}/")}
    assert golden
    for feature, then in golden.items():
        now = [example[feature] for example in examples]
        # Another processor rounds differently, and the fits carry that into the fifth digit.
        np.testing.assert_allclose(now, then, rtol=1e-4, atol=1e-4, err_msg=feature)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.long) if x == "biweight" else x for x in CONFIGS]
)
def test_every_view_and_scalar_keeps_its_value(name, tmp_path):
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIGS[name]))
    exobeam.prepare(
        events=V2 / "events.csv", data_dir=V2 / "light_curves", output_dir=tmp_path / "out", config=config
    )
    examples = by_event(tmp_path / "out")
    assert_golden(name, [examples[event] for event in sorted(examples)])


@pytest.mark.slow
def test_a_whole_light_curve_keeps_its_values(tmp_path):
    (stars := tmp_path / "stars.txt").write_text("20000101\n")
    exobeam.sequences(stars=stars, data_dir=V2 / "light_curves", output_dir=tmp_path / "out")
    assert_golden("sequences", examples_in(tmp_path / "out"))
