"""What each job does with one star, as plain functions. The DoFns only call these."""

import json
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.missions import MISSIONS
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Event
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.processing.detrending import process_light_curve
from exobeam.transforms.processing.features import event_features, feature_shapes
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.processing.masks import remove_events
from exobeam.transforms.processing.sequence import whole_light_curve
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.simulation.signals import inject
from exobeam.transforms.stars import (
    Failure,
    ProcessedStar,
    Record,
    Star,
    StarExamples,
    StarTask,
    skipped_files,
)
from exobeam.transforms.times import to_bjd, to_system

_BYTES = FeatureSpec(type="bytes")
_INT = FeatureSpec(type="int64")
_FLOAT = FeatureSpec(type="float")
_ANY_LENGTH = (-1,)

SEQUENCE_FEATURES = {
    **dict.fromkeys(("kepler_id", "star_id"), _INT),
    **dict.fromkeys(("mission", "flux_column", "injected_group", "scramble_type", "time_float64"), _BYTES),
    **dict.fromkeys(("time", "flux"), FeatureSpec(type="float", shape=_ANY_LENGTH)),
    **dict.fromkeys(("cadence_no", "mask"), FeatureSpec(type="int64", shape=_ANY_LENGTH)),
}


def read_star(task: StarTask, settings: Settings, *, centroids: bool = False) -> Star:
    options = settings.light_curves, settings.limits
    curve = read_light_curve(task.star, task.files, *options, centroids=centroids)
    return Star(task, replace(curve, listed=task.stellar))


def process_star(star: Star, settings: Settings) -> ProcessedStar:
    task = star.task
    pieces = finite_pieces(star.curve, settings.light_curves)
    events = [event.ephemeris for event in task.events]
    if task.injection:
        pieces = remove_events(pieces, task.known, settings.processing.event_width_factor)
        pieces = [inject(piece, task.injection) for piece in pieces]
    else:
        events += task.known
    return ProcessedStar(task, star.curve, process_light_curve(pieces, events, settings.processing))


def event_feature_specs(settings: Settings) -> dict[str, FeatureSpec]:
    """The features of an event's example, apart from its table's columns."""
    fixed = {
        **dict.fromkeys(("event_id", "mission", "label", "ephemeris"), _BYTES),
        **dict.fromkeys(("period_days", "duration_days"), _FLOAT),
        "star_id": _INT,
    }
    shapes = feature_shapes(settings.views, taken=(*fixed, "set"))
    return {name: FeatureSpec(type="float", shape=shape) for name, shape in shapes.items()} | fixed


def generate_examples(star: ProcessedStar, settings: Settings) -> StarExamples:
    # A user's step may have masked points with NaN.
    task, star = star.task, replace(star, detrended=star.detrended.finite())
    records = []
    failures = list(skipped_files(star.curve))
    for event, split in zip(task.events, task.splits, strict=True):
        try:
            data = encode_example(example_features(star, event, settings))
        except LightCurveError as error:
            failures.append(Failure(str(task.star.id), event.id, "generate", str(error)))
        else:
            records.append(Record(event.id, event.label, split, data))
    return StarExamples(task, tuple(records), failures=tuple(failures), unused=star.curve.unused)


def example_features(star: ProcessedStar, event: Event, settings: Settings) -> dict[str, Value]:
    task, own = star.task, event.ephemeris
    others = [] if task.injection else [*task.known, *(x.ephemeris for x in task.events if x is not event)]
    exact = {
        "period_days": own.period_days,
        "epoch_bjd": to_bjd(own.epoch),
        "duration_days": own.duration_days,
    }
    stellar = star.curve.listed.over(event.stellar).over(star.curve.stellar)
    return {
        **dict(zip(event.columns, event.cells, strict=True)),
        **event_features(FoldedEvent(star.detrended, own, others, stellar), settings.views),
        "star_id": event.star.id,
        "event_id": event.id,
        "mission": event.star.mission,
        "label": event.label,
        "period_days": own.period_days,
        "duration_days": own.duration_days,
        "ephemeris": json.dumps(exact),
    }


def generate_sequence(star: Star, settings: Settings) -> StarExamples:
    task, sequence = star.task, whole_light_curve(star.curve, settings)
    system = MISSIONS[task.star.mission].time_system or "bkjd"
    time = np.where(sequence.mask, to_system(sequence.time, system), 0.0)
    features: dict[str, Value] = {
        "kepler_id": task.star.id,
        "star_id": task.star.id,
        "mission": task.star.mission,
        "time": time,
        "time_float64": time.astype("<f8").tobytes(),
        "flux": sequence.flux,
        "cadence_no": sequence.cadence,
        "mask": sequence.mask,
        "flux_column": star.curve.pieces[0].flux_column,
        "injected_group": settings.light_curves.injected_group or "",
        "scramble_type": settings.light_curves.scramble_type or "",
    }
    record = Record(str(task.star.id), "", task.splits[0], encode_example(features))
    return StarExamples(task, (record,), failures=skipped_files(star.curve), unused=star.curve.unused)
