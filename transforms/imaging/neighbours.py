"""Which of the stars near a target could give its dip, and which one the pixels point at."""

import logging
from dataclasses import dataclass

import numpy as np

from exobeam.configs.missions import MISSIONS
from exobeam.transforms.events.positions import Position
from exobeam.transforms.events.sky_table import SkyTable
from exobeam.transforms.imaging.offset import PixelOffset
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)

# A row this near to the target's position may be the target, moved by its proper motion.
_SAME_STAR_ARCSEC = 4.0
# All of a neighbour's light is taken to fall in the aperture out to this fraction of a mission's reach, which
# is about two pixels. Beyond that its share falls as a power of the distance.
_WHOLE_LIGHT_REACH, _WINGS_POWER = 0.25, 4


@dataclass(frozen=True)
class Neighbour:
    """A star near an event's target: one row of neighbours.csv.

    Attributes:
        name: its id in the table of neighbours.
        east_arcsec: how far east of the target it is.
        north_arcsec: how far north.
        separation_arcsec: its distance from the target.
        fainter_by: its magnitude less the target's; None if either is unknown.
        depth_needed: the least fraction of its own light that it would have to lose; None if that is unknown.
        could_be_source: whether that is at most 1, or is unknown.
        pixels_point_at: whether the source in the pixels is nearer to it than to any other star, and within
            three errors of it.
    """

    name: str
    east_arcsec: float
    north_arcsec: float
    separation_arcsec: float
    fainter_by: float | None
    depth_needed: float | None
    could_be_source: bool
    pixels_point_at: bool


def neighbours_of(
    table: SkyTable,
    star: StarId,
    position: Position,
    magnitude: float,
    depth: float,
    pixels: PixelOffset | None,
) -> list[Neighbour]:
    """Lists the stars within the mission's reach, nearest first. The target's own row gives its magnitude."""
    reach = MISSIONS[star.mission].reach_arcsec
    rows, east, north = table.around(position, reach)
    separations, magnitudes = np.hypot(east, north), table.magnitudes[rows]
    is_own = np.array([table.names[row] == str(star.id) for row in rows], bool)
    could_be_own = (separations < _SAME_STAR_ARCSEC) & ~(np.abs(magnitudes - magnitude) > 2)
    if not is_own.any() and could_be_own.any():
        is_own[np.argmin(np.where(could_be_own, np.nan_to_num(magnitudes, nan=99), np.inf))] = True
    if np.isfinite(magnitudes[is_own]).any():
        magnitude = float(np.nanmin(magnitudes[is_own]))
    elif rows.size:
        _log.warning(
            "The table of neighbours has no magnitude of %s itself, to compare the others with.", star
        )
    pointed_at = -1
    if pixels and not pixels.why_unknown and rows.size:
        misses = np.where(is_own, np.inf, np.hypot(east - pixels.east_arcsec, north - pixels.north_arcsec))
        if misses.min() < min(pixels.offset_arcsec, 3 * pixels.offset_error_arcsec):
            pointed_at = int(misses.argmin())
    share = np.maximum(separations / (_WHOLE_LIGHT_REACH * reach), 1.0) ** -_WINGS_POWER
    needed = depth * 10 ** (0.4 * (magnitudes - magnitude)) / share
    return [
        Neighbour(
            table.names[rows[i]],
            round(float(east[i]), 2),
            round(float(north[i]), 2),
            round(float(separations[i]), 2),
            round(float(magnitudes[i] - magnitude), 2) if np.isfinite(needed[i]) else None,
            float(f"{needed[i]:.3g}") if np.isfinite(needed[i]) else None,
            not needed[i] > 1,
            i == pointed_at,
        )
        for i in np.argsort(separations).tolist()
        if not is_own[i]
    ]
