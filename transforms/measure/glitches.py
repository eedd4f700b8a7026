"""Tests whether one dip has the shape of a transit, or that of an instrumental jump or ramp."""

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import Samples
from exobeam.transforms.measure.transits import Transits
from exobeam.transforms.numerics.jit import Bools, Floats

_FEWEST_POINTS = 10
MOST_JUDGED_ONE_BY_ONE = 6
# A glitch must fit a dip better than a transit does by this much in chi-squared.
_CLEARLY_BETTER = 6.0
# The trial transits are trapezoids. All of these values are in units of the dip's duration.
_TRANSIT_SHIFTS = np.array([-0.12, 0, 0.12])
_TRANSIT_LENGTHS = np.array([0.65, 0.8, 1.0, 1.25])
_INGRESS_LENGTHS = np.array([0, 0.25, 0.6])
# The trial glitches are jumps that decay forwards or backwards in time.
_JUMP_TIMES = np.linspace(-0.7, 0.7, 15)
_DECAY_TIMES = np.array([0.5, 1.5, 1e3])


def is_glitch(filtered: FilteredCurve, event: Ephemeris, transits: Transits) -> Bools:
    """Marks each transit that a glitch fits clearly better. Only the few strongest are tested."""
    glitches = np.zeros(transits.middle.size, bool)
    snrs = transits.snrs
    for index in np.argsort(-snrs)[:MOST_JUDGED_ONE_BY_ONE]:
        if snrs[index] > 3:
            advantage = shape_advantage(filtered, float(transits.middle[index]), event.duration_days)
            glitches[index] = advantage * snrs[index] ** 2 < -_CLEARLY_BETTER
    return glitches


def shape_advantage(filtered: FilteredCurve, middle: float, duration_days: float) -> float:
    """Returns the `_transit_advantage` of one dip, with the trend scale of the sector that it lies in."""
    samples = filtered.samples
    sector_start_times = samples.time[samples.sectors[:-1]]
    sector = max(int(np.searchsorted(sector_start_times, middle + duration_days / 2)) - 1, 0)
    scale_days = float(filtered.filter(duration_days).scales_days[sector])
    return _transit_advantage(samples, middle, duration_days, scale_days)


def _transit_advantage(samples: Samples, middle: float, duration_days: float, scale_days: float) -> float:
    """Measures how much better a transit fits the dip at `middle` than any glitch does.

    The result is 1 - (the best glitch's gain in chi-squared) / (the best transit's gain), so it is negative
    if a glitch fits better. It is 0 if there are too few points to tell. Each model is fitted together with a
    polynomial that is as flexible as a trend of `scale_days`.
    """
    half_window = max(2.5 * duration_days, 0.15)
    window = slice(*np.searchsorted(samples.time, [middle - half_window, middle + half_window]))
    offsets = (samples.time[window] - middle) / duration_days
    if offsets.size < _FEWEST_POINTS:
        return 0.0
    root_weight = np.sqrt(samples.weight[window])
    # No edge can be sharper than one exposure.
    sharpest_edge = max(float(samples.exposure_days[window.start]) / duration_days, 0.02)
    degree = int(np.clip(2 * half_window / scale_days * 2.1, 1, 6)) if samples.has_trend else 1
    polynomials = np.polynomial.legendre.legvander(offsets * duration_days / half_window, degree)
    trend_basis, _ = np.linalg.qr(polynomials * root_weight[:, None])

    def best_gain(shapes: Floats) -> float:
        models = shapes.reshape(-1, offsets.size) * root_weight
        models -= models @ trend_basis @ trend_basis.T
        projections = models @ (root_weight * samples.dip[window])
        norms = np.maximum(np.einsum("ij,ij->i", models, models), 1e-12 * root_weight @ root_weight)
        return float(np.max(np.maximum(projections, 0) ** 2 / norms))

    # The axes are ingress length, transit length, shift and point.
    inside_edge = _TRANSIT_LENGTHS[:, None, None] / 2 - np.abs(offsets - _TRANSIT_SHIFTS[:, None])
    ingress = np.maximum(_INGRESS_LENGTHS, sharpest_edge)[:, None, None, None]
    transits = np.clip(inside_edge / ingress + 0.5, 0, 1)

    # A cosmic ray lowers a pixel's sensitivity, which then recovers. Pointing drifts until it is reset, which
    # is the same shape reversed. The axes are decay time, direction, jump time and point.
    since_jump = np.array([1, -1])[:, None, None] * (offsets - _JUMP_TIMES[:, None])
    decay = np.exp(-np.maximum(since_jump, 0) / _DECAY_TIMES[:, None, None, None])
    glitches = np.clip(since_jump / sharpest_edge + 0.5, 0, 1) * decay
    return 1 - best_gain(glitches) / max(best_gain(transits), 1e-9)
