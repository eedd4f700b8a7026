"""Everything computed for one event, by feature name."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from exobeam.configs.views import ViewSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.transforms.processing.detrending import Detrended
from exobeam.transforms.processing.diagnostics import Diagnostics
from exobeam.transforms.processing.views import bin_globally, bin_locally, normalise

Features = dict[str, Floats | float]


def needs_centroids(settings: ViewSettings) -> bool:
    return settings.centroid.enabled or settings.scalars


def event_features(
    curve: Detrended,
    event: Ephemeris,
    others: Sequence[Ephemeris],
    stellar: StellarParameters,
    settings: ViewSettings,
) -> Features:
    """The views and scalars that `settings` ask for. `others` are the star's other events."""
    phase = fold(curve.time, event.period_days, event.epoch)
    if settings.require_transit_data and np.abs(phase).min() >= event.duration_days / 2:
        raise LightCurveError("none of its transits has data")
    features: Features = {}
    for name, binned in {
        "global_view": bin_globally(
            phase, curve.flux, event.period_days, settings.global_view, scatter=settings.scatter
        ),
        "local_view": bin_locally(phase, curve.flux, event, settings.local_view, scatter=settings.scatter),
    }.items():
        empty = binned.counts == 0
        features[name], scale = normalise(binned.filled(median(curve.flux)) if empty.any() else binned.values)
        if settings.scatter:
            features[f"{name}_scatter"] = np.where(empty, 0.0, MAD_TO_SIGMA * binned.scatter / scale)
            features[f"{name}_mask"] = (~empty).astype(np.float64)
    if settings.scalars or any(getattr(view, "enabled", False) for _, view in settings):
        features |= _diagnostic_features(Diagnostics(curve, event, others), settings)
    if settings.scalars:
        features |= {f"star_{name}": value for name, value in asdict(stellar).items()}
    return features


def _diagnostic_features(found: Diagnostics, settings: ViewSettings) -> Features:
    features: Features = {}
    if settings.odd_even.enabled:
        features["odd_view"], features["even_view"] = found.odd_even_views(settings.odd_even)
    if settings.secondary.enabled:
        features["secondary_view"] = found.secondary_view(settings.secondary)
        features["secondary_phase"] = found.secondary[0]
    if settings.half_period.enabled:
        features["half_period_view"] = found.half_period_view(settings.half_period)
    if settings.double_period.enabled:
        features["double_period_view"] = found.double_period_view(settings.double_period)
    if settings.single_transits.enabled:
        features["single_transit_views"] = found.single_transit_views(settings.single_transits)
    if needs_centroids(settings):
        view, shift_pixels, shift_sigma = found.centroid_motion(settings.centroid)
        if settings.centroid.enabled:
            features["centroid_view"] = view
        if settings.scalars:
            phase, depth, significance = found.secondary
            features |= {
                "transit_depth_ppm": 1e6 * found.depth,
                "transit_snr": found.snr,
                "transit_count": float(found.transits_with_data.size),
                "noise_ppm": 1e6 * found.point_sigma,
                "odd_even_sigma": found.odd_even_sigma,
                "secondary_phase": phase,
                "secondary_depth_ppm": 1e6 * depth,
                "secondary_sigma": significance,
                "centroid_shift_pixels": shift_pixels,
                "centroid_sigma": shift_sigma,
            }
    return features


def feature_shapes(settings: ViewSettings) -> dict[str, tuple[int, ...]]:
    """The shape of each feature of `event_features`."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name in ("global_view", "local_view"):
        for suffix in ("", "_scatter", "_mask") if settings.scatter else ("",):
            shapes[name + suffix] = (getattr(settings, name).bins,)
    for name, view in {
        "odd_view": settings.odd_even,
        "even_view": settings.odd_even,
        "secondary_view": settings.secondary,
        "half_period_view": settings.half_period,
        "centroid_view": settings.centroid,
    }.items():
        if view.enabled:
            shapes[name] = (view.bins,)
    if settings.double_period.enabled:
        shapes["double_period_view"] = (settings.double_period.bins,)
    if settings.single_transits.enabled:
        shapes["single_transit_views"] = (settings.single_transits.transits, settings.single_transits.bins)
    scalars = ["secondary_phase"] if settings.secondary.enabled or settings.scalars else []
    if settings.scalars:
        scalars += ["transit_depth_ppm", "transit_snr", "transit_count", "noise_ppm", "odd_even_sigma"]
        scalars += ["secondary_depth_ppm", "secondary_sigma", "centroid_shift_pixels", "centroid_sigma"]
        scalars += [f"star_{name}" for name in asdict(StellarParameters())]
    return shapes | dict.fromkeys(scalars, (1,))
