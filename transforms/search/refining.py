"""From a peak's period to an ephemeris: first the best box, then a limb-darkened fit."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.grid import Density
from exobeam.transforms.transit_shape import transit_flux

_TEMPLATE_POINTS = 301


@dataclass(frozen=True)
class Box:
    ephemeris: Ephemeris
    snr: float
    white_snr: float  # Ignoring red noise: how well the box fits, whatever its length.
    bump_snr: float  # The most significant brightening of the same length, at the same period.


def _scan(
    phase: Floats, dips: Dips, low: float, high: float, step: float, widths: Floats, wrap: bool
) -> Floats:
    """White-noise signal-to-noise of boxes `widths` steps wide. Shape (widths, starts)."""
    bins = max(round((high - low) / step), 1)
    which = np.clip(((phase - low) * (bins / (high - low))).astype(np.int64), 0, bins - 1)
    totals = []
    for values in (dips.weight * dips.dip, dips.weight):
        binned = np.bincount(which, values, bins)
        beyond = np.resize(binned, int(widths.max())) if wrap else np.zeros(int(widths.max()))
        running = np.cumsum(np.r_[0.0, binned, beyond])
        totals.append(
            np.array([running[width : width + bins] - running[:bins] for width in widths.astype(int)])
        )
    # Boxes that hold the same points tie. Rounded, the first of them wins on every machine.
    return np.round(totals[0] / np.sqrt(np.maximum(totals[1], 1e-3 * dips.weight[0])), 6)


def best_box(
    dips: Dips, period_days: float, density: Density, noise: "NoiseCurve", at_least_days: float = 0.0
) -> Box:
    """The best box at this period or within a step or two of the grid from it.

    Durations up to `at_least_days` are tried even if no planet's could be so long.
    """
    shortest, longest = density.durations_days(period_days)
    longest = max(longest, min(at_least_days, period_days / 5))
    middle = float(dips.time[dips.time.size // 2])
    step = period_days / round(period_days / (shortest / 3))
    widths = np.unique(np.geomspace(3, max(1.2 * longest / step, 3), 8).round())
    phase = fold(dips.time, period_days, middle)
    snr = (
        _scan(phase, dips, -period_days / 2, period_days / 2, step, widths, wrap=True)
        / noise(widths * step)[:, None]
    )
    row, start = np.unravel_index(np.argmax(snr), snr.shape)
    duration = float(widths[row] * step)
    epoch = middle - period_days / 2 + start * step + duration / 2
    # Detrending leaves shoulders beside a real transit, so brightenings count only away from it.
    distance = (
        np.abs((np.arange(snr.shape[1]) - start + snr.shape[1] / 2) % snr.shape[1] - snr.shape[1] / 2) * step
    )
    bump = float(-snr[row, distance > min(3 * duration, period_days / 4)].min(initial=0.0))

    reach = min(2.5 * duration, period_days / 2)
    near = dips.select(np.abs(fold(dips.time, period_days, epoch)) < reach)
    # The shape is now settled by fit alone. Judged against red noise, too long a box can win.
    step = 2 * reach / max(round(24 * reach / duration), 1)
    widths = np.array([4, 5, 6, 8, 10, 12, 14, 17, 20])
    widths = widths[(widths * step >= dips.cadence_days) | (widths >= 12)]
    best, found = -np.inf, Ephemeris(period_days, epoch, duration)
    for drift in np.linspace(-1, 1, 13) * duration if near.time.size else ():
        period = period_days * (1 + drift / dips.span_days)
        snr = _scan(fold(near.time, period, epoch), near, -reach, reach, step, widths, wrap=False)
        row, start = np.unravel_index(np.argmax(snr), snr.shape)
        if snr[row, start] > best:
            centre = epoch - reach + (start + widths[row] / 2) * step
            best = snr[row, start]
            found = Ephemeris(float(period), float(centre), float(widths[row] * step))
    return Box(found, float(best / noise(np.array([found.duration_days]))[0]), float(best), bump)


class NoiseCurve:
    """A light curve's red-noise factor against a box's length."""

    def __init__(self, dips: Dips) -> None:
        self._durations = np.geomspace(0.02, 1.28, 7)
        self._factors = [dips.red_noise(duration) for duration in self._durations]

    def __call__(self, duration_days: Floats) -> Floats:
        return np.interp(np.log(duration_days), np.log(self._durations), self._factors)


@dataclass(frozen=True)
class TransitFit:
    ephemeris: Ephemeris  # Its duration runs from first to last contact.
    depth: float
    impact: float
    snr: float


def fit_transit(dips: Dips, box: Ephemeris, noise: NoiseCurve) -> TransitFit:
    """Least squares over period, epoch, duration, impact and depth, starting from the box."""
    from scipy.optimize import least_squares

    phase = fold(dips.time, box.period_days, box.epoch)
    near = np.abs(phase) < min(2 * box.duration_days + dips.cadence_days, box.period_days / 2)
    points, phase = dips.select(near), phase[near]
    inside = np.abs(phase) < box.duration_days / 2
    depth = (
        max(float(np.average(points.dip[inside], weights=points.weight[inside])), 1e-7)
        if inside.any()
        else 1e-7
    )
    ratio = float(np.clip(np.sqrt(depth), 0.005, 0.5))
    root_weight = np.sqrt(points.weight)
    # In durations, and about the middle of the data, the parameters are of like size and independent.
    lever = (points.time - phase - box.epoch) / dips.span_days

    def shape(x: Floats) -> Floats:
        shift, drift, stretch, impact = x
        duration = stretch * box.duration_days
        chord = np.sqrt((1 + ratio) ** 2 - impact**2) / np.sin(min(np.pi * duration / box.period_days, 1.2))
        geometry = box.period_days, ratio, float(np.hypot(chord, impact)), impact
        grid = np.linspace(0, duration / 2 + dips.cadence_days, _TEMPLATE_POINTS)
        template = (1 - transit_flux(grid, *geometry, dips.cadence_days)) / (
            1 - transit_flux(np.zeros(1), *geometry)
        )
        return np.interp(
            np.abs(phase - (shift + drift * lever) * box.duration_days), grid, template, right=0.0
        )

    def best_depth(model: Floats) -> float:
        return float(points.weight * model @ points.dip / max(float(points.weight * model @ model), 1e-30))

    def residuals(x: Floats) -> Floats:
        model = shape(x)
        return root_weight * (points.dip - best_depth(model) * model)

    bounds = [-0.5, -1.0, 0.5, 0.0], [0.5, 1.0, 2.5, 0.95]
    x = least_squares(
        residuals, [0.01, 0.01, 1.15, 0.5], bounds=bounds, diff_step=1e-3, max_nfev=25, ftol=1e-7
    ).x
    model = shape(x)
    duration = min(x[2] * box.duration_days, 0.38 * box.period_days)
    period = box.period_days * (1 + x[1] * box.duration_days / dips.span_days)
    epoch = box.epoch + x[0] * box.duration_days
    first = epoch - period * np.floor((epoch - dips.time[0]) / period)
    snr = best_depth(model) * np.sqrt(points.weight * model @ model) / noise(np.array([duration]))[0]
    return TransitFit(
        Ephemeris(float(period), float(first), float(duration)), best_depth(model), float(x[3]), float(snr)
    )
