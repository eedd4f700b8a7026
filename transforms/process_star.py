"""Turns a `Star` into a `ProcessedStar`, from which views can be made."""

from collections.abc import Sequence
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.processing.detrending import process_light_curve
from exobeam.transforms.processing.masks import remove_events
from exobeam.transforms.search.false_alarms import best_peaks, inverted_pieces
from exobeam.transforms.simulation.signals import inject
from exobeam.transforms.stars import ProcessedStar, Star, StarTask
from exobeam.transforms.vetting.scalars import measure_event, vetting_for_scalars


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
    measured: dict[int, dict[str, float]] = {}
    if processing.recentre and task.events:
        task, measured = _recentre_events(pieces, task, processing)
    detrended = process_light_curve(pieces, _all_ephemerides(task), processing)
    unfilled = star.task.events[len(task.events) :]
    return ProcessedStar(task, star.curve, detrended, measured, unfilled)


def _all_ephemerides(task: StarTask) -> list[Ephemeris]:
    """Returns the ephemerides of the task's events, followed by those of the star's other known events."""
    return [*(event.ephemeris for event in task.events), *task.known]


def _without_real_events(
    pieces: Sequence[Piece], task: StarTask, processing: ProcessingSettings
) -> list[Piece]:
    """Cuts out the transits of the star's known events, so that they stay out of simulated examples."""
    if processing.recentre and task.known:
        recentred = vetting_for_scalars(pieces, task.known, task.star.mission, processing).worth_removing()
        return remove_events(pieces, recentred, 2.5)
    return remove_events(pieces, task.known, processing.event_width_factor)


def _recentre_events(
    pieces: Sequence[Piece], task: StarTask, processing: ProcessingSettings
) -> tuple[StarTask, dict[int, dict[str, float]]]:
    """Moves each event's ephemeris to where its transits are in these data.

    Returns:
        The task with the new ephemerides, and each event's vetting scalars by the event's number.
    """
    ephemerides = _all_ephemerides(task)
    vetting = vetting_for_scalars(pieces, ephemerides, task.star.mission, processing)
    measurements = {event.number: measure_event(vetting, index) for index, event in enumerate(task.events)}
    events = tuple(replace(event, ephemeris=measurements[event.number].ephemeris) for event in task.events)
    known = tuple(vetting.recentred(index) for index in range(len(events), len(ephemerides)))
    scalars = {number: measurement.scalars for number, measurement in measurements.items()}
    return replace(task, events=events, known=known), scalars
