"""Says which flux an event was measured in, and warns where other stars' light makes its depth doubtful."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.measure.transits import Transits

# Below this share of the light, an error in a catalogue's neighbours moves the depth by as much or more.
_LEAST_OWN_LIGHT = 0.5
# Apertures and crowding corrections differ a little from one sector to the next, even for a lone star.
_NATURAL_SCATTER = 0.04
_CHANCE = 1e-3


def flux_used(pieces: Sequence[Piece]) -> str:
    """Names each product and its flux column, as in `spoc PDCSAP_FLUX`."""
    names = (" ".join([piece.product, piece.flux_column, *piece.corrections]) for piece in pieces)
    return "; ".join(dict.fromkeys(names))


def dilution_warnings(pieces: Sequence[Piece], transits: Transits, *, compare_depths: bool) -> Iterator[str]:
    """Depths are measured at the predicted times, so they cannot be compared if the times vary."""
    starts = [piece.time[0] for piece in pieces]
    owners = [pieces[i] for i in np.maximum(np.searchsorted(starts, transits.middle, "right") - 1, 0)]
    if crowded := [piece.crowding for piece in owners if piece.crowding < _LEAST_OWN_LIGHT]:
        yield f"crowded: as little as {min(crowded):.0%} of the light is the star's"
    sectors = [" ".join(str(x) for x in (piece.product, piece.segment) if x is not None) for piece in owners]
    for kind, names in (("products", [piece.product for piece in owners]), ("sectors", sectors)):
        if compare_depths and (difference := _difference(np.array(names)[transits.covered], transits)):
            yield f"depth differs between {kind}: {difference}"
            return


def _difference(names: np.ndarray, transits: Transits) -> str:
    """Describes the two groups of transits that differ most, if the groups' depths disagree."""
    groups, group = np.unique(names, return_inverse=True)
    if groups.size < 2:
        return ""
    depths, weights = transits.depths[transits.covered], transits.weight[transits.covered]
    totals = np.bincount(group, weights)
    means = np.bincount(group, weights * depths) / totals
    inflation = max(float(weights @ (depths - means[group]) ** 2) / max(depths.size - groups.size, 1), 1.0)
    errors = np.sqrt(inflation / totals + (_NATURAL_SCATTER * transits.depth) ** 2)
    sigmas = (means - np.average(means, weights=errors**-2)) / errors
    if special.chdtrc(groups.size - 1, sigmas @ sigmas) > _CHANCE:
        return ""
    return " and ".join(
        f"{1e6 * means[i]:.0f} ppm in {groups[i]}" for i in (sigmas.argmin(), sigmas.argmax())
    )
