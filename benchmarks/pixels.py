"""`pixel_offset` on SIMULATED eclipses in real pixels, and the correction of K2's roll on real stars.

An eclipse dims a copy of the star's own image, moved by the offset. Half of the trials also get a steady
neighbour, which pulls the direct image's centre.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from scipy import ndimage
from survey_tables import Found, at_period, print_table, read_rows

import exobeam
from exobeam.configs.missions import MISSIONS
from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.imaging.offset import combined, segment_offset
from exobeam.transforms.lightcurves.photometry import without_sky
from exobeam.transforms.lightcurves.pixel_file import PixelFile
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.times import from_zero

SETTINGS = exobeam.Settings()
SNRS, OFFSETS_PIXELS = (7, 10, 20, 50, 200), (0, 0.5, 1, 2)
TRIALS = 20
# Kepler-10 is saturated, so its pixels can never tell.
SATURATED = "011904151"


def moved(image: Floats, pixels: float, random: np.random.Generator) -> Floats:
    angle = random.uniform(0, 2 * np.pi)
    return np.asarray(
        np.maximum(
            ndimage.shift(image, pixels * np.array([np.sin(angle), np.cos(angle)]), mode="grid-constant"), 0
        )
    )


def trials_in(path: Path) -> list[tuple[str, int, float, float, float]]:
    """Returns each trial's mission, signal-to-noise, offset, the test's value, and its miss in errors."""
    file, random = PixelFile(str(path), SETTINGS.limits), np.random.default_rng(len(path.name))
    mission, header_crowding = MISSIONS[file.mission], file.crowding
    real = without_sky(file, file.cadences(mission.quality_bits("default")))
    rows = [
        x for x in read_rows(path.with_name("events.csv")) if file.star and int(x["star_id"]) == file.star.id
    ]
    own = [
        Ephemeris(
            float(x["period_days"]), from_zero(float(x["epoch_bjd"]), 0), float(x["duration_hours"]) / 24
        )
        for x in rows
    ]
    down, across = np.indices(file.aperture.shape)
    distance = np.hypot(across - file.target[0], down - file.target[1])
    star = np.maximum(np.median(np.nan_to_num(real.flux), axis=0), 0) * (distance < 3)
    aperture = file.aperture if file.aperture.any() else distance < 2
    curve, quiet = np.nansum(real.flux[:, aperture], axis=1), ~in_transits(real.time, own, 1.2)
    results = []
    for snr, offset, trial in (
        (x, y, z) for x in SNRS for y in OFFSETS_PIXELS for z in range(TRIALS * (1 + 2 * (y == 0)))
    ):
        period = random.uniform(1, np.ptp(real.time) / 2.5)
        event = Ephemeris(period, real.time[0] + random.uniform(0, period), 0.07 * period ** (1 / 3))
        inside = np.abs(fold(real.time, period, event.epoch)) < event.duration_days / 2
        if np.count_nonzero(inside & quiet) * file.exposure_days < 1.5 * event.duration_days:
            continue
        # The noise is that of the light curve's means over one duration, against those on either side.
        width = max(round(event.duration_days / file.exposure_days), 1)
        means = curve[quiet][: quiet.sum() // width * width].reshape(-1, width).mean(axis=1)
        lost = snr * robust_sigma(np.diff(means, 2)) / np.sqrt(6 * np.count_nonzero(inside & quiet) / width)
        source = moved(star, offset, random)
        if source[aperture].sum() < 0.02 * star[aperture].sum():  # It could not show in the light curve.
            continue
        neighbour = trial % 2 * 10 ** random.uniform(-1.5, 0) * moved(star, random.uniform(1, 3), random)
        file.crowding = header_crowding * star[aperture].sum() / (star + neighbour)[aperture].sum()
        flux = real.flux + neighbour - inside[:, None, None] * source * lost / source[aperture].sum()
        segment = segment_offset(file, replace(real, flux=flux), event, own)
        found = combined([segment] if segment else [], mission.offset_floor_arcsec)
        miss = (found.offset_arcsec - offset * file.pixel_arcsec) / found.offset_error_arcsec
        results.append((file.mission, snr, offset, np.nan if found.sigma is None else found.sigma, miss))
    return results


def print_pixels(folder: Path) -> None:
    with ProcessPoolExecutor() as pool:
        paths = [path for path in sorted(folder.glob("*.fits.gz")) if SATURATED not in path.name]
        results = [result for of_file in pool.map(trials_in, paths) for result in of_file]
    missions = np.array([result[0] for result in results])
    snrs, offsets, sigmas, misses = np.array([result[1:] for result in results]).T
    limit = SETTINGS.vetting.limits.pixel_offset
    for mission in sorted(set(missions)):
        rows = []
        for snr in SNRS:
            cells = [sigmas[(missions == mission) & (snrs == snr) & (offsets == x)] for x in OFFSETS_PIXELS]
            rows.append(
                [
                    str(snr),
                    f"{np.isnan(cells[0]).mean():.0%}",
                    *(f"{np.mean(x > limit):.0%} of {x.size}" for x in cells),
                ]
            )
        print_table(
            (
                f"{mission}: signal-to-noise",
                "on the star: cannot tell",
                *(f"fails at {x} px" for x in OFFSETS_PIXELS),
            ),
            rows,
        )
    print(f"SIMULATED planets lost: {np.sum(sigmas[offsets == 0] > limit)} of {np.sum(offsets == 0)}")
    one_off = np.abs(misses[(offsets == 1) & np.isfinite(sigmas)])
    print(
        f"One pixel off, within one and two errors: {np.mean(one_off < 1):.0%} and {np.mean(one_off < 2):.0%}"
    )


def noise_ppm(path: Path, config: dict[str, object]) -> float:
    """The scatter of three-hour means about a running median of a day, which cannot follow the roll."""
    curve = exobeam.detrend(path, config=config)
    flux = curve.flux * curve.trend
    flux = flux / ndimage.median_filter(flux, 49)
    return 1e6 * robust_sigma(flux[: flux.size // 6 * 6].reshape(-1, 6).mean(axis=1))


def print_roll(data: Path) -> None:
    planets, paths = (
        read_rows(data / "expected/k2.csv"),
        sorted([*data.glob("k2/*"), *data.glob("k2_more/*")]),
    )
    table = {path: [path.name[4:13]] for path in paths}
    for corrects in (False, True):
        config: dict[str, object] = {
            "light_curves.correct_roll": corrects,
            "vetting.score": False,
            "report.sheets": 0,
        }
        rows = []
        for folder in ("k2", "k2_more"):
            with tempfile.TemporaryDirectory() as scratch:
                rows += read_rows(
                    Path(exobeam.find(data_dir=data / folder, output_dir=scratch, config=config).candidates)
                )
        for path, cells in table.items():
            events = [
                Found((float(x["period_days"]),), x["verdict"]) for x in rows if x["star_id"] == cells[0]
            ]
            known = {
                x["name"]: at_period(float(x["period_days"]), events)
                for x in planets
                if x["star_id"] == cells[0]
            }
            names = (name[-1] + "*" * (x[0].verdict != "planet_candidate") for name, x in known.items() if x)
            others = sum(x.verdict == "planet_candidate" and [x] not in known.values() for x in events)
            cells += [f"{noise_ppm(path, config):.0f}", " ".join(names), str(others)]
    headings = (
        f"{name} {when}"
        for when in ("before", "after")
        for name in ("ppm", "planets (* rejected)", "other candidates")
    )
    print_table(("EPIC", *headings), table.values())


if __name__ == "__main__":
    print_roll(common.data_folder())
    print_pixels(common.data_folder().with_name("pixels"))
