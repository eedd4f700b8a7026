"""Takes out what K2's roll does to the flux, after Vanderburg & Johnson 2014 (PASP 126, 948).

The star drifts along an arc for six hours, until a thruster puts it back. The arc itself moves, so the flux
is fitted against the position along it in windows of some days, together with a slow trend.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import robust_sigma
from exobeam.transforms.numerics.smoothing import smooth

_WINDOW_DAYS = 6.0
_KNOTS_ALONG_ARC = 12
# The trend follows what is several times slower than the roll.
_TREND_DAYS = 1.2
_GAP_DAYS = 0.5
_FEWEST_POINTS = 60
_DRIFT_DAYS, _LONG_CADENCE_DAYS = 0.25, 0.02
_SAME_PLACE_PIXELS, _FEWEST_VISITS = 0.1, 6
_OUTLIER_SIGMA, _FITS = 3.0, 4
_CORRECTION = "derolled"


def without_roll(curve: LightCurve, events: Sequence[Ephemeris]) -> LightCurve:
    """Corrects the pieces that have the spacecraft's motion. It can be repeated with more events."""
    if all(piece.motion is None for piece in curve.pieces):
        return curve
    return replace(curve, pieces=tuple(_corrected(piece, events) for piece in curve.pieces))


def _corrected(piece: Piece, events: Sequence[Ephemeris]) -> Piece:
    if piece.motion is None:
        return piece
    points = np.flatnonzero(np.isfinite(piece.time + piece.flux + piece.motion.sum(axis=0)))
    points = points[_revisited(piece.time[points], piece.motion[:, points])]
    if points.size < max(_FEWEST_POINTS, piece.finite().time.size / 2):
        return piece
    time, motion = piece.time[points], piece.motion[:, points]
    relative = piece.flux[points] / np.median(piece.flux[points]) - 1
    outside = ~in_transits(time, events, 1.3, 0.4)
    roll, total = np.zeros((2, time.size))
    # The windows overlap by half and fade into one another, so that the correction has no steps.
    for middle in np.linspace(time[0], time[-1], int(2 * np.ptp(time) / _WINDOW_DAYS) + 2):
        share = 1 - 2 * np.abs(time - middle) / _WINDOW_DAYS
        near = (
            np.abs(time - np.clip(middle, time[0] + _WINDOW_DAYS / 2, time[-1] - _WINDOW_DAYS / 2))
            <= _WINDOW_DAYS / 2
        )
        if np.count_nonzero(near & outside) >= _FEWEST_POINTS:
            weight = np.maximum(share[near], 1e-6)
            roll[near] += weight * _roll(time[near], relative[near], motion[:, near], outside[near])
            total[near] += weight
    # A point whose motion is unknown, or that no window could fit, would keep the whole pattern.
    flux = np.full(piece.time.size, np.nan)
    flux[points[total > 0]] = piece.flux[points[total > 0]] / (1 + roll[total > 0] / total[total > 0])
    corrections = tuple(dict.fromkeys([*piece.corrections, _CORRECTION]))
    # The centroids are all roll, which would pass for a shift in transit.
    return replace(piece, flux=flux, centroids=None, corrections=corrections)


def _revisited(time: Floats, motion: Floats) -> Bools:
    """Says which points lie where the star also was in other drifts. Elsewhere the pattern is unknown."""
    _, others = np.unique(time // _LONG_CADENCE_DAYS, return_index=True)
    visits = np.zeros(time.size, int)
    for part in np.array_split(np.arange(time.size), time.size // 200 + 1):
        near = others[np.abs(time[others] - time[part].sum() / max(part.size, 1)) < _WINDOW_DAYS]
        days = np.abs(time[part, None] - time[near])
        is_close = np.hypot(*(motion[:, part, None] - motion[:, None, near])) < _SAME_PLACE_PIXELS
        visits[part] = np.sum(is_close & (days > _DRIFT_DAYS) & (days < _WINDOW_DAYS / 2), axis=1)
    return visits >= _FEWEST_VISITS


def _roll(time: Floats, flux: Floats, motion: Floats, usable: Bools) -> Floats:
    """Fits one window, and returns the part of the flux that follows the position."""
    centred = motion - np.median(motion, axis=1, keepdims=True)
    along, across = np.linalg.svd(centred, full_matrices=False)[0].T @ centred
    across = across - np.polyval(np.polyfit(along, across, 2), along) if np.ptp(along) else across
    # The pattern bends most at the arc's ends, where points are few.
    shares = np.linspace(0, 1, _KNOTS_ALONG_ARC)
    knots = np.unique((np.quantile(along, shares) + along.min() + np.ptp(along) * shares) / 2)
    # The terms in time let the pattern change as the arc moves.
    elapsed = (time - time.mean()) / _WINDOW_DAYS
    basis = np.array(
        [
            *(np.interp(along, knots, x) for x in np.eye(knots.size)),
            across,
            along * elapsed,
            along**2 * elapsed,
        ]
    )
    bounds = np.r_[0, np.flatnonzero(np.diff(time) > _GAP_DAYS) + 1, time.size]
    scales, used = np.full(bounds.size - 1, _TREND_DAYS), usable
    for _ in range(_FITS):
        # Detrending the terms just as the flux is gives what a joint fit with the trend would.
        weight = used.astype(np.float64)
        rests = np.nan_to_num(
            [x - smooth(time, x, weight, bounds, scales, 0.0, 1)[0] for x in (flux, *basis)]
        )
        amplitudes = np.linalg.lstsq(rests[1:, used].T, rests[0, used], rcond=1e-4)[0]
        residuals = rests[0] - amplitudes @ rests[1:]
        used = usable & (np.abs(residuals) <= _OUTLIER_SIGMA * robust_sigma(residuals[usable]))
    roll = amplitudes @ basis
    return np.asarray(roll - np.median(roll))
