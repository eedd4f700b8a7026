"""Whether a box is a run of like transits, or only a glitch or two that happen to line up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import sliding_boxes
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.glitches import transit_advantage
from exobeam.transforms.search.transits import Transits

ONE_TRANSIT = "it rests on one transit"
# The share of the expected signal that must be left when the suspect transits are taken out.
_LEAST_LEFT = 0.65
_GLITCH_SNR = 4.0
_MOST_JUDGED_ONE_BY_ONE = 6
# In chi-squared: by how much a glitch must fit a dip better than a transit does.
_CLEARLY_BETTER = 6.0
_GAUSSIAN_UP_TO = 2.0
# Dips far beyond this are no noise: they are other planets' transits, or glitches that other tests catch.
_HEAVIEST = 2.5


def objection(
    filters: Filters, event: Ephemeris, transits: Transits, fewest: int, min_snr: float
) -> str | None:
    """Why these are not a planet's or a binary's transits; None if they could be."""
    if np.count_nonzero(transits.covered) < fewest:
        return "too few transits have data"
    whole = transits.covered & transits.two_sided
    sound = whole & ~transits.at_edge
    if (
        np.count_nonzero(whole) < fewest
        or np.count_nonzero(sound) < fewest - 1
        or not _holds_up(transits, sound)
    ):
        return "it rests on a gap's edge"
    depth, strongest = transits.signal / transits.weight, transits.snrs == transits.snrs.max()
    # With just enough transits, every one of them has to be there.
    lacking = np.count_nonzero(whole & (depth > 0.4 * transits.depth)) < fewest
    if (
        lacking
        or not _holds_up(transits, ~strongest)
        or median(depth[transits.covered]) < 0.5 * transits.depth
    ):
        return "it rests on a few of its transits"
    if transits.snr(~strongest) < 0.6 * min_snr:
        return ONE_TRANSIT
    if transits.median_over_mean < 0.5:
        return "it rests on a few cadences"
    shapely = ~is_glitch(filters, event, transits)
    if np.count_nonzero(shapely & whole) < fewest or (not shapely.all() and transits.snr(shapely) < min_snr):
        return "its dips have the shape of glitches"
    return None


def _holds_up(transits: Transits, keep: Bools) -> bool:
    """Whether these transits alone are about as deep as all of them."""
    expected = transits.snr() * np.sqrt(transits.weight[keep].sum() / transits.weight.sum())
    return bool(keep.any() and transits.snr(keep) >= _LEAST_LEFT * expected)


def is_glitch(filters: Filters, event: Ephemeris, transits: Transits) -> Bools:
    """For each transit, whether a glitch fits it clearly better. Only the few strongest are tried."""
    found, snrs = np.zeros(transits.middle.size, bool), transits.snrs
    for at in np.argsort(-snrs)[:_MOST_JUDGED_ONE_BY_ONE]:
        if snrs[at] > 3:
            advantage = shape_advantage(filters, float(transits.middle[at]), event.duration_days)
            found[at] = advantage * snrs[at] ** 2 < -_CLEARLY_BETTER
    return found


def shape_advantage(filters: Filters, middle: float, duration_days: float) -> float:
    samples = filters.samples
    stretch = np.searchsorted(samples.time[samples.stretches[:-1]], middle + duration_days / 2) - 1
    return transit_advantage(
        samples, middle, duration_days, float(filters.filter(duration_days).scales_days[max(int(stretch), 0)])
    )


@dataclass(frozen=True)
class LoneDip:
    """One dip that lifts a peak by itself. It `could_be_transit` if it is whole and has the shape."""

    middle: float
    duration_days: float
    snr: float
    could_be_transit: bool


def lone_dips(filters: Filters, box: Ephemeris, edges: Floats, known: Sequence[LoneDip]) -> list[LoneDip]:
    """The dips of a rejected box that stand out from its others, and that are not `known` yet."""
    middles, sums, weights = _dips_of(filters, box)
    snrs, duration = sums / np.sqrt(weights), box.duration_days
    above_others = snrs - (median(sums / weights) if sums.size > 3 else 0.0) * np.sqrt(weights)
    found = []
    for at in np.flatnonzero(above_others > _GLITCH_SNR)[:_MOST_JUDGED_ONE_BY_ONE]:
        middle = float(middles[at])
        if all(abs(middle - x.middle) > x.duration_days / 2 for x in known):
            is_sound = (
                np.abs(edges - middle).min() > duration + 0.1
                and shape_advantage(filters, middle, duration) > 0
            )
            found.append(LoneDip(middle, duration, float(snrs[at]), bool(is_sound)))
    return found


def snr_without_strongest(filters: Filters, box: Ephemeris) -> float:
    """A quick look, which spares most peaks that one dip has made the work of measuring them."""
    _, sums, weights = _dips_of(filters, box)
    if sums.size < 2:
        return 0.0
    rest = np.arange(sums.size) != np.argmax(sums / np.sqrt(weights))
    return float(sums[rest].sum() / np.sqrt(weights[rest].sum()))


def _dips_of(filters: Filters, box: Ephemeris) -> tuple[Floats, Floats, Floats]:
    """The time, weighted sum and weight of each of a box's dips, as the periodogram sees them."""
    dips = filters.dips(box.duration_days)
    first, last = (dips.time[[0, -1]] - box.epoch) / box.period_days
    middles = box.epoch + box.period_days * np.arange(np.floor(first), last + 1)
    sums, weights = dips.boxes(middles, box.duration_days)
    return middles[weights > 0], sums[weights > 0], weights[weights > 0]


def dips_to_set_aside(found: Sequence[LoneDip]) -> list[LoneDip]:
    """Glitches go first. A dip like a transit may find its fellows once stronger ones are gone."""
    strongest = max((x.snr for x in found), default=0.0)
    has_glitch = any(not x.could_be_transit and x.snr > 0.5 * strongest for x in found)
    return [x for x in found if not x.could_be_transit or (not has_glitch and x.snr > 0.8 * strongest)]


def discounted_snr(
    filters: Filters, event: Ephemeris, transits: Transits, edges: Floats, set_aside: Sequence[LoneDip]
) -> float:
    """The signal-to-noise, with less credit for the strongest transits if the star has other such dips.

    Among so many periods, any two or three dips line up. So a few transits count only as far as they are
    unlike the star's own noise, whose tail may be far from Gaussian.
    """
    snrs, heaviness = (
        transits.snrs,
        np.clip(_tail_heaviness(filters, event, edges, set_aside), 1.0, _HEAVIEST),
    )
    top = np.argsort(-snrs)[: 2 if np.count_nonzero(snrs > _GAUSSIAN_UP_TO) >= 5 else 3]
    snrs[top] = np.minimum(snrs[top], _GAUSSIAN_UP_TO + (snrs[top] - _GAUSSIAN_UP_TO) / heaviness**2)
    return float(snrs @ np.sqrt(transits.weight / transits.weight.sum()))


def _tail_heaviness(filters: Filters, event: Ephemeris, edges: Floats, set_aside: Sequence[LoneDip]) -> float:
    """How far the star's strongest other dips of this length stand beyond what Gaussian noise would give."""
    dips, duration = filters.dips(event.duration_days), event.duration_days
    middles, sums, weights = sliding_boxes(dips.time, dips.dip, dips.weight, duration, 3)
    apart = np.abs(fold(middles, event.period_days, event.epoch)) > 2 * duration
    apart &= np.searchsorted(edges, middles - duration - 0.1) == np.searchsorted(
        edges, middles + duration + 0.1
    )
    snrs, tops = np.where(apart, sums / np.sqrt(weights), 0.0), []
    for _ in range(4):
        tops.append(snrs[at := np.argmax(snrs)])
        snrs[np.abs(middles - middles[at]) < 2 * duration] = 0
    tops += {round(x.middle): x.snr for x in set_aside if x.could_be_transit}.values()
    return float(
        np.exp(np.log(np.maximum(sorted(tops)[-4:], 1.0)).mean())
        / -ndtri(2.2 / max(0.7 * np.count_nonzero(apart), 30))
    )


def repeats(
    event: Ephemeris, transits: Transits, earlier: Iterable[tuple[Ephemeris, float]], span_days: float
) -> bool:
    """Whether this is an earlier event's secondary eclipse, or what is left of it.

    Each comes with its signal-to-noise.

    Two planets near a resonance are not one: their transits fall at different times.
    """
    for other, snr in earlier:
        shorter, longer = sorted((event.period_days, other.period_days))
        multiple = round(longer / shorter)
        is_locked = (
            abs(longer / shorter / multiple - 1) * span_days < event.duration_days + other.duration_days
        )
        # No two planets share an orbit. A binary's far weaker harmonics come from its changing shape.
        if longer / shorter < 1.01 or (is_locked and multiple <= 8 and snr > 10 * transits.snr()):
            return True
        orbits = np.arange(-1, span_days / event.period_days + 1) + np.floor(
            (transits.middle[0] - event.epoch) / event.period_days
        )
        reach = min(1.5 * other.duration_days + event.duration_days, 0.1 * other.period_days)
        beside = (
            np.abs(fold(event.epoch + orbits * event.period_days, other.period_days, other.epoch)) < reach
        )
        if is_locked and beside.mean() > 0.3:
            return True
    return False
