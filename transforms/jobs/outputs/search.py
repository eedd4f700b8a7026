"""The output folder of a search: the detections, each star's result, and any records."""

from collections.abc import Sequence
from dataclasses import astuple, fields

from exobeam import text
from exobeam.configs.manifest import SearchManifest, Shard
from exobeam.transforms.jobs.elements import DROPPED, DetectedEvent, DetectedSingle, SearchSummary
from exobeam.transforms.jobs.outputs.accounting import RowLedger, StarOutcome, Tally
from exobeam.transforms.jobs.outputs.history import HISTORY, earlier_rows, with_lasting_numbers
from exobeam.transforms.jobs.outputs.tables import TablesOutput, rows_csv
from exobeam.transforms.star_ids import StarId

EVENTS, STARS, SINGLES = "events.csv", "stars.csv", "single_transits.csv"
_SUMMARY_COLUMNS = tuple(field.name for field in fields(SearchSummary))
_BLANK_SUMMARY = ("",) * len(_SUMMARY_COLUMNS)


class SearchOutput(TablesOutput):
    kind, names = "search", (EVENTS, STARS, SINGLES, HISTORY)

    def contents(
        self, outcomes: Sequence[StarOutcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], SearchManifest]:
        results = [outcome.result for outcome in outcomes if outcome.result]
        manifest = SearchManifest(
            detections=sum(len(result.detections) for result in results),
            stars_with_detections=sum(bool(result.detections) for result in results),
            single_transits=sum(len(result.single_transits) for result in results),
            shards=tuple(shards),
            **self.provenance(tally),
        )
        outcomes, history = with_lasting_numbers(outcomes, earlier_rows(self.folder, HISTORY, EVENTS))
        return search_tables(outcomes, self.ledger) | {HISTORY: history}, manifest


def search_tables(outcomes: Sequence[StarOutcome], ledger: RowLedger) -> dict[str, bytes]:
    """Returns the contents of events.csv, single_transits.csv and stars.csv, by name."""
    results = [outcome.result for outcome in outcomes if outcome.result]
    detections = (event for result in results for event in result.detections)
    singles = (single for result in results for single in result.single_transits)

    star_rows = [_star_row(outcome) for outcome in outcomes]
    star_rows += [_unsearched_row(star, "failed") for star in sorted(ledger.plan.missing)]
    without_outcome = {star for star, _ in ledger.planned} - {outcome.star for outcome in outcomes}
    star_rows += [_unsearched_row(star, DROPPED) for star in sorted(without_outcome)]
    star_columns = ("star_id", "mission", "result", "detections", "single_transits", *_SUMMARY_COLUMNS)
    return {
        EVENTS: rows_csv(DetectedEvent, detections, simulated=ledger.plan.simulated),
        SINGLES: rows_csv(DetectedSingle, singles, simulated=ledger.plan.simulated),
        STARS: text.to_csv(star_columns, star_rows),
    }


def _star_row(outcome: StarOutcome) -> tuple[object, ...]:
    """Returns a star's row of stars.csv."""
    star, result = outcome.star, outcome.result
    if not result:
        return _unsearched_row(star, "failed" if outcome.failed else DROPPED)
    if result.detections:
        status = "found"
    elif result.single_transits:
        status = "single transit"
    else:
        status = "nothing found"
    summary = astuple(result.summary) if result.summary else _BLANK_SUMMARY
    return star.id, star.mission, status, len(result.detections), len(result.single_transits), *summary


def _unsearched_row(star: StarId, status: str) -> tuple[object, ...]:
    return star.id, star.mission, status, 0, 0, *_BLANK_SUMMARY
