"""What the name of a text file's column says about its times or its flux."""

import re
from collections.abc import Iterable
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
    rf"(?P<word>times?|tmid|t(?!b?jd))?(?P<system>{'|'.join(_TIME_ZEROS)})(?P<scale>tdb|utc|tt)?(?:mobs|mid|obs|time)?"
    r"(?:minus)?(?P<zero>24\d{5})?\d*(?(zero)|(?<!\d))(?:tdb|utc)?(?:btjd|bkjd)?(?:days?|d)?"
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
    """

    name: str
    zero_bjd: float | None
    is_julian: bool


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

    def __init__(self, flux_column: str | None) -> None:
        self._configured_key = column_key(flux_column or "")

    def __contains__(self, key: object) -> bool:
        if not key:
            return False
        patterns = (_TIME, _FLUX, _MAGNITUDE)
        return key == self._configured_key or any(pattern.fullmatch(str(key)) for pattern in patterns)


def time_column(names: Iterable[str]) -> TimeColumn | None:
    """Returns the best of a file's time columns: the one in the most preferred system, and then in TDB."""
    matches = {}
    for name in names:
        match = _TIME.fullmatch(column_key(name))
        if match and (match["word"] or match["system"]):
            matches[name] = match
    if not matches:
        return None
    systems = list(_TIME_ZEROS)
    best = min(
        matches, key=lambda name: (systems.index(matches[name]["system"]), matches[name]["scale"] != "tdb")
    )
    system, whole_days = matches[best]["system"], matches[best]["zero"]
    zero_bjd = _zero_point_in_name(best, whole_days) if whole_days else _TIME_ZEROS[system]
    return TimeColumn(best, zero_bjd, is_julian=bool(system))


def _zero_point_in_name(name: str, whole_days: str) -> float:
    """Returns the zero point in a name such as `JD - 2400000.5`, given its digits before the point."""
    # A column's key has lost the decimal point, so any fraction is read from the name itself.
    _, _, rest_of_key = column_key(name).partition(whole_days)
    if rest_of_key[:1].isdigit() and (fraction := re.search(rf"{whole_days[-3:]}[.,](\d+)\D*$", name)):
        return float(f"{whole_days}.{fraction[1]}")
    return float(whole_days)


def flux_column(names: Iterable[str]) -> FluxColumn | None:
    """Returns the most preferred of a file's flux columns, or else its first column of magnitudes."""
    kinds = {name: match["kind"] for name in names if (match := _FLUX.fullmatch(column_key(name)))}
    ranks = {kind: rank for rank, kind in enumerate(_FLUX_KINDS)}
    best = min(kinds, key=lambda name: ranks.get(kinds[name], len(ranks)), default=None)
    best = best or next((name for name in names if _MAGNITUDE.fullmatch(column_key(name))), None)
    return FluxColumn(best, unit_named_by(best)) if best else None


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
