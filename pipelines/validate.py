"""`exobeam validate`: check an event table without running anything."""

from collections import Counter
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.events.validation import Violation


@dataclass(frozen=True)
class Validation:
    path: str
    kind: str
    rows: int
    bad_rows: int
    labels: dict[str, int]
    violations: list[Violation]
    report: str = field(repr=False)


def validate(
    *, events: storage.PathLike | None = None, config: Config = None, strict: bool = False
) -> Validation:
    """Check a table as `prepare` would. Raises InputError, with the report, if it would be refused."""
    settings = with_flags(config, {"paths.events": events, "validation.strict": strict})
    table = read_event_table(settings.paths.require("events"), settings)
    report = table.report
    report.enforce(settings.validation)
    labels = dict(sorted(Counter(table.labels).items()))
    kind = table.columns.kind.name
    return Validation(
        table.raw.path, kind, len(table), len(report.reasons), labels, report.violations, str(report)
    )
