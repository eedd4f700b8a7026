"""One simulated Kepler star: its files' content and the events that a search would report."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.jit import Floats, Ints
from exobeam.transforms.simulation.signals import Signal, draw_signal, inject, log_uniform
from exobeam.transforms.star_ids import StarId

# Above every real KIC id, so that a simulated star is never taken for a real one.
FIRST_STAR_ID = 20_000_001
CADENCE_DAYS = 0.02043359821692
START = 131.5
_QUARTER_CADENCES, _CADENCES_BETWEEN_QUARTERS = 4400, 150
_KINDS = {"planet": 0.4, "binary": 0.3, "variable": 0.15, "junk": 0.15}
_LABELS = {"planet": "PC", "binary": "AFP", "variable": "NTP", "junk": "NTP"}
_REACTION_WHEEL_DUMP = 32


@dataclass(frozen=True)
class SimulatedEvent:
    ephemeris: Ephemeris
    depth_ppm: float
    label: str
    truth: str


@dataclass(frozen=True)
class SimulatedStar:
    star: StarId
    quarters: tuple[tuple[Piece, Ints], ...]  # Each with its quality flags.
    events: tuple[SimulatedEvent, ...]


def simulate_star(index: int, quarters: int, seed: int) -> SimulatedStar:
    """The same index and seed give the same star, however many others there are."""
    random = np.random.default_rng([seed, index])
    star = StarId("kepler", FIRST_STAR_ID + index)
    kind = str(random.choice(list(_KINDS), p=list(_KINDS.values())))
    noise = log_uniform(random, 60e-6, 400e-6)
    stellar = StellarParameters(
        teff_k=round(random.normal(5700, 450)),
        logg=round(random.normal(4.42, 0.12), 3),
        radius_solar=round(log_uniform(random, 0.7, 1.4), 3),
        metallicity=round(random.normal(0, 0.2), 2),
        magnitude=round(12 + 5 * np.log10(noise / 80e-6), 3),
    )
    waves = [(log_uniform(random, 4, 40), log_uniform(random, 1e-4, 8e-3), random.uniform(0, 40))]
    signals, events = _draw_events(random, kind, noise)
    if kind == "variable":  # A pulsation too quick for the trend, whose troughs pass for transits.
        waves.append((events[0].ephemeris.period_days, events[0].depth_ppm / 2e6, events[0].ephemeris.epoch))

    pieces = []
    for quarter in range(1, quarters + 1):
        first = (quarter - 1) * (_QUARTER_CADENCES + _CADENCES_BETWEEN_QUARTERS)
        cadence = first + np.arange(_QUARTER_CADENCES)
        time = START + cadence * CADENCE_DAYS
        flux = np.ones(time.size) - sum(
            size * np.cos(2 * np.pi * (time - low) / period) for period, size, low in waves
        )
        if kind == "junk":
            flux = flux - _glitches(random, time, events[0])
        centroids = random.uniform(50, 1000, (2, 1)) + random.normal(0, 2 * noise, (2, time.size))
        piece = Piece(
            "",
            "kepler-long",
            star,
            quarter,
            time,
            flux,
            "PDCSAP_FLUX",
            1105 + cadence,
            centroids,
            25,
            stellar,
        )
        for signal in signals:
            piece = inject(piece, signal)
        pieces.append((piece, _observe(random, piece, noise)))
    return SimulatedStar(star, tuple(pieces), tuple(events))


def _draw_events(
    random: np.random.Generator, kind: str, noise: float
) -> tuple[list[Signal], list[SimulatedEvent]]:
    if kind in ("variable", "junk"):
        period = log_uniform(random, 0.5, 1.5) if kind == "variable" else log_uniform(random, 2, 25)
        duration = period * 0.25 if kind == "variable" else random.uniform(0.08, 0.4)
        ephemeris = Ephemeris(period, START + random.uniform(0, period), duration)
        return [], [SimulatedEvent(ephemeris, 1e6 * noise * log_uniform(random, 1, 10), _LABELS[kind], kind)]
    depths = (1.5e6 * noise, 150_000.0 if kind == "binary" else 15_000.0)
    count = 1 + (kind == "planet" and random.random() < 0.25)
    signals = [
        draw_signal(random, binary=kind == "binary", period_days=periods, depth_ppm=depths, start=START)
        for periods in ([(1.0, 25.0)] if count == 1 else [(1.0, 6.0), (9.0, 25.0)])
    ]
    return signals, [SimulatedEvent(x.ephemeris, 1e6 * x.depth, _LABELS[kind], x.kind) for x in signals]


def _glitches(random: np.random.Generator, time: Floats, event: SimulatedEvent) -> Floats:
    """Sudden drops in sensitivity that recover slowly, near some of the event's supposed transits."""
    period = event.ephemeris.period_days
    duration = event.ephemeris.duration_days
    starts = np.arange(event.ephemeris.epoch, time[-1], period) - duration / 2
    starts = starts[(starts > time[0]) & (random.random(starts.size) < 0.6)]
    since = time - (starts + random.normal(0, duration / 4, starts.size))[:, None]
    return 1e-6 * event.depth_ppm * np.where(since > 0, np.exp(-np.abs(since) / duration), 0).sum(axis=0)


def _observe(random: np.random.Generator, piece: Piece, noise: float) -> Ints:
    """Add noise, cosmic rays, downlink gaps and lost cadences in place. Returns quality flags."""
    size, flux = piece.time.size, piece.flux
    flux += random.normal(0, noise, size)
    flux[random.integers(0, size, 6)] += noise * random.uniform(4, 15, 6)
    flux *= random.uniform(0.9, 1.1) * 1 / (noise**2 * 1800)
    quality = np.zeros(size, np.int64)
    quality[random.integers(0, 146) :: 146] = _REACTION_WHEEL_DUMP
    flux[quality != 0] = np.nan
    for start in (size // 3, 2 * size // 3):
        gap = slice(start, start + int(random.integers(30, 90)))
        flux[gap] = piece.time[gap] = np.nan
    return quality
