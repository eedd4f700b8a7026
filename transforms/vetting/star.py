"""Vets all the events of one star, each on a light curve from which the others have been removed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.masks import in_transits, remove_events
from exobeam.transforms.search import candidates
from exobeam.transforms.search.boxes import Box
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.samples import Samples, bin_pieces, prepare_samples
from exobeam.transforms.search.timing_variations import follow_transits
from exobeam.transforms.search.transits import gap_edges
from exobeam.transforms.vetting.bad_spells import bad_spells
from exobeam.transforms.vetting.checks import run_checks
from exobeam.transforms.vetting.evidence import Evidence
from exobeam.transforms.vetting.recentring import recentre
from exobeam.transforms.vetting.verdicts import Parameters, VettedEvent

# An event is removed while the star's others are vetted, unless it is too weak to do any harm by staying, or
# fills so much of its orbit that it would take too much data with it.
_WORTH_REMOVING_SNR = 5.0
_MOST_REMOVED_DUTY_CYCLE = 0.12
_WORTH_FITTING_SNR = 4.0
_TRANSIT_TIMES_KEPT = 6


class StarVetting:
    """Recentres all of a star's events, and then measures and vets any one of them by its index."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        events: Sequence[Ephemeris],
        stellar: StellarParameters,
        mission: str,
        settings: Settings,
    ) -> None:
        self._events, self._stellar, self._mission, self._settings = events, stellar, mission, settings
        self._edges = gap_edges(np.concatenate([piece.time for piece in pieces]))
        self._pieces = bin_pieces(pieces)
        filters = Filters(prepare_samples(self._pieces, (), settings.processing))
        self._span_days = filters.samples.span_days
        drift = settings.vetting.period_drift
        self._boxes = [recentre(filters, event, drift) for event in events]
        # A weak event may have been recentred onto a strong one's transits, so it is done again without them.
        for index, box in enumerate(self._boxes):
            least_snr = max(2 * box.snr, 15)
            stronger = [other.ephemeris for other in self._others_to_remove(index) if other.snr > least_snr]
            if stronger:
                without_stronger = filters.select(~in_transits(filters.samples.time, stronger, 2.5, 0.6))
                self._boxes[index] = recentre(without_stronger or filters, events[index], drift)

    def evidence(self, index: int, stellar: StellarParameters | None = None) -> Evidence:
        """Measures and fits one event, without the star's other events and without any bad spells.

        `stellar` replaces the star's parameters, for a table that gives each event its own.
        """
        box, edges = self._boxes[index], self._edges
        others = [other.ephemeris for other in self._others_to_remove(index)]
        pieces = remove_events(self._pieces, others, 2.5) or self._pieces
        samples, filters, candidate = self._measure(pieces, box)
        spells = bad_spells(candidate)
        if spells.size:
            pieces = _without_spells(pieces, spells)
            samples, filters, candidate = self._measure(pieces, box)
        dips = filters.dips(box.ephemeris.duration_days)
        times = follow_transits(dips, box.ephemeris, candidate.transits, divisors=1)
        if times:
            candidate = candidates.measure(filters, times.ephemeris, edges, times)
        if candidate.snr >= _WORTH_FITTING_SNR:
            candidate = candidates.with_fitted_shape(filters, candidate, edges)
        return Evidence(stellar or self._stellar, self._mission, candidate, filters, samples, pieces, edges)

    def vet(self, index: int, evidence: Evidence) -> VettedEvent:
        """Runs every test on one event's evidence, and returns the findings with the fitted parameters."""
        original, transits = self._events[index], evidence.transits
        if evidence.fit:
            fitted = evidence.fit.parameters
        else:
            depth_ppm = 1e6 * transits.depth if transits.middle.size else None
            fitted = Parameters(original.period_days, original.epoch, 24 * original.duration_days, depth_ppm)
        if transits.middle.size < 2:  # One transit says nothing about the period.
            fitted = replace(fitted, period_days=original.period_days, period_error_days=None)
        shift_days = float(fold(np.array([fitted.epoch]), original.period_days, original.epoch)[0])
        return VettedEvent(
            parameters=fitted,
            snr=transits.snr(),
            transits=int(transits.covered.sum()),
            findings=run_checks(evidence, self._settings.vetting),
            stellar=evidence.stellar,
            shift_minutes=1440 * shift_days,
            transit_times=tuple(transits.middle[transits.covered][:_TRANSIT_TIMES_KEPT].tolist()),
        )

    def recentred(self, index: int) -> Ephemeris:
        """Returns one event's recentred period and epoch with its original duration, which needs no fit."""
        return replace(self._boxes[index].ephemeris, duration_days=self._events[index].duration_days)

    def worth_removing(self) -> list[Ephemeris]:
        """Returns the recentred events that are clearly there, and brief enough to be cut out."""
        return [box.ephemeris for box in self._boxes if _is_worth_removing(box)]

    def _measure(self, pieces: Sequence[Piece], box: Box) -> tuple[Samples, Filters, Candidate]:
        """Detrends the pieces with the box's transits masked, and measures those transits."""
        masks = [replace(box.ephemeris, duration_days=1.2 * box.ephemeris.duration_days)]
        samples = prepare_samples(pieces, masks, self._settings.processing)
        filters = Filters(samples, in_transits(samples.time, masks, 1.5, 0.6))
        return samples, filters, candidates.measure(filters, box.ephemeris, self._edges)

    def _others_to_remove(self, index: int) -> list[Box]:
        """Returns the other events that are cut out while this one is vetted.

        One that is locked to this event's period stays, because it may be the secondary eclipse.
        """
        event = self._boxes[index].ephemeris
        return [
            box
            for box in self._boxes
            if _is_worth_removing(box) and not _are_locked(event, box.ephemeris, self._span_days)
        ]


def _is_worth_removing(box: Box) -> bool:
    event = box.ephemeris
    is_brief = event.duration_days < _MOST_REMOVED_DUTY_CYCLE * event.period_days
    return box.snr > _WORTH_REMOVING_SNR and is_brief


def _are_locked(event: Ephemeris, other: Ephemeris, span_days: float) -> bool:
    """Whether two events have the same period, or one is a small multiple that stays in step throughout."""
    shorter, longer = sorted((event.period_days, other.period_days))
    ratio = longer / shorter
    if ratio < 1.01:
        return True
    multiple = round(ratio)
    both_durations = event.duration_days + other.duration_days
    stays_in_step = abs(ratio / multiple - 1) * span_days < both_durations
    # Planets near a resonance may stay in step through one sector, but their transits do not coincide.
    transits_coincide = abs(fold(np.array([event.epoch]), shorter, other.epoch)[0]) < both_durations
    is_no_resonance = multiple == 1 or transits_coincide or span_days > 20 * longer
    return stays_in_step and multiple <= 8 and is_no_resonance


def _without_spells(pieces: Sequence[Piece], spells: Floats) -> list[Piece]:
    starts, ends = spells.T
    cleaned = []
    for piece in pieces:
        # A time is outside every spell if as many spells have ended before it as have started.
        is_outside = np.searchsorted(starts, piece.time) == np.searchsorted(ends, piece.time)
        if is_outside.any():
            cleaned.append(piece.select(is_outside))
    return cleaned
