"""Simulates one Kepler star: its quarters of data, and the events that a search would report on it."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.jit import Floats, Ints
from exobeam.transforms.simulation.signals import Signal, draw_signal, inject, log_uniform
from exobeam.transforms.star_ids import StarId

# Above every real KIC id, so that a simulated star is never taken for a real one.
FIRST_STAR_ID = 20_000_001
CADENCE_DAYS = 0.02043359821692
_START_BKJD = 131.5
_QUARTER_CADENCES, _CADENCES_BETWEEN_QUARTERS = 4400, 150
_KIND_PROBABILITIES = {"planet": 0.4, "binary": 0.3, "variable": 0.15, "junk": 0.15}
_LABELS = {"planet": "PC", "binary": "AFP", "variable": "NTP", "junk": "NTP"}
_REACTION_WHEEL_DUMP = 32  # Kepler's quality flag for it.


@dataclass(frozen=True)
class SimulatedEvent:
    ephemeris: Ephemeris
    depth_ppm: float
    label: str
    truth: str  # What it really is: the kind of its Signal, or `variable` or `junk`.


@dataclass(frozen=True)
class SimulatedStar:
    star: StarId
    quarters: tuple[tuple[Piece, Ints], ...]  # Each with its quality flags.
    events: tuple[SimulatedEvent, ...]


def simulate_star(index: int, quarters: int, seed: int) -> SimulatedStar:
    """Simulates the survey's star number `index`. It depends on the seed, and not on any other star."""
    random = np.random.default_rng([seed, index])
    star = StarId("kepler", FIRST_STAR_ID + index)
    kind = str(random.choice(list(_KIND_PROBABILITIES), p=list(_KIND_PROBABILITIES.values())))
    noise = log_uniform(random, 60e-6, 400e-6)
    stellar = StellarParameters(
        teff_k=round(random.normal(5700, 450)),
        logg=round(random.normal(4.42, 0.12), 3),
        radius_solar=round(log_uniform(random, 0.7, 1.4), 3),
        metallicity=round(random.normal(0, 0.2), 2),
        magnitude=round(12 + 5 * np.log10(noise / 80e-6), 3),
    )
    # The star's variability is a sum of sinusoids, each a period, an amplitude and the time of a minimum.
    waves = [(log_uniform(random, 4, 40), log_uniform(random, 1e-4, 8e-3), random.uniform(0, 40))]
    signals, events = _draw_events(random, kind, noise)
    if kind == "variable":  # It pulsates too quickly to be detrended, and its troughs pass for transits.
        pulsation = events[0]
        waves.append((pulsation.ephemeris.period_days, pulsation.depth_ppm / 2e6, pulsation.ephemeris.epoch))

    pieces = []
    for quarter in range(1, quarters + 1):
        first = (quarter - 1) * (_QUARTER_CADENCES + _CADENCES_BETWEEN_QUARTERS)
        cadence = first + np.arange(_QUARTER_CADENCES)
        time = _START_BKJD + cadence * CADENCE_DAYS
        flux = np.ones(time.size) - sum(
            amplitude * np.cos(2 * np.pi * (time - minimum) / period) for period, amplitude, minimum in waves
        )
        if kind == "junk":
            flux = flux - _glitches(random, time, events[0])
        centroids = random.uniform(50, 1000, (2, 1)) + random.normal(0, 2 * noise, (2, time.size))
        piece = Piece(
            path="",
            product="kepler-long",
            star=star,
            segment=quarter,
            time=time,
            flux=flux,
            flux_column="PDCSAP_FLUX",
            cadence=1105 + cadence,
            centroids=centroids,
            release=25,
            stellar=stellar,
        )
        for signal in signals:
            piece = inject(piece, signal)
        pieces.append((piece, _add_instrument_effects(random, piece, noise)))
    return SimulatedStar(star, tuple(pieces), tuple(events))


def _draw_events(
    random: np.random.Generator, kind: str, noise: float
) -> tuple[list[Signal], list[SimulatedEvent]]:
    """Returns the signals to inject into a star of this kind, and the events that a search would report."""
    if kind in ("variable", "junk"):
        if kind == "variable":
            period = log_uniform(random, 0.5, 1.5)
            duration = period * 0.25
        else:
            period = log_uniform(random, 2, 25)
            duration = random.uniform(0.08, 0.4)
        ephemeris = Ephemeris(period, _START_BKJD + random.uniform(0, period), duration)
        return [], [SimulatedEvent(ephemeris, 1e6 * noise * log_uniform(random, 1, 10), _LABELS[kind], kind)]
    depths = (1.5e6 * noise, 150_000.0 if kind == "binary" else 15_000.0)
    has_two_planets = kind == "planet" and random.random() < 0.25
    period_ranges = [(1.0, 6.0), (9.0, 25.0)] if has_two_planets else [(1.0, 25.0)]
    signals = [
        draw_signal(random, binary=kind == "binary", period_days=periods, depth_ppm=depths, start=_START_BKJD)
        for periods in period_ranges
    ]
    events = [
        SimulatedEvent(signal.ephemeris, 1e6 * signal.depth, _LABELS[kind], signal.kind) for signal in signals
    ]
    return signals, events


def _glitches(random: np.random.Generator, time: Floats, event: SimulatedEvent) -> Floats:
    """Returns the flux lost to sudden, slowly recovering drops in sensitivity near some supposed transits."""
    period = event.ephemeris.period_days
    duration = event.ephemeris.duration_days
    starts = np.arange(event.ephemeris.epoch, time[-1], period) - duration / 2
    starts = starts[(starts > time[0]) & (random.random(starts.size) < 0.6)]
    since = time - (starts + random.normal(0, duration / 4, starts.size))[:, None]
    return 1e-6 * event.depth_ppm * np.where(since > 0, np.exp(-np.abs(since) / duration), 0).sum(axis=0)


def _add_instrument_effects(random: np.random.Generator, piece: Piece, noise: float) -> Ints:
    """Adds noise, cosmic rays, downlink gaps and lost cadences in place, and returns the quality flags."""
    size, flux = piece.time.size, piece.flux
    flux += random.normal(0, noise, size)
    flux[random.integers(0, size, 6)] += noise * random.uniform(4, 15, 6)
    # The level, in electrons a second, is about that at which a 30-minute exposure has this photon noise.
    flux *= random.uniform(0.9, 1.1) * 1 / (noise**2 * 1800)
    quality = np.zeros(size, np.int64)
    quality[random.integers(0, 146) :: 146] = _REACTION_WHEEL_DUMP
    flux[quality != 0] = np.nan
    for start in (size // 3, 2 * size // 3):
        gap = slice(start, start + int(random.integers(30, 90)))
        flux[gap] = piece.time[gap] = np.nan
    return quality
