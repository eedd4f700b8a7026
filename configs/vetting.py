"""Settings for the tests that tell planets from binaries, neighbours and noise."""

from typing import Annotated, Any, Literal

from pydantic import Field

from exobeam.configs.fields import Count, ImportPath, NonNegative, Positive, Section

Rejection = Literal["false_alarm", "eclipsing_binary", "off_target"]


class VettingLimits(Section):
    """Each test's limit. Null switches a test off, and it is then shown as not made."""

    snr: float | None = 6.2
    """False alarm below this signal-to-noise."""
    transits: float | None = 2
    """False alarm with fewer whole transits than this."""
    robust_snr: float | None = 5.5
    """False alarm below this signal-to-noise, once glitches are dropped, the star's other dips are allowed
    for, and 45% over the number of transits is taken off."""
    consistency: float | None = 0.55
    """False alarm if, without the strongest transit or in the median one, the depth is less than this
    share."""
    uniqueness: float | None = 1.4
    """False alarm unless the dip is this many times the fold's highest bump and its third-deepest dip."""
    folded_snr: float | None = 5.5
    """False alarm below this signal-to-noise, against the scatter of the rest of the fold."""
    sine: float | None = 0.3
    """False alarm if a sine at half, once or twice the period gives more than this share of the dip."""
    asymmetry: float | None = 5.0
    """False alarm if the dip's two halves differ by more sigma than this."""
    duty_cycle: float | None = 0.22
    """False alarm if the dip takes more than this share of the orbit, which no planet's can."""
    edges: float | None = 0.6
    """False alarm if more than this share of the signal is in transits that a gap cuts off."""
    near_gaps: float | None = 0.6
    """False alarm if more than this share is in weak transits within two durations of a gap."""
    odd_even_depth: float | None = 3.0
    """Binary if odd and even transits' depths differ by more sigma than this."""
    odd_even_timing: float | None = 5.0
    """Binary if their times do."""
    secondary: float | None = 1.0
    """Binary if a secondary eclipse, less what a planet could give, is more than this many times the
    noise's highest."""
    ellipsoidal: float | None = 0.08
    """Binary if the star's tidal distortion, less 4 sigma, is more than this share of the depth."""
    v_shape: float | None = 4.0
    """Binary if a grazing eclipse by a large body fits better than any planet does, by more sigma than
    this."""
    radius_earth: float | None = 25.0
    """Binary if the radius, less its error, is over this. Without the star's radius, that of a small star
    is taken."""
    duration: float | None = 3.0
    """Binary if the dip is more than this many times as long as a central transit of this star."""
    centroid_pixels: float | None = 0.7
    """Off target if the dip's source, less 3 sigma, is farther than this from the centre of light."""
    contamination: float | None = 1.0
    """Off target if a matching signal on another star dims by more than this many times as much."""


class CustomTest(Section):
    function: ImportPath
    """Your function, as `module:function`. It takes an `Evidence`, and gives a number, or None if it cannot
    be made."""
    limit: float
    """The value past which the test fails."""
    fails: Literal["above", "below"] = "above"
    """On which side of the limit it fails."""
    verdict: Rejection = "false_alarm"
    """What a failure means."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for it."""


class VettingSettings(Section):
    limits: VettingLimits = VettingLimits()
    custom: dict[str, CustomTest] = Field(default_factory=dict)
    """Your own tests, by name."""
    score: bool = True
    """Give each event a model's score: the built-in one's, unless another is named."""
    period_drift: Annotated[NonNegative, Field(le=0.01)] = 1e-3
    """How far off a catalogue's period may be, as a share of it. The ephemeris is recentred within that."""
    next_transits: Annotated[Count, Field(le=100)] = 3
    """How many coming transits are listed."""
    after_bjd: Positive | None = None
    """List those after this date; today unless set."""
