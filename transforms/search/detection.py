"""Searches one star: finds the strongest signal, removes it, detrends again, and repeats."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, islice

import numpy as np

from exobeam.configs import Settings
from exobeam.configs.search import SearchSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.detrend import Detrended, process_light_curve
from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.boxes import Box, refine
from exobeam.transforms.measure.event import MeasuredEvent, measure_as_boxes, with_fitted_shape
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.samples import bin_pieces, with_events_masked
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.measure.timing_variations import TransitTimes
from exobeam.transforms.measure.transits import gap_edges
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.search.aliases import PeriodPrior
from exobeam.transforms.search.boxes import best_box, rough_box
from exobeam.transforms.search.dip_series import LEAST_LEFT, DipSeries
from exobeam.transforms.search.grid import Density, fewest_transits, period_grid
from exobeam.transforms.search.pairs import like_pairs
from exobeam.transforms.search.patterns import Pattern, is_wave
from exobeam.transforms.search.periodogram import Periodogram, long_box_power, short_box_power
from exobeam.transforms.search.periods import other_periods, with_true_period
from exobeam.transforms.search.remainder import Remainder, Signal
from exobeam.transforms.search.single_transits import SingleTransit, single_transits

DETECTED = "detected"
_TOO_WEAK = "below the thresholds"
_ONE_TRANSIT = "it rests on one transit"
_TOO_FEW = "too few transits have data"
_REPEAT = "a repeat or harmonic"
_WAVE = "a sine wave fits it better"
_SUPERSEDED = "other signals explain its dips"

_FEWEST_POINTS = 100
# A round examines this many peaks with boxes, and measures the best few of them in full.
_PEAKS_EXAMINED, _PEAKS_MEASURED = 8, 3
# Each pass may spend this many periodograms on clearing away what is no new event.
_CLEANING_ROUNDS = 6
# The period grid and the phase bins cost a peak up to this fraction of its height, and the box's shape too.
_GRID_LOSS, _BOX_LOSS = 0.83, 0.92
# Signals of this many times the threshold are found with the long boxes alone, at a fifth of the cost.
_STRONG = 2.0
# Up to this period, the oscillations that are subtracted may be a transit's harmonics. Their sum is then
# skewed towards dips by more than this.
_LONGEST_PERIOD_IN_WAVES_DAYS, _LEAST_SKEW = 2.5, 0.5

PowerFunction = Callable[[FilteredCurve, Floats, Density, Bools], Floats]


@dataclass(frozen=True)
class Detection:
    """A periodic signal above the thresholds.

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


@dataclass
class StarSearch:
    """The transit search of one star. Call `run`, and then read the results from the attributes.

    Each round computes a periodogram, and takes one signal or a few lone dips out of the light curve.

    Attributes:
        detections: the periodic signals, in the order in which they were found.
        singles: the transits that were seen only once.
        peaks: every peak that was examined.
        periodograms: each round's periodogram, if the setting `search.records` asks for them.
        period_days: the trial periods.
        remainder: the light curve without the periodic signals that have been found.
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
        self.remainder = Remainder(bin_pieces(self.pieces), self.settings.processing)
        # Planets under a raised threshold are still taken out, or they would hide those above it.
        min_snr = min(self.settings.search.min_snr, SearchSettings().min_snr)
        self._options, self._round = self.settings.search.model_copy(update={"min_snr": min_snr}), 0
        self._edges = gap_edges(np.concatenate([piece.time for piece in self.pieces]))
        self._density = Density.of(self.stellar, self._options)
        samples = self.remainder.filtered.samples
        self.period_days = period_grid(samples.span_days, samples.observed_days, self._density, self._options)
        self._fewest_transits = fewest_transits(samples.observed_days, self._options)

    def run(self) -> "StarSearch":
        """Searches for periodic signals and for single transits, and returns itself."""
        options = self._options
        with suppress(LightCurveError):  # Too little may be left between the eclipses that are cut out.
            self._search_under_waves()
            power = long_box_power(self.remainder.filtered, self.period_days, self._density)
            power = self._search(power, _STRONG * options.min_snr, long_box_power)
            if self._has_room():
                short_power = short_box_power(self.remainder.filtered, self.period_days, self._density)
                power = self._search(np.maximum(power, short_power), 0.0, long_box_power, short_box_power)
            had_lone_dips = bool(self.remainder.lone_dips)
            self._pair_dips(Periodogram(self.period_days, power))
            singles = single_transits(
                self.remainder.filtered, self._edges, options.min_single_snr, options.min_period_days
            )
            # A model fits deep eclipses badly, and what it leaves of them is no new transit.
            is_left_over = in_transits(np.array([x.epoch for x in singles]), self.remainder.events, 1.0)
            self.singles = list(compress(singles, ~is_left_over))
            if had_lone_dips or len(self.remainder.signals) > 1:
                self._measure_together()
        strong = (x for x in self.remainder.signals if x.measured.snr >= self.settings.search.min_snr)
        self.detections = [self._detection(signal) for signal in strong if signal.is_event]
        self.peaks = [self._final(peak) for peak in self.peaks]
        return self

    def detrended(self) -> Detrended:
        """Detrends the whole light curve, with every transit that was found masked from the trend."""
        events = [x.ephemeris for x in self.detections] + [x.ephemeris for x in self.singles]
        return process_light_curve(self.pieces, events, with_events_masked(self.settings.processing))

    def _search_under_waves(self) -> None:
        """Looks for frequent transits before the oscillations are subtracted, if those look like dips."""
        raw = self.remainder.filtered.with_oscillations()
        waves = raw.samples.dip - self.remainder.filtered.samples.dip
        if np.mean((waves - waves.mean()) ** 3) > _LEAST_SKEW * waves.std() ** 3:
            wanted = self.period_days < _LONGEST_PERIOD_IN_WAVES_DAYS
            periodogram = Periodogram(
                self.period_days, long_box_power(raw, self.period_days, self._density, wanted)
            )
            peak = next(periodogram.peaks())
            box = rough_box(raw, float(self.period_days[peak]), self._density)
            if DipSeries.of(raw, box.ephemeris).repeats(
                self._fewest_transits, self._options.min_snr / LEAST_LEFT
            ):
                self._take(raw, best_box(raw, box, periodogram.aliases(peak)), periodogram)

    def _search(self, power: Floats, least_power: float, *power_functions: PowerFunction) -> Floats:
        """Runs rounds until one finds nothing or no peak reaches `least_power`. Returns the last power."""
        min_snr = self._options.min_snr
        last_round = self._round + _CLEANING_ROUNDS - len(self.remainder.events)
        while self._has_room() and power.max() >= least_power:
            before = self.remainder
            self._run_round(Periodogram(self.period_days, power), _GRID_LOSS * max(least_power, min_snr))
            self._round += 1
            if self.remainder is before or self._round > last_round + len(self.remainder.events):
                break
            # A strong signal has distorted the trends, and so all of the power. Without a weak one, the
            # power changes little, and only the higher peaks need another look.
            taken = self.remainder.signals[len(before.signals) :]
            is_strong = any(signal.measured.snr > 2 * _STRONG * min_snr for signal in taken)
            wanted = power >= (0 if is_strong else _BOX_LOSS * _GRID_LOSS * min_snr)
            filtered = self.remainder.filtered
            powers = [
                compute(filtered, self.period_days, self._density, wanted) for compute in power_functions
            ]
            power = np.where(wanted, np.max(powers, axis=0), power)
        return power

    def _run_round(self, periodogram: Periodogram, least_power: float) -> None:
        """Takes out the best signal that repeats, or else the lone dips behind the highest peaks."""
        min_snr, filtered = self._options.min_snr, self.remainder.filtered
        if "periodograms" in self._options.records:
            self.periodograms.append(periodogram)
        repeating: list[tuple[DipSeries, Box]] = []
        lone_dips = []
        for rank, peak in enumerate(islice(periodogram.peaks(), _PEAKS_EXAMINED)):
            power = periodogram.power[peak]
            # The highest peak is always noted, so that "nothing found" can be checked.
            if rank and power < max([least_power, *(series.merit for series, _ in repeating)]):
                break
            box = rough_box(filtered, float(self.period_days[peak]), self._density)
            series = DipSeries.of(filtered, box.ephemeris)
            if power >= least_power and series.repeats(self._fewest_transits, _GRID_LOSS * min_snr):
                box = best_box(filtered, box, periodogram.aliases(peak))
                series = DipSeries.of(filtered, box.ephemeris)
            if power < least_power or box.snr < _BOX_LOSS * min_snr:
                self._note(box, periodogram, _TOO_WEAK)
            elif series.repeats(self._fewest_transits, min_snr):
                repeating.append((series, box))
            else:
                self._note(box, periodogram, _ONE_TRANSIT)
                lone_dips.append(series.suspect)
        for series, box in sorted(repeating, key=lambda entry: -entry[0].merit)[:_PEAKS_MEASURED]:
            if self._take(filtered, box, periodogram):
                return
            if self.peaks[-1].verdict == _TOO_FEW:
                lone_dips.append(series.suspect)
        if lone_dips:
            self.remainder = self.remainder.without_dips(lone_dips)

    def _pair_dips(self, periodogram: Periodogram) -> None:
        """Puts the lone dips back, with those of every two-transit signal, and pairs the most alike first.

        A round pairs two dips without knowing whether a better partner is hidden among other planets' dips.
        """
        pairs: list[Signal] = []
        if self.remainder.lone_dips or len(self.remainder.signals) > 1:
            pairs = [signal for signal in self.remainder.signals if signal.measured.transits.middle.size == 2]
            others = tuple(signal for signal in self.remainder.signals if signal not in pairs)
            self.remainder = replace(self.remainder, signals=others, lone_dips=())
        settled = len(self.remainder.signals)
        while self._has_room() and len(self.remainder.signals) < settled + _CLEANING_ROUNDS:
            filtered = self.remainder.filtered
            boxes = [
                box
                for box in like_pairs(filtered, self._edges, self._options.min_snr)
                if box.snr > _BOX_LOSS * self._options.min_snr
                and self.period_days[0] < box.ephemeris.period_days < self.period_days[-1]
            ]
            count = len(self.remainder.signals)
            any(self._take(filtered, box, periodogram) for box in boxes[:_PEAKS_MEASURED])
            if len(self.remainder.signals) == count:
                break
        # A round's pair stands unless a dip of it has been taken. It may be too weak to show dip by dip.
        taken = [signal.measured.ephemeris for signal in self.remainder.signals[settled:]]
        for pair in pairs:
            if self._has_room() and not in_transits(pair.measured.transits.middle, taken, 2.0).any():
                self.remainder = replace(self.remainder, signals=(*self.remainder.signals, pair))

    def _measure_together(self) -> None:
        """Measures each event again without all the others, whose transits may have misled its first fit."""
        singles = tuple(single.ephemeris for single in self.singles)
        for signal in [signal for signal in self.remainder.signals if signal.is_event]:
            signals, first = self.remainder.signals, signal.measured.ephemeris
            # Its secondary eclipse stays in, since a gap there would allow half of the period.
            others = tuple(x for x in signals if not _share_an_orbit(x.measured.ephemeris, first))
            rest = replace(self.remainder, signals=others, lone_dips=singles)
            filtered = rest.masked(first)
            core = replace(first, duration_days=_GRID_LOSS * first.duration_days)
            settled = self._settle(rest, filtered, refine(filtered.dips(core.duration_days), core))
            masked, measured = self._measure(rest, settled)
            verdict = self._verdict(measured, signal.sde, rest.events)
            if verdict == DETECTED:
                again = replace(signal, measured=measured, filtered=masked)
                self.remainder = replace(
                    self.remainder, signals=tuple(again if x is signal else x for x in signals)
                )
            elif verdict == _TOO_WEAK:
                self.remainder = replace(self.remainder, signals=rest.signals)

    def _take(self, filtered: FilteredCurve, box: Box, periodogram: Periodogram) -> bool:
        """Measures a box, takes it out if it is a signal or a wave, and returns whether it was."""
        settled = self._settle(self.remainder, filtered, box)
        # At a multiple of its period, a train of wide eclipses would pass for a wave too.
        if all(is_wave(filtered.dips(x.duration_days), x) for x in (box.ephemeris, settled.ephemeris)):
            self._note(box, periodogram, _WAVE)
            wave = Pattern.of(self.remainder.filtered, box.ephemeris.period_days)
            self.remainder = replace(self.remainder, waves=(*self.remainder.waves, wave))
            return True
        masked, measured = self._measure(self.remainder, settled)
        sde = periodogram.sde_at(box.ephemeris.period_days)
        verdict = self._verdict(measured, sde, self.remainder.events)
        self.peaks.append(Peak(self._round, Box(measured.ephemeris, measured.snr), sde, verdict))
        if is_signal := verdict in (DETECTED, _REPEAT):
            signal = Signal(measured, masked, sde, verdict == DETECTED)
            self.remainder = replace(self.remainder, signals=(*self.remainder.signals, signal))
        return is_signal

    def _settle(self, rest: Remainder, filtered: FilteredCurve, box: Box) -> MeasuredEvent:
        prior = PeriodPrior(self._options.stellar_density or self.stellar.density_solar, rest.events)
        shortest, longest = self.period_days[[0, -1]]
        return with_true_period(filtered, box, self._edges, shortest, longest, prior)

    def _measure(self, rest: Remainder, measured: MeasuredEvent) -> tuple[FilteredCurve, MeasuredEvent]:
        """Fits the trend again with an event's transits masked, and fits their shape."""
        event = measured.ephemeris
        timing_range = 2 * np.abs(measured.times.delays_days).max() if measured.times else 0.0
        mask_days = min(1.2 * event.duration_days, 0.3 * event.period_days) + timing_range
        filtered = rest.masked(replace(event, duration_days=mask_days))
        measured = measure_as_boxes(filtered, event, self._edges, measured.times)
        if not measured.transits.middle.size:
            return filtered, measured
        return filtered, with_fitted_shape(filtered, measured, self._edges)

    def _verdict(self, measured: MeasuredEvent, sde: float, others: Sequence[Ephemeris]) -> str:
        options, transits = self._options, measured.transits
        is_prominent = not options.min_sde or sde >= options.min_sde or measured.snr >= 2 * options.min_snr
        if not (measured.shape and measured.snr >= options.min_snr and is_prominent):
            return _TOO_WEAK
        if any(_share_an_orbit(measured.ephemeris, other) for other in others):
            return _REPEAT
        # Most of a two-sided transit may have been cut out with another planet's.
        if np.count_nonzero(transits.covered | (transits.two_sided & bool(others))) < self._fewest_transits:
            return _TOO_FEW
        return DETECTED

    def _has_room(self) -> bool:
        return len(self.remainder.events) < self._options.max_detections

    def _note(self, box: Box, periodogram: Periodogram, verdict: str) -> None:
        self.peaks.append(Peak(self._round, box, periodogram.sde_at(box.ephemeris.period_days), verdict))

    def _final(self, peak: Peak) -> Peak:
        """Withdraws a peak's detection if pairing, the joint measurement or the threshold has dropped it."""
        events = (
            relate(peak.box.ephemeris, found.ephemeris, tolerance=0.01, highest_multiple=3)
            for found in self.detections
        )
        if peak.verdict != DETECTED or any(relation.holds for relation in events):
            return peak
        return replace(
            peak, verdict=_TOO_WEAK if peak.box.snr < self.settings.search.min_snr else _SUPERSEDED
        )

    def _detection(self, signal: Signal) -> Detection:
        measured = signal.measured
        assert measured.shape
        return Detection(
            shape=measured.shape,
            depth=measured.transits.depth,
            snr=measured.snr,
            sde=signal.sde,
            transits=int(measured.transits.covered.sum()),
            other_periods_days=other_periods(signal.filtered, measured, self.period_days[0]),
            times=measured.times,
        )


def _share_an_orbit(one: Ephemeris, other: Ephemeris) -> bool:
    """No two planets do, so one is the other's secondary eclipse, which vetting measures."""
    return relate(one, other, tolerance=0.01).holds
