"""What is known of a PCollection while its pipeline is being built.

Each of our transforms attaches a `Lineage` to its output, and the next one finds it by walking back
over any steps of the user's. That is how a wrong order is caught before anything runs, how a step
inherits the config, and how a sink gets the plan and the failed stars that no step in between saw.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PBegin

from exobeam.configs import Settings
from exobeam.configs.manifest import FeatureSpec
from exobeam.configs.model_card import ModelCard
from exobeam.configs.shard_sets import ShardSet
from exobeam.configs.tasks import DatasetKind
from exobeam.errors import InputError
from exobeam.transforms.jobs.elements import StarTask
from exobeam.transforms.jobs.planning.plan import Plan
from exobeam.transforms.jobs.saved_results import SavedResults

_ATTRIBUTE = "_exobeam_lineage"
_MADE_BY = {
    "StarTask": "ReadStars",
    "Star": "ReadLightCurves",
    "ProcessedStar": "ProcessLightCurves",
    "StarExamples": "GenerateExamples or GenerateSequences",
    "StarDetections": "SearchForTransits",
    "StarCompleteness": "MeasureCompleteness",
    "StarCandidates": "VetEvents or FindCandidates",
    "StoredExample": "ReadExamples",
    "ScoredEvent": "ScoreExamples",
}


@dataclass(frozen=True)
class Lineage:
    """A record of the steps that made a PCollection, and of what they know that later steps need.

    Attributes:
        element: the type of its elements; None if that is unknown.
        last_step: the name of the step that made it.
        settings: the source's config, updated with the sections that later steps were given.
        plans: each set's plan by its name, if the source is `ReadStars`.
        stored: the folders of shards, if the source is `ReadExamples`.
        sources: the user's own PCollections that the chain began with, if it began with neither.
        failed: a PCollection of `FailedStar`s from each step so far.
        outcomes: PCollections of `StarOutcome`s, for failures that the elements no longer carry.
        user_steps: the names of the user's own steps so far.
        has_centroids: whether the light curves were read with their centroids.
        kind: whether the records are of events or of whole light curves.
        features: the records' features, apart from the table's columns.
        saved: where `ForEachStar` saves the results.
        card: the card of the model that gives the scores.
        export: the path of that model's export.
    """

    element: type | None = None
    last_step: str = ""
    settings: Settings | None = None
    plans: Mapping[str, Plan] = field(default_factory=dict)
    stored: tuple[ShardSet, ...] = ()
    sources: tuple[beam.PCollection, ...] = ()
    failed: tuple[beam.PCollection, ...] = ()
    outcomes: tuple[beam.PCollection, ...] = ()
    user_steps: tuple[str, ...] = ()
    has_centroids: bool = True
    kind: DatasetKind = "events"
    features: Mapping[str, FeatureSpec] = field(default_factory=dict)
    saved: SavedResults | None = None
    card: ModelCard | None = None
    export: str = ""

    @property
    def has_events(self) -> bool:
        """Whether the source was a table of events, as opposed to a list of stars."""
        return any(plan.tasks[0].events for plan in self.plans.values())

    @property
    def tasks(self) -> list[StarTask]:
        return [task for plan in self.plans.values() for task in plan.tasks]

    def attach_to(self, collection: beam.PCollection) -> beam.PCollection:
        setattr(collection, _ATTRIBUTE, self)
        return collection

    def expect(self, step: str, *takes: type) -> None:
        """Raises if the elements are of none of the types that `step` takes, as in a misordered chain."""
        if self.element is None or issubclass(self.element, takes):
            return
        wanted = " or ".join(f"the {kind.__name__} that {_MADE_BY[kind.__name__]} gives" for kind in takes)
        gives = self.element.__name__.replace("NoneType", "None")
        message = f"{step} cannot follow {self.last_step}, which gives {gives}: it takes {wanted}."
        if self.element is type(None):
            message += " Your step must return the star."
        elif self.last_step in self.user_steps:
            message += " Move your step or, if it does give that, say so in its return annotation."
        raise InputError(message)

    def with_sections(self, config: Settings | None, sections: Collection[str]) -> Settings:
        """Returns the chain's settings with `sections` taken from a step's `config`, if it has one."""
        if config is None or self.settings is None:
            return config or self.settings or Settings()
        updates = {name: getattr(config, name) for name in sections}
        if config.paths.code_dir:
            updates["paths"] = self.settings.paths.model_copy(update={"code_dir": config.paths.code_dir})
        return self.settings.model_copy(update=updates)


def lineage_of(collection: Any, step: str) -> Lineage:
    """Returns the lineage of `collection`, which is the input to `step`."""
    if isinstance(collection, PBegin):
        raise InputError(f"{step} cannot start a pipeline: begin with ReadStars")
    if not isinstance(collection, beam.PCollection):
        raise InputError(f"{step} takes one PCollection, and got a {type(collection).__name__}")
    lineage = _trace(collection) or Lineage(last_step=step_name(collection), sources=(collection,))
    hint = collection.element_type
    if isinstance(hint, type) and hint not in (object, Any):
        return replace(lineage, element=hint)
    return lineage


def _trace(collection: Any) -> Lineage | None:
    """Walks back to the nearest attached lineages, and adds the user's steps in between to them."""
    attached: Lineage | None = getattr(collection, _ATTRIBUTE, None)
    if attached or collection.producer is None:
        return attached
    traced = (_trace(source) for source in collection.producer.inputs)
    parents = [lineage for lineage in traced if lineage]
    if not parents:
        return None
    first, name = parents[0], step_name(collection)
    if _is_in_reshuffle(collection):  # It changes neither the elements nor their number.
        return replace(first, last_step=name)
    if any(_plan_ids(other) != _plan_ids(first) or other.settings != first.settings for other in parents):
        raise InputError(
            f"{name} merges stars from different sources or settings, which one output cannot describe: "
            "use the config's `sets`"
        )
    earlier_steps = [step for parent in parents for step in parent.user_steps]
    # A step that does not say what it gives is taken to keep the type.
    return replace(
        first,
        element=_hinted_type(collection) or first.element,
        last_step=name,
        sources=tuple(dict.fromkeys(source for parent in parents for source in parent.sources)),
        failed=tuple(dict.fromkeys(failed for parent in parents for failed in parent.failed)),
        outcomes=tuple(dict.fromkeys(outcomes for parent in parents for outcomes in parent.outcomes)),
        user_steps=tuple(dict.fromkeys([*earlier_steps, name])),
    )


def _plan_ids(lineage: Lineage) -> list[int]:
    return list(map(id, lineage.plans.values()))


def _is_in_reshuffle(collection: beam.PCollection) -> bool:
    """Whether the collection was made by Beam's `Reshuffle`, or by one of the steps inside it."""
    step = collection.producer
    while step and type(step.transform) is not beam.Reshuffle:
        step = step.parent
    return step is not None


def _hinted_type(collection: beam.PCollection) -> type | None:
    """Returns the type that Beam infers for the elements, if it is one of exobeam's.

    Other types are ignored, because a composite may use them only between its inner steps.
    """
    hint = collection.element_type
    return hint if isinstance(hint, type) and hint.__name__ in _MADE_BY else None


def step_name(collection: beam.PCollection) -> str:
    return str(collection.producer.full_label).partition("/")[0]
