"""The picture of completeness and reliability."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from matplotlib.axes import Axes

from exobeam.configs.manifest import CompletenessManifest
from exobeam.text import plural
from exobeam.transforms.pictures.panels import ACCENT, SECOND_ACCENT
from exobeam.transforms.pictures.style import grid, style, to_png
from exobeam.transforms.simulation.recovery import RECOVERED, Injection, RecoveryBin, share_with_interval
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE

_SIZE_LABELS = {"depth_ppm": "depth (ppm)", "radius_earth": "radius (Earth's)"}
# Each map's title, and the fields of a `RecoveryBin` that hold its share and what that is a share of.
_MAPS = {
    "recovered": ("completeness", "injected"),
    "recovered, and passed vetting": ("vetted_completeness", "injected"),
    "reliability of the candidates": ("reliability", "candidates"),
}
_SNR_EDGES = (1, 4, 5.5, 6.5, 7.5, 8.5, 10, 12, 16, 30, 100)


def completeness_png(
    cells: Sequence[RecoveryBin], injections: Sequence[Injection], about: CompletenessManifest
) -> bytes:
    """Draws each share by period and each measure of size, and the completeness by signal-to-noise."""
    size_names = list(dict.fromkeys(cell.size for cell in cells))
    figure, panels = grid(len(_MAPS) * len(size_names) + 1, len(_MAPS), 4.0)
    for axes, (size_name, title) in zip(panels, product(size_names, _MAPS), strict=False):
        _draw_map(axes, [cell for cell in cells if cell.size == size_name], title)
    _draw_recovery_by_snr(panels[-1], injections)
    low, high = about.false_alarms_interval
    figure.suptitle(
        f"{about.injections:,} simulated planets in {plural(about.counts.examples, 'star')}. "
        "False alarms a star, in inverted curves: "
        f"{about.false_alarms_per_star:.2f} ({low:.2f} to {high:.2f})\n{about.reliability_text()}",
        fontsize=11,
    )
    return to_png(figure)


def _draw_map(axes: Axes, cells: Sequence[RecoveryBin], title: str) -> None:
    for cell in cells:
        share, total = (getattr(cell, name) for name in _MAPS[title])
        # A cell without a share is drawn clear, so that every map has the same limits.
        alpha = 0.0 if share is None else 0.12 + 0.55 * share
        periods = (cell.min_period_days, cell.max_period_days)
        axes.fill_between(
            periods, cell.min_size, cell.max_size, color=SECOND_ACCENT, alpha=alpha, linewidth=0
        )
        middle = np.sqrt(np.prod(periods)), np.sqrt(cell.min_size * cell.max_size)
        if share is not None and len(cells) <= 49:
            axes.text(*middle, f"{share:.0%}\nof {total}", ha="center", va="center", fontsize=7)
        elif _MAPS[title][0] == "reliability" and cell.false_candidates and len(cells) <= 49:
            axes.text(
                *middle, f"none, but\n{cell.false_candidates} inverted", ha="center", va="center", fontsize=7
            )
    axes.set(xscale="log", yscale="log", xmargin=0, ymargin=0)
    axes.minorticks_off()
    period_edges = {edge for cell in cells for edge in (cell.min_period_days, cell.max_period_days)}
    size_edges = {edge for cell in cells for edge in (cell.min_size, cell.max_size)}
    axes.set_xticks(*_ticks_and_labels(period_edges))
    axes.set_yticks(*_ticks_and_labels(size_edges))
    style(axes, title, "period (d)", _SIZE_LABELS[cells[0].size])


def _ticks_and_labels(edges: set[float]) -> tuple[list[float], list[str]]:
    """Returns at most eight of the cells' edges, and their labels to two significant digits."""
    ticks = sorted(edges)[:: len(edges) // 8 + 1]
    rounded = [float(f"{tick:.2g}") for tick in ticks]
    return ticks, [f"{value:g}" for value in rounded]


def _draw_recovery_by_snr(axes: Axes, injections: Sequence[Injection]) -> None:
    for low, high in pairwise(_SNR_EDGES):
        in_bin = [x for x in injections if x.transits > 1 and low <= min(x.expected_snr, 99) < high]
        recovered = [x for x in in_bin if x.outcome == RECOVERED]
        passed = [x for x in recovered if x.verdict == PLANET_CANDIDATE]
        for count, colour, shift in ((len(recovered), SECOND_ACCENT, 0.98), (len(passed), ACCENT, 1.02)):
            share, *interval = np.array(share_with_interval(count, len(in_bin)), float)
            error_bars = np.abs(np.array(interval) - share)[:, None]
            axes.errorbar(shift * np.sqrt(low * high), share, error_bars, fmt="o", color=colour)
    axes.legend(axes.containers[:2], ["recovered", "and passed vetting"], loc="lower right", frameon=False)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlim=(1.5, 70))
    axes.minorticks_off()
    ticks = [2, 5, 7, 10, 20, 50]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    style(axes, "with two transits or more, and 95% intervals", "expected signal-to-noise", "share")
