"""Turns a `Star` into a `ProcessedStar`, from which views can be made."""

from collections.abc import Sequence
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.detrending.detrend import process_light_curve
from exobeam.transforms.detrending.masks import remove_events
from exobeam.transforms.features.vetting_scalars import RecentredEvent, recentred_event
from exobeam.transforms.jobs.elements import ProcessedStar, Star, StarTask
from exobeam.transforms.jobs.false_alarms import best_peaks, inverted_pieces
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.simulation.signals import inject


def process_star(star: Star, settings: Settings) -> ProcessedStar:
    """Injects or inverts a star's light curve if its task asks, recentres its events, and detrends it."""
    task, processing = star.task, settings.processing
    pieces = finite_pieces(star.curve, settings.light_curves)
    if task.injection or task.seeks_false_alarms:
        pieces = _without_real_events(pieces, task, processing)
        task = replace(task, known=())
    if signal := task.injection:
        pieces = [inject(piece, signal) for piece in pieces]
    if task.seeks_false_alarms:
        pieces = inverted_pieces(pieces, processing)
        peaks = best_peaks(pieces, star.curve.stellar, processing)
        # The task's events are placeholders, and there may be fewer peaks than placeholders.
        events = tuple(
            replace(event, ephemeris=peak) for event, peak in zip(task.events, peaks, strict=False)
        )
        task = replace(task, events=events, splits=task.splits[: len(events)])
    recentred: list[RecentredEvent] = []
    if processing.recentre and task.events:
        events_on_star = StarEvents(Observations(task.star.mission, pieces), task.ephemerides, processing)
        count = len(task.events)
        recentred = [recentred_event(events_on_star.evidence(i, StellarParameters())) for i in range(count)]
        task = replace(task, known=tuple(map(events_on_star.recentred, range(count, len(task.ephemerides)))))
    processed = detrend_star(replace(star, task=task), pieces, recentred, processing)
    return replace(processed, unfilled=star.task.events[len(task.events) :])


def detrend_star(
    star: Star, pieces: Sequence[Piece], recentred: Sequence[RecentredEvent], processing: ProcessingSettings
) -> ProcessedStar:
    """Moves the star's events to where they were `recentred`, if they were, and detrends around them."""
    task, scalars = star.task, {}
    if recentred:
        pairs = list(zip(task.events, recentred, strict=True))
        task = replace(
            task, events=tuple(replace(event, ephemeris=moved.ephemeris) for event, moved in pairs)
        )
        scalars = {event.number: moved.scalars for event, moved in pairs}
    return ProcessedStar(task, star.curve, process_light_curve(pieces, task.ephemerides, processing), scalars)


def _without_real_events(
    pieces: Sequence[Piece], task: StarTask, processing: ProcessingSettings
) -> list[Piece]:
    """Cuts out the transits of the star's known events, so that they stay out of simulated examples."""
    if processing.recentre and task.known:
        known = StarEvents(Observations(task.star.mission, pieces), task.known, processing)
        return remove_events(pieces, known.worth_removing(), 2.5)
    return remove_events(pieces, task.known, processing.event_width_factor)
