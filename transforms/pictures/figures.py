"""Draws a sheet's panels as a matplotlib figure, for a notebook."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from exobeam.transforms.pictures.panels import COLUMNS, FAILURE, IMAGE, INK, Panel
from exobeam.transforms.pictures.style import style


def to_figure(panels: Sequence[Panel], title: str) -> Figure:
    cells = sum(panel.width for panel in panels)
    rows, columns = -(-cells // COLUMNS), min(cells, COLUMNS)
    figure = Figure(figsize=(3.5 * columns, 0.4 + 2.9 * rows), layout="constrained")
    layout, cell = figure.add_gridspec(rows, columns), 0
    for panel in panels:
        _draw(figure.add_subplot(layout[cell : cell + panel.width]), panel)
        cell += panel.width
    colour = FAILURE if any(panel.failures for panel in panels) else INK
    figure.suptitle(title, x=0.01, ha="left", weight="bold", color=colour, parse_math=False)
    return figure


def _draw(axes: Axes, panel: Panel) -> None:
    if panel.image is not None:
        axes.imshow(panel.image, LinearSegmentedColormap.from_list("", ["#fdf8ee", IMAGE]), origin="lower")
    for mark in panel.marks:
        if mark.kind == "text":
            axes.text(mark.x[0], mark.y[0], mark.label, color=mark.colour, ha="center", va="center")
        elif mark.kind == "band":
            for x in mark.x:
                axes.axvline(x, color=mark.colour, alpha=0.2, linewidth=5)
        else:
            form, size = {"dots": (".", 1), "means": ("o", 3), "line": ("-", 0)}[mark.kind]
            axes.errorbar(
                mark.x,
                mark.y,
                mark.errors,
                fmt=form,
                color=mark.colour,
                markersize=size,
                linewidth=0.8,
                label=mark.label,
            )
    if panel.ticks or not panel.marks:
        axes.set_xticks([x for x, _ in panel.ticks or ()], [label for _, label in panel.ticks or ()])
    x_range, y_range = panel.ranges()
    axes.set(xlim=x_range, ylim=y_range)
    if any(mark.label for mark in panel.marks):
        axes.legend(fontsize=8, frameon=False, loc="lower right")
    if panel.failures:
        axes.set_facecolor("#fff4f2")
        text = "\n".join(f"failed: {reason}"[:110] for reason in panel.failures)
        axes.text(
            0.02,
            0.97,
            text,
            transform=axes.transAxes,
            color=FAILURE,
            fontsize=8,
            va="top",
            parse_math=False,
            in_layout=False,
        )
    style(axes, panel.title, panel.x_label, panel.y_label)
