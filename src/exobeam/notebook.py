"""Arrays in; a detrended curve, views, a periodogram or a score out.

Times and epochs are in days, in any one system. Every function takes `config`, as the commands do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.served_model import ServedModel
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.examples import event_feature_specs
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters, check_points
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.features import Features, event_features
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.scoring.model import check_inputs, event_model, settings_for, warn_of_user_steps
from exobeam.transforms.scoring.rows import model_inputs
from exobeam.transforms.search.dips import to_dips
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.search.refining import NoiseCurve, best_box

# An event as (period in days, epoch, duration in hours).
EventTuple = tuple[float, float, float]


@dataclass(frozen=True)
class BoxPeriodogram:
    """The periodogram, and the best box at its highest peak. Nothing here has been vetted."""

    period_days: Floats
    power: Floats
    sde: Floats
    best_period_days: float
    best_epoch: float
    best_duration_hours: float
    best_snr: float


def detrend(
    time: ArrayLike, flux: ArrayLike, *, events: Sequence[EventTuple] = (), config: Config = None
) -> Detrended:
    """Divide out the trend. Returns `time`, `flux`, `trend` and `knot_spacing_days`.

    `time` and `flux` are one array each, or a list of arrays with one for each quarter or sector.
    NaN and masked points are dropped. `events` are masked from the fit.
    """
    return process_light_curve(
        _pieces(time, flux), [Ephemeris.checked(*x) for x in events], _settings(config).processing
    )


def views(
    time: ArrayLike,
    flux: ArrayLike,
    *,
    period_days: float,
    epoch: float,
    duration_hours: float,
    other_events: Sequence[EventTuple] = (),
    config: Config = None,
) -> Features:
    """Detrend, and return one event's views and scalars by name, as `prepare` would write them."""
    return _features(time, flux, (period_days, epoch, duration_hours), other_events, _settings(config))


def periodogram(
    time: ArrayLike, flux: ArrayLike, *, periods_days: ArrayLike | None = None, config: Config = None
) -> BoxPeriodogram:
    """Detrend, and run box least squares on the grid of the `search` settings or on `periods_days`."""
    settings = _settings(config)
    curve = process_light_curve(_pieces(time, flux), (), settings.processing)
    dips = to_dips(curve.time, curve.flux)
    density = Density.of(StellarParameters(), settings.search)
    if periods_days is None:
        periods = period_grid(dips.span_days, dips.observed_days, density, settings.search)
    else:
        periods = np.unique(_floats(periods_days))
        if not (periods.size and periods[0] >= 0.05 and periods[-1] <= 2 * dips.span_days):
            raise InputError(
                f"periods_days must lie between 0.05 and twice the {dips.span_days:g} days of data"
            )
    found = box_periodogram(dips, periods, density)
    box = best_box(dips, float(periods[next(found.peaks())]), density, NoiseCurve(dips))
    best = box.ephemeris
    return BoxPeriodogram(
        periods, found.power, found.sde, best.period_days, best.epoch, 24 * best.duration_days, box.snr
    )


def score(
    time: ArrayLike,
    flux: ArrayLike,
    *,
    model_dir: storage.PathLike,
    period_days: float,
    epoch: float,
    duration_hours: float,
    other_events: Sequence[EventTuple] = (),
) -> float:
    """A model's score for one event, preprocessed with the settings stored in the model."""
    export, card = event_model(model_dir)
    event = (period_days, epoch, duration_hours)
    settings = settings_for(card, Settings())
    warn_of_user_steps(card)
    check_inputs(card, event_feature_specs(settings), "a light curve alone")
    features = _features(time, flux, event, other_events, settings)
    features |= {"period_days": float(period_days), "duration_days": duration_hours / 24}
    inputs = model_inputs({name: np.atleast_1d(x) for name, x in features.items()}, card)
    return float(
        ServedModel(export).score_features({name: x[None] for name, x in inputs.items()})["score"][0]
    )


def _settings(config: Config) -> Settings:
    settings = load_settings(config)
    load_plug_ins(settings)
    return settings


def _features(
    time: ArrayLike, flux: ArrayLike, event: EventTuple, others: Sequence[EventTuple], settings: Settings
) -> Features:
    own, *rest = (Ephemeris.checked(*x) for x in (event, *others))
    curve = process_light_curve(_pieces(time, flux), [own, *rest], settings.processing)
    return event_features(FoldedEvent(curve, own, rest, StellarParameters()), settings.views)


def _floats(values: object) -> Floats:
    """Also takes astropy's Time, Quantity and masked arrays, as lightkurve gives them."""
    values = getattr(values, "value", values)
    plain = np.array(getattr(values, "unmasked", values), np.float64)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        plain[np.broadcast_to(values.mask, plain.shape)] = np.nan
    return plain


def _pieces(time: Any, flux: Any) -> list[Piece]:
    several = (
        isinstance(time, list | tuple)
        and isinstance(flux, list | tuple)
        and time
        and not np.isscalar(time[0])
    )
    times, fluxes = (list(map(_floats, x if several else [x])) for x in (time, flux))
    if [x.shape for x in times] != [x.shape for x in fluxes] or any(x.ndim != 1 for x in times):
        raise InputError(
            f"time and flux must be 1-D and of one length, got {[x.shape for x in times]} and "
            f"{[x.shape for x in fluxes]}"
        )
    finite = (
        Piece("", "arrays", None, None, x, y, "flux").finite() for x, y in zip(times, fluxes, strict=True)
    )
    pieces = sorted((piece for piece in finite if piece.time.size), key=lambda piece: piece.time[0])
    if not pieces:
        raise InputError("the light curve has no finite point")
    check_points(
        np.concatenate([x.time for x in pieces]), np.concatenate([x.flux for x in pieces]), "the light curve"
    )
    return pieces
