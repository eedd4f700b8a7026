"""Functions for one light curve in memory: detrend it, search it, and view, vet or score an event on it.

A light curve is given as `time` and `flux`. These are arrays, astropy's Time and quantities, or lists with
one of each for every sector, in any order. Or `time` is a lightkurve LightCurve, or a collection of them, and
`flux` is left out. Plain times and epochs are in days, in any one time system.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.notebook_results import BoxPeriodogram, EventVetting, FoundEvent, FoundSingle, FoundTransits
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.examples import event_feature_specs
from exobeam.transforms.lightcurves.arrays import InMemoryCurve, in_memory_curve, in_unit
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.epoch_check import check_epoch_time_system
from exobeam.transforms.processing.features import Features, event_features
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.scoring.model import (
    check_inputs,
    find_event_model,
    load_model,
    outside_training,
    settings_for_card,
    warn_of_events_outside_training,
    warn_of_user_steps,
)
from exobeam.transforms.scoring.rows import model_inputs
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.search.results import summary_of
from exobeam.transforms.search.samples import bin_pieces, prepare_samples
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.rows import candidate_row
from exobeam.transforms.vetting.scalars import measure_event, vetting_for_scalars
from exobeam.transforms.vetting.star import StarVetting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# An event as (period in days, epoch, duration in hours), or the same as quantities.
EventTuple = tuple[Any, Any, Any]


def find_transits(time: Any, flux: Any = None, *, config: Config = None) -> FoundTransits:
    """Searches one light curve for periodic and single transits, as `exobeam search` does.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        config: a preset's name, a YAML or JSON file, or a `Settings`; by default, the preset `default`. The
            sections `search` and `processing` apply.

    Returns:
        The periodic events, the single transits and a summary of the search. In a notebook the result is
            displayed as its plot.

    Raises:
        InputError: the times or the flux are not a usable light curve.
        LightCurveError: the light curve is too short to search, or cannot be detrended.
        SettingsError: `config` is wrong, or names a plug-in that cannot be loaded.

    Example:
        >>> found = exobeam.find_transits(lightkurve.read("tess_lc.fits"))
        >>> found[0].period_days
    """
    light_curve = in_memory_curve(time, flux)
    # The plot needs the periodograms, which a search keeps only on request.
    settings = load_settings(_load_settings_and_plug_ins(config), {"search.records": ["periodograms"]})
    search = StarSearch(light_curve.pieces, light_curve.stellar, settings).run()
    events = [
        FoundEvent(
            period_days=detection.ephemeris.period_days,
            epoch=detection.ephemeris.epoch,
            duration_hours=24 * detection.ephemeris.duration_days,
            depth_ppm=1e6 * detection.depth,
            snr=detection.snr,
            transits=detection.transits,
            other_periods_days=detection.other_periods_days,
        )
        for detection in search.detections
    ]
    singles = [
        FoundSingle(
            epoch=single.epoch,
            duration_hours=24 * single.duration_days,
            depth_ppm=1e6 * single.depth,
            snr=single.snr,
            periods_days=single.periods_days,
        )
        for single in search.singles
    ]
    return FoundTransits(events, singles, summary_of(search), search)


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
    """Recentres one event on its transits, fits it and runs the vetting tests, as `exobeam vet` does.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        period_days: the event's period, in days or as a quantity.
        epoch: the middle of one transit, in the same time system as the times, or as an astropy Time.
        duration_hours: the transit's duration, in hours or as a quantity.
        other_events: the star's other events, each as (period in days, epoch, duration in hours). Their
            transits are removed first.
        stellar: the star's parameters: any of `radius_solar`, `teff_k`, `logg`, `metallicity` and
            `magnitude`. They take precedence over a LightCurve's header.
        config: a preset's name, a YAML or JSON file, or a `Settings`; by default, the preset `default`. The
            section `vetting` has the tests' limits.

    Returns:
        The verdict with its reasons, the fitted parameters and every test's value. In a notebook the result
            is displayed as its vetting sheet.

    Raises:
        InputError: the light curve or an ephemeris is not usable, the epoch seems to be in another time
            system than the times, or `stellar` has an unknown key.
        LightCurveError: the light curve cannot be detrended.
        PlugInError: a detrender or a vetting test of your own failed.
        SettingsError: `config` is wrong, or names a plug-in that cannot be loaded.

    Example:
        >>> exobeam.vet_event(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4).verdict
        'planet_candidate'
    """
    light_curve = in_memory_curve(time, flux)
    settings = _load_settings_and_plug_ins(config)
    stellar_names = {parameter.name for parameter in fields(StellarParameters)}
    if unknown := set(stellar or ()) - stellar_names:
        raise InputError(f"stellar has no {min(unknown)}; it takes {', '.join(sorted(stellar_names))}")
    event = light_curve.ephemeris(period_days, epoch, duration_hours)
    events = [event, *(light_curve.ephemeris(*other) for other in other_events)]
    check_epoch_time_system(process_light_curve(light_curve.pieces, events, settings.processing), event)
    star = StellarParameters(**(stellar or {})).over(light_curve.stellar)
    vetting = StarVetting(light_curve.pieces, events, star, light_curve.mission, settings)
    evidence = vetting.evidence(0)
    vetted = vetting.vet(0, evidence)

    def draw() -> "Figure":
        from exobeam.transforms.pictures.vetting import VettingSheet

        row = candidate_row(StarId(light_curve.mission, 0), vetted, settings.vetting)
        return VettingSheet(evidence, row, ("d", 0.0)).figure(settings.search)

    tests = {finding.name: finding for finding in vetted.findings}
    return EventVetting(
        vetted.verdict, vetted.reasons, vetted.snr, vetted.transits, vetted.parameters, tests, draw
    )


def detrend(
    time: Any, flux: Any = None, *, events: Sequence[EventTuple] = (), config: Config = None
) -> Detrended:
    """Fits a light curve's slow trend and divides the flux by it. NaN and masked points are dropped.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        events: known transits to leave out of the trend's fit, each as (period in days, epoch, duration in
            hours). Their points stay in the result.
        config: a preset's name, a YAML or JSON file, or a `Settings`; by default, the preset `default`. The
            section `processing` applies.

    Returns:
        The detrended curve: its `time` in the light curve's own system, its `flux` near 1, the `trend` that
            was divided out, and `knot_spacing_days`, which says how flexible the trend is.

    Raises:
        InputError: the light curve or an ephemeris is not usable, or an epoch seems to be in another time
            system than the times.
        LightCurveError: no trend can be fitted.
        PlugInError: a detrender of your own failed.
        SettingsError: `config` is wrong, or names a plug-in that cannot be loaded.

    Example:
        >>> flat = exobeam.detrend(time, flux, events=[(3.2888, 1327.5209, 3.4)])
        >>> plt.plot(flat.time, flat.flux, ".")
    """
    light_curve = in_memory_curve(time, flux)
    ephemerides = [light_curve.ephemeris(*event) for event in events]
    settings = _load_settings_and_plug_ins(config)
    detrended = process_light_curve(light_curve.pieces, ephemerides, settings.processing)
    for ephemeris in ephemerides:
        check_epoch_time_system(detrended, ephemeris)
    return detrended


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
    """Detrends and folds a light curve, and returns one event's views and scalars as `prepare` makes them.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        period_days: the event's period, in days or as a quantity.
        epoch: the middle of one transit, in the same time system as the times, or as an astropy Time.
        duration_hours: the transit's duration, in hours or as a quantity.
        other_events: the star's other events, each as (period in days, epoch, duration in hours). They are
            masked from the trend's fit and removed from the diagnostics.
        config: a preset's name, a YAML or JSON file, or a `Settings`; by default, the preset `default`. The
            sections `processing` and `views` apply.

    Returns:
        A dict by feature name, with an array for each view, such as `global_view` and `local_view`, and a
            number for each scalar. A scalar that cannot be measured is NaN.

    Raises:
        InputError: the light curve or an ephemeris is not usable, or the epoch seems to be in another time
            system than the times.
        LightCurveError: the light curve cannot be detrended, or none of the event's transits has data.
        PlugInError: a detrender, view or scalar of your own failed.
        SettingsError: `config` is wrong, or names a plug-in that cannot be loaded.

    Example:
        >>> features = exobeam.views(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4)
        >>> features["local_view"].shape
        (201,)
    """
    light_curve = in_memory_curve(time, flux)
    settings = _load_settings_and_plug_ins(config)
    event = light_curve.ephemeris(period_days, epoch, duration_hours)
    return event_features(_detrend_and_fold(light_curve, event, other_events, settings), settings.views)


def periodogram(
    time: Any, flux: Any = None, *, periods_days: ArrayLike | None = None, config: Config = None
) -> BoxPeriodogram:
    """Detrends a light curve and computes its box-least-squares periodogram.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        periods_days: the periods to try, in days or as a quantity, from 0.05 days to twice the span of the
            data. By default they are the grid that the `search` settings give.
        config: a preset's name, a YAML or JSON file, or a `Settings`; by default, the preset `default`. The
            sections `search` and `processing` apply.

    Returns:
        The power at each period, and the best box at the highest peak. That peak is not tested for being a
            transit; `find_transits` does that.

    Raises:
        InputError: the light curve is not usable, or `periods_days` is out of range.
        LightCurveError: the light curve is too short for the shortest period, or cannot be detrended.
        SettingsError: `config` is wrong, or names a plug-in that cannot be loaded.

    Example:
        >>> result = exobeam.periodogram(time, flux)
        >>> plt.semilogx(result.period_days, result.power)
    """
    settings = _load_settings_and_plug_ins(config)
    light_curve = in_memory_curve(time, flux)
    filters = Filters(prepare_samples(bin_pieces(light_curve.pieces), (), settings.processing))
    samples = filters.samples
    density = Density.of(light_curve.stellar, settings.search)
    if periods_days is None:
        periods = period_grid(samples.span_days, samples.observed_days, density, settings.search)
    else:
        periods = np.unique(in_unit(periods_days, "d", "periods_days"))
        if not (periods.size and periods[0] >= 0.05 and periods[-1] <= 2 * samples.span_days):
            raise InputError(
                f"periods_days must lie between 0.05 and twice the {samples.span_days:g} days of data"
            )
    spectrum = box_periodogram(filters, periods, density)
    highest_peak = next(spectrum.peaks())
    aliases = spectrum.aliases(highest_peak)
    box = best_box(filters, rough_box(filters, float(aliases[0]), density), aliases)
    best = box.ephemeris
    return BoxPeriodogram(
        periods, spectrum.power, spectrum.sde, best.period_days, best.epoch, 24 * best.duration_days, box.snr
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
    """Scores one event with a trained model.

    There is no `config`: the light curve is prepared with the settings that are stored in the model. A
    warning is logged if the event is unlike anything that the model was trained on.

    Args:
        time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
            these for each sector. Or a lightkurve LightCurve, or a collection of them.
        flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
            out if `time` is a LightCurve.
        model_dir: a model's folder, or one of its exports. By default it is the built-in model.
        period_days: the event's period, in days or as a quantity.
        epoch: the middle of one transit, in the same time system as the times, or as an astropy Time.
        duration_hours: the transit's duration, in hours or as a quantity.
        other_events: the star's other events, each as (period in days, epoch, duration in hours). They are
            masked from the trend's fit and removed from the diagnostics.

    Returns:
        The probability of the positive class, from 0 to 1; for a regression model, the predicted value.

    Raises:
        InputError: the light curve or an ephemeris is not usable; or the model is missing, is damaged, or
            reads a view that a light curve alone does not give.
        LightCurveError: the light curve cannot be detrended, or none of the event's transits has data.
        PlugInError: a plug-in that the model was trained with failed.
        SettingsError: such a plug-in cannot be found or imported.

    Example:
        >>> exobeam.score(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4)
    """
    export, card = find_event_model(model_dir)
    light_curve = in_memory_curve(time, flux)
    event = light_curve.ephemeris(period_days, epoch, duration_hours)
    settings = settings_for_card(card, Settings())
    warn_of_user_steps(card)
    check_inputs(card, event_feature_specs(settings), "a light curve alone")
    folded = _detrend_and_fold(light_curve, event, other_events, settings)
    features = event_features(folded, settings.views)
    features |= {"period_days": folded.ephemeris.period_days, "duration_days": folded.ephemeris.duration_days}
    inputs = model_inputs({name: np.atleast_1d(values) for name, values in features.items()}, card)
    known_mission = "" if light_curve.mission == "other" else light_curve.mission
    warn_of_events_outside_training([outside_training(card, known_mission, inputs)])
    batch_of_one = {name: values[None] for name, values in inputs.items()}
    return float(load_model(export).score_features(batch_of_one)["score"][0])


def _load_settings_and_plug_ins(config: Config) -> Settings:
    settings = load_settings(config)
    load_plug_ins(settings)
    return settings


def _detrend_and_fold(
    light_curve: InMemoryCurve, event: Ephemeris, other_events: Sequence[EventTuple], settings: Settings
) -> FoldedEvent:
    """Prepares one event as a pipeline does, which includes recentring it if the settings say so."""
    others = [light_curve.ephemeris(*other) for other in other_events]
    vetting_scalars: dict[str, float] = {}
    detrended = process_light_curve(light_curve.pieces, [event, *others], settings.processing)
    check_epoch_time_system(detrended, event)
    if settings.processing.recentre:
        vetting = vetting_for_scalars(
            light_curve.pieces, [event, *others], light_curve.mission, settings.processing
        )
        measured = measure_event(vetting, 0)
        event, vetting_scalars = measured.ephemeris, measured.scalars
        others = [vetting.recentred(index) for index in range(1, len(others) + 1)]
        # The transits may have moved, so the trend is fitted again with the new masks.
        detrended = process_light_curve(light_curve.pieces, [event, *others], settings.processing)
    return FoldedEvent(detrended, event, others, light_curve.stellar, vetting_scalars)
