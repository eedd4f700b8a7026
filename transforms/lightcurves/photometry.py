"""Makes a light curve from a pixel file, by aperture photometry."""

from dataclasses import replace

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSIONS
from exobeam.configs.products import PIXELS
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.crowding import without_neighbours
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.fits_piece import stellar_parameters
from exobeam.transforms.lightcurves.pixel_file import Cadences, PixelFile
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import robust_sigma

# A cutout's aperture has the pixels within the first radius, and the bright ones within the second.
_CORE_PIXELS, _WINGS_PIXELS = 1.3, 2.6
_SKY_SHARE = 0.4


def without_sky(file: PixelFile, cadences: Cadences) -> Cadences:
    """Subtracts the median of a cutout's faintest pixels from each image. A mission's file has no sky."""
    if file.aperture.any() or not cadences.time.size:
        return cadences
    image = np.median(cadences.flux, axis=0)
    is_sky = image <= np.nanquantile(image, _SKY_SHARE)
    return replace(cadences, flux=cadences.flux - np.median(cadences.flux[:, is_sky], axis=1)[:, None, None])


def piece_from_pixels(file: PixelFile, settings: LightCurveSettings) -> Piece:
    mission = MISSIONS[file.mission]
    cadences = without_sky(file, file.cadences(mission.quality_bits(settings.quality_mask)))
    if not cadences.time.size:
        raise LightCurveError(f"{file.path} has no usable cadence")
    aperture = (
        file.aperture if file.aperture.any() else _aperture(np.median(cadences.flux, axis=0), file.target)
    )
    rolls = mission.rolls and settings.correct_roll
    if rolls:  # The star moves by a pixel, and so would leave the mission's tight aperture.
        from scipy.ndimage import binary_dilation

        aperture = binary_dilation(aperture)
    aperture = aperture & np.isfinite(cadences.flux).any(axis=0)
    light = cadences.flux[:, aperture]
    flux = light.sum(axis=1)
    rows, columns = np.nonzero(aperture)
    piece = Piece(
        *(file.path, PIXELS, file.star, file.segment, cadences.time, flux, "SAP_FLUX"),
        centroids=np.array([light @ columns, light @ rows]) / flux,
        stellar=stellar_parameters(file.primary) if file.star else StellarParameters(),
        position=file.position,
        crowding=file.crowding,
        motion=cadences.motion if rolls else None,
    )
    return without_neighbours(piece, piece.flux_column) if settings.correct_crowding else piece


def _aperture(image: Floats, target: Floats) -> Bools:
    rows, columns = np.indices(image.shape)
    distance = np.hypot(columns - target[0], rows - target[1])
    core = distance < _CORE_PIXELS
    # A pixel that is brighter than the star's own is a neighbour's.
    is_wing = (image > 5 * robust_sigma(image[np.isfinite(image)])) & (image < np.nanmedian(image[core]))
    return np.asarray(core | (is_wing & (distance < _WINGS_PIXELS)))
