"""A search's folder: what was found, what became of each star, and any records."""

from collections.abc import Sequence
from dataclasses import astuple, fields

from exobeam import text
from exobeam.configs.manifest import SearchManifest, Shard
from exobeam.transforms.outputs.accounting import Ledger, Outcome, Tally
from exobeam.transforms.outputs.tables import TablesOutput, rows_csv
from exobeam.transforms.stars import DROPPED, DetectedEvent, DetectedSingle, SearchSummary

EVENTS, STARS, SINGLES = "events.csv", "stars.csv", "single_transits.csv"


class SearchOutput(TablesOutput):
    kind, names = "search", (EVENTS, STARS, SINGLES)

    def contents(
        self, outcomes: Sequence[Outcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], SearchManifest]:
        found = [x.found for x in outcomes if x.found]
        manifest = SearchManifest(
            detections=sum(len(x.detections) for x in found),
            stars_with_detections=sum(bool(x.detections) for x in found),
            single_transits=sum(len(x.single_transits) for x in found),
            shards=tuple(shards),
            **self.provenance(tally),
        )
        return search_tables(outcomes, self.ledger), manifest


def search_tables(outcomes: Sequence[Outcome], ledger: Ledger) -> dict[str, bytes]:
    found, simulated = [x.found for x in outcomes if x.found], ledger.plan.simulated
    summary = [field.name for field in fields(SearchSummary)]
    blank = (0, 0, *[""] * len(summary))
    stars = [
        (
            x.star.id,
            x.star.mission,
            *(_searched(x) if x.found else ("failed" if x.failed else DROPPED, *blank)),
        )
        for x in outcomes
    ]
    stars += [(star.id, star.mission, "failed", *blank) for star in sorted(ledger.plan.missing)]
    unseen = {star for star, _ in ledger.planned} - {x.star for x in outcomes}
    stars += [(star.id, star.mission, DROPPED, *blank) for star in sorted(unseen)]
    return {
        EVENTS: rows_csv(DetectedEvent, (row for x in found for row in x.detections), simulated=simulated),
        SINGLES: rows_csv(
            DetectedSingle, (row for x in found for row in x.single_transits), simulated=simulated
        ),
        STARS: text.to_csv(
            ("star_id", "mission", "result", "detections", "single_transits", *summary), stars
        ),
    }


def _searched(outcome: Outcome) -> tuple[object, ...]:
    found = outcome.found
    summary = astuple(found.summary) if found.summary else [""] * len(fields(SearchSummary))
    return (
        "found" if found.detections else "single transit" if found.single_transits else "nothing found",
        len(found.detections),
        len(found.single_transits),
        *summary,
    )
