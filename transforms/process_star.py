"""From a star as read to a star whose views can be made: simulate, recentre, and divide out the trend."""

from collections.abc import Sequence
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.processing.detrending import process_light_curve
from exobeam.transforms.processing.masks import remove_events
from exobeam.transforms.search.false_alarms import best_peaks, inverted_pieces
from exobeam.transforms.simulation.signals import inject
from exobeam.transforms.stars import ProcessedStar, Star, StarTask
from exobeam.transforms.vetting.scalars import measure_event, star_vetting


def process_star(star: Star, settings: Settings) -> ProcessedStar:
    task, processing = star.task, settings.processing
    pieces = finite_pieces(star.curve, settings.light_curves)
    if task.injection or task.seeks_false_alarms:
        pieces, task = _without_real_events(pieces, task, processing), replace(task, known=())
    if signal := task.injection:
        pieces = [inject(piece, signal) for piece in pieces]
    if task.seeks_false_alarms:
        pieces = inverted_pieces(pieces, processing)
        peaks = best_peaks(pieces, star.curve.stellar, processing)
        events = tuple(
            replace(event, ephemeris=peak) for event, peak in zip(task.events, peaks, strict=False)
        )
        task = replace(task, events=events, splits=task.splits[: len(events)])
    measured: dict[int, dict[str, float]] = {}
    if processing.recentre and task.events:
        task, measured = _recentred(pieces, task, processing)
    detrended = process_light_curve(pieces, [*(x.ephemeris for x in task.events), *task.known], processing)
    return ProcessedStar(task, star.curve, detrended, measured, star.task.events[len(task.events) :])


def _without_real_events(
    pieces: Sequence[Piece], task: StarTask, processing: ProcessingSettings
) -> list[Piece]:
    if processing.recentre and task.known:
        found = star_vetting(pieces, task.known, task.star.mission, processing).worth_removing()
        return remove_events(pieces, found, 2.5)
    return remove_events(pieces, task.known, processing.event_width_factor)


def _recentred(
    pieces: Sequence[Piece], task: StarTask, processing: ProcessingSettings
) -> tuple[StarTask, dict[int, dict[str, float]]]:
    """The task with its events where their transits are, and each one's scalars by its number."""
    everything = [*(x.ephemeris for x in task.events), *task.known]
    vetting = star_vetting(pieces, everything, task.star.mission, processing)
    found = {event.number: measure_event(vetting, at) for at, event in enumerate(task.events)}
    events = tuple(replace(x, ephemeris=found[x.number].ephemeris) for x in task.events)
    known = tuple(map(vetting.recentred, range(len(events), len(everything))))
    return replace(task, events=events, known=known), {number: x.scalars for number, x in found.items()}
