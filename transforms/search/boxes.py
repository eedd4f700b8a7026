"""Turns a peak's period into an ephemeris, by fitting boxes at that period and at its harmonics."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import best_of_boxes
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.dips import Dips
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.grid import Density

_HARMONIC_FACTORS = (1 / 2, 1 / 3, 1 / 5, 1 / 7, 2, 3, 2 / 3, 3 / 2)
_SCAN_WIDTHS_IN_BINS = np.array([4, 5, 7, 9, 12, 16, 21, 28, 37, 49])
# The trial changes of period, as the number of durations by which the transits drift over the whole span.
# The smallest come first, because the first of several periods that tie is chosen.
_DRIFTS = np.array(sorted(np.linspace(-1, 1, 13), key=abs))


@dataclass(frozen=True)
class Box:
    """A periodic box-shaped dip, and its signal-to-noise."""

    ephemeris: Ephemeris
    snr: float


def rough_box(filters: Filters, period_days: float, density: Density) -> Box:
    """Finds the epoch and duration of the box that the periodogram saw at this period."""
    shortest, longest = density.durations_days(period_days)
    usual = density.usual_duration_days(period_days)
    short = _scan_phases(filters.dips(0.5 * usual), period_days, max(shortest, 0.4 * usual), 0.7 * usual)
    long = _scan_phases(filters.dips(1.1 * usual), period_days, 0.85 * usual, 1.2 * longest)
    return max(short, long, key=lambda box: box.snr)


def best_box(filters: Filters, rough: Box, aliases_days: Floats) -> Box:
    """Refines a rough box and its three best aliases by a step or two of the grid, and returns the best.

    The first of `aliases_days` is taken to be the rough box's own period.
    """
    duration = rough.ephemeris.duration_days
    dips = filters.dips(duration)
    aliases = [_scan_phases(dips, period, duration, duration) for period in aliases_days[1:].tolist()]
    aliases.sort(key=lambda box: -box.snr)
    best = max((refine(dips, box.ephemeris) for box in (rough, *aliases[:3])), key=lambda box: box.snr)
    # The refined duration may call for another filter.
    refiltered = filters.dips(best.ephemeris.duration_days)
    return best if refiltered is dips else refine(refiltered, best.ephemeris)


def best_harmonic(filters: Filters, box: Box, shortest_days: float, longest_days: float) -> Box:
    """Returns a clearly better box at a multiple or fraction of the period, or else `box` itself."""
    dips = filters.dips(box.ephemeris.duration_days)
    untried_factors = list(_HARMONIC_FACTORS)
    while untried_factors:
        period = untried_factors.pop(0) * box.ephemeris.period_days
        duration = box.ephemeris.duration_days
        if shortest_days <= period <= longest_days and duration < 0.3 * period:
            rough = _scan_phases(dips, period, duration, duration)
            if rough.snr > 0.9 * box.snr:
                harmonic = refine(dips, rough.ephemeris)
                if harmonic.snr > 1.03 * box.snr:
                    box, untried_factors = harmonic, list(_HARMONIC_FACTORS)
    return box


def _scan_phases(dips: Dips, period_days: float, shortest_days: float, longest_days: float) -> Box:
    """Finds the best phase, and the best duration in this range, at exactly this period."""
    bins = max(round(4 * period_days / shortest_days), 8)
    bin_days = period_days / bins
    origin = float(dips.time[dips.time.size // 2])
    widest_spec = min(longest_days / bin_days, bins / 3)
    widths = _SCAN_WIDTHS_IN_BINS[: max(np.count_nonzero(widest_spec >= _SCAN_WIDTHS_IN_BINS), 1)]
    noise = dips.noise(widths * bin_days)
    snr, _, width_index, first_bin = best_of_boxes(
        dips.time, dips.dip, dips.weight, np.array([period_days]), origin, bin_days, bins, widths, noise
    )
    width = int(widths[width_index])
    epoch = origin + (first_bin + width / 2) * bin_days
    return Box(Ephemeris(period_days, epoch, width * bin_days), snr)


def refine(dips: Dips, event: Ephemeris) -> Box:
    """Makes small adjustments to a box's period, epoch and duration.

    Durations are compared by their fit alone. If each were judged against its own red noise, too long a box
    could win.
    """
    period, duration = event.period_days, event.duration_days
    half_window = min(2.5 * duration, 0.499 * period)
    near = dips.select(np.abs(fold(dips.time, period, event.epoch)) < half_window)
    origin = event.epoch - half_window
    bins = max(round(24 * half_window / duration), 12)
    bin_days = 2 * half_window / bins
    widths = np.array([5, 6, 8, 10, 12, 14, 17, 20])
    widths = widths[: max(np.count_nonzero(widths * bin_days < 0.3 * period), 1)]
    periods = period * (1 + _DRIFTS * duration / max(dips.span_days, period))
    snr, period_index, width_index, first_bin = best_of_boxes(
        near.time, near.dip, near.weight, periods, origin, bin_days, bins, widths, np.ones(widths.size)
    )
    if not snr > 0:
        return Box(event, 0.0)
    width = int(widths[width_index])
    epoch = origin + (first_bin + width / 2) * bin_days
    return Box(Ephemeris(float(periods[period_index]), epoch, width * bin_days), snr)
