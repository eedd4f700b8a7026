"""Adds to each task what the tables `paths.stellar` and `paths.known` say about its star."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.text import plural
from exobeam.transforms.events.known import read_known
from exobeam.transforms.events.sky_table import SkyTable
from exobeam.transforms.events.stellar_table import StellarTable
from exobeam.transforms.jobs.planning.plan import Plan

_log = logging.getLogger(__name__)


def add_catalogues(plan: Plan) -> None:
    """Adds stellar parameters and catalogued signals to the plan's tasks, if the settings name tables."""
    paths = plan.settings.paths
    if paths.known:
        _add_known_signals(plan, paths.known)
    if paths.neighbours:
        plan.neighbours = SkyTable(paths.neighbours, plan.settings)
    if paths.stellar:
        _add_stellar_parameters(plan, paths.stellar)


def _add_stellar_parameters(plan: Plan, path: str) -> None:
    table = StellarTable(path, plan.settings)
    if table.report.reasons:
        _log.warning("%s", table.report)
    plan.tasks = [replace(task, stellar=table.get(task.star)) for task in plan.tasks]
    stars = {task.star for task in plan.tasks} | {signal.star for signal in plan.known}
    plan.positions = {star: position for star in stars if (position := table.position(star))}
    without_radius = {task.star for task in plan.tasks if np.isnan(task.stellar.radius_solar)}
    if without_radius:
        _log.warning(
            "%s gives no radius for %s, such as %s.",
            path,
            plural(len(without_radius), "star"),
            min(without_radius),
        )


def _add_known_signals(plan: Plan, paths: Sequence[str]) -> None:
    missions = {"", *(task.star.mission for task in plan.tasks)}
    for path in paths:
        signals = read_known(path, plan.settings)
        plan.known += signals
        if plan.tasks and not any(signal.star.mission in missions for signal in signals):
            _log.warning("%s lists no star of these stars' mission, so it matches only by position.", path)
    signals_by_star = defaultdict(list)
    for signal in plan.known:
        signals_by_star[signal.star.id].append(signal)
    tasks = []
    for task in plan.tasks:
        catalogued = tuple(
            signal.ephemeris
            for signal in signals_by_star.get(task.star.id, ())
            if signal.is_on(task.star) and signal.can_be_folded
        )
        tasks.append(replace(task, catalogued=catalogued))
    plan.tasks = tasks
