"""Whether a box is a run of like transits, or only a glitch or two that happen to line up."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.search.dips import Dips

# The share of the expected signal that must be left when the suspect transits are taken out.
_LEAST_LEFT = 0.65
_GLITCH_SNR = 4.0
_GAP_DAYS = 0.3


@dataclass(frozen=True)
class Transits:
    """Each transit that has any data."""

    middle: Floats
    signal: Floats  # Weighted dips, summed, over the red-noise variance.
    weight: Floats
    covered: Bools  # At least half of its cadences are there.
    at_edge: Bools  # A gap, where trends and detectors are at their worst, is right beside it.
    median_over_mean: float  # Of the dips of all the points in transit.

    def snr(self, keep: Bools | slice = slice(None)) -> float:
        total = self.weight[keep].sum()
        return float(self.signal[keep].sum() / np.sqrt(total)) if total else 0.0

    def holds_up(self, keep: Bools) -> bool:
        """Whether these transits alone are about as deep as all of them."""
        expected = self.snr() * np.sqrt(self.weight[keep].sum() / self.weight.sum())
        return bool(keep.any() and self.snr(keep) >= _LEAST_LEFT * expected)

    def glitches(self) -> Floats:
        """The times of the transits that stand out from the others, or of the one there is."""
        snr = self.signal / np.sqrt(self.weight)
        depth = self.signal / self.weight
        above_others = (depth - (median(depth) if depth.size > 2 else 0.0)) * np.sqrt(self.weight)
        return self.middle[
            (above_others > _GLITCH_SNR) | ((self.at_edge | ~self.covered) & (snr > _GLITCH_SNR))
        ]


def measure_transits(dips: Dips, event: Ephemeris, red_noise: float, observed: Floats) -> Transits:
    """`observed` holds every time with data, before anything was removed: it gives the true gaps."""
    phase = fold(dips.time, event.period_days, event.epoch)
    inside = np.abs(phase) < event.duration_days / 2
    points = dips.select(inside)
    numbers, which, counts = np.unique(
        np.rint((points.time - event.epoch) / event.period_days), return_inverse=True, return_counts=True
    )
    middle = event.epoch + numbers * event.period_days
    gaps = np.flatnonzero(np.diff(observed) > _GAP_DAYS)
    edges = np.sort(np.r_[observed[0], observed[gaps], observed[gaps + 1], observed[-1]])
    reach = event.duration_days + 0.1
    mean = float(points.dip.mean()) if points.time.size else 0.0
    return Transits(
        middle=middle,
        signal=np.bincount(which, points.weight * points.dip) / red_noise**2,
        weight=np.bincount(which, points.weight) / red_noise**2,
        covered=counts >= 0.5 * np.floor(event.duration_days / dips.cadence_days),
        at_edge=np.searchsorted(edges, middle - reach) != np.searchsorted(edges, middle + reach),
        median_over_mean=median(points.dip) / mean if mean > 0 else 0.0,
    )


def objection(transits: Transits, fewest: int) -> str | None:
    """Why these are not a planet's or a binary's transits; None if they could be."""
    if np.count_nonzero(transits.covered) < fewest:
        return "too few transits have data"
    sound = transits.covered & ~transits.at_edge
    if np.count_nonzero(sound) < fewest - 1 or not transits.holds_up(sound):
        return "it rests on a gap's edge"
    depth = transits.signal / transits.weight
    strongest = np.arange(depth.size) == np.argmax(transits.signal)
    mean_depth = transits.signal.sum() / transits.weight.sum()
    # With just enough transits, every one of them has to be there.
    lacking = np.count_nonzero(transits.covered & (depth > 0.4 * mean_depth)) < fewest
    if lacking or not transits.holds_up(~strongest) or median(depth[transits.covered]) < 0.5 * mean_depth:
        return "it rests on a few of its transits"
    if transits.median_over_mean < 0.5:
        return "it rests on a few cadences"
    return None


def repeats(event: Ephemeris, earlier: Iterable[Ephemeris], span_days: float) -> bool:
    """Whether this is an earlier event again, its secondary eclipse, or a harmonic of it."""
    for other in earlier:
        ratio = event.period_days / other.period_days
        simple = Fraction(max(ratio, 1 / ratio)).limit_denominator(3)
        mismatch = abs(max(ratio, 1 / ratio) / simple - 1)
        # Planets in resonance drift apart over the data; harmonics stay locked.
        locked = mismatch * span_days < event.duration_days + other.duration_days
        if (locked and simple.numerator <= 8) or abs(ratio - 1) < 0.01:
            return True
    return False
