"""A user's own function as a step of a chain, and the stars that failed."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import apache_beam as beam

from exobeam.configs import Settings
from exobeam.errors import InputError, PlugInError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, drop
from exobeam.transforms.stars import (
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
from exobeam.user_code import blamed_on

_STAR_TYPES = (StarTask, Star, ProcessedStar, StarExamples, StarDetections, StarCompleteness, StarCandidates)


def _star_types_in(annotation: object) -> list[type]:
    """An annotation may be a class, a union, or the text of either."""
    return [kind for kind in _STAR_TYPES if kind.__name__ in re.findall(r"\w+", str(annotation))]


class MapStarsDoFn(StarDoFn):
    def __init__(self, function: Callable[[Any], Any], name: str, takes: type, gives: type) -> None:
        super().__init__()
        self.function, self.stage, self.takes, self.gives = function, name, takes, gives

    def apply(self, star: Any, settings: Settings) -> Any:
        with blamed_on(self.stage, PlugInError):
            result = self.function(star)
        if result is None:
            return drop(task_of(star), self.stage)
        if not isinstance(result, self.gives):
            raise PlugInError(
                f"{self.stage} gave a {type(result).__name__}, and must give a {self.gives.__name__} or None"
            )
        return result

    def display_data(self) -> dict[str, str]:
        return {"function": self.stage}


class MapStars(StarStep):
    """Your own function as a step. Unlike in `beam.Map`, an error fails that star and not the job.

    Args:
        function: takes one star, of whatever type the step before gives, and returns it or a changed
            copy. Returning None drops the star. Dropped and failed stars are listed in failures.csv.
        gives: the type that it returns, if that is another; its return annotation says the same.
    """

    def __init__(self, function: Callable[[Any], Any], *, gives: type | None = None) -> None:
        if not callable(function):
            raise InputError(f"MapStars takes a function, and got {function!r}")
        plain = getattr(function, "func", function)  # A functools.partial has no name of its own.
        self.function, self.name = function, getattr(plain, "__name__", type(plain).__name__)
        hints = dict(getattr(plain, "__annotations__", {}))
        self.gives = gives or next(iter(_star_types_in(hints.pop("return", None))), None)
        self.takes = tuple(kind for hint in hints.values() for kind in _star_types_in(hint)) or _STAR_TYPES
        if self.name == "<lambda>":  # Beam needs each step's label to be its own.
            self.name = f"<lambda at line {plain.__code__.co_firstlineno}>"
        super().__init__()

    @property
    def is_ours(self) -> bool:
        return False

    def default_label(self) -> str:
        return f"MapStars({self.name})"

    def bind(self, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        lineage.expect(self.label, *self.takes)
        if (takes := lineage.element) is None:
            raise InputError(f"{self.label} cannot tell what {lineage.last_step} gives: annotate that step")
        dofn = MapStarsDoFn(self.function, self.name, takes, self.gives or takes)
        user_steps = (*lineage.user_steps, self.label)
        return dofn, replace(lineage, element=dofn.gives, last_step=self.label, user_steps=user_steps)


class FailedStars(beam.PTransform):
    """Every `FailedStar` of the steps that led to a PCollection, for a chain that ends in your own sink."""

    def expand(self, stars: beam.PCollection) -> beam.PCollection:
        failed = lineage_of(stars, self.label).failed
        return failed | beam.Flatten(pipeline=stars.pipeline).with_output_types(FailedStar)
