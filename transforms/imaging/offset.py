"""How far from its star an event's dip comes from, in each pixel file and in all together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from exobeam.configs.missions import MISSIONS
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.imaging.difference import Windows, difference_images
from exobeam.transforms.imaging.source import locate_source, locate_star
from exobeam.transforms.lightcurves.photometry import without_sky
from exobeam.transforms.lightcurves.pixel_file import Cadences, PixelFile
from exobeam.transforms.numerics.jit import Floats

# One image's source counts from the first signal-to-noise, and all together must reach the second.
_LEAST_SNR_OF_ONE, _LEAST_SNR = 4.0, 5.0
# The true shape of a star, and how it differs from its neighbour's, move a fit by this much.
_SHAPE_ERROR_PIXELS = 0.07
# Neighbours pull the direct image's centre by up to this distance, times their share of the light.
_PULL_PIXELS = 1.5
_USUAL_CROWDING = 0.8
# With a larger error than this, a source a whole pixel away could pass.
_LARGEST_ERROR_PIXELS = 0.5


@dataclass(frozen=True)
class SegmentOffset:
    """An event's difference image in one quarter, campaign or sector.

    Attributes:
        segment: its number, if the file gives one.
        transits: how many transits went into it.
        east_arcsec: how far east of the star the source is.
        north_arcsec: how far north.
        error_arcsec: the error of each.
        snr: the source's signal-to-noise in the difference image, which the shape's error holds under about
            50.
        is_saturated: whether the star's light spills along its column.
        direct: the mean image beside the transits, in electrons a second, by row and column.
        difference: that, less the mean image in transit.
        error: each pixel's error in `difference`.
        star: the star's column and row.
        to_sky: the matrix that turns columns and rows into arcseconds east and north.
    """

    segment: int | None
    transits: int
    east_arcsec: float
    north_arcsec: float
    error_arcsec: float
    snr: float
    is_saturated: bool
    direct: Floats = field(repr=False, compare=False)
    difference: Floats = field(repr=False, compare=False)
    error: Floats = field(repr=False, compare=False)
    star: Floats = field(repr=False, compare=False)
    to_sky: Floats = field(repr=False, compare=False)

    def place_of(self, east_arcsec: float, north_arcsec: float) -> Floats:
        """Returns the column and row that are this far from the star."""
        return self.star + np.linalg.solve(self.to_sky, [east_arcsec, north_arcsec])


@dataclass(frozen=True)
class PixelOffset:
    """Where an event's dip comes from, by all of its star's pixel files.

    Attributes:
        segments: the result in each file that has a transit.
        east_arcsec: how far east of the star the source is. This and the next three are NaN if unknown.
        north_arcsec: how far north.
        offset_arcsec: the distance.
        offset_error_arcsec: its one-sigma error.
        why_unknown: why the pixels cannot tell, or "" if they can.
    """

    segments: tuple[SegmentOffset, ...]
    east_arcsec: float = np.nan
    north_arcsec: float = np.nan
    offset_arcsec: float = np.nan
    offset_error_arcsec: float = np.nan
    why_unknown: str = ""

    @property
    def sigma(self) -> float | None:
        """The offset over its error, which the test `pixel_offset` judges; None if the pixels cannot tell."""
        return None if self.why_unknown else self.offset_arcsec / self.offset_error_arcsec


def pixel_offset(
    files: Sequence[PixelFile], event: Ephemeris, others: Sequence[Ephemeris], quality_mask: str | int
) -> PixelOffset:
    segments, floor = [], 0.0
    if not files:
        return PixelOffset((), why_unknown="the star has no usable pixel file")
    for file in files:
        mission, windows = MISSIONS[file.mission], Windows.of(event, file.exposure_days)
        reach = windows.null_offset + windows.far
        cadences = file.cadences(mission.quality_bits(quality_mask), (event, reach))
        if segment := segment_offset(file, without_sky(file, cadences), event, others):
            segments.append(segment)
            floor = max(floor, mission.offset_floor_arcsec)
    return combined(segments, floor)


def segment_offset(
    file: PixelFile, cadences: Cadences, event: Ephemeris, others: Sequence[Ephemeris]
) -> SegmentOffset | None:
    images = difference_images(cadences, event, others, Windows.of(event, file.exposure_days))
    if images is None:
        return None
    mission, fitted = MISSIONS[file.mission], locate_star(images, file.target)
    source = locate_source(images, fitted.width)
    # The direct image places a lone star best, and the catalogue a crowded one.
    # A neighbour that the header does not know of shows as a misfit, or as a disagreement of the two.
    others_share = max(1 - np.nan_to_num(file.crowding, nan=_USUAL_CROWDING), fitted.misfit)
    disagreement = np.linalg.norm(fitted.place - file.target) - 2.5 * mission.placing_error_pixels
    pull = max(np.hypot(0.02, _PULL_PIXELS * others_share), disagreement)
    weights = np.array([pull, mission.placing_error_pixels]) ** -2.0
    star = weights @ [fitted.place, file.target] / weights.sum()
    error = np.sqrt(source.error**2 + 1 / weights.sum() + _SHAPE_ERROR_PIXELS**2)
    east, north = (file.to_sky @ (source.place - star)).tolist()
    rows, columns = np.indices(images.direct.shape)
    near_star = np.hypot(columns - star[0], rows - star[1]) < 3
    is_saturated = bool(np.any(images.direct[near_star] > mission.saturation))
    measured = east, north, float(error * file.pixel_arcsec), source.snr, is_saturated
    return SegmentOffset(
        file.segment,
        images.transits,
        *measured,
        images.direct,
        images.difference,
        images.error,
        star,
        file.to_sky,
    )


def combined(segments: Sequence[SegmentOffset], floor_arcsec: float) -> PixelOffset:
    """Averages the segments that have a clear source, leaving out any that is far from the others."""
    clear = [x for x in segments if x.snr >= _LEAST_SNR_OF_ONE and not x.is_saturated]
    if not segments:
        return PixelOffset((), why_unknown="no transit has pixels in it and on both sides")
    if 2 * sum(x.is_saturated for x in segments) >= len(segments):
        return PixelOffset(tuple(segments), why_unknown="the star is saturated")
    if np.linalg.norm([x.snr for x in clear]) < _LEAST_SNR:
        return PixelOffset(tuple(segments), why_unknown="the difference image has no clear source")
    places = np.array([(x.east_arcsec, x.north_arcsec) for x in clear])
    errors = np.array([x.error_arcsec for x in clear])
    sigmas = np.linalg.norm(places - np.median(places, axis=0), axis=1) / errors
    weights = errors**-2.0 * (sigmas <= max(3.0, 2.5 * np.median(sigmas)))
    mean = weights @ places / weights.sum()
    scatter = weights @ np.sum((places - mean) ** 2, axis=1) / max(2 * np.count_nonzero(weights) - 2, 1)
    pixel = np.sqrt(abs(np.linalg.det(clear[0].to_sky)))
    # A neighbour pulls the star the same way in every segment, so part of the error does not average down.
    least = max(floor_arcsec, 0.6 * errors.min())
    error = float(max(np.sqrt(max(scatter, 1.0) / weights.sum()), least))
    offset = float(np.linalg.norm(mean))
    why = (
        "the source's place is too uncertain"
        if error > max(_LARGEST_ERROR_PIXELS * pixel, offset / 3)
        else ""
    )
    return PixelOffset(tuple(segments), float(mean[0]), float(mean[1]), offset, error, why)
