"""A box-shaped dip, and small adjustments to its ephemeris."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import best_of_boxes

# The trial changes of period, as the number of durations by which the transits drift over the whole span.
# The smallest come first, because the first of several periods that tie is chosen.
_DRIFTS = np.array(sorted(np.linspace(-1, 1, 13), key=abs))


@dataclass(frozen=True)
class Box:
    """A periodic box-shaped dip, and its signal-to-noise."""

    ephemeris: Ephemeris
    snr: float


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
