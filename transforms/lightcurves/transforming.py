"""Light curves with no real planets in them, for negative examples: inverted and scrambled."""

from dataclasses import replace

import numpy as np

from exobeam.configs.inputs import LightCurveSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.lightcurves.curve import LightCurve, Piece
from exobeam.transforms.numerics.medians import median

# Kepler DR25's orders of the quarters.
QUARTER_ORDERS = {
    "SCR1": (0, 13, 14, 15, 16, 9, 10, 11, 12, 5, 6, 7, 8, 1, 2, 3, 4, 17),
    "SCR2": (0, 1, 2, 3, 4, 13, 14, 15, 16, 9, 10, 11, 12, 5, 6, 7, 8, 17),
    "SCR3": (0, *range(16, 0, -1), 17),
}


def finite_pieces(curve: LightCurve, settings: LightCurveSettings) -> list[Piece]:
    """The pieces, scrambled and inverted as set, without their non-finite points."""
    pieces = scramble(curve, settings.scramble_type) if settings.scramble_type else curve.pieces
    pieces = tuple(piece for piece in pieces if piece.finite().time.size)
    if not pieces:
        raise LightCurveError(f"{curve.star} has no point left")
    for piece in pieces:  # A user's step may have changed it since it was read.
        piece.check()
    kept = [piece.finite() for piece in pieces]
    return [invert(piece) for piece in kept] if settings.invert_light_curves else kept


def invert(piece: Piece) -> Piece:
    return replace(piece, flux=2 * median(piece.flux) - piece.flux)


def scramble(curve: LightCurve, scramble_type: str) -> tuple[Piece, ...]:
    """Reorder the quarters' flux. Times stay in order, recut to the new pieces' lengths."""
    order = QUARTER_ORDERS[scramble_type]
    for piece in curve.pieces:
        if curve.star.mission != "kepler" or piece.segment not in order:
            raise LightCurveError(f"{piece.path} is not a Kepler quarter, so it cannot be scrambled")
    moved = sorted(curve.pieces, key=lambda piece: order.index(piece.segment or 0))
    cuts = np.cumsum([piece.time.size for piece in moved])[:-1]
    times = np.split(np.concatenate([piece.time for piece in curve.pieces]), cuts)
    numbers = [piece.cadence for piece in curve.pieces if piece.cadence is not None]
    has_numbers = len(numbers) == len(moved)
    cadences = np.split(np.concatenate(numbers), cuts) if has_numbers else [None] * len(moved)
    return tuple(
        replace(piece, time=time, cadence=cadence)
        for piece, time, cadence in zip(moved, times, cadences, strict=True)
    )
