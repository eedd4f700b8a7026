"""A vetted event as a row of candidates.csv."""

import time
from dataclasses import fields
from typing import Any

import numpy as np

from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import UNIX_ZERO_JD, from_zero, to_bjd
from exobeam.transforms.vetting.verdicts import Parameters, VettedEvent

Row = dict[str, Any]


def as_published(event: VettedEvent) -> Ephemeris:
    """Rounded as in candidates.csv, so that `predict` on that file gives the same score."""
    fitted = event.parameters
    return Ephemeris(
        round(fitted.period_days, 8),
        from_zero(round(to_bjd(fitted.epoch), 6), 0.0),
        round(fitted.duration_hours, 4) / 24,
    )


def candidate_row(star: StarId, event: VettedEvent, options: VettingSettings) -> Row:
    """The columns that need no other star and no catalogue."""
    fitted, timing, stellar = event.parameters, as_published(event), event.stellar
    times, errors = next_transits(fitted, options)
    return {
        **{x.name: significant(getattr(fitted, x.name)) for x in fields(Parameters)},
        **{f"test_{x.name}": significant(x.value) for x in event.findings},
        **dict(zip(("ra_deg", "dec_deg"), event.position or (), strict=False)),
        **{
            f"star_{name}": significant(getattr(stellar, name)) for name in ("radius_solar", "teff_k", "logg")
        },
        "star_id": star.id,
        "event_id": event.event_id,
        "mission": star.mission,
        "planet_number": event.number,
        "verdict": event.verdict,
        "reasons": event.reasons,
        "score": event.score,
        "spread": event.spread,
        "outside_training": event.outside_training,
        "period_days": timing.period_days,
        "epoch_bjd": round(to_bjd(timing.epoch), 6),
        "duration_hours": round(24 * timing.duration_days, 4),
        "snr": round(event.snr, 2),
        "transits": event.transits,
        "other_periods_days": " ".join(map(str, event.other_periods_days)),
        "shift_minutes": round(event.shift_minutes, 1),
        "next_transits_bjd": " ".join(f"{x:.4f}" for x in times),
        "next_transit_errors_minutes": " ".join(f"{x:.1f}" for x in errors),
        "input_label": event.label,
        "tests_not_made": " ".join(x.name for x in event.findings if not x.is_made),
    }


def next_transits(fitted: Parameters, options: VettingSettings) -> tuple[list[float], list[float]]:
    """The coming transits in BJD, and their errors in minutes.

    None are given for a period without an error.
    """
    if not (fitted.period_error_days and fitted.epoch_error_days):
        return [], []
    after = options.after_bjd or UNIX_ZERO_JD + time.time() // 86400
    orbits = np.ceil((after - to_bjd(fitted.epoch)) / fitted.period_days) + np.arange(options.next_transits)
    errors = 1440 * np.hypot(fitted.epoch_error_days, orbits * fitted.period_error_days)
    return (to_bjd(fitted.epoch) + orbits * fitted.period_days).tolist(), errors.tolist()


def significant(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else float(f"{value:.5g}")
