"""Sets vetting's limits together on the survey's open part, and measures what each test costs and catches.

It prints the limits that it would move. With today's defaults it should move none.
"""

import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from search_speed import SETTINGS, read_curves
from survey_simulations import (
    false_alarms,
    find,
    flattened_planets,
    inject_diluted_binary,
    injected_planets,
    open_stars,
)
from survey_tables import Found, Planet, Row, at_period, print_table, read_rows, unpack

from exobeam.configs import Settings, load_settings
from exobeam.transforms.events.stellar_table import StellarTable
from exobeam.transforms.lightcurves.curve import LightCurve
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.numerics.jit import Bools
from exobeam.transforms.vetting.checks import CHECKS

Limits = Mapping[str, float | None]

# The limits that are tried. Each range stops short of rare planets that the samples lack: the largest, the
# closest to their stars, and those that raise tides.
TRIALS = {
    "robust_snr": (4.0, 4.5, 5.0, 5.5, 6.0, 6.5),
    "consistency": (0.35, 0.45, 0.55, 0.65),
    "uniqueness": (1.0, 1.2, 1.4, 1.6, 1.8, 2.0),
    "folded_snr": (4.5, 5.5, 6.5),
    "sine": (0.1, 0.15, 0.2, 0.3, 0.5),
    "asymmetry": (4.0, 5.0, 7.0, 10.0),
    "duty_cycle": (0.2, 0.22, 0.25, 0.3),
    "edges": (0.5, 0.6, 0.7, 0.8),
    "near_gaps": (0.5, 0.6, 0.7, 0.8),
    "odd_even_depth": (2.5, 3.0, 3.5, 4.0, 5.0),
    "odd_even_timing": (4.0, 5.0, 7.0),
    "secondary": (0.9, 1.0, 1.1, 1.2, 1.4, 1.7),
    "ellipsoidal": (0.05, 0.08, 0.12),
    "v_shape": (2.0, 3.0, 4.0, 6.0),
    "radius_earth": (23.0, 25.0, 30.0, 35.0),
}
# Each population's mistakes are weighed against the share of them that can be borne. The planets share one
# allowance. Many diluted binaries are too weak to show what they are, so theirs is wide.
BEARABLE = {
    "real planets": 3 * 0.04,
    "injected planets": 3 * 0.04,
    "flattened planets": 3 * 0.04,
    "real binaries": 0.12,
    "diluted binaries": 0.5,
    "noise": 0.005,
}
# A limit moves only for a gain of this much, which is about one real planet or one false alarm.
LEAST_GAIN = 0.04


class Population:
    """Planets that should each have an event that passes, or stars that should have none."""

    def __init__(self, members: Sequence[Sequence[Found]], *, should_pass: bool) -> None:
        self.size, self.should_pass = len(members), should_pass
        self._owners = np.repeat(np.arange(self.size), [len(events) for events in members])
        values = [[finding.value for finding in x.findings] for events in members for x in events]
        self._values = dict(zip(CHECKS, np.array(values, float).T, strict=True))

    def passes(self, limits: Limits) -> Bools:
        failed = np.zeros(self._owners.size, bool)
        for name, limit in limits.items():
            if limit is not None:
                values = self._values[name]
                failed |= values > limit if CHECKS[name].fails == "above" else values < limit
        return np.bincount(self._owners, ~failed, self.size) > 0

    def mistakes(self, limits: Limits) -> int:
        return int(np.count_nonzero(self.passes(limits) != self.should_pass))


def as_it_is(curve: LightCurve, settings: Settings = SETTINGS) -> list[Found]:
    return find(curve, finite_pieces(curve, settings.light_curves), settings)


def real_planets(pool: Executor, data: Path, folder: Path, answers: list[Row]) -> list[list[Found]]:
    """Returns the events of each confirmed planet that is found, in every set that has answers but Kepler."""
    stellar = StellarTable(str(data / "tables/toi_archive.csv"), SETTINGS)
    from_the_ground = load_settings(None, ["search.min_period_days=0.9", "search.max_period_days=7"])
    planets = []
    for name in ("hosts", "ground", "tess_sector1", "tglc_survey"):
        rows = [row for row in answers if row["set"] == name] or read_rows(data / f"expected/{name}.csv")
        curves = read_curves(folder / name if (folder / name).is_dir() else data / name, centroids=True)
        if name == "hosts":
            curves = [replace(curve, listed=stellar.get(curve.star)) for curve in curves]
        search = partial(as_it_is, settings=from_the_ground if name == "ground" else SETTINGS)
        found = dict(zip((str(curve.star.id) for curve in curves), pool.map(search, curves), strict=True))
        planets += [
            at_period(float(row["period_days"]), found.get(row["star_id"], ()))
            for row in rows
            if row["period_days"] and row["disposition"] in ("CP", "KP")
        ]
    return list(filter(None, planets))


def populations(data: Path, folder: Path) -> dict[str, Population]:
    answers = unpack(data, "open", folder)
    stars = open_stars(folder, answers)
    binaries = [curve for kind, curve in stars if kind == "binary"]
    single = [(kind, curve) for kind, curve in stars if kind != "binary"]
    others = [curve for _, curve in single]

    def found(planets: list[Planet]) -> list[list[Found]]:
        return [planet.events for planet in planets if planet.is_findable and planet.events]

    with ProcessPoolExecutor() as pool:
        noise = list(pool.map(as_it_is, others, chunksize=10))
        noise += [x for changed in pool.map(false_alarms, others, chunksize=10) for x in changed.values()]
        # Years of data give false alarms that one sector does not.
        for name in ("tglc_survey", "kepler_survey"):
            noise += [x["inverted"] for x in pool.map(false_alarms, read_curves(data / name))]
        diluted = pool.map(inject_diluted_binary, others, chunksize=10)
        return {
            "real planets": Population(real_planets(pool, data, folder, answers), should_pass=True),
            "injected planets": Population(found(injected_planets(pool, single)), should_pass=True),
            "flattened planets": Population(found(flattened_planets(pool, single)), should_pass=True),
            "real binaries": Population(list(filter(None, pool.map(as_it_is, binaries))), should_pass=False),
            "diluted binaries": Population(list(filter(None, diluted)), should_pass=False),
            "noise": Population(noise, should_pass=False),
        }


def best_limits(groups: Mapping[str, Population], limits: Limits) -> Limits:
    """Makes the one move that gains most, again and again, until none gains enough."""

    def loss(trial: Limits) -> float:
        return sum(group.mistakes(trial) / group.size / BEARABLE[name] for name, group in groups.items())

    while True:
        best = min(({**limits, name: x} for name, trials in TRIALS.items() for x in trials), key=loss)
        if loss(best) > loss(limits) - LEAST_GAIN:
            return limits
        limits = best


def print_costs(groups: Mapping[str, Population], limits: Limits) -> None:
    """Prints how many members each test rejects by itself, and how many of those no other test does."""
    rows = []
    for name, limit in limits.items():
        cells = []
        for group in groups.values():
            by_itself = group.passes({}) & ~group.passes({name: limit})
            by_no_other = group.passes({**limits, name: None}) & ~group.passes(limits)
            cells.append(f"{by_itself.sum()} ({by_no_other.sum()})")
        rows.append((f"`{name}`", f"{limit:g}", *cells))
    rejected = (
        f"{(x.passes({}) & ~x.passes(limits)).sum()} of {x.passes({}).sum()}" for x in groups.values()
    )
    print_table(("test", "limit", *groups), [*rows, ("all", "", *rejected)])
    print(f"\nThe noise is that of {groups['noise'].size} light curves.")
    print("Injected and flattened planets and diluted binaries are SIMULATED.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        groups = populations(common.data_folder(), Path(folder))
    defaults = SETTINGS.vetting.limits.model_dump(exclude={"contamination"})
    limits = best_limits(groups, defaults)
    moves = [f"{name} from {defaults[name]} to {x}" for name, x in limits.items() if x != defaults[name]]
    print(f"Limits to move: {', '.join(moves) or 'none'}.")
    print_costs(groups, limits)


if __name__ == "__main__":
    main()
