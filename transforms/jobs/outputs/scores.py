"""A file of scores, best first. Events that failed follow, with the reason and no score."""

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
from exobeam.transforms.files import read_rows
from exobeam.transforms.jobs.elements import SKIPPED_FILE, Failure, StarTask
from exobeam.transforms.jobs.outputs.accounting import RowLedger, StarOutcome, Tally, unused_files_csv
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.jobs.planning.plan import Plan
from exobeam.transforms.jobs.scoring.model import warn_of_events_outside_training
from exobeam.transforms.jobs.scoring.rows import ScoredEvent, scores_csv
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)


class ScoresOutput(StagedOutput):
    """Writes a CSV file of scores. An incomplete result goes beside an earlier file instead of replacing it.

    Attributes:
        ledger: empty for stored examples, whose rows were accounted for when they were prepared.
    """

    def __init__(
        self,
        path: str,
        card: ModelCard,
        ledger: RowLedger,
        *,
        simulated: bool,
        keep: frozenset[str] | None,
    ) -> None:
        super().__init__(WorkFolder.beside(path), keep)
        self.path, self.card, self.ledger, self.simulated = path, card, ledger, simulated

    def claim(self, *, dry_run: bool = False) -> None:
        if os.path.isdir(self.path):
            raise InputError(f"the output {self.path} is a folder")

    def publish(self, items: list[StarTask | StarOutcome | ScoredEvent]) -> str:
        events = [x for x in items if isinstance(x, ScoredEvent)]
        scored = sum(not event.failure for event in events)
        warn_of_events_outside_training(event.outside_training for event in events)
        failures: list[Failure] = []
        tallies: list[Tally] = []
        shortfall = "" if scored else "no event could be scored"
        self.ledger.enter([item for item in items if isinstance(item, StarTask)])
        if self.ledger.planned:
            outcomes = [
                StarOutcome(
                    "",
                    StarId(event.mission, int(event.star_id)),
                    completed_rows=(event.event_id or str(event.star_id),),
                )
                for event in events
            ]
            outcomes += [item for item in items if isinstance(item, StarOutcome)]
            tally = self.ledger.tally(outcomes)
            tallies.append(tally)
            failures = [failure for failure in tally.failures if failure.stage != SKIPPED_FILE]
            shortfall = shortfall or tally.shortfall
        incomplete_path = _tagged_path(self.path, "incomplete")
        path = incomplete_path if shortfall and storage.size(self.path) else self.path
        storage.write_bytes(path, scores_csv(events, failures, self.card, self.simulated))
        unused_path = _tagged_path(path, "unused_files")
        if unused := sum(len(tally.unused) for tally in tallies):
            storage.write_bytes(unused_path, unused_files_csv(tallies))
            _log.warning("Not used, or only in part: %s, listed in %s", plural(unused, "file"), unused_path)
        else:
            storage.remove(unused_path)
        if not shortfall:
            storage.remove_many([incomplete_path, _tagged_path(incomplete_path, "unused_files")])
            return ""
        kept = f" {self.path} is as it was." if path == incomplete_path else ""
        return f"{shortfall}. {path} has the {scored:,} scores there are, and the reasons.{kept}"


def _tagged_path(path: str, tag: str) -> str:
    """Inserts a tag before the extension, as in scores.incomplete.csv."""
    stem, suffix = os.path.splitext(path)
    return f"{stem}.{tag}{suffix}"


def refuse_to_replace_inputs(
    output: str, export: str, plans: Iterable[Plan], stored: Iterable[ShardSet]
) -> None:
    """Raises if `output` is, under any path, one of the files that the scores are made from."""
    if not storage.exists(output):
        return
    inputs = {
        f"a file of {shards.folder}": [storage.join(shards.folder, name) for name in _dataset_files(shards)]
        for shards in stored
    }
    # An export lies three folders below its model's own files.
    model_dir = os.path.dirname(os.path.dirname(os.path.dirname(export)))
    inputs["a file of the model"] = [
        *(storage.join(export, name) for name in storage.walk(export)),
        *(storage.join(model_dir, name) for name in (CONFIG, CARD, STATUS)),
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
    """Returns how many events in a file of scores have a score, and how many failed."""
    has_score = [not row["failure"] for row in read_rows(path)]
    return sum(has_score), len(has_score) - sum(has_score)
