"""Recognises variability that a box has matched, and removes it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.numerics.binning import bin_span, fold


def without_pattern(pieces: Sequence[Piece], event: Ephemeris, dips: Dips) -> list[Piece]:
    """Removes variability of any shape at the event's period, using each piece's own binned fold of `dips`.

    A piece with too few points or orbits to give such a fold is left as it is.
    """
    period = event.period_days
    cleaned = []
    for piece in pieces:
        part = slice(*np.searchsorted(dips.time, piece.time[[0, -1]]))
        bins = min((part.stop - part.start) // 25, 40)
        if bins >= 6 and piece.time[-1] - piece.time[0] > 4 * period:
            phase = fold(dips.time[part], period, 0.0)
            pattern = bin_span(phase, dips.dip[part], period / 2, bins, period / bins).filled(0.0)
            bin_centres = (np.arange(bins) + 0.5 - bins / 2) * period / bins
            pattern_dips = np.interp(fold(piece.time, period, 0.0), bin_centres, pattern, period=period)
            piece = replace(piece, flux=piece.flux * np.exp(pattern_dips))
        cleaned.append(piece)
    return cleaned


def strongest_wave(dips: Dips, event: Ephemeris) -> tuple[float, float]:
    """Returns the period of the fold's strongest harmonic, and its signal-to-noise divided by the box's.

    A transit spreads its power over many harmonics, so its ratio stays under about 0.7.
    """
    period = event.period_days
    duty_cycle = event.duration_days / period
    phase = fold(dips.time, period, event.epoch)
    bins = int(np.clip(12 / duty_cycle, 32, 1024))
    bin_of_point = np.minimum(((phase / period + 0.5) * bins).astype(np.int64), bins - 1)
    weighted_dips = dips.weight * (dips.dip - np.average(dips.dip, weights=dips.weight))
    total_weight = dips.weight.sum()
    harmonics = fft.rfft(np.bincount(bin_of_point, weighted_dips, bins))[1 : bins // 4]
    wave_snrs = np.abs(harmonics) / np.sqrt(total_weight / 2)

    in_box = np.abs(phase) < event.duration_days / 2
    box_weight = dips.weight[in_box].sum()
    box_snr = weighted_dips[in_box].sum() / np.sqrt(max(box_weight * (1 - box_weight / total_weight), 1e-300))
    return period / (1 + int(np.argmax(wave_snrs))), float(wave_snrs.max() / max(box_snr, 1e-9))
