"""The steps that vet a table's events or a search's detections, score them, and write candidates.csv."""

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
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, check_element, increment_counter
from exobeam.transforms.events.event import Event
from exobeam.transforms.examples import event_feature_specs
from exobeam.transforms.outputs.candidates import CandidatesOutput
from exobeam.transforms.outputs.tables import TablesOutput
from exobeam.transforms.scoring.model import check_inputs, settings_for_card, warn_of_user_steps
from exobeam.transforms.scoring.rows import StoredExample
from exobeam.transforms.stars import Star, StarCandidates
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.results import find_in_star, input_event_id, vet_star


class VetEventsDoFn(StarDoFn):
    """Recentres, fits and tests one star's events: `Star` in, `StarCandidates` out.

    It counts `events_vetted`. A star that fails goes to the tagged output `failed`, as a `FailedStar`.

    Args:
        config: a preset's name, a file or `Settings`. This step's options are under `vetting` and
            `processing`. None means the default settings.
        for_model: the settings, from `model_settings`, with which to make each event's tf.Example for
            scoring. None makes no examples.

    Raises:
        SettingsError: `config` is not valid.
        InputError: a plug-in that the config names cannot be loaded.
    """

    stage, takes, gives = "vet", Star, StarCandidates
    sections: ClassVar[tuple[str, ...]] = ("vetting", "processing")
    _vet_star = staticmethod(vet_star)

    def __init__(self, config: Config = None, *, for_model: Settings | None = None) -> None:
        super().__init__(config)
        self.for_model = for_model
        self.plug_ins += load_plug_ins(for_model) if for_model else []

    def apply(self, star: Star, settings: Settings) -> StarCandidates:
        result = self._vet_star(star, settings, self.for_model)
        increment_counter("events_vetted", len(result.candidates))
        return result

    def cache_key(self) -> Any:
        return self.for_model and self.for_model.preprocessing()


class FindCandidatesDoFn(VetEventsDoFn):
    """Searches one star and vets what it finds: `Star` in, `StarCandidates` out.

    It counts `events_vetted`. A star that fails goes to the tagged output `failed`, as a `FailedStar`.

    Args:
        config: a preset's name, a file or `Settings`. This step's options are under `search`, `vetting`
            and `processing`. None means the default settings.
        for_model: the settings, from `model_settings`, with which to make each event's tf.Example for
            scoring. None makes no examples.

    Raises:
        SettingsError: `config` is not valid.
        InputError: a plug-in that the config names cannot be loaded.
    """

    stage = "search"
    sections = ("search", "vetting", "processing")
    _vet_star = staticmethod(find_in_star)


class VetEvents(StarStep):
    """Recentres, fits and tests each event of a table: `Star` to `StarCandidates`.

    Args:
        config: a preset's name, a file or `Settings`, of which only the sections `vetting` and
            `processing` are used. By default the step inherits the config of `ReadStars`.
        model_dir: the folder or export of the model that `ScoreCandidates` will use, whose examples are
            made here. The default is the built-in model. It is ignored if `vetting.score` is off.

    Returns:
        A PCollection of `StarCandidates`, without the stars that failed.

    Raises:
        InputError: the step before does not give `Star`, the chain began with stars instead of events,
            the centroids were not read, the config has `sets`, a custom test has a built-in test's name,
            or the model cannot be used.
        SettingsError: `config` is not valid.

    Example:
        >>> vetted = tasks | ReadLightCurves(centroids=True) | VetEvents()
        >>> vetted | ScoreCandidates() | WriteCandidates("vetted")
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
        for_model = settings_for_card(card, settings)
        warn_of_user_steps(card, lineage.user_steps)
        for plan in lineage.plans.values():
            check_inputs(card, {**plan.columns, **event_feature_specs(for_model)}, plan.source.path)
        return self.dofn_type(settings, for_model=for_model), replace(lineage, card=card, export=export)


class FindCandidates(VetEvents):
    """Searches each star and vets what it finds: `Star` to `StarCandidates`.

    Args:
        config: a preset's name, a file or `Settings`, of which only the sections `search`, `vetting` and
            `processing` are used. By default the step inherits the config of `ReadStars`.
        model_dir: the folder or export of the model that `ScoreCandidates` will use, whose examples are
            made here. The default is the built-in model. It is ignored if `vetting.score` is off.

    Returns:
        A PCollection of `StarCandidates`, without the stars that failed.

    Raises:
        InputError: the step before does not give `Star`, the chain began with events instead of stars,
            the centroids were not read, the config has `sets`, a custom test has a built-in test's name,
            or the model cannot be used.
        SettingsError: `config` is not valid.

    Example:
        >>> found = tasks | ReadLightCurves(centroids=True) | FindCandidates()
        >>> found | ScoreCandidates() | WriteCandidates("found")
    """

    dofn_type = FindCandidatesDoFn
    _takes_events = False


class ScoreCandidatesDoFn(ScoreExamplesDoFn):
    """Scores one star's candidates: `StarCandidates` in, and out again with the scores and no `records`.

    It counts `events_scored`. A candidate whose views could not be made gets no score.

    Args:
        model_dir: a model's folder, or one export. The default is the built-in model.
        exporter: the name of the exporter whose newest export is used.

    Raises:
        InputError: the folder has no such export, or the model does not score events.
    """

    def process(self, result: Any) -> Iterator[Any]:
        check_element(result, StarCandidates, "ScoreCandidates")
        stored = [StoredExample("", record.data) for record in result.records]
        events = super().process(stored) if stored else ()
        scored_by_number = {int(event.planet_number): event for event in events if not event.failure}
        candidates = []
        for candidate in result.candidates:
            if scored := scored_by_number.get(candidate.number):
                candidate = replace(
                    candidate,
                    score=scored.score,
                    spread=scored.spread,
                    outside_training=scored.outside_training,
                )
            candidates.append(candidate)
        yield replace(result, records=(), candidates=tuple(candidates))


class ScoreCandidates(beam.PTransform):
    """Scores `StarCandidates` with the model that was given to `VetEvents` or `FindCandidates`.

    If `vetting.score` is off, the candidates pass through unchanged.

    Args:
        label: the step's name in the pipeline. The default is `ScoreCandidates`.

    Returns:
        A PCollection of `StarCandidates`, with each candidate's `score`, `spread` and `outside_training`.

    Raises:
        InputError: the step before does not give `StarCandidates`.
    """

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
    """Writes `StarCandidates` to candidates.csv, best first, with failures.csv and a manifest.

    Each event is first matched against the tables `paths.known` and against the other stars' events.
    After `FindCandidates`, it also writes events.csv, single_transits.csv and stars.csv.

    Args:
        folder: where the files go.
        config: a preset's name, a file or `Settings`, of which the section `output` is used. By default
            the sink inherits the config of `ReadStars`.
        overwrite: also replace files that exobeam did not write, or another command's output.

    Raises:
        InputError: the step before does not give `StarCandidates`, the chain does not begin with
            `ReadStars`, or the folder holds files that must not be replaced.
        BusyError: another run is writing the same output.
        IncompleteDatasetError: at the end of the run, if nothing gave a result or more stars failed than
            `output.max_failed_star_fraction` allows. What was made is kept, but not marked complete.
    """

    takes, output_type = StarCandidates, CandidatesOutput

    def configure_output(self, output: TablesOutput, lineage: Lineage) -> None:
        assert isinstance(output, CandidatesOutput)
        plan = lineage.plans[""]
        events = (*plan.events_without_files, *(event for task in plan.tasks for event in task.events))
        # Only what a failed event's row needs is kept, since the output is pickled.
        output.input_events = {
            event.id: Event(event.star, event.number, event.ephemeris, cells=(input_event_id(event),))
            for event in events
        }
        output.model = lineage.export or None
        output.model_is_simulated = bool(lineage.card and lineage.card.simulated)
