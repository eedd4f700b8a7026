"""Settings for the tests that tell planets from binaries, neighbours and noise."""

from typing import Annotated, Any, Literal

from pydantic import Field

from exobeam.configs.fields import ImportPath, NonNegativeFloat, PositiveFloat, PositiveInt, Section

Rejection = Literal["false_alarm", "eclipsing_binary", "off_target"]


class VettingLimits(Section):
    """The limit of each vetting test. Null switches a test off, and it is then reported as not made."""

    snr: float | None = 6.2
    """An event is a false alarm if its signal-to-noise is below this. As with every limit here, null switches
    the test off."""
    transits: float | None = 2
    """An event is a false alarm if fewer whole transits than this have data."""
    robust_snr: float | None = 4.5
    """An event is a false alarm if a cautious signal-to-noise is below this. That leaves out transits that
    look like glitches, allows for the star's other dips, and is then reduced by 45% divided by the number of
    transits."""
    consistency: float | None = 0.55
    """An event is a false alarm if its depth falls below this fraction of the mean depth, either when the
    strongest transit is left out or in the median transit."""
    uniqueness: float | None = 1.4
    """An event is a false alarm unless its dip is this many times as significant as both the highest positive
    excursion and the third-deepest dip of the folded light curve."""
    folded_snr: float | None = 5.5
    """An event is a false alarm if its signal-to-noise is below this when measured against the scatter of the
    rest of the folded light curve."""
    sine: float | None = 0.3
    """An event is a false alarm if a sine wave at half, once or twice its period explains more than this
    fraction of its depth."""
    asymmetry: float | None = 10.0
    """An event is a false alarm if the first and second halves of its dip differ by more than this many
    sigma."""
    duty_cycle: float | None = 0.22
    """An event is a false alarm if its duration is more than this fraction of its period, which no planet's
    transit can be."""
    edges: float | None = 0.6
    """An event is a false alarm if more than this fraction of its signal comes from transits that are cut off
    by a gap in the data."""
    near_gaps: float | None = 0.6
    """An event is a false alarm if more than this fraction of its signal comes from weak transits within two
    durations of a gap in the data. The test is not made on light curves from the ground."""
    odd_even_depth: float | None = 3.0
    """An event is an eclipsing binary if the depths of its odd and even transits differ by more than this
    many sigma. Each depth is allowed a natural scatter of 30% divided by the number of transits, and of at
    least 2%."""
    odd_even_timing: float | None = 5.0
    """An event is an eclipsing binary if the timing of its odd and even transits differs by more than this
    many sigma."""
    secondary: float | None = 1.1
    """An event is an eclipsing binary if it has a secondary eclipse that is both real and too deep for a
    planet. At 1, the eclipse must be stronger than any that noise gives by chance, and two sigma deeper than
    a planet's could be. At 2, both thresholds are doubled."""
    ellipsoidal: float | None = 0.08
    """An event is an eclipsing binary if the star's ellipsoidal (tidal) variation, minus 4 sigma, is more
    than this fraction of the transit's depth."""
    v_shape: float | None = 4.0
    """An event is an eclipsing binary if a grazing eclipse by a large body fits better than any planet does,
    by more than this many sigma."""
    radius_earth: float | None = 25.0
    """An event is an eclipsing binary if the fitted radius, minus its error, is more than this many Earth
    radii. If the star's radius is unknown, it is estimated from the density that the transit implies."""
    duration: float | None = 3.0
    """An event is an eclipsing binary if it lasts more than this many times as long as a central transit of
    its star would."""
    centroid_pixels: float | None = 0.7
    """An event is off target if the source of its dip is more than this many pixels from the centre of light,
    after 3 sigma is subtracted from that distance."""
    pixel_offset: float | None = 3.0
    """An event is off target if the source in its difference images is more than this many sigma from its
    star. The test needs pixel files."""
    contamination: float | None = 2.0
    """An event is off target if another star has a matching signal, and loses more than this many times as
    much light. Unless both magnitudes are known, the depths are compared."""


class CustomTest(Section):
    """A user's own vetting test."""

    function: ImportPath
    """Your test function, as `module:function`. It takes an `Evidence` and returns a number, or None if the
    test cannot be made."""
    limit: float
    """The limit that your function's value is compared with."""
    fails: Literal["above", "below"] = "above"
    """Whether the test fails when the value is `above` the limit or `below` it."""
    verdict: Rejection = "false_alarm"
    """The verdict for an event that fails the test: false_alarm, eclipsing_binary or off_target."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for your function."""


class VettingSettings(Section):
    """How `exobeam vet` and `exobeam find` test each event."""

    limits: VettingLimits = VettingLimits()
    custom: dict[str, CustomTest] = Field(default_factory=dict)
    """Your own vetting tests, each under the name that it gets in the results."""
    score: bool = True
    """Also give each event a model's score. The built-in model is used unless `--model-dir` names another."""
    period_drift: Annotated[NonNegativeFloat, Field(le=0.01)] = 1e-3
    """How wrong a catalogue's period may be, as a fraction of the period. Recentring looks for the transits
    within that range."""
    next_transits: Annotated[PositiveInt, Field(le=100)] = 3
    """How many upcoming transits are listed for each event in candidates.csv."""
    after_bjd: PositiveFloat | None = None
    """The date, as a full BJD, after which upcoming transits are listed. If not set, it is today."""
