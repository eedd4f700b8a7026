"""The picture of one light curve's search."""

import numpy as np
from matplotlib.figure import Figure

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.pictures.style import ACCENT, FAINT, closed_gaps, draw_means, draw_periodogram, style
from exobeam.transforms.processing.masks import in_transits
from exobeam.transforms.search.detection import Detection, StarSearch
from exobeam.transforms.search.singles import NEVER_AGAIN_DAYS, SingleTransit


def search_figure(search: StarSearch) -> Figure:
    """The detrended curve, the periodogram, and a fold of each thing that was found."""
    curve, shapes = search.detrended(), [x.shape for x in search.detections]
    events = [x.ephemeris for x in shapes] + [
        Ephemeris(NEVER_AGAIN_DAYS, x.epoch, x.duration_days) for x in search.singles
    ]
    rows = 2 + -(-len(events) // 3)
    figure = Figure(figsize=(11, 2.4 * rows), layout="constrained")
    layout = figure.add_gridspec(rows, 3)
    ppm, closed, top = 1e6 * (curve.flux - 1), closed_gaps(curve.time), figure.add_subplot(layout[0, :])
    top.plot(curve.time - closed, ppm, ".", color=FAINT, markersize=1)
    for number, event in enumerate(events):
        inside = in_transits(curve.time, [event], 1.0)
        top.plot((curve.time - closed)[inside], ppm[inside], ".", color=f"C{number}", markersize=2.5)
    style(top, "detrended", "time (d), long gaps closed" if closed[-1] else "time (d)", "ppm")
    first = search.periodograms[0 if shapes else -1]
    draw_periodogram(
        figure.add_subplot(layout[1, :]),
        first.period_days,
        first.power,
        np.array([x.ephemeris.period_days for x in shapes]),
    )

    everything: list[Detection | SingleTransit] = [*search.detections, *search.singles]
    for number, (event, found) in enumerate(zip(events, everything, strict=True)):
        axes, times = figure.add_subplot(layout[6 + number]), getattr(found, "times", None)
        phase = fold(
            curve.time - (times.delays_at(curve.time) if times else 0.0), event.period_days, event.epoch
        )
        near = (np.abs(phase) < 2.5 * event.duration_days) & ~in_transits(
            curve.time, [x for x in events if x is not event], 1.5, 0.6
        )
        draw_means(axes, 24 * phase[near], ppm[near], 24 * event.duration_days / 6, f"C{number}")
        name = f"single, at {event.epoch:.3f}"
        if number < len(shapes):
            name, x = (
                f"{event.period_days:.5f} d",
                np.linspace(-2.5, 2.5, 200) * min(event.duration_days, event.period_days / 5),
            )
            axes.plot(
                24 * x,
                -1e6 * found.depth * shapes[number].profile(event.epoch + x, np.zeros(x.size)),
                color=ACCENT,
                linewidth=1,
            )
        style(axes, f"{name}: signal-to-noise {found.snr:.1f}", "hours from mid-transit", "ppm")
    return figure
