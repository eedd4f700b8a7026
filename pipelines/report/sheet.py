"""One candidate's vetting sheet."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exobeam.configs import Settings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.views import ViewSettings
from exobeam.errors import LightCurveError
from exobeam.pipelines.report import figures
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import LightCurve
from exobeam.transforms.lightcurves.finding import FileIndex
from exobeam.transforms.lightcurves.reading import read_light_curve, usable_files
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.pictures.style import (
    ACCENT,
    FAINT,
    SECOND,
    draw_periodogram,
    style,
    to_data_url,
)
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.diagnostics import are_harmonics
from exobeam.transforms.processing.features import event_features
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.processing.masks import in_transits, remove_events
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.search.samples import binned, take_samples
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_system

_LAYOUT = [
    ["curve"] * 3,
    ["global_view", "local_view", "periodogram"],
    ["odd_view", "secondary_view", "centroid_view"],
]
_FACTS = {
    "transit_depth_ppm": "measured depth (ppm)",
    "transit_snr": "signal-to-noise",
    "transit_count": "transits with data",
}


def vetting_sheet(
    star: StarId, index: FileIndex, event: Ephemeris, others: Sequence[Ephemeris], settings: Settings
) -> tuple[str, dict[str, Any]]:
    """The picture as a data URL, and the numbers measured for it."""
    files = usable_files(index.files(star), settings.light_curves)
    curve = read_light_curve(star, files, settings.light_curves, settings.limits, centroids=True)
    masking = settings.processing.model_copy(update={"mask_events": True})
    detrended = process_light_curve(finite_pieces(curve, settings.light_curves), [event, *others], masking)
    found = event_features(FoldedEvent(detrended, event, others, curve.stellar), ViewSettings())

    figure = Figure(figsize=(11, 7.2), layout="constrained")
    axes = figure.subplot_mosaic(_LAYOUT)  # type: ignore[arg-type]
    _draw_curve(axes["curve"], curve, detrended, event)
    titles = {
        "global_view": "global view",
        "local_view": "local view",
        "odd_view": f"odd and even: {found['odd_even_sigma']:.1f} sigma apart",
        "secondary_view": (
            f"secondary: {found['secondary_sigma']:.1f} sigma at phase {found['secondary_phase']:.2f}"
        ),
        "centroid_view": (
            f"centroid: {found['centroid_sigma']:.1f} sigma, {found['centroid_shift_pixels']:.1e} px"
        ),
    }
    for name, title in titles.items():
        figures.draw_view(
            axes[name], found, name, title if "nan" not in title else f"{title.partition(':')[0]}: no data"
        )
    with suppress(LightCurveError):  # Too short for any period.
        _draw_periodogram(axes["periodogram"], curve, event, others, settings)
    facts = {words: round(float(found[name]), 1) for name, words in _FACTS.items()}
    return to_data_url(figure), facts


def _draw_curve(axes: Axes, curve: LightCurve, detrended: Detrended, event: Ephemeris) -> None:
    starts = np.searchsorted(detrended.time, [np.nanmin(piece.time) for piece in curve.pieces[1:]])
    level = np.concatenate([np.full(part.size, median(part)) for part in np.split(detrended.trend, starts)])
    system = MISSIONS[curve.star.mission].time_system or "bjd"
    time, trend = to_system(detrended.time, system), detrended.trend / level
    # Years between sectors would squeeze the data into slivers, so long gaps are closed up.
    steps = np.diff(time, prepend=time[0])
    closed = np.cumsum(np.where(steps > 120, steps - 3, 0))
    time, inside = time - closed, in_transits(detrended.time, [event], 1.0)
    axes.plot(time, detrended.flux * trend, ".", color=FAINT, markersize=1)
    axes.plot(time, np.where(steps > 0.75, np.nan, trend), color=SECOND, linewidth=0.8, label="trend")
    axes.plot(
        time[inside], (detrended.flux * trend)[inside], ".", color=ACCENT, markersize=2.5, label="in transit"
    )
    axes.legend(
        fontsize=8, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=3
    )
    axes.ticklabel_format(useOffset=False)
    unit = f"{system.upper()}, long gaps closed" if closed[-1] else system.upper()
    style(axes, "light curve", f"time ({unit})", "relative flux")


def _draw_periodogram(
    axes: Axes,
    curve: LightCurve,
    event: Ephemeris,
    others: Sequence[Ephemeris],
    settings: Settings,
) -> None:
    unrelated = [x for x in others if not are_harmonics(x.period_days, event.period_days)]
    pieces = remove_events(binned(finite_pieces(curve, settings.light_curves)), unrelated, 2.5)
    filters, density = (
        Filters(take_samples(pieces, (), settings.processing)),
        Density.of(curve.stellar, settings.search),
    )
    options = settings.search.model_copy(
        update={"min_period_days": min(settings.search.min_period_days, max(0.8 * event.period_days, 0.05))}
    )
    periods = period_grid(filters.samples.span_days, filters.samples.observed_days, density, options)
    draw_periodogram(
        axes, periods, box_periodogram(filters, periods, density).power, np.array([event.period_days])
    )
