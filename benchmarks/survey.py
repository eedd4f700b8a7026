"""`exobeam find` on one part of the survey, against its answers. On the hosts, beside wotan with TLS.

It prints totals only, and keeps nothing of the sealed part.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from search_speed import read_curves, timed, wotan_and_tls
from survey_tables import (
    Found,
    Planet,
    Row,
    at_period,
    has_candidate,
    print_planets,
    print_table,
    read_rows,
    share,
    unpack,
)

FoundByStar = dict[str, list[Found]]

# Nights a day apart leave many aliases, so a period from the ground must match more closely.
GROUND_TOLERANCE = 0.002


def find(data: Path, folder: Path, name: str, out: Path) -> tuple[FoundByStar, tuple[str, ...]]:
    """Runs the command on one set, and returns each star's events and a row on its cost."""
    flags: dict[str, list[object]] = {
        "hosts": ["--stellar", data / "tables/toi_archive.csv"],
        "ground": ["--set", "search.min_period_days=0.9", "--set", "search.max_period_days=7"],
    }
    cost = common.exobeam(
        "find",
        "--data-dir",
        folder / name,
        "--output-dir",
        out,
        "--set",
        "report.sheets=0",
        *flags.get(name, ()),
    )
    signals = defaultdict(list)
    for row in read_rows(out / "candidates.csv"):
        periods = map(float, (row["period_days"], *row["other_periods_days"].split()))
        signals[row["star_id"]].append(Found(tuple(periods), row["verdict"]))
    results = Counter(row["result"] for row in read_rows(out / "stars.csv"))
    counts = results.total(), results["failed"], sum(map(len, signals.values()))
    return signals, (f"`{name}`", *map(str, counts), f"{cost.cpu_seconds:.0f} s")


def host_planets(answers: list[Row], signals: FoundByStar) -> list[Planet]:
    hosts = [row for row in answers if row["set"] == "hosts"]
    on_star = Counter(row["star_id"] for row in hosts)
    return [
        Planet(
            "a host",
            float(row["snr"]),
            int(row["transits"]),
            on_star[row["star_id"]],
            at_period(float(row["period_days"]), signals.get(row["star_id"], ())),
        )
        for row in hosts
        if row["period_days"] and row["snr"]
    ]


def print_other_stars(answers: list[Row], found: dict[str, FoundByStar]) -> None:
    """Prints how often stars without a known planet give an event, and a planet candidate."""
    by_kind = defaultdict(list)
    for row in answers:
        if row["set"] in ("field", "random") and not row["toi"]:
            signals = found[row["set"]].get(row["star_id"], [])
            by_kind[row["kind"]].append(signals)
            by_kind["binary, with an event" if row["kind"] == "binary" else "all but binaries"].append(
                signals
            )
    by_kind["binary, with an event"] = list(filter(None, by_kind["binary, with an event"]))
    rows = (
        (kind, share(map(bool, stars)), share(map(has_candidate, stars)))
        for kind, stars in sorted(by_kind.items())
    )
    print_table(("stars of `field` and `random`", "with an event", "with a `planet_candidate`"), rows)


def print_ground(answers: list[Row], signals: FoundByStar) -> None:
    events = [
        at_period(float(row["period_days"]), signals.get(row["star_id"], ()), GROUND_TOLERANCE)
        for row in answers
        if row["set"] == "ground"
    ]
    row = ("hot Jupiters", share(map(bool, events)), share(map(has_candidate, events)))
    print_table(("`ground`", "found", "`planet_candidate`"), [row])


def print_peer(folder: Path, answers: list[Row]) -> None:
    curves = read_curves(folder / "hosts")
    with ProcessPoolExecutor(initializer=wotan_and_tls, initargs=(curves[0],)) as pool:
        periods, seconds = zip(*pool.map(partial(timed, wotan_and_tls), curves), strict=True)
    signals = {
        str(curve.star.id): [Found(tuple(found), "")] for curve, found in zip(curves, periods, strict=True)
    }
    found = share(bool(planet.events) for planet in host_planets(answers, signals) if planet.is_findable)
    row = ("wotan with transitleastsquares", found, f"{sum(seconds):.0f} s")
    print_table(("the peer on `hosts`", "findable planets found", "CPU time of the search alone"), [row])


def main() -> None:
    data, part = common.data_folder(), sys.argv[2] if len(sys.argv) > 2 else "open"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "stars")
        answers = unpack(data, part, folder)
        # The open part's tables are kept, to be looked into.
        outputs = Path("build/survey") if part == "open" else Path(scratch)
        found, costs = {}, []
        for name in dict.fromkeys(row["set"] for row in answers):
            found[name], cost = find(data, folder, name, outputs / name)
            costs.append(cost)
        print(f"The survey's {part} part. Intervals are 95%.")
        print_planets("planets of `hosts`", host_planets(answers, found["hosts"]))
        print_other_stars(answers, found)
        if "ground" in found:
            print_ground(answers, found["ground"])
        print_table(("set", "stars", "failed", "events", "CPU time of `find`, without sheets"), costs)
        print_peer(folder, answers)


if __name__ == "__main__":
    main()
