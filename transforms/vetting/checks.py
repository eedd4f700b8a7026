"""Judges an event: holds each statistic of its evidence against a limit from `configs/vetting.py`."""

import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from exobeam.configs.vetting import CustomTest, VettingSettings
from exobeam.errors import PlugInError, SettingsError
from exobeam.transforms.fitting.dilution import flux_used
from exobeam.transforms.fitting.reported import reported_fit
from exobeam.transforms.measure import statistics
from exobeam.transforms.measure.evidence import Evidence
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.vetting import own_statistics
from exobeam.transforms.vetting.verdicts import Finding, VettedEvent
from exobeam.user_code import load_object, report_user_errors

_TRANSIT_TIMES_KEPT = 6


@dataclass(frozen=True)
class Check:
    """A built-in vetting test.

    Attributes:
        verdict: what a failure means.
        fails: "above" or "below": the side of the limit on which the test fails.
        panel: the panel of the vetting sheet that shows what it measures.
        remark: text that is shown in brackets after a failure.
    """

    statistic: statistics.Statistic
    verdict: str
    fails: str
    panel: str
    remark: str = ""


# A test has the same name in the settings and the outputs.
CHECKS = {
    "snr": Check(statistics.snr, "false_alarm", "below", "fold"),
    "transits": Check(
        statistics.transits, "false_alarm", "below", "transits", "the period cannot be checked"
    ),
    "robust_snr": Check(statistics.robust_snr, "false_alarm", "below", "transits"),
    "consistency": Check(statistics.consistency, "false_alarm", "below", "transits"),
    "uniqueness": Check(statistics.uniqueness, "false_alarm", "below", "orbit"),
    "folded_snr": Check(statistics.folded_snr, "false_alarm", "below", "orbit"),
    "sine": Check(statistics.sine, "false_alarm", "above", "orbit"),
    "asymmetry": Check(statistics.asymmetry, "false_alarm", "above", "fold"),
    "duty_cycle": Check(statistics.duty_cycle, "false_alarm", "above", "orbit"),
    "edges": Check(statistics.edges, "false_alarm", "above", "transits"),
    "near_gaps": Check(own_statistics.near_gaps, "false_alarm", "above", "curve"),
    "odd_even_depth": Check(own_statistics.odd_even_depth, "eclipsing_binary", "above", "odd_even"),
    "odd_even_timing": Check(statistics.odd_even_timing, "eclipsing_binary", "above", "odd_even"),
    "secondary": Check(statistics.secondary, "eclipsing_binary", "above", "secondary"),
    "ellipsoidal": Check(statistics.ellipsoidal, "eclipsing_binary", "above", "orbit"),
    "v_shape": Check(statistics.v_shape, "eclipsing_binary", "above", "fold"),
    "radius_earth": Check(
        own_statistics.radius_earth, "eclipsing_binary", "above", "fold", "too large for a planet"
    ),
    "duration": Check(own_statistics.duration, "eclipsing_binary", "above", "fold"),
    "centroid_pixels": Check(statistics.centroid_pixels, "off_target", "above", "centroid"),
    # This test gets its value from `jobs/measure_pixels.py`, for the events that are worth it.
    "pixel_offset": Check(lambda evidence: None, "off_target", "above", "difference"),
    # This test compares stars, so it gets its value from `matched_rows.py` once they are all vetted.
    "contamination": Check(lambda evidence: None, "off_target", "above", ""),
}


def judge(evidence: Evidence, settings: VettingSettings) -> VettedEvent:
    """Makes every built-in and custom test, and returns the findings with the fitted parameters."""
    findings = []
    for name, test in CHECKS.items():
        value, limit = statistics.value_of(test.statistic, evidence), getattr(settings.limits, name)
        findings.append(Finding(name, value, limit, test.fails, test.verdict, test.panel, test.remark))
    for name, custom in settings.custom.items():
        value = _run_custom_test(name, custom, evidence)
        findings.append(Finding(name, value, custom.limit, custom.fails, custom.verdict))
    reported = reported_fit(evidence)
    fitted, listed, transits = reported.parameters, evidence.listed, evidence.transits
    return VettedEvent(
        parameters=fitted,
        snr=transits.snr(),
        transits=int(transits.covered.sum()),
        findings=tuple(findings),
        stellar=evidence.stellar,
        shift_minutes=1440 * float(fold(np.array([fitted.epoch]), listed.period_days, listed.epoch)[0]),
        transit_times=tuple(transits.middle[transits.covered][:_TRANSIT_TIMES_KEPT].tolist()),
        listed=listed,
        vetting_duration_hours=round(evidence.parameters.duration_hours, 4),
        segments=tuple(sorted({x.segment for x in evidence.observations.pieces if x.segment is not None})),
        timings=reported.times,
        warnings=reported.warnings,
        flux_used=flux_used(evidence.observations.pieces),
    )


def _run_custom_test(name: str, test: CustomTest, evidence: Evidence) -> float | None:
    description = f"the vetting test {name} ({test.function})"
    function = partial(load_object(test.function, description, SettingsError), **test.arguments)
    with report_user_errors(description, PlugInError):
        # The function gets a copy, so that changing an array in place cannot alter the score or the sheet.
        return statistics.value_of(function, copy.deepcopy(evidence))
