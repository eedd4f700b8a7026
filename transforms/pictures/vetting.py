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
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.pictures.style import (
    ACCENT,
    FAINT,
    INK,
    SECOND,
    closed_gaps,
    draw_means,
    draw_periodogram,
    style,
)
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.evidence import Evidence

_LAYOUT = [
    ["curve"] * 3,
    ["fold", "orbit", "periodogram"],
    ["odd_even", "secondary", "centroid"],
    ["transits"] * 3,
]
_MOST_TRANSITS_SHOWN = 10
_DURATIONS_EACH_SIDE = 2.0
_FAILED = "#b3001b"


class VettingSheet:
    """Draws one event's evidence.

    Args:
        row: its values under the names of candidates.csv. The titles quote these, so that the two agree.
        time_system: the name of the times on the axes, and what to add to the evidence's to get them.
    """

    def __init__(self, evidence: Evidence, row: Mapping[str, Any], time_system: tuple[str, float]) -> None:
        self._evidence, self._row, self._event = evidence, row, evidence.ephemeris
        self._time_name, self._time_offset = time_system
        self._ppm, self._hours = -1e6 * evidence.transits.curve.dip, 24 * evidence.phase_days
        self._reach_hours = 24 * min(
            _DURATIONS_EACH_SIDE * self._event.duration_days, self._event.period_days / 2
        )
        self._near = np.abs(self._hours) < self._reach_hours
        self._numbers = np.rint((evidence.transits.curve.time - self._event.epoch) / self._event.period_days)

    def figure(self, search: SearchSettings) -> Figure:
        figure = Figure(figsize=(11, 10), layout="constrained")
        axes = figure.subplot_mosaic(_LAYOUT, height_ratios=[0.85, 1.1, 1, 0.9])  # type: ignore[arg-type]
        self._draw_curve(axes["curve"])
        self._draw_fold(axes["fold"])
        self._draw_orbit(axes["orbit"])
        with suppress(LightCurveError):  # The light curve is too short for any period.
            self._draw_periodogram(axes["periodogram"], search)
        self._draw_odd_even(axes["odd_even"])
        self._draw_secondary(axes["secondary"])
        self._draw_centroid(axes["centroid"])
        self._draw_transits(axes["transits"])
        reasons = [x for x in str(self._row["reasons"]).split("; ") if x]
        for panel, one in axes.items():
            _mark_failures(one, [x for x in reasons if _panel_of(x) == panel])
        verdict = str(self._row["verdict"]).replace("_", " ")
        figure.suptitle(
            verdict, x=0.01, ha="left", weight="bold", color=_FAILED if reasons else INK, parse_math=False
        )
        return figure

    def _quoted(self, name: str, template: str) -> str:
        value = self._row.get(name)
        return "not measured" if value is None else template.format(value)

    def _draw_curve(self, axes: Axes) -> None:
        samples, evidence = self._evidence.unfiltered, self._evidence
        closed, ppm = closed_gaps(samples.time), -1e6 * samples.dip
        time, inside = (
            samples.time + self._time_offset - closed,
            np.abs(self._hours) < 12 * self._event.duration_days,
        )
        trend = np.where(
            np.diff(time, prepend=time[0]) > 0.3, np.nan, ppm + 1e6 * evidence.transits.curve.dip
        )
        axes.plot(time, ppm, ".", color=FAINT, markersize=1)
        axes.plot(time, trend, color=SECOND, linewidth=0.7, label="trend")
        axes.plot(time[inside], ppm[inside], ".", color=ACCENT, markersize=2, label="in transit")
        axes.legend(
            fontsize=8, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, markerscale=3
        )
        low, high = np.quantile(ppm, [0.001, 0.999])
        low = min(low, np.quantile(ppm[inside], 0.02) if inside.any() else low)
        axes.set_ylim(low - 0.2 * (high - low) - 1, high + 0.2 * (high - low) + 1)
        axes.ticklabel_format(useOffset=False, style="plain")
        unit = f"{self._time_name}, long gaps closed" if closed[-1] else self._time_name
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
        # Single points would set a scale on which a shallow transit is lost.
        axes.set_ylim(low - 0.15 * (high - low), high + 0.15 * (high - low))
        self._draw_model(axes)
        depth, snr = self._quoted("depth_ppm", "{:,.0f} ppm"), self._quoted("snr", "{:.1f}")
        style(axes, f"transit: {depth}, signal-to-noise {snr}", "hours from mid-transit", "ppm")

    def _draw_orbit(self, axes: Axes) -> None:
        event = self._event
        phase = (self._hours / 24 / event.period_days + 0.25) % 1 - 0.25
        width = float(np.clip(0.7 * event.duration_days / event.period_days, 1 / 1500, 1 / 60))
        self._draw_means(axes, phase, np.ones(phase.size, bool), width, errors=False)
        axes.axvline(0, color=ACCENT, alpha=0.2, linewidth=5, zorder=0)
        axes.set_xlim(-0.25, 0.75)
        style(axes, f"whole orbit: {self._quoted('period_days', '{:.5f} d')}", "phase", "ppm")

    def _draw_periodogram(self, axes: Axes, search: SearchSettings) -> None:
        filters, period = self._evidence.filters, self._event.period_days
        density, samples = Density.of(self._evidence.stellar, search), filters.samples
        search = search.model_copy(
            update={"min_period_days": min(search.min_period_days, max(0.8 * period, 0.05))}
        )
        periods = period_grid(samples.span_days, samples.observed_days, density, search)
        periods = np.union1d(periods, [period]) if periods[0] < period < samples.span_days else periods
        draw_periodogram(axes, periods, box_periodogram(filters, periods, density).power, np.array([period]))

    def _draw_odd_even(self, axes: Axes) -> None:
        for parity, name, colour in ((1, "odd", ACCENT), (0, "even", SECOND)):
            own = self._near & (self._numbers % 2 == parity)
            self._draw_means(axes, self._hours, own, self._bin_hours(2), colour=colour, label=name)
        self._draw_model(axes, FAINT)
        axes.legend(fontsize=8, frameon=False, loc="lower right")
        depth, timing = (
            self._quoted(f"test_odd_even_{x}", "{:.1f}\N{GREEK SMALL LETTER SIGMA}")
            for x in ("depth", "timing")
        )
        title = (
            f"odd, even: depths {depth}, times {timing}"
            if depth != timing or depth[0] != "n"
            else "odd, even: not measured"
        )
        style(axes, title, "hours from mid-transit", "ppm")

    def _draw_secondary(self, axes: Axes) -> None:
        if (found := self._evidence.secondary) is None:
            style(axes, "secondary: not measured")
            return
        event = self._event
        hours = 24 * fold(
            self._evidence.transits.curve.time,
            event.period_days,
            event.epoch + found.phase * event.period_days,
        )
        near = (np.abs(hours) < self._reach_hours) & (np.abs(self._hours) > 14 * event.duration_days)
        self._draw_means(axes, hours, near, 6 * event.duration_days)
        edges = np.array(
            [-self._reach_hours, -10 * event.duration_days, 10 * event.duration_days, self._reach_hours]
        )
        axes.stairs([0, -1e6 * found.depth, 0], edges, baseline=None, color=ACCENT)
        depth = f"{1e6 * found.depth:,.0f} \N{PLUS-MINUS SIGN} {1e6 * found.error:,.0f} ppm"
        style(axes, f"secondary, phase {found.phase:.2f}: mean {depth}", "hours from its middle", "ppm")

    def _draw_centroid(self, axes: Axes) -> None:
        if (shift := self._evidence.centroid) is None:
            style(axes, "centroid: not measured")
            axes.set(xticks=[], yticks=[])
            return
        near = self._near & np.isfinite(shift.motion)
        draw_means(axes, self._hours[near], 1e3 * shift.motion[near], 6 * self._event.duration_days)
        axes.axvspan(
            *(12 * self._event.duration_days * np.array([-1, 1])), color=FAINT, alpha=0.2, linewidth=0
        )
        offset = f"{shift.offset_pixels:.2f} \N{PLUS-MINUS SIGN} {shift.error_pixels:.2f} px"
        style(axes, f"centroid: source at {offset}", "hours from mid-transit", "motion (millipixels)")

    def _draw_transits(self, axes: Axes) -> None:
        """A spread of transits side by side.

        The strongest is among them, since it may carry the signal alone.
        """
        own, event, step = self._evidence.transits, self._event, 2.2 * self._reach_hours
        shown = np.flatnonzero(own.covered) if own.covered.any() else np.arange(own.middle.size)
        # They are taken in pairs, so that odd and even ones both appear.
        firsts = np.linspace(0, max(shown.size - 2, 0), _MOST_TRANSITS_SHOWN // 2).round().astype(int)
        spread = shown[np.union1d(firsts, firsts + 1)] if shown.size > _MOST_TRANSITS_SHOWN else shown.copy()
        if spread.size:
            strongest = shown[np.argmax(own.snrs[shown])]
            spread[np.argmin(np.abs(spread - strongest))] = strongest
        for place, middle in enumerate(own.middle[spread]):
            points = self._near & (self._numbers == round((middle - event.epoch) / event.period_days))
            hours = self._hours[points] + place * step
            axes.plot(hours, self._ppm[points], ".", color=FAINT, markersize=2)
            draw_means(axes, hours, self._ppm[points], 6 * event.duration_days, errors=False)
            self._draw_model(axes, shift_hours=place * step)
        labels = [f"{own.middle[at] + self._time_offset:.2f}\nS/N {own.snrs[at]:.1f}" for at in spread]
        axes.set_xticks(step * np.arange(spread.size), labels)
        title = f"single transits: {spread.size} of {shown.size}, each in {2 * self._reach_hours:.1f} hours"
        style(
            axes, title if spread.size else "no transit has data", f"mid-transit ({self._time_name})", "ppm"
        )

    def _bin_hours(self, groups: int = 1) -> float:
        """Finer bins for a stronger signal, so that each shows the depth at about three sigma."""
        bins = np.clip((max(self._evidence.candidate.snr, 0) / 3) ** 2 / groups, 4, 16)
        return float(24 * self._event.duration_days / bins)

    def _draw_means(self, axes: Axes, x: Floats, shown: Bools, width: float, **options: Any) -> None:
        weights = self._evidence.transits.curve.weight
        draw_means(axes, x[shown], self._ppm[shown], width, weights=weights[shown], **options)

    def _draw_model(self, axes: Axes, colour: str = ACCENT, shift_hours: float = 0.0) -> None:
        if (fit := self._evidence.fit) is None or not self._near.any():
            return
        hours = np.linspace(-self._reach_hours, self._reach_hours, 300)
        exposure = np.full(hours.size, np.median(self._evidence.filters.samples.exposure_days[self._near]))
        shape = replace(fit.shape, ephemeris=replace(fit.shape.ephemeris, epoch=0.0))
        axes.plot(
            hours + shift_hours,
            -(fit.parameters.depth_ppm or 0.0) * shape.profile(hours / 24, exposure),
            color=colour,
            linewidth=1.1,
        )


def _panel_of(reason: str) -> str:
    """A test that no panel shows, such as a user's own, is marked on the light curve."""
    check = CHECKS.get(reason.partition(" ")[0])
    return check.panel if check and check.panel else "curve"


def _mark_failures(axes: Axes, reasons: Sequence[str]) -> None:
    if not reasons:
        return
    axes.set_facecolor("#fff4f2")
    box = {"facecolor": "white", "edgecolor": _FAILED, "alpha": 0.9, "pad": 3}
    words = "\n".join(f"failed: {x}"[:110] for x in reasons)
    axes.text(
        0.02,
        0.97,
        words,
        transform=axes.transAxes,
        color=_FAILED,
        fontsize=8,
        va="top",
        bbox=box,
        parse_math=False,
        in_layout=False,
    )
