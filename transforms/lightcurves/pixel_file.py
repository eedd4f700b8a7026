"""Reads a target pixel file of Kepler, K2 or TESS, or a cutout from TESScut, a few cadences at a time."""

import io
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs.inputs import Limits
from exobeam.configs.missions import MISSIONS, OTHER
from exobeam.errors import InputError, LightCurveError, StorageError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.files import read_whole
from exobeam.transforms.lightcurves import products
from exobeam.transforms.lightcurves.crowding import crowding_of
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.times import ZERO_BJD, from_zero

_NAME = re.compile(r"(-targ|[_-]tpf?|_astrocut)\.fits?(\.gz)?$", re.IGNORECASE)
_BLOCK_BYTES, _HEADER_BYTES = 2880, 24 * 2880
# The times of this many cadences are read first, to find the rest.
_LANDMARKS = 128
# Of a large cutout, only the pixels this near to the star are kept.
_REACH_PIXELS = 7
_ROWS_AT_ONCE_BYTES = 2**25
_IN_APERTURE = 2


def is_pixel_file(name: str, start: bytes = b"") -> bool:
    """Tells a pixel file by its name, or else by a column FLUX of images in the start of the file."""
    flux = re.search(rb"TTYPE(\d+) *= *'FLUX *'", start)
    return bool(_NAME.search(name) or (flux and re.search(rb"TDIM%b *= *'\(\d+, *\d+\)" % flux[1], start)))


@dataclass(frozen=True)
class Cadences:
    """Some images from a pixel file.

    Attributes:
        flux: in electrons a second, with the shape (cadences, rows, columns). It is NaN where no pixel was
            read.
        motion: the spacecraft's pointing error in pixels, with the shape (2, cadences).
    """

    time: Floats
    flux: Floats
    motion: Floats


class PixelFile:
    """A pixel file's headers, about the star at `position`, which is the file's own target by default.

    Attributes:
        star: the star that the header names, if any.
        target: the star's column and row in the images, by its catalogued position.
        to_sky: the matrix that turns columns and rows into arcseconds east and north.
        aperture: the pixels of the mission's own light curve, of which a cutout has none.
        crowding: the fraction of the light there that is the star's, or NaN.
    """

    def __init__(self, path: str, limits: Limits, position: tuple[float, float] | None = None) -> None:
        from astropy.io import fits
        from astropy.wcs import WCS

        self.path, self._unzipped = path, b""
        with self._errors_named():
            if storage.read_range(path, 0, 6) != b"SIMPLE":
                self._unzipped = read_whole(path, "the pixel file", limits.max_file_bytes)
            self.primary, table_start = self._header(0)
            table, self._start = self._header(table_start)
            self.size, self._row_bytes = int(table["NAXIS2"]), int(table["NAXIS1"])
            image_start = self._start + _whole_blocks(self.size * self._row_bytes + table["PCOUNT"])
            image, flags_start = self._header(image_start)
            self._dtype = fits.BinTableHDU.fromstring(table.tostring().encode()).columns.dtype.newbyteorder(
                ">"
            )
            shape = image["NAXIS2"], image["NAXIS1"]
            if self._dtype["FLUX"].shape != shape:
                raise ValueError("its FLUX is not a series of images")
            kind = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}[image["BITPIX"]]
            flags = np.frombuffer(self._read(flags_start, shape[0] * shape[1] * int(kind[-1])), kind)
            centre = float(self.primary["RA_OBJ"]), float(self.primary["DEC_OBJ"])
            self.position, wcs = position or centre, WCS(image)
            target, own = np.array(wcs.all_world2pix([self.position, centre], 0), np.float64)
        if not (np.all(target > -0.5) and np.all(target < np.array(shape[::-1]) - 0.5)):
            raise LightCurveError(f"{path} does not cover its star's position")
        corner = np.maximum(np.rint(target).astype(int) - _REACH_PIXELS, 0)
        self._kept = tuple(slice(start, start + 2 * _REACH_PIXELS + 1) for start in corner[::-1])
        self.aperture: Bools = flags.reshape(shape).astype(int) & _IN_APERTURE > 0
        if self.aperture.any():  # A mission's own stamp is small, or else holds a saturated column.
            corner, self._kept = np.zeros(2, int), (slice(None), slice(None))
        self.aperture, self.target = self.aperture[self._kept], target - corner
        self.to_sky: Floats = 3600 * wcs.pixel_scale_matrix
        self.star, self.segment = products.star_of(self.primary), products.segment_of(self.primary)
        self.mission = self.star.mission if self.star else products.mission_of(self.primary) or OTHER
        # Seen from another star than the file's own, the light is mostly a neighbour's.
        self.crowding = 0.0 if self.star and np.linalg.norm(target - own) > 0.25 else crowding_of(table)
        self.exposure_days = float(table.get("TIMEDEL") or 0.0)
        usual_zero = ZERO_BJD[MISSIONS[self.mission].time_system or "bjd"]
        self._zero_bjd = table.get("BJDREFI", usual_zero) + table.get("BJDREFF", 0.0)

    @property
    def stretch(self) -> tuple[int | None, float]:
        """What two files of the same cadences share. Kepler's short cadences have a file for each month."""
        return self.segment, self.primary.get("TSTART", 0) // 20

    @property
    def pixel_arcsec(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.to_sky))))

    def cadences(self, quality_bits: int, near: tuple[Ephemeris, float] | None = None) -> Cadences:
        """Reads the good cadences: all, or at least those within some days of an event's transits."""
        with self._errors_named():
            spans = [(0, self.size)] if near is None else self._rows_near(*near)
            step = max(_ROWS_AT_ONCE_BYTES // self._row_bytes, 1)
            parts = [
                self._good_rows(first, min(first + step, stop), quality_bits)
                for start, stop in spans or [(0, 1)]
                for first in range(start, stop, step)
            ]
        time, flux, motion = (np.concatenate(x) for x in zip(*parts, strict=True))
        return Cadences(time, flux, motion.T)

    def _good_rows(self, start: int, stop: int, quality_bits: int) -> tuple[Floats, Floats, Floats]:
        rows = self._rows(start, stop)
        flux = rows["FLUX"][:, *self._kept].astype(np.float64)
        is_good = (
            (rows["TIME"] > 0) & (rows["QUALITY"] & quality_bits == 0) & (np.nansum(flux, axis=(1, 2)) != 0)
        )
        motion = [
            rows[x] if x in rows.dtype.names else np.zeros(rows.size) for x in ("POS_CORR1", "POS_CORR2")
        ]
        return from_zero(rows["TIME"][is_good], self._zero_bjd), flux[is_good], np.transpose(motion)[is_good]

    @cached_property
    def landmarks(self) -> tuple[Ints, Floats]:
        """Some evenly spread rows that have a time, and those times."""
        rows = np.unique(np.linspace(0, self.size - 1, _LANDMARKS).astype(int))
        with ThreadPoolExecutor(storage.PARALLEL_LOOKUPS if storage.is_remote(self.path) else 1) as pool:
            times = np.concatenate(
                list(pool.map(lambda row: self._rows(row, row + 1)["TIME"], rows.tolist()))
            )
        if not (times > 0).any():
            raise LightCurveError(f"{self.path} has no usable cadence")
        return rows[times > 0], from_zero(times[times > 0], self._zero_bjd)

    def _rows_near(self, event: Ephemeris, days: float) -> list[tuple[int, int]]:
        """Returns the runs of rows between the landmarks on either side of each transit."""
        rows, times = self.landmarks
        # The first and last runs reach to the file's ends, where the times may be missing.
        edges, margin = np.r_[0, rows, self.size], 0.05 * np.ptp(times) + days
        first, last = (np.array([times[0] - margin, times[-1] + margin]) - event.epoch) / event.period_days
        middles = event.epoch + event.period_days * np.arange(np.ceil(first), last)
        is_wanted = np.zeros(self.size, bool)
        for before, after in zip(
            np.searchsorted(times, middles - days), np.searchsorted(times, middles + days), strict=True
        ):
            is_wanted[edges[before] : edges[after + 1]] = True
        bounds = np.flatnonzero(np.diff(is_wanted, prepend=False, append=False)).tolist()
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def _rows(self, start: int, stop: int) -> Any:
        data = self._read(self._start + start * self._row_bytes, (stop - start) * self._row_bytes)
        return np.frombuffer(data, self._dtype)

    def _read(self, start: int, size: int) -> bytes:
        return self._unzipped[start : start + size] or storage.read_range(self.path, start, size)

    def _header(self, start: int) -> tuple[Any, int]:
        """Returns the header at this offset, and the offset that follows it."""
        from astropy.io import fits

        file = io.BytesIO(self._read(start, _HEADER_BYTES))
        return fits.Header.fromfile(file), start + file.tell()

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(
                action="ignore"
            ):  # astropy mends, and warns of, the missions' cards.
                yield
        except (LightCurveError, StorageError):
            raise
        except InputError as error:
            raise LightCurveError(str(error)) from None
        except FileNotFoundError:
            raise LightCurveError(f"{self.path} does not exist") from None
        except EOFError:
            raise LightCurveError(f"{self.path} is cut off, or is not a pixel file") from None
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise LightCurveError(f"{self.path} is damaged, or is not a pixel file: {error}") from None


def _whole_blocks(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
