"""Takes a light curve and its events in the forms that a notebook holds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS, OTHER
from exobeam.errors import InputError
from exobeam.notebook_results import BoxPeriodogram, EventVetting, FoundEvent, FoundSingle
from exobeam.transforms.detrending.roll import without_roll
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.arrays import InMemoryCurve, in_memory_curve
from exobeam.transforms.lightcurves.file_index import FoundFile, mission_in_name
from exobeam.transforms.lightcurves.pixel_file import PixelFile, is_pixel_file
from exobeam.transforms.lightcurves.reading import read_light_curve, read_piece
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import ZERO_BJD, to_system

# An event as (period in days, epoch, duration in hours), a result that has those, or a row of a table.
AnyEvent = tuple[Any, Any, Any] | FoundEvent | EventVetting | Parameters | BoxPeriodogram | Mapping[str, Any]
_RESULTS = (FoundEvent, FoundSingle, EventVetting, Parameters, BoxPeriodogram)


def light_curve_of(time: Any, flux: Any, settings: Settings, flux_error: Any = None) -> InMemoryCurve:
    """Reads one star's files, into its mission's own time system, or else takes the arrays as they are."""
    paths = as_paths(time)
    if not paths:
        return in_memory_curve(time, flux, flux_error)
    if flux is not None or flux_error is not None:
        raise InputError("give either files, or time and flux: a file has its own flux and errors")
    options, limits = settings.light_curves, settings.limits
    mission = settings.events.mission or mission_in_name(os.path.basename(paths[0]))
    mission = PixelFile(paths[0], limits).mission if is_pixel_file(paths[0]) else mission
    star = read_piece(paths[0], options, limits, mission=mission).star or StarId(mission or OTHER, 0)
    curve = read_light_curve(star, list(map(FoundFile, paths)), options, limits, centroids=True, errors=True)
    if faulty := [file for file in curve.unused if file.is_faulty]:
        raise InputError(str(faulty[0]))
    curve = without_roll(curve, ())
    system = MISSIONS[star.mission].time_system or "bjd"
    pieces = [replace(piece.finite(), time=to_system(piece.finite().time, system)) for piece in curve.pieces]
    return InMemoryCurve(pieces, curve.stellar, ZERO_BJD[system], "tdb", star.mission)


def as_paths(value: Any) -> list[str]:
    """Returns a path or a list of paths as a list, which is empty for anything else."""
    items = value if isinstance(value, list | tuple) else [value]
    return list(map(storage.canonical, items)) if all(isinstance(x, str | os.PathLike) for x in items) else []


def flux_and_event(flux: Any, event: Any, *values: Any) -> tuple[Any, AnyEvent]:
    """Sorts out `f(curve, event)`, `f(time, flux, event)` and an event that is given by its three values."""
    if event is None and all(value is None for value in values) and _is_event(flux):
        flux, event = None, flux
    if event is not None and all(value is None for value in values):
        return flux, event
    if event is not None or any(value is None for value in values):
        raise InputError(
            "give either an event, such as found[0], or all of period_days, epoch and duration_hours"
        )
    return flux, values


def ephemeris_of(event: Any, curve: InMemoryCurve) -> Ephemeris:
    if isinstance(event, EventVetting):
        event = event.parameters
    if isinstance(event, FoundEvent | Parameters):
        return curve.ephemeris(event.period_days, event.epoch, event.duration_hours)
    if isinstance(event, BoxPeriodogram):
        return curve.ephemeris(event.best_period_days, event.best_epoch, event.best_duration_hours)
    if isinstance(event, FoundSingle):
        raise InputError(
            "a single transit has no period: give (period in days, its epoch, its duration in hours)"
        )
    if hasattr(event, "keys"):
        names = (
            "period_days",
            "epoch_bjd" if "epoch_bjd" in list(event.keys()) else "epoch",
            "duration_hours",
        )
        if missing := set(names).difference(event.keys()):
            raise InputError(f"the event has no {min(missing)}")
        return curve.ephemeris(*(event[name] for name in names))
    if not hasattr(event, "__len__") or len(event) != 3 or any(map(_is_event, event)):
        raise InputError("an event is one found event, or (period in days, epoch, duration in hours)")
    return curve.ephemeris(*event)


def ephemerides_of(events: Sequence[AnyEvent] | AnyEvent, curve: InMemoryCurve) -> list[Ephemeris]:
    is_one = isinstance(events, _RESULTS) or hasattr(events, "keys")
    is_one = is_one or (isinstance(events, tuple) and len(events) == 3 and not any(map(_is_event, events)))
    return [ephemeris_of(event, curve) for event in ([events] if is_one else events)]  # type: ignore[union-attr]


def _is_event(value: Any) -> bool:
    return (
        isinstance(value, _RESULTS)
        or hasattr(value, "keys")
        or (isinstance(value, tuple) and len(value) == 3)
    )
