"""One star's events, from a table or from a search, to its vetted candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms import examples
from exobeam.transforms.events.event import Ephemeris, Event
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.process_star import process_star
from exobeam.transforms.processing.features import needs_centroids
from exobeam.transforms.search.results import search_star
from exobeam.transforms.stars import Record, Star, StarCandidates, skipped_files
from exobeam.transforms.tables.raw import column_key
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.known import DECLINATIONS, RIGHT_ASCENSIONS
from exobeam.transforms.vetting.rows import as_published
from exobeam.transforms.vetting.star import StarVetting
from exobeam.transforms.vetting.verdicts import VettedEvent


def vet_star(star: Star, settings: Settings, for_model: Settings | None) -> StarCandidates:
    """`for_model` are the settings with which a model's examples are made, if there is one."""
    vetted = _vet(star, star.task.events, settings)
    records = _records(star, star.task.events, vetted, settings, for_model)
    return StarCandidates(
        star.task, records, skipped_files(star.curve), candidates=vetted, unused=star.curve.unused
    )


def find_in_star(star: Star, settings: Settings, for_model: Settings | None) -> StarCandidates:
    found = search_star(
        star, settings.model_copy(update={"search": settings.search.model_copy(update={"records": ()})})
    )
    events = [
        Event(
            star.task.star,
            x.planet_number,
            Ephemeris(x.period_days, from_zero(x.epoch_bjd, 0.0), x.duration_hours / 24),
        )
        for x in found.detections
    ]
    # One event has one signal-to-noise in all of a run's files, and that is the search's.
    vetted = tuple(
        replace(
            x.with_finding("snr", detection.snr, ""),
            snr=detection.snr,
            other_periods_days=detection.other_periods_days,
        )
        for x, detection in zip(_vet(star, events, settings), found.detections, strict=True)
    )
    records = _records(star, events, vetted, settings, for_model)
    searched = found.detections, found.single_transits, found.summary
    return StarCandidates(star.task, records, found.failures, *searched, vetted, unused=found.unused)


def _vet(star: Star, events: Sequence[Event], settings: Settings) -> tuple[VettedEvent, ...]:
    if not events:
        return ()
    task, curve = star.task, star.curve
    everything = [*(x.ephemeris for x in events), *task.known, *task.catalogued]
    vetting = StarVetting(
        finite_pieces(curve, settings.light_curves), everything, curve.stellar, task.star.mission, settings
    )
    in_header = next((piece.position for piece in curve.pieces if piece.position), None)
    vetted = []
    for at, event in enumerate(events):
        cells = {column_key(name): cell for name, cell in zip(event.columns, event.cells, strict=True)}
        place = [
            next((cells[x] for x in map(column_key, names) if x in cells), None)
            for names in (RIGHT_ASCENSIONS, DECLINATIONS)
        ]
        in_table = tuple(place) if all(isinstance(x, float) and np.isfinite(x) for x in place) else None
        own = vetting.vet(at, vetting.evidence(at, curve.listed.over(event.stellar).over(curve.stellar)))
        rivals = str(cells.get(column_key("other_periods_days"), "")).replace("nan", "").split()
        vetted.append(
            replace(
                own,
                number=event.number,
                event_id=given_id(event),
                label=event.label,
                position=in_table or in_header,  # type: ignore[arg-type]
                other_periods_days=tuple(float(x) for x in rivals if x.replace(".", "", 1).isdecimal()),
            )
        )
    return tuple(vetted)


def given_id(event: Event) -> str:
    """The table's own `event_id`, if it has that column."""
    return str(dict(zip(event.columns, event.cells, strict=True)).get("table_event_id") or event.id)


def _records(
    star: Star,
    events: Sequence[Event],
    vetted: Sequence[VettedEvent],
    settings: Settings,
    for_model: Settings | None,
) -> tuple[Record, ...]:
    if not (events and for_model):
        return ()
    recentred = tuple(
        replace(event, ephemeris=as_published(x)) for event, x in zip(events, vetted, strict=True)
    )
    task = replace(star.task, events=recentred, splits=("test",) * len(events))
    if for_model.light_curves != settings.light_curves:
        star = examples.read_star(task, for_model, centroids=needs_centroids(for_model.views))
    # An event whose views cannot be made has failed a test as well, and only goes without a score.
    return examples.generate_examples(process_star(replace(star, task=task), for_model), for_model).records
