"""Reads each row's label, and chooses the scheme that sorts labels into classes."""

import numpy as np

from exobeam.configs import Settings, labels
from exobeam.configs.labels import LabelScheme, canonical_label
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.events.kinds import KEPLER_TCE
from exobeam.transforms.events.koi_labels import labels_from_koi_table
from exobeam.transforms.events.recognition import Columns
from exobeam.transforms.events.validation import ValidationReport
from exobeam.transforms.numerics.jit import Floats


def read_labels(
    report: ValidationReport,
    columns: Columns,
    star_ids: list[int],
    numbers: list[int],
    period_days: Floats,
    settings: Settings,
) -> tuple[LabelScheme, list[str]]:
    """Returns the label scheme and each row's label. Labels that are in no class are reported.

    One label for the whole table comes first, then `events.koi_table`, then the table's label column.
    """
    events = settings.events
    default_scheme = columns.kind.scheme
    if label := events.label or settings.light_curves.simulated_group:
        default_scheme = labels.GENERIC
        row_labels = [canonical_label(label)] * len(star_ids)
    elif events.koi_table:
        if columns.kind is not KEPLER_TCE:
            raise InputError(f"events.koi_table labels Kepler TCEs, not a {columns.kind.name} table")
        default_scheme = labels.KOI
        row_labels = labels_from_koi_table(events.koi_table, star_ids, numbers, period_days, settings.limits)
    elif columns.label:
        cells = report.table.columns[columns.label]
        canonical = {cell: canonical_label(cell) for cell in set(cells)}
        row_labels = [canonical[cell] for cell in cells]
    else:
        row_labels = [""] * len(star_ids)
    scheme = settings.labels.over(default_scheme)
    unknown = sorted(label for label in set(row_labels) if not scheme.knows(label))
    if events.any_label:
        return scheme.model_copy(update={"ignored": (*scheme.ignored, *unknown)}), row_labels
    report.add(
        f"the label is in no class ({first_few(unknown, 5)})",
        np.isin(row_labels, unknown),
        remedy=f"Add it to labels.positive, negative or ignored (now {scheme}).",
    )
    return scheme, row_labels
