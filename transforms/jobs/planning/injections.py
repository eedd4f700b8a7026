"""Plans examples of simulated signals, and of false alarms, in real light curves."""

from dataclasses import fields, replace

import numpy as np

from exobeam import text
from exobeam.configs import Settings, labels
from exobeam.configs.manifest import FeatureSpec
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.event import Cell, Event
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.planning.events import checked_table
from exobeam.transforms.jobs.planning.plan import Plan, plan_stars
from exobeam.transforms.simulation.signals import Signal, draw_signal
from exobeam.transforms.times import to_bjd

# Injected events are numbered from here, clear of the star's real ones.
_FIRST_NUMBER = 101
_PLACEHOLDER_EPHEMERIS = Ephemeris(1.0, 0.0, 0.1)
# Each example stores the true parameters of its injected signal in these columns.
_TRUTH_FIELDS = tuple(field.name for field in fields(Signal) if field.name != "epoch")
_TRUTH_COLUMNS = tuple(f"injected_{name}" for name in _TRUTH_FIELDS)


def plan_injections(settings: Settings) -> Plan:
    """Plans a task for each simulated signal, and one for each star's false alarms.

    The real events that the input lists become each task's `known`, and are cut out of the light curve first.
    """
    if settings.split.method in ("event", "paper"):
        raise InputError("injections share their star's noise, so they need split.method star or ids")
    options = settings.injection
    listed = read_star_list(settings.paths.require("events"), settings)
    plan = plan_stars(settings, listed)
    check_injection_count(options.per_star * len(plan.tasks), settings)
    # With fewer than four columns (star, period, epoch, duration), the input only lists stars.
    table = checked_table(settings) if len(listed.report.table.columns) >= 4 else None
    rows_by_star = table.usable_rows_by_star() if table else {}
    star_tasks, plan.tasks = plan.tasks, []
    for task in star_tasks:
        known = tuple(
            table.ephemeris(row)
            for row in rows_by_star.get(task.star.id, ())
            if table and table.missions[row] in (task.star.mission, "", None)
        )
        with_known = replace(task, known=known)
        plan.tasks += [_injection_task(with_known, index, settings) for index in range(options.per_star)]
        if options.false_alarms_per_star:
            plan.tasks.append(_false_alarm_task(with_known, settings))
    # Each star was counted as one row, and now stands for one row for each of its simulated events.
    plan.rows += sum(len(task.events) for task in plan.tasks) - len(star_tasks)
    plan.columns = {
        name: FeatureSpec(type="bytes" if name == "injected_kind" else "float") for name in _TRUTH_COLUMNS
    }
    plan.scheme, plan.simulated = settings.labels.over(labels.GENERIC), True
    return plan


def _injection_task(task: StarTask, index: int, settings: Settings) -> StarTask:
    """Draws the star's simulated signal number `index`, and returns the task that injects it."""
    options = settings.injection
    random = np.random.default_rng([options.seed, task.star.id, index])
    binary = random.random() < options.binary_fraction
    signal = draw_signal(
        random,
        binary=binary,
        period_days=options.period_days,
        depth_ppm=options.depth_ppm,
        start=0.0,
        density_range=options.stellar_density,
        kinds=options.binary_kinds,
        crowding_pixels=options.crowding_pixels,
    )
    event = Event(
        task.star,
        _FIRST_NUMBER + index,
        signal.ephemeris,
        "INJ_BINARY" if binary else "INJ_PLANET",
        _TRUTH_COLUMNS,
        _truth_cells(signal),
        is_positive=not binary,
    )
    return replace(task, events=(event,), injection=signal)


def _false_alarm_task(task: StarTask, settings: Settings) -> StarTask:
    """Returns a task with placeholder events, whose ephemerides a search of the inverted curve fills in."""
    count = settings.injection.false_alarms_per_star
    first_number = _FIRST_NUMBER + settings.injection.per_star
    no_truth: tuple[Cell, ...] = ("none", *[np.nan] * (len(_TRUTH_COLUMNS) - 1))
    events = tuple(
        Event(task.star, number, _PLACEHOLDER_EPHEMERIS, "INV", _TRUTH_COLUMNS, no_truth)
        for number in range(first_number, first_number + count)
    )
    return replace(task, events=events, splits=task.splits * count, seeks_false_alarms=True)


def check_injection_count(total: int, settings: Settings) -> None:
    if total > settings.limits.max_table_rows:
        raise InputError(
            f"injection.per_star asks for {total:,} injections in all, more than "
            f"{settings.limits.max_table_rows:,} (limits.max_table_rows)"
        )


def _truth_cells(signal: Signal) -> tuple[Cell, ...]:
    values = (getattr(signal, name) for name in _TRUTH_FIELDS)
    return tuple(value if isinstance(value, str) else float(value) for value in values)


def truth_csv(plan: Plan) -> bytes:
    """Returns a dataset's injections.csv, with the true parameters of every injected signal."""
    header = ("star_id", "mission", "event_id", "label", "period_days", "epoch_bjd", "duration_hours")
    rows = (_truth_row(event) for task in plan.tasks if task.injection for event in task.events)
    return text.to_csv((*header, *_TRUTH_COLUMNS), rows)


def _truth_row(event: Event) -> tuple[Cell, ...]:
    ephemeris = event.ephemeris
    timing = ephemeris.period_days, to_bjd(ephemeris.epoch), 24 * ephemeris.duration_days
    return (
        event.star.id,
        event.star.mission,
        event.id,
        event.label,
        *timing,
        *event.cells[: len(_TRUTH_COLUMNS)],
    )
