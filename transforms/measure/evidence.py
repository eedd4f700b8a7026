"""The measurements of one event, which its verdict, its score and its sheet all read."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.boxes import refine
from exobeam.transforms.measure.centroids import CentroidShift, centroid_shift
from exobeam.transforms.measure.dips import Dips
from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.parameters import Parameters, TransitFit, fit_parameters
from exobeam.transforms.measure.samples import Samples
from exobeam.transforms.measure.transits import Transits, measure_transits
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.smoothing import smooth

# Up to this period, the oscillations that `FilteredCurve` subtracts may be harmonics of a secondary eclipse.
_LONGEST_PERIOD_IN_OSCILLATIONS_DAYS = 10.0
_CLEAR_ECLIPSE_SNR = 15.0


@dataclass(frozen=True)
class Observations:
    """All the data on one star that its events are measured in. Another kind of data is another field.

    Attributes:
        mission: a key of `MISSIONS`.
        pieces: the light curve, without NaN.
    """

    mission: str
    pieces: Sequence[Piece]


@dataclass(frozen=True)
class Secondary:
    """The best candidate for a secondary eclipse.

    Attributes:
        phase: from 0 to 1, with the transit at 0.
        depth: as a fraction of the star's light.
        error: the depth's one-sigma error.
        chance_sigma: the significance that noise alone could reach, given how many phases were tried.
    """

    phase: float
    depth: float
    error: float
    chance_sigma: float

    @property
    def sigma(self) -> float:
        return self.depth / self.error


@dataclass(frozen=True)
class Wave:
    """A cosine that is locked to the orbit, fitted outside the transits.

    `dimming` is its amplitude, which is positive if the star is faintest at the transit's epoch.
    """

    period_days: float
    dimming: float
    error: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a vetting test is given: one event, on a light curve without the star's other events.

    A test of your own is a function that takes an `Evidence` and returns a number, or None if the test cannot
    be made. It can rely on the attributes below. The others are internal, and may change.

    Attributes:
        stellar: the star's `teff_k`, `logg`, `radius_solar`, `metallicity` and `magnitude`, each NaN if it is
            unknown.
        mission: "kepler", "k2", "tess" or "other".
        ephemeris: the event's `period_days`, `epoch` and `duration_days`, after recentring and fitting.
        time: each point's time, in days on the same scale as the epoch. In a pipeline these are days since
            BJD 2454833. Fast cadences have been averaged to six minutes, and outliers dropped.
        flux: each point's relative flux, around 1, detrended with the transits masked.
        phase_days: each point's time from the middle of the nearest transit, in days. It is negative before
            the transit.

    Example:
        >>> def near_the_orbit_of_tess(evidence: Evidence) -> float:
        ...     return abs(evidence.ephemeris.period_days - 13.7)
    """

    stellar: StellarParameters
    observations: Observations  # The light curve here is binned, and lacks the star's other events.
    listed: Ephemeris  # The event as its table or its search gave it.
    measured: MeasuredEvent
    filtered: FilteredCurve
    unfiltered: Samples  # The same points as in `filtered`, before any oscillations were subtracted.
    edges: Floats
    left_out: Dips  # The points of the bad intervals, which nothing above holds.

    def without_stellar_parameters(self) -> "Evidence":
        """Returns the same measurements as if nothing were known of the star. Only the fit depends on it."""
        if self.stellar == StellarParameters():
            return self
        other = copy.copy(self)
        vars(other).update(stellar=StellarParameters())
        vars(other).pop("fit", None)
        return other

    @property
    def mission(self) -> str:
        return self.observations.mission

    @property
    def ephemeris(self) -> Ephemeris:
        """The event's `period_days`, `epoch` and `duration_days`, after recentring and fitting."""
        return self.measured.ephemeris

    @property
    def transits(self) -> Transits:
        """The measurements of the individual transits."""
        return self.measured.transits

    @property
    def time(self) -> Floats:
        """Each point's time, in days."""
        return self.filtered.samples.time

    @property
    def flux(self) -> Floats:
        """Each point's relative flux, around 1, detrended with the transits masked."""
        return 1 - self.transits.curve.dip

    @cached_property
    def phase_days(self) -> Floats:
        """Each point's time from the middle of the nearest transit, in days."""
        return fold(self.transits.curve.time, self.ephemeris.period_days, self.ephemeris.epoch)

    @cached_property
    def fit(self) -> TransitFit | None:
        """The fit of the transit, or None if the dip is too weak to have a shape."""
        if self.measured.shape is None or self.measured.snr < 3:
            return None
        return fit_parameters(self.measured, self.filtered.samples.exposure_days, self.stellar, self.mission)

    @property
    def parameters(self) -> Parameters:
        """The fitted parameters. What the data cannot tell stays as it was listed."""
        listed, transits = self.listed, self.transits
        if self.fit:
            fitted = self.fit.parameters
        else:
            depth_ppm = 1e6 * transits.depth if transits.middle.size else None
            fitted = Parameters(listed.period_days, listed.epoch, 24 * listed.duration_days, depth_ppm)
        if transits.middle.size < 2:  # One transit says nothing about the period.
            return replace(fitted, period_days=listed.period_days, period_error_days=None)
        return fitted

    @cached_property
    def centroid(self) -> CentroidShift | None:
        """The centroid's shift in transit, or None if there is no fit or there are no centroids."""
        return centroid_shift(self.filtered, self.measured, self.observations.pieces) if self.fit else None

    @cached_property
    def folded_noise(self) -> float:
        """The scatter of the rest of the fold, relative to what the star's noise would give."""
        return self.transits.folded_noise(self.ephemeris)

    @cached_property
    def tertiary_snr(self) -> float:
        """The signal-to-noise of the fold's strongest dip that is neither the transit nor the secondary."""
        return float(self.transits.other_snrs_without_secondary(self.ephemeris).max(initial=0.0))

    @cached_property
    def secondary(self) -> Secondary | None:
        """The eclipse at phase 0.5 or the strongest one at any phase, whichever is further beyond chance.

        It is None if neither has data.
        """
        event = self.ephemeris
        trials = event.period_days / event.duration_days
        eclipses = [
            self._measure_eclipse(0.5, chance_sigma=3.2),
            self._measure_eclipse(self._strongest_other_phase, np.sqrt(2 * np.log(2 * trials)) + 2.0),
        ]
        measured = [eclipse for eclipse in eclipses if eclipse]
        return max(measured, key=lambda eclipse: eclipse.sigma / eclipse.chance_sigma, default=None)

    @cached_property
    def with_waves(self) -> tuple[Floats, Floats] | None:
        """The dips less a trend too stiff to follow the orbit, and their weights outside the eclipses.

        It is None if the period is too long, or if the light curve no longer holds the star's variability.
        """
        samples, event = self.unfiltered, self.ephemeris
        if not samples.has_trend or 4 * event.period_days > samples.covered_days or event.period_days > 15:
            return None
        outside = np.abs(self.phase_days) > min(0.6 * event.duration_days, 0.2 * event.period_days)
        eclipse = self.secondary
        if eclipse and eclipse.sigma > eclipse.chance_sigma:
            eclipse_epoch = event.epoch + eclipse.phase * event.period_days
            from_eclipse = np.abs(fold(samples.time, event.period_days, eclipse_epoch))
            outside &= from_eclipse > min(0.6 * event.duration_days, 0.1 * event.period_days)
        scales = np.full(samples.segments.size - 1, 4 * event.period_days)
        trend, weight = smooth(
            samples.time, samples.dip, samples.weight * outside, samples.segments, scales, 5.0, 2
        )
        return (np.nan_to_num(samples.dip - trend), weight) if weight.any() else None

    @cached_property
    def waves(self) -> list[Wave]:
        """The waves at half, once and twice the period, with errors from waves at nearby frequencies."""
        if self.with_waves is None:
            return []
        (residuals, weight), samples, event = self.with_waves, self.unfiltered, self.ephemeris
        since_epoch = samples.time - event.epoch
        resolution = 1 / samples.observed_days

        def amplitude(frequency: float) -> float:
            cosine = np.cos(2 * np.pi * frequency * since_epoch)
            cosine -= np.average(cosine, weights=weight)
            return float((weight * cosine) @ residuals / ((weight * cosine) @ cosine))

        waves = []
        for period in (event.period_days / 2, event.period_days, 2 * event.period_days):
            nearby_frequencies = [1 / period + steps * resolution for steps in (-4, -3, -2, 2, 3, 4)]
            error = np.sqrt(np.mean([amplitude(frequency) ** 2 for frequency in nearby_frequencies]))
            waves.append(Wave(period, amplitude(1 / period), float(error)))
        return waves

    @property
    def _strongest_other_phase(self) -> float:
        snrs = self.transits.other_snrs
        return float(self.transits.other_phases[np.argmax(snrs)]) if snrs.size else 0.5

    def _measure_eclipse(self, phase: float, chance_sigma: float) -> Secondary | None:
        """Measures a secondary eclipse at this phase. Returns None if no orbit has enough data there."""
        event = self.ephemeris
        period = event.period_days
        box = Ephemeris(period, event.epoch + phase * period, 0.85 * event.duration_days)
        filtered = self._without_transits(box)
        eclipses = measure_transits(filtered, box, self.edges)
        for _ in range(2):
            # On an eccentric orbit the eclipse has a duration of its own, which is fitted if it is clear.
            if eclipses.snr() > _CLEAR_ECLIPSE_SNR:
                refined = refine(filtered.dips(box.duration_days), box)
                box = replace(refined.ephemeris, period_days=period)
                eclipses = measure_transits(filtered, box, self.edges)
        if not eclipses.covered.any():
            return None
        depth = eclipses.depth
        error = self.folded_noise / np.sqrt(eclipses.weight.sum())
        # One dip may be a glitch or another planet's transit, so the other orbits must show the eclipse too.
        rest = eclipses.snrs < eclipses.snrs.max()
        if rest.any():
            depth = min(depth, 1.3 * eclipses.signal[rest].sum() / eclipses.weight[rest].sum())
        elif phase != 0.5:
            error *= 3.0
        return Secondary(phase, float(depth), float(error), float(chance_sigma))

    def _without_transits(self, eclipse: Ephemeris) -> FilteredCurve:
        """Returns the curve for measuring this eclipse, with the transits cut out if enough points remain."""
        event = self.ephemeris
        keep = np.abs(self.phase_days) > min(0.65 * event.duration_days, 0.2 * event.period_days)
        without_transits = self.filtered.select(keep)
        if without_transits is None:
            return self.filtered
        had_oscillations = self.filtered.samples is not self.unfiltered
        if not had_oscillations or event.period_days > _LONGEST_PERIOD_IN_OSCILLATIONS_DAYS:
            return without_transits
        # The waves that were subtracted as the star's own may have been harmonics of this eclipse, so they
        # are fitted again with it masked.
        samples = self.unfiltered.select(keep)
        return FilteredCurve(samples, in_transits(samples.time, [eclipse], 1.3))
