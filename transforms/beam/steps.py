"""The steps of `transforms.steps` as DoFns."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from exobeam.transforms.stars import StarSummary
from exobeam.transforms.steps import Step

COUNTER_NAMESPACE = "exobeam"


def count(name: str, amount: int) -> None:
    Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)


class DoStep(beam.DoFn):
    def __init__(self, step: Step) -> None:
        self.step = step

    def process(self, element: Any) -> Iterator[Any]:
        yield element if isinstance(element, StarSummary) else self.step(element, count)


class DoEachStar(beam.PTransform):
    """`StarTask`s through `steps` to `StarSummary`s. Summaries among the input pass through."""

    def __init__(self, steps: Sequence[Step]) -> None:
        super().__init__()
        self.steps = steps

    def expand(self, stars: beam.PCollection) -> beam.PCollection:
        for step in self.steps:
            stars = stars | type(step).__name__ >> beam.ParDo(DoStep(step))
        return stars
