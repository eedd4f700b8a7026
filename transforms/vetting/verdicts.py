"""What vetting says of one event."""

from dataclasses import dataclass, replace

from exobeam.transforms.lightcurves.curve import StellarParameters

PLANET_CANDIDATE = "planet_candidate"
# If tests of several kinds fail, the first of these is the verdict: noise has no binary's or neighbour's
# marks.
REJECTIONS = ("false_alarm", "eclipsing_binary", "off_target")


@dataclass(frozen=True)
class Finding:
    """One test's outcome. `value` is None if it could not be made, and `limit` if it is switched off."""

    name: str
    value: float | None
    limit: float | None
    fails: str  # above or below.
    verdict: str
    panel: str = ""
    remark: str = ""

    @property
    def is_made(self) -> bool:
        return self.value is not None and self.limit is not None

    @property
    def failed(self) -> bool:
        if self.value is None or self.limit is None:
            return False
        return self.value > self.limit if self.fails == "above" else self.value < self.limit

    def __str__(self) -> str:
        if not self.is_made:
            return f"{self.name} not made"
        value = f"{self.name} {self.value:.3g}"
        if not self.failed:
            return f"{value} (limit {self.limit:g})"
        return f"{value} {'>' if self.fails == 'above' else '<'} {self.limit:g}" + (
            self.remark and f" ({self.remark})"
        )


@dataclass(frozen=True)
class Parameters:
    """Fitted values, each with its one-sigma error. What cannot be known is None.

    Attributes:
        epoch: the transit in the middle of the data, whose error does not depend on the period's.
        depth_ppm: at mid-transit.
        radius_earth: its error is the fit's alone, without that of the star's radius.
        insolation_earth: in units of what the Earth receives.
        equilibrium_temperature_k: for an albedo of 0.3, with the heat spread all round.
        transit_density_solar: the star's density that the transit implies, if the orbit is circular.
    """

    period_days: float
    epoch: float
    duration_hours: float
    depth_ppm: float | None = None
    period_error_days: float | None = None
    epoch_error_days: float | None = None
    duration_error_hours: float | None = None
    depth_error_ppm: float | None = None
    impact: float | None = None
    impact_error: float | None = None
    radius_ratio: float | None = None
    radius_ratio_error: float | None = None
    radius_earth: float | None = None
    radius_error_earth: float | None = None
    insolation_earth: float | None = None
    equilibrium_temperature_k: float | None = None
    transit_density_solar: float | None = None
    transit_density_error_solar: float | None = None


@dataclass(frozen=True)
class VettedEvent:
    """An event with its fitted `parameters` and the `findings` of every test.

    Attributes:
        shift_minutes: how far recentring moved its transits, in the middle of the data.
        transit_times: the first few that have data, by which an alias of a known signal is recognised.
        position: right ascension and declination in degrees, if the table or the files give them.
        score: a model's, once `ScoreCandidates` has run, with its `spread` and `outside_training`.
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

    @property
    def verdict(self) -> str:
        failed = {x.verdict for x in self.findings if x.failed}
        return next((x for x in REJECTIONS if x in failed), PLANET_CANDIDATE)

    @property
    def reasons(self) -> str:
        """Each failed test, with its value and its limit."""
        return "; ".join(
            map(
                str, sorted((x for x in self.findings if x.failed), key=lambda x: REJECTIONS.index(x.verdict))
            )
        )

    def with_finding(self, name: str, value: float, remark: str) -> "VettedEvent":
        changed = (replace(x, value=value, remark=remark) if x.name == name else x for x in self.findings)
        return replace(self, findings=tuple(changed))
