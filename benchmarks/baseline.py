"""The published recipe on the libraries that it was published with: astropy, pydl and NumPy."""

import warnings
from pathlib import Path

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray
from pydl.pydlutils.bspline import iterfit

Array = NDArray[np.float64]
Segments = list[tuple[Array, Array]]


def read(paths: list[Path]) -> Segments:
    segments: Segments = []
    for path in paths:
        with fits.open(path) as units:
            time, flux = (np.array(units["LIGHTCURVE"].data[name], float) for name in ("TIME", "PDCSAP_FLUX"))
        finite = np.isfinite(time) & np.isfinite(flux)
        gaps = np.flatnonzero(np.diff(time[finite]) > 0.75) + 1
        segments += zip(np.split(time[finite], gaps), np.split(flux[finite], gaps), strict=True)
    return segments


def _survivors(residuals: Array) -> NDArray[np.bool_]:
    distance = np.abs(residuals - np.median(residuals))
    sigma = residuals[distance <= 3 * 1.4826 * np.median(distance)].std()
    return distance <= 3 * sigma / np.polyval([0.020142, -0.23584, 0.90723, -0.15405], 3)


def _fit(time: Array, flux: Array, spacing: float) -> tuple[Array, NDArray[np.bool_]] | None:
    used, trend = np.ones(time.size, bool), None
    for _ in range(5):
        if trend is not None:
            if np.array_equal(chosen := _survivors(flux - trend), used):
                break
            used = chosen
        if used.sum() < 4:
            return None
        scaled = (time - time[0]) / np.ptp(time)
        trend = iterfit(scaled[used], flux[used], bkspace=spacing / np.ptp(time))[0].value(scaled)[0]
    return None if trend is None else (trend, used)


def detrend(segments: Segments) -> tuple[Array, Array, float]:
    """Time, detrended flux and the chosen knot spacing."""
    variance = (1.48 * np.median(np.abs(np.concatenate([np.diff(flux) for _, flux in segments])))) ** 2 / 2
    trials = []
    for spacing in np.geomspace(0.5, 20, 20):
        try:
            with warnings.catch_warnings(action="ignore"):
                fitted = [(time, flux, *fit) for time, flux in segments if (fit := _fit(time, flux, spacing))]
        except (IndexError, TypeError, ValueError):  # How pydl reports a singular system.
            continue
        points = sum(used.sum() for *_, used in fitted)
        squares = sum(((flux - trend)[used] ** 2).sum() for _, flux, trend, used in fitted)
        parameters = sum(np.ptp(time) // spacing + 3 for time, *_ in fitted)
        trials.append(
            (
                points * np.log(2 * np.pi * variance) + squares / variance + parameters * np.log(points),
                spacing,
                fitted,
            )
        )
    _, spacing, fitted = min(trials, key=lambda trial: trial[0])
    return (
        np.concatenate([x[0] for x in fitted]),
        np.concatenate([x[1] / x[2] for x in fitted]),
        float(spacing),
    )


def views(time: Array, flux: Array, period: float, epoch: float, duration: float) -> list[Array]:
    phase = np.mod(time - epoch + period / 2, period) - period / 2
    order, made = np.argsort(phase), []
    phase, flux, fill = phase[order], flux[order], np.median(flux)
    for bins, width, reach in (
        (2001, period / 2001, period / 2),
        (201, 0.16 * duration, min(4 * duration, period / 2)),
    ):
        left = np.linspace(-reach, reach - width, bins)
        edges = zip(np.searchsorted(phase, left), np.searchsorted(phase, left + width), strict=True)
        view = np.array([np.median(flux[start:stop]) if stop > start else fill for start, stop in edges])
        made.append((view - np.median(view)) / abs((view - np.median(view)).min()))
    return made
