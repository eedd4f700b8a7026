"""Turns a peak's period into an ephemeris, by fitting boxes at that period and at its harmonics."""

from operator import itemgetter

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.boxes import Box, refine
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.box_fit import best_of_boxes
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.grid import Density

_HARMONIC_FACTORS = (1 / 2, 1 / 3, 1 / 5, 1 / 7, 2, 3, 2 / 3, 3 / 2)
_SCAN_WIDTHS_IN_BINS = np.array([4, 5, 7, 9, 12, 16, 21, 28, 37, 49])


def rough_box(filtered: FilteredCurve, period_days: float, density: Density) -> Box:
    """Finds the epoch and duration of the box that the periodogram saw at this period."""
    shortest, longest = density.durations_days(period_days)
    usual = density.usual_duration_days(period_days)
    short = _scan_phases(filtered.dips(0.5 * usual), period_days, max(shortest, 0.4 * usual), 0.7 * usual)
    long = _scan_phases(filtered.dips(1.1 * usual), period_days, 0.85 * usual, 1.2 * longest)
    return max(short, long, key=lambda box: box.snr)


def best_box(filtered: FilteredCurve, rough: Box, aliases_days: Floats) -> Box:
    """Refines a rough box and its three best aliases by a step or two of the grid, and returns the best.

    The first of `aliases_days` is taken to be the rough box's own period.
    """
    duration = rough.ephemeris.duration_days
    dips = filtered.dips(duration)
    aliases = [_scan_phases(dips, period, duration, duration) for period in aliases_days[1:].tolist()]
    aliases.sort(key=lambda box: -box.snr)
    best = max((refine(dips, box.ephemeris) for box in (rough, *aliases[:3])), key=lambda box: box.snr)
    # The refined duration may call for another filter.
    refiltered = filtered.dips(best.ephemeris.duration_days)
    return best if refiltered is dips else refine(refiltered, best.ephemeris)


def best_harmonic(filtered: FilteredCurve, box: Box, shortest_days: float, longest_days: float) -> Box:
    """Returns a clearly better box at a multiple or fraction of the period, or else `box` itself."""
    dips = filtered.dips(box.ephemeris.duration_days)
    untried_factors = list(_HARMONIC_FACTORS)
    while untried_factors:
        period = untried_factors.pop(0) * box.ephemeris.period_days
        duration = box.ephemeris.duration_days
        if shortest_days <= period <= longest_days and duration < 0.3 * period:
            # A harmonic shares transits with the box. At any other phase it would be another planet.
            epochs = box.ephemeris.epoch + box.ephemeris.period_days * np.arange(3)
            trials = [Ephemeris(period, epoch, duration) for epoch in epochs.tolist()]
            snr, rough = max(((dips.snr_and_depth(trial)[0], trial) for trial in trials), key=itemgetter(0))
            if snr > 0.9 * box.snr:
                harmonic = refine(dips, rough)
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
