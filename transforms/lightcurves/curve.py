"""A star's light curve, as read."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.flux_units import refuse_flux_around_zero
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

    def over(self, other: "StellarParameters") -> "StellarParameters":
        """These values, and the other's where these are unknown."""
        return replace(other, **{name: x for name, x in asdict(self).items() if np.isfinite(x)})


@dataclass(frozen=True, order=True)
class UnusedFile:
    """A file that a run did not use, or used only in part. `is_faulty` says that the fault is its own."""

    path: str
    reason: str
    is_faulty: bool = False

    def __str__(self) -> str:
        return self.path + (self.reason[2:] if self.reason.startswith("it ") else f": {self.reason}")


def check_columns(curve: Any, floats: tuple[str, ...], others: tuple[str, ...] = ()) -> None:
    """Make a frozen curve's arrays fit for the kernels, which check neither types nor bounds."""
    for name in (*floats, *others):
        if (values := getattr(curve, name)) is None:
            continue
        if name in floats and not _is_plain(values):
            plain = np.ma.filled(values.astype(np.float64), np.nan) if np.ma.isMaskedArray(values) else values
            object.__setattr__(curve, name, values := np.ascontiguousarray(plain, np.float64))
        if values.shape != ((2, curve.time.size) if name == "centroids" else (curve.time.size,)):
            raise ValueError(
                f"{name} has the shape {values.shape}, and there are {curve.time.size} times; "
                "select(keep) drops points from every array at once"
            )


def _is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype == np.float64 and values.flags.c_contiguous


@dataclass(frozen=True)
class Piece:
    """One file: a quarter, campaign or sector, with a flux level of its own.

    As read, it has every row of the file: time may be NaN, and flux is NaN where it is missing or
    the quality mask rejects the cadence.

    Attributes:
        segment: the number of the quarter, campaign or sector, if the file says.
        time: days since BJD 2454833, whatever the mission.
        flux: in the file's own unit, from the column `flux_column`. Magnitudes have been converted.
        unit_is_stated: false if the flux could be anything, such as magnitudes.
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
    unit_is_stated: bool = True
    position: tuple[float, float] | None = None  # Right ascension and declination, in degrees.

    def __post_init__(self) -> None:
        check_columns(self, floats=("time", "flux", "centroids"), others=("cadence",))

    def select(self, keep: Bools | Ints) -> "Piece":
        """The points where `keep` is true, or at these indices."""
        return replace(
            self,
            time=self.time[keep],
            flux=self.flux[keep],
            cadence=None if self.cadence is None else self.cadence[keep],
            centroids=None if self.centroids is None else self.centroids[:, keep],
        )

    def finite(self) -> "Piece":
        """The points that have a time and a flux."""
        return self._finite

    def check(self) -> None:
        """Raise LightCurveError unless the finite points are fit to be detrended."""
        if "_checked" not in vars(self):
            time, flux = self._finite.time, self._finite.flux
            if (step := (time[1:] - time[:-1]).min(initial=np.inf)) <= 0:
                raise LightCurveError(f"{self.path} has {'unsorted' if step else 'repeated'} times")
            # An archive's flux counts electrons, so a faint star's noise may reach below zero.
            is_archival = self.segment is not None and self.product != "lightkurve"
            refuse_flux_around_zero(
                flux, self.path, self.product, most_negative=0.16 if is_archival else 0.01
            )
            vars(self)["_checked"] = True

    @cached_property
    def _finite(self) -> "Piece":
        return self.select(np.isfinite(self.time + self.flux))

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which would double its size."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True)
class LightCurve:
    """A star's `pieces`, in time order and without overlap, and the files that were `unused`."""

    star: StarId
    pieces: tuple[Piece, ...]
    unused: tuple[UnusedFile, ...] = ()
    listed: StellarParameters = StellarParameters()  # From `paths.stellar`.

    @property
    def stellar(self) -> StellarParameters:
        known = (piece.stellar for piece in self.pieces if piece.stellar.teff_k > 0)
        return self.listed.over(next(known, self.pieces[0].stellar))
