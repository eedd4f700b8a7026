"""Accounts for every row of a job's input: it gave a result, failed, was dropped or was filtered out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from exobeam import text
from exobeam.configs import Settings
from exobeam.configs.manifest import FeatureSpec, RunTotals
from exobeam.configs.source_record import SourceRecord
from exobeam.errors import ExobeamError, InputError
from exobeam.transforms.jobs.elements import (
    DROPPED,
    FAILURE_COLUMNS,
    FILTERED,
    SKIPPED_FILE,
    FailedStar,
    Failure,
    StarCandidates,
    StarDetections,
    StarEvidence,
    StarResult,
    StarTask,
)
from exobeam.transforms.jobs.planning.plan import OWN_SOURCE, Plan
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StarOutcome:
    """A small summary of one star's result or failure, for the pipeline's publishing step.

    Attributes:
        completed_rows: the names of its rows that gave a result.
        failed: whether the whole star failed, as opposed to some of its events.
        result: for a job that writes tables, the star's result, stripped of its task and its records.
        user_features: the features that a user's step added to its records, or changed in type or size.
        unused: its files that were left out.
        without_transit: how many of its positive events show no transit.
    """

    set_name: str
    star: StarId
    completed_rows: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    failed: bool = False
    result: Any = None
    user_features: Mapping[str, FeatureSpec] = field(default_factory=dict)
    unused: tuple[UnusedFile, ...] = ()
    without_transit: int = 0

    @classmethod
    def from_result(cls, result: StarResult, completed_rows: Iterable[str]) -> "StarOutcome":
        return cls(
            result.task.set_name,
            result.task.star,
            tuple(completed_rows),
            result.failures,
            unused=result.unused,
        )

    @classmethod
    def for_tables(cls, result: StarResult) -> "StarOutcome":
        """Returns an outcome that keeps the result's rows. An event that was removed counts as dropped."""
        task = result.task
        completed = task.row_names
        if isinstance(result, StarDetections):
            star_id, listed = task.star.id, {failure.event_id for failure in result.failures}
            removed = {f"{task.star.name}_{number}" for number in result.removed_numbers} - listed
            dropped = (Failure(str(star_id), event_id, DROPPED, "") for event_id in removed)
            result = replace(result, failures=(*result.failures, *dropped))
        if isinstance(result, StarCandidates) and task.events:
            completed = tuple(f"{task.star.name}_{event.number}" for event in result.candidates)
        # Every star's outcome ends up in one process, so what that process does not need is removed.
        stripped = replace(result, task=StarTask(task.star, ()), records=(), failures=(), unused=())
        if isinstance(stripped, StarEvidence):
            stripped = replace(stripped, evidence={})
        return replace(cls.from_result(result, completed), result=stripped)

    @classmethod
    def from_failed_star(cls, star: FailedStar) -> "StarOutcome":
        return cls(star.task.set_name, star.task.star, failures=star.failures, failed=star.stage != DROPPED)


@dataclass(frozen=True)
class Tally:
    """What became of every row of one set's input.

    Attributes:
        counts: the totals for the manifest.
        failures: the lines of failures.csv.
        shortfall: why the output cannot count as complete; empty if it can.
        unused: the lines of unused_files.csv, as (path, star id, reason).
        stars: the stars that `counts.stars` counts.
        failed_stars: those of them that failed.
    """

    counts: RunTotals
    failures: list[Failure]
    shortfall: str
    unused: list[tuple[str, str, str]]
    stars: set[StarId]
    failed_stars: set[StarId]


class RowLedger:
    """Remembers which rows one set's plan covers, to check the pipeline's outcomes against them.

    Attributes:
        plan: the plan without its tasks.
        stars: the stars of those tasks, and those that count as failed for having no files.
        planned: the star and the name of each row in those tasks.
        settings: the settings that the steps ran with.
        user_steps: the names of the user's own steps in the chain.
    """

    def __init__(
        self, plan: Plan, settings: Settings, plug_ins: dict[str, SourceRecord], user_steps: tuple[str, ...]
    ) -> None:
        self.plan = replace(plan, tasks=[])
        self.settings, self.plug_ins, self.user_steps = settings, plug_ins, user_steps
        self.stars = {task.star for task in plan.tasks} | plan.missing
        self.planned = {(task.star, name) for task in plan.tasks for name in task.row_names}

    def enter(self, tasks: Sequence[StarTask]) -> None:
        """Adds the tasks that came from a user's own source, which no plan could list."""
        task_counts = Counter(task.star for task in tasks if task.events and not task.injection)
        if divided := sorted(star for star, count in task_counts.items() if count > 1):
            _log.warning(
                "%s came in several tasks, so each event had the others in its light curve as noise. Group a "
                "star's events into one StarTask.",
                text.first_few(divided, 3),
            )
        self.stars |= {task.star for task in tasks}
        rows = {(task.star, name) for task in tasks for name in task.row_names}
        self.plan.rows += len(rows - self.planned)
        self.plan.simulated |= any(task.injection for task in tasks)
        self.planned |= rows

    def tally(self, outcomes: Iterable[StarOutcome]) -> Tally:
        """Checks the outcomes against the plan, and adds them up.

        A user's own step may drop or add rows. Without one, each planned row must appear exactly once.

        Raises:
            ExobeamError: the runner lost or repeated rows.
            InputError: a user's step repeated a row.
        """
        plan, outcomes = self.plan, list(outcomes)
        failures = [(outcome.star, failure) for outcome in outcomes for failure in outcome.failures]
        times_seen = Counter((outcome.star, name) for outcome in outcomes for name in outcome.completed_rows)
        examples = times_seen.total()
        for star, failure in failures:
            if failure.stage != SKIPPED_FILE:
                times_seen[star, failure.event_id or failure.star_id] += 1
        lost = self.planned - times_seen.keys()
        added = times_seen.keys() - self.planned
        repeated = sorted(name for (_, name), count in times_seen.items() if count > 1)
        mismatches = len(lost) + len(added) + len(repeated)
        if plan.source.table_kind == OWN_SOURCE:
            # Such a source may repeat a row, or give results that lack one. Only a runner loses whole stars.
            stars_seen = {outcome.star for outcome in outcomes}
            mismatches = sum(star not in stars_seen for star, _ in lost)
        if mismatches and not self.user_steps:
            raise ExobeamError(
                f"the runner lost or repeated {mismatches:,} of the input's rows; nothing was published"
            )
        steps = " or ".join(self.user_steps) or plan.source.path
        if repeated:
            raise InputError(
                f"{repeated[0]} came out of {steps} more than once, so nothing was published. To add "
                "examples, give each new event a number of its own."
            )

        dropped = (
            Failure(str(star.id), "" if name == str(star.id) else name, DROPPED, f"left out by {steps}")
            for star, name in lost
        )
        unfiltered = (
            replace(failure, reason=failure.reason or f"left out by {steps}")
            for _, failure in failures
            if failure.stage != FILTERED
        )
        failure_lines = sorted([*plan.failures, *unfiltered, *dropped])
        filtered = Counter(failure.reason for _, failure in failures if failure.stage == FILTERED)
        unused_files = plan.unused | {
            file: str(outcome.star.id) for outcome in outcomes for file in outcome.unused
        }
        unused_lines = sorted((file.path, star_id, file.reason) for file, star_id in unused_files.items())
        failed_stars = plan.missing | {outcome.star for outcome in outcomes if outcome.failed}
        counts = RunTotals(
            rows=plan.rows + len(added),
            examples=examples,
            failed=sum(failure.stage != SKIPPED_FILE for failure in failure_lines),
            filtered=dict(plan.filtered + filtered),
            stars=len(self.stars),
            failed_stars=len(failed_stars),
            unused_files=len(unused_lines),
            positives_without_transit=sum(outcome.without_transit for outcome in outcomes),
        )
        return Tally(counts, failure_lines, self._shortfall(counts), unused_lines, self.stars, failed_stars)

    def _shortfall(self, counts: RunTotals) -> str:
        """Returns why the output cannot count as complete, or an empty string if it can."""
        allowed = self.settings.output.max_failed_star_fraction
        if counts.failed_stars > allowed * counts.stars + 1e-9:
            return (
                f"{counts.failed_stars:,} of {text.plural(counts.stars, 'star')} failed, more than "
                f"{100 * allowed:g}% (output.max_failed_star_fraction)"
            )
        return "" if counts.examples else "no input gave a result"


def failures_csv(failures: Iterable[Failure]) -> bytes:
    return text.to_csv(FAILURE_COLUMNS, map(astuple, failures))


def unused_files_csv(tallies: Iterable[Tally]) -> bytes:
    return text.to_csv(
        ("path", "star_id", "reason"), dict.fromkeys(line for tally in tallies for line in tally.unused)
    )
