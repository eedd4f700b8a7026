"""Formats a vetted event as a row of candidates.csv."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.curve import StellarParameters
from exobeam.transforms.measure.parameters import Parameters, limb_darkening
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import UNIX_ZERO_JD, from_zero, to_bjd
from exobeam.transforms.vetting.verdicts import VettedEvent

Row = dict[str, Any]

# These columns let `report` repeat an event's measurement from the same start.
INPUT_COLUMNS = ("input_period_days", "input_epoch_bjd", "input_duration_hours")
# The attribute of `PixelOffset` that each of these columns holds.
OFFSET_COLUMNS = {
    "offset_arcsec": "offset_arcsec",
    "offset_error_arcsec": "offset_error_arcsec",
    "offset_east_arcsec": "east_arcsec",
    "offset_north_arcsec": "north_arcsec",
}
TIMING_COLUMNS = ("event_id", "orbit", "time_bjd", "time_error_days", "o_minus_c_minutes", "snr", "star_id")


def rounded_ephemeris(fitted: Parameters) -> Ephemeris:
    """Returns the fitted ephemeris as it is rounded in candidates.csv."""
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
    fitted, published, stellar = event.parameters, rounded_ephemeris(event.parameters), event.stellar
    next_times, next_errors = _next_transits(fitted, options)
    return {
        **{name: x if isinstance(x, str) else round_significant(x) for name, x in asdict(fitted).items()},
        **{f"test_{finding.name}": round_significant(finding.value) for finding in event.findings},
        **dict(zip(("ra_deg", "dec_deg"), event.position or (), strict=False)),
        **{f"star_{name}": round_significant(value) for name, value in asdict(stellar).items()},
        **{name: round_significant(getattr(event.pixels, x, None)) for name, x in OFFSET_COLUMNS.items()},
        "why_no_offset": event.pixels.why_unknown if event.pixels else "",
        "vetting_duration_hours": event.vetting_duration_hours,
        "segments": " ".join(map(str, event.segments)),
        "transits_timed": len(event.timings),
        "warnings": "; ".join(event.warnings),
        "flux_used": event.flux_used,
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


def shape_of_row(row: Mapping[str, Any], mission: str) -> TransitShape:
    """Returns the transit that a row with a fit describes. Its depth is only near the row's."""
    event = Ephemeris(row["period_days"], from_zero(row["epoch_bjd"], 0.0), row["duration_hours"] / 24)
    darkening = limb_darkening(StellarParameters(teff_k=row.get("star_teff_k") or np.nan), mission)
    # The medians of a grazing transit's ratio and impact need not touch each other.
    ratio = row["radius_ratio"]
    return TransitShape(event, ratio, min(row["impact"], 1 + 0.9 * ratio), darkening)


def timing_rows(star: StarId, event: VettedEvent) -> list[tuple[object, ...]]:
    """Returns the event's rows of transit_times.csv, with a value for each of `TIMING_COLUMNS`."""
    return [
        (
            *(event.event_id, timed.orbit, round(to_bjd(timed.time), 6), round_significant(timed.error_days)),
            *(round(1440 * timed.delay_days, 2), round(timed.snr, 1), star.id),
        )
        for timed in event.timings
    ]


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
