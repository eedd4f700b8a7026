"""Are the reported errors honest? SIMULATED planets in real stars, and real planets against catalogues.

The simulated transits come from batman, so they share no code with the fit.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import batman
import numpy as np
from survey_tables import print_table, read_rows, share
from vetting_events import SETTINGS, SURVEYS, curves

import exobeam
from exobeam.transforms import files
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.fitting.reported import reported_fit
from exobeam.transforms.jobs.completeness import without_signals
from exobeam.transforms.lightcurves.curve import LightCurve, StellarParameters
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.evidence import Evidence, Observations
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.parameters import limb_darkening
from exobeam.transforms.measure.samples import prepare_samples
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.simulation.signals import log_uniform
from exobeam.transforms.transit_shape import EARTH_RADII_PER_SOLAR, SOLAR_ORBIT_AT_ONE_DAY

PLANETS_PER_STAR, SNR_RANGE, MOST_TIMES = 4, (10.0, 100.0), 5
# The errors that the catalogue states, by which it is also wrong.
RADIUS_ERROR, LOGG_ERROR = 0.04, 0.08
Pulls = dict[str, list[float]]


def draw_orbit(random: np.random.Generator, density: float, longest_days: float) -> batman.TransitParams:
    """Half of the orbits are circular. The others' eccentricities are uniform up to 0.5, unlike the prior."""
    orbit = batman.TransitParams()
    orbit.per, orbit.w, orbit.limb_dark = (
        log_uniform(random, 0.7, longest_days),
        random.uniform(0, 360),
        "quadratic",
    )
    orbit.a = max(SOLAR_ORBIT_AT_ONE_DAY * (density * orbit.per**2) ** (1 / 3), 2.0)
    orbit.ecc = min(random.choice([0, random.uniform(0, 0.5)]), 1 - 1.9 / orbit.a)
    return orbit


def planets_of(curve: LightCurve, longest_days: float) -> Iterator[tuple[Evidence, dict[str, float]]]:
    """Puts a few planets into one star, one at a time. Yields what is measured of each, and the truth."""
    random, mission = np.random.default_rng(curve.star.id), curve.star.mission
    clean = without_signals(
        StarSearch(finite_pieces(curve, SETTINGS.light_curves), curve.stellar, SETTINGS).run()
    )
    filters = FilteredCurve(prepare_samples(clean, (), SETTINGS.processing))
    star = curve.stellar.over(StellarParameters(teff_k=5500, logg=4.45, radius_solar=0.95))
    for _ in range(PLANETS_PER_STAR):
        orbit, impact = draw_orbit(random, star.density_solar or 1.0, longest_days), random.uniform(0, 0.97)
        nearness = (1 + orbit.ecc * np.sin(np.radians(orbit.w))) / (1 - orbit.ecc**2)
        orbit.inc = np.degrees(np.arccos(impact * nearness / orbit.a))
        orbit.t0 = clean[0].time[0] + random.uniform(0, orbit.per)
        orbit.u = list(limb_darkening(star, mission) + random.normal(0, 0.08, 2))
        near = orbit.t0 + np.linspace(-0.2, 0.2, 40001) * orbit.per
        orbit.rp = 0.03
        width = np.ptp(near[batman.TransitModel(orbit, near).light_curve(orbit) < 1])
        dips = filters.dips(width)
        inside = np.abs(fold(dips.time, orbit.per, orbit.t0)) < width / 4
        orbit.rp = np.sqrt(log_uniform(random, *SNR_RANGE) / np.sqrt(1.6 * dips.weight[inside].sum() + 1e-9))
        if np.unique(np.rint((dips.time[inside] - orbit.t0) / orbit.per)).size < 3 or orbit.rp > 0.15:
            continue
        flux = batman.TransitModel(orbit, near).light_curve(orbit)
        duration, pieces = np.ptp(near[flux < 1]), []
        for piece in clean:
            exposure = np.median(np.diff(piece.time))
            times = (piece.time[:, None] + exposure * np.linspace(-0.45, 0.45, 10)).ravel()
            transit = batman.TransitModel(orbit, times).light_curve(orbit).reshape(-1, 10).mean(axis=1)
            pieces.append(replace(piece, flux=piece.flux * transit))
        radius = star.radius_solar * (1 + RADIUS_ERROR * random.normal())
        listed = replace(star, radius_solar=radius, logg=star.logg + LOGG_ERROR * random.normal())
        listed = replace(listed, radius_error_solar=RADIUS_ERROR * radius, logg_error=LOGG_ERROR)
        on_star = StarEvents(
            Observations(mission, pieces), [Ephemeris(orbit.per, orbit.t0, duration)], SETTINGS.processing
        )
        truth = {
            "period": orbit.per,
            "epoch": orbit.t0,
            "depth": 1e6 * (1 - flux.min()),
            "duration": 24 * duration,
            "impact": impact,
            "radius ratio": orbit.rp,
            "radius": orbit.rp * star.radius_solar * EARTH_RADII_PER_SOLAR,
        }
        yield on_star.evidence(0, listed), truth


def add_pulls(pulls: Pulls, evidence: Evidence, truth: dict[str, float]) -> None:
    """Adds each quantity's distance from the truth, in its errors, with the star's parameters and without."""
    alone = replace(evidence, stellar=StellarParameters(teff_k=evidence.stellar.teff_k))
    for suffix, reported in ((" alone", reported_fit(alone)), ("", reported_fit(evidence))):
        fit, times = reported.parameters, reported.times[:MOST_TIMES]
        late = fold(np.array([fit.epoch, *(x.time for x in times)]), truth["period"], truth["epoch"])
        pulls["times" + suffix] += [miss / x.error_days for miss, x in zip(late[1:], times, strict=True)]
        for name, value, error in (
            ("period", fit.period_days, fit.period_error_days),
            ("epoch", truth["epoch"] + late[0], fit.epoch_error_days),
            ("depth", fit.depth_ppm, fit.depth_error_ppm),
            ("duration", fit.duration_hours, fit.duration_error_hours),
            ("impact", fit.impact, fit.impact_error),
            ("radius ratio", fit.radius_ratio, fit.radius_ratio_error),
            ("radius", fit.radius_earth, fit.radius_error_earth),
        ):
            if value is not None and error:
                pulls[name + suffix].append((value - truth[name]) / error)
    pulls["flagged"].append(any("disagrees" in x for x in reported.warnings))
    pulls["varies"] += [] if fit.ttv_sigma is None else [fit.ttv_sigma > 3]


def simulate(curve: LightCurve, longest_days: float) -> Pulls:
    pulls: Pulls = defaultdict(list)
    for planet in planets_of(curve, longest_days):
        add_pulls(pulls, *planet)
    return pulls


def print_coverage(pulls: Pulls) -> None:
    names = ("period", "epoch", "depth", "duration", "impact", "radius ratio", "radius", "times")
    rows = [
        [
            f"{label}, within {sigma}",
            *(
                f"{np.mean(np.abs(pulls[x + suffix]) < sigma):.0%}" if pulls[x + suffix] else ""
                for x in names
            ),
        ]
        for suffix, label in (("", "with the star"), (" alone", "without"))
        for sigma in (1, 2)
    ]
    print_table((f"{len(pulls['depth'])} SIMULATED planets", *names), rows)
    print(f"Said to disagree with their star: {share(map(bool, pulls['flagged']))}")
    print(f"Timing variations above 3 sigma: {share(map(bool, pulls['varies']))}")


def print_radii(data: Path) -> None:
    """Vets the confirmed planets from their catalogue's rows, and compares the radii."""
    agreements = []
    for folder, table, label, confirmed, radius in (
        ("tess", "toi_archive.csv", "tfopwg_disp", ("CP", "KP"), ("pl_rade", "pl_radeerr1", "pl_radeerr2")),
        (
            "tess_sector1",
            "toi_archive.csv",
            "tfopwg_disp",
            ("CP", "KP"),
            ("pl_rade", "pl_radeerr1", "pl_radeerr2"),
        ),
        (
            "kepler",
            "koi_cumulative.csv",
            "koi_disposition",
            ("CONFIRMED",),
            ("koi_prad", "koi_prad_err1", "koi_prad_err2"),
        ),
    ):
        listed = {
            f"{x.get('tid') or x['kepid']}_{int((x.get('toi') or x['kepoi_name'])[-2:])}": x
            for x in files.read_rows(str(data / "tables" / table))
            if x[label] in confirmed and x[radius[0]]
        }
        with tempfile.TemporaryDirectory() as scratch:
            config = {"vetting.score": False}
            result = exobeam.vet(
                events=data / "tables" / table,
                data_dir=data / folder,
                output_dir=scratch,
                config=config,
                skip_missing=True,
            )
            rows = [
                x for x in read_rows(Path(result.candidates)) if x["event_id"] in listed and x["radius_earth"]
            ]
        for row in rows:
            theirs, upper, lower = (abs(float(listed[row["event_id"]][x] or 0)) for x in radius)
            ours, error = float(row["radius_earth"]), float(row["radius_error_earth"])
            agreements.append(abs(ours - theirs) < 2 * np.hypot(error, upper if ours > theirs else lower))
            if not agreements[-1]:
                print(
                    f"  {row['event_id']}: {ours:.2f} +- {error:.2f}, listed as {theirs:.2f} +- {upper:.2f}"
                )
    print(f"Confirmed planets within two combined errors of the catalogue's radius: {share(agreements)}")


def main() -> None:
    data = common.data_folder()
    pulls: Pulls = defaultdict(list)
    with ProcessPoolExecutor() as pool:
        for survey, (longest_days, _) in SURVEYS.items():
            for of_star in pool.map(partial(simulate, longest_days=longest_days), curves(data, survey)):
                for name, values in of_star.items():
                    pulls[name] += values
    print_coverage(pulls)
    print_radii(data)


if __name__ == "__main__":
    main()
