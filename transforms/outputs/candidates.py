"""The folder of `vet` and `find`: candidates.csv, with one row for every event, best first."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from exobeam import text
from exobeam.configs.manifest import CandidatesManifest, Shard
from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.events.event import Event
from exobeam.transforms.outputs.accounting import Outcome, Tally
from exobeam.transforms.outputs.search import EVENTS, SINGLES, STARS, search_tables
from exobeam.transforms.outputs.tables import TablesOutput
from exobeam.transforms.scoring.model import warn_of_outsiders
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import SKIPPED_FILE, Failure
from exobeam.transforms.times import to_bjd
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.known import Sighting
from exobeam.transforms.vetting.matching import contaminations, known_as
from exobeam.transforms.vetting.rows import Row, as_published, candidate_row, significant
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE, Parameters, VettedEvent

_log = logging.getLogger(__name__)

CANDIDATES = "candidates.csv"
_RANKS = {
    name: rank
    for rank, name in enumerate((PLANET_CANDIDATE, "off_target", "eclipsing_binary", "false_alarm", ""))
}
_FIRST = (
    *("star_id", "event_id", "mission", "planet_number", "verdict", "reasons", "known_as", "score"),
    *("period_days", "epoch_bjd", "duration_hours", "depth_ppm", "snr", "transits", "radius_earth"),
)
_LAST = (
    *(
        "other_periods_days",
        "shift_minutes",
        "next_transits_bjd",
        "next_transit_errors_minutes",
        "known_period_ratio",
    ),
    *(
        "known_label",
        "same_signal_as",
        "separation_arcsec",
        "likelier_source",
        "star_radius_solar",
        "star_teff_k",
    ),
    *("star_logg", "ra_deg", "dec_deg", "input_label", "spread", "outside_training", "tests_not_made"),
)


class CandidatesOutput(TablesOutput):
    """Set `inputs`, the table's events by their id, and `model` before the pipeline starts."""

    kind = "candidates"
    inputs: dict[str, Event]
    model: str | None = None
    model_is_simulated = False

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (CANDIDATES,) if self.inputs else (CANDIDATES, EVENTS, STARS, SINGLES)

    def contents(
        self, outcomes: Sequence[Outcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], CandidatesManifest]:
        plan, options = self.ledger.plan, self.ledger.settings.vetting
        rows = _matched_rows(
            [(x.star, event) for x in outcomes if x.found for event in x.found.candidates],
            plan.known,
            options,
        )
        if self.inputs:
            rows += [self._failed_row(x) for x in tally.failures if x.stage != SKIPPED_FILE]
        rows.sort(
            key=lambda x: (
                _RANKS[x.get("verdict", "")],
                -(x.get("score") or 0),
                -(x.get("snr") or 0),
                str(x["event_id"]),
            )
        )
        fitted = [x.name for x in fields(Parameters) if x.name not in (*_FIRST, "epoch")]
        columns = [
            *_FIRST,
            *fitted,
            *_LAST,
            *(f"test_{name}" for name in (*CHECKS, *options.custom)),
            "failure",
        ]
        simulated = plan.simulated or self.model_is_simulated
        files = {
            CANDIDATES: text.to_csv(
                columns, ([row.get(x) for x in columns] for row in rows), simulated=simulated
            )
        }
        if unsized := sum(x.get("verdict") == PLANET_CANDIDATE and not x["radius_earth"] for x in rows):
            _log.warning(
                "The star's radius is not known for %s, so neither size nor duration was tested: give "
                "--stellar.",
                text.plural(unsized, "planet candidate"),
            )
        warn_of_outsiders(row.get("outside_training", "") for row in rows)
        verdicts = Counter(row.get("verdict") or "failed" for row in rows)
        manifest = CandidatesManifest(
            verdicts=dict(verdicts),
            new_candidates=sum(x.get("verdict") == PLANET_CANDIDATE and not x.get("known_as") for x in rows),
            single_transits=sum(len(x.found.single_transits) for x in outcomes if x.found),
            model=self.model,
            **self.provenance(tally, simulated=simulated),
        )
        return files | ({} if self.inputs else search_tables(outcomes, self.ledger)), manifest

    def _failed_row(self, failure: Failure) -> Row:
        row: Row = {"star_id": failure.star_id, "event_id": failure.event_id, "failure": failure.reason}
        if event := self.inputs.get(failure.event_id):
            own = event.ephemeris
            row |= {"event_id": event.cells[0], "mission": event.star.mission, "planet_number": event.number}
            row |= {
                "period_days": own.period_days,
                "epoch_bjd": round(to_bjd(own.epoch), 6),
                "duration_hours": round(24 * own.duration_days, 6),
            }
        return row


def _matched_rows(
    vetted: Sequence[tuple[StarId, VettedEvent]], known: Sequence[Sighting], options: VettingSettings
) -> list[Row]:
    ours = [
        Sighting(
            f"{star} event {x.number}",
            star,
            as_published(x),
            x.parameters.depth_ppm or np.nan,
            *(x.position or (np.nan, np.nan)),
            x.stellar.magnitude,
        )
        for star, x in vetted
    ]
    real = [own for own, (_, x) in zip(ours, vetted, strict=True) if x.verdict != "false_alarm"]
    sources, by_star, rows = contaminations(ours, [*known, *real]), defaultdict(list), []
    for signal in known:
        by_star[signal.star.id].append(signal)
    has_others = len({x.star.id for x in (*known, *ours)}) > 1
    for at, (star, event) in enumerate(vetted):
        matches: Row = {}
        if (source := sources.get(at)) is None:
            event = event.with_finding("contamination", 0.0, "") if has_others else event
        else:
            other = source.other
            name = (
                other.name
                if other.name.startswith(str(other.star))
                else f"{other.name} on {other.star if other.star.mission else other.star.id}"
            )
            matches = {"same_signal_as": name, "separation_arcsec": significant(source.separation_arcsec)}
            if np.isfinite(source.times_deeper):
                event = event.with_finding("contamination", source.times_deeper, f"the same signal as {name}")
                matches["likelier_source"] = (other.star if source.times_deeper > 1 else star).id
        own = [x for x in by_star.get(star.id, ()) if x.is_on(star)]
        if match := known_as(ours[at].ephemeris, event.transit_times, event.other_periods_days, own):
            matches |= {
                "known_as": match[0].name,
                "known_period_ratio": match[1],
                "known_label": match[0].label,
            }
        rows.append(candidate_row(star, event, options) | matches)
    return rows
