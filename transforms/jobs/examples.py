"""Reads one star and turns it into tf.Examples. The Beam DoFns only wrap these plain functions."""

import json
from dataclasses import replace
from functools import partial

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.labels import canonical_label
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.missions import MISSIONS
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.roll import without_roll
from exobeam.transforms.events.event import Event
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.features.groups import event_features, feature_shapes
from exobeam.transforms.features.sequence import to_cadence_sequence
from exobeam.transforms.features.variability import VARIABILITY_SHAPES, variability_features
from exobeam.transforms.imaging.offset import pixel_offset
from exobeam.transforms.jobs.elements import (
    FILTERED,
    SKIPPED_FILE,
    Failure,
    ProcessedStar,
    Record,
    Star,
    StarExamples,
    StarTask,
    skipped_files,
    stellar_of,
)
from exobeam.transforms.jobs.measure_pixels import open_pixel_files
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.records.example import Value, encode_example
from exobeam.transforms.times import to_bjd, to_system

_BYTES = FeatureSpec(type="bytes")
_INT = FeatureSpec(type="int64")
_FLOAT = FeatureSpec(type="float")
_ANY_LENGTH = (-1,)

_SEQUENCE_FEATURES = {
    **dict.fromkeys(("kepler_id", "star_id"), _INT),
    **dict.fromkeys(
        ("mission", "label", "flux_column", "injected_group", "scramble_type", "time_float64"), _BYTES
    ),
    **dict.fromkeys(("time", "flux"), FeatureSpec(type="float", shape=_ANY_LENGTH)),
    **dict.fromkeys(("cadence_no", "mask"), FeatureSpec(type="int64", shape=_ANY_LENGTH)),
}


def read_star(task: StarTask, settings: Settings, *, centroids: bool = False) -> Star:
    curve = read_light_curve(
        task.star, task.files, settings.light_curves, settings.limits, centroids=centroids
    )
    curve = without_roll(curve, [*task.ephemerides, *task.catalogued] if not task.injection else task.known)
    return Star(task, replace(curve, listed=task.stellar))


def event_feature_specs(settings: Settings) -> dict[str, FeatureSpec]:
    """Returns the type and shape of each feature of an event's example, apart from its table's columns."""
    fixed = {
        **dict.fromkeys(("event_id", "mission", "label", "ephemeris"), _BYTES),
        **dict.fromkeys(("period_days", "duration_days"), _FLOAT),
        "star_id": _INT,
    }
    shapes = feature_shapes(settings.views, taken=(*fixed, "set"))
    return {name: FeatureSpec(type="float", shape=shape) for name, shape in shapes.items()} | fixed


def generate_examples(star: ProcessedStar, settings: Settings) -> StarExamples:
    """Makes a record for each of a star's events, or a `Failure` that says why there is none."""
    # A user's step may have masked points with NaN.
    star = replace(star, detrended=star.detrended.finite())
    task, star_id = star.task, str(star.task.star.id)
    records, without_transit = [], 0
    failures = list(skipped_files(star.curve))
    failures += [Failure(star_id, event.id, FILTERED, "no_further_peak") for event in star.unfilled]
    pixels = None
    # The pixels hold no signal that was put into the light curve, or made by altering it.
    is_real = not (task.injection or task.seeks_false_alarms or settings.light_curves.simulated_group)
    if settings.views.images.enabled and is_real:
        files, unused = open_pixel_files(task, settings)
        failures += [Failure(star_id, "", SKIPPED_FILE, str(file)) for file in unused if file.is_faulty]
        pixels = partial(pixel_offset, files, quality_mask=settings.light_curves.quality_mask)
    # The task of a user's own source may have no splits, which the sink then assigns.
    for event, split in zip(task.events, task.splits or [""] * len(task.events), strict=True):
        folded = replace(fold_event(star, event), pixels=pixels)
        if event.is_positive and (problem := _why_no_transit(folded, settings.events.min_transit_snr)):
            without_transit += 1
            if settings.events.drop_positives_without_transit:
                failures.append(Failure(star_id, event.id, "no_transit", problem))
                continue
        try:
            data = encode_example(example_features(folded, event, settings))
        except LightCurveError as error:
            failures.append(Failure(star_id, event.id, "generate", str(error)))
        else:
            records.append(Record(event.id, event.label, split, data))
    return StarExamples(task, tuple(records), tuple(failures), without_transit, unused=star.curve.unused)


def fold_event(star: ProcessedStar, event: Event) -> FoldedEvent:
    """Folds the detrended light curve on `event`, which must be one of `star.task.events`."""
    others = [*star.task.known, *(other.ephemeris for other in star.task.events if other is not event)]
    stellar = stellar_of(event, star.curve)
    return FoldedEvent(star.detrended, event.ephemeris, others, stellar, star.measured.get(event.number, {}))


def _why_no_transit(event: FoldedEvent, min_snr: float) -> str:
    """Returns why the data show no transit of this event, or an empty string if they show one."""
    snr = event.vetting["vet_snr"] if event.vetting else event.diagnostics.snr
    if snr >= min_snr:
        return ""
    if np.isnan(snr) or event.vetting.get("vet_transits") == 0:
        return "none of its transits has data"
    return f"its signal-to-noise in these data is {snr:.1f}, under events.min_transit_snr"


def example_features(folded: FoldedEvent, event: Event, settings: Settings) -> dict[str, Value]:
    """Returns the features of an event's example: its table's columns, views, scalars, ids and ephemeris."""
    ephemeris = event.ephemeris
    # An example's floats have only 32 bits, so the ephemeris is also stored in full, as JSON.
    exact_ephemeris = {
        "period_days": ephemeris.period_days,
        "epoch_bjd": to_bjd(ephemeris.epoch),
        "duration_days": ephemeris.duration_days,
    }
    return {
        **dict(zip(event.columns, event.cells, strict=True)),
        **event_features(folded, settings.views),
        "star_id": event.star.id,
        "event_id": event.id,
        "mission": event.star.mission,
        "label": event.label,
        "period_days": ephemeris.period_days,
        "duration_days": ephemeris.duration_days,
        "ephemeris": json.dumps(exact_ephemeris),
    }


def sequence_feature_specs(settings: Settings) -> dict[str, FeatureSpec]:
    """Returns the type and shape of each feature of a star's example, apart from its table's columns."""
    shapes = VARIABILITY_SHAPES if settings.sequences.variability else {}
    return _SEQUENCE_FEATURES | {name: FeatureSpec(type="float", shape=x) for name, x in shapes.items()}


def generate_sequence(star: Star, settings: Settings) -> StarExamples:
    """Makes one record of a star's whole light curve, with times in its mission's own time system."""
    task, sequence = star.task, to_cadence_sequence(star.curve, settings)
    system = MISSIONS[task.star.mission].time_system or "bkjd"
    time = np.where(sequence.mask, to_system(sequence.time, system), 0.0)
    features: dict[str, Value] = {
        **dict(task.cells),
        "label": task.label,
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
    if settings.sequences.variability:
        pieces = finite_pieces(star.curve, settings.light_curves)
        features |= variability_features(pieces, settings.sequences.max_frequency_per_day)
    split = task.splits[0] if task.splits else ""
    record = Record(str(task.star.id), canonical_label(task.label), split, encode_example(features))
    return StarExamples(task, (record,), failures=skipped_files(star.curve), unused=star.curve.unused)
