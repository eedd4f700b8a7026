"""Tests whether a peak is a series of similar transits, or only a few glitches that happen to line up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.glitches import MOST_JUDGED_ONE_BY_ONE, is_glitch, shape_advantage
from exobeam.transforms.measure.transits import Transits
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median

ONE_TRANSIT = "it rests on one transit"
# This fraction of the expected signal-to-noise must be left when the suspect transits are taken out.
_LEAST_SNR_FRACTION_LEFT = 0.65
_LONE_DIP_SNR = 4.0


def reason_to_reject(
    filtered: FilteredCurve, event: Ephemeris, transits: Transits, min_transits: int, min_snr: float
) -> str | None:
    """Returns why these cannot be the transits of a planet or a binary, or None if they could be."""
    if np.count_nonzero(transits.covered) < min_transits:
        return "too few transits have data"
    whole = transits.covered & transits.two_sided
    clear_of_gaps = whole & ~transits.at_edge
    if (
        np.count_nonzero(whole) < min_transits
        or np.count_nonzero(clear_of_gaps) < min_transits - 1
        or not _keeps_its_depth(transits, clear_of_gaps)
    ):
        return "it rests on a gap's edge"
    strongest = transits.snrs == transits.snrs.max()
    # If there are only just enough transits, every one of them has to show the dip.
    shows_dip = whole & (transits.depths > 0.4 * transits.depth)
    if (
        np.count_nonzero(shows_dip) < min_transits
        or not _keeps_its_depth(transits, ~strongest)
        or median(transits.depths[transits.covered]) < 0.5 * transits.depth
    ):
        return "it rests on a few of its transits"
    if transits.snr(~strongest) < 0.6 * min_snr:
        return ONE_TRANSIT
    if transits.median_over_mean < 0.5:
        return "it rests on a few cadences"
    glitches = is_glitch(filtered, event, transits)
    needs_glitches = glitches.any() and transits.snr(~glitches) < min_snr
    if np.count_nonzero(whole & ~glitches) < min_transits or needs_glitches:
        return "its dips have the shape of glitches"
    return None


def _keeps_its_depth(transits: Transits, keep: Bools) -> bool:
    """Whether the transits that `keep` selects are about as deep as all of them together."""
    expected_snr = transits.snr() * np.sqrt(transits.weight[keep].sum() / transits.weight.sum())
    return bool(keep.any() and transits.snr(keep) >= _LEAST_SNR_FRACTION_LEFT * expected_snr)


@dataclass(frozen=True)
class LoneDip:
    """One dip that raises a periodogram peak by itself.

    It `could_be_transit` if it is clear of gaps, and a transit fits it better than a glitch does.
    """

    middle: float
    duration_days: float
    snr: float
    could_be_transit: bool


def lone_dips(
    filtered: FilteredCurve, box: Ephemeris, edges: Floats, known: Sequence[LoneDip]
) -> list[LoneDip]:
    """Returns the dips of a rejected box that stand out from its other dips, and are not `known` yet."""
    middles, sums, weights = _individual_dips(filtered, box)
    duration = box.duration_days
    snrs = sums / np.sqrt(weights)
    typical_depth = median(sums / weights) if sums.size > 3 else 0.0
    excess_snrs = snrs - typical_depth * np.sqrt(weights)
    new_dips = []
    for index in np.flatnonzero(excess_snrs > _LONE_DIP_SNR)[:MOST_JUDGED_ONE_BY_ONE]:
        middle = float(middles[index])
        if all(abs(middle - dip.middle) > dip.duration_days / 2 for dip in known):
            is_clear_of_gaps = np.abs(edges - middle).min() > duration + 0.1
            could_be_transit = is_clear_of_gaps and shape_advantage(filtered, middle, duration) > 0
            new_dips.append(LoneDip(middle, duration, float(snrs[index]), bool(could_be_transit)))
    return new_dips


def snr_without_strongest(filtered: FilteredCurve, box: Ephemeris) -> float:
    """Returns a box's signal-to-noise without its strongest dip.

    This is cheap, and rejects most of the peaks that one dip has caused before they are measured in full.
    """
    _, sums, weights = _individual_dips(filtered, box)
    if sums.size < 2:
        return 0.0
    rest = np.arange(sums.size) != np.argmax(sums / np.sqrt(weights))
    return float(sums[rest].sum() / np.sqrt(weights[rest].sum()))


def _individual_dips(filtered: FilteredCurve, box: Ephemeris) -> tuple[Floats, Floats, Floats]:
    """Returns the time, weighted sum and weight of each of a box's dips, as the periodogram sees them."""
    dips = filtered.dips(box.duration_days)
    middles = dips.transit_times(box)
    sums, weights = dips.boxes(middles, box.duration_days)
    has_data = weights > 0
    return middles[has_data], sums[has_data], weights[has_data]


def dips_to_set_aside(dips: Sequence[LoneDip]) -> list[LoneDip]:
    """Chooses all the glitches and, if none of them is strong, the strongest dips that could be transits.

    The others stay, because they may turn out to be periodic once the stronger dips are gone.
    """
    highest_snr = max((dip.snr for dip in dips), default=0.0)
    glitches = [dip for dip in dips if not dip.could_be_transit]
    if any(glitch.snr > 0.5 * highest_snr for glitch in glitches):
        return glitches
    return [dip for dip in dips if not dip.could_be_transit or dip.snr > 0.8 * highest_snr]


def repeats_earlier_event(
    event: Ephemeris, transits: Transits, earlier: Iterable[tuple[Ephemeris, float]], span_days: float
) -> bool:
    """Whether this is an earlier event's secondary eclipse, or a remnant of that event.

    `earlier` holds each earlier event with its signal-to-noise. Two planets near a resonance are not taken
    for one, because their transits fall at different times.
    """
    for other, other_snr in earlier:
        if relate(event, other, tolerance=0.01).holds:  # No two planets share an orbit.
            return True
        both_durations = event.duration_days + other.duration_days
        in_step = relate(event, other, tolerance=both_durations / span_days, highest_multiple=np.inf)
        if not in_step.holds:
            continue
        # A binary's stars are distorted, which gives far weaker signals at harmonics of its period.
        if in_step.multiple <= 8 and other_snr > 10 * transits.snr():
            return True
        first_orbit = np.floor((transits.middle[0] - event.epoch) / event.period_days)
        orbits = np.arange(-1, span_days / event.period_days + 1) + first_orbit
        from_other = np.abs(fold(event.epoch + orbits * event.period_days, other.period_days, other.epoch))
        coincides = from_other < min(1.5 * other.duration_days + event.duration_days, 0.1 * other.period_days)
        if coincides.mean() > 0.3:
            return True
    return False
