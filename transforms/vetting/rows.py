"""Formats a vetted event as a row of candidates.csv."""

import time
from dataclasses import fields
from typing import Any

import numpy as np

from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.measure.parameters import Parameters
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import UNIX_ZERO_JD, from_zero, to_bjd
from exobeam.transforms.vetting.verdicts import VettedEvent

Row = dict[str, Any]

# These columns let `report` repeat an event's measurement from the same start.
INPUT_COLUMNS = ("input_period_days", "input_epoch_bjd", "input_duration_hours")


def rounded_ephemeris(event: VettedEvent) -> Ephemeris:
    """Returns the fitted ephemeris as it is rounded in candidates.csv."""
    fitted = event.parameters
    return Ephemeris(
        round(fitted.period_days, 8),
        from_zero(round(to_bjd(fitted.epoch), 6), 0.0),
        round(fitted.duration_hours, 4) / 24,
    )


def listed_values(listed: Ephemeris) -> tuple[float, float, float]:
    """Returns the period in days, the epoch as a BJD and the duration in hours, less rounding errors."""
    return listed.period_days, round(to_bjd(listed.epoch), 8), round(24 * listed.duration_days, 10)


def candidate_row(star: StarId, event: VettedEvent, options: VettingSettings) -> Row:
    """Returns the row's values by column name, except those that need other stars or a catalogue."""
    fitted, published, stellar = event.parameters, rounded_ephemeris(event), event.stellar
    next_times, next_errors = _next_transits(fitted, options)
    return {
        **{field.name: round_significant(getattr(fitted, field.name)) for field in fields(Parameters)},
        **{f"test_{finding.name}": round_significant(finding.value) for finding in event.findings},
        **dict(zip(("ra_deg", "dec_deg"), event.position or (), strict=False)),
        "star_radius_solar": round_significant(stellar.radius_solar),
        "star_teff_k": round_significant(stellar.teff_k),
        "star_logg": round_significant(stellar.logg),
        "star_id": star.id,
        "event_id": event.event_id,
        "mission": star.mission,
        "planet_number": event.number,
        "verdict": event.verdict,
        "reasons": event.reasons,
        "score": event.score,
        "spread": event.spread,
        "outside_training": event.outside_training,
        "period_days": published.period_days,
        "epoch_bjd": round(to_bjd(published.epoch), 6),
        "duration_hours": round(24 * published.duration_days, 4),
        "snr": round(event.snr, 2),
        "transits": event.transits,
        "other_periods_days": " ".join(map(str, event.other_periods_days)),
        "shift_minutes": round(event.shift_minutes, 1),
        "next_transits_bjd": " ".join(f"{bjd:.4f}" for bjd in next_times),
        "next_transit_errors_minutes": " ".join(f"{error:.1f}" for error in next_errors),
        "input_label": event.label,
        **(dict(zip(INPUT_COLUMNS, listed_values(event.listed), strict=True)) if event.listed else {}),
        "tests_not_made": " ".join(finding.name for finding in event.findings if not finding.is_made),
    }


def _next_transits(fitted: Parameters, options: VettingSettings) -> tuple[list[float], list[float]]:
    """Predicts the coming transits in BJD, and their errors in minutes.

    Both lists are empty if the period or the epoch has no error.
    """
    if not (fitted.period_error_days and fitted.epoch_error_days):
        return [], []
    after = options.after_bjd or UNIX_ZERO_JD + time.time() // 86400
    orbits = np.ceil((after - to_bjd(fitted.epoch)) / fitted.period_days) + np.arange(options.next_transits)
    errors = 1440 * np.hypot(fitted.epoch_error_days, orbits * fitted.period_error_days)
    return (to_bjd(fitted.epoch) + orbits * fitted.period_days).tolist(), errors.tolist()


def round_significant(value: float | None) -> float | None:
    """Rounds to five significant digits. A value that is missing or not finite becomes None."""
    return None if value is None or not np.isfinite(value) else float(f"{value:.5g}")
