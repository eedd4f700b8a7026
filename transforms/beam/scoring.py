"""Scores examples with an exported model, which each worker loads once."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from exobeam import storage
from exobeam.configs.model_card import ModelCard
from exobeam.configs.model_layout import BUILT_IN, is_built_in
from exobeam.configs.plug_ins import changed_plug_ins
from exobeam.configs.preprocessing_check import REFINEMENTS, check_preparation
from exobeam.configs.settings import differences
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.runners import check_workers_see
from exobeam.transforms.beam.star_step import check_element, increment_counter
from exobeam.transforms.jobs.elements import StarExamples
from exobeam.transforms.jobs.outputs.accounting import StarOutcome
from exobeam.transforms.jobs.scoring.model import (
    check_inputs,
    find_scoring_model,
    load_model,
    require_views,
    settings_for_card,
    warn_of_absent_scalars,
    warn_of_user_steps,
)
from exobeam.transforms.jobs.scoring.rows import BATCH_SIZE, ScoredEvent, StoredExample, score_records

_log = logging.getLogger(__name__)

_PREPROCESSING_REMEDY = (
    "Score its events from their light curves, with --events and --data-dir, or pass --any-preprocessing to "
    "score it as it is."
)


class ScoreExamplesDoFn(beam.DoFn):
    """Scores a batch of examples: a list of `StoredExample` in, a `ScoredEvent` for each out.

    It counts `events_scored`. An example with a missing or bad view gets a `failure` and no score.
    """

    def __init__(self, model_dir: storage.PathLike | None = None, *, exporter: str = "final") -> None:
        export, self.card = find_scoring_model(model_dir, exporter)
        # The built-in model is inside each worker's own copy of the package, wherever that is.
        self.export = BUILT_IN if is_built_in(export) else export
        self._shared = Shared()
        # These are the columns of a table of stars, which their scores carry.
        self.columns: tuple[str, ...] = ()

    def setup(self) -> None:
        self._model = self._shared.acquire(lambda: load_model(find_scoring_model(self.export)[0]))

    def process(self, batch: list[StoredExample]) -> Iterator[ScoredEvent]:
        for example in batch:
            check_element(example, StoredExample, "ScoreExamples")
        scored = score_records(batch, self.card, self._model.score_features, self.columns)
        increment_counter("events_scored", sum(not event.failure for event in scored))
        yield from scored

    def display_data(self) -> dict[str, str]:
        return {"export": self.export}


class ScoreExamples(beam.PTransform):
    """Scores each record with a model: `StarExamples` or `StoredExample` to `ScoredEvent`.

    Stars must be prepared as the model's training data were, so give `ReadStars` the config
    `model_settings(model_dir)`.

    Args:
        any_preprocessing: warn, instead of raising, if stored examples were not prepared as the model's
            training data were.

    Raises:
        InputError: the examples were prepared differently, or lack a view that the model reads.

    Example:
        >>> pipeline | ReadExamples("dataset") | ScoreExamples("model") | WriteScores("scores.csv")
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
        # Either type may come out of a user's own source that does not say what it gives.
        if lineage.element is not StoredExample:
            self._check_stars(lineage, card)
            problems = examples | "Problems" >> beam.FlatMap(_failure_outcomes)
            lineage = replace(lineage, outcomes=(*lineage.outcomes, problems))
            examples |= "Records" >> beam.FlatMap(_stored_examples)
        else:
            _check_stored(lineage, card, self.any_preprocessing)
        if card.inputs.of_stars:
            listed = [name for plan in lineage.plans.values() for name in plan.columns]
            stored = [name for x in lineage.stored if x.manifest for name in x.manifest.star_columns]
            self.dofn.columns = tuple(dict.fromkeys(listed + stored))
        scores = examples | beam.BatchElements(BATCH_SIZE, BATCH_SIZE) | beam.ParDo(self.dofn)
        return replace(
            lineage, element=ScoredEvent, last_step=self.label, card=card, export=self.dofn.export
        ).attach_to(scores)

    def _check_stars(self, lineage: Lineage, card: ModelCard) -> None:
        """Raises unless the earlier steps prepare stars as the model's training data were prepared."""
        if settings := lineage.settings:
            changes = differences(settings_for_card(card, settings).preprocessing(), settings.preprocessing())
            for change in [change for change in changes if change.startswith(REFINEMENTS)]:
                _log.warning("Stars are not measured quite as in this model's training (%s).", change)
                changes.remove(change)
            if changes or settings.sets:
                first_difference = changes[0] if changes else "there are sets"
                raise InputError(
                    f"the stars before {self.label} are not prepared as the model's training data were "
                    f"({first_difference}): give ReadStars config=model_settings(model_dir), "
                    "and the steps none"
                )
        warn_of_user_steps(card, lineage.user_steps)
        # A user's step may add features, which cannot be known until it runs.
        if not lineage.user_steps:
            for plan in lineage.plans.values():
                check_inputs(card, {**plan.columns, **lineage.features}, plan.source.path)


def _check_stored(lineage: Lineage, card: ModelCard, any_preprocessing: bool) -> None:
    """Checks that stored examples have the plug-ins, features and preprocessing that the model needs."""
    for shard_set in lineage.stored:
        if shard_set.manifest and (changed := changed_plug_ins(card.plug_ins, shard_set.manifest.plug_ins)):
            raise InputError(
                f"{shard_set.folder} was prepared with another source of the plug-in {changed[0]} than "
                "the model was trained with: prepare or train again"
            )
    features_are_known = lineage.stored and not lineage.user_steps
    if features_are_known:
        require_views(card, lineage.features, lineage.stored[0].folder)
    for shard_set in lineage.stored:
        check_preparation(shard_set, card, remedy="" if any_preprocessing else _PREPROCESSING_REMEDY)
    if features_are_known:  # This warning comes last, so that no refusal follows it.
        warn_of_absent_scalars(card, lineage.features, lineage.stored[0].folder)


def _stored_examples(result: Any) -> Iterator[StoredExample]:
    if isinstance(result, StoredExample):
        yield result
    else:
        check_element(result, StarExamples, "ScoreExamples")
        yield from (StoredExample("", record.data) for record in result.records)


def _failure_outcomes(result: Any) -> Iterator[StarOutcome]:
    """Yields a star's failures and unused files for the sink, since its scores do not carry them."""
    if isinstance(result, StarExamples) and (result.failures or result.unused):
        yield StarOutcome.from_result(result, completed_rows=())
