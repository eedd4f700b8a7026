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
from exobeam.transforms.planning.plan import Plan
from exobeam.transforms.saved_results import SavedResults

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
    """How a PCollection came to be.

    Attributes:
        element: the type of its elements; None if nothing says.
        last_step: the name of the step that made it.
        settings: the source's config, with the sections that each step since has brought.
        plans: from `ReadStars`, by the name of a set.
        stored: from `ReadExamples`.
        failed: a PCollection of `FailedStar`s from each step so far.
        outcomes: PCollections of `Outcome`s, for failures that the elements no longer carry.
        user_steps: the names of the steps so far whose code is not ours.
        has_centroids: whether the light curves were read with their centroids.
        kind: what the records are, with their `features` apart from the table's columns.
        saved: where `ForEachStar` keeps the results.
        card: of the model that gave the scores, and the path of its `export`.
    """

    element: type | None = None
    last_step: str = ""
    settings: Settings | None = None
    plans: Mapping[str, Plan] = field(default_factory=dict)
    stored: tuple[ShardSet, ...] = ()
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

    def attach_to(self, collection: beam.PCollection) -> beam.PCollection:
        setattr(collection, _ATTRIBUTE, self)
        return collection

    def expect(self, step: str, *takes: type) -> None:
        """Refuse a chain in the wrong order."""
        if self.element is None or issubclass(self.element, takes):
            return
        wanted = " or ".join(f"the {x.__name__} that {_MADE_BY[x.__name__]} gives" for x in takes)
        gives = self.element.__name__.replace("NoneType", "None")
        message = f"{step} cannot follow {self.last_step}, which gives {gives}: it takes {wanted}."
        if self.element is type(None):
            message += " Your step must return the star."
        elif self.last_step in self.user_steps:
            message += " Move your step or, if it does give that, say so in its return annotation."
        raise InputError(message)

    def with_sections(self, config: Settings | None, sections: Collection[str]) -> Settings:
        """The settings after a step that owns `sections`. A step without a config inherits them."""
        if config is None or self.settings is None:
            return config or self.settings or Settings()
        own = {name: getattr(config, name) for name in sections}
        if config.paths.code_dir:
            own["paths"] = self.settings.paths.model_copy(update={"code_dir": config.paths.code_dir})
        return self.settings.model_copy(update=own)


def lineage_of(collection: Any, step: str) -> Lineage:
    """The lineage of the input to `step`."""
    if isinstance(collection, PBegin):
        raise InputError(f"{step} cannot start a pipeline: begin with ReadStars")
    if not isinstance(collection, beam.PCollection):
        raise InputError(f"{step} takes one PCollection, and got a {type(collection).__name__}")
    lineage = _trace(collection) or Lineage(last_step=_step_name(collection))
    hint = collection.element_type
    return replace(lineage, element=hint) if isinstance(hint, type) and hint not in (object, Any) else lineage


def _trace(collection: Any) -> Lineage | None:
    if (known := getattr(collection, _ATTRIBUTE, None)) or collection.producer is None:
        return known
    if not (parents := [found for x in collection.producer.inputs if (found := _trace(x))]):
        return None
    first, name = parents[0], _step_name(collection)
    if any(x.plans is not first.plans or x.settings != first.settings for x in parents[1:]):
        raise InputError(
            f"{name} merges stars from different sources or settings, which one output cannot describe: "
            "use the config's `sets`"
        )
    # A step that does not say what it gives is taken to keep the type.
    return replace(
        first,
        element=_hinted_type(collection) or first.element,
        last_step=name,
        failed=tuple(dict.fromkeys(x for parent in parents for x in parent.failed)),
        outcomes=tuple(dict.fromkeys(x for parent in parents for x in parent.outcomes)),
        user_steps=tuple(dict.fromkeys((*(x for parent in parents for x in parent.user_steps), name))),
    )


def _hinted_type(collection: beam.PCollection) -> type | None:
    """The element's type if it is one of ours. Others come and go inside composites such as Reshuffle."""
    hint = collection.element_type
    return hint if isinstance(hint, type) and hint.__name__ in _MADE_BY else None


def _step_name(collection: beam.PCollection) -> str:
    return str(collection.producer.full_label).partition("/")[0]
