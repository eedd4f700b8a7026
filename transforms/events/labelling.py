"""Each row's label, and what the labels mean."""

import numpy as np

from exobeam.configs import Settings, labels
from exobeam.configs.labels import LabelScheme, canonical_label
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.events.kinds import KEPLER_TCE
from exobeam.transforms.events.koi_labels import labels_from_koi_table
from exobeam.transforms.events.recognition import Columns
from exobeam.transforms.events.validation import Report
from exobeam.transforms.numerics.jit import Floats


def read_labels(
    report: Report,
    columns: Columns,
    star_ids: list[int],
    numbers: list[int],
    period_days: Floats,
    settings: Settings,
) -> tuple[LabelScheme, list[str]]:
    usual, events = columns.kind.scheme, settings.events
    if label := events.label or settings.light_curves.simulated_group:
        usual, found = labels.GENERIC, [canonical_label(label)] * len(star_ids)
    elif events.koi_table:
        if columns.kind is not KEPLER_TCE:
            raise InputError(f"events.koi_table labels Kepler TCEs, not a {columns.kind.name} table")
        usual = labels.KOI
        found = labels_from_koi_table(events.koi_table, star_ids, numbers, period_days, settings.limits)
    elif columns.label:
        cells = report.table.columns[columns.label]
        canonical = {cell: canonical_label(cell) for cell in set(cells)}
        found = [canonical[cell] for cell in cells]
    else:
        found = [""] * len(star_ids)
    scheme = settings.labels.over(usual)
    unknown = sorted(label for label in set(found) if not scheme.knows(label))
    if events.any_label:
        return scheme.model_copy(update={"ignored": (*scheme.ignored, *unknown)}), found
    report.add(
        f"the label is in no class ({first_few(unknown, 5)})",
        np.isin(found, unknown),
        remedy=f"Add it to labels.positive, negative or ignored (now {scheme}).",
    )
    return scheme, found
