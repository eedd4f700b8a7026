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
# Numbers as written with each decimal mark, perhaps with the other mark between thousands.
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        + _EXPONENT,
        re.ASCII,
    )
    for mark, other in ((".", ","), (",", "."))
}
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_PADDING = " \t\n\xa0\u200b\u202f\u3000"
_ROWS_SAMPLED = 300


def column_key(name: str) -> str:
    """Column names match whatever their case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def clean_cell(cell: str) -> str:
    """Without padding or a spreadsheet's text guards, and blank if it means `missing`."""
    cell = cell.strip(_PADDING)
    if cell.startswith(('="', "'")):
        cell = cell.removeprefix("=").strip("\"'")
    return "" if cell in _MISSING else cell


@dataclass(frozen=True)
class RawTable:
    path: str
    columns: dict[str, list[str]]
    lines: Sequence[int]  # Each row's line in the file, for messages.
    malformed: dict[int, str] = field(default_factory=dict)  # By row, what is wrong with it.
    decimal_mark: str | None = None
    _parsed: dict[str, tuple[Floats, Bools]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, names: Iterable[str]) -> str | None:
        """The table's spelling of the first of `names` that it has."""
        for name in names:
            if name in self.columns:
                return name
            if (key := column_key(name)) in self._by_key:
                return self._by_key[key]
        return None

    def numbers(self, name: str) -> tuple[Floats, Bools]:
        """A column's values, NaN where blank or unreadable, and which cells are unreadable."""
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        return self._parsed[name]

    def is_numeric(self, name: str) -> bool:
        """Whether every cell is blank or a number in the table's own style."""
        cells = self.columns[name]
        if "." in (marks := self._marks or ".") and _plain_floats(cells) is not None:
            return True
        written = [cell.translate(_TYPOGRAPHY) for cell in cells if cell]
        return all(any(_WRITTEN_WITH[mark].fullmatch(cell) for mark in marks) for cell in written)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in reversed(self.columns)}

    @cached_property
    def _marks(self) -> str:
        """The decimal marks in use. A spreadsheet may convert some columns and leave others."""
        if self.decimal_mark:
            return self.decimal_mark
        votes = Counter(
            mark for cells in self.columns.values() for mark in map(_only_mark, cells[:_ROWS_SAMPLED])
        )
        # One column of lists, such as sectors `1,27`, is no decimal comma.
        return "".join(mark for mark in ".," if 5 * votes[mark] > max(votes["."], votes[","]))

    def _parse(self, name: str) -> tuple[Floats, Bools]:
        cells = self.columns[name]
        if self._marks != "," and (values := _plain_floats(cells)) is not None:
            return values, np.zeros(len(cells), bool)
        cells = [cell.translate(_TYPOGRAPHY) for cell in cells]
        clear = [_only_mark(cell) for cell in cells]
        in_column = "".join(set(filter(None, clear)))
        values = np.full(len(cells), np.nan)
        for row, (cell, own) in enumerate(zip(cells, clear, strict=True)):
            mark, written = self.decimal_mark or own, "," if "," in cell else "."
            # `1,234` follows its column, or else its table. In a column of both styles it is unreadable.
            if mark is None and (len(in_column) < 2 or written not in cell):
                marks = in_column or self._marks
                if not marks and written == "," and _WRITTEN_WITH[","].fullmatch(cell):
                    raise InputError(
                        f"{self.path}, line {self.lines[row]}: {name} is {cell}, whose comma could mark "
                        "decimals or thousands. Say which: --set events.decimal_mark=, (or .)"
                    )
                mark = marks if len(marks) == 1 else written
            if mark and _WRITTEN_WITH[mark].fullmatch(cell):
                digits = re.sub(rf"[^-+\deEdD{mark}]", "", cell)
                values[row] = float(re.sub("[dD]", "e", digits.replace(",", ".")))
        return values, np.isnan(values) & np.array([bool(cell) for cell in cells], bool)


def _plain_floats(cells: list[str]) -> Floats | None:
    if "_" in "".join(cells):  # Python would read the id 757450_1 as a number.
        return None
    try:
        return np.array([float(cell) if cell else np.nan for cell in cells], np.float64)
    except ValueError:
        return None


def _only_mark(cell: str) -> str | None:
    """The decimal mark with which `cell` is a number, if it is one with only one of them."""
    marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
    return marks[0] if len(marks) == 1 else None


def lone_cell(line: str) -> str:
    """The value on a line of a list, without a comment or delimiters after it; blank for a comment."""
    cell = clean_cell(re.sub(r"\s#.*", "", line).strip(',;\t" '))
    return "" if is_comment(cell) else cell


def header_score(cells: Iterable[str], known: Container[str]) -> int:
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
    """Collect numbered rows. Empty rows, comments and repeats of the header are passed over."""
    names = [" ".join(name.strip(_PADDING).split()) for name in header]
    kept = [index for index, name in enumerate(names) if name]
    columns: list[list[str]] = [[] for _ in kept]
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
        for column, index in zip(columns, kept, strict=True):
            column.append(cells[index])
        lines.append(line)

    by_name: dict[str, list[str]] = {}
    for index, column in zip(kept, columns, strict=True):
        if by_name.setdefault(names[index], column) != column:
            raise InputError(f"{path} has two different columns named {names[index]}")
    return RawTable(path, by_name, lines, malformed, decimal_mark)
