"""Completeness on simulated planets in the real stars, beside astropy's, and false alarms."""

from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from search_speed import astropy_power

from exobeam.configs import Settings, load_settings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.lightcurves.transforming import finite_pieces, invert
from exobeam.transforms.processing.masks import remove_events
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import Periodogram, box_periodogram
from exobeam.transforms.simulation.signals import draw_signal, inject
from exobeam.transforms.star_ids import StarId

# The stars that are not binaries or pulsators.
HOSTS = (757450, 2019477, 2985767, 6541920, 6850504, 11442793)
LEVELS, DRAWS = (6, 8, 10, 12, 16), 3


def without_planets(data: Path, star: int) -> tuple[LightCurve, list[Piece]]:
    settings, known = Settings(), list[Ephemeris]()
    files = [FoundFile(str(path)) for path in common.real_stars(data)[star]]
    curve = read_light_curve(StarId("kepler", star), files, settings.light_curves, settings.limits)
    table = read_event_table(str(data / "tables/koi_cumulative.csv"), settings)
    known += map(table.ephemeris, table.usable_rows_by_star()[star])
    return curve, remove_events(finite_pieces(curve, settings.light_curves), known, 2.5)


def trials(data: Path, star: int) -> list[tuple[int, bool, bool, bool]]:
    """For each injection: its level, and whether the search, our peak and astropy's peak have it."""
    curve, pieces = without_planets(data, star)
    settings = load_settings(None, {"search.max_detections": 2})
    random = np.random.default_rng(star)
    results = []
    density = Density.of(curve.stellar, settings.search)
    quiet = StarSearch(pieces, curve.stellar, settings).dips()
    assert quiet is not None
    grid = period_grid(quiet.span_days, quiet.observed_days, density, settings.search)
    for level in LEVELS * DRAWS:
        signal = draw_signal(random, binary=False, period_days=(1, 100), depth_ppm=(200, 200), start=0.0)
        expected = np.sqrt(quiet.weight @ signal.dip(quiet.time, quiet.cadence_days) ** 2) / quiet.red_noise(
            signal.duration_days
        )
        signal = replace(signal, depth=float(signal.depth * level / expected))
        search = StarSearch([inject(piece, signal) for piece in pieces], curve.stellar, settings)
        dips, period = search.dips(), signal.period_days
        assert dips is not None
        # astropy is too slow for the whole grid, so both periodograms are compared on a stretch of it.
        at = int(np.searchsorted(grid, period))
        stretch = grid[max(at - 1500, 0) : at + 1500]
        peaks = (
            box_periodogram(dips, stretch, density),
            Periodogram(stretch, astropy_power(dips, stretch, density)),
        )
        ours, theirs = (
            abs(stretch[np.argmax(x.power)] - period) * dips.span_days / period < 2 * signal.duration_days
            for x in peaks
        )
        found = any(abs(x.fit.ephemeris.period_days / period - 1) < 1e-3 for x in search.run().detections)
        results.append((level, found, bool(ours), bool(theirs)))
    return results


def false_alarms(data: Path, star: int) -> list[float]:
    """The SDE of each detection in the inverted curve, with the threshold lowered to see them."""
    curve, pieces = without_planets(data, star)
    settings = load_settings(None, {"search.min_sde": 6})
    return [x.sde for x in StarSearch(list(map(invert, pieces)), curve.stellar, settings).run().detections]


def main() -> None:
    data, by_level = common.data_folder(), defaultdict(list)
    stars = list(common.real_stars(data))
    with ProcessPoolExecutor() as pool:
        alarms = list(pool.map(false_alarms, [data] * len(stars), stars))
        print(
            f"False alarms a star in {len(stars)} inverted curves, and in the {len(HOSTS)} quiet "
            "ones, by min_sde:"
        )
        for threshold in (6, 7, 8, 9, 10):
            counts = [sum(sde >= threshold for sde in found) for found in alarms]
            quiet = [count for count, star in zip(counts, stars, strict=True) if star in HOSTS]
            print(f"  {threshold:3d}  {np.mean(counts):.2f}  {np.mean(quiet):.2f}", flush=True)
        for results in pool.map(trials, [data] * len(HOSTS), HOSTS):
            for level, *found in results:
                by_level[level].append(found)
    print(
        "SIMULATED planets, 1 to 100 d. Signal-to-noise; found by the blind search; highest peak of "
        "3,000 periods, ours and astropy's:"
    )
    for level, outcomes in by_level.items():
        print(
            f"  {level:3d}",
            *(f"{count:3d} of {len(outcomes)}" for count in np.sum(outcomes, axis=0)),
            sep="   ",
        )


if __name__ == "__main__":
    main()
