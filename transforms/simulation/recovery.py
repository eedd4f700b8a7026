"""What became of injected planets: one by one, and in bins of period and size."""

from dataclasses import dataclass

import numpy as np

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.filters import FilteredCurve
from exobeam.transforms.numerics.binning import fold
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.simulation.signals import Signal

RECOVERED = "recovered"


@dataclass(frozen=True)
class Injection:
    """A simulated planet, and whether the search recovered it: one row of injections.csv.

    Attributes:
        star_id: the star's id in its catalogue.
        mission: kepler, k2, tess or other.
        period_days: the injected period, in days.
        epoch_bjd: the middle of a transit, as a full BJD.
        duration_hours: the transit's duration, in hours.
        depth_ppm: the transit's depth, in parts per million.
        radius_earth: the planet's radius, in Earth radii; None if the star's radius is unknown.
        impact: the impact parameter, in stellar radii.
        transits: how many of its transits are mostly covered by data.
        expected_snr: the signal-to-noise expected from the injected signal and the star's own noise.
        outcome: recovered, wrong period, single transit or missed.
        found_period_days: the period of the matching detection, in days; None if there is none.
        found_snr: the signal-to-noise of the matching detection or single transit; None if it was missed.
        verdict: vetting's verdict on the matching detection; empty if there is none.
        reasons: each test that this detection failed.
        score: the model's score for this detection; None until `ScoreCandidates` has scored it.
    """

    star_id: int
    mission: str
    period_days: float
    epoch_bjd: float
    duration_hours: float
    depth_ppm: float
    radius_earth: float | None
    impact: float
    transits: int
    expected_snr: float
    outcome: str
    found_period_days: float | None
    found_snr: float | None
    verdict: str = ""
    reasons: str = ""
    score: float | None = None


@dataclass(frozen=True)
class RecoveryBin:
    """One row of completeness.csv: the share of injections recovered in one bin of period and size.

    Attributes:
        size: the quantity that `min_size` and `max_size` bound: depth_ppm or radius_earth.
        completeness: `recovered` over `injected`; None for an empty bin.
        low: the lower end of the 95% interval of `completeness`.
        high: its upper end.
        passed: how many were recovered and then came out as planet candidates.
        vetted_completeness: `passed` over `injected`, with its interval from `vetted_low` to `vetted_high`.
        candidates: how many of the stars' own signals in this bin are planet candidates.
        false_candidates: how many detections in the inverted light curves are.
        reliability: 1 less `false_candidates` over `candidates`, and at least 0; None without candidates. Its
            interval is from `reliability_low` to `reliability_high`.
    """

    size: str
    min_period_days: float
    max_period_days: float
    min_size: float
    max_size: float
    injected: int
    recovered: int
    completeness: float | None
    low: float | None
    high: float | None
    passed: int
    vetted_completeness: float | None
    vetted_low: float | None
    vetted_high: float | None
    candidates: int
    false_candidates: int
    reliability: float | None
    reliability_low: float | None
    reliability_high: float | None


def share_with_interval(count: int, total: int) -> tuple[float | None, float | None, float | None]:
    """Returns `count / total` and the ends of its 95% Wilson interval; three Nones if `total` is 0."""
    if not total:
        return None, None, None
    z = 1.96
    middle = count + z**2 / 2
    half_width = z * np.sqrt(count * (total - count) / total + z**2 / 4)
    # Rounding errors can leave the lower end just below zero.
    low = abs(float(middle - half_width)) / (total + z**2)
    high = float(middle + half_width) / (total + z**2)
    return round(count / total, 4), round(low, 4), round(high, 4)


def reliability_with_interval(candidates: int, false: int) -> tuple[float | None, float | None, float | None]:
    """Returns the share of candidates that are no false alarms, and its 95% interval; Nones without any.

    As many false alarms are expected among the candidates as passed in the inverted light curves (Thompson et
    al. 2018, ApJS 235, 38). The ratio of two Poisson counts gets its interval from one's share of their sum.
    """
    if not candidates:
        return None, None, None
    _, low, high = share_with_interval(false, false + candidates)
    assert low is not None and high is not None
    ratios = false / candidates, high / max(1 - high, 1e-9), low / (1 - low)
    value, lowest, highest = (round(max(1 - ratio, 0.0), 4) for ratio in ratios)
    return value, lowest, highest


def expected_snr(signal: Signal, clean: FilteredCurve) -> float:
    """Returns the signal-to-noise that a signal would have against the noise of a light curve without it."""
    dips, exposure_days = clean.dips(signal.duration_days), float(np.median(clean.samples.exposure_days))
    return float(np.sqrt(dips.weight @ signal.dip(dips.time, exposure_days) ** 2))


def transits_with_data(event: Ephemeris, curve: FilteredCurve) -> tuple[Floats, int]:
    """Returns the times of the transits that have any data, and how many of them are mostly covered."""
    time, exposure_days = curve.samples.time, curve.samples.exposure_days
    in_transit = np.abs(fold(time, event.period_days, event.epoch)) < event.duration_days / 2
    orbit_of_point = np.rint((time[in_transit] - event.epoch) / event.period_days)
    orbits, transit_of_point = np.unique(orbit_of_point, return_inverse=True)
    is_covered = np.bincount(transit_of_point, exposure_days[in_transit]) > 0.6 * event.duration_days
    return event.epoch + event.period_days * orbits, int(np.count_nonzero(is_covered))
