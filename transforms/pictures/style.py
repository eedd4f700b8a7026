"""The layout and drawing helpers that all matplotlib figures share."""

import base64
import io
import math
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.pictures.panels import ACCENT, INK, binned_means, gap_shifts, highest_powers


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # A title may hold letters that the font lacks.
        figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return buffer.getvalue()


def to_data_url(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(to_png(figure)).decode()


def grid(count: int, columns: int, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """Returns a figure and its `count` panels, in rows of `columns` that are each `height` inches high."""
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(11, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def style(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    """Sets a panel's title and axis labels, and gives it the common fonts and frame."""
    # A dollar sign in a user's label is text, not the start of a formula.
    axes.set_title(title[:70], loc="left", fontsize=10, parse_math=False)
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def draw_means(axes: Axes, x: Floats, y: Floats, width: float, colour: str = INK) -> None:
    axes.errorbar(*binned_means(x, y, width), fmt="o", color=colour, markersize=3, elinewidth=0.7)


def close_long_gaps(axes: Axes, time: Floats) -> Floats:
    """Returns where to plot each time so that long gaps are closed up.

    A dashed line marks each such gap, and the axis is labelled with the true times.
    """
    shifts = gap_shifts(time)
    follows_gap = np.diff(shifts, prepend=0) > 0
    positions = time - shifts
    axes.ticklabel_format(useOffset=False, style="plain")
    if follows_gap.any():
        axes.xaxis.set_major_formatter(lambda x, _: f"{x + np.interp(x, positions, shifts):.0f}")
    for position in (positions[follows_gap] + positions[np.roll(follows_gap, -1)]) / 2:
        axes.axvline(position, color=INK, linestyle="--", linewidth=0.6)
    return positions


def draw_periodogram(axes: Axes, period_days: Floats, power: Floats, marked_days: Floats) -> None:
    for period in marked_days:
        axes.axvline(period, color=ACCENT, alpha=0.3, linewidth=5)
    axes.semilogx(*highest_powers(period_days, power, 1500), color=INK, linewidth=0.6)
    axes.xaxis.set_major_formatter("{x:g}")
    style(axes, "periodogram", "period (d)", "power")
