"""What the name of a table's column says about its times or its flux."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from exobeam.transforms.tables.raw import column_key
from exobeam.transforms.times import ZERO_BJD

# The zero point of each time system that a column's name can give, with the most preferred system first.
# None means that the name leaves it open: a column of Julian dates is usually in full, but not always.
_TIME_ZEROS: dict[str, float | None] = {
    "bjd": None,
    "bkjd": ZERO_BJD["bkjd"],
    "btjd": ZERO_BJD["btjd"],
    "tbjd": ZERO_BJD["btjd"],
    "tjd": ZERO_BJD["btjd"],
    "bmjd": ZERO_BJD["mjd"],
    "hjd": None,
    "hmjd": ZERO_BJD["mjd"],
    "mhjd": ZERO_BJD["mjd"],
    "mjd": ZERO_BJD["mjd"],
    "rjd": ZERO_BJD["rjd"],
    "jd": None,
    "": None,
}
# These patterns are matched against a column's key, in which `Time [BJD - 2457000]` is `timebjd2457000`.
_TIME = re.compile(
    r"(?P<word>times?|tmid|t(?!b?jd|db)|(?:obs)?date(?:time)?|timestamp|utc$|isot?)?(?:tdb|utc)?"
    rf"(?P<system>{'|'.join(_TIME_ZEROS)})(?:tdb|utc|tt|ut)?(?:mobs|mid|obs|time)?"
    r"(?:minus)?(?P<zero>24\d{5})?\d*(?(zero)|(?<!\d))(?:tdb|utc)?(?:btjd|bkjd)?(?:days?|d)?(?:tdb|utc)?"
)
_UNITS = ("mmag", "mag", "ppm", "ppt", "percent")
_FLUX = re.compile(
    r"(?P<kind>|pdcsap|rel|relative|norm|normali[sz]ed|detrended|det|corr|corrected|sap|raw|delta|d|diff|residual)"
    rf"flux(?:t1|norm|normali[sz]ed|rel|relative)?(?:(?P<unit>{'|'.join(_UNITS)})|es|electrons|counts|adu|[mu]?jy)?"
)
# The prefixes of flux columns, with the most preferred first. Any other prefix comes after these.
_FLUX_KINDS = (
    "",
    "pdcsap",
    "rel",
    "relative",
    "norm",
    "normalized",
    "normalised",
    "detrended",
    "det",
    "corr",
    "corrected",
    "sap",
)
_MAGNITUDE = re.compile(
    r"(?:delta|d|diff|differential|rel|relative|tess|kep|[ubvrigzjhkt])?(?P<milli>m)?mag(?:nitudes?|s)?"
    r"(?:t1|[ubvrigzjhk])?(?P<unit>m?mag)?"
)


@dataclass(frozen=True)
class TimeColumn:
    """A column of times.

    Attributes:
        name: as the file spells it.
        zero_bjd: the BJD that the times count from; None unless the name gives it.
        is_julian: whether the name calls them some kind of Julian date, and not just `time`.
        scale: `utc` or `tdb` if the name says so, and otherwise empty.
        is_often_utc: whether it is a kind of date that observers give in UTC without saying so.
    """

    name: str
    zero_bjd: float | None
    is_julian: bool
    scale: str
    is_often_utc: bool


@dataclass(frozen=True)
class FluxColumn:
    """A column of flux or magnitudes.

    Attributes:
        name: as the file spells it.
        unit: a value of `light_curves.csv_flux_unit`; None if the name leaves it open.
    """

    name: str
    unit: str | None


class KnownColumns:
    """The keys of all the columns that are understood, by which a file's header line is found."""

    def __init__(self, *configured: str | None) -> None:
        self._configured_keys = {column_key(name) for name in configured if name and not name.isdecimal()}

    def __contains__(self, key: object) -> bool:
        if not key:
            return False
        patterns = (_TIME, _FLUX, _MAGNITUDE)
        # ATLAS names its flux by the unit alone.
        return key in (*self._configured_keys, "ujy") or any(
            pattern.fullmatch(str(key)) for pattern in patterns
        )


def time_column(meanings: Mapping[str, str], chosen: str | None) -> TimeColumn | None:
    """Returns the `chosen` time column, or else the one in the most preferred system, and then in TDB.

    `meanings` gives each column's name, or a fuller one.
    """
    matches = {}
    for name, meaning in meanings.items():
        match = _TIME.fullmatch(column_key(meaning))
        if match and (match["word"] or match["system"]):
            matches[name] = match

    def rank(name: str) -> tuple[int, bool, bool]:
        match = matches[name]
        is_calendar = not match["system"] and match["word"] not in ("time", "times", "tmid", "t")
        return list(_TIME_ZEROS).index(match["system"]), is_calendar, "tdb" not in match.string

    if not (best := chosen or min(matches, key=rank, default=None)):
        return None
    key = column_key(meanings[best])
    scale = (
        "utc" if "utc" in key or key.endswith("jdut") else "tdb" if key.endswith("tt") or "tdb" in key else ""
    )
    system, whole_days = matches[best].group("system", "zero") if best in matches else ("", None)
    zero_bjd = _zero_point_in_name(meanings[best], whole_days) if whole_days else _TIME_ZEROS[system]
    return TimeColumn(best, zero_bjd, bool(system), scale, system in ("hjd", "hmjd", "mhjd", "jd", "mjd"))


def _zero_point_in_name(name: str, whole_days: str) -> float:
    """Returns the zero point in a name such as `JD - 2400000.5`, given its digits before the point."""
    # A column's key has lost the decimal point, so any fraction is read from the name itself.
    _, _, rest_of_key = column_key(name).partition(whole_days)
    if rest_of_key[:1].isdigit() and (fraction := re.search(rf"{whole_days[-3:]}[.,](\d+)\D*$", name)):
        return float(f"{whole_days}.{fraction[1]}")
    return float(whole_days)


def flux_column(meanings: Mapping[str, str], chosen: str | None) -> FluxColumn | None:
    """Returns the `chosen` flux column, or else the most preferred, or else the first of magnitudes."""
    keys = {name: column_key(meaning) for name, meaning in meanings.items()}
    kinds = {name: match["kind"] for name, key in keys.items() if (match := _FLUX.fullmatch(key))}
    ranks = {kind: rank for rank, kind in enumerate(_FLUX_KINDS)}
    best = chosen or min(kinds, key=lambda name: ranks.get(kinds[name], len(ranks)), default=None)
    best = best or next((name for name, key in keys.items() if _MAGNITUDE.fullmatch(key)), None)
    return FluxColumn(best, unit_named_by(meanings[best])) if best else None


def unit_named_by(name: str) -> str | None:
    """Returns the value of `light_curves.csv_flux_unit` that a column's name implies, or None."""
    key = column_key(name.replace("%", "percent"))
    if magnitude := _MAGNITUDE.fullmatch(key):
        return "mmag" if magnitude["milli"] or magnitude["unit"] == "mmag" else "mag"
    if unit := next((unit for unit in _UNITS if key.endswith(unit)), None):
        return unit
    if flux := _FLUX.fullmatch(key):
        if flux["kind"] in ("delta", "d", "residual"):
            return "fraction"
        return None if key in ("flux", "rawflux", "diffflux") else "flux"
    return None
