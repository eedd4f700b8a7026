"""Measures an event's transits, first as boxes and then with a fitted shape."""

from dataclasses import dataclass, replace

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.measure.shape import TransitShape, fit_shape
from exobeam.transforms.measure.timing_variations import TransitTimes
from exobeam.transforms.measure.transits import Transits, measure_transits
from exobeam.transforms.numerics.jit import Floats


@dataclass(frozen=True)
class MeasuredEvent:
    """An event with the measurements of its transits.

    Attributes:
        times: the times of its transits if they vary, and otherwise None.
        shape: its limb-darkened model, once that has been fitted.
    """

    ephemeris: Ephemeris
    transits: Transits
    times: TransitTimes | None = None
    shape: TransitShape | None = None

    @property
    def snr(self) -> float:
        return self.transits.snr()

    def delays_at(self, time: Floats) -> Floats | float:
        """Returns, for each time, how many days late the nearest transit is."""
        return self.times.delays_at(time) if self.times else 0.0


def measure_as_boxes(
    filtered: FilteredCurve, event: Ephemeris, edges: Floats, times: TransitTimes | None = None
) -> MeasuredEvent:
    """Measures an event's transits as boxes, at their own `times` if those are given."""
    delays = times.delays_at(filtered.samples.time) if times else 0.0
    return MeasuredEvent(event, measure_transits(filtered, event, edges, delays=delays), times)


def with_fitted_shape(filtered: FilteredCurve, measured: MeasuredEvent, edges: Floats) -> MeasuredEvent:
    """Fits a limb-darkened transit in place of the box, and measures the transits again with that shape.

    The result's epoch is that of the first transit after the start of the data.
    """
    samples, event, transits = filtered.samples, measured.ephemeris, measured.transits
    delays = measured.delays_at(samples.time)
    for _ in range(3):
        shape = fit_shape(transits.curve, samples.exposure_days, event, transits.depth)
        profile = shape.profile(samples.time - delays, samples.exposure_days)
        transits = measure_transits(filtered, shape.ephemeris, edges, profile, delays)
        # If the fit is much longer than the mask was, the trend had sunk into its wings, so it is repeated.
        has_converged = shape.ephemeris.duration_days < 1.4 * event.duration_days
        event = shape.ephemeris
        if has_converged or not transits.middle.size:
            break
    first_time = edges[0]
    event = replace(event, epoch=float(first_time + (event.epoch - first_time) % event.period_days))
    return MeasuredEvent(event, transits, measured.times, replace(shape, ephemeris=event))
