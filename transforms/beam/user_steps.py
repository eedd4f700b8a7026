"""Transforms for a user's own code: a function as a step, and the failed stars for a custom sink."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam

from exobeam.configs import Settings
from exobeam.errors import InputError, PlugInError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, drop_star
from exobeam.transforms.jobs.elements import (
    FailedStar,
    ProcessedStar,
    Star,
    StarCandidates,
    StarCompleteness,
    StarDetections,
    StarExamples,
    StarTask,
    task_of,
)
from exobeam.user_code import report_user_errors

_STAR_TYPES = (StarTask, Star, ProcessedStar, StarExamples, StarDetections, StarCompleteness, StarCandidates)


def _star_types_in(annotation: object) -> list[type]:
    """Returns the star types named in an annotation, which may be a class, a union or a string."""
    return [kind for kind in _STAR_TYPES if kind.__name__ in re.findall(r"\w+", str(annotation))]


class MapStarsDoFn(StarDoFn):
    def __init__(self, function: Callable[[Any], Any], name: str, takes: type, gives: type) -> None:
        super().__init__()
        self.function, self.stage, self.takes, self.gives = function, name, takes, gives

    def apply(self, star: Any, settings: Settings) -> Any:
        with report_user_errors(self.stage, PlugInError):
            result = self.function(star)
        if result is None:
            return drop_star(task_of(star), self.stage)
        if not isinstance(result, self.gives):
            raise PlugInError(
                f"{self.stage} gave a {type(result).__name__}, and must give a {self.gives.__name__} or None"
            )
        return result

    def display_data(self) -> dict[str, str]:
        return {"function": self.stage}


class MapStars(StarStep):
    """Runs your own function as a step. Unlike in `beam.Map`, an error fails that star and not the job.

    Dropped and failed stars are listed in failures.csv, and counted as `stars_dropped` and `stars_failed`.

    Args:
        function: takes one star, of whatever type the step before gives, and returns it or a changed
            copy. Returning None drops the star.
        gives: the type that `function` returns. The default is the type in its return annotation or,
            without one, the type that it takes.

    Returns:
        A PCollection of the stars that `function` returned.

    Raises:
        InputError: `function` is not callable, or the step before gives an unknown type or one that
            `function` is not annotated to take.

    Example:
        >>> def long_enough(star: ProcessedStar) -> ProcessedStar | None:
        ...     return star if star.detrended.time.size >= 1000 else None
        >>> kept = processed | MapStars(long_enough)
    """

    def __init__(self, function: Callable[[Any], Any], *, gives: type | None = None) -> None:
        if not callable(function):
            raise InputError(f"MapStars takes a function, and got {function!r}")
        unwrapped = getattr(function, "func", function)  # A functools.partial has no name of its own.
        self.function, self.name = function, getattr(unwrapped, "__name__", type(unwrapped).__name__)
        hints = dict(getattr(unwrapped, "__annotations__", {}))
        self.gives = gives or next(iter(_star_types_in(hints.pop("return", None))), None)
        self.takes = tuple(kind for hint in hints.values() for kind in _star_types_in(hint)) or _STAR_TYPES
        if self.name == "<lambda>":  # Beam needs every step's label to be unique.
            self.name = f"<lambda at line {unwrapped.__code__.co_firstlineno}>"
        super().__init__()

    @property
    def is_exobeam_code(self) -> bool:
        return False

    def default_label(self) -> str:
        return f"MapStars({self.name})"

    def make_dofn(self, takes: type, gives: type) -> StarDoFn:
        return MapStarsDoFn(self.function, self.name, takes, gives)

    def bind(self, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        lineage.expect(self.label, *self.takes)
        annotated = self.takes[0] if len(self.takes) == 1 else None
        if (takes := lineage.element or annotated) is None:
            raise InputError(f"{self.label} cannot tell what {lineage.last_step} gives: annotate that step")
        dofn = self.make_dofn(takes, self.gives or takes)
        user_steps = (*lineage.user_steps, self.label)
        return dofn, replace(lineage, element=dofn.gives, last_step=self.label, user_steps=user_steps)


class _UsersDoFn(StarDoFn):
    """Passes each call on to a plain DoFn. As in `beam.ParDo`, its errors end the job."""

    def __init__(self, dofn: beam.DoFn, takes: type, gives: type) -> None:
        super().__init__()
        self.dofn, self.takes, self.gives = dofn, takes, gives

    def setup(self) -> None:
        self.dofn.setup()

    def start_bundle(self) -> None:
        self.dofn.start_bundle()

    def process(self, star: Any) -> Iterator[Any]:
        yield from self.dofn.process(star) or ()

    def finish_bundle(self) -> Iterator[Any]:
        yield from self.dofn.finish_bundle() or ()

    def teardown(self) -> None:
        self.dofn.teardown()

    def display_data(self) -> dict[str, str]:
        return dict(self.dofn.display_data())


class DoFnStep(MapStars):
    """Lets a user's `beam.ParDo` stand among the steps of `ForEachStar`."""

    def __init__(self, step: beam.ParDo) -> None:
        self.dofn = step.dofn
        if step.args or step.kwargs or len(inspect.signature(self.dofn.process).parameters) > 1:
            raise InputError(f"inside ForEachStar, the process of {step.label} can take nothing but the star")
        super().__init__(self.dofn.process)

    def default_label(self) -> str:
        return f"ParDo({type(self.dofn).__name__})"

    def make_dofn(self, takes: type, gives: type) -> StarDoFn:
        return _UsersDoFn(self.dofn, takes, gives)


class FailedStars(beam.PTransform):
    """Collects the stars that failed or were dropped in the steps that led to a PCollection.

    exobeam's sinks list these themselves. Use this in a chain that ends in a sink of your own.

    Args:
        label: the step's name in the pipeline. The default is `FailedStars`.

    Returns:
        A PCollection of `FailedStar`.

    Raises:
        InputError: it is applied to something other than one PCollection.

    Example:
        >>> reasons = examples | FailedStars() | beam.Map(lambda star: star.reason)
    """

    def expand(self, stars: beam.PCollection) -> beam.PCollection:
        failed = lineage_of(stars, self.label).failed
        return failed | beam.Flatten(pipeline=stars.pipeline).with_output_types(FailedStar)
