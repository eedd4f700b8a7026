"""The preset `star-classes` on the survey's `field` stars.

On the open part it cross-validates. For the sealed part it trains on the open one, and prints totals only.
"""

import sys
import tempfile
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from survey_tables import unpack

import exobeam


def make_dataset(data: Path, part: str, folder: Path, split: str) -> Path:
    rows = [row for row in unpack(data, part, folder / part) if row["set"] == "field"]
    table = common.write_table(
        folder / f"{part}.csv", [{"star_id": x["star_id"], "label": x["kind"]} for x in rows]
    )
    config = exobeam.load_settings("star-classes", [f"split={split}"])
    dataset = folder / f"{part}-dataset"
    exobeam.sequences(stars=table, data_dir=folder / part / "field", output_dir=dataset, config=config)
    return dataset


def main() -> None:
    data, part = common.data_folder(), sys.argv[2] if len(sys.argv) > 2 else "open"
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch), Path(scratch, "model")
        if part == "open":
            dataset = make_dataset(data, "open", folder, "{train: 1, val: 0, test: 0}")
            result = exobeam.cross_validate(data=dataset, model_dir=model).pooled
        else:
            dataset = make_dataset(data, "open", folder, "{train: 0.95, val: 0.05, test: 0}")
            cost = common.exobeam("train", "--data", dataset, "--model-dir", model)
            print(f"Training took {cost.cpu_seconds:.0f} s of CPU time.")
            sealed = make_dataset(data, part, folder, "{train: 0, val: 0, test: 1}")
            result = exobeam.evaluate(model_dir=model, data=sealed, save=False)
    for name in ("balanced_accuracy", "accuracy"):
        low, high = result.intervals[name]
        print(f"{name} on {result.stars} stars: {result.metrics[name]:.3f} ({low:.3f} to {high:.3f})")
    for label, recall in result.recall_by_label.items():
        print(f"  {label}: {recall:.3f} of {sum(result.confusion[label].values())}")


if __name__ == "__main__":
    main()
