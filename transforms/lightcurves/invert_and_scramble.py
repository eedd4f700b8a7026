"""Inverts and scrambles light curves, which destroys real planets' signals and so gives negative examples."""

from dataclasses import replace

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.numerics.medians import median

# The orders into which Kepler DR25 scrambled the quarters.
QUARTER_ORDERS = {
    "SCR1": (0, 13, 14, 15, 16, 9, 10, 11, 12, 5, 6, 7, 8, 1, 2, 3, 4, 17),
    "SCR2": (0, 1, 2, 3, 4, 13, 14, 15, 16, 9, 10, 11, 12, 5, 6, 7, 8, 17),
    "SCR3": (0, *range(16, 0, -1), 17),
}


def finite_pieces(curve: LightCurve, settings: LightCurveSettings) -> list[Piece]:
    """Returns the pieces without their non-finite points, scrambled and inverted if the settings say so."""
    pieces = scramble(curve, settings.scramble_type) if settings.scramble_type else curve.pieces
    pieces = tuple(piece for piece in pieces if piece.finite().time.size)
    if not pieces:
        raise LightCurveError(f"{curve.star} has no point left")
    for piece in pieces:  # A user's step may have changed it since it was read.
        piece.check()
    kept = [piece.finite() for piece in pieces]
    return [invert(piece) for piece in kept] if settings.invert_light_curves else kept


def invert(piece: Piece) -> Piece:
    """Reflects the flux about its median."""
    return replace(piece, flux=2 * median(piece.flux) - piece.flux)


def scramble(curve: LightCurve, scramble_type: str) -> tuple[Piece, ...]:
    """Reorders the quarters' flux. The times stay in order, and are recut to the moved quarters' lengths."""
    order = QUARTER_ORDERS[scramble_type]
    for piece in curve.pieces:
        if curve.star.mission != "kepler" or piece.segment not in order:
            raise LightCurveError(f"{piece.path} is not a Kepler quarter, so it cannot be scrambled")
    moved = sorted(curve.pieces, key=lambda piece: order.index(piece.segment or 0))
    cuts = np.cumsum([piece.time.size for piece in moved])[:-1]
    times = np.split(np.concatenate([piece.time for piece in curve.pieces]), cuts)
    cadence_numbers = [piece.cadence for piece in curve.pieces if piece.cadence is not None]
    all_have_cadences = len(cadence_numbers) == len(moved)
    cadences = np.split(np.concatenate(cadence_numbers), cuts) if all_have_cadences else [None] * len(moved)
    return tuple(
        replace(piece, time=time, cadence=cadence)
        for piece, time, cadence in zip(moved, times, cadences, strict=True)
    )
