"""`prepare` beside the published recipe, and our detrending beside wotan's and lightkurve's."""

import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from concurrent.futures import ThreadPoolExecutor

import baseline
import numpy as np

from exobeam.configs import load_settings
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Event
from exobeam.transforms.jobs import examples
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.process_star import process_star
from exobeam.transforms.lightcurves.file_index import FoundFile
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.star_ids import StarId

FEW, MANY, FOR_TWO_WORKERS = 11, 341, 700
ROUNDS = 5


def measure_star(star_id: int, paths: list[Path], rows: list[dict[str, str]]) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        import lightkurve
        import wotan

    star = StarId("kepler", star_id)
    settings = load_settings("astronet")
    seconds = {}
    timings = [
        Ephemeris(float(x["tce_period"]), float(x["tce_time0bk"]), float(x["tce_duration"]) / 24)
        for x in rows
    ]
    events = tuple(Event(star, number, timing) for number, timing in enumerate(timings, 1))
    task = StarTask(star, tuple(FoundFile(str(path)) for path in paths), events, ("train",) * len(events))
    read = examples.read_star(task, settings)
    processed = process_star(read, settings)
    ours = [decode_example(record.data) for record in examples.generate_examples(processed, settings).records]
    seconds["floor: reading the bytes"] = common.cpu_seconds(
        lambda: [len(path.read_bytes()) for path in paths], 5
    )
    seconds["ours: read"] = common.cpu_seconds(lambda: examples.read_star(task, settings), 5)
    seconds["ours: detrend"] = common.cpu_seconds(lambda: process_star(read, settings), 5)
    seconds["ours: views and records"] = common.cpu_seconds(
        lambda: examples.generate_examples(processed, settings), 5
    )

    segments, detrended = [], []
    views: list[list[baseline.Array]] = []
    seconds["baseline: read"] = common.cpu_seconds(lambda: segments.extend(baseline.read(paths)))
    seconds["baseline: detrend, once a star"] = common.cpu_seconds(
        lambda: detrended.append(baseline.detrend(segments))
    )
    time, flux, _ = detrended[0]
    seconds["baseline: views"] = common.cpu_seconds(
        lambda: views.extend(
            baseline.views(time, flux, x.period_days, x.epoch, x.duration_days) for x in timings
        )
    )
    apart = max(
        np.abs(mine[name] - view).max()
        for mine, theirs in zip(ours, views, strict=True)
        for name, view in zip(("global_view", "local_view"), theirs, strict=True)
    )
    print(f"  {star}: {len(rows)} events, views differ from the baseline's by {apart:.0e}", flush=True)

    level = np.concatenate([part / np.median(part) for _, part in segments])
    time = np.concatenate([part for part, _ in segments])
    seconds["wotan: biweight, one window"] = common.cpu_seconds(
        lambda: wotan.flatten(time, level, method="biweight", window_length=0.75), 2
    )
    curve = lightkurve.LightCurve(time=time, flux=level)
    seconds["lightkurve: flatten, one window"] = common.cpu_seconds(curve.flatten, 2)
    return seconds


def main() -> None:
    data, by_stage = common.data_folder(), defaultdict(list)
    events = common.labelled_events(data)
    for star, paths in common.real_stars(data).items():
        for name, seconds in measure_star(
            star, paths, [row for row in events if int(row["kepid"]) == star]
        ).items():
            by_stage[name].append(seconds)
    means = {name: float(np.mean(seconds)) for name, seconds in by_stage.items()}
    peer = sum(seconds for name, seconds in means.items() if name.startswith("baseline"))
    print("CPU time a star, by stage:")
    for name, seconds in means.items():
        print(f"  {name:<34}{1000 * seconds:9.1f} ms")

    with tempfile.TemporaryDirectory() as scratch:
        whole_command(data, Path(scratch), peer)


def whole_command(data: Path, folder: Path, peer_seconds: float) -> None:
    stars = folder / "stars"
    tables = {count: common.copy_stars(data, stars, count) for count in (1, FEW, MANY, FOR_TWO_WORKERS)}

    def prepare(count: int, workers: int = 1, preset: str = "astronet", out: str = "one") -> common.Cost:
        paths = "--events", tables[count], "--data-dir", stars, "--output-dir", folder / out
        return common.exobeam("prepare", "--config", preset, "--workers", workers, *paths)

    print(f"Each further star through the whole command ({MANY} stars less {FEW}):")
    print(f"  {'baseline':<10}{1000 * peer_seconds:6.0f} ms")
    for preset in ("astronet", "default"):
        few, many = (min(prepare(n, preset=preset).cpu_seconds for _ in range(2)) for n in (FEW, MANY))
        each = (many - few) / (MANY - FEW)
        print(f"  {preset:<10}{1000 * each:6.1f} ms: 1/{peer_seconds / each:.0f} of the baseline", flush=True)
    print(f"One star, start to exit: {min(prepare(1).wall_seconds for _ in range(3)):.2f} s")

    # Two separate runs share nothing, not even their start-up: they show what the machine can give.
    rounds = []
    for _ in range(ROUNDS):
        one = prepare(FOR_TWO_WORKERS).wall_seconds
        two = prepare(FOR_TWO_WORKERS, 2, out="two").wall_seconds
        with ThreadPoolExecutor(2) as pool:
            pair = pool.map(lambda out: prepare(FOR_TWO_WORKERS, out=out).wall_seconds, ("a", "b"))
            rounds.append((one, two, one / two, sum(one / seconds for seconds in pair)))
    print(f"{FOR_TWO_WORKERS} stars, the median and range of {ROUNDS} rounds:")
    names = ("one worker, s", "two workers, s", "speed-up", "two separate runs at once")
    for name, values in zip(names, np.transpose(rounds), strict=True):
        print(f"  {name:<28}{np.median(values):6.2f} ({values.min():.2f} to {values.max():.2f})")
    shards = [[x.read_bytes() for x in sorted(folder.glob(f"{out}/*-of-*"))] for out in ("one", "two")]
    print(f"  identical shards: {shards[0] == shards[1]}")


if __name__ == "__main__":
    main()
