"""Accounting for every row of a job's input: it gave a result, failed, was dropped or was filtered out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from exobeam import text
from exobeam.configs import Settings
from exobeam.configs.manifest import Counts, FeatureSpec
from exobeam.configs.plug_ins import SourceRecord
from exobeam.errors import ExobeamError, InputError
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.planning.plan import Plan
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import (
    DROPPED,
    FAILURE_COLUMNS,
    FILTERED,
    SKIPPED_FILE,
    FailedStar,
    Failure,
    StarResult,
)


@dataclass(frozen=True)
class Outcome:
    """The little that a pipeline's last step needs to know of one star.

    Attributes:
        done: the names of its rows that gave a result.
        failed: whether the whole star failed, as opposed to some of its events.
        found: for a job that writes tables, the star's result without its task and its records.
        own_features: the features that a user's step added to its records, or changed the size of.
    """

    set_name: str
    star: StarId
    done: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    failed: bool = False
    found: Any = None
    own_features: Mapping[str, FeatureSpec] = field(default_factory=dict)
    unused: tuple[UnusedFile, ...] = ()
    without_transit: int = 0

    @classmethod
    def of(cls, result: StarResult, done: Iterable[str]) -> "Outcome":
        return cls(result.task.set_name, result.task.star, tuple(done), result.failures, unused=result.unused)

    @classmethod
    def of_failed(cls, star: FailedStar) -> "Outcome":
        return cls(star.task.set_name, star.task.star, failures=star.failures, failed=star.stage != DROPPED)


@dataclass(frozen=True)
class Tally:
    """`shortfall` says why the output cannot count as complete; it is empty if it can."""

    counts: Counts
    failures: list[Failure]
    shortfall: str
    unused: list[tuple[str, str, str]]  # The lines of unused_files.csv.


class Ledger:
    """What one set's plan set out to do, and how, to be checked against what came of it.

    Attributes:
        plan: without its tasks, of which only the rows' names are kept.
        settings: those that the steps ran with.
        user_steps: the names of the user's own steps in the chain.
    """

    def __init__(
        self, plan: Plan, settings: Settings, plug_ins: dict[str, SourceRecord], user_steps: tuple[str, ...]
    ) -> None:
        self.plan = replace(plan, tasks=[])
        self.settings, self.plug_ins, self.user_steps = settings, plug_ins, user_steps
        self.planned = {(task.star, name) for task in plan.tasks for name in task.row_names}

    def tally(self, outcomes: Iterable[Outcome]) -> Tally:
        plan, outcomes = self.plan, list(outcomes)
        failures = [(x.star, failure) for x in outcomes for failure in x.failures]
        seen = Counter((x.star, name) for x in outcomes for name in x.done)
        examples = seen.total()
        seen.update((star, x.event_id or x.star_id) for star, x in failures if x.stage != SKIPPED_FILE)
        lost, added = self.planned - seen.keys(), seen.keys() - self.planned
        repeated = sorted(name for (_, name), count in seen.items() if count > 1)
        if not self.user_steps and (wrong := len(lost) + len(added) + len(repeated)):
            raise ExobeamError(
                f"the runner lost or repeated {wrong:,} of the input's rows; nothing was published"
            )
        steps = " or ".join(self.user_steps)
        if repeated:
            raise InputError(
                f"{repeated[0]} came out of {steps} more than once, so nothing was published. To add "
                "examples, give each new event a number of its own."
            )
        dropped = (
            Failure(str(star.id), "" if name == str(star.id) else name, DROPPED, f"left out by {steps}")
            for star, name in lost
        )
        lines = sorted([*plan.failures, *(x for _, x in failures if x.stage != FILTERED), *dropped])
        files = plan.unused | {file: str(x.star.id) for x in outcomes for file in x.unused}
        unused = sorted((file.path, star_id, file.reason) for file, star_id in files.items())
        counts = Counts(
            rows=plan.rows + len(added),
            examples=examples,
            failed=sum(failure.stage != SKIPPED_FILE for failure in lines),
            filtered=dict(plan.filtered + Counter(x.reason for _, x in failures if x.stage == FILTERED)),
            stars=plan.stars,
            failed_stars=len(plan.missing | {x.star for x in outcomes if x.failed}),
            unused_files=len(unused),
            positives_without_transit=sum(x.without_transit for x in outcomes),
        )
        return Tally(counts, lines, self._shortfall(counts), unused)

    def _shortfall(self, counts: Counts) -> str:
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
        ("path", "star_id", "reason"), dict.fromkeys(line for x in tallies for line in x.unused)
    )
