"""The pictures of a detrended light curve and of a periodogram."""

import numpy as np
from matplotlib.figure import Figure

from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.pictures.panels import FAINT, SECOND_ACCENT
from exobeam.transforms.pictures.style import close_long_gaps, draw_periodogram, grid, style


def detrended_figure(curve: Detrended) -> Figure:
    figure, (before, after) = grid(2, 1)
    time = close_long_gaps(before, curve.time)
    close_long_gaps(after, curve.time)
    before.plot(time, curve.flux * curve.trend, ".", color=FAINT, markersize=1)
    follows_gap = np.diff(time, prepend=time[0]) > 0.3
    before.plot(time, np.where(follows_gap, np.nan, curve.trend), color=SECOND_ACCENT, linewidth=0.8)
    after.plot(time, 1e6 * (curve.flux - 1), ".", color=FAINT, markersize=1)
    style(before, "flux and trend", y="flux")
    style(after, "detrended", "time (d)", "ppm")
    return figure


def periodogram_figure(period_days: Floats, power: Floats, best_days: float) -> Figure:
    figure, (axes,) = grid(1, 1, 3.0)
    draw_periodogram(axes, period_days, power, np.array([best_days]))
    style(axes, f"periodogram: the best box is at {best_days:.5f} d", "period (d)", "signal-to-noise")
    return figure
