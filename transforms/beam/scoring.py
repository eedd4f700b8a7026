"""Scoring examples with an exported model, which each worker loads once."""

from collections.abc import Iterator
from dataclasses import replace

import apache_beam as beam
from apache_beam.utils.shared import Shared

from exobeam import storage
from exobeam.configs.model_card import ModelCard
from exobeam.configs.model_layout import BUILT_IN, is_built_in
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.preparation import check_preparation
from exobeam.configs.settings import differences
from exobeam.errors import InputError
from exobeam.served_model import ServedModel
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.runners import check_workers_see
from exobeam.transforms.beam.star_step import check_element, count
from exobeam.transforms.outputs.accounting import Outcome
from exobeam.transforms.scoring.model import check_inputs, event_model, settings_for, warn_of_user_steps
from exobeam.transforms.scoring.rows import BATCH_SIZE, ScoredEvent, StoredExample, score_records
from exobeam.transforms.stars import StarExamples

_REMEDY = (
    "Score its events from their light curves, with --events and --data-dir, or pass --any-preprocessing to "
    "score it as it is."
)


class ScoreExamplesDoFn(beam.DoFn):
    """A batch of `StoredExample`s in, a `ScoredEvent` for each out. Counts `events_scored`."""

    def __init__(self, model_dir: storage.PathLike | None = None, *, exporter: str = "final") -> None:
        export, self.card = event_model(model_dir, exporter)
        # The built-in model is inside each worker's own copy of the package, wherever that is.
        self.export = BUILT_IN if is_built_in(export) else export
        self._shared = Shared()

    def setup(self) -> None:
        self._model = self._shared.acquire(lambda: ServedModel(event_model(self.export)[0]))

    def process(self, batch: list[StoredExample]) -> Iterator[ScoredEvent]:
        for example in batch:
            check_element(example, StoredExample, "ScoreExamples")
        scored = score_records(batch, self.card, self._model.score_features)
        count("events_scored", sum(not event.failure for event in scored))
        yield from scored

    def display_data(self) -> dict[str, str]:
        return {"export": self.export}


class ScoreExamples(beam.PTransform):
    """`StarExamples` or `StoredExample`s to a `ScoredEvent` for each record.

    Stars must be prepared as the model's training data were, so give `ReadStars` the config
    `model_settings(model_dir)`. Any other preprocessing is refused when the pipeline is built.

    Args:
        model_dir: a model's folder, or one export; the built-in model unless given.
        exporter: which of the folder's exporters to take the newest export of.
        any_preprocessing: only warn of stored examples that were prepared otherwise than the model's.
    """

    def __init__(
        self,
        model_dir: storage.PathLike | None = None,
        *,
        exporter: str = "final",
        any_preprocessing: bool = False,
    ) -> None:
        super().__init__()
        self.any_preprocessing = any_preprocessing
        self.dofn = ScoreExamplesDoFn(model_dir, exporter=exporter)

    def expand(self, examples: beam.PCollection) -> beam.PCollection:
        lineage, card = lineage_of(examples, self.label), self.dofn.card
        lineage.expect(self.label, StarExamples, StoredExample)
        check_workers_see(examples.pipeline, self.dofn.export)
        if lineage.element is StarExamples:
            self._check_preparation(lineage, card)
            problems = examples | "Problems" >> beam.FlatMap(_problems)
            lineage = replace(lineage, outcomes=(*lineage.outcomes, problems))
            examples |= "Records" >> beam.FlatMap(_records)
        else:
            _check_stored(lineage, card, self.any_preprocessing)
        scores = examples | beam.BatchElements(BATCH_SIZE, BATCH_SIZE) | beam.ParDo(self.dofn)
        return replace(
            lineage, element=ScoredEvent, last_step=self.label, card=card, export=self.dofn.export
        ).attach_to(scores)

    def _check_preparation(self, lineage: Lineage, card: ModelCard) -> None:
        if settings := lineage.settings:
            changes = differences(settings_for(card, settings).preprocessing(), settings.preprocessing())
            if changes or settings.sets:
                raise InputError(
                    f"the stars before {self.label} are not prepared as the model's training data were "
                    f"({[*changes, 'there are sets'][0]}): give ReadStars config=model_settings(model_dir), "
                    "and the steps none"
                )
        warn_of_user_steps(card, lineage.user_steps)
        # A user's step may add features, which cannot be known until it runs.
        for plan in () if lineage.user_steps else lineage.plans.values():
            check_inputs(card, {**plan.columns, **lineage.features}, plan.source.path)


def _check_stored(lineage: Lineage, card: ModelCard, any_preprocessing: bool) -> None:
    for one in lineage.stored:
        if one.manifest and (changed := changed_plug_ins(card.plug_ins, one.manifest.plug_ins)):
            raise InputError(
                f"{one.folder} was prepared with another source of the plug-in {changed[0]} than the model "
                "was trained with: prepare or train again"
            )
    if lineage.stored and not lineage.user_steps:
        check_inputs(card, lineage.features, lineage.stored[0].folder)
    for one in lineage.stored:
        check_preparation(one, card, remedy="" if any_preprocessing else _REMEDY)


def _records(result: StarExamples) -> Iterator[StoredExample]:
    check_element(result, StarExamples, "ScoreExamples")
    for record in result.records:
        yield StoredExample("", record.data)


def _problems(result: StarExamples) -> Iterator[Outcome]:
    check_element(result, StarExamples, "ScoreExamples")
    if result.failures or result.unused:
        yield Outcome.of(result, done=())
