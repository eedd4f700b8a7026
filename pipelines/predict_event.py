"""Score one event from its star id and ephemeris, in this process and without Beam."""

import itertools
import logging
from dataclasses import dataclass, replace

import numpy as np

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import load_with_arguments
from exobeam.configs.missions import MISSIONS, MODERN_BJD
from exobeam.errors import InputError
from exobeam.pipelines.report import figures
from exobeam.transforms.detrending.epoch_check import check_epoch_time_system
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Event
from exobeam.transforms.features.groups import needs_centroids
from exobeam.transforms.jobs import examples
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.outputs.scores import refuse_to_replace_inputs
from exobeam.transforms.jobs.process_star import process_star
from exobeam.transforms.jobs.scoring import rows
from exobeam.transforms.jobs.scoring.model import (
    check_inputs,
    find_event_model,
    settings_for_card,
    warn_of_user_steps,
)
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.reading import usable_files
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.pictures.style import to_png
from exobeam.transforms.records.example import decode_example, encode_example
from exobeam.transforms.star_ids import StarId, parse_star_id
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero, to_bjd

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventScore:
    """The result of `predict_event`.

    Attributes:
        star: the star's name, such as KIC 757450.
        score: the model's output. For a classifier, it is the probability of the positive class.
        spread: the standard deviation of the score over the members of an ensemble.
        simulated: whether the model was trained on simulated data.
        picture: the path of the PNG file, if one was asked for.
        output: the path of the CSV file, if one was asked for.
    """

    star: str
    score: float
    spread: float
    simulated: bool
    picture: str | None
    output: str | None


def predict_event(
    *,
    model_dir: storage.PathLike | None = None,
    star_id: int | str,
    period_days: float,
    epoch: float,
    duration_hours: float,
    data_dir: storage.PathLike | None = None,
    picture: storage.PathLike | None = None,
    output: storage.PathLike | None = None,
    exporter: str = "final",
    config: Config = None,
) -> EventScore:
    """Score one event, given its star and its ephemeris.

    Args:
        model_dir: a model's folder, or one export of it; the built-in model by default.
        star_id: the star, such as 757450, "KIC 757450" or "TIC 25155310".
        period_days: the orbital period, in days.
        epoch: the time of one mid-transit, in days. It is a full BJD, or in the mission's own system (BKJD
            for Kepler and K2, BTJD for TESS).
        duration_hours: the transit's duration, in hours.
        data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
        picture: a PNG file in which to draw the event's views; none is drawn by default.
        output: a CSV file to which to write the score; none is written by default.
        exporter: the name of the exporter whose newest export is used.
        config: a preset's name, a config file or `Settings`. It cannot change the model's preprocessing.

    Returns:
        The score and its spread, with the paths of any files that were written.

    Raises:
        InputError: the model, the star id or the ephemeris cannot be used, or the star has no files.
        LightCurveError: the star's light curve cannot be used.

    Example:
        >>> result = exobeam.predict_event(
        ...     star_id=757450, period_days=8.88492, epoch=134.452, duration_hours=2.078, data_dir="kepler"
        ... )
        >>> result.score
    """
    export, card = find_event_model(model_dir, exporter)
    settings = settings_for_card(card, load_with_arguments(config, {"paths.data_dir": data_dir}))
    warn_of_user_steps(card)
    check_inputs(card, examples.event_feature_specs(settings), "a single event")
    task = _plan_task(str(star_id), Ephemeris.checked(period_days, epoch, duration_hours), settings)
    star = examples.read_star(task, settings, centroids=needs_centroids(settings.views))
    picture = storage.canonical(picture) if picture else None
    output = storage.canonical(output) if output else None
    for path, file in itertools.product(filter(None, (picture, output)), task.files):
        storage.refuse_to_replace(path, {"a light curve": file.path})
        refuse_to_replace_inputs(path, export, (), ())
    processed = process_star(star, settings)
    if epoch < FULL_BJD_ABOVE:
        check_epoch_time_system(processed.detrended, task.events[0].ephemeris)
    _warn_of_duration_in_days(duration_hours, processed.detrended.time)
    for unused in star.curve.unused:
        _log.warning("Not used, or only in part: %s", unused)
    event = processed.task.events[0]
    folded = examples.fold_event(processed, event)
    record = encode_example(examples.example_features(folded, event, settings))

    scored = rows.score_example(record, export, card)
    if picture:
        note = " (model trained on simulated data)" if card.simulated else ""
        title = f"{task.star}, {period_days:g} d: score {scored.score:.3f}{note}"
        figure = figures.views_figure(decode_example(record), settings.views, title)
        storage.write_bytes(picture, to_png(figure))
    if output:
        storage.write_bytes(output, rows.scores_csv([scored], (), card, card.simulated))
    return EventScore(
        str(task.star), float(scored.score), float(scored.spread), card.simulated, picture, output
    )


def _warn_of_duration_in_days(duration_hours: float, time: Floats) -> None:
    """AstroNet takes the duration in days, and such a number, read as hours, is shorter than a cadence."""
    if duration_hours < 24 * np.median(np.diff(time)):
        _log.warning(
            "The duration, %g hours, is shorter than one cadence. If you meant days, give %g.",
            duration_hours,
            24 * duration_hours,
        )


def _plan_task(star_id: str, ephemeris: Ephemeris, settings: Settings) -> StarTask:
    """Find the star's files, and convert the user's epoch to the internal time scale."""
    if not (parsed := parse_star_id(star_id)):
        raise InputError(f"{star_id!r} is not a star id such as 757450, KIC 757450 or TIC 25155310")
    named_mission, number = parsed
    index = FileIndex(
        settings.paths.require("data_dir"), {number}, settings.light_curves, settings.paths.pixels
    )
    star = StarId(named_mission or settings.events.mission or index.mission_of(number), number)
    files = tuple(usable_files(index.files(star), settings.light_curves))
    if not files:
        raise InputError(f"{index.folder} has no usable light-curve file of {star}")
    mission = MISSIONS[star.mission]
    default_system = settings.events.columns.epoch_system or mission.time_system
    system = "bjd" if ephemeris.epoch > FULL_BJD_ABOVE else default_system
    if system is None:
        raise InputError(f"give the epoch of {star} as a full BJD")
    event = Event(star, 1, replace(ephemeris, epoch=from_zero(ephemeris.epoch, ZERO_BJD[system])))
    earliest, latest = mission.epochs_bjd if system == mission.time_system else MODERN_BJD
    if not earliest <= to_bjd(event.ephemeris.epoch) <= latest:
        raise InputError(
            f"the epoch, {ephemeris.epoch:.10g}, is not plausible as {system.upper()} for {star}: give it "
            f"as a full BJD"
        )
    return StarTask(star, files, (event,), ("test",), pixels=index.pixel_files(star))
