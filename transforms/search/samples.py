"""A light curve made ready for a search: binned, cleaned of flares, and weighted by its local noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA, robust_sigma
from exobeam.transforms.processing.adaptive_trend import by_cadence, group_starts, point_sigma, stretch_bounds
from exobeam.transforms.processing.detrending import process_light_curve

# Short enough for the quickest transits, and a third of the work at two minutes.
_BIN_DAYS = 6 / 1440
_SPIKE_SIGMA = 4.0
_FEWEST_FOR_A_SIGMA = 30
_NOISE_BLOCK = 48


@dataclass(frozen=True)
class Samples:
    """Points in time order. `segments` and `stretches` are bounds, as in `adaptive_trend`.

    Attributes:
        dip: the share of the light that is missing.
        weight: the inverse variance of the white noise.
        exposure_days: the cadence of each point's own piece.
        has_trend: whether the star's variability is still in `dip`, to be filtered for each duration.
    """

    time: Floats
    dip: Floats
    weight: Floats
    exposure_days: Floats
    segments: Ints
    stretches: Ints
    has_trend: bool

    @property
    def span_days(self) -> float:
        return float(self.time[-1] - self.time[0])

    @cached_property
    def observed_days(self) -> float:
        """The span, less any gap of months."""
        steps = np.diff(self.time)
        return float(steps[steps < 120].sum())

    @cached_property
    def covered_days(self) -> float:
        """The time that has data."""
        return float(self.exposure_days.sum())

    def select(self, keep: Bools) -> "Samples":
        """It must leave every stretch some points."""
        before = np.r_[0, np.cumsum(keep)]
        time, dip, weight, exposure = (
            x[keep] for x in (self.time, self.dip, self.weight, self.exposure_days)
        )
        return Samples(
            time,
            dip,
            weight,
            exposure,
            np.unique(before[self.segments]),
            before[self.stretches],
            self.has_trend,
        )

    def by_point(self, by_stretch: Floats) -> Floats:
        return np.repeat(by_stretch, np.diff(self.stretches))

    def by_segment(self, by_stretch: Floats) -> Floats:
        return by_stretch[np.searchsorted(self.stretches, self.segments[:-1], "right") - 1]


def binned(pieces: Sequence[Piece]) -> list[Piece]:
    """Finite pieces of one cadence each, with fast cadences averaged in groups."""
    return [piece for piece in map(_binned, by_cadence(pieces)) if piece.time.size]


def _binned(piece: Piece) -> Piece:
    starts = group_starts(piece.time, np.array([0, piece.time.size]), _BIN_DAYS)
    if starts.size == piece.time.size:
        return piece
    counts = np.diff(starts, append=piece.time.size)
    time, flux = (np.add.reduceat(x, starts) / counts for x in (piece.time, piece.flux))
    centroids = None if piece.centroids is None else np.add.reduceat(piece.centroids, starts, axis=1) / counts
    # A group that has lost most of its cadences is noisier than its weight would say.
    return replace(piece, time=time, flux=flux, cadence=None, centroids=centroids).select(
        2 * counts >= median(counts.astype(float))
    )


def take_samples(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Samples:
    """From `binned` pieces. `events` are masked from the trend against which outliers are judged."""
    curve = process_light_curve(pieces, events, masking(settings))
    has_trend, dip = settings.normalize_method == "adaptive", 1 - curve.flux
    starts = np.searchsorted(curve.time, [piece.time[0] for piece in pieces])
    _, stretches = _bounds(curve.time, starts, settings.gap_width)
    sigma, exposure, keep = np.empty(dip.size), np.empty(dip.size), np.ones(dip.size, bool)
    overall, cadence = point_sigma(curve.flux), median(np.diff(curve.time)) if dip.size > 1 else _BIN_DAYS
    for part in (slice(*x) for x in pairwise(stretches)):
        size = part.stop - part.start
        exposure[part] = median(np.diff(curve.time[part])) if size > 2 else cadence
        sigma[part] = (
            np.maximum(_local_sigma(curve.flux[part]), 0.05 * overall)
            if size >= _FEWEST_FOR_A_SIGMA
            else overall
        )
        keep[part] = ~_is_outlier(dip[part] / sigma[part])
        if has_trend:
            level = curve.trend[part] / median(curve.trend[part])
            # The logarithm turns the trend from a factor into a term, so that a transit keeps its depth.
            dip[part] -= np.log(np.maximum(level, 1e-3))
    if np.count_nonzero(keep) < 4:
        raise LightCurveError("it has too few points")
    time = curve.time[keep]
    segments, stretches = _bounds(
        time, np.searchsorted(time, curve.time[starts[starts < dip.size]]), settings.gap_width
    )
    return Samples(time, dip[keep], sigma[keep] ** -2, exposure[keep], segments, stretches, has_trend)


def masking(settings: ProcessingSettings) -> ProcessingSettings:
    return settings.model_copy(update={"mask_events": True, "max_masked_fraction": 0.6})


def without_flares(pieces: Sequence[Piece], settings: ProcessingSettings) -> list[Piece]:
    """Inverted, a flare would be a dip, and would count as a false alarm that the real curve cannot give."""
    curve, kept = process_light_curve(pieces, (), settings), []
    for piece in pieces:
        part = slice(*np.searchsorted(curve.time, [piece.time[0], np.nextafter(piece.time[-1], np.inf)]))
        if (flux := curve.flux[part]).size:
            flaring = _is_flare((1 - flux) / max(robust_sigma(flux), 1e-9))
            kept.append(piece.select(~np.isin(piece.time, curve.time[part][flaring])))
    return kept


def _bounds(time: Floats, piece_starts: Ints, gap_days: float) -> tuple[Ints, Ints]:
    pieces = np.union1d(piece_starts, [0, time.size])
    segments = np.union1d(pieces, np.flatnonzero(np.diff(time) > gap_days) + 1)
    return segments, stretch_bounds(time, pieces, segments)


def _local_sigma(flux: Floats) -> Floats:
    """A stretch's white noise, raised wherever it is clearly worse, as in a spell of poor pointing."""
    usual, blocks = point_sigma(flux), (flux.size - 2) // _NOISE_BLOCK
    if blocks < 4:
        return np.full(flux.size, usual)
    steps = np.abs(np.diff(flux, 2))[: blocks * _NOISE_BLOCK].reshape(blocks, _NOISE_BLOCK)
    local = MAD_TO_SIGMA / np.sqrt(6) * np.partition(steps, _NOISE_BLOCK // 2)[:, _NOISE_BLOCK // 2]
    # Chance alone moves a block's estimate by a fifth.
    raised = np.where(local > 1.6 * usual, local / 1.1, usual)
    return np.interp(np.arange(flux.size), (np.arange(blocks) + 0.5) * _NOISE_BLOCK + 1, raised)


def _is_outlier(dips: Floats) -> Bools:
    """Flares, high points and lone low points, among dips in units of the white noise."""
    dips = dips / max(robust_sigma(dips), 1.0)
    neighbours = np.maximum(np.r_[dips[1:], 0], np.r_[0, dips[:-1]])
    lone = (dips > _SPIKE_SIGMA) & (neighbours < 0.25 * dips)
    # A transit can be as short as a slow cadence. If so, the lone low points are too many to be faults.
    if np.count_nonzero(lone) > 4 + 0.003 * dips.size:
        lone[:] = False
    return lone | (dips < -_SPIKE_SIGMA) | _is_flare(dips)


def _is_flare(dips: Floats) -> Bools:
    """Runs of bright points that peak well above the noise, with their decay."""
    run = np.cumsum(np.diff(bright := dips < -1.0, prepend=False))
    strength = np.bincount(run, np.minimum(dips + 2.0, 0.0))
    return np.asarray(bright & (strength[run] < -3.0) & (np.bincount(run)[run] > 1))
