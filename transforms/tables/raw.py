"""A table as cells of text, and the numbers in them."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exobeam.errors import InputError
from exobeam.transforms.numerics.jit import Bools, Floats

_MISSING = frozenset(
    spelling
    for word in ("na", "n/a", "#n/a", "nan", "NaN", "null", "none", "-", "--", "\u2013", "\u2014", "\\N")
    for spelling in (word, word.upper(), word.title())
)
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
# For each decimal mark, the pattern of a number written with it. The other mark may separate thousands.
_NUMBER_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        + _EXPONENT,
        re.ASCII,
    )
    for mark, other in ((".", ","), (",", "."))
}
TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_PADDING = " \t\n\xa0\u200b\u202f\u3000"
_ROWS_SAMPLED = 300


def column_key(name: str) -> str:
    """Returns the key by which column names are matched: in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def clean_cell(cell: str) -> str:
    """Strips padding, and the quotes that make a spreadsheet keep text. `NA` and the like become blank."""
    cell = cell.strip(_PADDING)
    if cell.startswith(('="', "'")):
        cell = cell.removeprefix("=").strip("\"'")
    return "" if cell in _MISSING else cell


@dataclass(frozen=True)
class RawTable:
    """A table's columns by name, as cells of text. A column is parsed as numbers when first asked for."""

    path: str
    columns: dict[str, list[str]]
    lines: Sequence[int]  # Each row's line in the file, for messages.
    malformed: dict[int, str] = field(default_factory=dict)  # By row, what is wrong with it.
    decimal_mark: str | None = None
    _parsed: dict[str, tuple[Floats, Bools]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, names: Iterable[str]) -> str | None:
        """Returns the table's spelling of the first of `names` that it has, or None."""
        for name in names:
            if name in self.columns:
                return name
            if (key := column_key(name)) in self._by_key:
                return self._by_key[key]
        return None

    def numbers(self, name: str) -> tuple[Floats, Bools]:
        """Returns a column's values (NaN where blank or unreadable) and a mask of the unreadable cells."""
        if name not in self._parsed:
            self._parsed[name] = self._parse_numbers(name)
        return self._parsed[name]

    def is_numeric(self, name: str) -> bool:
        """Returns whether every cell is blank, or a number with a decimal mark that the table uses."""
        cells = self.columns[name]
        marks = self._decimal_marks or "."
        if "." in marks and _plain_floats(cells) is not None:
            return True
        filled = [cell.translate(TYPOGRAPHY) for cell in cells if cell]
        return all(any(_NUMBER_WITH_MARK[mark].fullmatch(cell) for mark in marks) for cell in filled)

    def plain_numbers(self, name: str) -> list[str]:
        """Returns a numeric column's cells, rewritten with decimal points if they have anything else."""
        cells = self.columns[name]
        if self._decimal_marks != "," and _plain_floats(cells) is not None:
            return cells
        values = self.numbers(name)[0]
        return [
            cell if cell.isdecimal() or not cell else f"{x:.15g}"
            for cell, x in zip(cells, values, strict=True)
        ]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in reversed(self.columns)}

    @cached_property
    def _decimal_marks(self) -> str:
        """The decimal marks in use: none, one, or both, since a spreadsheet may convert only some columns."""
        if self.decimal_mark:
            return self.decimal_mark
        votes = Counter(
            mark for cells in self.columns.values() for mark in map(_unambiguous_mark, cells[:_ROWS_SAMPLED])
        )
        # A rare mark does not count, so that a column of lists, such as the sectors `1,27`, is not taken
        # for decimal commas.
        return "".join(mark for mark in ".," if 5 * votes[mark] > max(votes["."], votes[","]))

    def _parse_numbers(self, name: str) -> tuple[Floats, Bools]:
        cells = self.columns[name]
        if self._decimal_marks != "," and (values := _plain_floats(cells)) is not None:
            return values, np.zeros(len(cells), bool)
        cells = [cell.translate(TYPOGRAPHY) for cell in cells]
        cell_marks = [_unambiguous_mark(cell) for cell in cells]
        column_marks = "".join({mark for mark in cell_marks if mark})
        values = np.full(len(cells), np.nan)
        for row, (cell, cell_mark) in enumerate(zip(cells, cell_marks, strict=True)):
            mark = self.decimal_mark or cell_mark
            apparent_mark = "," if "," in cell else "."
            # An ambiguous cell such as `1,234` takes the decimal mark of its column, or else of its table.
            # In a column that uses both marks it is unreadable.
            if mark is None and (len(column_marks) < 2 or apparent_mark not in cell):
                marks = column_marks or self._decimal_marks
                if not marks and apparent_mark == "," and _NUMBER_WITH_MARK[","].fullmatch(cell):
                    raise InputError(
                        f"{self.path}, line {self.lines[row]}: {name} is {cell}, whose comma could mark "
                        "decimals or thousands. Save it with decimal points or, for an event table, "
                        "say which: "
                        "--set events.decimal_mark=, (or .)"
                    )
                mark = marks if len(marks) == 1 else apparent_mark
            if mark and _NUMBER_WITH_MARK[mark].fullmatch(cell):
                digits = re.sub(rf"[^-+\deEdD{mark}]", "", cell)
                values[row] = float(re.sub("[dD]", "e", digits.replace(",", ".")))
        return values, np.isnan(values) & np.array([bool(cell) for cell in cells], bool)


def _plain_floats(cells: list[str]) -> Floats | None:
    """Returns the cells as floats if Python can read them all, which is the fast path; otherwise None."""
    if "_" in "".join(cells):  # Python would read the id 757450_1 as a number.
        return None
    try:
        return np.array([float(cell) if cell else np.nan for cell in cells], np.float64)
    except ValueError:
        return None


def _unambiguous_mark(cell: str) -> str | None:
    """Returns the decimal mark with which `cell` is a number, or None if both or neither would do."""
    marks = [mark for mark, pattern in _NUMBER_WITH_MARK.items() if pattern.fullmatch(cell)]
    return marks[0] if len(marks) == 1 else None


def lone_cell(line: str) -> str:
    """Returns the value on a line of a one-column list, without comments or stray delimiters."""
    cell = clean_cell(re.sub(r"\s#.*", "", line).strip(',;\t" '))
    return "" if is_comment(cell) else cell


def header_score(cells: Iterable[str], known: Container[str]) -> int:
    """Returns how many different `known` column keys are among the cells."""
    return sum(key in known for key in set(map(column_key, cells)))


def is_comment(first_cell: str) -> bool:
    return first_cell.lstrip(' "').startswith(("#", "//", "% ")) and first_cell.strip() != "#N/A"


def check_row_count(rows: int, max_rows: int, path: str) -> None:
    if rows > max_rows:
        raise InputError(f"{path} has more than {max_rows:,} rows (see the settings under limits)")


def build_table(
    path: str,
    header: Sequence[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    *,
    max_rows: int,
    decimal_mark: str | None = None,
) -> RawTable:
    """Builds a table from a header and numbered rows, skipping empty rows, comments and repeated headers."""
    names = [" ".join(name.strip(_PADDING).split()) for name in header]
    named_indices = [index for index, name in enumerate(names) if name]
    columns: list[list[str]] = [[] for _ in named_indices]
    lines: list[int] = []
    malformed = {}
    for line, row in rows:
        cells = [clean_cell(cell) for cell in row]
        if not any(cells) or is_comment(cells[0]) or cells == names:
            continue
        check_row_count(len(lines) + 1, max_rows, path)
        if any(cells[len(names) :]):
            malformed[len(lines)] = "the row has more cells than the header"
        cells += [""] * (len(names) - len(cells))
        for column, index in zip(columns, named_indices, strict=True):
            column.append(cells[index])
        lines.append(line)

    by_name: dict[str, list[str]] = {}
    for index, column in zip(named_indices, columns, strict=True):
        if by_name.setdefault(names[index], column) != column:
            raise InputError(f"{path} has two different columns named {names[index]}")
    return RawTable(path, by_name, lines, malformed, decimal_mark)
