"""Vetting all the events of one star."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs import Settings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.processing.masks import in_transits, remove_events
from exobeam.transforms.search import candidates
from exobeam.transforms.search.boxes import Box
from exobeam.transforms.search.candidates import Candidate
from exobeam.transforms.search.filters import Filters
from exobeam.transforms.search.samples import Samples, binned, take_samples
from exobeam.transforms.search.timing_variations import follow_transits
from exobeam.transforms.search.transits import gap_edges
from exobeam.transforms.vetting.bad_spells import bad_spells
from exobeam.transforms.vetting.checks import run_checks
from exobeam.transforms.vetting.evidence import Evidence
from exobeam.transforms.vetting.recentring import recentre
from exobeam.transforms.vetting.verdicts import Parameters, VettedEvent

# A weaker event does no harm by staying, and one that fills more of its orbit would take too much with it.
_WORTH_REMOVING_SNR, _MOST_REMOVED_DUTY = 5.0, 0.12
_WORTH_FITTING_SNR = 4.0
_TIMES_KEPT = 6


class StarVetting:
    """A star's light curve and all its events, recentred, ready to give the evidence on each."""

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
        self._pieces = binned(pieces)
        filters = Filters(take_samples(self._pieces, (), settings.processing))
        self._span_days = filters.samples.span_days
        drift = settings.vetting.period_drift
        self._boxes = [recentre(filters, event, drift) for event in events]
        # A weak event's search may have settled on a strong one's transits, so it is made again without them.
        for at, box in enumerate(self._boxes):
            if stronger := [x for x in self._unrelated(at) if x.snr > max(2 * box.snr, 15)]:
                rest = filters.select(
                    ~in_transits(filters.samples.time, [x.ephemeris for x in stronger], 2.5, 0.6)
                )
                self._boxes[at] = recentre(rest or filters, events[at], drift)

    def evidence(self, at: int, stellar: StellarParameters | None = None) -> Evidence:
        """The evidence on `events[at]`. `stellar` is for a table that gives each event its own."""
        box, edges = self._boxes[at], self._edges
        pieces = remove_events(self._pieces, [x.ephemeris for x in self._unrelated(at)], 2.5) or self._pieces
        samples, filters, found = self._measure(pieces, box)
        if (spells := bad_spells(found)).size:
            kept = (
                x.select(np.searchsorted(spells[:, 0], x.time) == np.searchsorted(spells[:, 1], x.time))
                for x in pieces
            )
            pieces = [piece for piece in kept if piece.time.size]
            samples, filters, found = self._measure(pieces, box)
        times = follow_transits(
            filters.dips(box.ephemeris.duration_days), box.ephemeris, found.transits, divisors=1
        )
        if times:
            found = candidates.measure(filters, times.ephemeris, edges, times)
        if found.snr >= _WORTH_FITTING_SNR:
            found = candidates.fitted(filters, found, edges)
        return Evidence(stellar or self._stellar, self._mission, found, filters, samples, pieces, edges)

    def vet(self, at: int, evidence: Evidence) -> VettedEvent:
        given, transits = self._events[at], evidence.transits
        depth = 1e6 * transits.depth if transits.middle.size else None
        fitted = (
            evidence.fit.parameters
            if evidence.fit
            else Parameters(given.period_days, given.epoch, 24 * given.duration_days, depth)
        )
        if transits.middle.size < 2:  # One transit says nothing about the period.
            fitted = replace(fitted, period_days=given.period_days, period_error_days=None)
        return VettedEvent(
            parameters=fitted,
            snr=transits.snr(),
            transits=int(transits.covered.sum()),
            findings=run_checks(evidence, self._settings.vetting),
            stellar=evidence.stellar,
            shift_minutes=1440 * float(fold(np.array([fitted.epoch]), given.period_days, given.epoch)[0]),
            transit_times=tuple(transits.middle[transits.covered][:_TIMES_KEPT].tolist()),
        )

    def recentred(self, at: int) -> Ephemeris:
        """Where `events[at]` is, without the work of a fit."""
        return replace(self._boxes[at].ephemeris, duration_days=self._events[at].duration_days)

    def worth_removing(self) -> list[Ephemeris]:
        """The events that are clearly there, and brief enough to be cut out."""
        return [box.ephemeris for box in self._boxes if _is_worth_removing(box)]

    def _measure(self, pieces: Sequence[Piece], box: Box) -> tuple[Samples, Filters, Candidate]:
        masks = [replace(box.ephemeris, duration_days=1.2 * box.ephemeris.duration_days)]
        samples = take_samples(pieces, masks, self._settings.processing)
        filters = Filters(samples, in_transits(samples.time, masks, 1.5, 0.6))
        return samples, filters, candidates.measure(filters, box.ephemeris, self._edges)

    def _unrelated(self, at: int) -> list[Box]:
        """The other events that are taken out.

        One locked to this period may be its secondary, so it stays.
        """
        own = self._boxes[at].ephemeris

        def is_locked(other: Ephemeris) -> bool:
            shorter, longer = sorted((own.period_days, other.period_days))
            multiple = round(longer / shorter)
            drift = abs(longer / shorter / multiple - 1) * self._span_days
            # Planets near a resonance may stay in step through one sector, but their transits do not
            # coincide.
            coincide = (
                abs(fold(np.array([own.epoch]), shorter, other.epoch)[0])
                < own.duration_days + other.duration_days
            )
            is_clear = multiple == 1 or coincide or self._span_days > 20 * longer
            return longer / shorter < 1.01 or (
                drift < own.duration_days + other.duration_days and multiple <= 8 and is_clear
            )

        return [box for box in self._boxes if _is_worth_removing(box) and not is_locked(box.ephemeris)]


def _is_worth_removing(box: Box) -> bool:
    event = box.ephemeris
    return box.snr > _WORTH_REMOVING_SNR and event.duration_days < _MOST_REMOVED_DUTY * event.period_days
