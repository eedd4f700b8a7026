"""Simulated planets and eclipsing binaries, and putting them into a light curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exobeam.configs.simulation import USUAL_BINARIES
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median
from exobeam.transforms.transit_shape import SOLAR_ORBIT_AT_ONE_DAY, transit_flux


@dataclass(frozen=True, slots=True)
class Signal:
    """The true parameters of one simulated planet or eclipsing binary, on a circular orbit.

    Attributes:
        kind: `planet`; `binary`, which has a secondary eclipse; `twin`, a binary with two similar eclipses;
            `background`, a binary that lies off the target star; or `deep`, a binary that is not diluted to
            a planet's depth.
        period_days: the orbital period, in days.
        epoch: the middle of one primary transit, in days since BJD 2454833.
        radius_ratio: the companion's radius divided by the star's.
        orbit_radii: the radius of the orbit, in stellar radii.
        impact: the impact parameter, in stellar radii.
        depth: the fraction of the light that is missing at mid-transit, after dilution by other light.
        secondary_ratio: the depth of the secondary eclipse, at phase 0.5, as a fraction of `depth`.
        offset_x_pixels: the offset in x from the star's centre of light to the signal's source, in pixels.
        offset_y_pixels: the same offset in y, in pixels.
    """

    kind: str
    period_days: float
    epoch: float
    radius_ratio: float
    orbit_radii: float
    impact: float
    depth: float
    secondary_ratio: float = 0.0
    offset_x_pixels: float = 0.0
    offset_y_pixels: float = 0.0

    @property
    def duration_days(self) -> float:
        """The time from first to last contact, in days."""
        chord = np.sqrt((1 + self.radius_ratio) ** 2 - self.impact**2)
        angle = np.arcsin(min(chord / np.sqrt(self.orbit_radii**2 - self.impact**2), 1.0))
        return float(self.period_days / np.pi * angle)

    @property
    def ephemeris(self) -> Ephemeris:
        """The ephemeris that a search would report. For a twin, that has half the true period.

        A search takes a twin's two similar eclipses for the same one.
        """
        period = self.period_days / (2 if self.kind == "twin" else 1)
        return Ephemeris(period, self.epoch, self.duration_days)

    def dip(self, time: Floats, exposure_days: float) -> Floats:
        """Returns the fraction of the light that is missing at each time.

        Args:
            time: the middle of each exposure, in days since BJD 2454833.
            exposure_days: the length of an exposure, in days, over which the dip is averaged.
        """
        geometry = self.period_days, self.radius_ratio, self.orbit_radii, self.impact
        undiluted = _central_depth(*geometry)
        total = np.zeros(time.size)
        for eclipse_phase, relative_depth in ((0.0, 1.0), (0.5, self.secondary_ratio)):
            phase = fold(time, self.period_days, self.epoch + eclipse_phase * self.period_days)
            near = (np.abs(phase) < self.duration_days / 2 + exposure_days) & (relative_depth > 0)
            shape = 1 - transit_flux(phase[near], *geometry, exposure_days)
            total[near] += shape * relative_depth * self.depth / undiluted
        return total


def _central_depth(period_days: float, radius_ratio: float, orbit_radii: float, impact: float) -> float:
    """Returns the depth at mid-transit that this geometry gives without dilution."""
    return 1 - transit_flux(np.zeros(1), period_days, radius_ratio, orbit_radii, impact)[0]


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
    """Draws a random planet, or if `binary` is true, an eclipsing binary of one of the `kinds`.

    Binaries other than `deep` ones are diluted to planets' depths, so that depth alone tells nothing. The
    period and depth are log-uniform in their ranges, and the epoch falls within one period of `start`.
    `density` is the star's, in solar units; it is drawn from `density_range` unless given. A signal on
    the star itself lies up to `crowding_pixels` from the centre of light.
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
    secondary_range = {"binary": (0.1, 0.6), "twin": (0.5, 0.9)}.get(kind, (0.0, 0.0))
    share = random.uniform()
    offset_pixels = 0.5 + 2.5 * share if kind == "background" else crowding_pixels * 0.01**share
    angle = random.uniform(0, 2 * np.pi)
    signal = Signal(
        kind=kind,
        period_days=period,
        epoch=float(epoch),
        radius_ratio=float(ratio),
        orbit_radii=orbit,
        impact=random.uniform(0, 0.9),
        depth=depth,
        secondary_ratio=random.uniform(*secondary_range),
        offset_x_pixels=float(offset_pixels * np.cos(angle)),
        offset_y_pixels=float(offset_pixels * np.sin(angle)),
    )
    return _as_deep_binary(signal, random) if kind == "deep" else signal


def _as_deep_binary(signal: Signal, random: np.random.Generator) -> Signal:
    """Redraws a signal as a deep binary, with a companion of any size at any impact parameter.

    The companion may be too dark to give a secondary eclipse, or nearly as bright as its star.
    """
    ratio = random.uniform(0.3, 0.95)
    impact = random.uniform(0, 1 + 0.8 * ratio)
    orbit = max(signal.orbit_radii, 1.5 * (1 + ratio))
    undiluted = _central_depth(signal.period_days, ratio, orbit, impact)
    secondary = random.uniform(0.02, 0.7) if random.random() < 0.4 else 0.0
    depth = float(undiluted * random.uniform(0.3, 0.9))
    return replace(
        signal, radius_ratio=ratio, impact=impact, orbit_radii=orbit, depth=depth, secondary_ratio=secondary
    )


def with_depth(signal: Signal, depth: float) -> Signal:
    """Returns the signal at another depth. A planet is resized to give it, and a binary is only diluted."""
    ratio = signal.radius_ratio
    if signal.kind == "planet":
        for _ in range(3):  # The depth goes nearly as the square of the radius, so a few rounds are enough.
            current_depth = _central_depth(signal.period_days, ratio, signal.orbit_radii, signal.impact)
            ratio = min(ratio * float(np.sqrt(depth / current_depth)), 0.9)
    return replace(signal, radius_ratio=ratio, depth=depth)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def inject(piece: Piece, signal: Signal) -> Piece:
    """Puts the signal into a finite piece's flux, and into its centroids if its source is off the star."""
    exposure = median(np.diff(piece.time)) if piece.time.size > 1 else 0.0
    dip = signal.dip(piece.time, exposure)
    offset = np.array([[signal.offset_x_pixels], [signal.offset_y_pixels]])
    centroids = None if piece.centroids is None else piece.centroids - offset * dip / (1 - dip)
    return replace(piece, flux=piece.flux * (1 - dip), centroids=centroids)
