"""The results of vetting one event: its tests, its fitted parameters and its verdict."""

from dataclasses import dataclass, replace

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.fitting.timing import TransitTime
from exobeam.transforms.imaging.offset import PixelOffset
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.parameters import Parameters

PLANET_CANDIDATE = "planet_candidate"
# If tests of several kinds fail, the earliest kind in this order is the verdict. False alarms come first,
# because the signs of a binary or of a nearby star mean nothing in noise.
REJECTIONS = ("false_alarm", "eclipsing_binary", "off_target")


@dataclass(frozen=True)
class Finding:
    """The outcome of one vetting test on one event.

    Attributes:
        name: the test's name, as in the setting `vetting.limits` or `vetting.custom`.
        value: what the test measured, or None if it could not be made.
        limit: the value beyond which the test fails, or None if it is switched off.
        fails: "above" or "below": the side of the limit on which the test fails.
        verdict: what a failure means: "false_alarm", "eclipsing_binary" or "off_target".
        panel: the panel of the vetting sheet that shows what the test measures, or "" if none does.
        remark: text that is shown in brackets after a failure.
    """

    name: str
    value: float | None
    limit: float | None
    fails: str
    verdict: str
    panel: str = ""
    remark: str = ""

    @property
    def is_made(self) -> bool:
        """Whether the test is switched on and could be measured."""
        return self.value is not None and self.limit is not None

    @property
    def failed(self) -> bool:
        """Whether the value is beyond the limit. It is False for a test that was not made."""
        if self.value is None or self.limit is None:
            return False
        return self.value > self.limit if self.fails == "above" else self.value < self.limit

    def __str__(self) -> str:
        if not self.is_made:
            return f"{self.name} not made"
        measured = f"{self.name} {self.value:.3g}"
        if not self.failed:
            return f"{measured} (limit {self.limit:g})"
        comparison = ">" if self.fails == "above" else "<"
        remark = f" ({self.remark})" if self.remark else ""
        return f"{measured} {comparison} {self.limit:g}{remark}"


@dataclass(frozen=True)
class VettedEvent:
    """One event after vetting, with its fitted parameters and the outcome of every test.

    The properties `verdict` and `reasons` sum up the tests.

    Attributes:
        parameters: the fitted transit parameters and their errors.
        snr: the signal-to-noise of all the transits together, allowing for red noise.
        transits: how many transits have data for at least half of their duration.
        findings: the outcome of each test: the built-in ones, and then those of `vetting.custom`.
        stellar: the star's parameters that were used, each NaN if unknown.
        shift_minutes: how much later the transits are than the input ephemeris predicts, in minutes, in the
            middle of the data.
        transit_times: the times of the first few transits that have data, in days since BJD 2454833. An alias
            of a known signal is recognised by them.
        number: the event's planet number on its star.
        event_id: the event's ID: the input table's own, if it has one.
        label: the event's label in the input table, or "".
        other_periods_days: the aliases that the data allow, in days, from the search or the table.
        position: the star's right ascension and declination in degrees, or None if neither the table nor the
            light-curve files give them.
        score: the model's score, or None until `ScoreCandidates` has scored the event.
        spread: the standard deviation of the score over the members of the model's ensemble, or None.
        outside_training: the event's mission or inputs that lie outside what the model was trained on, or "".
        listed: the ephemeris that its table or its search gave, from which the measurement started.
        timings: the measured time of each transit that is strong enough to have one.
        warnings: what makes the parameters doubtful, such as crowding. They do not change the verdict.
        flux_used: each product that was read, with its flux column and any corrections.
        segments: the quarters, campaigns or sectors that were used.
        vetting_duration_hours: the duration that the tests and the model read, fitted without the star.
        pixels: where its difference images put the dip's source; None until `MeasurePixels` has made them.
    """

    parameters: Parameters
    snr: float
    transits: int
    findings: tuple[Finding, ...]
    stellar: StellarParameters
    shift_minutes: float = 0.0
    transit_times: tuple[float, ...] = ()
    number: int = 1
    event_id: str = ""
    label: str = ""
    other_periods_days: tuple[float, ...] = ()
    position: tuple[float, float] | None = None
    score: float | None = None
    spread: float | None = None
    outside_training: str = ""
    listed: Ephemeris | None = None
    timings: tuple[TransitTime, ...] = ()
    warnings: tuple[str, ...] = ()
    flux_used: str = ""
    pixels: PixelOffset | None = None
    segments: tuple[int, ...] = ()
    vetting_duration_hours: float | None = None

    @property
    def verdict(self) -> str:
        """One of "planet_candidate", "false_alarm", "eclipsing_binary" and "off_target".

        If tests of several kinds failed, it is the earliest of those kinds in this list.
        """
        failed_kinds = {finding.verdict for finding in self.findings if finding.failed}
        return next((kind for kind in REJECTIONS if kind in failed_kinds), PLANET_CANDIDATE)

    @property
    def reasons(self) -> str:
        """Each failed test with its value and its limit, as in "odd_even_depth 8.1 > 3", joined by "; "."""
        failures = [finding for finding in self.findings if finding.failed]
        failures.sort(key=lambda finding: REJECTIONS.index(finding.verdict))
        return "; ".join(map(str, failures))

    def with_finding(self, name: str, value: float, remark: str) -> "VettedEvent":
        """Returns a copy in which one test has another value and remark.

        Args:
            name: the test's name.
            value: its new value.
            remark: the text that is shown in brackets if the test fails, or "".
        """
        findings = tuple(
            replace(finding, value=value, remark=remark) if finding.name == name else finding
            for finding in self.findings
        )
        return replace(self, findings=findings)
