"""Gives each star of a table its label and the rest of its row, for its example to store."""

import logging
from collections import defaultdict
from dataclasses import replace

from exobeam.configs.labels import canonical_label
from exobeam.configs.manifest import FeatureSpec
from exobeam.text import first_few, plural
from exobeam.transforms.events.recognition import require_column
from exobeam.transforms.events.star_list import StarList
from exobeam.transforms.events.stored_columns import typed_by_content
from exobeam.transforms.jobs.examples import sequence_feature_specs
from exobeam.transforms.jobs.planning.plan import Plan
from exobeam.transforms.tables.raw import column_key

_log = logging.getLogger(__name__)


def add_star_columns(plan: Plan, listed: StarList) -> None:
    """Fills in the tasks' `label` and `cells`. A star with several rows keeps only what they agree on."""
    table, options = listed.report.table, plan.settings.events
    mapped = options.columns.label
    label_column = require_column(table, mapped, "events.columns.label") if mapped else table.find(["label"])
    taken = sequence_feature_specs(plan.settings)
    columns = [
        typed_by_content(table, name, f"table_{name}" if name in taken else name)
        for name in table.columns
        if name not in (listed.column, label_column) and column_key(name) not in ("mission", "simulated")
    ]
    plan.columns = {column.name: FeatureSpec(type=column.type) for column in columns}
    labels = table.columns[label_column] if label_column else [""] * len(table)
    rows_by_star = defaultdict(list, listed.stars)
    in_dispute = []
    for index, task in enumerate(plan.tasks):
        first, *others = [*rows_by_star[task.star.mission, task.star.id], *rows_by_star["", task.star.id]]
        label = labels[first]
        if any(canonical_label(labels[row]) != canonical_label(label) for row in others):
            in_dispute.append(task.star)
            label = ""
        agreed = (x for x in columns if all(x.values[row] == x.values[first] for row in others))
        cells = tuple((column.name, column.values[first]) for column in agreed)
        plan.tasks[index] = replace(task, label=options.label or label, cells=cells)
    if in_dispute and not options.label:
        count = plural(len(in_dispute), "star")
        _log.warning(
            "%s gives several labels to %s, which get none: %s", table.path, count, first_few(in_dispute, 5)
        )
