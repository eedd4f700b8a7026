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

# A spreadsheet turns 6510.00 into 6510, so whole values alone do not make a column an integer column. Its
# name must also be that of an id, a count or a flag, or of a column that AstroNet's records hold as integers.
_INTEGER_NAME = re.compile(
    r".*(id|num|number|count\d*|flag|lim|conv|nkoi|ntoi|dof2|quarters|sectors?|campaign|camera|ccd)"
    r"|.*(numtransits|fpflag..)|tce(eccen|longp)(err)?|tic|simulated"
)
_LARGEST_EXACT_IN_FLOAT32 = 2**24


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
    """Returns the table's columns with the names and types that they have in the examples.

    A name that is `reserved` for another feature gets the prefix `table_`. Columns that only repeat one of
    exobeam's own features (`star_id`, `label`, `period_days` and `mission`) are left out.
    """
    # Known columns get the catalogue's spelling back. If the user has respelled a catalogue whose names are
    # all in lower case, its other columns are put in lower case too.
    catalogue_names = {table.find([name]): name for name in columns.kind.names if table.find([name])}
    is_respelled = any(column != name for column, name in catalogue_names.items())
    use_lower_case = is_respelled and all(name.islower() for name in catalogue_names.values())
    column_of_feature = {"star_id": columns.star, "label": columns.label, "period_days": columns.period}
    stored = []
    for column in table.columns:
        fallback_name = re.sub(r"\s+", "_", column.lower()) if use_lower_case else column
        name = catalogue_names.get(column, fallback_name)
        if column_of_feature.get(name) == column or name == "mission":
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
            stored.append(typed_by_content(table, column, name))
    return stored


def typed_by_content(table: RawTable, column: str, name: str) -> StoredColumn:
    """Returns a column as bytes, int64 or float, whichever suits its values and its name."""
    cells = table.columns[column]
    if not table.is_numeric(column):
        return StoredColumn(name, "bytes", cells)
    values = table.numbers(column)[0]
    largest = np.abs(values).max(initial=0)  # NaN if any cell is blank.
    if np.isnan(largest) and any(len(cell) > 15 and cell.isdecimal() for cell in cells):
        # The blanks rule out int64, and as floats, long ids such as Gaia's would lose digits.
        return StoredColumn(name, "bytes", cells)
    if np.all(values == np.floor(values)) and largest < 2**63:
        if largest > 2**53 and all(cell.isdecimal() for cell in cells):
            return StoredColumn(name, "int64", [int(cell) for cell in cells])
        if largest > _LARGEST_EXACT_IN_FLOAT32 or _INTEGER_NAME.fullmatch(column_key(name)):
            return StoredColumn(name, "int64", values.astype(np.int64).tolist())
    return StoredColumn(name, "float", values.tolist())
