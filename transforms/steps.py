"""The steps that take one star from its files to a saved result.

Beam runs each as a DoFn, and a local run's helper processes call them in a row. A star that has
failed, or was finished by an earlier run, travels on as a `StarResult`, which the steps pass along
untouched. So every task comes out of the far end exactly once.
"""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from exobeam.configs import Settings
from exobeam.errors import LightCurveError, StorageError
from exobeam.transforms import examples
from exobeam.transforms.examples import ProcessedStar, ReadStar
from exobeam.transforms.processing.features import needs_centroids
from exobeam.transforms.saved_results import load_result, record_refs, save_result
from exobeam.transforms.search.results import search_star
from exobeam.transforms.stars import StarResult, StarSummary, StarTask, failures_of

_log = logging.getLogger(__name__)

# Adds an amount to the counter of that name.
Count = Callable[[str, int], None]
Step = Callable[[Any, Count], Any]


@dataclass(frozen=True)
class StarStep:
    """Calls `apply` on a star, and turns its errors into that star's failure."""

    stage: ClassVar[str]
    settings: Settings

    def apply(self, element: Any, count: Count) -> Any:
        raise NotImplementedError

    def __call__(self, element: Any, count: Count) -> Any:
        if isinstance(element, StarResult):
            return element
        task = element if isinstance(element, StarTask) else element.task
        try:
            return self.apply(element, count)
        except (StorageError, MemoryError):
            raise  # Not the star's fault: the runner retries, or the job fails.
        except LightCurveError as error:
            return failed_star(task, self.stage, str(error))
        except Exception as error:
            _log.debug("Unexpected error on %s", task.star, exc_info=True)
            return failed_star(task, self.stage, f"unexpected {type(error).__name__}: {error}")


def failed_star(task: StarTask, stage: str, reason: str) -> StarResult:
    if not any(file.path in reason for file in task.files):
        more = f" and {len(task.files) - 1} more" if len(task.files) > 1 else ""
        reason += f" (in {os.path.basename(task.files[0].path)}{more})"
    _log.warning("%s failed: %s", task.star, reason)
    return StarResult(task, failures=failures_of(task, stage, reason), failed=True)


@dataclass(frozen=True)
class ReadLightCurve(StarStep):
    stage = "read"
    centroids: bool = False

    def apply(self, element: StarTask, count: Count) -> ReadStar:
        star = examples.read_star(element, self.settings, centroids=self.centroids)
        count("stars_read", 1)
        count("files_read", len(star.curve.pieces))
        return star


class ProcessLightCurve(StarStep):
    stage = "process"

    def apply(self, element: ReadStar, count: Count) -> ProcessedStar:
        star = examples.process_star(element, self.settings)
        count("stars_detrended", 1)
        return star


class GenerateExamples(StarStep):
    stage = "generate"

    def apply(self, element: ProcessedStar, count: Count) -> StarResult:
        return examples.generate_examples(element, self.settings)


class GenerateSequence(StarStep):
    stage = "generate"

    def apply(self, element: ReadStar, count: Count) -> StarResult:
        return examples.generate_sequence(element, self.settings)


class SearchForTransits(StarStep):
    stage = "search"

    def apply(self, element: ReadStar, count: Count) -> StarResult:
        result = search_star(element, self.settings)
        count("detections", len(result.rows))
        return result


def example_steps(settings: Settings) -> list[StarStep]:
    """From a task to its examples. Scoring uses these too, so it cannot drift from training."""
    return [
        ReadLightCurve(settings, centroids=needs_centroids(settings.views)),
        ProcessLightCurve(settings),
        GenerateExamples(settings),
    ]


def sequence_steps(settings: Settings) -> list[StarStep]:
    return [ReadLightCurve(settings), GenerateSequence(settings)]


def search_steps(settings: Settings) -> list[StarStep]:
    return [ReadLightCurve(settings), SearchForTransits(settings)]


@dataclass(frozen=True)
class Resume:
    folder: str

    def __call__(self, task: StarTask, count: Count) -> StarTask | StarResult:
        if task.saved and (result := load_result(task, self.folder)):
            count("stars_reused", 1)
            return result
        return replace(task, saved=False)


@dataclass(frozen=True)
class Save:
    folder: str
    set_name: str

    def __call__(self, result: StarResult, count: Count) -> StarSummary:
        task = result.task
        if result.failed:  # Not saved, so that the next run tries it again.
            count("stars_failed", 1)
        elif not task.saved:
            save_result(result, self.folder)
        count("records", len(result.records))
        refs = tuple(record_refs(result, self.folder, self.set_name))
        return StarSummary(task.star, refs, result.rows, result.failures, result.failed)


def with_saving(steps: Sequence[StarStep], folder: str, set_name: str) -> list[Step]:
    """The whole way from a `StarTask` to its `StarSummary`, with the result kept under `folder`."""
    return [Resume(folder), *steps, Save(folder, set_name)]
