"""Labels Kepler DR25's TCEs, which have no labels of their own, from a KOI table."""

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
    """Returns the disposition of each TCE's KOI, or NOT_KOI for a TCE that has none."""
    data = read_whole(path, "KOI table", limits.max_file_bytes, limits.max_table_rows)
    table = parse_table(data, path, KNOWN_KEYS, EventSettings(), limits)
    star_column = require_column(table, "kepid", "events.koi_table")
    number_column = require_column(table, "koi_tce_plnt_num", "events.koi_table")
    disposition_column = require_column(table, "koi_disposition", "events.koi_table")
    delivery_column = table.find(["koi_tce_delivname"])
    deliveries = [cell.lower() for cell in table.columns[delivery_column]] if delivery_column else []
    # The cumulative table mixes deliveries, and each numbers a star's TCEs in its own way.
    mixes_deliveries = len(set(deliveries) - {""}) > 1
    tce_numbers = table.numbers(number_column)[0]
    koi_row_by_tce = {}
    for row, cell in enumerate(table.columns[star_column]):
        parsed = parse_star_id(cell)
        if parsed and np.isfinite(tce_numbers[row]) and (not mixes_deliveries or "dr25" in deliveries[row]):
            _, star_id = parsed
            koi_row_by_tce[star_id, int(tce_numbers[row])] = row
    koi_rows = [koi_row_by_tce.get(tce) for tce in zip(star_ids, numbers, strict=True)]

    if period_column := table.find(["koi_period"]):
        koi_periods = table.numbers(period_column)[0]
        pairs = [(koi_periods[row], periods_days[tce]) for tce, row in enumerate(koi_rows) if row is not None]
        differing = sum(abs(tce_period - koi_period) > 0.01 * koi_period for koi_period, tce_period in pairs)
        if len(pairs) >= 20 and differing > 0.05 * len(pairs):
            raise InputError(
                f"{differing:,} of the {len(pairs):,} TCEs that match a KOI in {path} have another "
                "period there: the two tables are not from the same data release"
            )
    dispositions = table.columns[disposition_column]
    return ["NOT_KOI" if row is None else canonical_label(dispositions[row]) for row in koi_rows]
