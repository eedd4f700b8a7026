"""Functions for one light curve in memory: detrend it, search it, and view, vet or score an event on it.

To get the commands' numbers, pass a star's files, or its LightCurves as they were read. Stitching them loses
the sectors' bounds, and plain arrays also lack the centroids and the header. Each function
detrends for itself, so give it the raw flux. These arguments and errors are
shared.

Args:
    time: the times, as an array of days in any one time system or an astropy Time, or a list with one of
        these for each sector, in any order. Or a lightkurve LightCurve, or a collection of them. Or the
        path of a file, or a list of one star's, whose times are then BTJD for TESS, BKJD for Kepler and K2,
        and otherwise BJD.
    flux: the flux at those times, as an array or a quantity, or a list with one for each sector. Leave it
        out if `time` is a LightCurve or a path.
    event: an event that `find_transits` found, the result of `vet_event` or `periodogram`, a row of
        candidates.csv, or (period in days, epoch, duration in hours). It may follow a LightCurve or a path
        directly. Or else give the next three.
    period_days: the event's period, in days or as a quantity.
    epoch: the middle of one transit, in the same time system as the times, or as an astropy Time.
    duration_hours: the transit's duration, in hours or as a quantity.
    other_events: the star's other events, in the order of their numbers. Their transits are taken out, and
        would otherwise count as noise. The event itself may be among them.
    config: a preset's name, a YAML or JSON file, a dict, or a `Settings`; by default, the preset `default`.

Raises:
    InputError: the light curve or an ephemeris is not usable, or an epoch seems to be in another time
        system than the times.
    LightCurveError: the light curve is too short or cannot be detrended; or, for a view or a score, none of
        the event's transits has data.
    PlugInError: a detrender, view, scalar or vetting test of your own failed.
    SettingsError: `config` is wrong, or a plug-in cannot be loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from exobeam import storage
from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import OTHER
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.notebook_inputs import AnyEvent, ephemerides_of, ephemeris_of, flux_and_event, light_curve_of
from exobeam.notebook_results import (
    BoxPeriodogram,
    DetrendedCurve,
    EventVetting,
    FoundEvent,
    FoundSingle,
    FoundTransits,
)
from exobeam.transforms.detrending.detrend import process_light_curve, relative_errors
from exobeam.transforms.detrending.epoch_check import check_epoch_time_system
from exobeam.transforms.detrending.roll import without_roll
from exobeam.transforms.events.event import Event
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.features.groups import Features, event_features
from exobeam.transforms.jobs.elements import Star, StarTask
from exobeam.transforms.jobs.examples import event_feature_specs, example_features, fold_event
from exobeam.transforms.jobs.process_star import process_star
from exobeam.transforms.jobs.scoring.model import (
    check_inputs,
    find_event_model,
    settings_for_card,
    warn_of_user_steps,
)
from exobeam.transforms.jobs.scoring.rows import score_example
from exobeam.transforms.jobs.search_star import summary_of
from exobeam.transforms.jobs.vet_star import star_events
from exobeam.transforms.lightcurves.arrays import InMemoryCurve, in_unit
from exobeam.transforms.lightcurves.curve import LightCurve, StellarParameters
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import bin_pieces, prepare_samples
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.records.example import encode_example
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.checks import judge
from exobeam.transforms.vetting.rows import candidate_row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def find_transits(time: Any, flux: Any = None, *, config: Config = None) -> FoundTransits:
    """Searches one light curve for periodic and single transits, as `exobeam search` does.

    The config's sections `search` and `processing` apply.
    `help("exobeam.notebook")` gives the shared arguments and errors.

    Returns:
        The periodic events, the single transits and a summary of the search. In a notebook the result is
            displayed as its plot.

    Example:
        >>> found = exobeam.find_transits(lightkurve.read("tess_lc.fits"))
        >>> found[0].period_days
    """
    light_curve, settings = _curve_and_settings(time, flux, config)
    # The plot needs the periodograms, which a search keeps only on request.
    settings = load_settings(settings, {"search.records": ["periodograms"]})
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
    event: AnyEvent | None = None,
    *,
    period_days: Any = None,
    epoch: Any = None,
    duration_hours: Any = None,
    other_events: Sequence[AnyEvent] = (),
    stellar: Mapping[str, float] | None = None,
    config: Config = None,
) -> EventVetting:
    """Recentres one event on its transits, fits it and runs the vetting tests, as `exobeam vet` does.

    The config's sections `vetting` and `processing` apply.
    `help("exobeam.notebook")` gives the shared arguments and errors.

    Args:
        stellar: the star's parameters: any of `radius_solar`, `teff_k`, `logg`, `metallicity`,
            `magnitude`, `radius_error_solar`, `teff_error_k` and `logg_error`. They take precedence over a
            LightCurve's header.

    Returns:
        The verdict with its reasons, the fitted parameters and every test's value. In a notebook the result
            is displayed as its vetting sheet.

    Raises:
        InputError: `stellar` has an unknown key.

    Example:
        >>> exobeam.vet_event(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4).verdict
        'planet_candidate'
    """
    flux, event = flux_and_event(flux, event, period_days, epoch, duration_hours)
    light_curve, settings = _curve_and_settings(time, flux, config)
    stellar_names = {parameter.name for parameter in fields(StellarParameters)}
    if unknown := set(stellar or ()) - stellar_names:
        raise InputError(f"stellar has no {min(unknown)}; it takes {', '.join(sorted(stellar_names))}")
    star, place = _as_star(light_curve, event, other_events, settings)
    detrended = process_light_curve(star.curve.pieces, star.task.ephemerides, settings.processing)
    check_epoch_time_system(detrended, star.task.events[place].ephemeris)
    known_of_star = StellarParameters(**(stellar or {})).over(light_curve.stellar)
    evidence = star_events(star, settings).evidence(place, known_of_star)
    vetted = judge(evidence, settings.vetting)
    parameters = replace(vetted.parameters, epoch=vetted.parameters.epoch - light_curve.offset_days)

    def draw() -> "Figure":
        from exobeam.transforms.pictures.figures import to_figure
        from exobeam.transforms.pictures.vetting import VettingSheet

        row = candidate_row(star.task.star, vetted, settings.vetting)
        sheet = VettingSheet(evidence, row, vetted.timings, ("d", -light_curve.offset_days))
        return to_figure(sheet.panels(settings.search), vetted.verdict.replace("_", " "))

    tests = {finding.name: finding for finding in vetted.findings}
    times = [replace(timed, time=timed.time - light_curve.offset_days) for timed in vetted.timings]
    summary = vetted.verdict, vetted.reasons, vetted.snr, vetted.transits
    return EventVetting(*summary, parameters, tests, draw, list(vetted.warnings), times)


def detrend(
    time: Any,
    flux: Any = None,
    *,
    flux_error: Any = None,
    events: Sequence[AnyEvent] = (),
    config: Config = None,
) -> DetrendedCurve:
    """Fits a light curve's slow trend and divides the flux by it. NaN and masked points are dropped.

    The config's section `processing` applies.
    `help("exobeam.notebook")` gives the shared arguments and errors.

    Args:
        flux_error: the errors of `flux`, if that is given.
        events: the events whose transits are left out of the trend's fit, such as the result of
            `find_transits`. Their points stay in the result.

    Returns:
        The detrended curve: its `time` in the light curve's own system, its `flux` near 1 with its
            `flux_error`, and the `trend` that was divided out. In a notebook it is displayed as its plot.

    Example:
        >>> flat = exobeam.detrend(time, flux, events=[(3.2888, 1327.5209, 3.4)])
        >>> plt.plot(flat.time, flat.flux, ".")
    """
    light_curve, settings = _curve_and_settings(time, flux, config, flux_error)
    ephemerides = ephemerides_of(events, light_curve)
    detrended = process_light_curve(light_curve.pieces, ephemerides, settings.processing)
    for ephemeris in ephemerides:
        check_epoch_time_system(detrended, ephemeris)
    errors = relative_errors(detrended, light_curve.pieces)
    return DetrendedCurve(
        **vars(detrended), flux_error=errors, _zero_jd=light_curve.zero_jd, _scale=light_curve.scale
    )


def views(
    time: Any,
    flux: Any = None,
    event: AnyEvent | None = None,
    *,
    period_days: Any = None,
    epoch: Any = None,
    duration_hours: Any = None,
    other_events: Sequence[AnyEvent] = (),
    config: Config = None,
) -> Features:
    """Detrends and folds a light curve, and returns one event's views and scalars as `prepare` makes them.

    The config's sections `processing` and `views` apply.
    `help("exobeam.notebook")` gives the shared arguments and errors.

    Returns:
        A dict by feature name, with an array for each view, such as `global_view` and `local_view`, and a
            number for each scalar. A scalar that cannot be measured is NaN.

    Example:
        >>> features = exobeam.views(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4)
        >>> features["local_view"].shape
        (201,)
    """
    flux, event = flux_and_event(flux, event, period_days, epoch, duration_hours)
    light_curve, settings = _curve_and_settings(time, flux, config)
    folded, _ = _fold(light_curve, event, other_events, settings)
    return event_features(folded, settings.views)


def periodogram(
    time: Any, flux: Any = None, *, periods_days: ArrayLike | None = None, config: Config = None
) -> BoxPeriodogram:
    """Detrends a light curve and computes its box-least-squares periodogram.

    The config's sections `search` and `processing` apply.
    `help("exobeam.notebook")` gives the shared arguments and errors.

    Args:
        periods_days: the periods to try, in days or as a quantity, from 0.05 days to twice the span of the
            data. By default they are the grid that the `search` settings give.

    Returns:
        The power at each period, and the best box at the highest peak. That peak is not tested for being a
            transit; `find_transits` does that.

    Raises:
        InputError: `periods_days` is out of range.

    Example:
        >>> result = exobeam.periodogram(time, flux)
        >>> plt.semilogx(result.period_days, result.power)
    """
    light_curve, settings = _curve_and_settings(time, flux, config)
    filtered = FilteredCurve(prepare_samples(bin_pieces(light_curve.pieces), (), settings.processing))
    samples = filtered.samples
    density = Density.of(light_curve.stellar, settings.search)
    if periods_days is None:
        periods = period_grid(samples.span_days, samples.observed_days, density, settings.search)
    else:
        periods = np.unique(in_unit(periods_days, "d", "periods_days"))
        if not (periods.size and periods[0] >= 0.05 and periods[-1] <= 2 * samples.span_days):
            raise InputError(
                f"periods_days must lie between 0.05 and twice the {samples.span_days:g} days of data"
            )
    spectrum = box_periodogram(filtered, periods, density)
    highest_peak = next(spectrum.peaks())
    aliases = spectrum.aliases(highest_peak)
    box = best_box(filtered, rough_box(filtered, float(aliases[0]), density), aliases)
    best = box.ephemeris
    return BoxPeriodogram(
        periods, spectrum.power, spectrum.sde, best.period_days, best.epoch, 24 * best.duration_days, box.snr
    )


def score(
    time: Any,
    flux: Any = None,
    event: AnyEvent | None = None,
    *,
    model_dir: storage.PathLike | None = None,
    period_days: Any = None,
    epoch: Any = None,
    duration_hours: Any = None,
    other_events: Sequence[AnyEvent] = (),
) -> float:
    """Scores one event with a trained model, as `exobeam vet` and `exobeam predict` do.

    There is no `config`: the light curve is prepared with the settings that are stored in the model. A
    warning is logged if the event is unlike anything that the model was trained on.

    `help("exobeam.notebook")` gives the shared arguments and errors.

    Args:
        model_dir: a model's folder, or one of its exports. By default it is the built-in model.

    Returns:
        The probability of the positive class, from 0 to 1; for a regression model, the predicted value.

    Raises:
        InputError: the model is missing or damaged, or reads a view that a light curve alone does not give.

    Example:
        >>> exobeam.score(curve, period_days=3.2888, epoch=1327.5209, duration_hours=3.4)
    """
    export, card = find_event_model(model_dir)
    flux, event = flux_and_event(flux, event, period_days, epoch, duration_hours)
    settings = settings_for_card(card, Settings())
    light_curve = light_curve_of(time, flux, settings)
    warn_of_user_steps(card)
    check_inputs(card, event_feature_specs(settings), "a light curve alone")
    features = example_features(*_fold(light_curve, event, other_events, settings), settings)
    if light_curve.mission == OTHER:  # Plain arrays may well be from a mission that the model knows.
        del features["mission"]
    return float(score_example(encode_example(features), export, card).score)


def _curve_and_settings(
    time: Any, flux: Any, config: Config, flux_error: Any = None
) -> tuple[InMemoryCurve, Settings]:
    settings = load_settings(config)
    load_plug_ins(settings)
    light_curve = light_curve_of(time, flux, settings, flux_error)
    # Once read, the light curve is taken as it is, and is neither inverted nor scrambled.
    return light_curve, settings.model_copy(update={"light_curves": LightCurveSettings()})


def _as_star(
    light_curve: InMemoryCurve, event: AnyEvent, other_events: Sequence[AnyEvent], settings: Settings
) -> tuple[Star, int]:
    """Returns the light curve and events as a pipeline holds a star, and the place of `event` among them."""
    offset, star_id = light_curve.offset_days, StarId(light_curve.mission, 0)
    own = ephemeris_of(event, light_curve)
    given = [*(other for other in ephemerides_of(other_events, light_curve) if other != own), own]
    ephemerides = [replace(ephemeris, epoch=ephemeris.epoch + offset) for ephemeris in given]
    pieces = tuple(replace(piece, time=piece.time + offset) for piece in light_curve.pieces)
    place = len(given) - 1
    if place > 1:
        # Events are recentred in their table's order, and a table lists a much stronger one earlier.
        on_star = StarEvents(Observations(light_curve.mission, pieces), ephemerides, settings.processing)
        place = max((i + 1 for i in range(place) if on_star.snr(i) > on_star.snr(place)), default=0)
        ephemerides.insert(place, ephemerides.pop())
    events = tuple(Event(star_id, number, ephemeris) for number, ephemeris in enumerate(ephemerides, 1))
    curve = without_roll(LightCurve(star_id, pieces, listed=light_curve.stellar), ephemerides)
    curve = replace(curve, pieces=tuple(piece.finite() for piece in curve.pieces))
    return Star(StarTask(star_id, (), events), curve), place


def _fold(
    light_curve: InMemoryCurve, event: AnyEvent, other_events: Sequence[AnyEvent], settings: Settings
) -> tuple[FoldedEvent, Event]:
    star, place = _as_star(light_curve, event, other_events, settings)
    processed = process_star(star, settings)
    check_epoch_time_system(processed.detrended, star.task.events[place].ephemeris)
    return fold_event(processed, processed.task.events[place]), processed.task.events[place]
