"""Reads CSV, TSV and similar text tables, finding the header line and the delimiter."""

import csv
import re
from collections.abc import Collection, Container, Iterator

from exobeam import text
from exobeam.errors import InputError
from exobeam.transforms.tables.raw import RawTable, build_table, header_score, is_comment

_DELIMITERS = ",\t;| "
_LINES_SEARCHED = 1000
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
# A column name continues in the next word if it ends in a hyphen or inside a bracket.
_UNFINISHED_NAME = re.compile(r".*(\s-|[(\[][^)\]]*)|.*\w-")
# A word continues the name before it if it opens a bracket or subtracts a zero point.
_NAME_CONTINUATION = re.compile(r"[(\[]|-(\d|$)")
_ROW_OF_NUMBERS = re.compile(
    r"\s*[-+]?\.?\d[-+\d.:eETZ]*[,;|\s]+(?:[-+\d.:eE,;|\s]|nan|NaN)*\d[-+\d.:eE,;|\s]*"
)
_HORIZONTAL_RULE = re.compile(r"[-=+|:\s]+")


def parse_delimited(
    data: bytes,
    path: str,
    known: Container[str],
    *,
    max_rows: int,
    decimal_mark: str | None = None,
    first_names: tuple[str, ...] | None = None,
) -> RawTable:
    """Reads a text table whose header is the line with the most `known` column keys. See `find_header`."""
    content = text.decode(data, path)
    if "\x00" in content[:4096]:
        raise InputError(f"{path} is not a table: it holds binary data")
    lines = content.split("\n")
    header_index, delimiter, header = find_header(lines, known, path, first_names)
    rows = _numbered_rows(lines, header_index + 1, delimiter, len(header), path)
    table = build_table(path, header, rows, max_rows=max_rows, decimal_mark=decimal_mark)
    # If the file has no final newline and its last row is shorter than the one before, then the file was
    # cut off, perhaps in the middle of a number.
    if len(table) > 1 and table.lines[-1] == len(lines):
        last_width = len(_split_line(lines[table.lines[-1] - 1], delimiter))
        previous_width = len(_split_line(lines[table.lines[-2] - 1], delimiter))
        if last_width < previous_width == len(header):
            table.malformed[len(table) - 1] = "the row is cut off"
    return table


def _split_line(line: str, delimiter: str) -> list[str]:
    try:
        return next(_reader([line], delimiter), [])
    except csv.Error:
        return []


def _reader(lines: Collection[str] | Iterator[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rejoin_names(words: list[str]) -> list[str]:
    """Rejoins column names that were split at their own spaces, as in `BJD - 2457000` and `Flux [ppm]`."""
    names: list[str] = []
    for word in words:
        if names and (_UNFINISHED_NAME.fullmatch(names[-1]) or _NAME_CONTINUATION.match(word)):
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def find_header(
    lines: list[str], known: Container[str], path: str, first_names: tuple[str, ...] | None
) -> tuple[int, str, list[str]]:
    """Returns the index of the header line, the delimiter and the column names.

    Every delimiter is tried on each of the first lines. The split with the most `known` names wins, and in
    a tie a line that is not a comment. If no name is known, the split with the most cells wins.

    Unless `first_names` is None, the table may lack a header, and its columns are then numbered from 1. If
    there are any `first_names`, they replace the first numbers, and any header is a comment.
    """
    if first_names:
        return _without_header(lines, first_names, path)
    best: tuple[int, str, list[str]] | None = None
    best_rank = (0, False)
    fallbacks: list[tuple[int, str, list[str]]] = []
    data_lines = 0
    for index, line in enumerate(lines[:_LINES_SEARCHED]):
        commented = is_comment(line)
        if first_names is not None and _ROW_OF_NUMBERS.fullmatch(line):
            if best or data_lines:
                break
            return _without_header(lines, (), path)
        for delimiter in _DELIMITERS:
            # NumPy's savetxt writes the header as a comment.
            cells = _split_line(line.lstrip("# ") if commented else line, delimiter)
            if delimiter == " ":
                cells = _rejoin_names(cells)
            score = header_score(cells, known)
            # A sentence may mention a column's name, so a line that could be prose needs two of them.
            could_be_prose = commented or (delimiter == " " and len(cells) > 1)
            rank = (score, not commented)
            if score >= (2 if could_be_prose else 1) and rank > best_rank:
                best, best_rank = (index, delimiter, cells), rank
            if not commented and delimiter != " " and any(cells):
                fallbacks.append((index, delimiter, cells))
        if line.strip() and not commented:
            data_lines += 1
        if data_lines > 50:
            break
    if best:
        return best
    if not fallbacks:
        raise InputError(f"{path} holds no table: it has only comments or blank lines")
    return max(fallbacks, key=lambda candidate: sum(map(bool, candidate[2])))


def _without_header(lines: list[str], first_names: tuple[str, ...], path: str) -> tuple[int, str, list[str]]:
    """Returns what `find_header` does, as if the line before the first row were a header."""
    for index, line in enumerate(lines):
        if line.strip() and not is_comment(line):
            # Between spaces, a comma is a decimal mark.
            has_commas = "," in line and not re.search(r"\d +[-+]?\d", re.sub(r"-\d\d \d\d:", "", line))
            delimiter = next((x for x in ";\t|" if x in line), "," if has_commas else " ")
            numbers = [str(place) for place, _ in enumerate(_split_line(line, delimiter), 1)]
            return index - 1, delimiter, [*first_names, *numbers[len(first_names) :]]
    raise InputError(f"{path} holds no table: it has only comments or blank lines")


def _is_another_row(line: str, opening_line: str, delimiter: str, width: int) -> bool:
    """Returns whether a line inside a quoted cell is really a new row, and not more of the cell's text.

    It is if it is as wide as the table, and has numbers in the same columns as the line on which the quote
    was opened.
    """
    cells = _split_line(line.replace('"', ""), delimiter)
    before_quote = _split_line(opening_line, delimiter)[:-1]
    same_types = all(
        bool(_NUMBER.fullmatch(above)) == bool(_NUMBER.fullmatch(cell))
        for above, cell in zip(before_quote, cells, strict=False)
        if above and cell
    )
    return len(cells) >= max(width, 3) and same_types


def _numbered_rows(
    lines: list[str], first: int, delimiter: str, width: int, path: str
) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and cells of each row from `lines[first]` on.

    A quoted cell may span lines. The csv module lets an unclosed quote swallow the rows after it, so the
    lines are watched as they are fed to it.
    """
    line_number = first
    row_start = first  # The number of the line on which the current row began.
    in_row = False
    ended_inside_quote = False

    def feed() -> Iterator[str]:
        nonlocal line_number, row_start, in_row, ended_inside_quote
        for line in lines[first:]:
            line_number += 1
            if in_row:
                if _is_another_row(line, lines[row_start - 1], delimiter, width):
                    raise InputError(f"{path}, line {row_start}: a quote is opened and not closed")
            elif line.startswith("#") or _HORIZONTAL_RULE.fullmatch(line):
                continue  # These never reach the reader, where a quote in a comment would open a cell.
            else:
                row_start, in_row = line_number, True
            yield line + "\n"
        ended_inside_quote = in_row and any(line.strip() for line in lines[row_start:])

    try:
        for row in _reader(feed(), delimiter):
            if ended_inside_quote:
                raise InputError(f"{path}, line {row_start}: a quote is opened and not closed")
            in_row = False
            yield row_start, row
    except csv.Error as error:
        raise InputError(f"{path}, line {line_number}: {error}") from None
