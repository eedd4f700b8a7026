"""The views and scalars of an event. Each is one class here, listed in `chosen_features`."""

import copy
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from exobeam.configs import views as options
from exobeam.configs.views import ViewSettings
from exobeam.errors import LightCurveError, PlugInError, SettingsError
from exobeam.transforms.features.embedding import FoldedEmbeddings
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.features.images import PixelImages
from exobeam.transforms.features.vetting_scalars import VETTING_SCALARS
from exobeam.transforms.features.views import bin_globally, bin_locally, normalise
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA
from exobeam.user_code import load_object, report_user_errors

Features = dict[str, Floats | float]
Shapes = dict[str, tuple[int, ...]]
Values = tuple[Floats | float, ...]
SCALAR = (1,)


class FeatureGroup(Protocol):
    """Features that are computed together."""

    def shapes(self) -> Shapes:
        """Returns each feature's shape, by its name in the example."""

    def compute(self, event: FoldedEvent) -> Values:
        """Returns the features' values, in the order of `shapes`."""


@dataclass(frozen=True)
class MainView:
    """AstroNet's global or local view and, on request, each bin's scatter and whether it has data."""

    name: str
    view: options.GlobalView | options.LocalView
    scatter: bool

    def shapes(self) -> Shapes:
        suffixes = ("", "_scatter", "_mask") if self.scatter else ("",)
        return {self.name + suffix: (self.view.bins,) for suffix in suffixes}

    def compute(self, event: FoldedEvent) -> Values:
        phase, flux, ephemeris = event.phase_days, event.curve.flux, event.ephemeris
        if isinstance(self.view, options.GlobalView):
            binned = bin_globally(phase, flux, ephemeris.period_days, self.view, scatter=self.scatter)
        else:
            binned = bin_locally(phase, flux, ephemeris, self.view, scatter=self.scatter)
        empty = binned.counts == 0
        values, scale = normalise(binned.filled(median(flux)) if empty.any() else binned.values)
        if not self.scatter:
            return (values,)
        scatter = np.where(empty, 0.0, MAD_TO_SIGMA * binned.scatter / scale)
        return values, scatter, (~empty).astype(np.float64)


@dataclass(frozen=True)
class OddEvenViews:
    view: options.TransitView

    def shapes(self) -> Shapes:
        return dict.fromkeys(("odd_view", "even_view"), (self.view.bins,))

    def compute(self, event: FoldedEvent) -> Values:
        return event.diagnostics.odd_even_views(self.view)


@dataclass(frozen=True)
class SecondaryView:
    view: options.TransitView

    def shapes(self) -> Shapes:
        return {"secondary_view": (self.view.bins,), "secondary_phase": SCALAR}

    def compute(self, event: FoldedEvent) -> Values:
        return event.diagnostics.secondary_view(self.view), event.diagnostics.secondary[0]


@dataclass(frozen=True)
class CentroidMotion:
    """The centroid's view, its shift in transit and that shift's significance, as far as they are enabled."""

    view: options.TransitView
    scalars: bool

    def shapes(self) -> Shapes:
        shapes: Shapes = {"centroid_view": (self.view.bins,)} if self.view.enabled else {}
        if self.scalars:
            shapes |= {"centroid_shift_pixels": SCALAR, "centroid_sigma": SCALAR}
        return shapes

    def compute(self, event: FoldedEvent) -> Values:
        view, shift_pixels, sigma = event.diagnostics.centroid_motion(self.view)
        values: Values = (view,) if self.view.enabled else ()
        if self.scalars:
            values += (shift_pixels, sigma)
        return values


@dataclass(frozen=True)
class HalfPeriodView:
    view: options.TransitView

    def shapes(self) -> Shapes:
        return {"half_period_view": (self.view.bins,)}

    def compute(self, event: FoldedEvent) -> Values:
        return (event.diagnostics.half_period_view(self.view),)


@dataclass(frozen=True)
class DoublePeriodView:
    view: options.DoublePeriodView

    def shapes(self) -> Shapes:
        return {"double_period_view": (self.view.bins,)}

    def compute(self, event: FoldedEvent) -> Values:
        return (event.diagnostics.double_period_view(self.view),)


@dataclass(frozen=True)
class SingleTransitViews:
    view: options.SingleTransitViews

    def shapes(self) -> Shapes:
        return {"single_transit_views": (self.view.transits, self.view.bins)}

    def compute(self, event: FoldedEvent) -> Values:
        return (event.diagnostics.single_transit_views(self.view),)


class TransitScalars:
    def shapes(self) -> Shapes:
        transit = ("transit_depth_ppm", "transit_snr", "transit_count", "noise_ppm", "odd_even_sigma")
        secondary = ("secondary_phase", "secondary_depth_ppm", "secondary_sigma")
        return dict.fromkeys((*transit, *secondary, "odd_even_timing_sigma"), SCALAR)

    def compute(self, event: FoldedEvent) -> Values:
        diagnostics = event.diagnostics
        secondary_phase, secondary_depth, secondary_sigma = diagnostics.secondary
        return (
            1e6 * diagnostics.depth,
            diagnostics.snr,
            float(diagnostics.transits_with_data.size),
            1e6 * diagnostics.point_sigma,
            diagnostics.odd_even_sigma,
            secondary_phase,
            1e6 * secondary_depth,
            secondary_sigma,
            diagnostics.odd_even_timing_sigma,
        )


class VettingScalars:
    def shapes(self) -> Shapes:
        return dict.fromkeys(VETTING_SCALARS, SCALAR)

    def compute(self, event: FoldedEvent) -> Values:
        return tuple(event.vetting.get(name, np.nan) for name in VETTING_SCALARS)


class StellarScalars:
    _NAMES = ("teff_k", "logg", "radius_solar", "metallicity", "magnitude")

    def shapes(self) -> Shapes:
        return {f"star_{name}": SCALAR for name in self._NAMES}

    def compute(self, event: FoldedEvent) -> Values:
        return tuple(getattr(event.stellar, name) for name in self._NAMES)


@dataclass(frozen=True)
class CustomFeature:
    """A user's own view or scalar."""

    name: str
    settings: options.CustomScalar

    def shapes(self) -> Shapes:
        view = self.settings
        if not isinstance(view, options.CustomView):
            return {self.name: SCALAR}
        return {self.name: (view.channels, view.bins) if view.channels else (view.bins,)}

    def compute(self, event: FoldedEvent) -> Values:
        is_view = isinstance(self.settings, options.CustomView)
        shape = self.shapes()[self.name][::-1]  # A function gives bins by channels.
        description = f"the {'view' if is_view else 'scalar'} {self.name} ({self.settings.function})"
        function = load_object(self.settings.function, description, SettingsError)
        # The function gets a copy, so that changing an array in place cannot alter other features.
        event_copy = replace(event, curve=copy.deepcopy(event.curve))
        with report_user_errors(description, PlugInError):
            if not is_view:
                return (float(function(event_copy, **self.settings.arguments)),)
            view = np.asarray(function(event_copy, shape[0], **self.settings.arguments), np.float64)
        if view.shape != shape:
            raise PlugInError(
                f"{description} must give {' by '.join(map(str, shape))} values, "
                f"and gave the shape {view.shape}"
            )
        if not np.isfinite(view).all():
            raise PlugInError(
                f"{description} gave NaN or infinity, which a model cannot read: fill its empty bins"
            )
        return (view.T,)


def chosen_features(settings: ViewSettings) -> list[FeatureGroup]:
    """Returns the feature groups that the settings ask for, the built-in ones first."""
    built_in: list[tuple[FeatureGroup, bool]] = [
        (MainView("global_view", settings.global_view, settings.scatter), True),
        (MainView("local_view", settings.local_view, settings.scatter), True),
        (OddEvenViews(settings.odd_even), settings.odd_even.enabled),
        (SecondaryView(settings.secondary), settings.secondary.enabled),
        (CentroidMotion(settings.centroid, settings.scalars), settings.centroid.enabled or settings.scalars),
        (HalfPeriodView(settings.half_period), settings.half_period.enabled),
        (DoublePeriodView(settings.double_period), settings.double_period.enabled),
        (SingleTransitViews(settings.single_transits), settings.single_transits.enabled),
        (FoldedEmbeddings(settings.embedding), bool(settings.embedding.model_dir)),
        (PixelImages(settings.images), settings.images.enabled),
        (TransitScalars(), settings.scalars),
        (StellarScalars(), settings.scalars),
        (VettingScalars(), settings.vetting),
    ]
    groups = [group for group, wanted in built_in if wanted]
    for name, custom in (*settings.custom.items(), *settings.custom_scalars.items()):
        groups.append(CustomFeature(name, custom))
    return groups


def needs_centroids(settings: ViewSettings) -> bool:
    return any(
        isinstance(group, CentroidMotion | VettingScalars | CustomFeature)
        for group in chosen_features(settings)
    )


def feature_shapes(settings: ViewSettings, taken: tuple[str, ...] = ()) -> Shapes:
    """Returns the shape of each feature that `event_features` computes, by name.

    Raises SettingsError if a custom feature has the name of another feature, or one of the names in `taken`.
    """
    shapes: Shapes = {}
    for group in chosen_features(settings):
        if isinstance(group, CustomFeature) and group.name in (*shapes, *taken):
            raise SettingsError(
                f"views: there is a feature named {group.name} already; give yours another name"
            )
        shapes |= group.shapes()
    return shapes


def event_features(event: FoldedEvent, settings: ViewSettings) -> Features:
    """Computes the views and scalars that the settings ask for, by name."""
    if settings.require_transit_data and np.abs(event.phase_days).min() >= event.ephemeris.duration_days / 2:
        raise LightCurveError("none of its transits has data")
    features: Features = {}
    for group in chosen_features(settings):
        features.update(zip(group.shapes(), group.compute(event), strict=True))
    return features
