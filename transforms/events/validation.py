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
    """One condition that `count` rows break, with the first few of their lines and the first one's value."""

    condition: str
    count: int
    sample_lines: tuple[int, ...]
    sample_value: str
    remedy: str


@dataclass
class ValidationReport:
    """What is wrong with a table's rows."""

    table: RawTable
    ignored: Bools  # Rows that are never used, and so are never reported.
    violations: list[Violation] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)  # The message for each bad row.

    def add(self, condition: str, rows: Bools, column: str | None = None, remedy: str = "") -> None:
        """Records that the `rows` have the fault `condition`, quoting their cells in `column` if given."""
        if not (broken := np.flatnonzero(rows & ~self.ignored).tolist()):
            return
        cells = self.table.columns[column] if column else None
        for row in broken:
            reason = condition + (f" ({cells[row][:40]})" if cells and cells[row] else "")
            so_far = self.reasons.get(row, f"{self.table.path}, line {self.table.lines[row]}:")
            separator = " " if so_far.endswith(":") else "; "
            self.reasons[row] = so_far + separator + reason
        lines = tuple(self.table.lines[row] for row in broken[:_SAMPLES])
        value = cells[broken[0]][:40] if cells else ""
        self.violations.append(Violation(condition, len(broken), lines, value, remedy))

    def __str__(self) -> str:
        total = len(self.table)
        lines = [f"{self.table.path}: {len(self.reasons):,} of {total:,} rows are bad"]
        for violation in self.violations:
            where = "line " if violation.count == 1 else "lines "
            where += first_few(violation.sample_lines, _SAMPLES, violation.count)
            if violation.sample_value:
                where += f"; for example {violation.sample_value}"
            remedy = f". {violation.remedy}" if violation.remedy else ""
            lines.append(f"  {violation.condition}: {violation.count:,} of {total:,} ({where}){remedy}")
        return "\n".join(lines)

    def enforce(self, settings: ValidationSettings) -> None:
        """Raises InputError if the table has too many bad rows."""
        if settings.strict and self.reasons:
            raise InputError(f"{self}\nIn strict mode no row may be bad.")
        if len(self.reasons) > settings.max_bad_row_fraction * len(self.table):
            raise InputError(
                f"{self}\nThat is more than {100 * settings.max_bad_row_fraction:g}% "
                "(validation.max_bad_row_fraction)."
            )


def check_rule(table: RawTable, column: str, rule: ColumnRule) -> dict[str, Bools]:
    """Returns the rows that break each part of a rule, by condition. Blank cells break only `required`."""
    cells, broken = table.columns[column], {}
    if rule.required:
        broken[f"{column} is blank"] = np.array([not cell for cell in cells], bool)
    if rule.min is not None or rule.max is not None:
        values, unreadable = table.numbers(column)
        broken[f"{column} is not a number"] = unreadable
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
    report: ValidationReport,
    column: str,
    values: Floats,
    system: str,
    missions: list[str],
    duration_days: Floats,
) -> None:
    """Reports epochs that fall in an implausible year, or are rounded by more than the transit lasts."""
    # A full BJD may come from any other telescope, so it only has to be modern.
    ranges = [MODERN_BJD if system == "bjd" else mission_named(name).epochs_bjd for name in missions]
    earliest, latest = np.array(ranges, float).reshape(-1, 2).T
    bjd = values + ZERO_BJD[system]
    report.add(
        f"{column}, read as {system.upper()}, is not a plausible epoch for the mission",
        (bjd < earliest) | (bjd > latest),
        column,
        "If it counts from another zero point, set events.columns.epoch_system.",
    )
    rounding_days = np.array([_last_digit_value(cell) for cell in report.table.columns[column]])
    is_full_bjd = np.abs(values) > FULL_BJD_ABOVE
    full_bjds = values[is_full_bjd]
    if full_bjds.size:
        # Saved with few significant digits, a BJD loses its fraction, and a second save hides that
        # (2.45497e+06 becomes 2454970.0). A handful of round epochs may be round on purpose.
        steps = (10.0, 1.0, 0.1) if np.unique(full_bjds).size >= 5 else (10.0,)
        for step in steps:
            if np.allclose(full_bjds / step, np.round(full_bjds / step), rtol=0, atol=1e-6):
                rounding_days = np.maximum(rounding_days, step * is_full_bjd)
                break
    report.add(
        f"{column} is rounded too coarsely to fold on",
        (rounding_days > duration_days) & (duration_days > 0) & np.isfinite(values),
        column,
        "Download the table again with the epoch in full precision (for Kepler, tce_time0bk).",
    )


def _last_digit_value(cell: str) -> float:
    """Returns the place value of the last digit of a number written with an exponent, and otherwise 0."""
    if "e" not in cell and "E" not in cell:
        return 0.0
    try:
        exponent = Decimal(cell.replace(",", ".")).as_tuple().exponent
    except InvalidOperation:
        return 0.0
    return 10.0 ** min(exponent, 30) if isinstance(exponent, int) else 0.0
