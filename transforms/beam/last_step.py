"""A step that runs once, after all others."""

from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam


class Finally(beam.PTransform):
    """Calls `function(elements, *arguments)` once every element of a tuple of collections exists."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def expand(self, collections: tuple[beam.PCollection, ...]) -> beam.PCollection:
        keyed = [x | f"Key {index}" >> beam.Map(_with_key) for index, x in enumerate(collections)]
        return keyed | beam.Flatten() | beam.GroupByKey() | beam.Map(_call, self.function, self.arguments)


def _with_key(element: Any) -> tuple[int, Any]:
    return 0, element


def _call(
    group: tuple[int, Iterable[Any]], function: Callable[..., None], arguments: tuple[Any, ...]
) -> None:
    function(group[1], *arguments)
