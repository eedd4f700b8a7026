"""A star's light curve, as read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.star_ids import StarId


@dataclass(frozen=True, slots=True)
class StellarParameters:
    """NaN where unknown."""

    teff_k: float = np.nan
    logg: float = np.nan
    radius_solar: float = np.nan
    metallicity: float = np.nan
    magnitude: float = np.nan


@dataclass(frozen=True)
class Piece:
    """One file: a quarter, campaign or sector, with a flux level of its own.

    As read, it has every row of the file: time may be NaN, and flux is NaN where it is missing or
    the quality mask rejects the cadence.
    """

    path: str
    product: str
    star: StarId | None
    segment: int | None
    time: Floats
    flux: Floats
    flux_column: str
    cadence: Ints | None = None
    centroids: Floats | None = None  # Shape (2, points), in pixels.
    release: int = 0
    stellar: StellarParameters = StellarParameters()

    def select(self, keep: Bools) -> "Piece":
        return replace(
            self,
            time=self.time[keep],
            flux=self.flux[keep],
            cadence=None if self.cadence is None else self.cadence[keep],
            centroids=None if self.centroids is None else self.centroids.compress(keep, axis=1),
        )

    def finite(self) -> "Piece":
        return self._finite

    @cached_property
    def _finite(self) -> "Piece":
        return self.select(np.isfinite(self.time + self.flux))


@dataclass(frozen=True)
class LightCurve:
    """A star's files, in time order and without overlap."""

    star: StarId
    pieces: tuple[Piece, ...]
    skipped: tuple[str, ...] = ()  # Why each file without usable points was left out.

    @property
    def stellar(self) -> StellarParameters:
        known = (piece.stellar for piece in self.pieces if piece.stellar.teff_k > 0)
        return next(known, self.pieces[0].stellar)
