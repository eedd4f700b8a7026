"""The picture of a search's completeness."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from exobeam.configs.manifest import CompletenessManifest
from exobeam.text import plural
from exobeam.transforms.outputs.completeness import Cell, share_with_interval
from exobeam.transforms.pictures.style import SECOND, grid, style, to_png
from exobeam.transforms.search.completeness import RECOVERED
from exobeam.transforms.stars import Injection

_LABELS = {"depth_ppm": "depth (ppm)", "radius_earth": "radius (Earth's)"}
_SNR_EDGES = (1, 4, 5.5, 6.5, 7.5, 8.5, 10, 12, 16, 30, 100)


def completeness_png(
    cells: Sequence[Cell], injections: Sequence[Injection], about: CompletenessManifest
) -> bytes:
    sizes = list(dict.fromkeys(cell.size for cell in cells))
    figure, axes = grid(len(sizes) + 1, len(sizes) + 1, 4.0)
    for one, size in zip(axes, sizes, strict=False):
        _draw_map(one, [cell for cell in cells if cell.size == size])
    _draw_curve(axes[-1], injections)
    low, high = about.false_alarms_interval
    figure.suptitle(
        f"{about.injections:,} simulated planets in {plural(about.counts.examples, 'star')}. False "
        f"alarms a star, "
        f"in inverted curves: {about.false_alarms_per_star:.2f} ({low:.2f} to {high:.2f})",
        fontsize=11,
    )
    return to_png(figure)


def _draw_map(axes: Axes, cells: Sequence[Cell]) -> None:
    for cell in (x for x in cells if x.completeness is not None):
        share, periods = cell.completeness or 0.0, (cell.min_period_days, cell.max_period_days)
        axes.fill_between(
            periods, cell.min_size, cell.max_size, color=SECOND, alpha=0.12 + 0.55 * share, linewidth=0
        )
        if len(cells) <= 49:
            middle = np.sqrt(np.prod(periods)), np.sqrt(cell.min_size * cell.max_size)
            axes.text(*middle, f"{share:.0%}\nof {cell.injected}", ha="center", va="center", fontsize=7)
    axes.set(xscale="log", yscale="log", xmargin=0, ymargin=0)
    axes.minorticks_off()
    for set_ticks, ends in (
        (axes.set_xticks, {x for c in cells for x in (c.min_period_days, c.max_period_days)}),
        (axes.set_yticks, {x for c in cells for x in (c.min_size, c.max_size)}),
    ):
        ticks = sorted(ends)[:: len(ends) // 8 + 1]
        set_ticks(ticks, [f"{float(f'{x:.2g}'):g}" for x in ticks])
    style(axes, "share recovered", "period (d)", _LABELS[cells[0].size])


def _draw_curve(axes: Axes, injections: Sequence[Injection]) -> None:
    for low, high in pairwise(_SNR_EDGES):
        own = [
            x.outcome == RECOVERED
            for x in injections
            if x.transits > 1 and low <= min(x.expected_snr, 99) < high
        ]
        if own:
            share, *ends = np.array(share_with_interval(sum(own), len(own)), float)
            axes.errorbar(
                np.sqrt(low * high), share, np.abs(np.array(ends) - share)[:, None], fmt="o", color=SECOND
            )
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlim=(1.5, 70))
    axes.minorticks_off()
    axes.set_xticks(ticks := [2, 5, 7, 10, 20, 50], list(map(str, ticks)))
    style(axes, "with two transits or more, and 95% intervals", "expected signal-to-noise", "share recovered")
