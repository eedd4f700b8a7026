"""Discounts a few strong transits on a star whose noise has a heavy tail of similar dips."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.transits import Transits, has_edge_between
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.box_fit import sliding_boxes
from exobeam.transforms.numerics.jit import Floats

# A star's noise is taken to be Gaussian up to this many sigma.
_GAUSSIAN_UP_TO = 2.0
# Dips far beyond this are not noise. They are other planets' transits, or glitches that other tests catch.
_HEAVIEST_TAIL = 2.5


def discounted_snr(
    filtered: FilteredCurve,
    event: Ephemeris,
    transits: Transits,
    edges: Floats,
    cut_out_snrs: Iterable[float] = (),
) -> float:
    """Returns the signal-to-noise, with the strongest transits discounted if the star has other such dips.

    Among so many trial periods, any two or three dips line up. So a few transits count only as far as they
    stand out from the star's own noise, whose tail may be far from Gaussian. `cut_out_snrs` are those of
    dips that are no longer in the data, but count towards that tail.
    """
    heaviness = np.clip(_tail_heaviness(filtered, event, edges, cut_out_snrs), 1.0, _HEAVIEST_TAIL)
    snrs = transits.snrs
    discounted_count = 2 if np.count_nonzero(snrs > _GAUSSIAN_UP_TO) >= 5 else 3
    top = np.argsort(-snrs)[:discounted_count]
    snrs[top] = np.minimum(snrs[top], _GAUSSIAN_UP_TO + (snrs[top] - _GAUSSIAN_UP_TO) / heaviness**2)
    return float(snrs @ np.sqrt(transits.weight / transits.weight.sum()))


def _tail_heaviness(
    filtered: FilteredCurve, event: Ephemeris, edges: Floats, cut_out_snrs: Iterable[float]
) -> float:
    """Compares the star's four strongest other dips of this duration with what Gaussian noise would give.

    The result is the ratio of their signal-to-noise, so it is about 1 for Gaussian noise.
    """
    duration = event.duration_days
    dips = filtered.dips(duration)
    middles, sums, weights = sliding_boxes(dips.time, dips.dip, dips.weight, duration, 3)
    usable = np.abs(fold(middles, event.period_days, event.epoch)) > 2 * duration
    usable &= ~has_edge_between(edges, middles - duration - 0.1, middles + duration + 0.1)
    snrs = np.where(usable, sums / np.sqrt(weights), 0.0)
    top_snrs = []
    for _ in range(4):
        strongest = np.argmax(snrs)
        top_snrs.append(snrs[strongest])
        snrs[np.abs(middles - middles[strongest]) < 2 * duration] = 0
    top_snrs += cut_out_snrs
    geometric_mean = np.exp(np.log(np.maximum(sorted(top_snrs)[-4:], 1.0)).mean())
    gaussian_snr = -ndtri(2.2 / max(0.7 * np.count_nonzero(usable), 30))
    return float(geometric_mean / gaussian_snr)
