"""What is left of a light curve when the signals that a search has found are taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from exobeam.configs.processing import ProcessingSettings
from exobeam.errors import LightCurveError
from exobeam.transforms.detrending.masks import in_transits, remove_events
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.measure.event import MeasuredEvent
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.removal import is_brief, without_transits
from exobeam.transforms.measure.samples import prepare_samples
from exobeam.transforms.search.patterns import Pattern

_FEWEST_POINTS_LEFT = 33
_LONE_DIP_DURATIONS = 2.0
# A fold that scatters this many times as much as the noise holds more than the transit: a wave, or eclipses.
_PATTERN_SCATTER = 1.5


@dataclass(frozen=True, eq=False)
class Signal:
    """A periodic signal that a search has found.

    Attributes:
        filtered: the curve that it was measured in.
        is_event: false for another event's secondary eclipse, which is only taken out.
    """

    measured: MeasuredEvent
    filtered: FilteredCurve
    sde: float
    is_event: bool

    @cached_property
    def pattern(self) -> Pattern | None:
        """The rest of the fold, if that holds more than noise, or if a wide transit's model may misfit."""
        event, transits, shape = self.measured.ephemeris, self.measured.transits, self.measured.shape
        if not shape or (is_brief(event) and transits.folded_noise(event) < _PATTERN_SCATTER):
            return None
        model = transits.depth * shape.profile(transits.curve.time, self.filtered.samples.exposure_days)
        return Pattern.of(self.filtered, event.period_days, model)


@dataclass(frozen=True)
class Remainder:
    """A `binned` light curve without its `signals` and `waves`, and with its `lone_dips` set aside."""

    binned: Sequence[Piece]
    processing: ProcessingSettings
    signals: tuple[Signal, ...] = ()
    waves: tuple[Pattern, ...] = ()
    lone_dips: tuple[Ephemeris, ...] = ()

    @property
    def events(self) -> list[Ephemeris]:
        return [signal.measured.ephemeris for signal in self.signals if signal.is_event]

    @cached_property
    def pieces(self) -> list[Piece]:
        """The points that are left. It raises a `LightCurveError` if they are too few to be searched."""
        pieces = self.binned
        for signal in self.signals:
            pieces = without_transits(pieces, signal.measured)
        for pattern in filter(None, (*self.waves, *(signal.pattern for signal in self.signals))):
            pieces = pattern.taken_from(pieces)
        pieces = remove_events(pieces, self.lone_dips, _LONE_DIP_DURATIONS)
        if sum(piece.time.size for piece in pieces) < _FEWEST_POINTS_LEFT:
            raise LightCurveError("it has too few points")
        return pieces

    @cached_property
    def filtered(self) -> FilteredCurve:
        return FilteredCurve(prepare_samples(self.pieces, (), self.processing), expects_dips=True)

    def masked(self, event: Ephemeris) -> FilteredCurve:
        """Fits the filters with an event's transits left out of the trends."""
        samples = prepare_samples(self.pieces, [event], self.processing)
        return FilteredCurve(samples, in_transits(samples.time, [event], 1.5, 0.6))

    def without_dips(self, dips: Sequence[Ephemeris]) -> "Remainder":
        """Sets more lone dips aside, and keeps the filters if it can, since fitting them is slow."""
        rest = replace(self, lone_dips=(*self.lone_dips, *dips))
        filtered = self.filtered.select(~in_transits(self.filtered.samples.time, dips, _LONE_DIP_DURATIONS))
        if filtered:
            vars(rest)["filtered"] = filtered
        return rest
