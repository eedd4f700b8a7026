"""The method in plain NumPy and SciPy, slow and obvious, to hold the kernels against."""

import numpy as np
from scipy.interpolate import BSpline


class SingularError(Exception):
    pass


def robust_keep(values, cut):
    distance = np.abs(values - np.median(values))
    first = 1.4826 * np.median(distance)
    if first < 1e-24:
        first = 1.253 * distance.mean()
    sigma = values[distance <= cut * first].std()
    if cut <= 4.5:
        sigma /= np.polyval([0.020142, -0.23584, 0.90723, -0.15405], max(cut, 1))
    return distance <= cut * sigma


def fit_segment(time, flux, spacing):
    """The trend and the points that its last fit used, or None."""
    used, trend = np.ones(time.size, bool), None
    for _ in range(5):
        if trend is not None:
            chosen = robust_keep(flux - trend, 3)
            if np.array_equal(chosen, used):
                break
            used = chosen
        if used.sum() < 4:
            return None
        start, span = time[used][0], np.ptp(time[used])
        intervals = max(int(span / spacing), 1)
        knots = start + span / intervals * np.arange(-3, intervals + 4)
        design = BSpline.design_matrix(time, knots, 3, extrapolate=True).toarray()
        coefficients, _, rank, _ = np.linalg.lstsq(design[used], flux[used], rcond=1e-7)
        if rank < design.shape[1]:
            raise SingularError
        trend = design @ coefficients
    return trend, used


def choose_spline(segments, spacings):
    """The trend, spacing and BIC at the best spacing."""
    sigma = 1.48 * np.median(np.abs(np.concatenate([np.diff(flux) for _, flux in segments]))) / np.sqrt(2)
    trials = []
    for spacing in spacings:
        try:
            fits = [fit_segment(time, flux, spacing) for time, flux in segments]
        except SingularError:
            continue
        points = squares = parameters = 0
        for (time, flux), fit in zip(segments, fits, strict=True):
            if fit:
                points += fit[1].sum()
                squares += ((flux - fit[0])[fit[1]] ** 2).sum()
                parameters += np.floor(np.ptp(time) / spacing) + 3
        trend = np.concatenate(
            [
                fit[0] if fit else np.full(time.size, np.nan)
                for (time, _), fit in zip(segments, fits, strict=True)
            ]
        )
        trials.append(
            (
                trend,
                spacing,
                points * np.log(2 * np.pi * sigma**2) + squares / sigma**2 + parameters * np.log(points),
            )
        )
    return min(trials, key=lambda trial: trial[2])


def median_bins(x, y, low, high, bins, width):
    lefts = low + np.arange(bins) * ((high - low - width) / (bins - 1))
    members = [y[(x >= left) & (x < left + width) & (x < high)] for left in lefts]
    return np.array([np.median(values) if values.size else np.nan for values in members])


def box_snr(time, dip, weight, period, durations):
    """The best box at one period, trying every start in small steps."""
    best = 0.0
    for duration in durations:
        for start in np.arange(0, period, duration / 8):
            inside = (time - start) % period < duration
            if inside.any():
                best = max(best, (weight * dip)[inside].sum() / np.sqrt(weight[inside].sum()))
    return best
