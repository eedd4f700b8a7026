"""Planning each of a config's sets, and making them agree so that their records can share one dataset."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from exobeam.configs import Settings
from exobeam.configs.labels import LabelScheme
from exobeam.configs.loading import settings_of_set
from exobeam.configs.manifest import FeatureSpec
from exobeam.errors import InputError
from exobeam.transforms.events.event import Cell, Event
from exobeam.transforms.planning.events import plan_events
from exobeam.transforms.planning.injections import plan_injections
from exobeam.transforms.planning.plan import Plan

_CONVERT: dict[str, Callable[[Cell], Cell]] = {"float": float, "bytes": lambda x: str(x) if x == x else ""}


def settings_by_set(settings: Settings) -> dict[str, Settings]:
    """Each set's own settings. A config without sets has one, whose name is empty."""
    return {name: settings_of_set(settings, name) for name in settings.sets} or {"": settings}


def plan_sets(settings: Settings) -> dict[str, Plan]:
    """A plan of examples for each set."""
    plans = {
        name: plan_injections(own) if own.injection.is_wanted else plan_events(own)
        for name, own in settings_by_set(settings).items()
    }
    if settings.sets:
        _harmonise(plans)
    return plans


def _harmonise(plans: Mapping[str, Plan]) -> None:
    """Give each record its set's name, each feature one type, and each label one meaning.

    A label that means different things (PC is a planet in DR24 and undecided for a TOI) is written
    with its set's name in front: `TESS:PC`.
    """
    if next(iter(plans.values())).settings.split.method in ("event", "paper"):
        raise InputError("sets need split.method star or ids, which keep a star in one split in all of them")
    types, classes = defaultdict(set), defaultdict(set)
    used = {name: {x.label for task in plan.tasks for x in task.events} for name, plan in plans.items()}
    for name, plan in plans.items():
        for feature, spec in plan.columns.items():
            types[feature].add(spec.type)
        for class_name, labels in plan.scheme:
            for label in used[name].intersection(labels):
                classes[label].add(class_name)
    widened = {
        name: "bytes" if "bytes" in found else "float" for name, found in types.items() if len(found) > 1
    }

    for name, plan in plans.items():
        spelled = {x: f"{name.upper()}:{x}" if len(classes[x]) > 1 else x for x in used[name]}
        plan.scheme = LabelScheme(
            **{key: tuple(spelled[x] for x in labels if x in spelled) for key, labels in plan.scheme}
        )
        plan.columns |= {
            x: FeatureSpec.model_validate({"type": kind}) for x, kind in widened.items() if x in plan.columns
        }
        plan.columns["set"] = FeatureSpec(type="bytes")
        plan.tasks = [
            replace(
                task,
                set_name=name,
                events=tuple(_in_set(x, name, spelled[x.label], widened) for x in task.events),
            )
            for task in plan.tasks
        ]


def _in_set(event: Event, name: str, label: str, widened: Mapping[str, str]) -> Event:
    cells = (
        _CONVERT[widened[column]](cell) if column in widened else cell
        for column, cell in zip(event.columns, event.cells, strict=True)
    )
    return replace(event, label=label, columns=(*event.columns, "set"), cells=(*cells, name))
