"""Do the diagnostic views tell simulated planets from simulated binaries better than the two views?"""

import tempfile
from pathlib import Path
from typing import Any

import common

import exobeam

# Split by star: the held-out stars are one quiet star, one active and one crowded with planets.
VAL, TEST = [892667], [2985767, 757450, 6850504]
TRAIN = [1162345, 2019477, 6541920, 11442793]
TWO_VIEWS = {
    "model.views": {
        "local_view+local_view_scatter": None,
        "odd_view+even_view+secondary_view+half_period_view+centroid_view": None,
        "local_view": {"filters": [16, 32, 32], "output_units": 32},
    },
    "model.scalars": [],
}
MODELS: dict[str, dict[str, Any]] = {
    "the two views": TWO_VIEWS,
    "with the diagnostic views": {"model.scalars": []},
    "and their scalars (default)": {},
}


def main() -> None:
    data = common.data_folder()
    injecting = {
        "injection.per_star": 200,
        "split": {"method": "ids", "train_ids": TRAIN, "val_ids": VAL, "test_ids": TEST},
        "training.num_epochs": 20,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = exobeam.load_settings(None, injecting)
        exobeam.prepare(
            events=data / "tables/dr24_tce.csv",
            data_dir=data / "kepler",
            output_dir=folder / "data",
            config=settings,
            skip_missing=True,
        )
        print("SIMULATED planets against binaries, on stars that were not trained on:")
        for index, (name, changes) in enumerate(MODELS.items()):
            model = folder / f"model{index}"
            exobeam.train(
                data=folder / "data", model_dir=model, config=exobeam.load_settings(settings, changes)
            )
            result = exobeam.evaluate(model_dir=model, data=folder / "data")
            low, high = result.intervals["auc"]
            print(
                f"  {name:<30} AUC {result.metrics['auc']:.3f} ({low:.3f} to {high:.3f}), "
                f"{result.examples} examples",
                flush=True,
            )


if __name__ == "__main__":
    main()
