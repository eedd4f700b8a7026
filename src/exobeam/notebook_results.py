"""The results of the functions for one light curve. They display as pictures in a notebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.fitting.timing import TransitTime
from exobeam.transforms.jobs.elements import SearchSummary
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.numerics.jit import Bools, Floats, Ints
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.times import ZERO_BJD
from exobeam.transforms.vetting.verdicts import Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Picture:
    """A result that a notebook displays as its plot."""

    def plot(self) -> "Figure":
        raise NotImplementedError

    def _repr_png_(self) -> bytes:
        from exobeam.transforms.pictures.style import to_png

        return to_png(self.plot())


@dataclass(frozen=True, kw_only=True)
class DetrendedCurve(Detrended, Picture):
    """A `Detrended` light curve with its errors. In a notebook it is displayed as its plot.

    Attributes:
        flux_error: the error of each point's `flux`. If none were given, it is the scatter from point to
            point.
    """

    flux_error: Floats
    _zero_jd: float | None = field(repr=False)
    _scale: str | None = field(repr=False)

    def select(self, keep: Bools | Ints) -> "DetrendedCurve":
        """Returns a curve with only the points that `keep` marks or lists."""
        plain = Detrended(self.time, self.flux, self.trend, self.centroids).select(keep)
        errors = self.flux_error[keep]
        return replace(
            self,
            time=plain.time,
            flux=plain.flux,
            trend=plain.trend,
            centroids=plain.centroids,
            flux_error=errors,
        )

    def to_lightkurve(self) -> Any:
        """Returns a lightkurve `LightCurve`. That needs lightkurve, which exobeam does not install."""
        from astropy.time import Time
        from lightkurve import LightCurve

        name = next((name for name, zero in ZERO_BJD.items() if zero == self._zero_jd and zero), "jd")
        time = Time(self.time, format=name, scale=self._scale or "tdb")
        return LightCurve({"time": time, "flux": self.flux, "flux_err": self.flux_error, "trend": self.trend})

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the flux with its trend, and without."""
        from exobeam.transforms.pictures.curves import detrended_figure

        return detrended_figure(self)


@dataclass(frozen=True)
class BoxPeriodogram(Picture):
    """A box-least-squares periodogram, and the best box at its highest peak. Nothing here has been vetted.

    Attributes:
        period_days: the periods that were tried, in days, in increasing order.
        power: at each period, the signal-to-noise of the best box, allowing for red noise.
        sde: at each period, the signal detection efficiency: how far the power is above its local level, in
            units of its local scatter.
        best_period_days: the period of the best box, in days.
        best_epoch: the middle of one of its transits, in the light curve's own time system.
        best_duration_hours: its duration, in hours.
        best_snr: its signal-to-noise.
    """

    period_days: Floats
    power: Floats
    sde: Floats
    best_period_days: float
    best_epoch: float
    best_duration_hours: float
    best_snr: float

    def plot(self) -> "Figure":
        """Returns the periodogram as a matplotlib figure."""
        from exobeam.transforms.pictures.curves import periodogram_figure

        return periodogram_figure(self.period_days, self.power, self.best_period_days)


@dataclass(frozen=True)
class FoundEvent:
    """A periodic transit signal that the search detected.

    Attributes:
        period_days: the most likely period, in days.
        epoch: the middle of one transit, in the light curve's own time system.
        duration_hours: the transit's duration, in hours.
        depth_ppm: the transit's depth, in parts per million.
        snr: the signal-to-noise of all its transits together, allowing for red noise.
        transits: the number of transits that have data.
        other_periods_days: other periods, in days, that fit as well because gaps hide the transits that would
            decide between them.
    """

    period_days: float
    epoch: float
    duration_hours: float
    depth_ppm: float
    snr: float
    transits: int
    other_periods_days: tuple[float, ...]


@dataclass(frozen=True)
class FoundSingle:
    """A transit that was seen only once.

    Attributes:
        epoch: the middle of the transit, in the light curve's own time system.
        duration_hours: the transit's duration, in hours.
        depth_ppm: the transit's depth, in parts per million.
        snr: the transit's signal-to-noise.
        periods_days: the ranges of period that the data allow, each as (shortest, longest) in days. The last
            may end at infinity.
    """

    epoch: float
    duration_hours: float
    depth_ppm: float
    snr: float
    periods_days: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class FoundTransits(Sequence[FoundEvent], Picture):
    """The result of searching one light curve. Indexing it or looping over it gives its `events`.

    In a notebook it is displayed as its plot.

    Attributes:
        events: the periodic signals, in the order in which they were found.
        single_transits: the transits that were seen only once.
        summary: the range of periods that was searched, and the highest peak that was rejected, with the
            reason.
    """

    events: list[FoundEvent]
    single_transits: list[FoundSingle]
    summary: SearchSummary
    _search: StarSearch = field(repr=False, compare=False)

    def __getitem__(self, index: Any) -> Any:
        return self.events[index]

    def __len__(self) -> int:
        return len(self.events)

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the detrended curve, the periodogram and each event's fold."""
        from exobeam.transforms.pictures.search import search_figure

        return search_figure(self._search)


@dataclass(frozen=True)
class EventVetting(Picture):
    """The result of vetting one event. In a notebook it is displayed as its vetting sheet.

    Attributes:
        verdict: `planet_candidate`, `eclipsing_binary`, `off_target` or `false_alarm`.
        reasons: each failed test with its value and its limit, as in `odd_even_depth 8.1 > 3`. It is empty
            for a planet candidate.
        snr: the event's signal-to-noise, measured after recentring.
        transits: the number of transits that have data.
        parameters: the fitted transit's values with their errors. Its epoch is in the light curve's own time
            system.
        tests: every test by name, each with its `value`, `limit`, `is_made` and `failed`.
        warnings: what makes the parameters doubtful, such as a transit that disagrees with its star.
        transit_times: the measured time of each transit that is strong enough to have one.
    """

    verdict: str
    reasons: str
    snr: float
    transits: int
    parameters: Parameters
    tests: dict[str, Finding] = field(repr=False)
    _draw: Callable[[], "Figure"] = field(repr=False, compare=False)
    warnings: list[str] = field(default_factory=list)
    transit_times: list[TransitTime] = field(default_factory=list, repr=False)

    def plot(self) -> "Figure":
        """Returns the vetting sheet as a matplotlib figure."""
        return self._draw()
