"""The name and type under which each column of a table is stored in the examples."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from exobeam.transforms.events.event import Cell
from exobeam.transforms.events.recognition import Columns
from exobeam.transforms.tables.raw import RawTable, column_key

ColumnType = Literal["float", "int64", "bytes"]

# A spreadsheet turns 6510.00 into 6510, so the spelling cannot decide a column's type. These are the
# ids, counts and flags, and the columns that AstroNet's records hold as integers.
_INTEGER_NAME = re.compile(
    r".*(id|num|number|count\d*|flag|lim|conv|nkoi|ntoi|dof2|quarters|sectors?|campaign|camera|ccd)"
    r"|.*(numtransits|fpflag..)|tce(eccen|longp)(err)?|tic|simulated"
)
_EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class StoredColumn:
    name: str
    type: ColumnType
    values: Sequence[Cell]


def stored_columns(
    table: RawTable,
    columns: Columns,
    star_ids: Sequence[int],
    labels: Sequence[str],
    reserved: Collection[str],
) -> list[StoredColumn]:
    """Every column. One whose name is `reserved` for another feature gets the prefix `table_`."""
    spelling = {table.find([name]): name for name in columns.kind.names if table.find([name])}
    recased = any(theirs != usual for theirs, usual in spelling.items())
    lower_case = recased and all(name.islower() for name in spelling.values())
    same_as_ours = {"star_id": columns.star, "label": columns.label, "period_days": columns.period}
    stored = []
    for column in table.columns:
        name = spelling.get(column, re.sub(r"\s+", "_", column.lower()) if lower_case else column)
        if same_as_ours.get(name) == column or name == "mission":
            continue
        name = f"table_{name}" if name in reserved else name
        if column == columns.star:
            stored.append(StoredColumn(name, "int64", star_ids))
        elif column == columns.label:
            stored.append(StoredColumn(name, "bytes", labels))
        elif column == columns.duration and name == "tce_duration":  # In days, as AstroNet has it.
            days = table.numbers(column)[0] / columns.duration_per_day
            stored.append(StoredColumn(name, "float", days.tolist()))
        elif column in (columns.period, columns.epoch, columns.duration):
            stored.append(StoredColumn(name, "float", table.numbers(column)[0].tolist()))
        else:
            stored.append(_by_content(table, column, name))
    return stored


def _by_content(table: RawTable, column: str, name: str) -> StoredColumn:
    cells = table.columns[column]
    if not table.is_numeric(column):
        return StoredColumn(name, "bytes", cells)
    values = table.numbers(column)[0]
    largest = np.abs(values).max(initial=0)
    if np.isnan(largest) and any(len(cell) > 15 and cell.isdecimal() for cell in cells):
        return StoredColumn(
            name, "bytes", cells
        )  # As floats, Gaia ids with blanks among them would lose digits.
    if np.all(values == np.floor(values)) and largest < 2**63:
        if largest > 2**53 and all(cell.isdecimal() for cell in cells):
            return StoredColumn(name, "int64", [int(cell) for cell in cells])
        if largest > _EXACT_IN_FLOAT32 or _INTEGER_NAME.fullmatch(column_key(name)):
            return StoredColumn(name, "int64", values.astype(np.int64).tolist())
    return StoredColumn(name, "float", values.tolist())
