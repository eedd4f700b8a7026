"""Times each transit, and says how far the times are from a strict period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.numerics.jit import Floats

# A transit that is expected to be weaker than this would be timed at some dip in the noise.
_LEAST_SNR, _UNMISTAKABLE_SNR = 3.0, 15.0
_NODES = np.linspace(-1, 1, 33)
# A spot or a glitch can spoil one transit, so none counts as further off than this many errors.
_MOST_SIGMA = 4.0
# Spots move even the best-measured transit by about this fraction of its duration.
_NATURAL_SCATTER = 0.003
# Over hundreds of transits, errors that are a little too small would pass for a variation.
_ERRORS_ERROR, _WEAK_SNR = 1.07, 4.5


@dataclass(frozen=True, slots=True)
class TransitTime:
    """The measured middle of one transit.

    Attributes:
        orbit: the number of periods since the event's fitted epoch.
        time: on the same scale as that epoch, in days.
        error_days: the one-sigma error.
        delay_days: how much later it is than the fitted ephemeris predicts: O-C.
        snr: the signal-to-noise that a transit of the mean depth has in these data.
    """

    orbit: int
    time: float
    error_days: float
    delay_days: float
    snr: float


def time_transits(
    evidence: Evidence, curve: Dips, shape: TransitShape, depth: float
) -> tuple[TransitTime, ...]:
    """Times each whole transit, except one that is too weak or has no dip of half the depth near its time."""
    samples, transits, event, left_out = (
        evidence.filtered.samples,
        evidence.transits,
        shape.ephemeris,
        evidence.left_out,
    )
    expected_snrs = transits.depth * np.sqrt(transits.weight)
    is_wanted = transits.covered & transits.two_sided & (expected_snrs >= _LEAST_SNR)
    curve = replace(curve, time=samples.time)
    timed = _slide(
        curve, samples.exposure_days, shape, depth, transits.middle[is_wanted], expected_snrs[is_wanted]
    )
    # A strong transit that comes far from its time has been taken for a bad interval.
    orbits = np.rint((transits.middle - event.epoch) / event.period_days)
    is_lost = is_wanted & (expected_snrs > _UNMISTAKABLE_SNR) & ~np.isin(orbits, [x.orbit for x in timed])
    if is_lost.any() and left_out.time.size:
        order = np.argsort(np.r_[curve.time, left_out.time])
        time, dip, weight = (
            np.r_[getattr(curve, x), getattr(left_out, x)][order] for x in ("time", "dip", "weight")
        )
        exposure = np.interp(time, samples.time, samples.exposure_days)
        whole = Dips(time, dip, weight, curve.duration_days)
        timed += _slide(whole, exposure, shape, depth, transits.middle[is_lost], expected_snrs[is_lost])
    return tuple(sorted(timed, key=lambda transit: transit.orbit))


def _slide(
    curve: Dips,
    exposure_days: Floats,
    shape: TransitShape,
    depth: float,
    middles: Floats,
    expected_snrs: Floats,
) -> list[TransitTime]:
    """Slides the shape across each expected transit, and gives the median of its time's posterior."""
    event = shape.ephemeris
    if not middles.size:
        return []
    # The stronger the transit, the further it can be followed without meeting a dip in the noise.
    durations = np.clip(expected_snrs / 6, 0.5, 3.0)
    reach = np.minimum(durations * event.duration_days, event.period_days / 4)
    half_width = reach + 0.5 * event.duration_days + exposure_days.max()
    starts, stops = np.searchsorted(curve.time, [middles - half_width, middles + half_width])
    points = np.concatenate([np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)])
    owner = np.repeat(np.arange(middles.size), stops - starts)
    firsts = np.searchsorted(owner, np.arange(middles.size))
    exposure = np.tile(exposure_days[points], _NODES.size)

    for _ in range(4):
        # The arrays have a row for each trial time, and a column for each transit or each point.
        trials = middles + reach * _NODES[:, None]
        phase = curve.time[points] - trials[:, owner]
        model = depth / shape.depth * shape.dip(phase.ravel(), exposure).reshape(phase.shape)
        gains = np.add.reduceat(
            curve.weight[points] * model * (2 * curve.dip[points] - model), firsts, axis=1
        )
        is_narrow = np.count_nonzero(gains > gains.max(axis=0) - 12, axis=0) < 6
        if not is_narrow.any():
            break
        middles = np.where(is_narrow, trials[gains.argmax(axis=0), np.arange(middles.size)], middles)
        reach = np.where(is_narrow, reach / 4, reach)

    chances = np.exp((gains - gains.max(axis=0)) / 2)
    below = (np.cumsum(chances, axis=0) - chances / 2) / chances.sum(axis=0)
    timed = []
    for index in np.flatnonzero(gains.max(axis=0) > 0):
        early, time, late = np.interp([0.1587, 0.5, 0.8413], below[:, index], trials[:, index]).tolist()
        orbit = round((time - event.epoch) / event.period_days)
        delay = time - event.epoch - orbit * event.period_days
        timed.append(TransitTime(orbit, time, (late - early) / 2, delay, float(expected_snrs[index])))
    return timed


def variation_sigma(times: Sequence[TransitTime], duration_days: float) -> float | None:
    """Returns the significance of the times' scatter about their best line; None for fewer than three."""
    if len(times) < 3:
        return None
    orbits, delays, errors, snrs = np.array([(x.orbit, x.delay_days, x.error_days, x.snr) for x in times]).T
    # A weak transit is now and then timed at a dip in the noise, far beyond its error.
    errors = errors * np.hypot(_ERRORS_ERROR, _WEAK_SNR / snrs)
    errors = np.hypot(errors, _NATURAL_SCATTER * duration_days)
    residuals = (delays - np.polyval(np.polyfit(orbits, delays, 1, w=1 / errors), orbits)) / errors
    chi_squared = np.minimum(residuals**2, _MOST_SIGMA**2).sum()
    chance = special.chdtrc(orbits.size - 2, chi_squared)
    return float(max(-special.ndtri(max(chance, 1e-300)), 0.0))
