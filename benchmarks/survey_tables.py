"""What the survey's benchmarks share: its answers, what became of each planet, and tables of shares."""

import csv
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from exobeam.transforms.ephemeris import relate
from exobeam.transforms.simulation.recovery import share_with_interval
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE, Finding

Row = dict[str, str]

# A planet is findable if the light curve holds this many of its transits, at this signal-to-noise.
LEAST_SNR, FEWEST_TRANSITS = 9, 2
SNR_EDGES = (5, 7, 9, 12, 20, 50, 1e9)
TRANSIT_EDGES = (2, 3, 5, 10, 1e9)
PLANET_EDGES = (1, 2, 3, 1e9)


@dataclass(frozen=True)
class Found:
    """An event that `find` gave, with its period first among the `periods_days` that its data allow."""

    periods_days: tuple[float, ...]
    verdict: str
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Planet:
    """A real or injected planet, and the `events` at its period. `in_system` counts its star's planets."""

    kind_of_star: str
    snr: float
    transits: int
    in_system: int
    events: list[Found]

    @property
    def is_findable(self) -> bool:
        return self.snr >= LEAST_SNR and self.transits >= FEWEST_TRANSITS


def unpack(data: Path, part: str, folder: Path) -> list[Row]:
    """Writes one part of the survey into `folder`, and returns its answers."""
    subprocess.run([sys.executable, data / "survey/unpack.py", part, folder], check=True)
    return read_rows(folder / "answers.csv")


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def at_period(period_days: float, signals: Iterable[Found], tolerance: float = 0.01) -> list[Found]:
    """Returns the signals whose data allow this period."""
    return [
        signal
        for signal in signals
        if any(relate(x, period_days, tolerance=tolerance, ratio=1).holds for x in signal.periods_days)
    ]


def has_candidate(signals: Iterable[Found]) -> bool:
    return any(signal.verdict == PLANET_CANDIDATE for signal in signals)


def share(outcomes: Iterable[bool]) -> str:
    """Returns the share that is true, with its 95% Wilson interval."""
    values = list(outcomes)
    value, low, high = share_with_interval(sum(values), len(values))
    return f"{sum(values)} of {len(values)}, {value:.1%} ({low:.1%} to {high:.1%})" if values else "none"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a table as the manual has them."""
    lines = (f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
    print("", *lines, sep="\n", flush=True)


def print_planets(title: str, planets: Sequence[Planet]) -> None:
    """Prints the shares that were found and that passed vetting, overall and by each property."""
    findable = [planet for planet in planets if planet.is_findable]
    repeated = [planet for planet in planets if planet.transits >= FEWEST_TRANSITS]
    groups = {
        "findable": findable,
        "findable, in systems": [planet for planet in findable if planet.in_system > 1],
        **_binned("findable, planets on the star", findable, PLANET_EDGES, lambda planet: planet.in_system),
        **_binned("findable, transits", findable, TRANSIT_EDGES, lambda planet: planet.transits),
        **_binned("two transits or more, signal-to-noise", repeated, SNR_EDGES, lambda planet: planet.snr),
    }
    by_kind = defaultdict(list)
    for planet in findable:
        by_kind[f"findable, star is {planet.kind_of_star}"].append(planet)
    if len(by_kind) > 1:
        groups |= dict(sorted(by_kind.items()))
    rows = (
        (name, share(bool(x.events) for x in group), share(has_candidate(x.events) for x in group))
        for name, group in groups.items()
    )
    print_table((title, "found", "`planet_candidate`"), rows)


def _binned(
    name: str, planets: Sequence[Planet], edges: Sequence[float], value: Callable[[Planet], float]
) -> dict[str, list[Planet]]:
    groups = {}
    for low, high in pairwise(edges):
        span = (
            f"{low} or more"
            if high == edges[-1]
            else str(low)
            if high == low + 1
            else f"{low} to under {high}"
        )
        groups[f"{name}: {span}"] = [planet for planet in planets if low <= value(planet) < high]
    return groups
