"""AstroNet's two views of a folded light curve."""

from exobeam.configs.views import GlobalView, LocalView
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.numerics.binning import Binned, bin_span
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median

# A dip shallower than this is rounding error, which must not be stretched to look like a transit.
FLAT = 1e-12


def bin_globally(
    phase: Floats, flux: Floats, period_days: float, view: GlobalView, *, scatter: bool = False
) -> Binned:
    """Bins a folded curve over the whole period."""
    width = period_days * (view.bin_width_factor or 1 / view.bins)
    return bin_span(phase, flux, period_days / 2, view.bins, width, scatter=scatter)


def bin_locally(
    phase: Floats, flux: Floats, event: Ephemeris, view: LocalView, *, scatter: bool = False
) -> Binned:
    """Bins a folded curve over `view.durations` on each side of the transit, and at most half a period."""
    width = view.bin_width_factor * event.duration_days
    reach = min(view.durations * event.duration_days, event.period_days / 2)
    return bin_span(phase, flux, reach, view.bins, width, scatter=scatter)


def normalise(view: Floats) -> tuple[Floats, float]:
    """Returns the view scaled to median 0 and minimum -1, and the divisor, which is 1 if it has no dip."""
    centred = view - median(view)
    depth = -float(centred.min())
    scale = depth if depth > FLAT else 1.0
    return centred / scale, scale
