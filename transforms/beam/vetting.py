"""The steps that vet a table's events or a search's detections, score them, and write candidates.csv."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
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
from exobeam.transforms.beam.steps import refuse_events
from exobeam.transforms.jobs.completeness import measure_completeness
from exobeam.transforms.jobs.elements import Star, StarCandidates, StarCompleteness, StarResult
from exobeam.transforms.jobs.examples import event_feature_specs
from exobeam.transforms.jobs.measure_pixels import measure_pixels
from exobeam.transforms.jobs.outputs.candidates import CandidatesOutput
from exobeam.transforms.jobs.outputs.tables import TablesOutput
from exobeam.transforms.jobs.planning.injections import check_injection_count
from exobeam.transforms.jobs.scoring.model import check_inputs, settings_for_card, warn_of_user_steps
from exobeam.transforms.jobs.scoring.rows import BATCH_SIZE, StoredExample
from exobeam.transforms.jobs.vet_star import find_in_star, vet_star
from exobeam.transforms.vetting.checks import CHECKS


class VetEventsDoFn(StarDoFn):
    """The DoFn of `VetEvents`. It counts `events_vetted`.

    Args:
        for_model: the settings, from `model_settings`, with which to make each event's tf.Example for
            scoring. None makes no examples.
    """

    stage, takes = "vet", Star
    gives: type[StarResult] = StarCandidates
    sections: ClassVar[tuple[str, ...]] = ("vetting", "processing")
    _vet_star: Callable[..., StarCandidates] = staticmethod(vet_star)

    def __init__(self, config: Config = None, *, for_model: Settings | None = None) -> None:
        super().__init__(config)
        self.for_model = for_model
        self.plug_ins += load_plug_ins(for_model) if for_model else []

    def apply(self, star: Star, settings: Settings) -> StarResult:
        result = self._vet_star(star, settings, self.for_model)
        increment_counter("events_vetted", len(result.candidates))
        return result

    def cache_key(self) -> Any:
        return self.for_model and self.for_model.preprocessing()


class FindCandidatesDoFn(VetEventsDoFn):
    """The DoFn of `FindCandidates`. It takes `for_model` and counts as `VetEventsDoFn` does."""

    stage = "search"
    sections = ("search", "vetting", "processing")
    _vet_star = staticmethod(find_in_star)


class VetEvents(StarStep):
    """Recentres, fits and tests each event of a table: `Star` to `StarCandidates`.

    It also makes the examples that `ScoreCandidates` gives to the model, unless `vetting.score` is off.
    Its sections of the config are `vetting` and `processing`.

    Raises:
        InputError: the chain began with stars instead of events, the centroids were not read, the config
            has `sets`, or a custom test has a built-in test's name.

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
        return self._with_model(settings, lineage)

    def _with_model(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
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
    """Searches each star, and vets what it finds as `VetEvents` does: `Star` to `StarCandidates`.

    The chain must begin with stars, not events.
    Its sections of the config are `search`, `vetting` and `processing`.

    Example:
        >>> found = tasks | ReadLightCurves(centroids=True) | FindCandidates()
        >>> found | ScoreCandidates() | WriteCandidates("found")
    """

    dofn_type = FindCandidatesDoFn
    _takes_events = False


class _FindWithEvidenceDoFn(FindCandidatesDoFn):
    _vet_star = staticmethod(partial(find_in_star, keep_evidence=True))


class FindWithEvidence(FindCandidates):
    """`FindCandidates` for `exobeam find`, whose results also hold what its sheets are drawn from."""

    dofn_type = _FindWithEvidenceDoFn

    def default_label(self) -> str:
        return "FindCandidates"


class MeasurePixelsDoFn(StarDoFn):
    """The DoFn of `MeasurePixels`. It counts `difference_images`."""

    stage, takes, gives, sections = "pixels", StarCandidates, StarCandidates, ("limits",)

    def apply(self, star: StarCandidates, settings: Settings) -> StarCandidates:
        result = measure_pixels(star, settings)
        if count := sum(len(event.pixels.segments) for event in result.candidates if event.pixels):
            increment_counter("difference_images", count)
        return result


class MeasurePixels(StarStep):
    """Makes difference images, and from them the test `pixel_offset`: `StarCandidates` to `StarCandidates`.

    It reads each task's `pixels`, which `ReadStars` finds under the setting `paths.pixels`. Each event that
    is not a false alarm gets its `pixels`. Its section of the config is `limits`.

    Example:
        >>> vetted | MeasurePixels() | ScoreCandidates() | WriteCandidates("vetted")
    """

    dofn_type = MeasurePixelsDoFn


class MeasureCompletenessDoFn(VetEventsDoFn):
    """The DoFn of `MeasureCompleteness`. It takes `for_model`, and counts `injections`."""

    stage, gives = "search", StarCompleteness
    sections = ("search", "vetting", "processing", "injection", "completeness")

    def apply(self, star: Star, settings: Settings) -> StarCompleteness:
        result = measure_completeness(star, settings, self.for_model)
        increment_counter("injections", len(result.injections))
        return result


class MeasureCompleteness(VetEvents):
    """Measures what the search and vetting miss and invent on each star: `Star` to `StarCompleteness`.

    It removes the star's own signals, searches again for each simulated planet that it injects, and then
    searches the inverted light curve for false alarms. Each detection is vetted as `FindCandidates` does it,
    with the centroids if they were read, and `ScoreCandidates` can then score it.
    Its sections of the config are `search`, `vetting`, `processing`, `injection` and `completeness`.

    Raises:
        InputError: the chain began with events instead of stars, or there would be more injections than
            `limits.max_table_rows`.
    """

    dofn_type = MeasureCompletenessDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        refuse_events(self.label, lineage)
        check_injection_count(settings.injection.per_star * len(lineage.tasks), settings)
        return self._with_model(settings, lineage)


class ScoreCandidatesDoFn(ScoreExamplesDoFn):
    """The DoFn of `ScoreCandidates`. It removes the `records`, and counts `events_scored`."""

    def process(self, result: Any) -> Iterator[Any]:
        if not isinstance(result, StarCompleteness):
            check_element(result, StarCandidates, "ScoreCandidates")
        stored = [StoredExample(record.name, record.data) for record in result.records]
        events = [
            event
            for start in range(0, len(stored), BATCH_SIZE)
            for event in ScoreExamplesDoFn.process(self, stored[start : start + BATCH_SIZE])
        ]
        if isinstance(result, StarCompleteness):
            yield result.with_scores({x.record: float(x.score) for x in events if not x.failure})
            return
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

    Each candidate gets its `score`, `spread` and `outside_training`, unless its views could not be made. If
    `vetting.score` is off, the candidates pass through unchanged. It also scores the rows of a
    `StarCompleteness`, with the model that was given to `MeasureCompleteness`.
    """

    def expand(self, vetted: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(vetted, self.label)
        gives = StarCompleteness if lineage.element is StarCompleteness else StarCandidates
        lineage.expect(self.label, gives)
        if not lineage.export:
            return lineage.attach_to(vetted | "No model" >> beam.Map(_unchanged).with_output_types(gives))
        check_workers_see(vetted.pipeline, lineage.export)
        scored = vetted | beam.ParDo(ScoreCandidatesDoFn(lineage.export)).with_output_types(gives)
        return replace(lineage, last_step=self.label).attach_to(scored)


def _unchanged(result: Any) -> Any:
    return result


class WriteCandidates(TablesSink):
    """Writes `StarCandidates` to candidates.csv in `folder`, best first, with failures.csv and a manifest.

    Each event is first matched against the tables `paths.known` and against the other stars' events.
    After `FindCandidates`, it also writes events.csv, single_transits.csv and stars.csv.
    """

    takes, output_type = StarCandidates, CandidatesOutput

    def configure_output(self, output: TablesOutput, lineage: Lineage) -> None:
        assert isinstance(output, CandidatesOutput)
        for plan in lineage.plans.values():
            output.note_events(plan.events_without_files)
            output.note_events(event for task in plan.tasks for event in task.events)
        output.model = lineage.export or None
        output.model_is_simulated = bool(lineage.card and lineage.card.simulated)
