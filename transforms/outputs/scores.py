"""A file of scores, best first. Events that failed follow, with the reason and no score."""

import csv
import io
import logging
import os
from collections.abc import Iterable

from exobeam import storage
from exobeam.configs.manifest import CONFIG, EXACT_VALUES, FAILURES, MANIFEST, UNUSED_FILES
from exobeam.configs.model_card import CARD, ModelCard
from exobeam.configs.model_layout import STATUS
from exobeam.configs.shard_sets import ShardSet
from exobeam.errors import InputError
from exobeam.text import plural
from exobeam.transforms.outputs.accounting import Ledger, Outcome, Tally, unused_files_csv
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.planning.plan import Plan
from exobeam.transforms.scoring.model import warn_of_outsiders
from exobeam.transforms.scoring.rows import ScoredEvent, scores_csv
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import SKIPPED_FILE, Failure

_log = logging.getLogger(__name__)


class ScoresOutput(StagedOutput):
    """`ledger` is None for stored examples, which were accounted for when they were prepared.

    An incomplete result never replaces an earlier file: it goes beside it.
    """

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

    def publish(self, items: list[Outcome | ScoredEvent]) -> str:
        events = [x for x in items if isinstance(x, ScoredEvent)]
        scored = sum(not event.failure for event in events)
        warn_of_outsiders(event.outside_training for event in events)
        failures: list[Failure] = []
        tallies: list[Tally] = []
        shortfall = "" if scored else "no event could be scored"
        if self.ledger:
            done = (Outcome("", StarId(x.mission, int(x.star_id)), (x.event_id,)) for x in events)
            tallies.append(tally := self.ledger.tally([*done, *(x for x in items if isinstance(x, Outcome))]))
            failures = [failure for failure in tally.failures if failure.stage != SKIPPED_FILE]
            shortfall = shortfall or tally.shortfall
        aside = _beside(self.path, "incomplete")
        path = aside if shortfall and storage.size(self.path) else self.path
        storage.write_bytes(path, scores_csv(events, failures, self.card, self.simulated))
        if unused := sum(len(x.unused) for x in tallies):
            storage.write_bytes(listed := _beside(path, "unused_files"), unused_files_csv(tallies))
            _log.warning("Not used, or only in part: %s, listed in %s", plural(unused, "file"), listed)
        else:
            storage.remove(_beside(path, "unused_files"))
        if not shortfall:
            storage.remove_many([aside, _beside(aside, "unused_files")])
        kept = f" {self.path} is as it was." if path == aside else ""
        return (
            shortfall and f"{shortfall}. {path} has the {scored:,} scores there are, and the reasons.{kept}"
        )


def _beside(path: str, what: str) -> str:
    stem, suffix = os.path.splitext(path)
    return f"{stem}.{what}{suffix}"


def refuse_to_replace_inputs(
    output: str, export: str, plans: Iterable[Plan], stored: Iterable[ShardSet]
) -> None:
    """Refuse an output that is, by any path, a file that the scores are made from."""
    if not storage.exists(output):
        return
    inputs = {
        f"a file of {x.folder}": [storage.join(x.folder, name) for name in _dataset_files(x)] for x in stored
    }
    # An export lies three folders below its model's own files.
    model = os.path.dirname(os.path.dirname(os.path.dirname(export)))
    inputs["a file of the model"] = [
        *(storage.join(export, name) for name in storage.walk(export)),
        *(storage.join(model, name) for name in (CONFIG, CARD, STATUS)),
    ]
    for plan in plans:
        inputs["the event table"] = [plan.source.path]
        inputs["a light curve"] = [file.path for task in plan.tasks for file in task.files]
    for what, paths in inputs.items():
        for path in paths:
            storage.refuse_to_replace(output, {what: path})


def _dataset_files(shards: ShardSet) -> list[str]:
    names = [os.path.basename(path) for paths in shards.paths.values() for path in paths]
    return [*names, CONFIG, EXACT_VALUES, FAILURES, MANIFEST, UNUSED_FILES]


def count_scores(path: str) -> tuple[int, int]:
    """How many events in a file of scores have a score, and how many failed."""
    rows = csv.DictReader(io.StringIO(storage.read_bytes(path).decode("utf-8-sig")))
    has_score = [bool(row["score"]) for row in rows]
    return sum(has_score), len(has_score) - sum(has_score)
