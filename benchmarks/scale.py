"""Time and peak memory at one size and at ten times that, and at the size of AstroNet's training set."""

import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import common

from exobeam.transforms.records.tfrecord import read_records, write_shard

ASTRONET_STARS = 9865


def show(what: str, cost: common.Cost) -> None:
    print(f"  {what:<36}{cost.wall_seconds:7.1f} s {cost.peak_megabytes:7,.0f} MB", flush=True)


def main() -> None:
    data = common.data_folder()
    with tempfile.TemporaryDirectory() as scratch:
        stars, out = Path(scratch, "stars"), Path(scratch, "out")
        common_flags = ("--config", "astronet", "--data-dir", stars, "--output-dir", out)
        for command, flag in (("prepare", "--events"), ("sequences", "--stars")):
            for count in (200, 2000):
                show(
                    f"{command}, {count:,} stars",
                    common.exobeam(command, flag, common.copy_stars(data, stars, count), *common_flags),
                )
                shutil.rmtree(out)

        table = common.copy_stars(data, stars, ASTRONET_STARS)
        show(
            f"prepare, {ASTRONET_STARS:,} stars", common.exobeam("prepare", "--events", table, *common_flags)
        )
        shutil.rmtree(out)

        events = common.labelled_events(data)
        for count in (34_000, 340_000):
            # Two events a star. The first 200 stars are on disk.
            rows = [
                row
                | {
                    "kepid": str(common.FIRST_COPY_ID + (at // 2 if at < 400 else 10_000 + at // 2)),
                    "tce_plnt_num": str(at % 2 + 1),
                }
                for at, row in enumerate(islice(cycle(events), count))
            ]
            table = common.write_table(Path(scratch, "long.csv"), rows)
            show(
                f"prepare, a table of {count:,} rows",
                common.exobeam("prepare", "--events", table, "--skip-missing", *common_flags),
            )
            shutil.rmtree(out)

        source = data / "records/kepler_dr24_subset"
        records = [record for path in sorted(source.glob("train-*")) for record in read_records(str(path))]
        for count in (16_000, 160_000):
            for index in range(8):
                write_shard(str(out / f"train-{index:05d}-of-00008"), islice(cycle(records), count // 8))
            shutil.copyfile(source / "val-00000-of-00001", out / "val-00000-of-00001")
            flags = (
                "--config",
                "fast",
                "--set",
                "training.num_epochs=1",
                "--model-dir",
                Path(scratch, f"model{count}"),
            )
            show(f"train, one epoch of {count:,}", common.exobeam("train", "--data", out, *flags))


if __name__ == "__main__":
    main()
