"""The search of one star: find the best signal, remove it, detrend again, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from exobeam.configs import Settings
from exobeam.errors import LightCurveError
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import Detrended, process_light_curve
from exobeam.transforms.processing.masks import in_transits
from exobeam.transforms.processing.views import bin_span
from exobeam.transforms.search import vetting
from exobeam.transforms.search.dips import Dips, to_dips
from exobeam.transforms.search.grid import Density, fewest_transits, period_grid
from exobeam.transforms.search.periodogram import Periodogram, box_periodogram
from exobeam.transforms.search.refining import Box, NoiseCurve, TransitFit, best_box, fit_transit

_FEWEST_POINTS = 100
_PEAKS_EXAMINED = 12
# Periodograms that may be spent on clearing away glitches, variability and repeats.
_CLEANING_ROUNDS = 6
# Planets that pull on each other transit early and late, so more than the transit is removed.
_REMOVAL_WIDTH_FACTOR = 2.5
# A deep, slow transit lifts the periodogram all around its own peak. From this many times the
# least signal-to-noise, and well above any brightening, passing the vetting is proof enough.
_SELF_EVIDENT = 2.0
_NEVER_AGAIN_DAYS = 1e6


@dataclass(frozen=True)
class Detection:
    fit: TransitFit
    sde: float
    transits: int


@dataclass(frozen=True)
class Peak:
    """A peak that was examined, and what became of it."""

    round: int
    box: Box
    sde: float
    verdict: str


@dataclass
class StarSearch:
    """Run it with `run`; the fields then hold the results."""

    pieces: Sequence[Piece]
    stellar: StellarParameters
    settings: Settings
    detections: list[Detection] = field(default_factory=list)
    peaks: list[Peak] = field(default_factory=list)
    periodograms: list[Periodogram] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._removed: list[Ephemeris] = []
        self._variability_days: list[float] = []
        self._observed = np.concatenate([piece.time for piece in self.pieces])
        self._density = Density.of(self.stellar, self.settings.search)

    def detrended(self, also: Sequence[Ephemeris] = ()) -> Detrended:
        """The light curve with all that has been found so far masked from the trend."""
        masking = self.settings.processing.model_copy(
            update={"mask_events": True, "max_masked_fraction": 0.6}
        )
        return process_light_curve(self.pieces, [*self._removed, *also], masking)

    def dips(self, also: Sequence[Ephemeris] = ()) -> Dips | None:
        curve = self.detrended(also)
        curve = curve.select(~in_transits(curve.time, self._removed, _REMOVAL_WIDTH_FACTOR))
        if curve.time.size < _FEWEST_POINTS:
            return None
        flux = curve.flux
        for period in self._variability_days:
            phase = fold(curve.time, period, 0.0)
            bins = int(np.clip(curve.time.size // 150, 8, 40))
            pattern = bin_span(phase, flux, period / 2, bins, period / bins).filled(1.0)
            flux = flux / np.interp(
                phase, (np.arange(bins) + 0.5 - bins / 2) * period / bins, pattern, period=period
            )
        return to_dips(curve.time, flux)

    def run(self) -> "StarSearch":
        options = self.settings.search
        if (dips := self.dips()) is None:
            raise LightCurveError(f"it has fewer than the {_FEWEST_POINTS} points that a search needs")
        periods = period_grid(dips.span_days, dips.observed_days, self._density, options)
        self._fewest = fewest_transits(dips.observed_days, options)
        for round_index in range(options.max_detections + _CLEANING_ROUNDS):
            found = box_periodogram(dips, periods, self._density)
            if "periodograms" in options.records:
                self.periodograms.append(found)
            if not self._examine(round_index, dips, found) or len(self.detections) == options.max_detections:
                break
            if round_index + 1 - len(self.detections) > _CLEANING_ROUNDS or (dips := self.dips()) is None:
                break
        return self

    def _examine(self, round_index: int, dips: Dips, found: Periodogram) -> bool:
        """Go down the peaks until one is real. True if the light curve has changed."""
        options, noise = self.settings.search, NoiseCurve(dips)
        glitches: dict[float, float] = {}
        for rank, at in enumerate(islice(found.peaks(), _PEAKS_EXAMINED)):
            # The grid and the bins cost a peak up to a tenth of its height.
            if rank and found.power[at] < 0.9 * options.min_snr:
                break
            box = self._fundamental(dips, found.aliases(at), noise)
            event, sde = box.ephemeris, float(found.sde[at])
            transits = vetting.measure_transits(
                dips, event, noise(np.array([event.duration_days]))[0], self._observed
            )
            verdict = self._verdict(box, sde, transits, dips)
            self.peaks.append(Peak(round_index, box, sde, verdict))
            if verdict == "detected":
                self._accept(event, sde, int(transits.covered.sum()), dips)
            elif verdict == "a repeat or harmonic":
                self._removed.append(event)
            elif verdict == "variability":
                self._variability_days.append(event.period_days)
            else:
                if verdict != "below the thresholds":
                    glitches |= dict.fromkeys(transits.glitches().tolist(), event.duration_days)
                continue
            return True
        # Only now: a lower peak might have shown these to be the transits of a real planet.
        self._removed += [Ephemeris(_NEVER_AGAIN_DAYS, time, duration) for time, duration in glitches.items()]
        return bool(glitches)

    def _fundamental(self, dips: Dips, periods_days: Floats, noise: NoiseCurve) -> Box:
        """The best box at these periods or, if one is clearly better, at a multiple or fraction."""
        boxes = (best_box(dips, float(period), self._density, noise) for period in periods_days)
        best = max(boxes, key=lambda box: box.white_snr)
        options = self.settings.search
        longest = min(options.max_period_days, dips.observed_days / (self._fewest - 1))
        factors = [1 / 2, 1 / 3, 1 / 5, 2, 3]
        while factors and best.snr >= options.min_snr:
            factor, event = factors.pop(0), best.ephemeris
            if options.min_period_days <= (period := factor * event.period_days) <= longest:
                box = best_box(dips, period, self._density, noise, event.duration_days)
                if box.white_snr > 1.05 * best.white_snr:
                    best, factors = box, [factor, *factors]
        return best

    def _verdict(self, box: Box, sde: float, transits: vetting.Transits, dips: Dips) -> str:
        options = self.settings.search
        if box.snr < options.min_snr:
            return "below the thresholds"
        if reason := vetting.objection(transits, self._fewest):
            return reason
        if sde < options.min_sde and box.snr < _SELF_EVIDENT * max(options.min_snr, 1.25 * box.bump_snr):
            return "below the thresholds"
        if box.bump_snr > max(0.6 * box.snr, 5.0) and transits.middle.size >= 10:
            return "variability"
        if vetting.repeats(box.ephemeris, (x.fit.ephemeris for x in self.detections), dips.span_days):
            return "a repeat or harmonic"
        return "detected"

    def _accept(self, box: Ephemeris, sde: float, transits: int, dips: Dips) -> None:
        # The trend had sunk into these transits; with them masked they get their true depth.
        masked = self.dips([Ephemeris(box.period_days, box.epoch, 1.3 * box.duration_days)]) or dips
        fit = fit_transit(masked, box, NoiseCurve(masked))
        self.detections.append(Detection(fit, sde, transits))
        self._removed.append(fit.ephemeris)
