"""The sheet of a transit that was seen only once."""

from collections.abc import Sequence

import numpy as np

from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.pictures.panels import (
    ACCENT,
    FAINT,
    SECOND_ACCENT,
    Mark,
    Panel,
    binned_means,
    gap_shifts,
    true_time_ticks,
)

_LONGEST_PERIOD_SHOWN_DAYS = 1000.0


def single_transit_panels(
    curve: Detrended,
    transit: Ephemeris,
    periods: Sequence[tuple[float, float]],
    time_system: tuple[str, float],
) -> list[Panel]:
    """Shows the whole curve, the transit with its trend and without, and the periods that the data allow."""
    name, offset = time_system
    ppm, hours, duration = (
        1e6 * (curve.flux - 1),
        24 * (curve.time - transit.epoch),
        24 * transit.duration_days,
    )
    shifts = gap_shifts(curve.time)
    time = curve.time + offset - shifts
    whole = [Mark("dots", time, ppm, FAINT), Mark("band", np.interp([0], hours, time), np.zeros(1), ACCENT)]
    around, near = np.abs(hours) < max(6 * duration, 24), np.abs(hours) < 2.5 * duration
    trend = curve.trend[around] / np.median(curve.trend[around]) if around.any() else curve.trend[around]
    raw = [
        Mark("dots", hours[around], 1e6 * (curve.flux[around] * trend - 1), FAINT),
        Mark("line", hours[around], 1e6 * (trend - 1), SECOND_ACCENT, label="trend"),
    ]
    middles, means, errors = binned_means(hours[near], ppm[near], duration / 8)
    close = [Mark("dots", hours[near], ppm[near], FAINT), Mark("means", middles, means, errors=errors)]
    ends = np.log10(np.clip([(*pair, np.nan) for pair in periods], 0.1, _LONGEST_PERIOD_SHOWN_DAYS)).ravel()
    allowed = [
        Mark("line", ends, np.zeros(ends.size), ACCENT),
        Mark("means", ends, np.zeros(ends.size), ACCENT),
    ]
    ticks = [
        (np.log10(x), f"{x:g}")
        for x in (3, 10, 20, 30, 50, 100, 300, 1000)
        if x >= min(periods, default=(0,))[0]
    ]
    x_label = "hours from mid-transit"
    return [
        Panel(
            "curve",
            "detrended light curve",
            f"time ({name}, long gaps closed)",
            "ppm",
            whole,
            4,
            true_time_ticks(time, shifts),
        ),
        Panel("raw", "before detrending", x_label, "ppm", raw, 2),
        Panel("fold", "the transit", x_label, "ppm", close, 2),
        Panel(
            "periods", "periods that the data allow, up to 1,000 days", "period (d)", "", allowed, 4, ticks
        ),
    ]
