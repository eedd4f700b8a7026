"""The picture of one light curve's search."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import NEVER_AGAIN_DAYS, Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.pictures.panels import ACCENT, FAINT
from exobeam.transforms.pictures.style import close_long_gaps, draw_means, draw_periodogram, style
from exobeam.transforms.search.detection import Detection, StarSearch
from exobeam.transforms.search.single_transits import SingleTransit


def search_figure(search: StarSearch) -> Figure:
    """Draws the detrended curve, the periodogram, and a fold of each detection and each single transit."""
    curve = search.detrended()
    ppm = 1e6 * (curve.flux - 1)
    signals: list[Detection | SingleTransit] = [*search.detections, *search.singles]
    events = [detection.ephemeris for detection in search.detections]
    events += [Ephemeris(NEVER_AGAIN_DAYS, single.epoch, single.duration_days) for single in search.singles]
    rows = 2 + math.ceil(len(events) / 3)
    figure = Figure(figsize=(11, 2.4 * rows), layout="constrained")
    layout = figure.add_gridspec(rows, 3)

    axes = figure.add_subplot(layout[0, :])
    shown_time = close_long_gaps(axes, curve.time)
    axes.plot(shown_time, ppm, ".", color=FAINT, markersize=1)
    for number, event in enumerate(events):
        inside = in_transits(curve.time, [event], 1.0)
        axes.plot(shown_time[inside], ppm[inside], ".", color=f"C{number}", markersize=2.5)
    style(
        axes,
        "detrended",
        "time (d), long gaps closed" if shown_time[-1] < curve.time[-1] else "time (d)",
        "ppm",
    )

    periodogram = search.periodograms[0 if search.detections else -1]
    detected_periods = np.array([detection.ephemeris.period_days for detection in search.detections])
    axes = figure.add_subplot(layout[1, :])
    draw_periodogram(axes, periodogram.period_days, periodogram.power, detected_periods)

    for number, (event, signal) in enumerate(zip(events, signals, strict=True)):
        axes = figure.add_subplot(layout[6 + number])  # The two full-width panels take the first six cells.
        transit_times = signal.times if isinstance(signal, Detection) else None
        delays = transit_times.delays_at(curve.time) if transit_times else 0.0
        phase = fold(curve.time - delays, event.period_days, event.epoch)
        others = [other for other in events if other is not event]
        near = (np.abs(phase) < 2.5 * event.duration_days) & ~in_transits(curve.time, others, 1.5, 0.6)
        draw_means(axes, 24 * phase[near], ppm[near], 24 * event.duration_days / 6, f"C{number}")
        if isinstance(signal, Detection):
            _draw_model(axes, signal)
            name = f"{event.period_days:.5f} d"
        else:
            name = f"single, at {event.epoch:.3f}"
        style(axes, f"{name}: signal-to-noise {signal.snr:.1f}", "hours from mid-transit", "ppm")
    return figure


def _draw_model(axes: Axes, detection: Detection) -> None:
    event = detection.ephemeris
    phase = np.linspace(-2.5, 2.5, 200) * min(event.duration_days, event.period_days / 5)
    profile = detection.shape.profile(event.epoch + phase, np.zeros(phase.size))
    axes.plot(24 * phase, -1e6 * detection.depth * profile, color=ACCENT, linewidth=1)
