"""SIMULATED planetary systems in the survey's open stars, and those stars inverted and scrambled.

The survey has too few real planets to set a limit by. Each star keeps its own signals, as a real host would.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from search_speed import SETTINGS, read_curves
from survey_tables import Found, Planet, fate, has_candidate, print_planets, print_table, share, unpack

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

PLANETS_IN_A_SYSTEM = (1, 1, 2, 3, 4)
SHORTEST_PERIOD_DAYS = 0.5
# Neighbouring planets' periods differ by at least this factor, as nearly all known pairs' do.
LEAST_PERIOD_RATIO = 1.25
SNR_RANGE = (5.0, 60.0)
DEEPEST = 0.03
DENSITY_RANGE = (0.3, 5.0)
GAP_DAYS = 0.5


def find(curve: LightCurve, pieces: Sequence[Piece]) -> list[Found]:
    """Searches and vets the star with these pieces. A star that fails has no events, as in a real run."""
    try:
        result = find_in_star(
            Star(StarTask(curve.star, ()), replace(curve, pieces=tuple(pieces))), SETTINGS, None
        )
    except LightCurveError:
        return []
    return [Found((x.parameters.period_days, *x.other_periods_days), x.verdict) for x in result.candidates]


def draw_system(curve: LightCurve, clean: FilteredCurve) -> list[simulation.Signal]:
    """Draws planets with periods up to the span of the data, and sizes each to a random signal-to-noise."""
    random = np.random.default_rng(curve.star.id)
    density = curve.stellar.density_solar or simulation.log_uniform(random, *DENSITY_RANGE)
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
            planets.append(simulation.with_depth(planet, min(scale * planet.depth, DEEPEST)))
    return planets


def inject_system(kind: str, curve: LightCurve) -> list[Planet]:
    pieces = finite_pieces(curve, SETTINGS.light_curves)
    clean = FilteredCurve(prepare_samples(bin_pieces(pieces), (), SETTINGS.processing))
    planets = draw_system(curve, clean)
    for planet in planets:
        pieces = [simulation.inject(piece, planet) for piece in pieces]
    signals = find(curve, pieces)
    return [
        Planet(
            kind,
            expected_snr(planet, clean),
            transits_with_data(planet.ephemeris, clean)[1],
            len(planets),
            *fate(planet.period_days, signals),
        )
        for planet in planets
    ]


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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        answers = unpack(common.data_folder(), "open", Path(folder))
        curves = [x for name in ("field", "random") for x in read_curves(Path(folder, name), centroids=True)]
    kinds = {int(row["star_id"]): row["kind"] for row in answers if not row["toi"]}
    curves = [curve for curve in curves if curve.star.id in kinds]
    # A binary's eclipses would survive the scrambling, and they are no false alarms.
    single = [curve for curve in curves if kinds[curve.star.id] != "binary"]
    with ProcessPoolExecutor() as pool:
        systems = pool.map(inject_system, [kinds[curve.star.id] for curve in curves], curves, chunksize=10)
        print_planets("SIMULATED planets", [planet for system in systems for planet in system])
        groups = defaultdict(list)
        for curve, by_change in zip(single, pool.map(false_alarms, single, chunksize=10), strict=True):
            for change, signals in by_change.items():
                groups[f"{change}, {kinds[curve.star.id]}"].append(signals)
                groups[f"{change}, all"].append(signals)
    rows = (
        (name, share(map(bool, stars)), share(map(has_candidate, stars)))
        for name, stars in sorted(groups.items())
    )
    print_table(("stars, without binaries", "with an event", "with a `planet_candidate`"), rows)


if __name__ == "__main__":
    main()
