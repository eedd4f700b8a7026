"""Scores batches of tf.Examples, and writes the scores as CSV."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam import text
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.missions import MISSIONS
from exobeam.configs.model_card import FEATURE_ALIASES, ModelCard
from exobeam.errors import LightCurveError
from exobeam.transforms.jobs.elements import Failure
from exobeam.transforms.jobs.scoring.model import (
    load_model,
    outside_training,
    warn_of_events_outside_training,
)
from exobeam.transforms.records.example import decode_example, first_value, star_of
from exobeam.transforms.times import ZERO_BJD

Arrays = Mapping[str, NDArray[Any]]

BATCH_SIZE = 64
# The features that may hold an event's depth and signal-to-noise, in order of preference.
_DEPTH_FEATURES = ("depth_ppm", "vet_depth_ppm", "transit_depth_ppm", "tce_depth", "koi_depth")
_SNR_FEATURES = ("snr", "vet_snr", "transit_snr", "tce_model_snr", "koi_model_snr")


@dataclass(frozen=True)
class StoredExample:
    """A tf.Example that was read from a shard.

    Attributes:
        place: the shard's file name and the record's index in it, such as `test-00000-of-00001:7`. It
            identifies a record that has no ids.
        data: the serialized example.
    """

    place: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class ScoredEvent:
    """One row of a file of scores, which is also an event table. An unknown value is an empty string.

    Attributes:
        star_id: the star's id in its catalogue.
        mission: kepler, k2, tess or other.
        planet_number: the event's number on its star.
        event_id: the star's id and that number, such as `757450_1`.
        period_days: the period, in days.
        epoch_bjd: the middle of a transit, as a full BJD.
        duration_hours: the transit's duration, in hours.
        label: the event's label in its table.
        score: the model's output; for a classifier, the probability of the positive class.
        spread: the standard deviation of the score over an ensemble's members.
        failure: why there is no score; empty if there is one.
        record: for an example read from a shard, the shard's file name and the record's index in it.
        probabilities: the probability of each class for a multiclass model; otherwise an empty tuple.
        depth_ppm: the transit's depth in parts per million, from the table or as measured for the example.
        snr: the signal-to-noise, from the table or as measured for the example.
        outside_training: says which of its mission and inputs lie outside what the model was trained on.
        predicted_label: the likeliest class, for a multiclass model.
        cells: for a model of stars, the rest of the star's row in its table, as (column, value) pairs.
    """

    star_id: int | str = ""
    mission: str = ""
    planet_number: int | str = ""
    event_id: str = ""
    period_days: float | str = ""
    epoch_bjd: float | str = ""
    duration_hours: float | str = ""
    label: str = ""
    score: float | str = ""
    spread: float | str = ""
    failure: str = ""
    record: str = ""
    probabilities: tuple[float, ...] = ()
    depth_ppm: float | str = ""
    snr: float | str = ""
    outside_training: str = ""
    predicted_label: str = ""
    cells: tuple[tuple[str, int | float | str], ...] = ()


def model_inputs(features: Arrays, card: ModelCard) -> dict[str, NDArray[np.float32]]:
    """Returns one example's inputs as the export's `serve_features` takes them. A missing scalar is NaN.

    Raises:
        ValueError: a view is missing, has the wrong length, or is not finite.
    """
    inputs = {}
    for name, shape in card.inputs.views.items():
        view = features.get(name)
        if (
            view is None
            or view.dtype.kind != "f"
            or view.size != math.prod(shape)
            or not np.isfinite(view).all()
        ):
            raise ValueError(f"the feature {name} is missing, of the wrong length, or has NaN")
        inputs[name] = view.astype(np.float32).reshape(shape)
    for name in card.inputs.scalars:
        # The model may use exobeam's name for a scalar and the record another tool's, or the reverse.
        exobeam_names = (standard for standard, aliases in FEATURE_ALIASES.items() if name in aliases)
        value = first_value(features, name, *FEATURE_ALIASES.get(name, ()), *exobeam_names)
        inputs[name] = np.array(np.nan if isinstance(value, str) else value, np.float32)
    return inputs


def score_records(
    records: Sequence[StoredExample],
    card: ModelCard,
    score: Callable[[Arrays], Arrays],
    columns: Sequence[str] = (),
) -> list[ScoredEvent]:
    """Scores one batch of records. Those with a bad view come last, with a `failure` and no score."""
    failed, events, inputs = [], [], []
    for record in records:
        features = decode_example(record.data, record.place)
        cells = tuple((name, _cell(first_value(features, name))) for name in columns)
        event = replace(_unscored_event(features, card), record=record.place, cells=cells)
        try:
            inputs.append(model_inputs(features, card))
            events.append(replace(event, outside_training=outside_training(card, event.mission, inputs[-1])))
        except ValueError as error:
            failed.append(replace(event, failure=str(error)))
    if not inputs:
        return failed
    # A score's last digits depend on the size of its batch, and so would depend on the number of workers.
    # A short batch is therefore padded with copies of its last example.
    inputs += [inputs[-1]] * (BATCH_SIZE - len(inputs))
    outputs = score({name: np.stack([example[name] for example in inputs]) for name in inputs[0]})
    for index, event in enumerate(events):
        classes = outputs["probabilities"][index].tolist() if card.inputs.task == "multiclass" else ()
        events[index] = replace(
            event,
            score=float(outputs["score"][index]),
            spread=float(outputs["spread"][index]),
            probabilities=tuple(classes),
            predicted_label=card.inputs.names_of_classes[int(np.argmax(classes))] if classes else "",
        )
    return events + failed


def score_example(example: bytes, export: str, card: ModelCard) -> ScoredEvent:
    """Scores one example in this process, and warns if it is unlike the model's training data."""
    (scored,) = score_records([StoredExample("", example)], card, load_model(export).score_features)
    if scored.failure:
        raise LightCurveError(scored.failure)
    warn_of_events_outside_training([scored.outside_training])
    return scored


def _unscored_event(features: Arrays, card: ModelCard) -> ScoredEvent:
    """Returns a row with the ids, ephemeris and label of an example, whether exobeam wrote it or not."""
    star_id = first_value(features, card.star_feature or "") or star_of(features)
    event_id = first_value(features, "event_id")
    number = event_id.rpartition("_")[2] or first_value(features, "tce_plnt_num")
    if not event_id:
        event_id = f"{star_id}_{number}" if star_id != "" and number != "" else ""
    mission = first_value(features, "mission") or next(
        (name for name, candidate in MISSIONS.items() if candidate.id_feature in features), ""
    )
    period_days, epoch_bjd, duration_days = _stored_ephemeris(features)
    return ScoredEvent(
        star_id=star_id,
        mission=mission,
        planet_number=number,
        event_id=event_id,
        period_days=period_days,
        epoch_bjd=epoch_bjd,
        duration_hours=round(24 * duration_days, 6) if isinstance(duration_days, float) else "",
        label=str(first_value(features, *SCHEMES_BY_FEATURE)),
        depth_ppm=_rounded_feature(features, _DEPTH_FEATURES),
        snr=_rounded_feature(features, _SNR_FEATURES),
    )


def _stored_ephemeris(features: Arrays) -> tuple[float | str, float | str, float | str]:
    """Returns an example's period in days, epoch as BJD and duration in days; empty where unknown."""
    if exact := first_value(features, "ephemeris"):
        period, epoch, duration = json.loads(exact).values()
        return period, epoch, duration
    # Records from other tools have these in 32 bits only.
    period = first_value(features, *FEATURE_ALIASES["period_days"])
    duration = first_value(features, *FEATURE_ALIASES["duration_days"])
    for name, system in (("tce_time0bk", "bkjd"), ("Epoc", "btjd")):
        time = first_value(features, name)
        if isinstance(time, float):
            return period, time + ZERO_BJD[system], duration
    return period, "", duration


def _cell(value: int | float | str) -> int | float | str:
    """Returns a 32-bit float as the shortest decimal that rounds to it, and anything else as it is."""
    if isinstance(value, float):
        return "" if math.isnan(value) else float(str(np.float32(value)))
    return value


def _rounded_feature(features: Arrays, names: Sequence[str]) -> float | str:
    """Returns the first of these features to six significant digits; empty unless it is a finite float."""
    value = first_value(features, *names)
    return float(f"{value:.6g}") if isinstance(value, float) and math.isfinite(value) else ""


def scores_csv(
    events: Iterable[ScoredEvent], failures: Iterable[Failure], card: ModelCard, simulated: bool
) -> bytes:
    """Returns the file of scores: the events best first, and then those that have no score."""
    failed_events = (
        ScoredEvent(
            failure.star_id,
            planet_number=failure.event_id.partition("_")[2],
            event_id=failure.event_id,
            failure=failure.reason,
        )
        for failure in failures
    )
    is_multiclass = card.inputs.task == "multiclass"
    class_columns = [f"probability_{name}" for name in card.inputs.names_of_classes if is_multiclass]
    columns = [
        x.name for x in fields(ScoredEvent) if x.name not in ("probabilities", "predicted_label", "cells")
    ]
    ranked = sorted((*events, *failed_events), key=_best_first)
    if card.inputs.of_stars:
        columns = ["star_id", "mission", "label", "score", "spread", "failure", "record", "outside_training"]
        if is_multiclass:  # No class of star is the best one.
            columns = [name for name in columns if name not in ("score", "spread")]
            ranked.sort(key=lambda x: (bool(x.failure), x.predicted_label, -max(x.probabilities, default=0)))
    columns += ["predicted_label"] * is_multiclass
    carried = list(dict.fromkeys(name for event in ranked for name, _ in event.cells))
    rows = (
        [
            *(getattr(event, name) for name in columns),
            *(event.probabilities or [""] * len(class_columns)),
            *(dict(event.cells).get(name, "") for name in carried),
        ]
        for event in ranked
    )
    header = [*columns, *class_columns]
    header += [f"table_{name}" if name in header else name for name in carried]
    return text.to_csv(header, rows, simulated=simulated)


def _best_first(event: ScoredEvent) -> tuple[float, str, str, str]:
    score = event.score if isinstance(event.score, float) else -math.inf
    return -score, str(event.star_id), event.event_id, event.record
