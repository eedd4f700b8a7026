"""Scoring one event, given as numbers."""

import itertools
import logging
from dataclasses import dataclass, replace

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.loading import with_flags
from exobeam.configs.missions import MISSIONS, MODERN_BJD
from exobeam.errors import InputError
from exobeam.pipelines.report import figures
from exobeam.served_model import ServedModel
from exobeam.text import simulated_note
from exobeam.transforms import examples
from exobeam.transforms.events.event import Ephemeris, Event
from exobeam.transforms.lightcurves.finding import FileIndex
from exobeam.transforms.lightcurves.reading import usable_files
from exobeam.transforms.outputs.scores import refuse_to_replace_inputs
from exobeam.transforms.pictures.style import (
    to_png,
)
from exobeam.transforms.process_star import process_star
from exobeam.transforms.processing.epoch_check import refuse_slipped_epoch
from exobeam.transforms.processing.features import needs_centroids
from exobeam.transforms.records.example import decode_example, encode_example
from exobeam.transforms.scoring import rows
from exobeam.transforms.scoring.model import (
    check_inputs,
    event_model,
    settings_for,
    warn_of_outsiders,
    warn_of_user_steps,
)
from exobeam.transforms.star_ids import StarId, parse_star_id
from exobeam.transforms.stars import StarTask
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD, from_zero, to_bjd

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventScore:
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
    """Score one event, and on request draw its views to a PNG `picture` and write a CSV `output`.

    `epoch` is a full BJD, or in the mission's own system (BKJD for Kepler and K2, BTJD for TESS).
    """
    export, card = event_model(model_dir, exporter)
    settings = settings_for(card, with_flags(config, {"paths.data_dir": data_dir}))
    warn_of_user_steps(card)
    check_inputs(card, examples.event_feature_specs(settings), "a single event")
    task = _task(str(star_id), Ephemeris.checked(period_days, epoch, duration_hours), settings)
    star = examples.read_star(task, settings, centroids=needs_centroids(settings.views))
    picture, output = (storage.canonical(path) if path else None for path in (picture, output))
    for path, file in itertools.product(filter(None, (picture, output)), task.files):
        storage.refuse_to_replace(path, {"a light curve": file.path})
        refuse_to_replace_inputs(path, export, (), ())
    processed = process_star(star, settings)
    if epoch < FULL_BJD_ABOVE:
        refuse_slipped_epoch(processed.detrended, task.events[0].ephemeris)
    for unused in star.curve.unused:
        _log.warning("Not used, or only in part: %s", unused)
    event = processed.task.events[0]
    record = encode_example(examples.example_features(examples.fold_event(processed, event), event, settings))

    (scored,) = rows.score_records([rows.StoredExample("", record)], card, ServedModel(export).score_features)
    warn_of_outsiders([scored.outside_training])
    if picture:
        title = f"{task.star}, {period_days:g} d: score {scored.score:.3f}{simulated_note(card.simulated)}"
        storage.write_bytes(
            picture, to_png(figures.views_figure(decode_example(record), settings.views, title))
        )
    if output:
        storage.write_bytes(output, rows.scores_csv([scored], (), card, card.simulated))
    return EventScore(
        str(task.star), float(scored.score), float(scored.spread), card.simulated, picture, output
    )


def _task(star_id: str, given: Ephemeris, settings: Settings) -> StarTask:
    if not (parsed := parse_star_id(star_id)):
        raise InputError(f"{star_id!r} is not a star id such as 757450, KIC 757450 or TIC 25155310")
    index = FileIndex(settings.paths.require("data_dir"), {parsed[1]}, settings.light_curves)
    star = StarId(parsed[0] or settings.events.mission or index.mission_of(parsed[1]), parsed[1])
    if not (files := tuple(usable_files(index.files(star), settings.light_curves))):
        raise InputError(f"{index.folder} has no usable light-curve file of {star}")
    own_system = settings.events.columns.epoch_system or MISSIONS[star.mission].time_system
    system = "bjd" if given.epoch > FULL_BJD_ABOVE else own_system
    if system is None:
        raise InputError(f"give the epoch of {star} as a full BJD")
    event = Event(star, 1, replace(given, epoch=from_zero(given.epoch, ZERO_BJD[system])))
    first, last = (
        MISSIONS[star.mission].epochs_bjd if system == MISSIONS[star.mission].time_system else MODERN_BJD
    )
    if not first <= to_bjd(event.ephemeris.epoch) <= last:
        raise InputError(
            f"the epoch, {given.epoch:.10g}, is not plausible as {system.upper()} for {star}: give it "
            f"as a full BJD"
        )
    return StarTask(star, files, (event,), ("test",))
