"""A star's whole light curve, laid out on its cadence numbers."""

from dataclasses import dataclass, replace

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.processing import SequenceSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.lightcurves.invert_and_scramble import finite_pieces
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA


@dataclass(frozen=True)
class CadenceSequence:
    """One entry for each cadence from the first to the last. Time and flux are 0 where `mask` is false."""

    cadence: Ints
    time: Floats
    flux: Floats
    mask: Bools


def to_cadence_sequence(curve: LightCurve, settings: Settings) -> CadenceSequence:
    """Returns the star's flux relative to each file's median, clipped and scaled, at every cadence."""
    products = {piece.product for piece in curve.pieces} - {"lightkurve"}
    if len(products) > 1:
        raise LightCurveError(
            f"its files mix {' and '.join(sorted(products))}, whose cadences differ: choose one with "
            "light_curves.products"
        )
    pieces = _with_cadence_numbers(curve.pieces)
    if settings.light_curves.scramble_type:
        pieces = tuple(map(_with_all_times, pieces))
    finite = finite_pieces(replace(curve, pieces=pieces), settings.light_curves)
    flux = np.concatenate([piece.flux / median(piece.flux) - 1 for piece in finite])
    cadence = np.concatenate([piece.cadence for piece in finite if piece.cadence is not None])
    if (np.diff(cadence) <= 0).any():
        raise LightCurveError("its cadence numbers do not increase from file to file")
    length = int(cadence[-1] - cadence[0]) + 1
    if length > settings.limits.max_points_per_star:
        raise LightCurveError(f"it spans {length:,} cadences, past limits.max_points_per_star")

    flux = clipped_and_scaled(flux, settings.sequences)
    sequence = CadenceSequence(
        np.arange(cadence[0], cadence[-1] + 1), np.zeros(length), np.zeros(length), np.zeros(length, bool)
    )
    positions = cadence - cadence[0]
    sequence.time[positions] = np.concatenate([piece.time for piece in finite])
    sequence.flux[positions], sequence.mask[positions] = flux, True
    return sequence


def clipped_and_scaled(flux: Floats, options: SequenceSettings) -> Floats:
    """Returns a flux that is relative to its median, as a WaveNet reads it."""
    sigma = MAD_TO_SIGMA * median(np.abs(flux))
    if options.upward_outlier_clipping:
        flux = np.minimum(flux, options.upward_outlier_clipping * sigma)
    if options.downward_outlier_clipping:
        flux = np.maximum(flux, -options.downward_outlier_clipping * sigma)
    if options.clip_lowest_n_values:
        rank = min(options.clip_lowest_n_values, flux.size - 1)
        flux = np.maximum(flux, np.partition(flux, rank)[rank])
    return flux / sigma if options.normalize_stddev and sigma > 0 else flux


def _with_cadence_numbers(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """If any piece lacks cadence numbers, numbers all the pieces by counting median time steps."""
    if all(piece.cadence is not None for piece in pieces):
        return pieces
    pieces = tuple(piece.select(np.isfinite(piece.time)) for piece in pieces)
    steps = np.diff(np.concatenate([piece.time for piece in pieces]))
    cadences_per_step = np.maximum(np.rint(steps / median(steps)), 1)
    numbers = np.cumsum([0, *cadences_per_step]).astype(np.int64)
    parts = np.split(numbers, np.cumsum([piece.time.size for piece in pieces])[:-1])
    return tuple(replace(piece, cadence=part) for piece, part in zip(pieces, parts, strict=True))


def _with_all_times(piece: Piece) -> Piece:
    """Fills in missing times linearly in cadence number, so that scrambling loses no flux to them."""
    known = np.isfinite(piece.time)
    if piece.cadence is None or np.count_nonzero(known) < 2:
        return piece
    numbers, times = piece.cadence[known], piece.time[known]
    days_per_cadence = (times[-1] - times[0]) / (numbers[-1] - numbers[0])
    cadences_past_ends = piece.cadence - np.clip(piece.cadence, numbers[0], numbers[-1])
    return replace(
        piece, time=np.interp(piece.cadence, numbers, times) + cadences_past_ends * days_per_cadence
    )
