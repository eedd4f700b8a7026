"""AstroNet's two views of a folded light curve."""

from dataclasses import dataclass

import numpy as np

from exobeam.configs.views import GlobalView, LocalView
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import median_bins
from exobeam.transforms.numerics.jit import Floats, Ints
from exobeam.transforms.numerics.medians import median

# A dip shallower than this is rounding error, which must not be stretched to look like a transit.
FLAT = 1e-12


@dataclass(frozen=True)
class Binned:
    values: Floats  # NaN in empty bins.
    counts: Ints
    scatter: Floats  # Empty unless asked for.

    def filled(self, fill: float) -> Floats:
        return np.where(self.counts > 0, self.values, fill)


def bin_span(
    phase: Floats, flux: Floats, reach: float, bins: int, width: float, *, scatter: bool = False
) -> Binned:
    """Medians in `bins` bins of `width` from -reach to reach."""
    spread = np.empty(bins if scatter else 0)
    medians, counts = median_bins(phase, flux, -reach, reach, bins, min(width, reach), spread)
    return Binned(medians, counts, spread)


def bin_globally(
    phase: Floats, flux: Floats, period_days: float, view: GlobalView, *, scatter: bool = False
) -> Binned:
    width = period_days * (view.bin_width_factor or 1 / view.bins)
    return bin_span(phase, flux, period_days / 2, view.bins, width, scatter=scatter)


def local_reach(event: Ephemeris, view: LocalView) -> float:
    return min(view.durations * event.duration_days, event.period_days / 2)


def bin_locally(
    phase: Floats, flux: Floats, event: Ephemeris, view: LocalView, *, scatter: bool = False
) -> Binned:
    width = view.bin_width_factor * event.duration_days
    return bin_span(phase, flux, local_reach(event, view), view.bins, width, scatter=scatter)


def normalise(view: Floats) -> tuple[Floats, float]:
    """A view with median 0 and minimum -1, and its divisor. A view without a dip is not divided."""
    centred = view - median(view)
    depth = -float(centred.min())
    scale = depth if depth > FLAT else 1.0
    return centred / scale, scale
