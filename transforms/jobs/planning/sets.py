"""Plans each of a config's sets, and makes them agree so that their records can share one dataset."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.configs.labels import LabelScheme
from exobeam.configs.loading import settings_of_set
from exobeam.configs.manifest import FeatureSpec
from exobeam.errors import InputError
from exobeam.transforms.events.event import Cell, Event
from exobeam.transforms.jobs.planning.events import plan_events
from exobeam.transforms.jobs.planning.injections import plan_injections
from exobeam.transforms.jobs.planning.plan import Plan

# These convert a cell to its column's widened type. NaN, which is unequal to itself, becomes empty text.
_CONVERT: dict[str, Callable[[Cell], Cell]] = {
    "float": float,
    "bytes": lambda cell: str(cell) if cell == cell else "",
}


def settings_by_set(settings: Settings) -> dict[str, Settings]:
    """Returns each set's settings by its name. A config without sets counts as one set with an empty name."""
    return {name: settings_of_set(settings, name) for name in settings.sets} or {"": settings}


def plan_sets(settings: Settings) -> dict[str, Plan]:
    """Returns each set's plan by its name: a plan of injections if it asks for them, or else of events."""
    plans = {
        name: plan_injections(set_settings) if set_settings.injection.is_wanted else plan_events(set_settings)
        for name, set_settings in settings_by_set(settings).items()
    }
    if settings.sets:
        _harmonise(plans)
    return plans


def _harmonise(plans: Mapping[str, Plan]) -> None:
    """Gives each record its set's name, each column one type, and each label one meaning.

    A label that means different things (PC is a planet in DR24 and undecided for a TOI) is written
    with its set's name in front: `TESS:PC`.
    """
    if next(iter(plans.values())).settings.split.method in ("event", "paper"):
        raise InputError("sets need split.method star or ids, which keep a star in one split in all of them")
    labels_by_set = {
        name: {event.label for task in plan.tasks for event in task.events} for name, plan in plans.items()
    }
    types_by_column, classes_by_label = defaultdict(set), defaultdict(set)
    for name, plan in plans.items():
        for column, spec in plan.columns.items():
            types_by_column[column].add(spec.type)
        for class_name, labels in plan.scheme:
            for label in labels_by_set[name].intersection(labels):
                classes_by_label[label].add(class_name)
    # A column whose type differs between sets gets the type that can hold all of its values.
    widened = {
        column: "bytes" if "bytes" in types else "float"
        for column, types in types_by_column.items()
        if len(types) > 1
    }

    for name, plan in plans.items():
        new_labels = {
            label: f"{name.upper()}:{label}" if len(classes_by_label[label]) > 1 else label
            for label in labels_by_set[name]
        }
        labels_by_class = {
            class_name: tuple(new_labels[label] for label in labels if label in new_labels)
            for class_name, labels in plan.scheme
        }
        plan.scheme = LabelScheme(**labels_by_class)
        for column, new_type in widened.items():
            if column in plan.columns:
                plan.columns[column] = FeatureSpec.model_validate({"type": new_type})
        plan.columns["set"] = FeatureSpec(type="bytes")
        plan.tasks = [
            replace(
                task,
                set_name=name,
                events=tuple(
                    _event_in_set(event, name, new_labels[event.label], widened) for event in task.events
                ),
            )
            for task in plan.tasks
        ]


def _event_in_set(event: Event, name: str, label: str, widened: Mapping[str, str]) -> Event:
    """Returns the event with its new label, its cells in their widened types, and a column `set`."""
    cells = (
        _CONVERT[widened[column]](cell) if column in widened else cell
        for column, cell in zip(event.columns, event.cells, strict=True)
    )
    return replace(event, label=label, columns=(*event.columns, "set"), cells=(*cells, name))
