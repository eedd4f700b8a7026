"""The DoFns that take one star from its files to a saved result.

A star that has failed, or was finished by an earlier run, travels on as a `StarResult`, which the
remaining steps pass along untouched. So every task comes out of the far end exactly once.
"""

import dataclasses
import logging
import os
from collections.abc import Iterator
from typing import Any, ClassVar

import apache_beam as beam
from apache_beam.metrics import Metrics

from exobeam import storage
from exobeam.configs import Settings
from exobeam.errors import LightCurveError, StorageError
from exobeam.transforms import examples
from exobeam.transforms.examples import ProcessedStar, ReadStar
from exobeam.transforms.saved_results import load_result, save_result
from exobeam.transforms.search.results import search_star
from exobeam.transforms.stars import RecordRef, StarResult, StarSummary, StarTask, failures_of

_log = logging.getLogger(__name__)
COUNTER_NAMESPACE = "exobeam"


def count(name: str, amount: int = 1) -> None:
    Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)


class StarStep(beam.DoFn):
    """Calls `apply` on each star, and turns its errors into that star's failure."""

    stage: ClassVar[str]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def apply(self, element: Any) -> Any:
        raise NotImplementedError

    def process(self, element: Any) -> Iterator[Any]:
        yield element if isinstance(element, StarResult) else self._attempt(element)

    def _attempt(self, element: Any) -> Any:
        task = element if isinstance(element, StarTask) else element.task
        try:
            return self.apply(element)
        except (StorageError, MemoryError):
            raise  # Not the star's fault: the runner retries, or the job fails.
        except LightCurveError as error:
            reason = str(error)
        except Exception as error:
            _log.debug("Unexpected error on %s", task.star, exc_info=True)
            reason = f"unexpected {type(error).__name__}: {error}"
        if not any(file.path in reason for file in task.files):
            more = f" and {len(task.files) - 1} more" * (len(task.files) > 1)
            reason += f" (in {os.path.basename(task.files[0].path)}{more})"
        _log.warning("%s failed: %s", task.star, reason)
        return StarResult(task, failures=failures_of(task, self.stage, reason), failed=True)


class ReadLightCurve(StarStep):
    stage = "read"

    def __init__(self, settings: Settings, *, centroids: bool = False, cadence: bool = False) -> None:
        super().__init__(settings)
        self.centroids, self.cadence = centroids, cadence

    def apply(self, element: StarTask) -> ReadStar:
        star = examples.read_star(element, self.settings, centroids=self.centroids, cadence=self.cadence)
        count("stars_read")
        count("files_read", len(star.curve.pieces))
        return star


class ProcessLightCurve(StarStep):
    stage = "process"

    def apply(self, element: ReadStar) -> ProcessedStar:
        star = examples.process_star(element, self.settings)
        count("stars_detrended")
        return star


class GenerateExamples(StarStep):
    stage = "generate"

    def apply(self, element: ProcessedStar) -> StarResult:
        return examples.generate_examples(element, self.settings)


class GenerateSequence(StarStep):
    stage = "generate"

    def apply(self, element: ReadStar) -> StarResult:
        return examples.generate_sequence(element, self.settings)


class SearchForTransits(StarStep):
    stage = "search"

    def apply(self, element: ReadStar) -> StarResult:
        result = search_star(element, self.settings)
        count("detections", len(result.rows))
        return result


class _Resume(beam.DoFn):
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def process(self, task: StarTask) -> Iterator[Any]:
        if result := load_result(task, self.folder) if task.saved else None:
            count("stars_reused")
        yield result or dataclasses.replace(task, saved=False)


class _Save(beam.DoFn):
    def __init__(self, folder: str, set_name: str) -> None:
        self.folder, self.set_name = folder, set_name

    def process(self, result: StarResult) -> Iterator[StarSummary]:
        task = result.task
        if result.failed:  # Not saved, so that the next run tries it again.
            count("stars_failed")
        elif not task.saved:
            save_result(result, self.folder)
        count("records", len(result.records))
        path = storage.join(self.folder, task.key)
        refs = tuple(
            RecordRef(path, index, self.set_name, task.star, record.name, record.label, record.split)
            for index, record in enumerate(result.records)
        )
        yield StarSummary(task.star, refs, result.rows, result.failures, result.failed)


class DoEachStar(beam.PTransform):
    """`StarTask`s through `steps` to `StarSummary`s, with each result saved under `folder`."""

    def __init__(self, steps: list[StarStep], folder: str, set_name: str = "") -> None:
        super().__init__()
        self.steps, self.folder, self.set_name = steps, folder, set_name

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        stars = tasks | "Resume" >> beam.ParDo(_Resume(self.folder))
        for step in self.steps:
            stars = stars | type(step).__name__ >> beam.ParDo(step)
        return stars | "Save" >> beam.ParDo(_Save(self.folder, self.set_name))
