"""A light curve made ready for a search: binned, cleaned of flares, and weighted by its local noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.adaptive import group_starts, point_sigma, sector_bounds, split_by_cadence
from exobeam.transforms.detrending.detrend import process_light_curve
from exobeam.transforms.detrending.nights import gap_days, joins_nights
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.numerics.robust import MAD_TO_SIGMA, robust_sigma

# Six-minute bins resolve the shortest transits, and cut the work on two-minute data to a third.
_BIN_DAYS = 6 / 1440
_SPIKE_SIGMA = 4.0
_FEWEST_POINTS_FOR_SIGMA = 30
_NOISE_BLOCK = 48


@dataclass(frozen=True)
class Samples:
    """The points of a light curve in time order, as the search reads them.

    A segment is a run of points without a gap, and has a trend of its own. A sector is a run of segments
    that share a noise level and a trend scale: usually one file, so also a quarter or a campaign.

    Attributes:
        dip: the fraction of the star's light that is missing.
        weight: the inverse variance of the white noise.
        exposure_days: the cadence of the sector that each point is in.
        segments: the index at which each segment starts, followed by the number of points.
        sectors: the index at which each sector starts, followed by the number of points.
        has_trend: whether `dip` still holds the star's variability, to be detrended for each trial duration.
        joins_nights: whether the points come in nights, and each segment holds many of those.
    """

    time: Floats
    dip: Floats
    weight: Floats
    exposure_days: Floats
    segments: Ints
    sectors: Ints
    has_trend: bool
    joins_nights: bool

    @property
    def span_days(self) -> float:
        return float(self.time[-1] - self.time[0])

    @cached_property
    def observed_days(self) -> float:
        """The time from the first point to the last, without gaps of 120 days or more."""
        steps = np.diff(self.time)
        return float(steps[steps < 120].sum())

    @cached_property
    def covered_days(self) -> float:
        """The total exposure time."""
        return float(self.exposure_days.sum())

    def select(self, keep: Bools) -> "Samples":
        """Returns the points where `keep` is true, which must include some from every sector."""
        kept_before = np.r_[0, np.cumsum(keep)]
        return Samples(
            time=self.time[keep],
            dip=self.dip[keep],
            weight=self.weight[keep],
            exposure_days=self.exposure_days[keep],
            segments=np.unique(kept_before[self.segments]),
            sectors=kept_before[self.sectors],
            has_trend=self.has_trend,
            joins_nights=self.joins_nights,
        )

    def by_point(self, by_sector: Floats) -> Floats:
        """Expands one value per sector to one value per point."""
        return np.repeat(by_sector, np.diff(self.sectors))

    def by_segment(self, by_sector: Floats) -> Floats:
        """Expands one value per sector to one value per segment."""
        return by_sector[np.searchsorted(self.sectors, self.segments[:-1], "right") - 1]


def bin_pieces(pieces: Sequence[Piece]) -> list[Piece]:
    """Splits pieces (without NaN) where their cadence changes, and averages fast cadences to six minutes."""
    return [piece for piece in map(_bin_piece, split_by_cadence(pieces)) if piece.time.size]


def _bin_piece(piece: Piece) -> Piece:
    starts = group_starts(piece.time, np.array([0, piece.time.size]), _BIN_DAYS)
    if starts.size == piece.time.size:
        return piece
    counts = np.diff(starts, append=piece.time.size)
    time = np.add.reduceat(piece.time, starts) / counts
    flux = np.add.reduceat(piece.flux, starts) / counts
    centroids = None if piece.centroids is None else np.add.reduceat(piece.centroids, starts, axis=1) / counts
    # A bin that has lost most of its cadences is noisier than its weight would say, so it is dropped.
    is_filled = 2 * counts >= median(counts.astype(float))
    binned = replace(
        piece, time=time, flux=flux, cadence=None, centroids=centroids, flux_error=None, motion=None
    )
    return binned.select(is_filled)


def prepare_samples(
    pieces: Sequence[Piece], events: Sequence[Ephemeris], settings: ProcessingSettings
) -> Samples:
    """Joins binned pieces into one series of dips, drops its outliers and weights it by its local noise.

    `events` are masked from the trend against which the outliers are judged.
    """
    curve = process_light_curve(pieces, events, with_events_masked(settings))
    has_trend = settings.normalize_method == "adaptive"
    dip = 1 - curve.flux
    piece_starts = np.searchsorted(curve.time, [piece.time[0] for piece in pieces])
    longest_gap_days = gap_days(curve.time, settings)
    _, sectors = _segment_and_sector_bounds(curve.time, piece_starts, longest_gap_days)
    overall_sigma = point_sigma(curve.flux)
    overall_cadence = median(np.diff(curve.time)) if dip.size > 1 else _BIN_DAYS

    sigma, exposure, keep = np.empty(dip.size), np.empty(dip.size), np.ones(dip.size, bool)
    for start, stop in pairwise(sectors):
        sector, size = slice(start, stop), stop - start
        exposure[sector] = median(np.diff(curve.time[sector])) if size > 2 else overall_cadence
        if size >= _FEWEST_POINTS_FOR_SIGMA:
            sigma[sector] = np.maximum(_local_sigma(curve.flux[sector]), 0.05 * overall_sigma)
        else:
            sigma[sector] = overall_sigma
        keep[sector] = ~_is_outlier(dip[sector] / sigma[sector])
        if has_trend:
            # The trend is put back, to be fitted anew for each duration. The logarithm turns it from a factor
            # into an added term, so that a transit keeps its depth.
            relative_trend = curve.trend[sector] / median(curve.trend[sector])
            dip[sector] -= np.log(np.maximum(relative_trend, 1e-3))
    if np.count_nonzero(keep) < 4:
        raise LightCurveError("it has too few points")

    time = curve.time[keep]
    piece_start_times = curve.time[piece_starts[piece_starts < dip.size]]
    segments, sectors = _segment_and_sector_bounds(
        time, np.searchsorted(time, piece_start_times), longest_gap_days
    )
    weight, is_nightly = sigma[keep] ** -2, joins_nights(curve.time, settings)
    return Samples(time, dip[keep], weight, exposure[keep], segments, sectors, has_trend, is_nightly)


def with_events_masked(settings: ProcessingSettings) -> ProcessingSettings:
    """Returns the settings, changed to mask events from the trend, up to 60% of the points."""
    return settings.model_copy(update={"mask_events": True, "max_masked_fraction": 0.6})


def without_flares(pieces: Sequence[Piece], settings: ProcessingSettings) -> list[Piece]:
    """Drops the points in flares from a light curve that is about to be inverted.

    An inverted flare is a dip, and would count as a false alarm that the real light curve cannot give.
    """
    curve = process_light_curve(pieces, (), settings)
    cleaned = []
    for piece in pieces:
        part = slice(*np.searchsorted(curve.time, [piece.time[0], np.nextafter(piece.time[-1], np.inf)]))
        flux = curve.flux[part]
        if flux.size:
            in_flare = _is_flare((1 - flux) / max(robust_sigma(flux), 1e-9))
            cleaned.append(piece.select(~np.isin(piece.time, curve.time[part][in_flare])))
    return cleaned


def _segment_and_sector_bounds(
    time: Floats, piece_starts: Ints, longest_gap_days: float
) -> tuple[Ints, Ints]:
    pieces = np.union1d(piece_starts, [0, time.size])
    segments = np.union1d(pieces, np.flatnonzero(np.diff(time) > longest_gap_days) + 1)
    return segments, sector_bounds(time, pieces, segments)


def _local_sigma(flux: Floats) -> Floats:
    """Returns the white noise at each point of a sector.

    It is the same throughout, except in blocks that are clearly noisier, as during poor pointing.
    """
    usual_sigma = point_sigma(flux)
    blocks = (flux.size - 2) // _NOISE_BLOCK
    if blocks < 4:
        return np.full(flux.size, usual_sigma)
    second_differences = np.abs(np.diff(flux, 2))[: blocks * _NOISE_BLOCK].reshape(blocks, _NOISE_BLOCK)
    block_medians = np.partition(second_differences, _NOISE_BLOCK // 2)[:, _NOISE_BLOCK // 2]
    block_sigmas = MAD_TO_SIGMA / np.sqrt(6) * block_medians
    # Chance alone moves a block's estimate by a fifth, so only a much larger excess is believed.
    sigmas = np.where(block_sigmas > 1.6 * usual_sigma, block_sigmas / 1.1, usual_sigma)
    return np.interp(np.arange(flux.size), (np.arange(blocks) + 0.5) * _NOISE_BLOCK + 1, sigmas)


def _is_outlier(dips: Floats) -> Bools:
    """Marks flares, high points and isolated low points. `dips` are in units of the white noise."""
    dips = dips / max(robust_sigma(dips), 1.0)
    deeper_neighbour = np.maximum(np.r_[dips[1:], 0], np.r_[0, dips[:-1]])
    is_isolated_low = (dips > _SPIKE_SIGMA) & (deeper_neighbour < 0.25 * dips)
    # A transit can be as short as one long cadence, so isolated low points are kept if there are too many of
    # them to be faults.
    if np.count_nonzero(is_isolated_low) > 4 + 0.003 * dips.size:
        is_isolated_low[:] = False
    return is_isolated_low | (dips < -_SPIKE_SIGMA) | _is_flare(dips)


def _is_flare(dips: Floats) -> Bools:
    """Marks runs of bright points that peak well above the noise, including their decay."""
    is_bright = dips < -1.0
    run = np.cumsum(np.diff(is_bright, prepend=False))
    run_strengths = np.bincount(run, np.minimum(dips + 2.0, 0.0))
    run_lengths = np.bincount(run)
    return np.asarray(is_bright & (run_strengths[run] < -3.0) & (run_lengths[run] > 1))
