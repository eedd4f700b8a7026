"""A star's light curve as it is read from its files, before detrending."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.flux_units import ARRAYS, refuse_flux_around_zero
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.star_ids import StarId

_SOLAR_LOGG = 4.438
# The name of each stellar parameter's error, for those that have one.
STELLAR_ERRORS = {"teff_k": "teff_error_k", "logg": "logg_error", "radius_solar": "radius_error_solar"}


@dataclass(frozen=True, slots=True)
class StellarParameters:
    """A star's physical parameters. Each is NaN if it is unknown.

    Attributes:
        teff_k: the effective temperature, in kelvin.
        logg: the surface gravity, as log10 of cm/s^2.
        radius_solar: the radius, in solar radii.
        metallicity: [Fe/H] or [M/H], in dex.
        magnitude: the apparent magnitude, usually in the Kepler or TESS band.
        teff_error_k: the temperature's one-sigma error.
        logg_error: the surface gravity's error, in dex.
        radius_error_solar: the radius's error.
    """

    teff_k: float = np.nan
    logg: float = np.nan
    radius_solar: float = np.nan
    metallicity: float = np.nan
    magnitude: float = np.nan
    teff_error_k: float = np.nan
    logg_error: float = np.nan
    radius_error_solar: float = np.nan

    @property
    def density_solar(self) -> float | None:
        """The mean density that log g and the radius imply, in solar densities; None if either is unknown."""
        if not (self.radius_solar > 0 and np.isfinite(self.logg)):
            return None
        return float(np.clip(10 ** (self.logg - _SOLAR_LOGG) / self.radius_solar, 0.01, 50))

    def over(self, other: "StellarParameters") -> "StellarParameters":
        """Returns these parameters, with each unknown one taken from `other`."""
        known = {name: value for name, value in asdict(self).items() if np.isfinite(value)}
        # One catalogue's error says nothing of another's value.
        errors = {error: getattr(self, error) for name, error in STELLAR_ERRORS.items() if name in known}
        return replace(other, **known | errors)


@dataclass(frozen=True, order=True)
class UnusedFile:
    """A file that a run did not use, or used only in part.

    Attributes:
        path: where the file is.
        reason: why it was not used, as a clause such as "it is not in light_curves.segments".
        is_faulty: true if something is wrong with the file or its name. False if it is sound, but the
            settings leave it out or another file is preferred.
    """

    path: str
    reason: str
    is_faulty: bool = False

    def __str__(self) -> str:
        if self.reason.startswith("it "):
            return self.path + self.reason.removeprefix("it")
        return f"{self.path}: {self.reason}"


def check_and_convert_arrays(curve: Any, floats: tuple[str, ...], others: tuple[str, ...] = ()) -> None:
    """Checks the shapes of a frozen curve's arrays, and converts those in `floats` to contiguous float64.

    The numba kernels check neither types nor bounds. Masked values become NaN.
    """
    for name in (*floats, *others):
        values = getattr(curve, name)
        if values is None:
            continue
        if name in floats and not _is_contiguous_float64(values):
            if np.ma.isMaskedArray(values):
                values = np.ma.filled(values.astype(np.float64), np.nan)
            values = np.ascontiguousarray(values, np.float64)
            object.__setattr__(curve, name, values)
        expected_shape = (2, curve.time.size) if name == "centroids" else (curve.time.size,)
        if values.shape != expected_shape:
            raise ValueError(
                f"{name} has the shape {values.shape}, and there are {curve.time.size} times; "
                "select(keep) drops points from every array at once"
            )


def _is_contiguous_float64(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype == np.float64 and values.flags.c_contiguous


@dataclass(frozen=True)
class Piece:
    """A part of a light curve that has its own flux level: usually one quarter, campaign or sector's file.

    As read, it has every row of the file: time may be NaN, and flux is NaN where it is missing or
    the quality mask rejects the cadence.

    Attributes:
        path: the file that it was read from; the first, if several were merged.
        product: the name of the file's product, such as kepler-long, spoc or csv.
        star: the star that the file's header names; None if it names none.
        segment: the number of the quarter, campaign or sector; None if the file does not say.
        time: the time of each point, in days since BJD 2454833, whatever the mission.
        flux: the flux of each point, in the file's own unit. Magnitudes have been converted to flux.
        flux_column: the name of the column that the flux was read from.
        cadence: the cadence number of each point; None if the file has none.
        centroids: the column and row of the centre of light, in pixels, with shape (2, points); None if
            they were not asked for or the file has none.
        release: the number of the archive's data release; 0 if the file does not say.
        stellar: the star's parameters, as far as the file's header gives them.
        unit_is_stated: false if nothing says what unit the flux is in, so that it could be magnitudes.
        position: the star's right ascension and declination, in degrees; None if the file does not say.
        crowding: the fraction of the light in the aperture that is the star's; NaN if the file does not say.
        corrections: what was taken out of the flux as it was read, such as `uncrowded`.
        flux_error: the error of each point's flux; None if it was not asked for or the file has none.
        motion: the spacecraft's pointing error in pixels, with shape (2, points), if its roll is to be
            corrected; else None.
    """

    path: str
    product: str
    star: StarId | None
    segment: int | None
    time: Floats
    flux: Floats
    flux_column: str
    cadence: Ints | None = None
    centroids: Floats | None = None
    release: int = 0
    stellar: StellarParameters = StellarParameters()
    unit_is_stated: bool = True
    position: tuple[float, float] | None = None
    crowding: float = np.nan
    corrections: tuple[str, ...] = ()
    flux_error: Floats | None = None
    motion: Floats | None = None

    def __post_init__(self) -> None:
        check_and_convert_arrays(
            self, floats=("time", "flux", "centroids", "flux_error"), others=("cadence",)
        )

    def select(self, keep: Bools | Ints) -> "Piece":
        """Returns a copy with only some of the points, taken from every array at once.

        Args:
            keep: a boolean mask with one value for each point, or the indices of the points to keep.

        Example:
            >>> early = piece.select(piece.time < 200.0)
        """
        return replace(
            self,
            time=self.time[keep],
            flux=self.flux[keep],
            cadence=None if self.cadence is None else self.cadence[keep],
            centroids=None if self.centroids is None else self.centroids[:, keep],
            flux_error=None if self.flux_error is None else self.flux_error[keep],
            motion=None if self.motion is None else self.motion[:, keep],
        )

    def finite(self) -> "Piece":
        """Returns a copy with only the points whose time and flux are both finite. The copy is cached."""
        return self._finite

    def check(self) -> None:
        """Checks that the finite points can be detrended.

        Raises:
            LightCurveError: if the times are unsorted or repeated, or the flux lies around or below zero.
        """
        if "_checked" in vars(self):
            return
        time, flux = self._finite.time, self._finite.flux
        shortest_step = (time[1:] - time[:-1]).min(initial=np.inf)
        if shortest_step <= 0:
            raise LightCurveError(f"{self.path} has {'unsorted' if shortest_step else 'repeated'} times")
        # A faint star's noise may reach below zero. But a small level may be that of a change in flux.
        is_archival = self.segment is not None and self.product not in ("lightkurve", ARRAYS)
        has_level = is_archival or 2 * np.count_nonzero(flux > 0.5) > flux.size
        refuse_flux_around_zero(
            flux, self.path, self.product, max_negative_fraction=0.16 if has_level else 0.01
        )
        vars(self)["_checked"] = True

    @cached_property
    def _finite(self) -> "Piece":
        return self.select(np.isfinite(self.time + self.flux))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the cached values out of a pickle, whose size they would double."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True)
class LightCurve:
    """A star's light curve, as read from all of its files.

    Attributes:
        star: the star's mission and id.
        pieces: its quarters, campaigns, sectors or nights, in time order and without overlap.
        unused: the star's files that were left out, whole or in part, each with the reason.
        listed: the star's parameters from the table that the setting `paths.stellar` names, if any.
    """

    star: StarId
    pieces: tuple[Piece, ...]
    unused: tuple[UnusedFile, ...] = ()
    listed: StellarParameters = StellarParameters()

    @property
    def stellar(self) -> StellarParameters:
        """The star's parameters: those in `listed`, with unknown ones taken from a file's header.

        That file is the first to give a temperature, or else the first of all.
        """
        with_temperature = (piece.stellar for piece in self.pieces if piece.stellar.teff_k > 0)
        return self.listed.over(next(with_temperature, self.pieces[0].stellar))


def joined_centroids(pieces: Sequence[Piece]) -> Floats:
    """Returns the pieces' centroids end to end, with shape (2, points). Missing ones are NaN."""
    parts = [np.full((2, x.time.size), np.nan) if x.centroids is None else x.centroids for x in pieces]
    return np.concatenate(parts, axis=1)
