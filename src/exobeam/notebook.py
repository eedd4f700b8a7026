"""A light curve in; a detrended curve, views, its transits, a verdict or a score out.

A light curve is `time` and `flux`: arrays, astropy's Time and quantities, or lists with one of each for
every sector, in any order. Or it is a lightkurve LightCurve, or a collection of them, with no `flux`.
Plain times and epochs are in days, in any one system. Every function takes `config`, as the commands do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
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
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.epoch_check import refuse_slipped_epoch
from exobeam.transforms.processing.features import Features, event_features
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.scoring.model import (
    check_inputs,
    event_model,
    outside_training,
    settings_for,
    warn_of_outsiders,
    warn_of_user_steps,
)
from exobeam.transforms.scoring.rows import model_inputs
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.search.results import summary_of
from exobeam.transforms.search.samples import binned, take_samples
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import SearchSummary
from exobeam.transforms.vetting.rows import candidate_row
from exobeam.transforms.vetting.scalars import measure_event, star_vetting
from exobeam.transforms.vetting.star import StarVetting
from exobeam.transforms.vetting.verdicts import Finding, Parameters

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


@dataclass(frozen=True)
class EventVetting:
    """What vetting says of one event. In a notebook it shows as its vetting sheet.

    Attributes:
        verdict: planet_candidate, eclipsing_binary, off_target or false_alarm.
        reasons: each failed test, with its value and its limit.
        parameters: the fitted values with their errors. The epoch is in the light curve's own times.
        tests: every test by name, each with its `value`, `limit`, `is_made` and `failed`.
    """

    verdict: str
    reasons: str
    snr: float
    transits: int
    parameters: Parameters
    tests: dict[str, Finding] = field(repr=False)
    _draw: Callable[[], "Figure"] = field(repr=False, compare=False)

    def plot(self) -> "Figure":
        """The vetting sheet, as a matplotlib figure."""
        return self._draw()

    def _repr_png_(self) -> bytes:
        from exobeam.transforms.pictures.style import to_png

        return to_png(self.plot())


def vet_event(
    time: Any,
    flux: Any = None,
    *,
    period_days: Any,
    epoch: Any,
    duration_hours: Any,
    other_events: Sequence[EventTuple] = (),
    stellar: Mapping[str, float] | None = None,
    config: Config = None,
) -> EventVetting:
    """Recentre, fit and test one event, as `exobeam vet` does.

    Args:
        other_events: the star's other planets, which are taken out first.
        stellar: any of `radius_solar`, `teff_k` and `logg`. They outrank a LightCurve's own header.

    Example:
        >>> exobeam.vet_event(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4).verdict
        'planet_candidate'
    """
    given, settings = given_curve(time, flux), _settings(config)
    if unknown := set(stellar or ()) - (names := {x.name for x in fields(StellarParameters)}):
        raise InputError(f"stellar has no {min(unknown)}; it takes {', '.join(sorted(names))}")
    events = [given.ephemeris(*x) for x in ((period_days, epoch, duration_hours), *other_events)]
    refuse_slipped_epoch(process_light_curve(given.pieces, events, settings.processing), events[0])
    star = StellarParameters(**(stellar or {})).over(given.stellar)
    vetting = StarVetting(given.pieces, events, star, given.mission, settings)
    vetted = vetting.vet(0, evidence := vetting.evidence(0))

    def draw() -> "Figure":
        from exobeam.transforms.pictures.vetting import VettingSheet

        row = candidate_row(StarId(given.mission, 0), vetted, settings.vetting)
        return VettingSheet(evidence, row, ("d", 0.0)).figure(settings.search)

    tests = {x.name: x for x in vetted.findings}
    return EventVetting(
        vetted.verdict, vetted.reasons, vetted.snr, vetted.transits, vetted.parameters, tests, draw
    )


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
    given, settings = given_curve(time, flux), _settings(config)
    event = given.ephemeris(period_days, epoch, duration_hours)
    return event_features(_folded(given, event, other_events, settings), settings.views)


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
    model_dir: storage.PathLike | None = None,
    period_days: Any,
    epoch: Any,
    duration_hours: Any,
    other_events: Sequence[EventTuple] = (),
) -> float:
    """The built-in model's score for one event, or `model_dir`'s. The model brings its own preprocessing."""
    export, card = event_model(model_dir)
    given = given_curve(time, flux)
    event = given.ephemeris(period_days, epoch, duration_hours)
    settings = settings_for(card, Settings())
    warn_of_user_steps(card)
    check_inputs(card, event_feature_specs(settings), "a light curve alone")
    folded = _folded(given, event, other_events, settings)
    features = event_features(folded, settings.views)
    features |= {"period_days": folded.ephemeris.period_days, "duration_days": folded.ephemeris.duration_days}
    inputs = model_inputs({name: np.atleast_1d(x) for name, x in features.items()}, card)
    warn_of_outsiders([outside_training(card, "" if given.mission == "other" else given.mission, inputs)])
    return float(
        (_built_in_model() if model_dir is None else ServedModel(export)).score_features(
            {name: x[None] for name, x in inputs.items()}
        )["score"][0]
    )


def _settings(config: Config) -> Settings:
    settings = load_settings(config)
    load_plug_ins(settings)
    return settings


@cache
def _built_in_model() -> ServedModel:
    """Loading takes seconds, and a notebook scores events in a loop."""
    return ServedModel(event_model(None)[0])


def _folded(
    given: GivenCurve, event: Ephemeris, others: Sequence[EventTuple], settings: Settings
) -> FoldedEvent:
    rest, scalars = [given.ephemeris(*x) for x in others], dict[str, float]()
    curve = process_light_curve(given.pieces, [event, *rest], settings.processing)
    refuse_slipped_epoch(curve, event)
    if settings.processing.recentre:
        vetting = star_vetting(given.pieces, [event, *rest], given.mission, settings.processing)
        measured, rest = measure_event(vetting, 0), [vetting.recentred(at + 1) for at in range(len(rest))]
        event, scalars = measured.ephemeris, measured.scalars
        curve = process_light_curve(given.pieces, [event, *rest], settings.processing)
    return FoldedEvent(curve, event, rest, given.stellar, scalars)
