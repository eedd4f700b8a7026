"""What the benchmarks share: the real stars, copies of them, and measuring a command."""

import csv
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ[_variable] = "1"

FIRST_COPY_ID = 30_000_000


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def data_folder() -> Path:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "")
    if not (folder / "kepler").is_dir():
        sys.exit(f"usage: {sys.argv[0]} DATA, a folder with kepler/ and tables/dr24_tce.csv")
    return folder.resolve()


def real_stars(data: Path) -> dict[int, list[Path]]:
    return {int(folder.name): sorted(folder.glob("*.fits")) for folder in sorted(data.glob("kepler/*/*"))}


def labelled_events(data: Path) -> list[dict[str, str]]:
    lines = (data / "tables/dr24_tce.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    return [row for row in rows if row["av_training_set"] != "UNK"]


def write_table(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def copy_stars(data: Path, folder: Path, count: int) -> Path:
    """The real stars, in turn, under `count` new ids, and a table of their labelled events.

    Copies are hard links to files whose headers name no star, so they take no disk, and are read
    from the page cache.
    """
    stars = real_stars(data)
    events = labelled_events(data)
    rows = []
    own_events = {star: [row for row in events if int(row["kepid"]) == star] for star in stars}
    (originals := folder / ".originals").mkdir(parents=True, exist_ok=True)
    for index in range(count):
        star = list(stars)[index % len(stars)]
        new = f"{FIRST_COPY_ID + index:09d}"
        (target := folder / new[:4] / new).mkdir(parents=True, exist_ok=True)
        for path in stars[star]:
            if not (original := originals / path.name).exists():
                original.write_bytes(
                    re.sub(rb"(KEPLERID|OBJECT  )=", b"COMMENT  ", path.read_bytes(), count=4)
                )
            if not (link := target / f"kplr{new}{path.name[13:]}").exists():
                link.hardlink_to(original)
        rows += [row | {"kepid": str(int(new))} for row in own_events[star]]
    return write_table(folder / f"events_{count}.csv", rows)


def exobeam(*arguments: object) -> Cost:
    """Run the command. Its memory is the sum of its processes' own peaks, which needs Linux."""
    began = time.perf_counter()
    helper_peaks: dict[str, int] = {}
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", "exobeam", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        ended = threading.Event()
        threading.Thread(target=_watch_children, args=(process.pid, helper_peaks, ended)).start()
        _, status, usage = os.wait4(process.pid, 0)
        ended.set()
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    megabytes = (usage.ru_maxrss + sum(helper_peaks.values())) / 2**10
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes)


def _watch_children(parent: int, peak_kilobytes: dict[str, int], ended: threading.Event) -> None:
    while not ended.wait(0.25):
        with suppress(OSError):  # A process may end at any moment.
            for listing in Path(f"/proc/{parent}/task").glob("*/children"):
                for child in listing.read_text().split():
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text()):
                        peak_kilobytes[child] = int(peak[1])


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of several runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)
