"""A scoring pipeline's last step: the ranked CSV, and a verdict for the launcher."""

from collections.abc import Iterable
from dataclasses import dataclass

from exobeam import storage, text
from exobeam.configs.model_card import ModelCard
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.work_folder import stage, staged
from exobeam.transforms.scoring import rows
from exobeam.transforms.stars import SKIPPED_FILE, Failure, StarSummary


@dataclass(frozen=True)
class Draft:
    output: str
    card: ModelCard
    simulated: bool
    plan: Plan | None


def publish_scores(items: Iterable[rows.ScoredEvent | StarSummary], staging: str) -> None:
    draft: Draft = staged(staging, "draft")
    items = list(items)
    events = [item for item in items if isinstance(item, rows.ScoredEvent)]
    scored = sum(not event.failure for event in events)
    failures: list[Failure] = []
    verdict = "" if scored else "no event could be scored"
    if draft.plan:
        counts, failures = publishing.tally(
            draft.plan, (x for x in items if isinstance(x, StarSummary)), len(events)
        )
        failures = [failure for failure in failures if failure.stage != SKIPPED_FILE]
        if scored and not publishing.is_complete(counts, draft.plan):
            verdict = (
                f"{counts.failed_stars:,} of {text.plural(counts.stars, 'star')} failed "
                "(output.max_failed_star_fraction)"
            )
    storage.write_bytes(draft.output, rows.scores_csv(events, failures, draft.card, draft.simulated))
    stage(staging, "outcome", (scored, len(events) - scored + len(failures), verdict))
