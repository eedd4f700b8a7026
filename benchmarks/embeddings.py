"""Do a WaveNet's embeddings help to tell SIMULATED planets from binaries, in the survey's open stars?"""

import tempfile
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from survey_tables import unpack

import exobeam
from exobeam.pipelines.report.comparison import comparison_section
from exobeam.pipelines.report.saved_scores import evaluate_now

COLUMN = "{filters: [8, 16, 16], output_units: 16}"
EMBEDDINGS = f"model.views={{global_embedding_view: {COLUMN}, local_embedding_view: {COLUMN}}}"
MODELS = {
    "flux": [],
    "flux, another seed": ["training.seed=1"],
    "flux and embeddings": [EMBEDDINGS],
    "embeddings": [EMBEDDINGS, "model.views={global_view: null, local_view: null}"],
}
# A star's split follows from its id, so the WaveNet never learns from the stars that are measured on.
SPLIT = "split={train: 0.6, val: 0.1, test: 0.3}"
INJECTION = "injection={per_star: 3, period_days: [0.5, 13], depth_ppm: [300, 10000]}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        answers = unpack(common.data_folder(), "open", folder)
        single = [
            x["star_id"] for x in answers if x["set"] == "field" and x["kind"] != "binary" and not x["toi"]
        ]
        (stars := folder / "stars.txt").write_text("\n".join(single))
        config = exobeam.load_settings("wavenet", [SPLIT])
        exobeam.sequences(stars=stars, data_dir=folder / "field", output_dir=folder / "stars", config=config)
        exobeam.train(data=folder / "stars", model_dir=folder / "wavenet", config=config)
        config = exobeam.load_settings(
            "fast", [SPLIT, INJECTION, f"views.embedding.model_dir={folder}/wavenet"]
        )
        exobeam.prepare(events=stars, data_dir=folder / "field", output_dir=folder / "events", config=config)
        for name, changes in MODELS.items():
            changed = exobeam.load_settings(config, changes)
            exobeam.train(data=folder / "events", model_dir=folder / name, config=changed)
        first, *others = (str(folder / name) for name in MODELS)
        compared = comparison_section(evaluate_now(first, "test", data=folder / "events"), others)
    print(f"SIMULATED: {compared['examples']} examples on {compared['stars']} stars, held out.")
    for model in compared["models"]:
        difference = "{:+.3f} ({:+.3f} to {:+.3f})".format(*model["differences"]["auc"])
        print(f"  {model['name']:<24}AUC {model['metrics']['auc']:.3f}, {difference}")


if __name__ == "__main__":
    main()
