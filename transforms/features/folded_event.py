"""One event on its star's detrended light curve: what every view and scalar is computed from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.features.diagnostics import Diagnostics
from exobeam.transforms.imaging.offset import PixelOffset
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats


@dataclass(frozen=True)
class FoldedEvent:
    """One event on its star's detrended light curve, as passed to a custom view or scalar function.

    Times and epochs are in days, on the same scale. In a pipeline they count from BJD 2454833.

    Attributes:
        curve: the star's detrended light curve, in time order and not folded. It has the arrays `time`,
            `flux` (near 1), `trend` and `centroids` (in pixels, or None). The trend is in each file's own
            unit of flux, so its level jumps from one quarter or sector to the next.
        ephemeris: the event's `period_days`, `epoch` (the time of a mid-transit) and `duration_days`.
        others: the ephemerides of the star's other events, whose transits are still in `curve`.
        stellar: the star's `teff_k`, `logg`, `radius_solar`, `metallicity` and `magnitude`, each NaN
            where it is unknown.
        vetting: the event's vetting scalars by name, each of which starts with `vet_`. It is empty unless
            `processing.recentre` is set.
        pixels: a function of an ephemeris and the others that makes its difference images. It is None unless
            `views.images` is enabled.

    Example:
        A custom scalar that gives the mean depth in ppm:

        >>> def mean_depth_ppm(event: FoldedEvent) -> float:
        ...     in_transit = abs(event.phase_days) < event.ephemeris.duration_days / 2
        ...     return 1e6 * (1 - event.curve.flux[in_transit].mean())
    """

    curve: Detrended
    ephemeris: Ephemeris
    others: Sequence[Ephemeris]
    stellar: StellarParameters
    vetting: Mapping[str, float] = field(default_factory=dict)
    pixels: Callable[[Ephemeris, Sequence[Ephemeris]], PixelOffset] | None = None

    @cached_property
    def phase_days(self) -> Floats:
        """The time of each point of `curve` from the nearest mid-transit, in days; negative before it."""
        return fold(self.curve.time, self.ephemeris.period_days, self.ephemeris.epoch)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Measurements of the event with the star's unrelated events removed."""
        return Diagnostics(self.curve, self.ephemeris, self.others)
