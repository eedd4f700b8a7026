"""Simulated planets and eclipsing binaries, and putting them into a light curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exobeam.configs.simulation import USUAL_BINARIES
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.transit_shape import SOLAR_ORBIT_AT_ONE_DAY, transit_flux


@dataclass(frozen=True, slots=True)
class Signal:
    """The truth about one simulated planet or binary."""

    kind: str  # planet, binary (with a secondary), twin (two similar eclipses), background or deep.
    period_days: float
    epoch: float
    radius_ratio: float
    orbit_radii: float
    impact: float
    depth: float  # At mid-transit, after dilution by other light.
    secondary_ratio: float = 0.0  # The depth at phase 0.5, in depths.
    offset_x_pixels: float = 0.0  # From the star's centre of light to the signal's source.
    offset_y_pixels: float = 0.0

    @property
    def duration_days(self) -> float:
        chord = np.sqrt((1 + self.radius_ratio) ** 2 - self.impact**2)
        angle = np.arcsin(min(chord / np.sqrt(self.orbit_radii**2 - self.impact**2), 1.0))
        return float(self.period_days / np.pi * angle)

    @property
    def ephemeris(self) -> Ephemeris:
        """What a transit search would report: it takes a twin's two eclipses for one."""
        period = self.period_days / (2 if self.kind == "twin" else 1)
        return Ephemeris(period, self.epoch, self.duration_days)

    def dip(self, time: Floats, exposure_days: float) -> Floats:
        """The share of the light that is missing at each time."""
        geometry = self.period_days, self.radius_ratio, self.orbit_radii, self.impact
        undiluted = 1 - transit_flux(np.zeros(1), *geometry)[0]
        total = np.zeros(time.size)
        for shift, share in ((0.0, 1.0), (0.5, self.secondary_ratio)):
            phase = fold(time, self.period_days, self.epoch + shift * self.period_days)
            near = (np.abs(phase) < self.duration_days / 2 + exposure_days) & (share > 0)
            shape = 1 - transit_flux(phase[near], *geometry, exposure_days)
            total[near] += shape * share * self.depth / undiluted
        return total


def draw_signal(
    random: np.random.Generator,
    *,
    binary: bool,
    period_days: tuple[float, float],
    depth_ppm: tuple[float, float],
    start: float,
    density: float | None = None,
    density_range: tuple[float, float] = (0.4, 2.5),
    kinds: Sequence[str] = USUAL_BINARIES,
    crowding_pixels: float = 0.0,
) -> Signal:
    """A random signal. Binaries are diluted to planets' depths, so depth alone tells nothing.

    `density` is the star's, in the Sun's; it is drawn from `density_range` unless given.
    """
    period = log_uniform(random, *period_days)
    depth = 1e-6 * log_uniform(random, *depth_ppm)
    kind = str(random.choice(kinds)) if binary else "planet"
    epoch = start + random.uniform(0, period)
    period *= 2 if kind == "twin" else 1
    density = density or log_uniform(random, *density_range)
    orbit = max(SOLAR_ORBIT_AT_ONE_DAY * (density * period**2) ** (1 / 3), 2.0)
    # A planet's radius follows from its depth; 0.92 allows for limb darkening.
    ratio = random.uniform(0.1, 0.45) if binary else 0.92 * np.sqrt(depth)
    secondary = {"binary": (0.1, 0.6), "twin": (0.5, 0.9)}.get(kind, (0.0, 0.0))
    share = random.uniform()
    distance = 0.5 + 2.5 * share if kind == "background" else crowding_pixels * 0.01**share
    angle = random.uniform(0, 2 * np.pi)
    signal = Signal(
        kind=kind,
        period_days=period,
        epoch=float(epoch),
        radius_ratio=float(ratio),
        orbit_radii=orbit,
        impact=random.uniform(0, 0.9),
        depth=depth,
        secondary_ratio=random.uniform(*secondary),
        offset_x_pixels=float(distance * np.cos(angle)),
        offset_y_pixels=float(distance * np.sin(angle)),
    )
    return _undiluted(signal, random) if kind == "deep" else signal


def _undiluted(signal: Signal, random: np.random.Generator) -> Signal:
    """A companion of any size at any impact.

    It may be too dark for a secondary eclipse, or its star's twin.
    """
    ratio = random.uniform(0.3, 0.95)
    impact = random.uniform(0, 1 + 0.8 * ratio)
    orbit = max(signal.orbit_radii, 1.5 * (1 + ratio))
    natural = 1 - transit_flux(np.zeros(1), signal.period_days, ratio, orbit, impact)[0]
    secondary = random.uniform(0.02, 0.7) if random.random() < 0.4 else 0.0
    depth = float(natural * random.uniform(0.3, 0.9))
    return replace(
        signal, radius_ratio=ratio, impact=impact, orbit_radii=orbit, depth=depth, secondary_ratio=secondary
    )


def with_depth(signal: Signal, depth: float) -> Signal:
    """A planet's radius follows from its depth. A binary keeps its shape, and is diluted to the depth."""
    ratio = signal.radius_ratio
    for _ in range(3 if signal.kind == "planet" else 0):
        own = 1 - transit_flux(np.zeros(1), signal.period_days, ratio, signal.orbit_radii, signal.impact)[0]
        ratio = min(ratio * float(np.sqrt(depth / own)), 0.9)
    return replace(signal, radius_ratio=ratio, depth=depth)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def inject(piece: Piece, signal: Signal) -> Piece:
    """A finite piece with the signal in its flux, and in its centroids if it is off the star."""
    exposure = median(np.diff(piece.time)) if piece.time.size > 1 else 0.0
    dip = signal.dip(piece.time, exposure)
    offset = np.array([[signal.offset_x_pixels], [signal.offset_y_pixels]])
    centroids = None if piece.centroids is None else piece.centroids - offset * dip / (1 - dip)
    return replace(piece, flux=piece.flux * (1 - dip), centroids=centroids)
