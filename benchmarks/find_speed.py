"""`exobeam find` from start to exit, by stage, beside release 2: find_speed.py DATA RELEASE_2."""

import os
import sys
import tempfile
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from survey_tables import print_table, read_rows

ROUNDS, PLANETS = 3, 12
# Each stage is what a run takes beyond the one before it.
STAGES = {
    "start, search and vetting": ("--set", "vetting.score=false", "--set", "report.sheets=0"),
    "scores": ("--set", "report.sheets=0"),
    "sheets": (),
}


def cpu_seconds(package: str, *arguments: object) -> float:
    """Runs `find` from the package in this folder, or else from the installed one."""
    os.environ["PYTHONPATH"] = package
    with tempfile.TemporaryDirectory() as scratch:
        return common.exobeam("find", *arguments, "--output-dir", scratch, "--workers", 1).cpu_seconds


def main() -> None:
    folder, packages = common.data_folder() / "tess_sector1", ("", str(Path(sys.argv[2]).resolve()))
    with tempfile.TemporaryDirectory() as scratch:
        common.exobeam("find", "--data-dir", folder, "--output-dir", scratch)
        rows = read_rows(Path(scratch, "candidates.csv"))
        ids = [row["star_id"] for row in rows]
        stars = [
            x["star_id"] for x in rows if x["verdict"] == "planet_candidate" and ids.count(x["star_id"]) == 1
        ]
        for count in (1, PLANETS):
            (listed := Path(scratch, "stars.txt")).write_text("\n".join(stars[:count]))
            inputs = ("--data-dir", folder, "--stars", listed)
            # The two take turns, and the least time counts, so neither pays for compiling its kernels.
            rounds = [
                {
                    (x, stage): cpu_seconds(x, *inputs, *flags)
                    for stage, flags in STAGES.items()
                    for x in packages
                }
                for _ in range(ROUNDS)
            ]
            totals = [
                [0.0, *(min(times[x, stage] for times in rounds) for stage in STAGES)] for x in packages
            ]
            spans = {**{stage: (i, i + 1) for i, stage in enumerate(STAGES)}, "all": (0, len(STAGES))}
            table = []
            for stage, (first, last) in spans.items():
                ours, theirs = (x[last] - x[first] for x in totals)
                table.append([stage, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"])
            print_table((f"CPU time, stars with a planet: {count}", "now", "release 2", "ratio"), table)


if __name__ == "__main__":
    main()
