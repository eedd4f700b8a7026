"""Planning examples of simulated signals, and of false alarms, in real light curves."""

from dataclasses import fields, replace

import numpy as np

from exobeam import text
from exobeam.configs import Settings, labels
from exobeam.configs.manifest import FeatureSpec
from exobeam.errors import InputError
from exobeam.transforms.events.event import Cell, Ephemeris, Event
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.planning.events import checked_table
from exobeam.transforms.planning.plan import Plan, plan_stars
from exobeam.transforms.simulation.signals import Signal, draw_signal
from exobeam.transforms.times import to_bjd

# Injected events are numbered from here, clear of the star's real ones.
_FIRST_NUMBER = 101
_NOT_FOUND_YET = Ephemeris(1.0, 0.0, 0.1)
_TRUTH = tuple(field.name for field in fields(Signal) if field.name != "epoch")
_COLUMNS = tuple(f"injected_{name}" for name in _TRUTH)


def plan_injections(settings: Settings) -> Plan:
    """A task for each simulated signal, and one for each star's false alarms.

    Events that the input lists are removed first.
    """
    if settings.split.method in ("event", "paper"):
        raise InputError("injections share their star's noise, so they need split.method star or ids")
    options = settings.injection
    listed = read_star_list(settings.paths.require("events"), settings)
    plan = plan_stars(settings, listed)
    check_injection_count(options.per_star * len(plan.tasks), settings)
    # A star and an ephemeris take four columns.
    table = checked_table(settings) if len(listed.report.table.columns) >= 4 else None
    rows_by_star = table.usable_rows_by_star() if table else {}
    stars, plan.tasks = plan.tasks, []
    for task in stars:
        known = tuple(map(table.ephemeris, rows_by_star.get(task.star.id, ()))) if table else ()
        for copy in range(options.per_star):
            random = np.random.default_rng([options.seed, task.star.id, copy])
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
            label = "INJ_BINARY" if binary else "INJ_PLANET"
            event = Event(
                task.star,
                _FIRST_NUMBER + copy,
                signal.ephemeris,
                label,
                _COLUMNS,
                _truth(signal),
                is_positive=not binary,
            )
            plan.tasks.append(replace(task, events=(event,), known=known, injection=signal))
        if count := options.false_alarms_per_star:
            # Their ephemerides are not known until the star has been searched.
            first = _FIRST_NUMBER + options.per_star
            blank: tuple[Cell, ...] = ("none", *[np.nan] * (len(_COLUMNS) - 1))
            events = tuple(
                Event(task.star, first + x, _NOT_FOUND_YET, "INV", _COLUMNS, blank) for x in range(count)
            )
            plan.tasks.append(
                replace(task, events=events, splits=task.splits * count, known=known, seeks_false_alarms=True)
            )
    plan.rows += sum(len(task.events) for task in plan.tasks) - len(stars)
    plan.columns = {x: FeatureSpec(type="bytes" if x == "injected_kind" else "float") for x in _COLUMNS}
    plan.scheme, plan.simulated = settings.labels.over(labels.GENERIC), True
    return plan


def check_injection_count(total: int, settings: Settings) -> None:
    if total > settings.limits.max_table_rows:
        raise InputError(
            f"injection.per_star asks for {total:,} injections in all, more than "
            f"{settings.limits.max_table_rows:,} (limits.max_table_rows)"
        )


def _truth(signal: Signal) -> tuple[Cell, ...]:
    return tuple(x if isinstance(x, str) else float(x) for x in (getattr(signal, name) for name in _TRUTH))


def truth_csv(plan: Plan) -> bytes:
    header = ("star_id", "mission", "event_id", "label", "period_days", "epoch_bjd", "duration_hours")
    rows = (_truth_row(event) for task in plan.tasks if task.injection for event in task.events)
    return text.to_csv((*header, *_COLUMNS), rows)


def _truth_row(event: Event) -> tuple[Cell, ...]:
    own = event.ephemeris
    timing = own.period_days, to_bjd(own.epoch), 24 * own.duration_days
    return event.star.id, event.star.mission, event.id, event.label, *timing, *event.cells[: len(_COLUMNS)]
