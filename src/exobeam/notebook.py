"""A light curve in; a detrended curve, views, a periodogram or a score out.

A light curve is `time` and `flux`: arrays, astropy's Time and quantities, or lists with one of each for
every sector, in any order. Or it is a lightkurve LightCurve, or a collection of them, with no `flux`.
Plain times and epochs are in days, in any one system. Every function takes `config`, as the commands do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.served_model import ServedModel
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.examples import event_feature_specs
from exobeam.transforms.lightcurves.arrays import GivenCurve, given_curve, in_unit
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.epoch_check import refuse_slipped_epoch
from exobeam.transforms.processing.features import Features, event_features
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.scoring.model import check_inputs, event_model, settings_for, warn_of_user_steps
from exobeam.transforms.scoring.rows import model_inputs
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.search.results import summary_of
from exobeam.transforms.search.samples import binned, take_samples
from exobeam.transforms.stars import SearchSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# An event as (period in days, epoch, duration in hours), or the same as quantities.
EventTuple = tuple[Any, Any, Any]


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


@dataclass(frozen=True)
class FoundEvent:
    """A periodic signal. `epoch` is in the light curve's own times, and the rest is as in events.csv."""

    period_days: float
    epoch: float
    duration_hours: float
    depth_ppm: float
    snr: float
    transits: int
    other_periods_days: tuple[float, ...]


@dataclass(frozen=True)
class FoundSingle:
    """A transit that was seen once. `periods_days` are the ranges that the data allow."""

    epoch: float
    duration_hours: float
    depth_ppm: float
    snr: float
    periods_days: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class FoundTransits(Sequence[FoundEvent]):
    """What a search of one light curve found. It can be indexed and looped over as its `events` can."""

    events: list[FoundEvent]
    single_transits: list[FoundSingle]
    summary: SearchSummary
    _search: StarSearch = field(repr=False, compare=False)

    def __getitem__(self, index: Any) -> Any:
        return self.events[index]

    def __len__(self) -> int:
        return len(self.events)

    def plot(self) -> "Figure":
        """A matplotlib figure of the detrended curve, the periodogram and each fold."""
        from exobeam.transforms.pictures.search import search_figure

        return search_figure(self._search)

    def _repr_png_(self) -> bytes:
        from exobeam.transforms.pictures.style import to_png

        return to_png(self.plot())


def find_transits(time: Any, flux: Any = None, *, config: Config = None) -> FoundTransits:
    """Search one light curve, as `exobeam search` does. In a notebook the result shows as its plot.

    Example:
        >>> found = exobeam.find_transits(lightkurve.read("tess_lc.fits"))
        >>> found[0].period_days
    """
    given, settings = (
        given_curve(time, flux),
        load_settings(_settings(config), {"search.records": ["periodograms"]}),
    )
    search = StarSearch(given.pieces, given.stellar, settings).run()
    events = [
        FoundEvent(
            x.ephemeris.period_days,
            x.ephemeris.epoch,
            24 * x.ephemeris.duration_days,
            1e6 * x.depth,
            x.snr,
            x.transits,
            x.other_periods_days,
        )
        for x in search.detections
    ]
    singles = [
        FoundSingle(x.epoch, 24 * x.duration_days, 1e6 * x.depth, x.snr, x.periods_days)
        for x in search.singles
    ]
    return FoundTransits(events, singles, summary_of(search), search)


def detrend(
    time: Any, flux: Any = None, *, events: Sequence[EventTuple] = (), config: Config = None
) -> Detrended:
    """Divide out the trend. Returns `time`, `flux`, `trend` and `knot_spacing_days`.

    NaN and masked points are dropped. `events` are masked from the fit.
    """
    given = given_curve(time, flux)
    masked = [given.ephemeris(*x) for x in events]
    curve = process_light_curve(given.pieces, masked, _settings(config).processing)
    for event in masked:
        refuse_slipped_epoch(curve, event)
    return curve


def views(
    time: Any,
    flux: Any = None,
    *,
    period_days: Any,
    epoch: Any,
    duration_hours: Any,
    other_events: Sequence[EventTuple] = (),
    config: Config = None,
) -> Features:
    """Detrend, and return one event's views and scalars by name, as `prepare` would write them."""
    given = given_curve(time, flux)
    return _features(
        given, given.ephemeris(period_days, epoch, duration_hours), other_events, _settings(config)
    )


def periodogram(
    time: Any, flux: Any = None, *, periods_days: ArrayLike | None = None, config: Config = None
) -> BoxPeriodogram:
    """Detrend, and run box least squares on the grid of the `search` settings or on `periods_days`."""
    settings = _settings(config)
    given = given_curve(time, flux)
    filters = Filters(take_samples(binned(given.pieces), (), settings.processing))
    samples = filters.samples
    density = Density.of(given.stellar, settings.search)
    if periods_days is None:
        periods = period_grid(samples.span_days, samples.observed_days, density, settings.search)
    else:
        periods = np.unique(in_unit(periods_days, "d", "periods_days"))
        if not (periods.size and periods[0] >= 0.05 and periods[-1] <= 2 * samples.span_days):
            raise InputError(
                f"periods_days must lie between 0.05 and twice the {samples.span_days:g} days of data"
            )
    found = box_periodogram(filters, periods, density)
    aliases = found.aliases(next(found.peaks()))
    box = best_box(filters, rough_box(filters, float(aliases[0]), density), aliases)
    best = box.ephemeris
    return BoxPeriodogram(
        periods, found.power, found.sde, best.period_days, best.epoch, 24 * best.duration_days, box.snr
    )


def score(
    time: Any,
    flux: Any = None,
    *,
    model_dir: storage.PathLike,
    period_days: Any,
    epoch: Any,
    duration_hours: Any,
    other_events: Sequence[EventTuple] = (),
) -> float:
    """A model's score for one event, preprocessed with the settings stored in the model."""
    export, card = event_model(model_dir)
    given = given_curve(time, flux)
    event = given.ephemeris(period_days, epoch, duration_hours)
    settings = settings_for(card, Settings())
    warn_of_user_steps(card)
    check_inputs(card, event_feature_specs(settings), "a light curve alone")
    features = _features(given, event, other_events, settings)
    features |= {"period_days": event.period_days, "duration_days": event.duration_days}
    inputs = model_inputs({name: np.atleast_1d(x) for name, x in features.items()}, card)
    return float(
        ServedModel(export).score_features({name: x[None] for name, x in inputs.items()})["score"][0]
    )


def _settings(config: Config) -> Settings:
    settings = load_settings(config)
    load_plug_ins(settings)
    return settings


def _features(
    given: GivenCurve, event: Ephemeris, others: Sequence[EventTuple], settings: Settings
) -> Features:
    rest = [given.ephemeris(*x) for x in others]
    curve = process_light_curve(given.pieces, [event, *rest], settings.processing)
    refuse_slipped_epoch(curve, event)
    return event_features(FoldedEvent(curve, event, rest, given.stellar), settings.views)
