"""SIMULATED planetary systems in the survey's open stars, and those stars inverted and scrambled.

The survey has too few real planets to set a limit by. Each star keeps its own signals, as a real host would.
"""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from search_speed import SETTINGS, read_curves
from survey_tables import (
    Found,
    Planet,
    Row,
    at_period,
    has_candidate,
    print_planets,
    print_table,
    share,
    unpack,
)

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.jobs.elements import Star, StarTask
from exobeam.transforms.jobs.false_alarms import inverted_pieces
from exobeam.transforms.jobs.vet_star import find_in_star
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import bin_pieces, prepare_samples
from exobeam.transforms.simulation import signals as simulation
from exobeam.transforms.simulation.recovery import expected_snr, transits_with_data
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR

PLANETS_IN_A_SYSTEM = (1, 1, 2, 3, 4)
SHORTEST_PERIOD_DAYS = 0.5
# Neighbouring planets' periods differ by at least this factor, as nearly all known pairs' do.
LEAST_PERIOD_RATIO = 1.25
SNR_RANGE = (5.0, 60.0)
DEEPEST = 0.03
# No planet is larger than this, in Earth radii.
LARGEST_EARTH_RADII = 22.0
DENSITY_RANGE = (0.3, 5.0)
GAP_DAYS = 0.5
# Many people flatten a light curve first, with lightkurve's 401 two-minute cadences, as `hosts` were.
FLATTEN_DAYS = 401 * 2 / 1440
FLATTENED_SYSTEMS_PER_STAR = 6


def find(curve: LightCurve, pieces: Sequence[Piece], settings: Settings = SETTINGS) -> list[Found]:
    """Searches and vets the star with these pieces. A star that fails has no events, as in a real run."""
    try:
        result = find_in_star(
            Star(StarTask(curve.star, ()), replace(curve, pieces=tuple(pieces))), settings, None
        )
    except LightCurveError:
        return []
    return [
        Found((x.parameters.period_days, *x.other_periods_days), x.verdict, x.findings)
        for x in result.candidates
    ]


def draw_system(curve: LightCurve, clean: FilteredCurve, draw: int = 0) -> list[simulation.Signal]:
    """Draws planets with periods up to the span of the data, and sizes each to a random signal-to-noise."""
    random = np.random.default_rng(curve.star.id + draw)
    density = curve.stellar.density_solar or simulation.log_uniform(random, *DENSITY_RANGE)
    # A star without parameters is taken to be of one solar mass.
    radius = curve.stellar.radius_solar if curve.stellar.radius_solar > 0 else density ** (-1 / 3)
    deepest = min((LARGEST_EARTH_RADII / (radius * EARTH_RADII_PER_SOLAR)) ** 2, DEEPEST)
    count, planets = random.choice(PLANETS_IN_A_SYSTEM), list[simulation.Signal]()
    while len(planets) < count:
        planet = simulation.draw_signal(
            random,
            binary=False,
            period_days=(SHORTEST_PERIOD_DAYS, clean.samples.span_days),
            depth_ppm=(1000, 1000),
            start=float(clean.samples.time[0]),
            density=density,
        )
        ratios = (np.abs(np.log(planet.period_days / other.period_days)) for other in planets)
        if all(ratio > np.log(LEAST_PERIOD_RATIO) for ratio in ratios):
            scale = simulation.log_uniform(random, *SNR_RANGE) / max(expected_snr(planet, clean), 1e-9)
            planets.append(simulation.with_depth(planet, min(scale * planet.depth, deepest)))
    return planets


def flattened(piece: Piece) -> Piece:
    with warnings.catch_warnings(action="ignore"):
        import lightkurve

    window = int(FLATTEN_DAYS / np.median(np.diff(piece.time))) | 1
    flat = lightkurve.LightCurve(time=piece.time, flux=piece.flux).flatten(window_length=window)
    return replace(piece, flux=np.asarray(flat.flux.value, float))


def inject_system(kind: str, curve: LightCurve, draw: int = 0) -> list[Planet]:
    """Injects a system, and finds it. For the kind `flattened`, signal-to-noise is that before flattening."""
    pieces = finite_pieces(curve, SETTINGS.light_curves)
    clean = FilteredCurve(prepare_samples(bin_pieces(pieces), (), SETTINGS.processing))
    planets = draw_system(curve, clean, draw)
    for planet in planets:
        pieces = [simulation.inject(piece, planet) for piece in pieces]
    signals = find(curve, list(map(flattened, pieces)) if kind == "flattened" else pieces)
    return [
        Planet(
            kind,
            expected_snr(planet, clean),
            transits_with_data(planet.ephemeris, clean)[1],
            len(planets),
            at_period(planet.period_days, signals),
        )
        for planet in planets
    ]


def inject_diluted_binary(curve: LightCurve) -> list[Found]:
    """Injects a binary that a brighter star dilutes to a planet's depth, and returns the star's events."""
    pieces = finite_pieces(curve, SETTINGS.light_curves)
    clean = FilteredCurve(prepare_samples(bin_pieces(pieces), (), SETTINGS.processing))
    random = np.random.default_rng(curve.star.id)
    binary = simulation.draw_signal(
        random,
        binary=True,
        period_days=(SHORTEST_PERIOD_DAYS, clean.samples.span_days / 3),
        depth_ppm=(1000, 1000),
        start=float(clean.samples.time[0]),
        kinds=("binary", "twin"),
    )
    scale = simulation.log_uniform(random, *SNR_RANGE) / max(expected_snr(binary, clean), 1e-9)
    binary = simulation.with_depth(binary, min(scale * binary.depth, DEEPEST))
    return find(curve, [simulation.inject(piece, binary) for piece in pieces])


def scrambled(piece: Piece) -> Piece:
    """Puts the parts between a sector's gaps in reverse order. Each keeps its own edges and their ramps."""
    parts = np.split(np.arange(piece.time.size), np.flatnonzero(np.diff(piece.time) > GAP_DAYS) + 1)[::-1]
    mirror = piece.time[0] + piece.time[-1]
    times = [piece.time[part] + mirror - piece.time[part[0]] - piece.time[part[-1]] for part in parts]
    return replace(piece.select(np.concatenate(parts)), time=np.concatenate(times), cadence=None)


def false_alarms(curve: LightCurve) -> dict[str, list[Found]]:
    pieces = finite_pieces(curve, SETTINGS.light_curves)
    return {
        "inverted": find(curve, inverted_pieces(pieces, SETTINGS.processing)),
        "scrambled": find(curve, list(map(scrambled, pieces))),
    }


def open_stars(folder: Path, answers: list[Row]) -> list[tuple[str, LightCurve]]:
    """Returns the stars of `field` and `random` that have no TOI, each with its kind."""
    kinds = {int(row["star_id"]): row["kind"] for row in answers if not row["toi"]}
    curves = [x for name in ("field", "random") for x in read_curves(folder / name, centroids=True)]
    return [(kinds[curve.star.id], curve) for curve in curves if curve.star.id in kinds]


def injected_planets(pool: Executor, stars: list[tuple[str, LightCurve]]) -> list[Planet]:
    systems = pool.map(inject_system, *zip(*stars, strict=True), chunksize=10)
    return [planet for system in systems for planet in system]


def flattened_planets(pool: Executor, stars: list[tuple[str, LightCurve]]) -> list[Planet]:
    """Injects several systems in turn into each two-minute star, and flattens its light curve."""
    trials = [
        ("flattened", curve, draw)
        for kind, curve in stars
        for draw in range(FLATTENED_SYSTEMS_PER_STAR * (kind == "unlabelled"))
    ]
    return [planet for system in pool.map(inject_system, *zip(*trials, strict=True)) for planet in system]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stars = open_stars(Path(folder), unpack(common.data_folder(), "open", Path(folder)))
    # A binary's eclipses would survive the scrambling, and they are no false alarms.
    single = [(kind, curve) for kind, curve in stars if kind != "binary"]
    with ProcessPoolExecutor() as pool:
        print_planets("SIMULATED planets", injected_planets(pool, stars))
        print_planets("SIMULATED planets, flattened", flattened_planets(pool, stars))
        groups = defaultdict(list)
        alarms = pool.map(false_alarms, [curve for _, curve in single], chunksize=10)
        for (kind, _), by_change in zip(single, alarms, strict=True):
            for change, signals in by_change.items():
                groups[f"{change}, {kind}"].append(signals)
                groups[f"{change}, all"].append(signals)
    rows = (
        (name, share(map(bool, found)), share(map(has_candidate, found)))
        for name, found in sorted(groups.items())
    )
    print_table(("stars, without binaries", "with an event", "with a `planet_candidate`"), rows)


if __name__ == "__main__":
    main()
