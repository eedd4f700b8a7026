"""Vets one star's events, from a table or from a search, and makes the examples that a model scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms import examples
from exobeam.transforms.events.event import Ephemeris, Event
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.process_star import process_star
from exobeam.transforms.processing.features import needs_centroids
from exobeam.transforms.search.results import search_star
from exobeam.transforms.stars import Record, Star, StarCandidates, skipped_files
from exobeam.transforms.tables.raw import column_key
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.known import DECLINATIONS, RIGHT_ASCENSIONS
from exobeam.transforms.vetting.rows import rounded_ephemeris
from exobeam.transforms.vetting.star import StarVetting
from exobeam.transforms.vetting.verdicts import VettedEvent


def vet_star(star: Star, settings: Settings, for_model: Settings | None) -> StarCandidates:
    """Vets the events that the table lists for this star.

    `for_model` holds the settings with which the scoring model's examples are made, or None without a model.
    """
    vetted = _vet_events(star, star.task.events, settings)
    records = _examples_to_score(star, star.task.events, vetted, settings, for_model)
    return StarCandidates(
        star.task, records, skipped_files(star.curve), candidates=vetted, unused=star.curve.unused
    )


def find_in_star(star: Star, settings: Settings, for_model: Settings | None) -> StarCandidates:
    """Searches the star and vets what is detected.

    `for_model` holds the settings with which the scoring model's examples are made, or None without a model.
    """
    without_records = settings.search.model_copy(update={"records": ()})
    searched = search_star(star, settings.model_copy(update={"search": without_records}))
    events = []
    for detection in searched.detections:
        epoch = from_zero(detection.epoch_bjd, 0.0)
        ephemeris = Ephemeris(detection.period_days, epoch, detection.duration_hours / 24)
        events.append(Event(star.task.star, detection.planet_number, ephemeris))
    # The search's signal-to-noise replaces vetting's, so that all of a run's files give the same one.
    vetted = tuple(
        replace(
            event.with_finding("snr", detection.snr, ""),
            snr=detection.snr,
            other_periods_days=detection.other_periods_days,
        )
        for event, detection in zip(_vet_events(star, events, settings), searched.detections, strict=True)
    )
    return StarCandidates(
        star.task,
        _examples_to_score(star, events, vetted, settings, for_model),
        searched.failures,
        detections=searched.detections,
        single_transits=searched.single_transits,
        summary=searched.summary,
        candidates=vetted,
        unused=searched.unused,
    )


def _vet_events(star: Star, events: Sequence[Event], settings: Settings) -> tuple[VettedEvent, ...]:
    if not events:
        return ()
    task, curve = star.task, star.curve
    all_signals = [*(event.ephemeris for event in events), *task.known, *task.catalogued]
    vetting = StarVetting(
        finite_pieces(curve, settings.light_curves), all_signals, curve.stellar, task.star.mission, settings
    )
    header_position = next((piece.position for piece in curve.pieces if piece.position), None)
    vetted = []
    for index, event in enumerate(events):
        cells = {column_key(name): cell for name, cell in zip(event.columns, event.cells, strict=True)}
        stellar = curve.listed.over(event.stellar).over(curve.stellar)
        vetted.append(
            replace(
                vetting.vet(index, vetting.evidence(index, stellar)),
                number=event.number,
                event_id=input_event_id(event),
                label=event.label,
                position=_table_position(cells) or header_position,
                other_periods_days=_table_rival_periods(cells),
            )
        )
    return tuple(vetted)


def _table_position(cells: Mapping[str, object]) -> tuple[float, float] | None:
    """Returns the right ascension and declination in a table's row, if both are finite numbers."""

    def first_cell(names: Sequence[str]) -> object:
        return next((cells[key] for key in map(column_key, names) if key in cells), None)

    ra, dec = first_cell(RIGHT_ASCENSIONS), first_cell(DECLINATIONS)
    if isinstance(ra, float) and isinstance(dec, float) and np.isfinite(ra) and np.isfinite(dec):
        return ra, dec
    return None


def _table_rival_periods(cells: Mapping[str, object]) -> tuple[float, ...]:
    """Parses a row's `other_periods_days`, skipping any word that is not a plain decimal number."""
    words = str(cells.get(column_key("other_periods_days"), "")).replace("nan", "").split()
    return tuple(float(word) for word in words if word.replace(".", "", 1).isdecimal())


def input_event_id(event: Event) -> str:
    """Returns the `event_id` that the input table gives the event, or else the ID that exobeam gives it."""
    return str(dict(zip(event.columns, event.cells, strict=True)).get("table_event_id") or event.id)


def _examples_to_score(
    star: Star,
    events: Sequence[Event],
    vetted: Sequence[VettedEvent],
    settings: Settings,
    for_model: Settings | None,
) -> tuple[Record, ...]:
    """Makes the model's examples from the recentred events. There are none without a model."""
    if not (events and for_model):
        return ()
    recentred = tuple(
        replace(event, ephemeris=rounded_ephemeris(result))
        for event, result in zip(events, vetted, strict=True)
    )
    task = replace(star.task, events=recentred, splits=("test",) * len(events))
    if for_model.light_curves != settings.light_curves:
        star = examples.read_star(task, for_model, centroids=needs_centroids(for_model.views))
    # An event whose views cannot be made has failed a test anyway, so it just goes without a score.
    return examples.generate_examples(process_star(replace(star, task=task), for_model), for_model).records
