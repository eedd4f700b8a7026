"""Fine-tuning against training from nothing, by the number of labels.

It needs the folds that `make model` leaves.
"""

import sys
import tempfile
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import exobeam
from exobeam.configs.manifest import shard_name
from exobeam.configs.model_layout import TRAIN_STARS
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.records.tfrecord import frame, read_records

START = Path("build/model/folds/fold-0")
LABELS = (30, 100, 300)
# The first is what the model was trained for. The second is another question about the same events.
TASKS = {
    "planets against the rest": [],
    "astrophysical signals against noise": ["labels={positive: [PC, AFP], negative: [NTP]}"],
}


def unseen_records(data: Path) -> list[list[bytes]]:
    """The Kepler records of stars that the starting model never saw, by star."""
    seen, by_star = set((START / TRAIN_STARS).read_text().split()), dict[str, list[bytes]]()
    for path in sorted(data.glob("records/kepler_dr24_subset/*")):
        for record in read_records(str(path)):
            by_star.setdefault(str(decode_example(record)["kepid"][0]), []).append(record)
    return [records for star, records in by_star.items() if star not in seen]


def write_split(folder: Path, split: str, stars: list[list[bytes]]) -> None:
    (folder / shard_name(split, 0, 1)).write_bytes(b"".join(frame(x) for records in stars for x in records))


def main() -> None:
    if not START.is_dir():
        sys.exit("run `make model` first")
    stars = unseen_records(common.data_folder())
    for task, labels in TASKS.items():
        for count in LABELS:
            with tempfile.TemporaryDirectory() as scratch:
                write_split(data := Path(scratch), "train", stars[:count])
                write_split(data, "val", stars[max(LABELS) :])
                # From nothing, the design is the same, less the vetting scalars that these records lack.
                usual = [*labels, "training={num_steps: 120, batch_size: 32}"]
                scalars = "model.scalars=[period_days, duration_days, duration_days/period_days]"
                found = [
                    exobeam.train(
                        data=data, model_dir=data / name, config=exobeam.load_settings("built-in", own)
                    )
                    for name, own in (
                        ("tuned", [*usual, f"training.start_from={START}"]),
                        ("new", [*usual, scalars]),
                    )
                ]
            cells = (f"AUC {x.metrics['auc']:.3f}, loss {x.metrics['loss']:.2f}" for x in found)
            print(f"{task}, {count} stars: fine-tuned | from nothing:", " | ".join(cells), flush=True)
    print(f"Measured on {sum(map(len, stars[max(LABELS) :]))} events of other stars.")


if __name__ == "__main__":
    main()
