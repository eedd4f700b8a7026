"""`exobeam validate`: check an event table without running anything."""

from collections import Counter
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.transforms.events.table import read_event_table
from exobeam.transforms.events.validation import Violation


@dataclass(frozen=True)
class Validation:
    """The result of `validate`.

    Attributes:
        path: the table's path.
        kind: the kind of table that was recognised, such as Kepler TCE or KOI.
        rows: how many rows the table has.
        bad_rows: how many rows break at least one rule.
        labels: how many rows have each label.
        violations: one entry for each rule that was broken, with its `condition`, the `count` of rows that
            break it, some `sample_lines`, a `sample_value` and any `remedy`.
        report: the violations as text for a person to read.
    """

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
    """Check an event table as `prepare` would, without reading any light curve.

    Args:
        events: the event table; the setting `paths.events` by default.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        strict: refuse the table if any row is bad. Otherwise the setting `validation.max_bad_row_fraction`
            is the limit.

    Returns:
        What was recognised in the table, and what is wrong with its rows.

    Raises:
        InputError: the table cannot be read, or has too many bad rows. In that case the message holds the
            report.
    """
    settings = load_with_arguments(config, {"paths.events": events, "validation.strict": strict})
    table = read_event_table(settings.paths.require("events"), settings)
    report = table.report
    report.enforce(settings.validation)
    labels = dict(sorted(Counter(table.labels).items()))
    kind = table.columns.kind.name
    return Validation(
        table.raw.path, kind, len(table), len(report.reasons), labels, report.violations, str(report)
    )
