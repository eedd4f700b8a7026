"""Giving each task what `paths.stellar` and `paths.known` say of its star."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from exobeam.text import plural
from exobeam.transforms.events.stellar_table import StellarTable
from exobeam.transforms.planning.plan import Plan
from exobeam.transforms.vetting.known import read_known

_log = logging.getLogger(__name__)


def add_catalogues(plan: Plan) -> None:
    settings, paths = plan.settings, plan.settings.paths
    if paths.stellar:
        table = StellarTable(paths.stellar, settings)
        if table.report.reasons:
            _log.warning("%s", table.report)
        plan.tasks = [replace(task, stellar=table.get(task.star)) for task in plan.tasks]
        if lacking := {task.star for task in plan.tasks if np.isnan(task.stellar.radius_solar)}:
            _log.warning(
                "%s gives no radius for %s, such as %s.",
                paths.stellar,
                plural(len(lacking), "star"),
                min(lacking),
            )
    if paths.known:
        missions = {"", *(task.star.mission for task in plan.tasks)}
        for path in paths.known:
            plan.known += (signals := read_known(path, settings))
            if not any(x.star.mission in missions for x in signals):
                _log.warning("%s lists no star of these stars' mission, so it can name nothing.", path)
        by_star = defaultdict(list)
        for signal in plan.known:
            by_star[signal.star.id].append(signal)
        plan.tasks = [
            replace(
                task,
                catalogued=tuple(
                    x.ephemeris
                    for x in by_star.get(task.star.id, ())
                    if x.is_on(task.star) and x.can_be_folded
                ),
            )
            for task in plan.tasks
        ]
