"""A WaveNet's embeddings, and a plug-in's channels, are views from `prepare` through to `predict`."""

import shutil

import numpy as np
import pytest

import exobeam
from exobeam.errors import InputError
from support.tools import by_event, configured, csv_rows, write_rows

PLUG_IN = """
import numpy as np

def ramps(event, bins):
    return np.outer(np.arange(bins), [1, -event.ephemeris.period_days])
"""


@pytest.mark.long
def test_from_sequences_through_embeddings_to_predict_from_files(survey, tmp_path):
    events = write_rows(tmp_path / "events.csv", csv_rows(survey / "events.csv")[:24])
    split = "split={train: 0.6, val: 0.4, test: 0}"
    exobeam.sequences(stars=events, data_dir=survey, output_dir=tmp_path / "stars", config=configured(split))

    def train_wavenet(steps):
        small = "model.wavenet={dilations: [1, 2], channels: 4, window: 128}", f"training.num_steps={steps}"
        config = configured(*small, preset="wavenet")
        exobeam.train(data=tmp_path / "stars", model_dir=tmp_path / "wavenet", config=config, overwrite=True)

    (tmp_path / "channels.py").write_text(PLUG_IN)
    config = configured(
        *(split, f"paths.code_dir={tmp_path}", "output.keep_star_results=true", "training.num_steps=20"),
        f"views.embedding={{model_dir: '{tmp_path}/wavenet', channels: 4}}",
        "views.custom.ramps={function: 'channels:ramps', bins: 9, channels: 2}",
        "model={architecture: dense, views: {global_view: null, local_view: null}}",
        "model.views={local_embedding_view: {}, ramps: {}}",
        preset="fast",
    )
    inputs = {"events": events, "data_dir": survey}
    train_wavenet(10)
    first = exobeam.prepare(**inputs, output_dir=tmp_path / "data", config=config).manifest
    assert first.features["local_embedding_view"].shape == (4, 61) and first.features["ramps"].shape == (2, 9)
    examples = by_event(tmp_path / "data")
    assert all(list(x["ramps"][:9]) == list(range(9)) for x in examples.values())
    # The transit stands out of the embeddings as it does out of the flux.
    strongest = max(examples.values(), key=lambda x: x["transit_snr"][0])
    view = np.abs(strongest["local_embedding_view"].reshape(4, 61)).max(axis=0)
    assert view[22:39].max() > 3 * view[:10].max()

    exobeam.train(data=tmp_path / "data", model_dir=tmp_path / "model")
    stored = exobeam.predict(model_dir=tmp_path / "model", data=tmp_path / "data", output=tmp_path / "a.csv")
    train_wavenet(20)
    again = exobeam.prepare(**inputs, output_dir=tmp_path / "data", config=config)
    assert not again.counters.get("stars_reused") and again.manifest.plug_ins != first.plug_ins
    with pytest.raises(InputError, match="embedding than the model"):
        exobeam.predict(model_dir=tmp_path / "model", data=tmp_path / "data", output=tmp_path / "c.csv")

    # The model has its own copy of the first WaveNet.
    shutil.rmtree(tmp_path / "wavenet")
    from_files = exobeam.predict(model_dir=tmp_path / "model", **inputs, output=tmp_path / "b.csv")
    then, now = ({x["event_id"]: float(x["score"]) for x in csv_rows(y.output)} for y in (stored, from_files))
    assert now == pytest.approx(then, abs=1e-5) and len(set(now.values())) > 10
