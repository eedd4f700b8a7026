"""Takes a measured signal out of a light curve, so that the star's other signals are seen without it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.numerics.binning import fold

# A model is good to about a tenth of the depth, so a transit of a higher signal-to-noise would leave a trace.
_STRONGEST_DIVIDED_OUT = 15.0
_CUT_DURATIONS = 1.5
# A signal that fills more of its orbit than this would take too much data with it if it were cut out.
_LONGEST_DUTY_CYCLE_CUT = 0.12


def is_brief(event: Ephemeris) -> bool:
    return event.duration_days < _LONGEST_DUTY_CYCLE_CUT * event.period_days


def without_transits(pieces: Sequence[Piece], measured: MeasuredEvent) -> list[Piece]:
    """Divides the fitted transits out, which keeps what overlaps them. Strong, brief ones are cut out."""
    event, shape = measured.ephemeris, measured.shape
    is_cut = is_brief(event) and measured.transits.snrs.max(initial=0.0) > _STRONGEST_DIVIDED_OUT
    cleaned = []
    for piece in pieces:
        time = piece.time - measured.delays_at(piece.time)
        if shape and time.size > 1 and not is_cut:
            exposure_days = np.full(time.size, np.median(np.diff(piece.time)))
            model = np.exp(-measured.transits.depth * shape.profile(time, exposure_days))
            cleaned.append(replace(piece, flux=piece.flux / model))
        else:
            from_middle = np.abs(fold(time, event.period_days, event.epoch))
            cleaned.append(piece.select(from_middle > _CUT_DURATIONS * event.duration_days / 2))
    return [piece for piece in cleaned if piece.time.size]
