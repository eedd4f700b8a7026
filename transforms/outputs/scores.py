"""A file of scores, best first. Events that failed follow, with the reason and no score."""

import csv
import io
import os

from exobeam import storage
from exobeam.configs.model_card import ModelCard
from exobeam.errors import InputError
from exobeam.transforms.outputs.accounting import Ledger, Outcome
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.scoring.rows import ScoredEvent, scores_csv
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import SKIPPED_FILE, Failure


class ScoresOutput(StagedOutput):
    """`ledger` is None for stored examples, which were accounted for when they were prepared."""

    def __init__(
        self,
        path: str,
        card: ModelCard,
        ledger: Ledger | None,
        *,
        simulated: bool,
        keep: frozenset[str] | None,
    ) -> None:
        super().__init__(WorkFolder.beside(path), keep)
        self.path, self.card, self.ledger, self.simulated = path, card, ledger, simulated

    def claim(self) -> None:
        if os.path.isdir(self.path):
            raise InputError(f"the output {self.path} is a folder")
        if self.ledger and self.path == self.ledger.plan.source.path:
            raise InputError(f"the output {self.path} is the event table")

    def publish(self, items: list[Outcome | ScoredEvent]) -> str:
        events = [x for x in items if isinstance(x, ScoredEvent)]
        scored = sum(not event.failure for event in events)
        failures: list[Failure] = []
        shortfall = "" if scored else "no event could be scored"
        if self.ledger:
            done = (Outcome("", StarId(x.mission, int(x.star_id)), (x.event_id,)) for x in events)
            tally = self.ledger.tally([*done, *(x for x in items if isinstance(x, Outcome))])
            failures = [failure for failure in tally.failures if failure.stage != SKIPPED_FILE]
            shortfall = shortfall or tally.shortfall
        storage.write_bytes(self.path, scores_csv(events, failures, self.card, self.simulated))
        return shortfall and f"{shortfall}. {self.path} has the {scored:,} scores there are, and the reasons."


def count_scores(path: str) -> tuple[int, int]:
    """How many events in a file of scores have a score, and how many failed."""
    rows = csv.DictReader(io.StringIO(storage.read_bytes(path).decode("utf-8-sig")))
    has_score = [bool(row["score"]) for row in rows]
    return sum(has_score), len(has_score) - sum(has_score)
