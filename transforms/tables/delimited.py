"""CSV, TSV and their relatives: finding the header and the delimiter."""

import csv
import re
from collections.abc import Collection, Container, Iterator

from exobeam import text
from exobeam.errors import InputError
from exobeam.transforms.tables.raw import RawTable, build_table, header_score, is_comment

_DELIMITERS = ",\t;| "
_LINES_SEARCHED = 1000
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
_GOES_ON = re.compile(r".*(\s-|[(\[][^)\]]*)|.*\w-")
_BELONGS_TO_LAST = re.compile(r"[(\[]|-(\d|$)")
_RULE = re.compile(r"[-=+|:\s]+")


def parse_delimited(
    data: bytes, path: str, known: Container[str], *, max_rows: int, decimal_mark: str | None = None
) -> RawTable:
    """Read a text table whose header is the line with the most `known` column keys."""
    content = text.decode(data, path)
    if "\x00" in content[:4096]:
        raise InputError(f"{path} is not a table: it holds binary data")
    lines = content.split("\n")
    at, delimiter, header = _find_header(lines, known, path)
    rows = _rows(lines, at + 1, delimiter, len(header), path)
    table = build_table(path, header, rows, max_rows=max_rows, decimal_mark=decimal_mark)
    # Without a final line end, a last row shorter than the one before was cut off, maybe mid-number.
    if len(table) > 1 and table.lines[-1] == len(lines):
        last, before = (len(_cells(lines[line - 1], delimiter)) for line in table.lines[:-3:-1])
        if last < before == len(header):
            table.malformed[len(table) - 1] = "the row is cut off"
    return table


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(_reader([line], delimiter), [])
    except csv.Error:
        return []


def _reader(lines: Collection[str] | Iterator[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rejoined(words: list[str]) -> list[str]:
    """Names that were split at their own spaces, as in `BJD - 2457000` and `Flux [ppm]`."""
    names: list[str] = []
    for word in words:
        if names and (_GOES_ON.fullmatch(names[-1]) or _BELONGS_TO_LAST.match(word)):
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def _find_header(lines: list[str], known: Container[str], path: str) -> tuple[int, str, list[str]]:
    best: tuple[tuple[int, bool], int, str, list[str]] | None = None
    plain: list[tuple[int, str, list[str]]] = []
    data_lines = 0
    for at, line in enumerate(lines[:_LINES_SEARCHED]):
        comment = is_comment(line)
        for delimiter in _DELIMITERS:
            # NumPy's savetxt writes the header as a comment.
            cells = _cells(line.lstrip("# ") if comment else line, delimiter)
            cells = _rejoined(cells) if delimiter == " " else cells
            score = header_score(cells, known)
            # In a sentence, a column's name is only a word.
            if (comment or (delimiter == " " and len(cells) > 1)) and score < 2:
                score = 0
            if score and (best is None or (score, not comment) > best[0]):
                best = (score, not comment), at, delimiter, cells
            if not comment and delimiter != " " and any(cells):
                plain.append((at, delimiter, cells))
        if (data_lines := data_lines + bool(line.strip() and not comment)) > 50:
            break
    if best:
        return best[1:]
    if not plain:
        raise InputError(f"{path} holds no table: it has only comments or blank lines")
    return max(plain, key=lambda candidate: sum(map(bool, candidate[2])))


def _is_another_row(line: str, opening_line: str, delimiter: str, width: int) -> bool:
    """Whether a line within quotes is a row that they would swallow, and not more of a note."""
    cells = _cells(line.replace('"', ""), delimiter)
    before_quote = _cells(opening_line, delimiter)[:-1]
    alike = (
        bool(_NUMBER.fullmatch(theirs)) == bool(_NUMBER.fullmatch(ours)) or not (theirs and ours)
        for theirs, ours in zip(before_quote, cells, strict=False)
    )
    return len(cells) >= max(width, 3) and all(alike)


def _rows(
    lines: list[str], first: int, delimiter: str, width: int, path: str
) -> Iterator[tuple[int, list[str]]]:
    line_number, in_row, ran_out = first, False, False

    def feed() -> Iterator[str]:
        nonlocal line_number, in_row, ran_out
        for line in lines[first:]:
            line_number += 1
            # A quote in a comment must not open a cell.
            if in_row or not (line.startswith("#") or _RULE.fullmatch(line)):
                if not in_row:
                    starts.append(line_number)
                elif _is_another_row(line, lines[starts[-1] - 1], delimiter, width):
                    raise InputError(f"{path}, line {starts[-1]}: a quote is opened and not closed")
                in_row = True
                yield line + "\n"
        ran_out = any(map(str.strip, lines[starts[-1] :])) if in_row else False

    starts: list[int] = []
    try:
        for row in _reader(feed(), delimiter):
            if ran_out:
                raise InputError(f"{path}, line {starts[-1]}: a quote is opened and not closed")
            in_row = False
            yield starts.pop(), row
    except csv.Error as error:
        raise InputError(f"{path}, line {line_number}: {error}") from None
