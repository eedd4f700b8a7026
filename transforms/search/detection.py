"""Searches one star: finds the strongest signal, removes it, detrends again, and repeats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.detrend import Detrended, process_light_curve
from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.boxes import Box
from exobeam.transforms.measure.event import MeasuredEvent, measure_as_boxes, with_fitted_shape
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.noise_tail import discounted_snr
from exobeam.transforms.measure.samples import bin_pieces, prepare_samples, with_events_masked
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.measure.timing_variations import TransitTimes
from exobeam.transforms.measure.transits import gap_edges
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.search import rejection
from exobeam.transforms.search.aliases import PeriodPrior
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.grid import Density, fewest_transits, period_grid
from exobeam.transforms.search.periodogram import Periodogram, long_box_power, short_box_power
from exobeam.transforms.search.periods import other_periods, with_true_period
from exobeam.transforms.search.single_transits import SingleTransit, single_transits
from exobeam.transforms.search.variability import strongest_wave, without_pattern

DETECTED = "detected"
_TOO_WEAK = "below the thresholds"
_REPEAT = "a repeat or harmonic"
_VARIABILITY = "variability"

_FEWEST_POINTS = 100
_PEAKS_EXAMINED = 8
# About this many periodograms may be spent on clearing away glitches, variability and repeats.
_CLEANING_ROUNDS = 8
# The period grid and the phase bins cost a peak up to a sixth of its height.
_GRID_LOSS = 0.83
# A box may reach only this fraction of the signal-to-noise that a transit's own shape gives.
_BOX_LOSS = 0.92
# Signals this strong are found and removed with the long boxes alone, at a fifth of the cost.
_STRONG_SNR = 12.0
# Signals this strong distort the trend and the whole periodogram.
_VERY_STRONG_SNR = 2 * _STRONG_SNR
# One transit with this signal-to-noise counts as deep.
_DEEP_TRANSIT_SNR = 10.0
_MOST_PATTERNS_REMOVED = 2
# A signal is variability if one sine wave reaches this fraction of its signal-to-noise. The limit is higher
# for a very strong signal, because a close binary's eclipses are nearly a wave and should still be found.
_MOST_IN_ONE_WAVE = 0.85
_MOST_IN_ONE_WAVE_IF_VERY_STRONG = 0.98

PowerFunction = Callable[[FilteredCurve, Floats, Density, Bools], Floats]


@dataclass(frozen=True)
class Detection:
    """A periodic signal that passed every test of the search.

    Attributes:
        transits: how many of its transits have data for at least half of their duration.
        other_periods_days: the aliases that fit the data about as well.
        times: the times of its transits if they vary, and otherwise None.
    """

    shape: TransitShape
    depth: float
    snr: float
    sde: float
    transits: int
    other_periods_days: tuple[float, ...]
    times: TransitTimes | None

    @property
    def ephemeris(self) -> Ephemeris:
        return self.shape.ephemeris


@dataclass(frozen=True)
class Peak:
    """A periodogram peak that was examined.

    Attributes:
        round: the index of the periodogram that it was in.
        verdict: `DETECTED`, or the reason why it was rejected.
    """

    round: int
    box: Box
    sde: float
    verdict: str


class _Change(Enum):
    """How much the light curve changed when a periodogram's peaks were examined."""

    NONE = auto()
    SLIGHT = auto()  # Other peaks can only have fallen, so only those that were high need another look.
    GREAT = auto()  # The whole periodogram must be computed again.


@dataclass
class StarSearch:
    """The transit search of one star. Call `run`, and then read the results from the attributes.

    Each round computes a periodogram, examines its highest peaks, and removes one signal or a few isolated
    dips from the light curve.

    Attributes:
        detections: the periodic signals, in the order in which they were found.
        singles: the transits that were seen only once.
        peaks: every peak that was examined.
        periodograms: each round's periodogram, if the setting `search.records` asks for them.
        period_days: the trial periods.
        remainder: the binned light curve, without the periodic signals that have been found.
    """

    pieces: Sequence[Piece]
    stellar: StellarParameters
    settings: Settings
    detections: list[Detection] = field(default_factory=list)
    singles: list[SingleTransit] = field(default_factory=list)
    peaks: list[Peak] = field(default_factory=list)
    periodograms: list[Periodogram] = field(default_factory=list)

    def __post_init__(self) -> None:
        if sum(piece.time.size for piece in self.pieces) < _FEWEST_POINTS:
            raise LightCurveError(f"it has fewer than the {_FEWEST_POINTS} points that a search needs")
        self.remainder = bin_pieces(self.pieces)
        self._dips_set_aside: list[rejection.LoneDip] = []
        # The periods of variability that is still in the light curve.
        self._wave_periods_days: list[float] = []
        self._patterns_removed = 0
        self._rounds = 0
        self._edges = gap_edges(np.concatenate([piece.time for piece in self.pieces]))
        self._density = Density.of(self.stellar, self.settings.search)
        self._filtered = self._filter_remainder()
        samples, options = self._filtered.samples, self.settings.search
        self.period_days = period_grid(samples.span_days, samples.observed_days, self._density, options)
        self._fewest_transits = fewest_transits(samples.observed_days, options)

    def run(self, *, singles: bool = True) -> "StarSearch":
        """Searches for periodic signals and then, if `singles`, for single transits. Returns itself."""
        options = self.settings.search
        # The long boxes are cheap, so they go first and clear away the strong signals.
        power = long_box_power(self._filtered, self.period_days, self._density)
        while (change := self._examine_peaks(power, max(_STRONG_SNR, options.min_snr))) is not _Change.NONE:
            power = self._updated_power(power, change, long_box_power)
        if self._can_continue():
            power = np.maximum(power, short_box_power(self._filtered, self.period_days, self._density))
        while (change := self._examine_peaks(power, options.min_snr)) is not _Change.NONE:
            power = self._updated_power(power, change, long_box_power, short_box_power)
        if singles and self._has_enough_points():
            if self._dips_set_aside:  # They are put back, since they may be single transits.
                self._dips_set_aside = []
                self._filtered = self._filter_remainder()
            self.singles = single_transits(
                self._filtered, self._edges, options.min_single_snr, options.min_period_days
            )
        return self

    def detrended(self) -> Detrended:
        """Detrends the whole light curve, with every transit that was found masked from the trend."""
        events = [detection.ephemeris for detection in self.detections]
        events += [single.ephemeris for single in self.singles]
        return process_light_curve(self.pieces, events, with_events_masked(self.settings.processing))

    def _updated_power(self, power: Floats, change: _Change, *power_functions: PowerFunction) -> Floats:
        """Computes the power again, at those periods where the change to the light curve could matter."""
        if not self._can_continue():
            return power
        threshold = 0.0 if change is _Change.GREAT else 0.9 * _GRID_LOSS * self.settings.search.min_snr
        wanted = power > threshold
        powers = [
            compute(self._filtered, self.period_days, self._density, wanted) for compute in power_functions
        ]
        return np.where(wanted, np.max(powers, axis=0), power)

    def _has_enough_points(self) -> bool:
        return sum(piece.time.size for piece in self.remainder) >= _FEWEST_POINTS / 3

    @property
    def _rounds_without_detection(self) -> int:
        return self._rounds - len(self.detections)

    def _can_continue(self) -> bool:
        return (
            len(self.detections) < self.settings.search.max_detections
            and self._rounds_without_detection <= _CLEANING_ROUNDS + 2
            and self._has_enough_points()
        )

    def _filter_remainder(self, masks: Sequence[Ephemeris] = ()) -> FilteredCurve:
        """Fits filters to the remainder without the dips set aside. `masks` are left out of the trends."""
        pieces = self.remainder
        if self._dips_set_aside:
            pieces = [piece.select(~_near_any(piece.time, self._dips_set_aside)) for piece in pieces]
            pieces = [piece for piece in pieces if piece.time.size] or self.remainder
        samples = prepare_samples(pieces, masks, self.settings.processing)
        return FilteredCurve(samples, in_transits(samples.time, masks, 1.5, 0.6))

    def _examine_peaks(self, power: Floats, least_snr: float) -> _Change:
        """Runs one round: examines the highest peaks until one is a real signal, and removes that signal.

        If none is real, it sets aside the isolated dips that caused them.
        """
        options = self.settings.search
        is_final_pass = least_snr == options.min_snr
        if not self._can_continue():
            return _Change.NONE
        if not is_final_pass and self._rounds_without_detection >= _CLEANING_ROUNDS // 2:
            return _Change.NONE
        periodogram = Periodogram(self.period_days, power)
        this_round = self._rounds
        self._rounds += 1
        if "periodograms" in options.records:
            self.periodograms.append(periodogram)

        lone_dips: list[rejection.LoneDip] = []
        # This must stay lazy, because judging one peak can add a wave that rules out the next.
        peaks = (peak for peak in islice(periodogram.peaks(), 200) if not self._is_multiple_of_wave(peak))
        for rank, peak in enumerate(islice(peaks, _PEAKS_EXAMINED)):
            is_high = power[peak] >= _GRID_LOSS * least_snr
            # The final pass always examines the highest peak, so that "nothing found" can be checked.
            if not (is_high or (is_final_pass and rank == 0)):
                break
            box = rough_box(self._filtered, float(self.period_days[peak]), self._density)
            sde = float(periodogram.sde[peak])
            snr_of_rest = rejection.snr_without_strongest(self._filtered, box.ephemeris)
            if snr_of_rest < 0.45 * options.min_snr < 0.6 * box.snr:
                self.peaks.append(Peak(this_round, box, sde, rejection.ONE_TRANSIT))
                lone_dips += rejection.lone_dips(self._filtered, box.ephemeris, self._edges, lone_dips)
                continue
            box = best_box(self._filtered, box, periodogram.aliases(peak))
            measured, verdict = self._judge(box, sde)
            self.peaks.append(Peak(this_round, Box(measured.ephemeris, measured.snr), sde, verdict))
            if verdict in (DETECTED, _REPEAT) or (
                verdict == _VARIABILITY and self._may_hide_a_planet(measured)
            ):
                self._remove(measured, is_variability=verdict == _VARIABILITY)
                return _Change.GREAT if measured.snr > _VERY_STRONG_SNR else _Change.SLIGHT
            if is_high:
                lone_dips += rejection.lone_dips(self._filtered, box.ephemeris, self._edges, lone_dips)
        # Dips are set aside only now, because a lower peak might have shown them to be a planet's transits.
        return self._set_aside(rejection.dips_to_set_aside(lone_dips))

    def _set_aside(self, dips: Sequence[rejection.LoneDip]) -> _Change:
        """Leaves these dips out of the rest of the search for periodic signals."""
        if not dips:
            return _Change.NONE
        self._dips_set_aside += dips
        keep = ~_near_any(self._filtered.samples.time, dips)
        self._filtered = self._filtered.select(keep) or self._filter_remainder()
        return _Change.SLIGHT

    def _may_hide_a_planet(self, variability: MeasuredEvent) -> bool:
        """Whether variability is worth removing. If not, it is enough to skip the multiples of its period."""
        return variability.snr > _VERY_STRONG_SNR and self._patterns_removed < _MOST_PATTERNS_REMOVED

    def _is_multiple_of_wave(self, peak: int) -> bool:
        """Whether a peak's period is, to the data's resolution, 1 to 12 times that of known variability."""
        period, span_days = float(self.period_days[peak]), self._filtered.samples.span_days
        relations = (
            relate(period, wave_days, slip=0.7 * max(period, wave_days) / span_days, highest_multiple=12)
            for wave_days in self._wave_periods_days
        )
        return any(relation.holds and relation.ratio >= 1 for relation in relations)

    def _judge(self, box: Box, sde: float) -> tuple[MeasuredEvent, str]:
        """Measures, fits and tests the signal behind a box, and returns it with its verdict.

        A signal that passes is added to `detections`.
        """
        filtered, edges, min_snr = self._filtered, self._edges, self.settings.search.min_snr
        if box.snr < _BOX_LOSS * min_snr:
            return measure_as_boxes(filtered, box.ephemeris, edges), _TOO_WEAK
        density = self.settings.search.stellar_density or self.stellar.density_solar
        prior = PeriodPrior(density, [detection.ephemeris for detection in self.detections])
        measured = with_true_period(filtered, box, edges, self.period_days[0], self.period_days[-1], prior)
        event, transit_count = measured.ephemeris, measured.transits.middle.size

        wave_days, wave_ratio = strongest_wave(filtered.dips(event.duration_days), event)
        is_very_strong = measured.snr > _VERY_STRONG_SNR
        wave_limit = _MOST_IN_ONE_WAVE_IF_VERY_STRONG if is_very_strong else _MOST_IN_ONE_WAVE
        if wave_ratio > wave_limit and transit_count >= 10:
            self._wave_periods_days.append(wave_days)
            return measured, _VARIABILITY

        verdict = self._verdict(filtered, measured, sde, _BOX_LOSS * min_snr)
        # Deep transits distort the trend and the fitted oscillations, so they are judged again once those
        # have been fitted with the transits masked.
        deep_count = np.count_nonzero(measured.transits.snrs > _DEEP_TRANSIT_SNR)
        is_deep = deep_count >= max(self._fewest_transits, 0.3 * transit_count)
        if verdict == _REPEAT or (verdict != DETECTED and not is_deep):
            return measured, verdict
        if verdict == _VARIABILITY:  # The second judgement notes the period again if it agrees.
            self._wave_periods_days.pop()
        if is_deep or not filtered.samples.has_trend:
            timing_range = 2 * np.abs(measured.times.delays_days).max() if measured.times else 0.0
            mask_days = min(1.5 * event.duration_days, 0.3 * event.period_days) + timing_range
            filtered = self._filter_remainder([replace(event, duration_days=mask_days)])
            measured = measure_as_boxes(filtered, event, edges, measured.times)

        measured = with_fitted_shape(filtered, measured, edges)
        verdict = self._verdict(filtered, measured, sde, min_snr)
        if verdict == DETECTED and measured.shape:
            self.detections.append(
                Detection(
                    shape=measured.shape,
                    depth=measured.transits.depth,
                    snr=measured.snr,
                    sde=sde,
                    transits=int(measured.transits.covered.sum()),
                    other_periods_days=other_periods(filtered, measured, self.period_days[0]),
                    times=measured.times,
                )
            )
        return measured, verdict

    def _verdict(self, filtered: FilteredCurve, measured: MeasuredEvent, sde: float, least_snr: float) -> str:
        """Returns the first reason to reject a signal, or `DETECTED`. It notes variability's period."""
        options, event, transits = self.settings.search, measured.ephemeris, measured.transits
        if measured.snr < least_snr or not transits.middle.size:
            return _TOO_WEAK
        is_lost_in_fold = measured.snr / transits.folded_noise(event) < 0.8 * least_snr
        has_strong_brightening = transits.positive_snr > max(0.6 * measured.snr, 5.0)
        if transits.middle.size >= 10 and (is_lost_in_fold or has_strong_brightening):
            self._wave_periods_days.append(event.period_days)
            return _VARIABILITY
        if reason := rejection.reason_to_reject(filtered, event, transits, self._fewest_transits, least_snr):
            return reason
        if sde < options.min_sde and measured.snr < 2 * max(options.min_snr, 1.25 * transits.positive_snr):
            return _TOO_WEAK
        earlier = ((detection.ephemeris, detection.snr) for detection in self.detections)
        if rejection.repeats_earlier_event(event, transits, earlier, filtered.samples.span_days):
            return _REPEAT
        # The dips that were set aside count as the star's noise too: at most one for each day.
        by_day = {round(dip.middle): dip.snr for dip in self._dips_set_aside if dip.could_be_transit}
        if discounted_snr(filtered, event, transits, self._edges, by_day.values()) < least_snr:
            return "the star has other dips as strong as its few transits"
        return DETECTED

    def _remove(self, measured: MeasuredEvent, *, is_variability: bool) -> None:
        """Divides out variability, or cuts out transits, and brings the filters up to date."""
        if is_variability:
            self._wave_periods_days.pop()
            self._patterns_removed += 1
            dips = self._filtered.dips(measured.ephemeris.duration_days * 2)
            self.remainder = without_pattern(self.remainder, measured.ephemeris, dips)
        else:
            pieces = (piece.select(~_near_transits(piece.time, measured)) for piece in self.remainder)
            self.remainder = [piece for piece in pieces if piece.time.size]
        if not self._has_enough_points():
            return
        samples = self._filtered.samples
        reused = None
        if measured.snr <= _VERY_STRONG_SNR and not is_variability and samples.has_trend:
            reused = self._filtered.select(~_near_transits(samples.time, measured))
        self._filtered = reused or self._filter_remainder()


def _near_transits(time: Floats, measured: MeasuredEvent) -> Bools:
    """Marks the points in and well beyond an event's transits, which may come a little early or late."""
    event = measured.ephemeris
    half_width = min(1.25 * event.duration_days, 0.6 * event.duration_days + 0.03 * event.period_days)
    return np.abs(fold(time - measured.delays_at(time), event.period_days, event.epoch)) <= half_width


def _near_any(time: Floats, dips: Sequence[rejection.LoneDip]) -> Bools:
    """Marks the points within one duration of the middle of any of these dips."""
    near = np.zeros(time.size, bool)
    for dip in dips:
        start, stop = np.searchsorted(time, [dip.middle - dip.duration_days, dip.middle + dip.duration_days])
        near[start:stop] = True
    return near
