"""The vetting sheet: one page of panels on one event, with each failed test on the panel that shows it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exobeam.configs.search import SearchSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.pictures.style import (
    ACCENT,
    FAINT,
    INK,
    SECOND_ACCENT,
    close_long_gaps,
    draw_means,
    draw_periodogram,
    style,
)
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.vetting.checks import CHECKS

_LAYOUT = [
    ["curve"] * 3,
    ["fold", "orbit", "periodogram"],
    ["odd_even", "secondary", "centroid"],
    ["transits"] * 3,
]
_MAX_TRANSITS_SHOWN = 10
_DURATIONS_EACH_SIDE = 2.0
_FAILURE_COLOUR = "#b3001b"
_NOT_MEASURED = "not measured"


class VettingSheet:
    """Draws one event's evidence.

    Args:
        evidence: the event's light curve and measurements.
        row: the event's row of candidates.csv, by column. The titles quote it, so that the two agree.
        time_system: the name of the time system on the axes, and the days to add to the evidence's times
            to convert them to it.
    """

    def __init__(self, evidence: Evidence, row: Mapping[str, Any], time_system: tuple[str, float]) -> None:
        self._evidence, self._row, self._event = evidence, row, evidence.ephemeris
        self._time_name, self._time_offset = time_system
        self._ppm = -1e6 * evidence.transits.curve.dip
        self._hours = 24 * evidence.phase_days
        self._reach_hours = 24 * min(
            _DURATIONS_EACH_SIDE * self._event.duration_days, self._event.period_days / 2
        )
        self._near = np.abs(self._hours) < self._reach_hours
        days_from_epoch = evidence.transits.curve.time - self._event.epoch
        self._transit_numbers = np.rint(days_from_epoch / self._event.period_days)

    def figure(self, search: SearchSettings) -> Figure:
        figure = Figure(figsize=(11, 10), layout="constrained")
        panels = figure.subplot_mosaic(_LAYOUT, height_ratios=[0.85, 1.1, 1, 0.9])  # type: ignore[arg-type]
        self._draw_curve(panels["curve"])
        self._draw_fold(panels["fold"])
        self._draw_orbit(panels["orbit"])
        with suppress(LightCurveError):  # The light curve is too short for any period.
            self._draw_periodogram(panels["periodogram"], search)
        self._draw_odd_even(panels["odd_even"])
        self._draw_secondary(panels["secondary"])
        self._draw_centroid(panels["centroid"])
        self._draw_transits(panels["transits"])
        reasons = [reason for reason in str(self._row["reasons"]).split("; ") if reason]
        for name, axes in panels.items():
            _mark_failures(axes, [reason for reason in reasons if _panel_of(reason) == name])
        verdict = str(self._row["verdict"]).replace("_", " ")
        figure.suptitle(
            verdict,
            x=0.01,
            ha="left",
            weight="bold",
            color=_FAILURE_COLOUR if reasons else INK,
            parse_math=False,
        )
        return figure

    def _format_value(self, name: str, template: str) -> str:
        value = self._row.get(name)
        return _NOT_MEASURED if value is None else template.format(value)

    def _draw_curve(self, axes: Axes) -> None:
        samples = self._evidence.unfiltered
        true_time = samples.time + self._time_offset
        time = close_long_gaps(axes, true_time)
        ppm = -1e6 * samples.dip
        inside = np.abs(self._hours) < 12 * self._event.duration_days
        # The trend is the raw curve minus the detrended one. A NaN breaks its line at each gap.
        follows_gap = np.diff(time, prepend=time[0]) > 0.3
        trend = np.where(follows_gap, np.nan, ppm - self._ppm)
        axes.plot(time, ppm, ".", color=FAINT, markersize=1)
        axes.plot(time, trend, color=SECOND_ACCENT, linewidth=0.7, label="trend")
        axes.plot(time[inside], ppm[inside], ".", color=ACCENT, markersize=2, label="in transit")
        axes.legend(
            fontsize=8, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=3
        )
        low, high = np.quantile(ppm, [0.001, 0.999])
        low = min(low, np.quantile(ppm[inside], 0.02) if inside.any() else low)
        axes.set_ylim(low - 0.2 * (high - low) - 1, high + 0.2 * (high - low) + 1)
        unit = f"{self._time_name}, long gaps closed" if time[-1] < true_time[-1] else self._time_name
        style(axes, "light curve, without the star's other events", f"time ({unit})", "ppm")

    def _draw_fold(self, axes: Axes) -> None:
        self._draw_means(axes, self._hours, self._near, self._bin_hours())
        low, high = axes.get_ylim()
        axes.plot(
            self._hours[self._near],
            self._ppm[self._near],
            ".",
            color=FAINT,
            markersize=1,
            alpha=0.5,
            zorder=0,
        )
        # The limits come from the means, since a shallow transit would be lost on the single points' scale.
        axes.set_ylim(low - 0.15 * (high - low), high + 0.15 * (high - low))
        self._draw_model(axes)
        depth, snr = self._format_value("depth_ppm", "{:,.0f} ppm"), self._format_value("snr", "{:.1f}")
        style(axes, f"transit: {depth}, signal-to-noise {snr}", "hours from mid-transit", "ppm")

    def _draw_orbit(self, axes: Axes) -> None:
        event = self._event
        phase = (self._hours / 24 / event.period_days + 0.25) % 1 - 0.25
        width = float(np.clip(0.7 * event.duration_days / event.period_days, 1 / 1500, 1 / 60))
        self._draw_means(axes, phase, np.ones(phase.size, bool), width, errors=False)
        axes.axvline(0, color=ACCENT, alpha=0.2, linewidth=5, zorder=0)
        axes.set_xlim(-0.25, 0.75)
        style(axes, f"whole orbit: {self._format_value('period_days', '{:.5f} d')}", "phase", "ppm")

    def _draw_periodogram(self, axes: Axes, search: SearchSettings) -> None:
        filtered, period = self._evidence.filtered, self._event.period_days
        samples = filtered.samples
        radius, logg = (self._row.get(name) or np.nan for name in ("star_radius_solar", "star_logg"))
        density = Density.of(StellarParameters(radius_solar=radius, logg=logg), search)
        min_period_days = min(search.min_period_days, max(0.8 * period, 0.05))
        search = search.model_copy(update={"min_period_days": min_period_days})
        periods = period_grid(samples.span_days, samples.observed_days, density, search)
        if periods[0] < period < samples.span_days:
            periods = np.union1d(periods, [period])
        draw_periodogram(axes, periods, box_periodogram(filtered, periods, density).power, np.array([period]))

    def _draw_odd_even(self, axes: Axes) -> None:
        for parity, name, colour in ((1, "odd", ACCENT), (0, "even", SECOND_ACCENT)):
            points = self._near & (self._transit_numbers % 2 == parity)
            self._draw_means(axes, self._hours, points, self._bin_hours(2), colour=colour, label=name)
        self._draw_model(axes, FAINT)
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        in_sigma = "{:.1f}\N{GREEK SMALL LETTER SIGMA}"
        depth = self._format_value("test_odd_even_depth", in_sigma)
        timing = self._format_value("test_odd_even_timing", in_sigma)
        if depth == timing == _NOT_MEASURED:
            title = "odd, even: not measured"
        else:
            title = f"odd, even: depths {depth}, times {timing}"
        style(axes, title, "hours from mid-transit", "ppm")

    def _draw_secondary(self, axes: Axes) -> None:
        secondary = self._evidence.secondary
        if secondary is None:
            style(axes, "secondary: not measured")
            return
        event = self._event
        secondary_epoch = event.epoch + secondary.phase * event.period_days
        hours = 24 * fold(self._evidence.transits.curve.time, event.period_days, secondary_epoch)
        clear_of_transit = np.abs(self._hours) > 14 * event.duration_days
        near = (np.abs(hours) < self._reach_hours) & clear_of_transit
        self._draw_means(axes, hours, near, 6 * event.duration_days)
        edges = np.array(
            [-self._reach_hours, -10 * event.duration_days, 10 * event.duration_days, self._reach_hours]
        )
        axes.stairs([0, -1e6 * secondary.depth, 0], edges, baseline=None, color=ACCENT)
        depth = f"{1e6 * secondary.depth:,.0f} \N{PLUS-MINUS SIGN} {1e6 * secondary.error:,.0f} ppm"
        style(axes, f"secondary, phase {secondary.phase:.2f}: mean {depth}", "hours from its middle", "ppm")

    def _draw_centroid(self, axes: Axes) -> None:
        if (shift := self._evidence.centroid) is None:
            style(axes, "centroid: not measured")
            axes.set(xticks=[], yticks=[])
            return
        near = self._near & np.isfinite(shift.motion)
        draw_means(axes, self._hours[near], 1e3 * shift.motion[near], 6 * self._event.duration_days)
        half_duration_hours = 12 * self._event.duration_days
        axes.axvspan(-half_duration_hours, half_duration_hours, color=FAINT, alpha=0.2, linewidth=0)
        offset = f"{shift.offset_pixels:.2f} \N{PLUS-MINUS SIGN} {shift.error_pixels:.2f} px"
        style(axes, f"centroid: source at {offset}", "hours from mid-transit", "motion (millipixels)")

    def _draw_transits(self, axes: Axes) -> None:
        """Draws a selection of the individual transits side by side."""
        transits, event = self._evidence.transits, self._event
        step_hours = 2.2 * self._reach_hours
        available = (
            np.flatnonzero(transits.covered) if transits.covered.any() else np.arange(transits.middle.size)
        )
        shown = _choose_transits(available, transits.snrs)
        for position, middle in enumerate(transits.middle[shown]):
            number = round((middle - event.epoch) / event.period_days)
            points = self._near & (self._transit_numbers == number)
            hours = self._hours[points] + position * step_hours
            axes.plot(hours, self._ppm[points], ".", color=FAINT, markersize=2)
            draw_means(axes, hours, self._ppm[points], 6 * event.duration_days, errors=False)
            self._draw_model(axes, shift_hours=position * step_hours)
        labels = [f"{transits.middle[i] + self._time_offset:.2f}\nS/N {transits.snrs[i]:.1f}" for i in shown]
        axes.set_xticks(step_hours * np.arange(shown.size), labels)
        width_hours = 2 * self._reach_hours
        title = f"individual transits: {shown.size} of {available.size}, each in {width_hours:.1f} hours"
        style(axes, title if shown.size else "no transit has data", f"mid-transit ({self._time_name})", "ppm")

    def _bin_hours(self, groups: int = 1) -> float:
        """Returns a bin width at which each bin shows the depth at about three sigma.

        `groups` is the number of series among which the points are divided, such as 2 for odd and even.
        """
        bins = np.clip((max(self._evidence.measured.snr, 0) / 3) ** 2 / groups, 4, 16)
        return float(24 * self._event.duration_days / bins)

    def _draw_means(self, axes: Axes, x: Floats, shown: Bools, width: float, **options: Any) -> None:
        weights = self._evidence.transits.curve.weight
        draw_means(axes, x[shown], self._ppm[shown], width, weights=weights[shown], **options)

    def _draw_model(self, axes: Axes, colour: str = ACCENT, shift_hours: float = 0.0) -> None:
        if (fit := self._evidence.fit) is None or not self._near.any():
            return
        hours = np.linspace(-self._reach_hours, self._reach_hours, 300)
        exposure = np.full(hours.size, np.median(self._evidence.filtered.samples.exposure_days[self._near]))
        shape = replace(fit.shape, ephemeris=replace(fit.shape.ephemeris, epoch=0.0))
        axes.plot(
            hours + shift_hours,
            -(fit.parameters.depth_ppm or 0.0) * shape.profile(hours / 24, exposure),
            color=colour,
            linewidth=1.1,
        )


def _choose_transits(available: Ints, snrs: Floats) -> Ints:
    """Returns the indices of the transits to show, spread evenly over the available ones.

    The strongest is always among them, since it may carry the whole signal.
    """
    if available.size <= _MAX_TRANSITS_SHOWN:
        return available
    # They are taken in pairs, so that odd and even ones both appear.
    pair_starts = np.linspace(0, available.size - 2, _MAX_TRANSITS_SHOWN // 2).round().astype(int)
    shown = available[np.union1d(pair_starts, pair_starts + 1)]
    strongest = available[np.argmax(snrs[available])]
    shown[np.argmin(np.abs(shown - strongest))] = strongest
    return shown


def _panel_of(reason: str) -> str:
    """Returns the panel on which to mark a failed test: its own if it has one, else the light curve."""
    # A user's own test is not in CHECKS.
    check = CHECKS.get(reason.partition(" ")[0])
    return check.panel if check and check.panel else "curve"


def _mark_failures(axes: Axes, reasons: Sequence[str]) -> None:
    if not reasons:
        return
    axes.set_facecolor("#fff4f2")
    box = {"facecolor": "white", "edgecolor": _FAILURE_COLOUR, "alpha": 0.9, "pad": 3}
    text = "\n".join(f"failed: {reason}"[:110] for reason in reasons)
    axes.text(
        0.02,
        0.97,
        text,
        transform=axes.transAxes,
        color=_FAILURE_COLOUR,
        fontsize=8,
        va="top",
        bbox=box,
        parse_math=False,
        in_layout=False,
    )
