"""From examples to rows of scores."""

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
from exobeam.configs.model_card import OTHER_NAMES, STAR_FEATURES, ModelCard
from exobeam.transforms.records.example import decode_example, first_value
from exobeam.transforms.scoring.model import outside_training
from exobeam.transforms.stars import Failure
from exobeam.transforms.times import ZERO_BJD

Arrays = Mapping[str, NDArray[Any]]

BATCH_SIZE = 64
_DEPTHS = ("depth_ppm", "vet_depth_ppm", "transit_depth_ppm", "tce_depth", "koi_depth")
_SNRS = ("snr", "vet_snr", "transit_snr", "tce_model_snr", "koi_model_snr")


@dataclass(frozen=True)
class StoredExample:
    """A tf.Example from a shard.

    Attributes:
        place: the file's name and the record's number in it, for records that have no ids.
        data: the serialized example.
    """

    place: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class ScoredEvent:
    """One row of a file of scores, which is also an event table. What is unknown is empty text.

    Attributes:
        score: the model's output; for a classifier, the probability of the positive class.
        spread: the standard deviation of the score over an ensemble's members.
        failure: why there is no score.
        record: for a `StoredExample`, its place.
        probabilities: of each class, for a multiclass model.
        depth_ppm, snr: the table's own, or else as measured for the example.
        outside_training: its mission or inputs that lie outside what the model was trained on.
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


def model_inputs(features: Arrays, card: ModelCard) -> dict[str, NDArray[np.float32]]:
    """One example's inputs, as the export's `serve_features` takes them. ValueError if a view is bad."""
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
        ours = (own for own, theirs in OTHER_NAMES.items() if name in theirs)
        value = first_value(features, name, *OTHER_NAMES.get(name, ()), *ours)
        inputs[name] = np.array(np.nan if isinstance(value, str) else value, np.float32)
    return inputs


def score_records(
    records: Sequence[StoredExample], card: ModelCard, score: Callable[[Arrays], Arrays]
) -> list[ScoredEvent]:
    failed, events, inputs = [], [], []
    for record in records:
        features = decode_example(record.data, record.place)
        event = replace(_describe(features), record=record.place)
        try:
            inputs.append(model_inputs(features, card))
            events.append(replace(event, outside_training=outside_training(card, event.mission, inputs[-1])))
        except ValueError as error:
            failed.append(replace(event, failure=str(error)))
    # A score's last digits depend on the size of its batch, and so would depend on the number of workers.
    inputs += inputs[-1:] * (BATCH_SIZE - len(inputs))
    outputs = score({name: np.stack([one[name] for one in inputs]) for name in inputs[0]}) if inputs else {}
    for at, event in enumerate(events):
        classes = outputs["probabilities"][at].tolist() if card.inputs.task == "multiclass" else ()
        events[at] = replace(
            event,
            score=float(outputs["score"][at]),
            spread=float(outputs["spread"][at]),
            probabilities=tuple(classes),
        )
    return events + failed


def _describe(features: Arrays) -> ScoredEvent:
    star = first_value(features, *STAR_FEATURES)
    event_id = first_value(features, "event_id")
    number = event_id.rpartition("_")[2] or first_value(features, "tce_plnt_num")
    mission = first_value(features, "mission") or next(
        (name for name, x in MISSIONS.items() if x.id_feature in features), ""
    )
    if exact := first_value(features, "ephemeris"):
        period, epoch, duration = json.loads(exact).values()
    else:  # Other people's records have these in 32 bits only.
        period, duration = (
            first_value(features, *OTHER_NAMES[name]) for name in ("period_days", "duration_days")
        )
        epochs = (
            (first_value(features, name), ZERO_BJD[system])
            for name, system in (("tce_time0bk", "bkjd"), ("Epoc", "btjd"))
        )
        epoch = next((time + zero for time, zero in epochs if isinstance(time, float)), "")
    hours = round(24 * duration, 6) if isinstance(duration, float) else ""
    event_id = event_id or (f"{star}_{number}" if star != "" and number != "" else "")
    label = str(first_value(features, *SCHEMES_BY_FEATURE))
    depth, snr = (
        float(f"{x:.6g}")
        if isinstance(x := first_value(features, *names), float) and math.isfinite(x)
        else ""
        for names in (_DEPTHS, _SNRS)
    )
    return ScoredEvent(star, mission, number, event_id, period, epoch, hours, label, depth_ppm=depth, snr=snr)


def scores_csv(
    events: Iterable[ScoredEvent], failures: Iterable[Failure], card: ModelCard, simulated: bool
) -> bytes:
    lost = (
        ScoredEvent(
            x.star_id, planet_number=x.event_id.partition("_")[2], event_id=x.event_id, failure=x.reason
        )
        for x in failures
    )
    classes = []
    if card.inputs.task == "multiclass":
        classes = [f"probability_{labels[0]}" for labels in card.inputs.classes]
    columns = [x.name for x in fields(ScoredEvent) if x.name != "probabilities"]
    rows = (
        [*(getattr(event, name) for name in columns), *(event.probabilities or [""] * len(classes))]
        for event in sorted((*events, *lost), key=_best_first)
    )
    return text.to_csv([*columns, *classes], rows, simulated=simulated)


def _best_first(event: ScoredEvent) -> tuple[float, str, str, str]:
    score = event.score if isinstance(event.score, float) else -math.inf
    return -score, str(event.star_id), event.event_id, event.record
