"""The results of the functions for one light curve. Some of them display as pictures in a notebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from exobeam.transforms.jobs.elements import SearchSummary
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.search.detection import StarSearch
from exobeam.transforms.vetting.verdicts import Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class BoxPeriodogram:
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
class FoundTransits(Sequence[FoundEvent]):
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

    def _repr_png_(self) -> bytes:
        from exobeam.transforms.pictures.style import to_png

        return to_png(self.plot())


@dataclass(frozen=True)
class EventVetting:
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
    """

    verdict: str
    reasons: str
    snr: float
    transits: int
    parameters: Parameters
    tests: dict[str, Finding] = field(repr=False)
    _draw: Callable[[], "Figure"] = field(repr=False, compare=False)

    def plot(self) -> "Figure":
        """Returns the vetting sheet as a matplotlib figure."""
        return self._draw()

    def _repr_png_(self) -> bytes:
        from exobeam.transforms.pictures.style import to_png

        return to_png(self.plot())
