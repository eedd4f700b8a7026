"""Corrects aperture flux for the light of other stars."""

from dataclasses import replace

import numpy as np

from exobeam.configs.products import Header
from exobeam.transforms.lightcurves.curve import Piece


def crowding_of(*headers: Header) -> float:
    """Returns CROWDSAP, the fraction of the aperture's light that is the star's, or NaN."""
    values = (header.get("CROWDSAP") for header in headers)
    return next((float(x) for x in values if isinstance(x, int | float) and 0 < x <= 1), np.nan)


def without_neighbours(piece: Piece, flux_origin: str) -> Piece:
    """Subtracts the neighbours' constant light from SAP flux. The missions have done so for PDCSAP flux."""
    flux = piece.finite().flux
    if flux_origin.upper() != "SAP_FLUX" or not (piece.crowding < 1 and flux.size):
        return piece
    others = (1 - piece.crowding) * np.median(flux)
    return replace(piece, flux=piece.flux - others, corrections=(*piece.corrections, "uncrowded"))
