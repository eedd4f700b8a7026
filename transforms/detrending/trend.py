"""A light curve's slow trend, fitted segment by segment."""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from exobeam.configs.processing import NormalizeArgs, ProcessingSettings
from exobeam.errors import LightCurveError, PlugInError, SettingsError
from exobeam.transforms.numerics.jit import Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_keep
from exobeam.transforms.numerics.spline_search import FEWEST_POINTS, fit_segments
from exobeam.user_code import load_object, report_user_errors


@dataclass(frozen=True)
class Trend:
    """The trend at each point, with its knot spacing and Bayesian information criterion if it has them."""

    values: Floats  # NaN where a segment has none.
    knot_spacing_days: float = np.nan
    bic: float = np.nan


def spline_trend(time: Floats, flux: Floats, bounds: Ints, args: NormalizeArgs) -> Trend:
    """Fits robust splines to the segments `bounds[i]:bounds[i + 1]`, at the one spacing of lowest BIC."""
    spacings = np.geomspace(args.bkspace_min, args.bkspace_max, args.bkspace_num)
    fit_options = (args.max_fits, args.outlier_cut)
    variance = _point_scatter(flux, bounds) ** 2
    if args.four_points_as_original:
        bounds = _drop_segments_as_original(time, flux, bounds, args)
    points, squares, parameters = fit_segments(time, flux, bounds, spacings, *fit_options, np.empty(0)).T
    if not (points > 0).any():
        if (points < 0).any():
            raise LightCurveError(
                f"no knot spacing from {args.bkspace_min:g} to {args.bkspace_max:g} days fits"
            )
        raise LightCurveError(f"no stretch without a gap has the {FEWEST_POINTS} points that a trend needs")
    penalty = args.penalty_coeff * parameters * np.log(np.maximum(points, 1))
    bic = np.where(points > 0, points * np.log(2 * np.pi * variance) + squares / variance + penalty, np.inf)
    best = int(np.argmin(bic))
    values = np.full(time.size, np.nan)
    fit_segments(time, flux, bounds, spacings[best : best + 1], *fit_options, values)
    return Trend(values, float(spacings[best]), float(bic[best]))


def _drop_segments_as_original(time: Floats, flux: Floats, bounds: Ints, args: NormalizeArgs) -> Ints:
    """Returns bounds that leave unfitted each 4-point segment that the original AstroNet drops.

    A cubic fits 4 points exactly, so the original's outlier cut acts on pydl's rounding errors alone. This
    repeats that fit. A segment that loses a point is split in two, which makes it too short for a trend.
    """
    for start in bounds[:-1][np.diff(bounds) == FEWEST_POINTS]:
        times = time[start : start + FEWEST_POINTS]
        values = flux[start : start + FEWEST_POINTS]
        span = np.ptp(times)
        if span < 2 * args.bkspace_min and np.ptp(values) and args.max_fits > 1:
            with warnings.catch_warnings(action="ignore"):
                from pydl.pydlutils.bspline import iterfit

                scaled = (times - times[0]) / span
                fitted = iterfit(scaled, values, bkspace=args.bkspace_min / span)[0].value(scaled)[0]
            if not robust_keep(values - fitted, args.outlier_cut).all():
                bounds = np.union1d(bounds, [start + 2])
    return bounds


def _point_scatter(flux: Floats, bounds: Ints) -> float:
    """Estimates one point's noise from the differences between neighbours in the same segment."""
    inner_bounds = bounds[(bounds > 0) & (bounds < flux.size)]
    steps = np.abs(np.delete(np.diff(flux), inner_bounds - 1))
    if not steps.size:
        return 1.0
    # Coarsely rounded or noiseless flux has a median step of 0, and the BIC divides by the scatter.
    typical = median(steps) or float(steps.mean()) or 1e-12 * max(abs(float(flux[0])), 1.0)
    return 1.48 * typical / np.sqrt(2)


def fit_trend(time: Floats, flux: Floats, bounds: Ints, settings: ProcessingSettings) -> Trend:
    """Fits each segment `bounds[i]:bounds[i + 1]` with a spline, a biweight or the user's own detrender."""
    if settings.normalize_method == "spline":
        return spline_trend(time, flux, bounds, settings.normalize_args)
    fit = _biweight_trend if settings.normalize_method == "biweight" else _custom_trend
    values = np.full(time.size, np.nan)
    for start, stop in pairwise(bounds):
        if stop - start >= FEWEST_POINTS:
            values[start:stop] = fit(time[start:stop], flux[start:stop], settings)
    return Trend(values)


def _biweight_trend(time: Floats, flux: Floats, settings: ProcessingSettings) -> Floats:
    """Returns one segment's trend from wotan's sliding biweight (Hippke et al. 2019)."""
    from wotan import flatten

    level, window = median(flux), settings.normalize_args.window_days
    with warnings.catch_warnings(action="ignore"):
        _, trend = flatten(
            time, flux / level, method="biweight", window_length=window, break_tolerance=0, return_trend=True
        )
    return np.asarray(trend * level)


def _custom_trend(time: Floats, flux: Floats, settings: ProcessingSettings) -> Floats:
    """Returns one segment's trend from the user's function that `normalize_method` names."""
    description = f"the detrender {settings.normalize_method}"
    function = load_object(settings.normalize_method, description, SettingsError)
    # A failure must not be a LightCurveError, which callers take to mean that a mask left too few points.
    with report_user_errors(description, PlugInError):
        trend = np.asarray(function(time.copy(), flux.copy(), **settings.arguments), np.float64)
    if trend.shape != time.shape:
        raise PlugInError(
            f"{description} must give the trend at each of {time.size} points, "
            f"and gave the shape {trend.shape}"
        )
    return trend
