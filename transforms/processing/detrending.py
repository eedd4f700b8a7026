"""Split at gaps, fit the trend, divide by it, cut outliers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, check_columns
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import robust_keep
from exobeam.transforms.processing.adaptive_trend import adaptive_trend, by_cadence, stretch_bounds
from exobeam.transforms.processing.masks import in_transits, transit_cores
from exobeam.transforms.processing.trend import Trend, fit_trend


@dataclass(frozen=True)
class Detrended:
    """A light curve divided by its trend.

    Attributes:
        time: in days, in order. In a pipeline, days since BJD 2454833.
        flux: near 1 outside transits.
        trend: what the flux was divided by.
        centroids: shape (2, points), in pixels; NaN where a file has none.
        knot_spacing_days: how supple the trend is. For `spline`, the spacing that was chosen, with its `bic`.
    """

    time: Floats
    flux: Floats
    trend: Floats
    centroids: Floats | None = None
    knot_spacing_days: float = np.nan
    bic: float = np.nan

    def __post_init__(self) -> None:
        check_columns(self, floats=("time", "flux", "trend", "centroids"))

    def finite(self) -> "Detrended":
        """The points that have a time and a flux."""
        curve = self.select(np.isfinite(self.time + self.flux))
        if not curve.time.size:
            raise LightCurveError("the detrended curve has no point left")
        return curve

    def select(self, keep: Bools) -> "Detrended":
        """The points where `keep` is true."""
        if keep.all():
            return self
        centroids = None if self.centroids is None else self.centroids.compress(keep, axis=1)
        return replace(
            self, time=self.time[keep], flux=self.flux[keep], trend=self.trend[keep], centroids=centroids
        )


def process_light_curve(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Detrended:
    """Detrend finite pieces. `events` are the star's known ones, masked if the settings say so."""
    pieces = by_cadence(pieces) if settings.normalize_method == "adaptive" else pieces
    time = np.concatenate([piece.time for piece in pieces])
    flux = np.concatenate([piece.flux for piece in pieces])
    sizes = [piece.time.size for piece in pieces]
    if settings.normalize_method == "none":
        trend = Trend(np.repeat([median(piece.flux) for piece in pieces], sizes))
    else:
        gaps = np.flatnonzero(np.diff(time) > settings.gap_width) + 1
        bounds = np.union1d(np.cumsum([0, *sizes]), gaps)
        masks = events if settings.mask_events else ()
        if settings.normalize_method == "adaptive":
            trend = _fit_adaptive(time, flux, bounds, np.cumsum([0, *sizes]), masks, settings)
        else:
            trend = _fit(time, flux, bounds, masks, settings)

    with np.errstate(divide="ignore", invalid="ignore"):
        flux /= trend.values
    curve = Detrended(time, flux, trend.values, _centroids(pieces), trend.knot_spacing_days, trend.bic)
    curve = curve.select(np.isfinite(flux))
    if not curve.time.size:
        raise LightCurveError("no point has a trend")
    keep = np.ones(curve.time.size, bool)
    for cut, side in ((settings.upward_outlier_sigma_cut, 1), (settings.downward_outlier_sigma_cut, -1)):
        if cut is not None:
            keep &= robust_keep(curve.flux, cut) | (side * (curve.flux - median(curve.flux)) <= 0)
    return curve.select(keep)


def _centroids(pieces: Sequence[Piece]) -> Floats | None:
    if all(piece.centroids is None for piece in pieces):
        return None
    parts = [np.full((2, p.time.size), np.nan) if p.centroids is None else p.centroids for p in pieces]
    return np.concatenate(parts, axis=1)


def _fit_adaptive(
    time: Floats,
    flux: Floats,
    bounds: Ints,
    pieces: Ints,
    events: Sequence[Ephemeris],
    settings: ProcessingSettings,
) -> Trend:
    masked = in_transits(time, events, settings.event_width_factor, settings.max_masked_fraction)
    cores = transit_cores(time, events, settings.max_masked_fraction)
    widest_mask = settings.event_width_factor * max((x.duration_days for x in events), default=0.0)
    stretches, cut = stretch_bounds(time, pieces, bounds), settings.normalize_args.outlier_cut
    values, scale = adaptive_trend(
        time, flux, bounds, stretches, masked, cores, min(1.4 * widest_mask, 1.0), cut
    )
    # A plain spline with knots half a scale apart is about as supple.
    return Trend(values, knot_spacing_days=scale / 2)


def _fit(
    time: Floats, flux: Floats, bounds: Ints, events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Trend:
    if not events:
        return fit_trend(time, flux, bounds, settings)
    masked = in_transits(time, events, settings.event_width_factor, settings.max_masked_fraction)
    if settings.max_masked_fraction is None:
        return _fit_masked(time, flux, bounds, ~masked, settings)

    with suppress(LightCurveError):
        trend = _fit_masked(time, flux, bounds, ~masked, settings)
        if (lost := np.isnan(trend.values)).any():
            args = settings.normalize_args
            if np.isfinite(spacing := trend.knot_spacing_days):
                args = args.model_copy(update={"bkspace_min": spacing, "bkspace_num": 1})
            same_spacing = settings.model_copy(update={"normalize_args": args})
            with suppress(LightCurveError):
                trend.values[lost] = fit_trend(
                    time[lost], flux[lost], _among(lost, bounds), same_spacing
                ).values
        return trend
    return fit_trend(time, flux, bounds, settings)


def _among(keep: Bools, bounds: Ints) -> Ints:
    """Segment bounds, counted among the kept points."""
    return np.searchsorted(np.flatnonzero(keep), bounds)


def _fit_masked(time: Floats, flux: Floats, bounds: Ints, keep: Bools, settings: ProcessingSettings) -> Trend:
    """Fit the kept points. The trend is straight across the rest, and flat at a segment's ends."""
    kept_time, kept_bounds = time[keep], _among(keep, bounds)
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
