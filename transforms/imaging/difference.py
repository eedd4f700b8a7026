"""The difference image of an event in one pixel file, after Bryson et al. 2013 (PASP 125, 889)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.pixel_file import Cadences
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA

# A pixel's white noise counts as this many null images, when those say how much noisier it really is.
_PRIOR_NULLS = 6
_OUTLIER_SIGMA = 5.0
_FEWEST_PIXELS = 6


@dataclass(frozen=True)
class Images:
    """An event's images, in electrons a second.

    Attributes:
        direct: the mean beside the transits.
        difference: that, less the mean in transit.
        error: each pixel's error in `difference`. It is infinite for a pixel that was not read.
        nulls: difference images from times without a transit, each scaled to have the same errors.
    """

    direct: Floats
    difference: Floats
    error: Floats
    nulls: Floats
    transits: int


@dataclass(frozen=True)
class Windows:
    """The days from mid-transit at which the transit's core ends, and at which its flanks start and end."""

    core: float
    near: float
    far: float

    @classmethod
    def of(cls, event: Ephemeris, exposure_days: float) -> "Windows":
        duration = event.duration_days
        near = 0.6 * duration + exposure_days / 2
        far = min(near + max(duration, 3 * exposure_days), event.period_days - near)
        return cls(max(0.42 * duration, exposure_days / 2), near, far)

    @property
    def null_offset(self) -> float:
        return self.far + self.near


def difference_images(
    cadences: Cadences, event: Ephemeris, others: Sequence[Ephemeris], windows: Windows
) -> Images | None:
    """Returns None if no transit has data in it and on both sides."""
    time, shape = cadences.time, cadences.flux.shape[1:]
    if time.size < 5:
        return None
    is_read = np.isfinite(cadences.flux).mean(axis=0).ravel() > 0.9
    flux = cadences.flux.reshape(time.size, -1)[:, is_read]
    # An event at the same period, such as a secondary eclipse, must not take this one's own cadences.
    usable = np.isfinite(flux).all(axis=1) & ~in_transits(time, others, 1.2, 0.5)
    outside = usable & ~in_transits(time, [event], 2 * windows.near / event.duration_days)
    if np.count_nonzero(outside) < 4 or np.count_nonzero(is_read) < _FEWEST_PIXELS:
        return None
    direct = np.median(flux[outside], axis=0)
    flux, sigma = _steadied(np.nan_to_num(flux), cadences.motion, outside)

    def dips_at(middles: Floats, inside: Bools) -> tuple[Floats, Floats]:
        found = [
            dip for middle in middles if (dip := _dip(time - middle, flux, sigma, inside, outside, windows))
        ]
        return np.reshape([x for x, _ in found], (-1, sigma.size)), np.array([x for _, x in found])

    middles = event.epoch + event.period_days * np.unique(np.rint((time - event.epoch) / event.period_days))
    dips, weights = dips_at(middles, usable)
    if not weights.size:
        return None
    nulls, null_weights = dips_at(
        np.r_[middles - windows.null_offset, middles + windows.null_offset], outside
    )
    nulls = nulls * np.sqrt(null_weights / weights.sum())[:, None]
    variance = sigma**2 / weights.sum()
    # A variable neighbour makes its own pixels noisy over the length of a transit.
    variance = np.maximum(
        (np.sum(nulls**2, axis=0) + _PRIOR_NULLS * variance) / (len(nulls) + _PRIOR_NULLS), variance
    )

    def as_images(values: Floats, blank: float) -> Floats:
        images = np.full((*values.shape[:-1], is_read.size), blank)
        images[..., is_read] = values
        return images.reshape(*values.shape[:-1], *shape)

    mean = weights @ dips / weights.sum()
    return Images(
        as_images(direct, np.nan),
        as_images(mean, np.nan),
        as_images(np.sqrt(variance), np.inf),
        as_images(nulls, 0.0),
        weights.size,
    )


def _steadied(flux: Floats, motion: Floats, outside: Bools) -> tuple[Floats, Floats]:
    """Takes the pointing's jitter out of each pixel, and returns the flux with each pixel's white noise."""
    x, y = np.nan_to_num(motion - np.nanmedian(np.nan_to_num(motion), axis=1, keepdims=True))
    terms = np.transpose([x, y, x * x, x * y, y * y])
    # The steps from one cadence to the next hold the jitter, and little of the stars' own changes.
    steps, moves = np.diff(flux[outside], axis=0), np.diff(terms[outside], axis=0)
    if len(steps) > 6 * terms.shape[1]:
        size = np.abs(steps).sum(axis=1)
        usual = size < 4 * np.quantile(size, 0.9)
        flux = flux - terms @ np.linalg.lstsq(moves[usual], steps[usual], rcond=1e-6)[0]
    sigma = MAD_TO_SIGMA * np.median(np.abs(np.diff(flux[outside], axis=0)), axis=0) / np.sqrt(2)
    return flux, np.maximum(sigma, max(0.3 * np.median(sigma), 1e-9))


def _dip(
    phase: Floats, flux: Floats, sigma: Floats, inside: Bools, outside: Bools, windows: Windows
) -> tuple[Floats, float] | None:
    """Returns each pixel's dip below the line between its flanks, and the dip's weight in cadences."""
    far, near, core = windows.far, windows.near, windows.core
    ends = np.searchsorted(phase, [-far, -near, -core, core, near, far]).reshape(3, 2)
    groups = [
        start + np.flatnonzero(mask[start:stop])
        for (start, stop), mask in zip(ends, (outside, inside, outside), strict=True)
    ]
    if not all(group.size for group in groups):
        return None
    means = []
    for group in groups:
        # A cosmic ray spoils one pixel in one cadence. A deep transit's ingress is not one.
        middle = np.median(flux[group], axis=0)
        spread = np.maximum(sigma, MAD_TO_SIGMA * np.median(np.abs(flux[group] - middle), axis=0))
        means.append(
            np.where(np.abs(flux[group] - middle) > _OUTLIER_SIGMA * spread, middle, flux[group]).mean(axis=0)
        )
    before, during, after = (phase[group].mean() for group in groups)
    shares = np.array([after - during, before - after, during - before]) / (after - before)
    return shares @ means, float(1 / np.sum(shares**2 / [group.size for group in groups]))
