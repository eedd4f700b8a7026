"""The picture of a search's completeness."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from exobeam.configs.manifest import CompletenessManifest
from exobeam.text import plural
from exobeam.transforms.pictures.style import SECOND_ACCENT, grid, style, to_png
from exobeam.transforms.simulation.recovery import RECOVERED, Injection, RecoveryBin, share_with_interval

_SIZE_LABELS = {"depth_ppm": "depth (ppm)", "radius_earth": "radius (Earth's)"}
_SNR_EDGES = (1, 4, 5.5, 6.5, 7.5, 8.5, 10, 12, 16, 30, 100)


def completeness_png(
    cells: Sequence[RecoveryBin], injections: Sequence[Injection], about: CompletenessManifest
) -> bytes:
    """Draws the share of injections recovered, by period and each measure of size, and by signal-to-noise."""
    size_names = list(dict.fromkeys(cell.size for cell in cells))
    figure, panels = grid(len(size_names) + 1, len(size_names) + 1, 4.0)
    for axes, size_name in zip(panels, size_names, strict=False):
        _draw_recovery_map(axes, [cell for cell in cells if cell.size == size_name])
    _draw_recovery_by_snr(panels[-1], injections)
    low, high = about.false_alarms_interval
    figure.suptitle(
        f"{about.injections:,} simulated planets in {plural(about.counts.examples, 'star')}. "
        "False alarms a star, in inverted curves: "
        f"{about.false_alarms_per_star:.2f} ({low:.2f} to {high:.2f})",
        fontsize=11,
    )
    return to_png(figure)


def _draw_recovery_map(axes: Axes, cells: Sequence[RecoveryBin]) -> None:
    for cell in cells:
        share = cell.completeness
        if share is None:
            continue
        periods = (cell.min_period_days, cell.max_period_days)
        axes.fill_between(
            periods, cell.min_size, cell.max_size, color=SECOND_ACCENT, alpha=0.12 + 0.55 * share, linewidth=0
        )
        if len(cells) <= 49:
            middle = np.sqrt(np.prod(periods)), np.sqrt(cell.min_size * cell.max_size)
            axes.text(*middle, f"{share:.0%}\nof {cell.injected}", ha="center", va="center", fontsize=7)
    axes.set(xscale="log", yscale="log", xmargin=0, ymargin=0)
    axes.minorticks_off()
    period_edges = {edge for cell in cells for edge in (cell.min_period_days, cell.max_period_days)}
    size_edges = {edge for cell in cells for edge in (cell.min_size, cell.max_size)}
    axes.set_xticks(*_ticks_and_labels(period_edges))
    axes.set_yticks(*_ticks_and_labels(size_edges))
    style(axes, "share recovered", "period (d)", _SIZE_LABELS[cells[0].size])


def _ticks_and_labels(edges: set[float]) -> tuple[list[float], list[str]]:
    """Returns at most eight of the cells' edges, and their labels to two significant digits."""
    ticks = sorted(edges)[:: len(edges) // 8 + 1]
    rounded = [float(f"{tick:.2g}") for tick in ticks]
    return ticks, [f"{value:g}" for value in rounded]


def _draw_recovery_by_snr(axes: Axes, injections: Sequence[Injection]) -> None:
    for low, high in pairwise(_SNR_EDGES):
        recovered = [
            injection.outcome == RECOVERED
            for injection in injections
            if injection.transits > 1 and low <= min(injection.expected_snr, 99) < high
        ]
        if recovered:
            share, *interval = np.array(share_with_interval(sum(recovered), len(recovered)), float)
            error_bars = np.abs(np.array(interval) - share)[:, None]
            axes.errorbar(np.sqrt(low * high), share, error_bars, fmt="o", color=SECOND_ACCENT)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlim=(1.5, 70))
    axes.minorticks_off()
    ticks = [2, 5, 7, 10, 20, 50]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    style(axes, "with two transits or more, and 95% intervals", "expected signal-to-noise", "share recovered")
