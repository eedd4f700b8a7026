"""Scoring in Beam: RunInference over an export, loaded once for each worker."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import apache_beam as beam
from apache_beam.ml.inference.base import ModelHandler, RunInference

from exobeam.configs.model_card import ModelCard
from exobeam.transforms.scoring.rows import PlacedRecord, ScoredEvent, score_records

if TYPE_CHECKING:
    from exobeam.trainer.loading import LoadedModel


class ExportHandler(ModelHandler):
    """Serialized examples in, `ScoredEvent`s out."""

    def __init__(self, export: str, card: ModelCard) -> None:
        super().__init__()
        self.export, self.card = export, card

    def load_model(self) -> "LoadedModel":
        # Imported here, so that submitting a job to a cluster does not load TensorFlow.
        from exobeam.trainer.loading import LoadedModel

        return LoadedModel(self.export)

    def run_inference(
        self,
        batch: Sequence[PlacedRecord],
        model: "LoadedModel",
        inference_args: dict[str, Any] | None = None,
    ) -> Iterable[ScoredEvent]:
        return score_records(batch, self.card, model.score_features)

    def batch_elements_kwargs(self) -> dict[str, Any]:
        return {"min_batch_size": 64, "max_batch_size": 64}

    def get_num_bytes(self, batch: Sequence[PlacedRecord]) -> int:
        return sum(len(record) for _, record in batch)


class ScoreExamples(beam.PTransform):
    def __init__(self, export: str, card: ModelCard) -> None:
        super().__init__()
        self.handler = ExportHandler(export, card)

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return records | RunInference(self.handler)
