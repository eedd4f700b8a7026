"""One event on its star's detrended light curve: what every view and scalar is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import Detrended
from exobeam.transforms.processing.diagnostics import Diagnostics


@dataclass(frozen=True)
class FoldedEvent:
    """What a view or a scalar is given.

    Attributes:
        curve: the star's `time`, `flux` (near 1), `trend` and `centroids`, in time order.
        ephemeris: the event's `period_days`, `epoch` and `duration_days`.
        others: the star's other events, whose transits are still in `curve`.
        stellar: the star's parameters, NaN where unknown.
        vetting: with `processing.recentre`, the scalars whose names start with `vet_`.
    """

    curve: Detrended
    ephemeris: Ephemeris
    others: Sequence[Ephemeris]
    stellar: StellarParameters
    vetting: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def phase_days(self) -> Floats:
        """For each point, the time from the nearest mid-transit."""
        return fold(self.curve.time, self.ephemeris.period_days, self.ephemeris.epoch)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Measurements of the event with the star's unrelated events removed."""
        return Diagnostics(self.curve, self.ephemeris, self.others)
