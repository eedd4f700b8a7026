"""The conditions that rows must meet, and the report of those that do not."""

from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

import numpy as np

from exobeam.configs.events import ColumnRule, ValidationSettings
from exobeam.configs.labels import canonical_label
from exobeam.configs.missions import MODERN_BJD, mission_named
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.tables.raw import RawTable
from exobeam.transforms.times import FULL_BJD_ABOVE, ZERO_BJD

_SAMPLES = 5


@dataclass(frozen=True)
class Violation:
    condition: str
    count: int
    sample_lines: tuple[int, ...]
    sample_value: str
    remedy: str


@dataclass
class Report:
    """What is wrong with a table's rows."""

    table: RawTable
    ignored: Bools  # Rows that are never used, so nothing about them is wrong.
    violations: list[Violation] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)  # By row.

    def add(self, condition: str, rows: Bools, column: str | None = None, remedy: str = "") -> None:
        if not (broken := np.flatnonzero(rows & ~self.ignored).tolist()):
            return
        cells = self.table.columns[column] if column else None
        for row in broken:
            reason = condition + (f" ({cells[row][:40]})" if cells and cells[row] else "")
            start = self.reasons.get(row, f"{self.table.path}, line {self.table.lines[row]}:")
            self.reasons[row] = f"{start}{'' if start.endswith(':') else ';'} {reason}"
        lines = tuple(self.table.lines[row] for row in broken[:_SAMPLES])
        value = cells[broken[0]][:40] if cells else ""
        self.violations.append(Violation(condition, len(broken), lines, value, remedy))

    def __str__(self) -> str:
        total = len(self.table)
        lines = [f"{self.table.path}: {len(self.reasons):,} of {total:,} rows are bad"]
        for found in self.violations:
            where = "line " if found.count == 1 else "lines "
            where += first_few(found.sample_lines, _SAMPLES, found.count)
            if found.sample_value:
                where += f"; for example {found.sample_value}"
            remedy = f". {found.remedy}" if found.remedy else ""
            lines.append(f"  {found.condition}: {found.count:,} of {total:,} ({where}){remedy}")
        return "\n".join(lines)

    def enforce(self, settings: ValidationSettings) -> None:
        """Refuse the table if it has too many bad rows."""
        if settings.strict and self.reasons:
            raise InputError(f"{self}\nIn strict mode no row may be bad.")
        if len(self.reasons) > settings.max_bad_row_fraction * len(self.table):
            raise InputError(
                f"{self}\nThat is more than {100 * settings.max_bad_row_fraction:g}% "
                "(validation.max_bad_row_fraction)."
            )


def check_rule(table: RawTable, column: str, rule: ColumnRule) -> dict[str, Bools]:
    """The rows that break each part of a rule, by condition. Blank cells break only `required`."""
    cells, broken = table.columns[column], {}
    if rule.required:
        broken[f"{column} is blank"] = np.array([not cell for cell in cells], bool)
    if rule.min is not None or rule.max is not None:
        values, broken[f"{column} is not a number"] = table.numbers(column)
        if rule.min is not None:
            broken[f"{column} is below {rule.min:g}"] = values < rule.min
        if rule.max is not None:
            broken[f"{column} is above {rule.max:g}"] = values > rule.max
    if rule.allowed is not None:
        allowed = {"", *map(canonical_label, rule.allowed)}
        outside = np.array([canonical_label(cell) not in allowed for cell in cells], bool)
        broken[f"{column} is not one of {', '.join(rule.allowed)}"] = outside
    return broken


def check_epochs(
    report: Report, column: str, values: Floats, system: str, missions: list[str], duration_days: Floats
) -> None:
    """Epochs must fall in a plausible year, and be precise enough to put the transit in view."""
    # A full BJD may come from any other telescope, so it only has to be modern.
    ranges = [MODERN_BJD if system == "bjd" else mission_named(x).epochs_bjd for x in missions]
    earliest, latest = np.array(ranges, float).reshape(-1, 2).T
    bjd = values + ZERO_BJD[system]
    report.add(
        f"{column}, read as {system.upper()}, is not a plausible epoch for the mission",
        (bjd < earliest) | (bjd > latest),
        column,
        "If it counts from another zero point, set events.columns.epoch_system.",
    )
    step = np.array([_last_digit(cell) for cell in report.table.columns[column]])
    large = values[np.abs(values) > FULL_BJD_ABOVE]
    if large.size:
        # Saved with few significant digits, a BJD loses its fraction, and a second save hides that
        # (2.45497e+06 becomes 2454970.0). A handful of round epochs may be round on purpose.
        for unit in (10.0, 1.0, 0.1) if np.unique(large).size >= 5 else (10.0,):
            if np.allclose(large / unit, np.round(large / unit), rtol=0, atol=1e-6):
                step = np.maximum(step, unit * (np.abs(values) > FULL_BJD_ABOVE))
                break
    report.add(
        f"{column} is rounded too coarsely to fold on",
        (step > duration_days) & (duration_days > 0) & np.isfinite(values),
        column,
        "Download the table again with the epoch in full precision (for Kepler, tce_time0bk).",
    )


def _last_digit(cell: str) -> float:
    """The place value of the last digit of a number written with an exponent; otherwise 0."""
    if "e" not in cell and "E" not in cell:
        return 0.0
    try:
        exponent = Decimal(cell.replace(",", ".")).as_tuple().exponent
    except InvalidOperation:
        return 0.0
    return 10.0 ** min(exponent, 30) if isinstance(exponent, int) else 0.0
