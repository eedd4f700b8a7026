"""Variability that repeats strictly. It is taken out whole, or it would come back at each harmonic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.binning import bin_span, fold
from exobeam.transforms.numerics.jit import Floats

_POINTS_PER_BIN, _MOST_BINS = 20, 60
_FEWEST_BINS = _FEWEST_ORBITS = 6


@dataclass(frozen=True, eq=False)
class Pattern:
    """A light curve's `dips` at each `time`, whose fold at this period is to be taken out."""

    period_days: float
    time: Floats
    dips: Floats

    @classmethod
    def of(cls, filtered: FilteredCurve, period_days: float, model: Floats | float = 0.0) -> "Pattern":
        """Takes the dips that a `model` leaves, less a trend that is too stiff to follow the pattern."""
        samples = filtered.samples
        scales_days = np.full(samples.sectors.size - 1, 3 * period_days)
        return cls(
            period_days,
            samples.time,
            filtered.subtract_trend(samples.dip - model, samples.weight, scales_days),
        )

    def taken_from(self, pieces: Sequence[Piece]) -> list[Piece]:
        """Divides each piece by its own fold. One with too few points or orbits is left as it is."""
        period, cleaned = self.period_days, []
        for piece in pieces:
            part = slice(*np.searchsorted(self.time, piece.time[[0, -1]]))
            bins = min((part.stop - part.start) // _POINTS_PER_BIN, _MOST_BINS)
            if bins >= _FEWEST_BINS and piece.time[-1] - piece.time[0] > _FEWEST_ORBITS * period:
                phase = fold(self.time[part], period, 0.0)
                medians = bin_span(phase, self.dips[part], period / 2, bins, period / bins).filled(0.0)
                centres = (np.arange(bins) + 0.5 - bins / 2) * period / bins
                dips = np.interp(fold(piece.time, period, 0.0), centres, medians, period=period)
                piece = replace(piece, flux=piece.flux * np.exp(dips))
            cleaned.append(piece)
        return cleaned


def is_wave(dips: Dips, event: Ephemeris) -> bool:
    """Whether one sine wave, at the event's period or a harmonic of it, fits the fold better than its box.

    A transit spreads its power over many harmonics. Even one that fills a third of its orbit is no wave.
    A signal with too few orbits to be subtracted is left for vetting to judge.
    """
    if dips.time[-1] - dips.time[0] <= _FEWEST_ORBITS * event.period_days:
        return False
    phase, bins = fold(dips.time, event.period_days, event.epoch), 64
    bin_of_point = np.minimum(((phase / event.period_days + 0.5) * bins).astype(np.int64), bins - 1)
    weighted_dips = dips.weight * (dips.dip - np.average(dips.dip, weights=dips.weight))
    harmonics = fft.rfft(np.bincount(bin_of_point, weighted_dips, bins))[1 : bins // 4]
    in_box, total_weight = np.abs(phase) < event.duration_days / 2, dips.weight.sum()
    box_weight = dips.weight[in_box].sum() * (1 - dips.weight[in_box].sum() / total_weight)
    wave_gain = 2 * np.abs(harmonics).max() ** 2 / total_weight
    return bool(wave_gain * box_weight > weighted_dips[in_box].sum() ** 2)
