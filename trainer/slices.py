"""A model's metrics on slices of the examples, which show where it fails."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exobeam.configs.training import EvaluationSettings
from exobeam.errors import SettingsError
from exobeam.trainer.metrics import Array, ScoredSplit

_MOST_SLICES, _MOST_BOOTSTRAP_SAMPLES = 100, 200


@dataclass(frozen=True)
class Slice:
    """The metrics of the examples that have certain values of one feature.

    Attributes:
        column: The feature.
        values: Its value or range in this slice, such as `7.1 to 12`, without the upper end; or `missing`.
        examples: The number of examples in the slice.
        stars: The number of different stars among them.
        metrics: Each metric by name, as in an `Evaluation`.
        intervals: Each metric's 95% confidence interval as (low, high).
    """

    column: str
    values: str
    examples: int
    stars: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


def slices_by(
    column: str, values: Array, scored: ScoredSplit, options: EvaluationSettings
) -> Iterator[Slice]:
    """Yields each slice of `scored` that has examples. `values` has an entry for each of its examples."""
    samples = min(options.bootstrap_samples, _MOST_BOOTSTRAP_SAMPLES)
    for name, keep in _masks(column, values, options).items():
        if keep.any():
            part = scored.select(keep)
            yield Slice(
                column, name, int(keep.sum()), part.star_count, part.metrics(), part.intervals(samples)
            )


def _masks(column: str, values: Array, options: EvaluationSettings) -> dict[str, Array]:
    """Returns which examples each slice holds, by the slice's name."""
    try:
        numbers = np.where(values.astype(str) == "", "nan", values.astype(str)).astype(float)
    except ValueError:
        if column in options.slice_edges or np.unique(values).size > _MOST_SLICES:
            raise SettingsError(
                f"evaluation.slice_by: {column} is text, so it takes no edges "
                f"and at most {_MOST_SLICES} values"
            ) from None
        return {str(value) or "missing": values == value for value in np.unique(values)}
    known = numbers[np.isfinite(numbers)]
    missing = {"missing": ~np.isfinite(numbers)}
    if column not in options.slice_edges and np.unique(known).size <= options.slices:
        return {f"{value:.10g}": numbers == value for value in np.unique(known)} | missing
    quantiles = np.quantile(known, np.arange(1, options.slices) / options.slices) if known.size else []
    # The edges are rounded, so that a slice's name says exactly what it holds.
    edges = sorted(set(options.slice_edges.get(column) or (float(f"{edge:.4g}") for edge in quantiles)))
    names = [f"under {edges[0]:g}", *map("{:g} to {:g}".format, edges, edges[1:]), f"{edges[-1]:g} or more"]
    index = np.where(np.isfinite(numbers), np.searchsorted(edges, numbers, "right"), -1)
    return {name: index == place for place, name in enumerate(names)} | missing
