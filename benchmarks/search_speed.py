"""A whole search of the real stars: what it finds, and its CPU time. On TESS, beside wotan with TLS."""

import csv
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.lightcurves.curve import LightCurve
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.search.detection import StarSearch

SETTINGS = Settings()
# How closely a period must match, in each survey that has answers.
TOLERANCES = {"tess_sector1": 0.01, "tglc_survey": 0.002}
# At 2 minutes, transitleastsquares would take five times as long.
PEER_BIN_DAYS = 10 / 1440
PEER_LEAST_SDE = 7


def ours(curve: LightCurve) -> list[float]:
    search = StarSearch(finite_pieces(curve, SETTINGS.light_curves), curve.stellar, SETTINGS).run()
    return [x.ephemeris.period_days for x in search.detections]


def wotan_and_tls(curve: LightCurve) -> list[float]:
    """One pass, as the two packages' tutorials make it."""
    from transitleastsquares import transitleastsquares
    from wotan import flatten

    (piece,) = finite_pieces(curve, SETTINGS.light_curves)
    _, which, counts = np.unique(piece.time // PEER_BIN_DAYS, return_inverse=True, return_counts=True)
    times, flux = (np.bincount(which, x) / counts for x in (piece.time, piece.flux / np.median(piece.flux)))
    with warnings.catch_warnings(action="ignore"):
        flat = flatten(times, flux, method="biweight", window_length=0.5)
        keep = flat < 1 + 4 * np.nanstd(flat)
        model = transitleastsquares(times[keep], flat[keep], verbose=False)
        found = model.power(period_min=0.5, use_threads=1, show_progress_bar=False, verbose=False)
    return [found.period] if found.SDE >= PEER_LEAST_SDE else []


def timed(search: Callable[[LightCurve], list[float]], curve: LightCurve) -> tuple[list[float], float]:
    began = time.process_time()
    return search(curve), time.process_time() - began


def read_curves(folder: Path, *, centroids: bool = False) -> list[LightCurve]:
    options = SETTINGS.light_curves
    index = FileIndex(str(folder), None, options)
    return [
        read_light_curve(x, index.files(x), options, SETTINGS.limits, centroids=centroids)
        for x in index.stars()
    ]


def survey(data: Path, name: str, search: Callable[[LightCurve], list[float]]) -> None:
    curves = read_curves(data / name)
    # Each worker first searches one star untimed, which compiles its kernels.
    with ProcessPoolExecutor(initializer=search, initargs=(curves[0],)) as pool:
        found, seconds = zip(*pool.map(partial(timed, search), curves), strict=True)
    line = (
        f"{name}, {search.__name__}: {len(curves)} stars, CPU s a star {np.mean(seconds):.2f}, at most "
        f"{max(seconds):.1f}; "
    )
    periods = {curve.star.id: np.array(x) for curve, x in zip(curves, found, strict=True)}
    print(
        line + (score(data, name, periods) if name in TOLERANCES else f"{sum(map(len, found))} detections"),
        flush=True,
    )


def score(data: Path, name: str, found: dict[int, np.ndarray]) -> str:
    findable, listed = [], defaultdict[int, list[float]](list)
    for toi in csv.DictReader((data / f"expected/{name}.csv").read_text().splitlines()):
        star, period = int(toi["star_id"]), float(toi["period_days"] or "nan")
        listed[star] += [period, period / 2, period * 2]
        if float(toi["snr"] or 0) >= 9 and int(toi["transits"]) >= 2:
            findable.append(np.isclose(found[star], period, rtol=TOLERANCES[name]).any())
    others = sum(
        not np.isclose(x, listed[star], rtol=TOLERANCES[name]).any()
        for star, own in found.items()
        for x in own
    )
    return f"{sum(findable)} of {len(findable)} findable TOIs, {others} other detections"


def main() -> None:
    data = common.data_folder()
    for name in ("kepler", "kepler_survey", "tglc_survey", "tess_sector1"):
        survey(data, name, ours)
    survey(data, "tess_sector1", wotan_and_tls)


if __name__ == "__main__":
    main()
