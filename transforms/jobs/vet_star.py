"""Measures each of a star's events once, judges it, and makes the example that a model scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from exobeam.configs import Settings
from exobeam.transforms.detrending.roll import without_roll
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Event
from exobeam.transforms.events.positions import row_position
from exobeam.transforms.features.groups import needs_centroids
from exobeam.transforms.features.vetting_scalars import RecentredEvent, recentred_event
from exobeam.transforms.jobs import examples
from exobeam.transforms.jobs.elements import (
    DetectedEvent,
    ProcessedStar,
    Record,
    Star,
    StarCandidates,
    StarEvidence,
    skipped_files,
    stellar_of,
)
from exobeam.transforms.jobs.process_star import detrend_star, process_star
from exobeam.transforms.jobs.search_star import search_star
from exobeam.transforms.lightcurves.curve import LightCurve
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.measure.star import USUAL_PERIOD_DRIFT, StarEvents
from exobeam.transforms.tables.raw import column_key
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.checks import judge
from exobeam.transforms.vetting.rows import rounded_ephemeris
from exobeam.transforms.vetting.verdicts import VettedEvent


def star_events(star: Star, settings: Settings) -> StarEvents:
    """Returns the star's events, in their task's order, ready to be measured as vetting does it."""
    task = star.task
    observations = Observations(task.star.mission, finite_pieces(star.curve, settings.light_curves))
    signals = [*task.ephemerides, *task.catalogued]
    return StarEvents(observations, signals, settings.processing, settings.vetting.period_drift)


def vet_star(
    star: Star, settings: Settings, for_model: Settings | None, *, keep_evidence: bool = False
) -> StarCandidates:
    """Vets the events of the star's task.

    Args:
        for_model: the settings with which the scoring model's examples are made, or None without a model.
        keep_evidence: return a `StarEvidence`.
    """
    task, curve = star.task, star.curve
    if not task.events:
        return StarCandidates(task, (), skipped_files(curve), unused=curve.unused)
    events_on_star = star_events(star, settings)
    is_shared = for_model is not None and _measure_alike(settings, for_model)
    vetted, fitted, recentred, kept = [], [], [], {}
    for index, event in enumerate(task.events):
        evidence = events_on_star.evidence(index, stellar_of(event, curve))
        vetted.append(_with_table_row(judge(evidence, settings.vetting), event, curve))
        fitted.append(replace(event, ephemeris=rounded_ephemeris(evidence.parameters)))
        if is_shared:
            recentred.append(recentred_event(evidence))
        if keep_evidence:
            kept[event.number] = evidence
    records: tuple[Record, ...] = ()
    if for_model:
        if is_shared:
            processed = _detrend_as_measured(star, events_on_star, recentred, for_model)
        else:
            processed = _process_for_model(star, fitted, settings, for_model)
        # An event whose views cannot be made has failed a test anyway, so it just goes without a score.
        records = examples.generate_examples(processed, for_model).records
    kind = partial(StarEvidence, evidence=kept) if keep_evidence else StarCandidates
    return kind(task, records, skipped_files(curve), candidates=tuple(vetted), unused=curve.unused)


def find_in_star(
    star: Star, settings: Settings, for_model: Settings | None, *, keep_evidence: bool = False
) -> StarCandidates:
    """Searches the star, and vets what is detected."""
    without_records = settings.search.model_copy(update={"records": ()})
    searched = search_star(star, settings.model_copy(update={"search": without_records}))
    result = vet_detections(star, searched.detections, settings, for_model, keep_evidence=keep_evidence)
    return replace(result, single_transits=searched.single_transits, summary=searched.summary)


def vet_detections(
    star: Star,
    detections: tuple[DetectedEvent, ...],
    settings: Settings,
    for_model: Settings | None,
    *,
    keep_evidence: bool = False,
) -> StarCandidates:
    """Vets a search's detections, as they are rounded in events.csv."""
    events = tuple(
        Event(
            star.task.star,
            found.planet_number,
            Ephemeris(found.period_days, from_zero(found.epoch_bjd, 0.0), found.duration_hours / 24),
        )
        for found in detections
    )
    task = replace(star.task, events=events, splits=())
    # Before the search, the transits could not be masked from the correction of K2's roll.
    with_events = Star(
        task, without_roll(star.curve, [*task.ephemerides, *task.catalogued]) if events else star.curve
    )
    result = vet_star(with_events, settings, for_model, keep_evidence=keep_evidence)
    # The search's signal-to-noise replaces vetting's, so that all of a run's files give the same one.
    candidates = tuple(
        replace(
            event.with_finding("snr", found.snr, ""),
            snr=found.snr,
            other_periods_days=found.other_periods_days,
        )
        for event, found in zip(result.candidates, detections, strict=True)
    )
    return replace(result, task=star.task, detections=detections, candidates=candidates)


def _measure_alike(settings: Settings, for_model: Settings) -> bool:
    """Whether a model's own settings would measure an event just as the run's do."""
    return (
        for_model.light_curves == settings.light_curves
        and for_model.processing == settings.processing.model_copy(update={"recentre": True})
        and settings.vetting.period_drift == USUAL_PERIOD_DRIFT
    )


def _detrend_as_measured(
    star: Star, events_on_star: StarEvents, recentred: Sequence[RecentredEvent], for_model: Settings
) -> ProcessedStar:
    """Prepares the star for a model from the measurements that its verdicts came from."""
    task = star.task
    first_catalogued = len(task.ephemerides)
    others = [*range(len(task.events), first_catalogued)]
    # A catalogued planet that was cut out while the events were measured must stay out of their views too.
    for index in range(first_catalogued, first_catalogued + len(task.catalogued)):
        if events_on_star.is_another_signal(index, among=first_catalogued):
            others.append(index)
    task = replace(task, known=tuple(map(events_on_star.recentred, others)))
    pieces = finite_pieces(star.curve, for_model.light_curves)
    return detrend_star(replace(star, task=task), pieces, recentred, for_model.processing)


def _process_for_model(
    star: Star, fitted: Sequence[Event], settings: Settings, for_model: Settings
) -> ProcessedStar:
    """Prepares the star with a model's own settings, at the ephemerides that vetting fitted."""
    task = replace(star.task, events=tuple(fitted))
    if for_model.light_curves != settings.light_curves and task.files:
        star = examples.read_star(task, for_model, centroids=needs_centroids(for_model.views))
    return process_star(replace(star, task=task), for_model)


def _with_table_row(vetted: VettedEvent, event: Event, curve: LightCurve) -> VettedEvent:
    """Adds what the event's row says of it, and the star's position."""
    cells = {column_key(name): cell for name, cell in zip(event.columns, event.cells, strict=True)}
    header_position = next((piece.position for piece in curve.pieces if piece.position), None)
    return replace(
        vetted,
        number=event.number,
        event_id=input_event_id(event),
        label=event.label,
        position=row_position(cells) or header_position,
        other_periods_days=_table_aliases(cells),
    )


def _table_aliases(cells: Mapping[str, object]) -> tuple[float, ...]:
    """Parses a row's `other_periods_days`, skipping any word that is not a plain decimal number."""
    words = str(cells.get(column_key("other_periods_days"), "")).replace("nan", "").split()
    return tuple(float(word) for word in words if word.replace(".", "", 1).isdecimal())


def input_event_id(event: Event) -> str:
    """Returns the `event_id` that the input table gives the event, or else the ID that exobeam gives it."""
    return str(dict(zip(event.columns, event.cells, strict=True)).get("table_event_id") or event.id)
