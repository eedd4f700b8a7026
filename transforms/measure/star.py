"""Measures all the events of one star, each on a light curve from which the others have been removed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.detrending.masks import in_transits, remove_events
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.measure.bad_intervals import bad_intervals
from exobeam.transforms.measure.boxes import Box
from exobeam.transforms.measure.event import MeasuredEvent, measure_as_boxes, with_fitted_shape
from exobeam.transforms.measure.evidence import Evidence, Observations
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.recentring import recentre
from exobeam.transforms.measure.removal import is_brief, without_transits
from exobeam.transforms.measure.samples import Samples, bin_pieces, prepare_samples
from exobeam.transforms.measure.timing_variations import follow_transits
from exobeam.transforms.measure.transits import gap_edges
from exobeam.transforms.numerics.jit import Bools, Floats

# An event is removed while the star's others are measured, unless it is too weak to do any harm by staying,
# or fills so much of its orbit that it would take too much data with it.
_WORTH_REMOVING_SNR = 5.0
_WORTH_FITTING_SNR = 4.0
# A model's inputs are measured with this allowance for a wrong period, whatever `vetting.period_drift` is.
USUAL_PERIOD_DRIFT = 1e-3


class StarEvents:
    """Recentres all of a star's events, and then measures any one of them by its index."""

    def __init__(
        self,
        observations: Observations,
        events: Sequence[Ephemeris],
        processing: ProcessingSettings,
        period_drift: float = USUAL_PERIOD_DRIFT,
    ) -> None:
        self._observations, self._events, self._processing = observations, events, processing
        pieces = observations.pieces
        self._edges = gap_edges(np.concatenate([piece.time for piece in pieces]))
        self._pieces = bin_pieces(pieces)
        filtered = FilteredCurve(prepare_samples(self._pieces, (), processing))
        self._span_days = filtered.samples.span_days
        self._boxes = [recentre(filtered, event, period_drift) for event in events]
        # A weak event may have been recentred onto a strong one's transits, so it is done again without them.
        for index, box in enumerate(self._boxes):
            least_snr = max(2 * box.snr, 15)
            stronger = [other.ephemeris for other in self._others_to_remove(index) if other.snr > least_snr]
            if stronger:
                without_stronger = filtered.select(~in_transits(filtered.samples.time, stronger, 2.5, 0.6))
                self._boxes[index] = recentre(without_stronger or filtered, events[index], period_drift)

    def evidence(self, index: int, stellar: StellarParameters) -> Evidence:
        """Measures and fits one event, without the star's other events and without any bad intervals."""
        box, pieces = self._boxes[index], self._without_others(index)
        samples, filtered, measured = self._measure(pieces, box)
        intervals, curve = bad_intervals(measured), measured.transits.curve
        left_out = curve.select(~_is_outside(curve.time, intervals))
        if intervals.size:
            pieces = _without_intervals(pieces, intervals)
            samples, filtered, measured = self._measure(pieces, box)
        measured = self._fitted(filtered, box, measured)
        observations = replace(self._observations, pieces=pieces)
        return Evidence(
            stellar, observations, self._events[index], measured, filtered, samples, self._edges, left_out
        )

    def recentred(self, index: int) -> Ephemeris:
        """Returns one event's recentred period and epoch with its original duration, which needs no fit."""
        return replace(self._boxes[index].ephemeris, duration_days=self._events[index].duration_days)

    def snr(self, index: int) -> float:
        """Returns the signal-to-noise of one event's recentred box."""
        return self._boxes[index].snr

    def is_another_signal(self, index: int, among: int) -> bool:
        """Whether an event is clearly in the data, and is none of the first `among` events over again."""
        box = self._boxes[index]
        repeats = (self._are_locked(other.ephemeris, box.ephemeris) for other in self._boxes[:among])
        return _is_worth_removing(box) and not any(repeats)

    def worth_removing(self) -> list[Ephemeris]:
        """Returns the recentred events that are clearly there, and brief enough to be cut out."""
        return [box.ephemeris for box in self._boxes if _is_worth_removing(box)]

    def _measure(self, pieces: Sequence[Piece], box: Box) -> tuple[Samples, FilteredCurve, MeasuredEvent]:
        """Detrends the pieces with the box's transits masked, and measures those transits."""
        samples, filtered = self._masked(pieces, [box])
        return samples, filtered, measure_as_boxes(filtered, box.ephemeris, self._edges)

    def _masked(self, pieces: Sequence[Piece], boxes: Sequence[Box]) -> tuple[Samples, FilteredCurve]:
        masks = [replace(box.ephemeris, duration_days=1.2 * box.ephemeris.duration_days) for box in boxes]
        samples = prepare_samples(pieces, masks, self._processing)
        return samples, FilteredCurve(samples, in_transits(samples.time, masks, 1.5, 0.6))

    def _fitted(self, filtered: FilteredCurve, box: Box, measured: MeasuredEvent) -> MeasuredEvent:
        """Follows the transits if their times vary, and fits their shape if they are strong enough."""
        dips = filtered.dips(box.ephemeris.duration_days)
        if times := follow_transits(dips, box.ephemeris, measured.transits, divisors=1):
            measured = measure_as_boxes(filtered, times.ephemeris, self._edges, times)
        is_strong = measured.snr >= _WORTH_FITTING_SNR
        return with_fitted_shape(filtered, measured, self._edges) if is_strong else measured

    def _without_others(self, index: int) -> Sequence[Piece]:
        others = self._others_to_remove(index)
        if self._processing.other_events == "cut":
            return remove_events(self._pieces, [box.ephemeris for box in others], 2.5) or self._pieces
        pieces = self._pieces
        for box in others:
            pieces = without_transits(pieces, self._first_fits[box])
        return pieces or self._pieces

    @cached_property
    def _first_fits(self) -> dict[Box, MeasuredEvent]:
        """Each event that is worth removing, fitted in one curve whose trend is masked for them all."""
        boxes = list(filter(_is_worth_removing, self._boxes))
        _, filtered = self._masked(self._pieces, boxes)
        return {
            box: self._fitted(filtered, box, measure_as_boxes(filtered, box.ephemeris, self._edges))
            for box in boxes
        }

    def _others_to_remove(self, index: int) -> list[Box]:
        """Returns the other events that are taken out while this one is measured.

        One that is locked to this event's period stays, because it may be the secondary eclipse.
        """
        event = self._boxes[index].ephemeris
        return [x for x in self._boxes if _is_worth_removing(x) and not self._are_locked(event, x.ephemeris)]

    def _are_locked(self, event: Ephemeris, other: Ephemeris) -> bool:
        """Whether two events have the same period, or one is a small multiple that stays in step."""
        if relate(event, other, tolerance=0.01).holds:
            return True
        both_durations = event.duration_days + other.duration_days
        in_step = relate(event, other, tolerance=both_durations / self._span_days, highest_multiple=8)
        # Planets near a resonance may stay in step through one sector, but their transits do not coincide.
        spans_many_orbits = self._span_days > 20 * max(event.period_days, other.period_days)
        is_no_resonance = in_step.multiple == 1 or in_step.offset_days < both_durations or spans_many_orbits
        return bool(in_step.holds and is_no_resonance)


def _is_worth_removing(box: Box) -> bool:
    return box.snr > _WORTH_REMOVING_SNR and is_brief(box.ephemeris)


def _without_intervals(pieces: Sequence[Piece], intervals: Floats) -> list[Piece]:
    kept = (piece.select(_is_outside(piece.time, intervals)) for piece in pieces)
    return [piece for piece in kept if piece.time.size]


def _is_outside(time: Floats, intervals: Floats) -> Bools:
    """A time is outside every interval if as many intervals have ended before it as have started."""
    starts, ends = intervals.T
    return np.asarray(np.searchsorted(starts, time) == np.searchsorted(ends, time))
