"""Labels for DR25 TCEs, which have none of their own, from a KOI table."""

from collections.abc import Sequence

import numpy as np

from exobeam.configs.events import EventSettings
from exobeam.configs.inputs import Limits
from exobeam.configs.labels import canonical_label
from exobeam.errors import InputError
from exobeam.transforms.events.kinds import KNOWN_KEYS
from exobeam.transforms.events.recognition import require_column
from exobeam.transforms.files import read_whole
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.star_ids import parse_star_id
from exobeam.transforms.tables.formats import parse_table


def labels_from_koi_table(
    path: str, star_ids: Sequence[int], numbers: Sequence[int], periods_days: Floats, limits: Limits
) -> list[str]:
    """The disposition of each TCE's KOI, or NOT_KOI."""
    data = read_whole(path, "KOI table", limits.max_file_bytes, limits.max_table_rows)
    table = parse_table(data, path, KNOWN_KEYS, EventSettings(), limits)
    star, number, disposition = (
        require_column(table, name, "events.koi_table")
        for name in ("kepid", "koi_tce_plnt_num", "koi_disposition")
    )
    delivery = table.find(["koi_tce_delivname"])
    deliveries = [cell.lower() for cell in table.columns[delivery]] if delivery else []
    # The cumulative table mixes deliveries, and each numbers a star's TCEs in its own way.
    mixed = len(set(deliveries) - {""}) > 1
    koi_numbers, rows = table.numbers(number)[0], {}
    for row, cell in enumerate(table.columns[star]):
        parsed = parse_star_id(cell)
        if parsed and np.isfinite(koi_numbers[row]) and (not mixed or "dr25" in deliveries[row]):
            rows[parsed[1], int(koi_numbers[row])] = row
    matches = [rows.get(key) for key in zip(star_ids, numbers, strict=True)]

    if period := table.find(["koi_period"]):
        koi_periods = table.numbers(period)[0]
        pairs = [(koi_periods[row], periods_days[at]) for at, row in enumerate(matches) if row is not None]
        differing = sum(abs(ours - theirs) > 0.01 * theirs for theirs, ours in pairs)
        if len(pairs) >= 20 and differing > 0.05 * len(pairs):
            raise InputError(
                f"{differing:,} of the {len(pairs):,} TCEs that match a KOI in {path} have another "
                "period there: the two tables are not from the same data release"
            )
    cells = table.columns[disposition]
    return ["NOT_KOI" if row is None else canonical_label(cells[row]) for row in matches]
