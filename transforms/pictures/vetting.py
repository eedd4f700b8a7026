"""The vetting sheet: the panels on one event, with each failed test on the panel that shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from exobeam.configs.search import SearchSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.fitting.reported import CLEAR_VARIATION_SIGMA
from exobeam.transforms.fitting.timing import TransitTime
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.pictures.panels import (
    ACCENT,
    FAINT,
    INK,
    SECOND_ACCENT,
    Mark,
    Panel,
    binned_means,
    gap_shifts,
    highest_powers,
    true_time_ticks,
)
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import box_periodogram
from exobeam.transforms.vetting.checks import CHECKS
from exobeam.transforms.vetting.rows import shape_of_row

_MAX_TRANSITS_SHOWN = 6
_DURATIONS_EACH_SIDE = 2.0
_NOT_MEASURED = "not measured"
_HOURS = "hours from mid-transit"
_SIGMA = "{:.1f}\N{GREEK SMALL LETTER SIGMA}"


class VettingSheet:
    """Lays out one event's evidence.

    Args:
        row: the event's row of candidates.csv, by column. The titles quote it, so that the two agree.
        time_system: the name of the time system on the axes, and the days to add to the evidence's times
            to convert them to it.
    """

    def __init__(
        self,
        evidence: Evidence,
        row: Mapping[str, Any],
        times: Sequence[TransitTime],
        time_system: tuple[str, float],
    ) -> None:
        self._evidence, self._row, self._times, self._event = evidence, row, times, evidence.ephemeris
        self._time_name, self._time_offset = time_system
        self._ppm = -1e6 * evidence.transits.curve.dip
        self._hours = 24 * evidence.phase_days
        if times and (row.get("ttv_sigma") or 0) > CLEAR_VARIATION_SIGMA:
            # The fit was folded on the transits' own times, so its pictures are too.
            middles, delays = np.array([(x.time, 24 * x.delay_days) for x in times]).T
            self._hours -= np.interp(evidence.transits.curve.time, middles, delays)
        self._reach_hours = 24 * min(
            _DURATIONS_EACH_SIDE * self._event.duration_days, self._event.period_days / 2
        )
        self._near = np.abs(self._hours) < self._reach_hours
        days_from_epoch = evidence.transits.curve.time - self._event.epoch
        self._transit_numbers = np.rint(days_from_epoch / self._event.period_days)
        self._model = self._model_line()

    def panels(self, search: SearchSettings, images: Sequence[Panel] = ()) -> list[Panel]:
        """Returns the panels, row by row. Two `images` replace the periodogram, which shows no test."""
        panels = [
            *(
                [replace(self._curve(), width=2), *images]
                if images
                else [self._curve(), self._periodogram(search)]
            ),
            *(self._fold(), self._orbit(), self._odd_even(), self._secondary()),
            *(self._transits(), self._timing(), self._centroid()),
        ]
        by_name = {panel.name: panel for panel in panels}
        for reason in filter(None, str(self._row["reasons"]).split("; ")):
            check = CHECKS.get(reason.partition(" ")[0])  # A user's own test is not among them.
            by_name.get(check.panel if check else "", panels[0]).failures.append(reason.partition(" (")[0])
        return panels

    def _value(self, name: str, template: str) -> str:
        value = self._row.get(name)
        return _NOT_MEASURED if value is None else template.format(value)

    def _curve(self) -> Panel:
        samples = self._evidence.unfiltered
        true_time = samples.time + self._time_offset
        shifts = gap_shifts(true_time)
        time, ppm = true_time - shifts, -1e6 * samples.dip
        inside = np.abs(self._hours) < 12 * self._event.duration_days
        # The trend is the raw curve minus the detrended one.
        trend = np.where(np.diff(time, prepend=time[0]) > 0.3, np.nan, ppm - self._ppm)
        step = time.size // 3000 + 1
        marks = [
            Mark("dots", time, ppm, FAINT),
            Mark(
                "line",
                time[::step],
                np.add.reduceat(trend, np.arange(0, time.size, step)) / step,
                SECOND_ACCENT,
                label="trend",
            ),
            Mark("dots", time[inside], ppm[inside], ACCENT, label="in transit"),
            Mark("band", time[np.diff(shifts, prepend=0) > 0], np.zeros(1), FAINT),
        ]
        marks[1].y[-1] = np.nan  # Its bin is not full.
        low, high = np.quantile(ppm, [0.001, 0.999])
        low = min(low, np.quantile(ppm[inside], 0.02) if inside.any() else low)
        margin = 0.2 * (high - low) + 1
        ticks = true_time_ticks(time, shifts)
        unit = f"{self._time_name}, long gaps closed" if shifts[-1] else self._time_name
        title, limits = "light curve, without the star's other events", (low - margin, high + margin)
        return Panel("curve", title, f"time ({unit})", "ppm", marks, 3, ticks if shifts[-1] else None, limits)

    def _fold(self) -> Panel:
        # The means set the range, since a shallow transit would be lost on the single points' scale.
        points = Mark("dots", self._hours[self._near], self._ppm[self._near], "#c9d1d8", sets_range=False)
        marks = [points, self._means(self._hours, self._near, self._bin_hours()), self._model]
        depth, snr = self._value("depth_ppm", "{:,.0f} ppm"), self._value("snr", "{:.1f}")
        return Panel("fold", f"transit: {depth}, signal-to-noise {snr}", _HOURS, "ppm", marks)

    def _orbit(self) -> Panel:
        event = self._event
        phase = (self._hours / 24 / event.period_days + 0.25) % 1 - 0.25
        width = float(np.clip(0.7 * event.duration_days / event.period_days, 1 / 1500, 1 / 60))
        marks = [Mark("band", np.zeros(1), np.zeros(1), ACCENT)]
        # The tests of waves read the fold from before the flexible trend took those out.
        if self._evidence.with_waves:
            dips, weights = self._evidence.with_waves
            used = weights > 0
            waves = binned_means(phase[used], -1e6 * dips[used], 1 / 40, weights[used])[:2]
            marks.append(Mark("line", *waves, SECOND_ACCENT, label="before detrending"))
        marks.append(replace(self._means(phase, np.ones(phase.size, bool), width), errors=None))
        return Panel("orbit", f"whole orbit: {self._value('period_days', '{:.5f} d')}", "phase", "ppm", marks)

    def _periodogram(self, search: SearchSettings) -> Panel:
        filtered, period = self._evidence.filtered, self._event.period_days
        samples = filtered.samples
        radius, logg = (self._row.get(name) or np.nan for name in ("star_radius_solar", "star_logg"))
        density = Density.of(StellarParameters(radius_solar=radius, logg=logg), search)
        min_period_days = min(search.min_period_days, max(0.8 * period, 0.05))
        search = search.model_copy(update={"min_period_days": min_period_days})
        try:
            periods = period_grid(samples.span_days, samples.observed_days, density, search)
        except LightCurveError:  # The light curve is too short for any period.
            return Panel("periodogram", f"periodogram: {_NOT_MEASURED}")
        if periods[0] < period < samples.span_days:
            periods = np.union1d(periods, [period])
        periods, power = highest_powers(periods, box_periodogram(filtered, periods, density).power, 400)
        marks = [
            Mark("band", np.log10([period]), np.zeros(1), ACCENT),
            Mark("line", np.log10(periods), power),
        ]
        ticks = [
            (np.log10(x), f"{x:g}")
            for x in (0.1, 0.3, 1, 3, 10, 30, 100, 300)
            if periods[0] <= x <= periods[-1]
        ]
        return Panel("periodogram", "periodogram", "period (d)", "power", marks, ticks=ticks)

    def _odd_even(self) -> Panel:
        marks = [replace(self._model, colour=FAINT)]
        for parity, name, colour in ((1, "odd", ACCENT), (0, "even", SECOND_ACCENT)):
            points = self._near & (self._transit_numbers % 2 == parity)
            marks.append(
                replace(self._means(self._hours, points, self._bin_hours(2)), colour=colour, label=name)
            )
        depth, timing = (self._value(f"test_odd_even_{name}", _SIGMA) for name in ("depth", "timing"))
        title = _NOT_MEASURED if depth == timing == _NOT_MEASURED else f"depths {depth}, times {timing}"
        return Panel("odd_even", f"odd, even: {title}", _HOURS, "ppm", marks)

    def _secondary(self) -> Panel:
        secondary, event = self._evidence.secondary, self._event
        if secondary is None:
            return Panel("secondary", f"secondary: {_NOT_MEASURED}")
        secondary_epoch = event.epoch + secondary.phase * event.period_days
        hours = 24 * fold(self._evidence.transits.curve.time, event.period_days, secondary_epoch)
        near = (np.abs(hours) < self._reach_hours) & (np.abs(self._hours) > 14 * event.duration_days)
        edges = np.r_[
            -self._reach_hours, 10 * event.duration_days * np.array([-1, -1, 1, 1]), self._reach_hours
        ]
        box = Mark("line", edges, -1e6 * secondary.depth * np.array([0, 0, 1, 1, 0, 0]), ACCENT)
        depth = f"{1e6 * secondary.depth:,.0f} \N{PLUS-MINUS SIGN} {1e6 * secondary.error:,.0f} ppm"
        marks = [self._means(hours, near, 6 * event.duration_days), box]
        return Panel(
            "secondary", f"secondary at {secondary.phase:.2f}: {depth}", "hours from its middle", "ppm", marks
        )

    def _centroid(self) -> Panel:
        if (shift := self._evidence.centroid) is None:
            return Panel("centroid", f"centroid: {_NOT_MEASURED}")
        near, duration = self._near & np.isfinite(shift.motion), self._event.duration_days
        hours, motion, errors = binned_means(self._hours[near], 1e3 * shift.motion[near], 6 * duration)
        marks = [
            Mark("band", np.array([-12, 12]) * duration, np.zeros(1), FAINT),
            Mark("means", hours, motion, errors=errors),
        ]
        offset = f"{shift.offset_pixels:.2f} \N{PLUS-MINUS SIGN} {shift.error_pixels:.2f} px"
        return Panel("centroid", f"centroid: source at {offset}", _HOURS, "motion (millipixels)", marks)

    def _timing(self) -> Panel:
        if not self._times:
            return Panel("timing", "O\N{MINUS SIGN}C: no transit could be timed")
        orbits, delays, errors = np.array([(x.orbit, x.delay_days, x.error_days) for x in self._times]).T
        marks = [
            Mark("line", orbits[[0, -1]], np.zeros(2), FAINT),
            Mark("means", orbits, 1440 * delays, errors=1440 * errors),
        ]
        title = f"O\N{MINUS SIGN}C: variation {self._value('ttv_sigma', _SIGMA)}"
        return Panel("timing", title, "orbit", "minutes late", marks)

    def _transits(self) -> Panel:
        """Shows a selection of the individual transits side by side."""
        transits, event = self._evidence.transits, self._event
        available = np.flatnonzero(transits.covered | (not transits.covered.any()))
        shown, marks, ticks = _choose_transits(available, transits.snrs), [], []
        for position, index in enumerate(shown):
            shift, middle = position * 2.2 * self._reach_hours, transits.middle[index]
            points = self._near & (self._transit_numbers == round((middle - event.epoch) / event.period_days))
            marks += [
                Mark("dots", self._hours[points] + shift, self._ppm[points], FAINT),
                replace(self._means(self._hours + shift, points, 6 * event.duration_days), errors=None),
                replace(self._model, x=self._model.x + shift),
            ]
            ticks.append((shift, f"{middle + self._time_offset:.1f} ({transits.snrs[index]:.0f})"))
        title = f"transits: {shown.size} of {available.size}, each in {2 * self._reach_hours:.1f} hours"
        x_label = f"mid-transit in {self._time_name} (signal-to-noise)"
        return Panel("transits", title if marks else "no transit has data", x_label, "ppm", marks, 2, ticks)

    def _bin_hours(self, groups: int = 1) -> float:
        """Returns a bin width at which each bin shows the depth at about three sigma.

        `groups` is the number of series among which the points are divided, such as 2 for odd and even.
        """
        bins = np.clip((max(self._evidence.measured.snr, 0) / 3) ** 2 / groups, 4, 16)
        return float(24 * self._event.duration_days / bins)

    def _means(self, x: Floats, shown: Bools, width: float) -> Mark:
        weights = self._evidence.transits.curve.weight[shown]
        middles, means, errors = binned_means(x[shown], self._ppm[shown], width, weights)
        return Mark("means", middles, means, INK, errors)

    def _model_line(self) -> Mark:
        """Returns the transit that the row reports, which is empty if it has no fit."""
        if not (self._row.get("radius_ratio") and self._row.get("depth_ppm") and self._near.any()):
            return Mark("line", np.empty(0), np.empty(0))
        hours, shape = (
            np.linspace(-self._reach_hours, self._reach_hours, 120),
            shape_of_row(self._row, self._evidence.mission),
        )
        exposure = np.full(hours.size, np.median(self._evidence.filtered.samples.exposure_days[self._near]))
        return Mark(
            "line", hours, -self._row["depth_ppm"] / shape.depth * shape.dip(hours / 24, exposure), ACCENT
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
