"""Everything that the tests look at for one event, each measured when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.smoothing import smooth
from exobeam.transforms.processing.masks import in_transits
from exobeam.transforms.search.boxes import refine
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.samples import Samples
from exobeam.transforms.search.transits import Transits, measure_transits
from exobeam.transforms.vetting.centroids import CentroidShift, centroid_shift
from exobeam.transforms.vetting.parameters import TransitFit, fit_parameters

_LONGEST_IN_WAVES_DAYS = 10.0
_CLEAR_ECLIPSE_SNR = 15.0


@dataclass(frozen=True)
class Secondary:
    """The strongest other eclipse. `phase` is from 0 to 1, and noise alone reaches `by_chance` sigma."""

    phase: float
    depth: float
    error: float
    by_chance: float

    @property
    def sigma(self) -> float:
        return self.depth / self.error


@dataclass(frozen=True)
class Wave:
    """A wave locked to the orbit, outside the transits.

    A positive `dimming` has its minimum at the transit.
    """

    period_days: float
    dimming: float
    error: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """One event, on a light curve from which the star's other events have been taken out.

    Attributes:
        stellar: the star's parameters, NaN where unknown.
        mission: kepler, k2, tess or other.

    A test of your own can rely on those two, and on `ephemeris`, `time`, `flux` and `phase_days`.
    """

    stellar: StellarParameters
    mission: str
    candidate: Candidate
    filters: Filters
    unfiltered: Samples
    pieces: Sequence[Piece]
    edges: Floats

    @property
    def ephemeris(self) -> Ephemeris:
        """`period_days`, `epoch` and `duration_days`, recentred."""
        return self.candidate.ephemeris

    @property
    def transits(self) -> Transits:
        """Each transit's `middle`, `snrs` and more; their `depth`; and `snr()`."""
        return self.candidate.transits

    @property
    def time(self) -> Floats:
        return self.filters.samples.time

    @property
    def flux(self) -> Floats:
        """Detrended with the transits masked, around 1."""
        return 1 - self.transits.curve.dip

    @cached_property
    def phase_days(self) -> Floats:
        """Each point's time from the nearest transit."""
        return fold(self.transits.curve.time, self.ephemeris.period_days, self.ephemeris.epoch)

    @cached_property
    def fit(self) -> TransitFit | None:
        """None for a dip that is too weak to have a shape."""
        if self.candidate.shape is None or self.candidate.snr < 3:
            return None
        return fit_parameters(self.candidate, self.filters.samples.exposure_days, self.stellar, self.mission)

    @cached_property
    def centroid(self) -> CentroidShift | None:
        return centroid_shift(self.filters, self.candidate, self.pieces) if self.fit else None

    @cached_property
    def folded_noise(self) -> float:
        """The scatter of the rest of the fold, in units of what the star's noise would give."""
        return self.transits.folded_noise(self.ephemeris)

    @cached_property
    def tertiary_snr(self) -> float:
        """The strongest dip that is neither the transit nor the secondary."""
        return float(self.transits.others_apart_from_deepest(self.ephemeris).max(initial=0.0))

    @cached_property
    def secondary(self) -> Secondary | None:
        """Half an orbit on, if there is an eclipse there; otherwise wherever it is strongest."""
        event, found = self.ephemeris, []
        trials = event.period_days / event.duration_days
        for phase, by_chance in ((0.5, 3.2), (self._deepest_other, np.sqrt(2 * np.log(2 * trials)) + 2.0)):
            box = Ephemeris(
                event.period_days, event.epoch + phase * event.period_days, 0.85 * event.duration_days
            )
            own = measure_transits(filters := self._filters_for(box), box, self.edges)
            for _ in range(2):
                if own.snr() > _CLEAR_ECLIPSE_SNR:  # On an eccentric orbit it has a length of its own.
                    box = replace(
                        refine(filters.dips(box.duration_days), box).ephemeris, period_days=event.period_days
                    )
                    own = measure_transits(filters, box, self.edges)
            if own.covered.any():
                # One dip may be a glitch or another planet's transit, so an eclipse must be in the other
                # orbits too.
                rest = own.snrs < own.snrs.max()
                depth = (
                    min(own.depth, 1.3 * own.signal[rest].sum() / own.weight[rest].sum())
                    if rest.any()
                    else own.depth
                )
                error = (
                    self.folded_noise
                    / np.sqrt(own.weight.sum())
                    * (1.0 if rest.any() or phase == 0.5 else 3.0)
                )
                found.append(Secondary(phase, float(depth), float(error), float(by_chance)))
        return max(found, key=lambda x: x.sigma / x.by_chance, default=None)

    @cached_property
    def waves(self) -> list[Wave]:
        """At half, once and twice the period. The errors come from waves at nearby periods."""
        samples, event = self.unfiltered, self.ephemeris
        if not samples.has_trend or 4 * event.period_days > samples.covered_days or event.period_days > 15:
            return []
        outside = np.abs(self.phase_days) > min(0.6 * event.duration_days, 0.2 * event.period_days)
        if (eclipse := self.secondary) and eclipse.sigma > eclipse.by_chance:
            apart = fold(samples.time, event.period_days, event.epoch + eclipse.phase * event.period_days)
            outside &= np.abs(apart) > min(0.6 * event.duration_days, 0.1 * event.period_days)
        scales = np.full(samples.segments.size - 1, 4 * event.period_days)
        trend, weight = smooth(
            samples.time, samples.dip, samples.weight * outside, samples.segments, scales, 5.0, 2
        )
        residuals, since = np.nan_to_num(samples.dip - trend), samples.time - event.epoch
        resolution = 1 / samples.observed_days

        def amplitude(frequency: float) -> float:
            wave = np.cos(2 * np.pi * frequency * since)
            wave -= np.average(wave, weights=weight)
            return float((weight * wave) @ residuals / ((weight * wave) @ wave))

        return [
            Wave(
                period,
                amplitude(1 / period),
                float(
                    np.sqrt(
                        np.mean([amplitude(1 / period + x * resolution) ** 2 for x in (-4, -3, -2, 2, 3, 4)])
                    )
                ),
            )
            for period in (event.period_days / 2, event.period_days, 2 * event.period_days)
            if weight.any()
        ]

    @cached_property
    def _deepest_other(self) -> float:
        others = self.transits.others
        return float(self.transits.other_phases[np.argmax(others)]) if others.size else 0.5

    def _filters_for(self, eclipse: Ephemeris) -> Filters:
        """Filters for the light curve without the transits."""
        event = self.ephemeris
        keep = np.abs(self.phase_days) > min(0.65 * event.duration_days, 0.2 * event.period_days)
        fewer = self.filters.select(keep)
        if (
            fewer is None
            or self.filters.samples is self.unfiltered
            or event.period_days > _LONGEST_IN_WAVES_DAYS
        ):
            return fewer or self.filters
        # Waves were subtracted as the star's own, and may have been the harmonics of this eclipse.
        samples = self.unfiltered.select(keep)
        return Filters(samples, in_transits(samples.time, [eclipse], 1.3))
