"""The folder of `vet` and `find`: candidates.csv, with one row for every event, best first."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields

import numpy as np

from exobeam import storage, text
from exobeam.configs.manifest import MANIFEST, CandidatesManifest, Shard
from exobeam.configs.missions import MISSIONS
from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.events.event import Event
from exobeam.transforms.imaging.neighbours import Neighbour, neighbours_of
from exobeam.transforms.jobs.elements import SKIPPED_FILE, Failure, StarTask
from exobeam.transforms.jobs.outputs.accounting import StarOutcome, Tally
from exobeam.transforms.jobs.outputs.folders import REPORT
from exobeam.transforms.jobs.outputs.history import HISTORY, earlier_rows, note_changes, with_lasting_numbers
from exobeam.transforms.jobs.outputs.search import EVENTS, SINGLES, STARS, search_tables
from exobeam.transforms.jobs.outputs.tables import TablesOutput
from exobeam.transforms.jobs.scoring.model import warn_of_events_outside_training
from exobeam.transforms.jobs.vet_star import input_event_id
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.matched_rows import matched_rows
from exobeam.transforms.vetting.rows import INPUT_COLUMNS, OFFSET_COLUMNS, TIMING_COLUMNS, Row, timing_rows
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE, VettedEvent

_log = logging.getLogger(__name__)

CANDIDATES, TRANSIT_TIMES = "candidates.csv", "transit_times.csv"
OFFSETS, NEIGHBOURS = "pixel_offsets.csv", "neighbours.csv"
_SEGMENT_COLUMNS = (
    "segment",
    "transits",
    "east_arcsec",
    "north_arcsec",
    "error_arcsec",
    "snr",
    "is_saturated",
)
# This stands for the verdict of a single transit, which is not vetted, in a report's ranking.
SINGLE_TRANSIT = "single_transit"
_VERDICT_RANKS = {
    name: rank
    for rank, name in enumerate(
        (PLANET_CANDIDATE, SINGLE_TRANSIT, "off_target", "eclipsing_binary", "false_alarm", "")
    )
}
# The fitted parameters go between these two groups of columns, and each test's value after them.
_LEADING_COLUMNS = (
    *("star_id", "event_id", "mission", "planet_number", "verdict", "reasons", "known_as", "score"),
    *("period_days", "epoch_bjd", "duration_hours", "depth_ppm", "snr", "transits", "radius_earth"),
)
_TRAILING_COLUMNS = (
    *("other_periods_days", "shift_minutes", "next_transits_bjd", "next_transit_errors_minutes"),
    *("known_period_ratio", "known_label", "same_signal_as", "separation_arcsec", "likelier_source"),
    *("star_radius_solar", "star_teff_k", "star_logg", "ra_deg", "dec_deg"),
    *("input_label", "spread", "outside_training", "tests_not_made"),
    *("warnings", "flux_used", "transits_timed"),
    *("star_radius_error_solar", "star_teff_error_k", "star_logg_error", "star_magnitude"),
    *(*OFFSET_COLUMNS, "why_no_offset", "possible_sources", "pixels_point_at", "change", "segments"),
    "vetting_duration_hours",
)


class CandidatesOutput(TablesOutput):
    """Writes candidates.csv and transit_times.csv and, if the stars were searched, the search's tables too.

    Attributes:
        input_events: the event table's events by their id, each with the table's own `event_id` as its
            only cell. Empty if the events come from a search.
        model: the export that gave the scores, if any. The sink sets it before the pipeline starts.
        model_is_simulated: whether that model was trained on simulated data.
        has_report: whether the command draws report.html once the tables are in place.
    """

    has_report = False
    input_events: Mapping[str, Event] = {}
    model: str | None = None
    model_is_simulated = False

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "vet" if self.input_events else "find"

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (
            (CANDIDATES, TRANSIT_TIMES, OFFSETS, NEIGHBOURS)
            if self.input_events
            else (
                CANDIDATES,
                TRANSIT_TIMES,
                OFFSETS,
                NEIGHBOURS,
                EVENTS,
                STARS,
                SINGLES,
                HISTORY,
                *[REPORT] * self.has_report,
            )
        )

    def note_events(self, events: Iterable[Event]) -> None:
        """Keeps what each event's row needs if it fails, and no more, since the output is pickled."""
        self.input_events = {
            **self.input_events,
            **{x.id: Event(x.star, x.number, x.ephemeris, cells=(input_event_id(x),)) for x in events},
        }

    def enter(self, tasks: Sequence[StarTask]) -> None:
        super().enter(tasks)
        self.note_events(event for task in tasks for event in task.events)

    def contents(
        self, outcomes: Sequence[StarOutcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], CandidatesManifest]:
        plan, options = self.ledger.plan, self.ledger.settings.vetting
        if not self.input_events:
            outcomes, history = with_lasting_numbers(outcomes, earlier_rows(self.folder, HISTORY, EVENTS))
        results = [(outcome.star, outcome.result) for outcome in outcomes if outcome.result]
        vetted = [(star, event) for star, result in results for event in result.candidates]
        rows = matched_rows(vetted, plan.known, plan.positions, options)
        pixel_files = self._pixel_tables(vetted, rows)
        if self.input_events:
            rows += [self._failed_row(failure) for failure in tally.failures if failure.stage != SKIPPED_FILE]
        if all(storage.exists(storage.join(self.folder, name)) for name in (MANIFEST, CANDIDATES)):
            note_changes(rows, earlier_rows(self.folder, CANDIDATES))
        rows.sort(key=best_first)

        columns = _columns(options)
        cells = ([row.get(column) for column in columns] for row in rows)
        simulated = plan.simulated or self.model_is_simulated
        times = (row for star, event in vetted for row in timing_rows(star, event))
        files = pixel_files | {
            CANDIDATES: text.to_csv(columns, cells, simulated=simulated),
            TRANSIT_TIMES: text.to_csv(TIMING_COLUMNS, times, simulated=plan.simulated),
        }
        if not self.input_events:
            files |= search_tables(outcomes, self.ledger) | {HISTORY: history}

        planets = [row for row in rows if row.get("verdict") == PLANET_CANDIDATE]
        if without_radius := sum(not row["radius_earth"] for row in planets):
            _log.warning(
                "The star's radius is not known for %s, so the duration was not tested, and the size only "
                "roughly: give --stellar.",
                text.plural(without_radius, "planet candidate"),
            )
        warn_of_events_outside_training(row.get("outside_training", "") for row in rows)
        verdicts = Counter(row.get("verdict") or "failed" for row in rows)
        manifest = CandidatesManifest(
            verdicts=dict(verdicts),
            new_candidates=sum(not row.get("known_as") for row in planets),
            single_transits=sum(len(result.single_transits) for _, result in results),
            model=self.model,
            **self.provenance(tally, simulated=simulated),
        )
        return files, manifest

    def _pixel_tables(
        self, vetted: Sequence[tuple[StarId, VettedEvent]], rows: Sequence[Row]
    ) -> dict[str, bytes]:
        """Returns any tables of offsets and of neighbours, and adds the latter to `rows`."""
        files, table, near = {}, self.ledger.plan.neighbours, []
        if offsets := [(x.event_id, part) for _, x in vetted if x.pixels for part in x.pixels.segments]:
            cells = (
                [name, *(_rounded(getattr(part, x)) for x in _SEGMENT_COLUMNS)] for name, part in offsets
            )
            files[OFFSETS] = text.to_csv(("event_id", *_SEGMENT_COLUMNS), cells)
        if table is None:
            return files
        real = [
            (*pair, row) for pair, row in zip(vetted, rows, strict=True) if row["verdict"] != "false_alarm"
        ]
        for star, event, row in real:
            position, depth = (
                (row.get("ra_deg", np.nan), row.get("dec_deg", np.nan)),
                1e-6 * (row["depth_ppm"] or 0),
            )
            # A table that does not reach a star says nothing of its neighbours.
            if table.around(position, MISSIONS[star.mission].reach_arcsec)[0].size:
                own = neighbours_of(table, star, position, event.stellar.magnitude, depth, event.pixels)
                row["possible_sources"] = sum(x.could_be_source for x in own)
                row["pixels_point_at"] = next((x.name for x in own if x.pixels_point_at), "")
                near += [(event.event_id, *astuple(x)) for x in own]
        if unplaced := [row["event_id"] for _, _, row in real if "possible_sources" not in row]:
            _log.warning(
                "--neighbours has no star near %s, or the position is unknown.", text.first_few(unplaced, 5)
            )
        return files | {NEIGHBOURS: text.to_csv(("event_id", *(x.name for x in fields(Neighbour))), near)}

    def _failed_row(self, failure: Failure) -> Row:
        """Returns the row of an event that could not be vetted, with its ephemeris from the input table."""
        row: Row = {"star_id": failure.star_id, "event_id": failure.event_id, "failure": failure.reason}
        if event := self.input_events.get(failure.event_id):
            ephemeris = event.ephemeris
            row |= {"event_id": event.cells[0], "mission": event.star.mission, "planet_number": event.number}
            row |= {
                "period_days": ephemeris.period_days,
                "epoch_bjd": round(to_bjd(ephemeris.epoch), 6),
                "duration_hours": round(24 * ephemeris.duration_days, 6),
            }
        return row


def _rounded(value: object) -> object:
    return round(value, 3) if isinstance(value, float) else value


def _columns(options: VettingSettings) -> list[str]:
    fitted = [field.name for field in fields(Parameters) if field.name not in (*_LEADING_COLUMNS, "epoch")]
    tests = [f"test_{name}" for name in (*CHECKS, *options.custom)]
    return [*_LEADING_COLUMNS, *fitted, *_TRAILING_COLUMNS, *tests, "failure", *INPUT_COLUMNS]


def best_first(row: Row) -> tuple[int, float, float, str]:
    return (
        _VERDICT_RANKS.get(row.get("verdict", ""), len(_VERDICT_RANKS)),
        -(row.get("score") or 0),
        -(row.get("snr") or 0),
        str(row["event_id"]),
    )
