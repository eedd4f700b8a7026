"""Makes the test `pixel_offset` on a star's vetted events."""

from collections.abc import Sequence
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.imaging.offset import PixelOffset, pixel_offset
from exobeam.transforms.jobs.elements import SKIPPED_FILE, Failure, StarCandidates, StarTask
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.lightcurves.pixel_file import PixelFile
from exobeam.transforms.vetting.rows import rounded_ephemeris
from exobeam.transforms.vetting.verdicts import VettedEvent


def open_pixel_files(task: StarTask, settings: Settings) -> tuple[list[PixelFile], list[UnusedFile]]:
    """Opens one file for each of the star's segments, and lists those that cannot be used or are spare."""
    files: dict[object, PixelFile] = {}
    unused = []
    for found in task.pixels:
        try:
            file = PixelFile(found.path, settings.limits, found.position)
        except LightCurveError as error:
            unused.append(UnusedFile(found.path, "it" + str(error).partition(found.path)[2], is_faulty=True))
            continue
        wanted, key = settings.light_curves.segments, file.stretch
        if file.star and file.star.id != (found.catalogue_id or task.star.id):
            unused.append(UnusedFile(file.path, f"it holds {file.star}, not {task.star}", is_faulty=True))
        elif wanted is not None and file.segment not in wanted:
            unused.append(UnusedFile(file.path, "it is not in light_curves.segments"))
        elif files.setdefault(key, file) is not file:
            unused.append(UnusedFile(file.path, f"it has the same cadences as {files[key].path}"))
    return list(files.values()), unused


def measure_pixels(result: StarCandidates, settings: Settings) -> StarCandidates:
    """Returns the result with the pixels' evidence. False alarms are not worth the reading."""
    worthwhile = [event for event in result.candidates if event.verdict != "false_alarm"]
    is_asked = bool(result.task.pixels or settings.paths.pixels)
    if not (is_asked and result.candidates) or settings.light_curves.simulated_group:
        return result
    files, unused = open_pixel_files(result.task, settings) if worthwhile else ([], [])
    unread = PixelOffset((), why_unknown="a false alarm's pixels are not read")
    measured = {event.number: replace(event, pixels=unread) for event in result.candidates}
    for event in worthwhile:
        others = [rounded_ephemeris(other.parameters) for other in worthwhile if other is not event]
        measured[event.number] = with_pixels(event, others, files, settings)
    skipped = (Failure(str(result.task.star.id), "", SKIPPED_FILE, str(x)) for x in unused if x.is_faulty)
    return replace(
        result,
        candidates=tuple(measured.values()),
        failures=(*result.failures, *skipped),
        unused=(*result.unused, *unused),
    )


def with_pixels(
    event: VettedEvent, others: Sequence[Ephemeris], files: Sequence[PixelFile], settings: Settings
) -> VettedEvent:
    offset = pixel_offset(
        files, rounded_ephemeris(event.parameters), others, settings.light_curves.quality_mask
    )
    event = replace(event, pixels=offset)
    if offset.sigma is None:
        return event
    return event.with_finding("pixel_offset", offset.sigma, f"{offset.offset_arcsec:.1f} arcseconds away")
