"""Vetting as steps of a chain: from a table's events or from a search, to scored candidates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import apache_beam as beam

from exobeam import storage
from exobeam.configs import Config, Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.runners import check_workers_see
from exobeam.transforms.beam.scoring import ScoreExamplesDoFn
from exobeam.transforms.beam.sinks import TablesSink
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, check_element, count
from exobeam.transforms.events.event import Event
from exobeam.transforms.examples import event_feature_specs
from exobeam.transforms.outputs.candidates import CandidatesOutput
from exobeam.transforms.outputs.tables import TablesOutput
from exobeam.transforms.scoring.model import check_inputs, settings_for, warn_of_user_steps
from exobeam.transforms.scoring.rows import StoredExample
from exobeam.transforms.stars import Star, StarCandidates
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.results import find_in_star, given_id, vet_star


class VetEventsDoFn(StarDoFn):
    """`Star` in, `StarCandidates` out. Counts `events_vetted`. With `for_model`, it makes records too."""

    stage, takes, gives = "vet", Star, StarCandidates
    sections: ClassVar[tuple[str, ...]] = ("vetting", "processing")
    work = staticmethod(vet_star)

    def __init__(self, config: Config = None, *, for_model: Settings | None = None) -> None:
        super().__init__(config)
        self.for_model = for_model
        self.plug_ins += load_plug_ins(for_model) if for_model else []

    def apply(self, star: Star, settings: Settings) -> StarCandidates:
        result = self.work(star, settings, self.for_model)
        count("events_vetted", len(result.candidates))
        return result

    def choices(self) -> Any:
        return self.for_model and self.for_model.preprocessing()


class FindCandidatesDoFn(VetEventsDoFn):
    """`Star` in, `StarCandidates` out: it searches, and vets what it finds."""

    stage, sections, work = "search", ("search", "vetting", "processing"), staticmethod(find_in_star)


class VetEvents(StarStep):
    """Recentres, fits and tests each event of a table: `Star` to `StarCandidates`.

    Args:
        config: gives `vetting` and `processing`.
        model_dir: a model for `ScoreCandidates`; the built-in one unless given. Its examples are made here.
    """

    dofn_type = VetEventsDoFn
    _takes_events = True

    def __init__(self, config: Config = None, *, model_dir: storage.PathLike | None = None) -> None:
        super().__init__(config)
        self.model_dir = model_dir

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        if lineage.plans and lineage.has_events != self._takes_events:
            raise InputError(
                f"{self.label} needs ReadStars({'events' if self._takes_events else 'stars'}=...)"
            )
        if settings.sets:
            raise InputError(f"{self.label} takes one table, so its config cannot have sets")
        if not lineage.has_centroids:
            raise InputError(
                f"{self.label} tests the centroids, which were not read: use ReadLightCurves(centroids=True)"
            )
        if taken := sorted(settings.vetting.custom.keys() & CHECKS):
            raise InputError(f"vetting.custom: there is a test named {taken[0]} already")
        if not settings.vetting.score:
            return self.dofn_type(settings), lineage
        model = ScoreExamplesDoFn(self.model_dir)
        export, card = model.export, model.card
        for_model = settings_for(card, settings)
        warn_of_user_steps(card, lineage.user_steps)
        for plan in lineage.plans.values():
            check_inputs(card, {**plan.columns, **event_feature_specs(for_model)}, plan.source.path)
        return self.dofn_type(settings, for_model=for_model), replace(lineage, card=card, export=export)


class FindCandidates(VetEvents):
    """Searches each star and vets what it finds: `Star` to `StarCandidates`.

    Args:
        config: gives `search`, `vetting` and `processing`.
        model_dir: as for `VetEvents`.
    """

    dofn_type = FindCandidatesDoFn
    _takes_events = False


class ScoreCandidatesDoFn(ScoreExamplesDoFn):
    """`StarCandidates` in, and out again with each candidate's `score`."""

    def process(self, result: Any) -> Iterator[Any]:
        check_element(result, StarCandidates, "ScoreCandidates")
        stored = [StoredExample("", record.data) for record in result.records]
        scores = {
            int(x.planet_number): x for x in (super().process(stored) if stored else ()) if not x.failure
        }
        scored = (
            replace(x, score=own.score, spread=own.spread, outside_training=own.outside_training)
            if (own := scores.get(x.number))
            else x
            for x in result.candidates
        )
        yield replace(result, records=(), candidates=tuple(scored))


class ScoreCandidates(beam.PTransform):
    """Scores `StarCandidates` with the model that `VetEvents` or `FindCandidates` chose."""

    def expand(self, vetted: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(vetted, self.label)
        lineage.expect(self.label, StarCandidates)
        if not lineage.export:
            return lineage.attach_to(
                vetted | "No model" >> beam.Map(_unchanged).with_output_types(StarCandidates)
            )
        check_workers_see(vetted.pipeline, lineage.export)
        scored = vetted | beam.ParDo(ScoreCandidatesDoFn(lineage.export)).with_output_types(StarCandidates)
        return replace(lineage, last_step=self.label).attach_to(scored)


def _unchanged(result: StarCandidates) -> StarCandidates:
    return result


class WriteCandidates(TablesSink):
    """`StarCandidates` to candidates.csv, matched against `paths.known` and against each other.

    After `FindCandidates` it writes the search's tables too. Its arguments are those of `WriteSearch`.
    """

    takes, output_type = StarCandidates, CandidatesOutput

    def describe(self, output: TablesOutput, lineage: Lineage) -> None:
        assert isinstance(output, CandidatesOutput)
        plan = lineage.plans[""]
        events = (*plan.events_without_files, *(event for task in plan.tasks for event in task.events))
        output.inputs = {x.id: Event(x.star, x.number, x.ephemeris, cells=(given_id(x),)) for x in events}
        output.model, output.model_is_simulated = (
            lineage.export or None,
            bool(lineage.card and lineage.card.simulated),
        )
