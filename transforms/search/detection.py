"""The search of one star: find the best signal, remove it, filter again, and repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Bools, Floats
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.masks import in_transits
from exobeam.transforms.search import candidates, objections
from exobeam.transforms.search.boxes import Box, best_box, rough_box
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.fitting import TransitShape
from exobeam.transforms.search.grid import Density, fewest_transits, period_grid
from exobeam.transforms.search.oscillations import strongest_wave, without_pattern
from exobeam.transforms.search.periodogram import Periodogram, long_box_power, short_box_power
from exobeam.transforms.search.rivals import PeriodPrior
from exobeam.transforms.search.samples import binned, masking, take_samples
from exobeam.transforms.search.singles import NEVER_AGAIN_DAYS, SingleTransit, single_transits
from exobeam.transforms.search.timing_variations import TransitTimes
from exobeam.transforms.search.transits import gap_edges

DETECTED = "detected"
_TOO_WEAK, _REPEAT, _VARIABILITY = "below the thresholds", "a repeat or harmonic", "variability"
_FEWEST_POINTS = 100
_PEAKS_EXAMINED = 8
# Periodograms that may be spent on clearing away glitches, variability and repeats.
_CLEANING_ROUNDS = 8
# The grid and the bins cost a peak up to a sixth of its height.
_GRID_LOSS = 0.83
# A transit's own shape may fit this much better than a box.
_BOX_LOSS = 0.92
# Signals this strong are found and removed with the long boxes alone, at a fifth of the cost.
_STRONG_SNR = 12.0
_DEEP_SNR = 10.0
_MOST_PATTERNS_REMOVED = 2
# For a weak signal and a strong one. A close binary's eclipses are nearly a wave, and should be found.
_MOST_IN_ONE_WAVE = (0.85, 0.98)

PowerFunction = Callable[[Filters, Floats, Density, Bools], Floats]


@dataclass(frozen=True)
class Detection:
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
    """A peak that was examined, and what became of it."""

    round: int
    box: Box
    sde: float
    verdict: str


class _Change(Enum):
    """What examining a periodogram did to the light curve."""

    NONE = auto()
    SLIGHT = auto()  # Other peaks can only have fallen, so only those that were high need another look.
    GREAT = auto()


@dataclass
class StarSearch:
    """Run it with `run`; the fields then hold the results."""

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
        # What is left of the light curve, without the periodic signals that have been found.
        self.remainder = binned(self.pieces)
        self._lone_dips: list[objections.LoneDip] = []
        self._waves_days: list[float] = []
        self._patterns_removed = 0
        self._edges = gap_edges(np.concatenate([piece.time for piece in self.pieces]))
        self._density, self._rounds = Density.of(self.stellar, self.settings.search), 0
        self._filters = self._filtered()
        samples, options = self._filters.samples, self.settings.search
        self.period_days = period_grid(samples.span_days, samples.observed_days, self._density, options)
        self._fewest = fewest_transits(samples.observed_days, options)

    def run(self, *, singles: bool = True) -> "StarSearch":
        options, periods, density = self.settings.search, self.period_days, self._density
        long = long_box_power(self._filters, periods, density)
        while (change := self._examine(long, max(_STRONG_SNR, options.min_snr))) is not _Change.NONE:
            long = self._again(long, change, long_box_power)
        power = (
            np.maximum(long, short_box_power(self._filters, periods, density)) if self._goes_on() else long
        )
        while (change := self._examine(power, options.min_snr)) is not _Change.NONE:
            power = self._again(power, change, long_box_power, short_box_power)
        if singles and self._has_points():
            if self._lone_dips:
                self._lone_dips, self._filters = [], self._filtered(lone_dips=False)
            self.singles = single_transits(
                self._filters, self._edges, options.min_single_snr, options.min_period_days
            )
        return self

    def detrended(self) -> Detrended:
        """The whole light curve, with all that was found masked from its trend."""
        events = [x.ephemeris for x in self.detections]
        events += [Ephemeris(NEVER_AGAIN_DAYS, x.epoch, x.duration_days) for x in self.singles]
        return process_light_curve(self.pieces, events, masking(self.settings.processing))

    def _again(self, power: Floats, change: _Change, *measures: PowerFunction) -> Floats:
        if not self._goes_on():
            return power
        wanted = power > (0.0 if change is _Change.GREAT else 0.9 * _GRID_LOSS * self.settings.search.min_snr)
        new = np.max(
            [measure(self._filters, self.period_days, self._density, wanted) for measure in measures], axis=0
        )
        return np.where(wanted, new, power)

    def _has_points(self) -> bool:
        return sum(piece.time.size for piece in self.remainder) >= _FEWEST_POINTS / 3

    def _goes_on(self) -> bool:
        spent, room = (
            self._rounds - len(self.detections),
            self.settings.search.max_detections - len(self.detections),
        )
        return room > 0 and spent <= _CLEANING_ROUNDS + 2 and self._has_points()

    def _filtered(self, masks: Sequence[Ephemeris] = (), *, lone_dips: bool = True) -> Filters:
        pieces = self.remainder
        if lone_dips and self._lone_dips:
            pieces = [x.select(~_near_any(x.time, self._lone_dips)) for x in pieces]
            pieces = [piece for piece in pieces if piece.time.size] or self.remainder
        samples = take_samples(pieces, masks, self.settings.processing)
        return Filters(samples, in_transits(samples.time, masks, 1.5, 0.6))

    def _examine(self, power: Floats, least_snr: float) -> _Change:
        """Go down the peaks until one is real, and take it out.

        If none is, take out the dips that made them.
        """
        is_last = least_snr == self.settings.search.min_snr
        if not self._goes_on() or (
            not is_last and self._rounds - len(self.detections) >= _CLEANING_ROUNDS // 2
        ):
            return _Change.NONE
        found, options = Periodogram(self.period_days, power), self.settings.search
        self._rounds += 1
        if "periodograms" in options.records:
            self.periodograms.append(found)
        lone: list[objections.LoneDip] = []
        for rank, at in enumerate(
            islice(filter(self._is_no_known_wave, islice(found.peaks(), 200)), _PEAKS_EXAMINED)
        ):
            is_high = power[at] >= _GRID_LOSS * least_snr
            # The very highest is always examined, so that "nothing found" can be checked.
            if not is_high and (rank or not is_last):
                break
            box, sde = (
                rough_box(self._filters, float(self.period_days[at]), self._density),
                float(found.sde[at]),
            )
            if (
                objections.snr_without_strongest(self._filters, box.ephemeris)
                < 0.45 * options.min_snr
                < 0.6 * box.snr
            ):
                self.peaks.append(Peak(self._rounds - 1, box, sde, objections.ONE_TRANSIT))
                lone += objections.lone_dips(self._filters, box.ephemeris, self._edges, lone)
                continue
            box = best_box(self._filters, box, found.aliases(at))
            candidate, verdict = self._judge(box, sde)
            self.peaks.append(Peak(self._rounds - 1, Box(candidate.ephemeris, candidate.snr), sde, verdict))
            if verdict in (DETECTED, _REPEAT) or (
                verdict == _VARIABILITY and self._may_hide_a_planet(candidate)
            ):
                self._remove(candidate, is_variability=verdict == _VARIABILITY)
                return _Change.GREAT if candidate.snr > 2 * _STRONG_SNR else _Change.SLIGHT
            lone += objections.lone_dips(self._filters, box.ephemeris, self._edges, lone) if is_high else []
        # Only now: a lower peak might have shown these to be the transits of a real planet.
        self._lone_dips += (aside := objections.dips_to_set_aside(lone))
        if aside:
            self._filters = (
                self._filters.select(~_near_any(self._filters.samples.time, aside)) or self._filtered()
            )
        return _Change.SLIGHT if aside else _Change.NONE

    def _may_hide_a_planet(self, wave: Candidate) -> bool:
        """Whether variability is worth taking out. Otherwise it is enough to pass over its multiples."""
        return wave.snr > 2 * _STRONG_SNR and self._patterns_removed < _MOST_PATTERNS_REMOVED

    def _is_no_known_wave(self, at: int) -> bool:
        period, span = self.period_days[at], self._filters.samples.span_days
        multiples = ((period / wave, wave) for wave in self._waves_days)
        return not any(x < 12.5 and abs(x - round(x)) < 0.7 * x * wave / span for x, wave in multiples)

    def _judge(self, box: Box, sde: float) -> tuple[Candidate, str]:
        """The candidate behind a box, and its verdict. One that is detected joins `detections`."""
        filters, edges, least = self._filters, self._edges, self.settings.search.min_snr
        if box.snr < _BOX_LOSS * least:
            return candidates.measure(filters, box.ephemeris, edges), _TOO_WEAK
        density = self.settings.search.stellar_density or Density.measured(self.stellar)
        prior = PeriodPrior(density, [x.ephemeris for x in self.detections])
        found = candidates.with_true_period(
            filters, box, edges, self.period_days[0], self.period_days[-1], prior
        )
        wave_days, share = strongest_wave(filters.dips(found.ephemeris.duration_days), found.ephemeris)
        if share > _MOST_IN_ONE_WAVE[found.snr > 2 * _STRONG_SNR] and found.transits.middle.size >= 10:
            self._waves_days.append(wave_days)
            return found, _VARIABILITY
        verdict = self._verdict(filters, found, sde, _BOX_LOSS * least)
        # Deep transits have bent the trend and the waves, so they are judged again once those are refitted.
        is_deep = np.count_nonzero(found.transits.snrs > _DEEP_SNR) >= max(
            self._fewest, 0.3 * found.transits.middle.size
        )
        if verdict != DETECTED and (not is_deep or verdict == _REPEAT):
            return found, verdict
        if is_deep or not filters.samples.has_trend:
            spread = 2 * np.abs(found.times.delays_days).max() if found.times else 0.0
            event = found.ephemeris
            filters = self._filtered(
                [
                    replace(
                        event, duration_days=min(1.5 * event.duration_days, 0.3 * event.period_days) + spread
                    )
                ]
            )
            found = candidates.measure(filters, event, edges, found.times)
        found = candidates.fitted(filters, found, edges)
        if (verdict := self._verdict(filters, found, sde, least)) == DETECTED and found.shape:
            others = candidates.other_periods(filters, found, self.period_days[0])
            own = found.transits
            self.detections.append(
                Detection(found.shape, own.depth, found.snr, sde, int(own.covered.sum()), others, found.times)
            )
        return found, verdict

    def _verdict(self, filters: Filters, found: Candidate, sde: float, least_snr: float) -> str:
        options, event, transits = self.settings.search, found.ephemeris, found.transits
        if found.snr < least_snr or not transits.middle.size:
            return _TOO_WEAK
        is_lost_in_fold = found.snr / transits.folded_noise(event) < 0.8 * least_snr
        if transits.middle.size >= 10 and (is_lost_in_fold or transits.bump_snr > max(0.6 * found.snr, 5.0)):
            self._waves_days.append(event.period_days)
            return _VARIABILITY
        if reason := objections.objection(filters, event, transits, self._fewest, least_snr):
            return reason
        if sde < options.min_sde and found.snr < 2 * max(options.min_snr, 1.25 * transits.bump_snr):
            return _TOO_WEAK
        earlier = ((x.ephemeris, x.snr) for x in self.detections)
        if objections.repeats(event, transits, earlier, filters.samples.span_days):
            return _REPEAT
        if objections.discounted_snr(filters, event, transits, self._edges, self._lone_dips) < least_snr:
            return "the star has other dips as strong as its few transits"
        return DETECTED

    def _remove(self, found: Candidate, *, is_variability: bool) -> None:
        if is_variability:
            self._waves_days.pop()
            self._patterns_removed += 1
            self.remainder = without_pattern(
                self.remainder, found.ephemeris, self._filters.dips(found.ephemeris.duration_days * 2)
            )
        else:
            kept = (piece.select(~_in_transit(piece.time, found)) for piece in self.remainder)
            self.remainder = [piece for piece in kept if piece.time.size]
        if self._has_points():
            is_slight = (
                found.snr <= 2 * _STRONG_SNR and not is_variability and self._filters.samples.has_trend
            )
            fewer = (
                self._filters.select(~_in_transit(self._filters.samples.time, found)) if is_slight else None
            )
            self._filters = fewer or self._filtered()


def _in_transit(time: Floats, found: Candidate) -> Bools:
    """Transits may come a little early or late, so this reaches well beyond them."""
    event = found.ephemeris
    reach = min(1.25 * event.duration_days, 0.6 * event.duration_days + 0.03 * event.period_days)
    return np.abs(fold(time - found.delays_at(time), event.period_days, event.epoch)) <= reach


def _near_any(time: Floats, dips: Sequence[objections.LoneDip]) -> Bools:
    near = np.zeros(time.size, bool)
    for dip in dips:
        near[
            slice(*np.searchsorted(time, [dip.middle - dip.duration_days, dip.middle + dip.duration_days]))
        ] = True
    return near
