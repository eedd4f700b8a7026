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
from exobeam.user_code import blamed_on, load_object


@dataclass(frozen=True)
class Trend:
    values: Floats  # NaN where a segment has none.
    knot_spacing_days: float = np.nan
    bic: float = np.nan


def spline_trend(time: Floats, flux: Floats, bounds: Ints, args: NormalizeArgs) -> Trend:
    """Robust splines over the segments `bounds[i]:bounds[i + 1]`, at the one best knot spacing."""
    spacings = np.geomspace(args.bkspace_min, args.bkspace_max, args.bkspace_num)
    options = (args.max_fits, args.outlier_cut)
    variance = _point_scatter(flux, bounds) ** 2
    if args.four_points_as_original:
        bounds = _without_rounded_away(time, flux, bounds, args)
    points, squares, parameters = fit_segments(time, flux, bounds, spacings, *options, np.empty(0)).T
    if not (points > 0).any():
        raise LightCurveError(
            f"no knot spacing from {args.bkspace_min:g} to {args.bkspace_max:g} days fits"
            if (points < 0).any()
            else f"no stretch without a gap has the {FEWEST_POINTS} points that a trend needs"
        )
    penalty = args.penalty_coeff * parameters * np.log(np.maximum(points, 1))
    bic = np.where(points > 0, points * np.log(2 * np.pi * variance) + squares / variance + penalty, np.inf)
    best = int(np.argmin(bic))
    values = np.full(time.size, np.nan)
    fit_segments(time, flux, bounds, spacings[best : best + 1], *options, values)
    return Trend(values, float(spacings[best]), float(bic[best]))


def _without_rounded_away(time: Floats, flux: Floats, bounds: Ints, args: NormalizeArgs) -> Ints:
    """Bounds that cut in two, and so leave unfitted, each 4-point segment that the original loses."""
    for start in bounds[:-1][np.diff(bounds) == FEWEST_POINTS]:
        times = time[start : start + FEWEST_POINTS]
        values = flux[start : start + FEWEST_POINTS]
        if (span := np.ptp(times)) < 2 * args.bkspace_min and np.ptp(values) and args.max_fits > 1:
            with warnings.catch_warnings(action="ignore"):
                from pydl.pydlutils.bspline import iterfit

                scaled = (times - times[0]) / span
                fitted = iterfit(scaled, values, bkspace=args.bkspace_min / span)[0].value(scaled)[0]
            if not robust_keep(values - fitted, args.outlier_cut).all():
                bounds = np.union1d(bounds, [start + 2])
    return bounds


def _point_scatter(flux: Floats, bounds: Ints) -> float:
    inner = bounds[(bounds > 0) & (bounds < flux.size)]
    steps = np.abs(np.delete(np.diff(flux), inner - 1))
    if not steps.size:
        return 1.0
    # Coarsely rounded or noiseless flux has a median step of 0, which the criterion cannot take.
    typical = median(steps) or float(steps.mean()) or 1e-12 * max(abs(float(flux[0])), 1.0)
    return 1.48 * typical / np.sqrt(2)


def fit_trend(time: Floats, flux: Floats, bounds: Ints, settings: ProcessingSettings) -> Trend:
    """The trend of the segments `bounds[i]:bounds[i + 1]`, by the method that the settings name."""
    if settings.normalize_method == "spline":
        return spline_trend(time, flux, bounds, settings.normalize_args)
    fit = _biweight if settings.normalize_method == "biweight" else _own_detrender
    values = np.full(time.size, np.nan)
    for start, stop in pairwise(bounds):
        if stop - start >= FEWEST_POINTS:
            values[start:stop] = fit(time[start:stop], flux[start:stop], settings)
    return Trend(values)


def _biweight(time: Floats, flux: Floats, settings: ProcessingSettings) -> Floats:
    """wotan's sliding biweight (Hippke et al. 2019)."""
    from wotan import flatten

    level, window = median(flux), settings.normalize_args.window_days
    with warnings.catch_warnings(action="ignore"):
        _, trend = flatten(
            time, flux / level, method="biweight", window_length=window, break_tolerance=0, return_trend=True
        )
    return np.asarray(trend * level)


def _own_detrender(time: Floats, flux: Floats, settings: ProcessingSettings) -> Floats:
    what = f"the detrender {settings.normalize_method}"
    function = load_object(settings.normalize_method, what, SettingsError)
    # Its error is not a LightCurveError, which would be taken to mean that a mask left too few points.
    with blamed_on(what, PlugInError):
        trend = np.asarray(function(time.copy(), flux.copy(), **settings.arguments), np.float64)
    if trend.shape != time.shape:
        raise PlugInError(
            f"{what} must give the trend at each of {time.size} points, and gave the shape {trend.shape}"
        )
    return trend
