"""Events whose truth is known, in the real stars:

SIMULATED planets and binaries, and peaks of inverted curves.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.jobs.completeness import without_signals
from exobeam.transforms.jobs.false_alarms import inverted_pieces
from exobeam.transforms.lightcurves.curve import LightCurve, Piece, StellarParameters
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import prepare_samples
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.search.detection import DETECTED, StarSearch
from exobeam.transforms.simulation.signals import Signal, draw_signal, inject, log_uniform, with_depth

SETTINGS = Settings()
# By survey: the longest period, and how many planets and binaries go into each star.
SURVEYS = {"tess_sector1": (8.0, 2), "tglc_survey": (15.0, 2), "kepler_survey": (100.0, 3)}
SNR_RANGE = (10.0, 100.0)
LEAST_PEAK_SNR = 7.1


@dataclass(frozen=True)
class Trial:
    """`kind` is planet, binary, inverted (a detection of the search) or peak (one that it rejected)."""

    kind: str
    mission: str
    stellar: StellarParameters
    clean: list[Piece]
    event: Ephemeris
    signal: Signal | None = None

    def pieces(self) -> list[Piece]:
        return [inject(piece, self.signal) for piece in self.clean] if self.signal else self.clean


def curves(data: Path, survey: str) -> list[LightCurve]:
    index, options = FileIndex(str(data / survey), None, SETTINGS.light_curves), SETTINGS.light_curves
    return [
        read_light_curve(x, index.files(x), options, SETTINGS.limits, centroids=True) for x in index.stars()
    ]


def trials_of(curve: LightCurve, survey: str) -> list[Trial]:
    stellar, mission, (longest, count) = curve.stellar, curve.star.mission, SURVEYS[survey]
    clean = without_signals(StarSearch(finite_pieces(curve, SETTINGS.light_curves), stellar, SETTINGS).run())
    filters, random = (
        FilteredCurve(prepare_samples(clean, (), SETTINGS.processing)),
        np.random.default_rng(curve.star.id),
    )
    trials = []
    for kind in ("planet", "binary") * count:
        signal = draw_signal(
            random,
            binary=kind == "binary",
            period_days=(0.7, longest),
            depth_ppm=(1000, 1000),
            start=float(clean[0].time[0]),
            density=stellar.density_solar,
        )
        event, dips = signal.ephemeris, filters.dips(signal.duration_days)
        inside = np.abs(fold(dips.time, event.period_days, event.epoch)) < event.duration_days / 4
        depth = log_uniform(random, *SNR_RANGE) / np.sqrt(1.6 * dips.weight[inside].sum() + 1e-9)
        # Without centroids nothing can tell a neighbour's eclipse from a planet, and no planet is deeper.
        is_fair = signal.kind != "background" or clean[0].centroids is not None
        transits = np.unique(np.rint((dips.time[inside] - event.epoch) / event.period_days)).size
        if is_fair and transits >= 3 and depth < 0.015:
            signal = with_depth(signal, float(depth))
            trials.append(Trial(kind, mission, stellar, clean, signal.ephemeris, signal))
    flipped = inverted_pieces(clean, SETTINGS.processing)
    search = StarSearch(flipped, stellar, SETTINGS).run()
    false_alarm = Trial("inverted", mission, stellar, flipped, Ephemeris(1, 0, 0.1))
    trials += [replace(false_alarm, event=x.ephemeris) for x in search.detections]
    peaks = [x.box for x in search.peaks if x.verdict != DETECTED and x.box.snr > LEAST_PEAK_SNR]
    return trials + [replace(false_alarm, kind="peak", event=x.ephemeris) for x in peaks[:1]]
