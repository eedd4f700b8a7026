"""What a vetting sheet's panels hold. The report draws them as SVG, and a notebook with matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from exobeam.transforms.numerics.jit import Floats

INK, ACCENT, SECOND_ACCENT, FAINT, FAILURE = "#22303c", "#c8451f", "#1f6fb2", "#9aa7b2", "#b3001b"
IMAGE = "#e09a00"
COLUMNS = 4
# Years between sectors would squeeze the data into slivers, so a longer gap than this is closed up.
_LONGEST_GAP_DAYS = 30
_CLOSED_GAP_DAYS = 3


@dataclass(frozen=True)
class Mark:
    """One series of a panel.

    Attributes:
        kind: small `dots`; larger `means`, with any `errors`; a `line`, which a NaN breaks; a `band` at each
            x; or its label as `text`.
        label: its name in the legend.
        sets_range: whether the panel must reach far enough to show it.
    """

    kind: Literal["dots", "means", "line", "band", "text"]
    x: Floats
    y: Floats
    colour: str = INK
    errors: Floats | None = None
    label: str = ""
    sets_range: bool = True


@dataclass(frozen=True)
class Panel:
    """One plot of a sheet.

    Attributes:
        name: what the vetting tests call it.
        width: how many of the sheet's columns it takes.
        ticks: the positions and labels on the x axis, if they are not plain numbers.
        failures: the failed tests that it shows.
        image: pixels to draw under the marks, by row and column. The brightest are drawn darkest.
    """

    name: str
    title: str
    x_label: str = ""
    y_label: str = ""
    marks: Sequence[Mark] = ()
    width: int = 1
    ticks: Sequence[tuple[float, str]] | None = None
    y_range: tuple[float, float] | None = None
    failures: list[str] = field(default_factory=list)
    image: Floats | None = None

    def ranges(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Returns the limits of x and of y."""
        if self.image is not None:
            # The margin on the right holds the legend, and keeps the pixels square.
            side = max(self.image.shape)
            return (-0.5, 1.4 * side - 0.5), (-0.5, side - 0.5)
        marks = [mark for mark in self.marks if mark.sets_range and mark.kind != "band"]
        sides = [x.y + sign * (0 if x.errors is None else x.errors) for x in marks for sign in (-1, 1)]
        return _padded([mark.x for mark in marks], 0.02), self.y_range or _padded(sides, 0.12)


def _padded(series: Sequence[Floats], margin: float) -> tuple[float, float]:
    values = np.concatenate([np.empty(0), *series])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    padding = margin * (high - low) or 1.0
    return float(low - padding), float(high + padding)


def round_numbers(low: float, high: float, most: int) -> Floats:
    """Returns up to `most` round numbers between two limits, for an axis."""
    least_step = max(high - low, 1e-12) / most
    steps = 10 ** np.floor(np.log10(least_step)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least_step][0]
    return np.asarray(step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0)


def binned_means(
    x: Floats, y: Floats, width: float, weights: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Returns the weighted means of x and y, and the errors of the latter, in bins that are `width` wide."""
    _, bin_index = np.unique(np.floor(x / width + 0.5), return_inverse=True)
    weights = np.ones(x.size) if weights is None else weights
    totals = np.bincount(bin_index, weights)
    middles, means = (np.bincount(bin_index, weights * values) / totals for values in (x, y))
    scatter = np.sqrt(weights @ (y - means[bin_index]) ** 2 / max(y.size - totals.size, 1))
    return middles, means, scatter / np.sqrt(totals)


def gap_shifts(time: Floats) -> Floats:
    """Returns by how much to move each time back, so that long gaps are closed up."""
    steps = np.diff(time, prepend=time[0])
    return np.cumsum(np.where(steps > _LONGEST_GAP_DAYS, steps - _CLOSED_GAP_DAYS, 0))


def true_time_ticks(positions: Floats, shifts: Floats) -> list[tuple[float, str]]:
    """Labels an axis whose gaps are closed up with the true times. A tick inside such a gap is left out."""
    ticks = (
        (x, float(np.interp(x, positions, shifts))) for x in round_numbers(positions[0], positions[-1], 8)
    )
    return [(x, f"{x + shift:.0f}") for x, shift in ticks if shift in shifts]


def highest_powers(period_days: Floats, power: Floats, count: int) -> tuple[Floats, Floats]:
    """Returns the highest power in equal steps of log period, since a picture cannot resolve every period."""
    edges = np.geomspace(period_days[0], period_days[-1], count)
    starts = np.unique(np.searchsorted(period_days, edges[:-1]))
    return period_days[starts], np.maximum.reduceat(power, starts)
