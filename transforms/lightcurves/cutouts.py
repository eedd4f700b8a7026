"""Matches cutouts, which name no star, to stars by their positions."""

import re
from dataclasses import dataclass

import numpy as np

from exobeam.configs.products import Header
from exobeam.transforms.star_ids import FIRST_CUTOUT_ID

_IMAGE_SIZE = re.compile(rb"TDIM\d+ *= *'\((\d+), *(\d+)\)")
_PIXEL_DEGREES = 20 / 3600
# A star nearer than this to the edge would lose light.
_MARGIN_PIXELS, _LEAST_REACH_PIXELS = 2.0, 1.0


@dataclass(frozen=True)
class Cutout:
    """A cutout's centre in degrees, and how far from that a star is wholly inside it."""

    ra: float
    dec: float
    reach: float

    @classmethod
    def of(cls, header: Header, start: bytes = b"") -> "Cutout | None":
        """`start` is the start of the file, where its table's header gives the images' size."""
        ra, dec, size = header.get("RA_OBJ"), header.get("DEC_OBJ"), _IMAGE_SIZE.search(start)
        if not (isinstance(ra, int | float) and isinstance(dec, int | float)):
            return None
        pixels = max(min(map(int, size.groups())) / 2 - _MARGIN_PIXELS if size else 0, _LEAST_REACH_PIXELS)
        return cls(ra, dec, pixels * _PIXEL_DEGREES)

    @property
    def star_id(self) -> int:
        """An id for the star at the centre, which spells its position in thousandths of a degree."""
        return FIRST_CUTOUT_ID + round(self.ra * 1000) * 10**6 + round((self.dec + 90) * 1000)

    def distance(self, position: tuple[float, float]) -> float:
        east = ((position[0] - self.ra + 180) % 360 - 180) * np.cos(np.radians(self.dec))
        return float(np.hypot(east, position[1] - self.dec))
