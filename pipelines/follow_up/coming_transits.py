"""Lists the transits between two dates, in UTC, and those that a site can observe."""

import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from importlib.util import find_spec
from typing import Any

import numpy as np

from exobeam import text
from exobeam.errors import InputError
from exobeam.pipelines.follow_up.chosen import Chosen
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.times import UNIX_ZERO_JD, to_bjd

_log = logging.getLogger(__name__)
_USUAL_DAYS, _MOST_DAYS, _MOST_TRANSITS = 30, 3660, 100_000
# A window reaches this many errors beyond the predicted ingress and egress.
_WINDOW_SIGMA = 3
_DARK_SUN_DEGREES = -12
# Light takes up to this long between the Earth and the barycentre.
_LIGHT_DAYS = 8.4 / 1440
_TIMES = ("window_start_utc", "ingress_utc", "middle_utc", "egress_utc", "window_end_utc")
_FROM_ROW = ("known_as", "ra_deg", "dec_deg", "star_magnitude", "depth_ppm", "duration_hours", "period_days")
_AT_SITE = (
    *("seen", "ingress_altitude_deg", "middle_altitude_deg", "egress_altitude_deg"),
    *("moon_distance_deg", "moon_lit"),
)


@dataclass(frozen=True)
class Site:
    latitude: float
    longitude: float
    height: float
    min_altitude: float
    partial: bool

    @classmethod
    def parse(cls, site: str | Sequence[float], min_altitude: float, partial: bool) -> "Site":
        try:
            parts = (
                site.replace("\N{MINUS SIGN}", "-").replace(",", " ").split()
                if isinstance(site, str)
                else site
            )
            latitude, longitude, *rest = map(float, parts)
            (height,) = rest or [0.0]
        except ValueError:
            latitude = longitude = height = math.nan
        if not (abs(latitude) <= 90 and -180 <= longitude <= 360 and -500 < height < 20_000):
            raise InputError(
                f"the site {site!r} is not a latitude and an east longitude in degrees, with or without a "
                "height in metres, as in 28.76,-17.88,2396"
            )
        if not 0 <= min_altitude < 90:
            raise InputError(f"the least altitude must be from 0 to 90 degrees, and is {min_altitude:g}")
        if not find_spec("astroplan"):
            raise InputError("a site needs astroplan: pip install 'exobeam[observing]'")
        return cls(latitude, longitude, height, min_altitude, partial)


def date_range(start: str | date | None, end: str | date | None) -> tuple[float, float]:
    """Return the Julian dates, in UTC, at which the first day begins and the last one ends."""
    try:
        first = date.fromisoformat(str(start or datetime.now(UTC))[:10])
        last = date.fromisoformat(str(end)[:10]) if end else first + timedelta(_USUAL_DAYS)
    except ValueError as error:
        raise InputError(f"give the dates as in 2027-02-01: {error}") from None
    if last < first:
        raise InputError(f"the last day, {last}, is before the first, {first}")
    if (last - first).days > _MOST_DAYS:
        raise InputError(f"the last day, {last}, must lie within ten years after the first, {first}")
    first_jd = UNIX_ZERO_JD + (first - date(1970, 1, 1)).days
    return first_jd, first_jd + (last - first).days + 1


def coming_transits(
    events: Sequence[Chosen], dates: tuple[float, float], site: Site | None
) -> tuple[bytes, int]:
    """Return the table of transits in order of time, and their number."""
    from astropy.utils import iers

    if sum((dates[1] - dates[0]) / event.ephemeris.period_days for event in events) > _MOST_TRANSITS:
        raise InputError(f"that is over {_MOST_TRANSITS:,} transits: choose fewer events or days")
    # The Earth's orientation is needed only to a second, so astropy's own tables serve for any date.
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        warnings.catch_warnings(action="ignore"),
    ):
        rows = [row for event in events for row in _transits_of(event, dates, site)]
    rows.sort(key=lambda row: row["middle_bjd"])
    columns = (
        *("event_id", "star", *_TIMES, "error_minutes", *(_AT_SITE if site else ())),
        *("middle_bjd", "orbit", *_FROM_ROW, "warnings"),
    )
    simulated = any(event.row.get("simulated") for event in events)
    return text.to_csv(columns, ([row.get(x) for x in columns] for row in rows), simulated=simulated), len(
        rows
    )


def _transits_of(event: Chosen, dates: tuple[float, float], site: Site | None) -> list[dict[str, Any]]:
    from astropy.coordinates import EarthLocation, SkyCoord
    from astropy.time import Time

    row, period, epoch = event.row, event.ephemeris.period_days, to_bjd(event.ephemeris.epoch)
    has_position = row.get("ra_deg") is not None and row.get("dec_deg") is not None
    if site and not has_position:
        raise InputError(f"the position of {event.star} is not known: add ra_deg and dec_deg to its row")
    if row.get("period_error_days") is None:
        raise InputError(f"{event.id} has one transit with data, so its coming ones cannot be predicted")
    orbits = np.arange((dates[0] - epoch) // period - 1, (dates[1] - epoch) // period + 2)
    bjd = epoch + orbits * period
    scatter = float(np.std(event.delays_days)) if event.times.size else 0.0
    errors = np.sqrt(row["epoch_error_days"] ** 2 + (orbits * row["period_error_days"]) ** 2 + scatter**2)
    star = SkyCoord(row["ra_deg"], row["dec_deg"], unit="deg") if has_position else None
    middle = Time(bjd, format="jd", scale="tdb")
    if star:
        middle -= middle.light_travel_time(star, location=EarthLocation(0, 0, 0, "m"))
    half = event.ephemeris.duration_days / 2
    reach = half + _WINDOW_SIGMA * errors + (0.0 if star else _LIGHT_DAYS)
    times = middle.utc.jd + np.array(np.broadcast_arrays(-reach, -half, 0.0, half, reach))
    is_lost = errors.min() > half
    if is_lost:
        _log.warning(
            "%s's times are uncertain by %.1f hours, so a transit may be missed.", event.id, 24 * errors.min()
        )
    remarks = {
        "its time is uncertain by more than half of the transit": is_lost,
        "the period is ambiguous": row.get("other_periods_days"),
        "its times vary": scatter,
        "the star's position is not known, so the times may be 8 minutes off": not star,
        str(row.get("warnings")): row.get("warnings"),
    }
    shared = {name: row.get(name) for name in _FROM_ROW} | {"event_id": event.id, "star": str(event.star)}
    shared["warnings"] = "; ".join(remark for remark, holds in remarks.items() if holds)
    columns = {
        **dict(zip(_TIMES, Time(times + 0.5 / 1440, format="jd").strftime("%Y-%m-%d %H:%M"), strict=True)),
        "error_minutes": (1440 * errors).round(1),
        "middle_bjd": bjd.round(5),
        "orbit": orbits.astype(int),
        **(_at_site(times[1:4], star, site) if site else {}),
    }
    is_listed = (times[2] >= dates[0]) & (times[2] < dates[1]) & (columns["seen"] != "" if site else True)
    return [shared | {name: x[i].item() for name, x in columns.items()} for i in np.flatnonzero(is_listed)]


def _at_site(julian_dates: Floats, star: Any, site: Site) -> dict[str, Any]:
    """Return how each transit looks from the site. `julian_dates` has rows for ingress, middle and egress."""
    from astroplan import Observer
    from astropy.coordinates import EarthLocation
    from astropy.time import Time

    observer = Observer(EarthLocation.from_geodetic(site.longitude, site.latitude, site.height))
    times = Time(julian_dates, format="jd")
    altitudes = observer.altaz(times, star).alt.deg
    is_seen = (altitudes >= site.min_altitude) & (observer.sun_altaz(times).alt.deg < _DARK_SUN_DEGREES)
    in_part = is_seen & site.partial
    seen = np.select([is_seen.all(axis=0), in_part[0], in_part[2]], ["whole", "ingress", "egress"], "")
    moon_distance = observer.moon_altaz(times[1]).separation(observer.altaz(times[1], star)).deg
    values = (seen, *altitudes.round(), moon_distance.round(), observer.moon_illumination(times[1]).round(2))
    return dict(zip(_AT_SITE, values, strict=True))
