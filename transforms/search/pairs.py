"""Pairs dips of like depth and duration, which a stronger dip's many peaks would hide in a periodogram."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.boxes import Box, refine
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.transits import measure_transits
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.dip_series import LEAST_LEFT, NATURAL_SCATTER, DipSeries
from exobeam.transforms.search.single_transits import strongest_dips

_DURATIONS_DAYS = np.geomspace(0.015, 4, 75)
# One box for both dips may fit worse than a box for each by this much in chi-squared.
_MOST_MISFIT = 25.0
# A dip of this signal-to-noise is surely no noise.
_SURE_SNR = 6.0
# The period may put further transits in the data. With those, this share of the pair's signal must be left.
_LEAST_SHARE_KEPT = 0.85


@dataclass(frozen=True)
class _Dip:
    """The middle, weighted sum and weight of the box that fits a dip best, at each of `_DURATIONS_DAYS`."""

    middles: Floats
    sums: Floats
    weights: Floats
    snr: float
    is_two_sided: bool

    @classmethod
    def near(cls, rough: Ephemeris, filtered: FilteredCurve, edges: Floats) -> "_Dip":
        box = refine(filtered.dips(rough.duration_days), rough).ephemeris
        transit = measure_transits(filtered, box, edges)
        middles = box.epoch + box.duration_days * np.linspace(-0.5, 0.5, 25)
        sums, weights = transit.curve.boxes(middles, _DURATIONS_DAYS[:, None])
        # The trend was fitted for this box, and would spoil a much longer or shorter one.
        sums *= np.abs(np.log2(_DURATIONS_DAYS / box.duration_days))[:, None] < 1.2
        best = np.arange(_DURATIONS_DAYS.size), np.argmax(sums / np.sqrt(weights + 1e-300), axis=1)
        return cls(
            middles[best[1]], sums[best], weights[best] + 1e-300, transit.snr(), bool(transit.two_sided.all())
        )

    @property
    def gain(self) -> float:
        return float(np.max(self.sums * np.abs(self.sums) / self.weights))

    @property
    def doubt(self) -> float:
        """A penalty in chi-squared for a dip that may be noise or a ramp."""
        return max(_SURE_SNR**2 - self.snr**2, 0.0) / 2 + _SURE_SNR * (not self.is_two_sided)


def like_pairs(filtered: FilteredCurve, edges: Floats, min_snr: float) -> list[Box]:
    """Returns a box through each pair of strong dips that could be one planet's, the likeliest first."""
    rough = list(strongest_dips(filtered, LEAST_LEFT * min_snr))
    dips = [_Dip.near(box, filtered, edges) for box in rough] if len(rough) > 1 else []
    ranked = []
    for one, other in combinations([dip for dip in dips if dip.snr > min_snr / 2], 2):
        sums = one.sums + other.sums
        gains = sums * np.abs(sums) / (one.weights + other.weights)
        best = int(np.argmax(gains))
        misfit = (one.gain + other.gain - gains[best]) / (1 + NATURAL_SCATTER**2 * gains[best] / 2)
        period, duration = abs(one.middles[best] - other.middles[best]), _DURATIONS_DAYS[best]
        if misfit < _MOST_MISFIT and period > 5 * duration:
            event = Ephemeris(float(period), float(one.middles[best]), float(duration))
            snr, _ = filtered.dips(duration).snr_and_depth(event)
            if snr > _LEAST_SHARE_KEPT * np.linalg.norm(np.sort(DipSeries.of(filtered, event).snrs)[-2:]):
                ranked.append((misfit + one.doubt + other.doubt - 2 * np.log(snr), Box(event, snr)))
    return [box for _, box in sorted(ranked, key=lambda entry: entry[0])]
