"""Detrending: splits a light curve at its gaps, fits the trend, divides by it and cuts outliers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.adaptive import (
    adaptive_trend,
    point_sigma,
    sector_bounds,
    split_by_cadence,
)
from exobeam.transforms.detrending.masks import in_transits, transit_cores
from exobeam.transforms.detrending.nights import gap_days
from exobeam.transforms.detrending.trend import Trend, fit_trend
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, check_and_convert_arrays, joined_centroids
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_keep


@dataclass(frozen=True)
class Detrended:
    """A light curve divided by its trend.

    Attributes:
        time: the time of each point in days, in order. In a pipeline, it is days since BJD 2454833.
        flux: the flux divided by the trend, which is near 1 outside transits.
        trend: the trend at each point, in the unit of the flux before detrending.
        centroids: the position of the centre of light in pixels, with shape (2, points). It is NaN where
            a file has no centroids, and None if no file's centroids were read.
        knot_spacing_days: how flexible the trend is, in days. For the `spline` method it is the knot
            spacing that was chosen, and for `adaptive` that of an equally flexible spline. Otherwise NaN.
        bic: the Bayesian information criterion of the chosen spacing, for the `spline` method. Otherwise NaN.

    Raises:
        ValueError: if an array's shape does not match `time`.

    Example:
        >>> curve = exobeam.detrend(time, flux)
        >>> without_flares = curve.select(curve.flux < 1.01)
    """

    time: Floats
    flux: Floats
    trend: Floats
    centroids: Floats | None = None
    knot_spacing_days: float = np.nan
    bic: float = np.nan

    def __post_init__(self) -> None:
        check_and_convert_arrays(self, floats=("time", "flux", "trend", "centroids"))

    def finite(self) -> "Detrended":
        """Drops the points whose time or flux is NaN or infinite.

        Returns:
            The curve with the remaining points.

        Raises:
            LightCurveError: if no point remains.
        """
        curve = self.select(np.isfinite(self.time + self.flux))
        if not curve.time.size:
            raise LightCurveError("the detrended curve has no point left")
        return curve

    def select(self, keep: Bools | Ints) -> "Detrended":
        """Keeps the chosen points in all of the curve's arrays.

        Args:
            keep: a boolean array with one entry for each point, true for those to keep; or their indices.

        Returns:
            A curve with only those points. It is this same object if all are kept.
        """
        if keep.dtype == bool and keep.all():
            return self
        centroids = None if self.centroids is None else np.ascontiguousarray(self.centroids[:, keep])
        return replace(
            self, time=self.time[keep], flux=self.flux[keep], trend=self.trend[keep], centroids=centroids
        )


def process_light_curve(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Detrended:
    """Detrends pieces that hold no NaN. The star's known `events` are masked if the settings say so."""
    pieces = split_by_cadence(pieces) if settings.normalize_method == "adaptive" else pieces
    time = np.concatenate([piece.time for piece in pieces])
    flux = np.concatenate([piece.flux for piece in pieces])
    sizes = [piece.time.size for piece in pieces]
    if settings.normalize_method == "none":
        trend = Trend(np.repeat([median(piece.flux) for piece in pieces], sizes))
    else:
        gaps = np.flatnonzero(np.diff(time) > gap_days(time, settings)) + 1
        piece_bounds = np.cumsum([0, *sizes])
        bounds = np.union1d(piece_bounds, gaps)
        masked_events = events if settings.mask_events else ()
        if settings.normalize_method == "adaptive":
            trend = _fit_adaptive(time, flux, bounds, piece_bounds, masked_events, settings)
        else:
            trend = _fit_around_events(time, flux, bounds, masked_events, settings)

    with np.errstate(divide="ignore", invalid="ignore"):
        flux /= trend.values
    centroids = joined_centroids(pieces) if any(x.centroids is not None for x in pieces) else None
    curve = Detrended(time, flux, trend.values, centroids, trend.knot_spacing_days, trend.bic)
    curve = curve.select(np.isfinite(flux))
    if not curve.time.size:
        raise LightCurveError("no point has a trend")
    keep = np.ones(curve.time.size, bool)
    for cut, side in ((settings.upward_outlier_sigma_cut, 1), (settings.downward_outlier_sigma_cut, -1)):
        if cut is not None:
            on_other_side = side * (curve.flux - median(curve.flux)) <= 0
            keep &= robust_keep(curve.flux, cut) | on_other_side
    return curve.select(keep)


def relative_errors(curve: Detrended, pieces: Sequence[Piece]) -> Floats:
    """Returns the errors of the detrended flux. Where a piece has none, its scatter stands in for them."""
    errors = []
    for piece in pieces:
        given = np.nan if piece.flux_error is None else piece.flux_error
        errors.append(np.where(given > 0, given, np.full(piece.time.size, point_sigma(piece.flux))))
    points = np.searchsorted(np.concatenate([piece.time for piece in pieces]), curve.time)
    return np.asarray(np.concatenate(errors)[points] / np.abs(curve.trend))


def _fit_adaptive(
    time: Floats,
    flux: Floats,
    bounds: Ints,
    piece_bounds: Ints,
    events: Sequence[Ephemeris],
    settings: ProcessingSettings,
) -> Trend:
    masked = in_transits(time, events, settings.event_width_factor, settings.max_masked_fraction)
    cores = transit_cores(time, events, settings.max_masked_fraction)
    longest_duration = max((event.duration_days for event in events), default=0.0)
    widest_mask_days = settings.event_width_factor * longest_duration
    least_scale_days = min(1.4 * widest_mask_days, 1.0)
    sectors = sector_bounds(time, piece_bounds, bounds)
    cut = settings.normalize_args.outlier_cut
    values, scale = adaptive_trend(time, flux, bounds, sectors, masked, cores, least_scale_days, cut)
    # A plain spline with knots half a scale apart is about as flexible.
    return Trend(values, knot_spacing_days=scale / 2)


def _fit_around_events(
    time: Floats, flux: Floats, bounds: Ints, events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Trend:
    """Fits a spline, biweight or custom trend with the events' transits masked.

    Unless `max_masked_fraction` is None, whatever the mask leaves without a trend is fitted unmasked, be
    that some segments or the whole curve.
    """
    if not events:
        return fit_trend(time, flux, bounds, settings)
    masked = in_transits(time, events, settings.event_width_factor, settings.max_masked_fraction)
    if settings.max_masked_fraction is None:
        return _fit_masked(time, flux, bounds, ~masked, settings)

    with suppress(LightCurveError):
        trend = _fit_masked(time, flux, bounds, ~masked, settings)
        _fill_missing_trend(trend, time, flux, bounds, settings)
        return trend
    return fit_trend(time, flux, bounds, settings)


def _fill_missing_trend(
    trend: Trend, time: Floats, flux: Floats, bounds: Ints, settings: ProcessingSettings
) -> None:
    """Replaces the NaN in `trend`, where possible, with an unmasked fit at the same knot spacing."""
    missing = np.isnan(trend.values)
    if not missing.any():
        return
    args = settings.normalize_args
    if np.isfinite(trend.knot_spacing_days):
        args = args.model_copy(update={"bkspace_min": trend.knot_spacing_days, "bkspace_num": 1})
    same_spacing = settings.model_copy(update={"normalize_args": args})
    with suppress(LightCurveError):
        unmasked = fit_trend(time[missing], flux[missing], _bounds_among(missing, bounds), same_spacing)
        trend.values[missing] = unmasked.values


def _bounds_among(keep: Bools, bounds: Ints) -> Ints:
    """Converts segment bounds to indices into the array of kept points."""
    return np.searchsorted(np.flatnonzero(keep), bounds)


def _fit_masked(time: Floats, flux: Floats, bounds: Ints, keep: Bools, settings: ProcessingSettings) -> Trend:
    """Fits the kept points, interpolates linearly across the rest, and extends a segment's ends flat."""
    kept_time, kept_bounds = time[keep], _bounds_among(keep, bounds)
    fit_bounds = kept_bounds
    if settings.max_masked_fraction is not None:
        # A hole wider than a basis function would rule out the short spacings for the whole star.
        holes = np.diff(kept_time) > max(settings.gap_width, 2 * settings.normalize_args.bkspace_min)
        fit_bounds = np.union1d(kept_bounds, np.flatnonzero(holes) + 1)
    fitted = fit_trend(kept_time, flux[keep], fit_bounds, settings)

    values = np.full(time.size, np.nan)
    values[keep] = fitted.values
    for start, stop in pairwise(bounds):
        part, times = values[start:stop], time[start:stop]
        missing = np.isnan(part)
        if missing.any() and not missing.all():
            part[missing] = np.interp(times[missing], times[~missing], part[~missing])
    return replace(fitted, values=values)
