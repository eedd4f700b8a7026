"""What the name of a text file's column says about its times or its flux."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from exobeam.transforms.tables.raw import column_key
from exobeam.transforms.times import ZERO_BJD

# Best first. None: the name does not say what the times count from, though Julian dates are usually whole.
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
# Both patterns are matched against a column's key, in which `Time [BJD - 2457000]` is `timebjd2457000`.
_TIME = re.compile(
    rf"(?P<word>times?|tmid|t(?!b?jd))?(?P<system>{'|'.join(_TIME_ZEROS)})(?P<scale>tdb|utc|tt)?(?:mobs|mid|obs|time)?"
    r"(?:minus)?(?P<zero>24\d{5})?\d*(?(zero)|(?<!\d))(?:tdb|utc)?(?:btjd|bkjd)?(?:days?|d)?"
)
_UNITS = ("mmag", "mag", "ppm", "ppt", "percent")
_FLUX = re.compile(
    r"(?P<kind>|pdcsap|rel|relative|norm|normali[sz]ed|detrended|det|corr|corrected|sap|raw|delta|d|diff|residual)"
    rf"flux(?:t1|norm|normali[sz]ed|rel|relative)?(?:(?P<unit>{'|'.join(_UNITS)})|es|electrons|counts|adu|[mu]?jy)?"
)
_FLUX_KINDS = ("", "pdcsap", "rel", "relative", "norm", "normalized", "normalised")
_MAGNITUDE = re.compile(
    r"(?:delta|d|diff|differential|rel|relative|tess|kep|[ubvrigzjhkt])?(?P<milli>m)?mag(?:nitudes?|s)?"
    r"(?:t1|[ubvrigzjhk])?(?P<unit>m?mag)?"
)


@dataclass(frozen=True)
class TimeColumn:
    """`zero_bjd` is None unless the name gives it. `is_julian` says that it calls the times Julian dates."""

    name: str
    zero_bjd: float | None
    is_julian: bool


@dataclass(frozen=True)
class FluxColumn:
    """`unit` is a value of `light_curves.csv_flux_unit`; None if the name leaves it open."""

    name: str
    unit: str | None


class KnownColumns:
    """The keys of all the columns that are understood, by which a file's header line is found."""

    def __init__(self, flux_column: str | None) -> None:
        self._own = column_key(flux_column or "")

    def __contains__(self, key: object) -> bool:
        patterns = (_TIME, _FLUX, _MAGNITUDE)
        return bool(key) and (key == self._own or any(x.fullmatch(str(key)) for x in patterns))


def time_column(names: Iterable[str]) -> TimeColumn | None:
    """The most exact of a file's columns of time."""
    matches = {
        x: match
        for x in names
        if (match := _TIME.fullmatch(column_key(x))) and (match["word"] or match["system"])
    }
    if not matches:
        return None
    name = min(
        matches, key=lambda x: ([*_TIME_ZEROS].index(matches[x]["system"]), matches[x]["scale"] != "tdb")
    )
    system, zero = matches[name]["system"], _TIME_ZEROS[matches[name]["system"]]
    if whole := matches[name]["zero"]:
        # The key has lost the point of `JD - 2400000.5`.
        fraction = (
            re.search(rf"{whole[-3:]}[.,](\d+)\D*$", name)
            if column_key(name).partition(whole)[2][:1].isdigit()
            else None
        )
        zero = float(f"{whole}.{fraction[1] if fraction else 0}")
    return TimeColumn(name, zero, is_julian=bool(system))


def flux_column(names: Iterable[str]) -> FluxColumn | None:
    """The most finished of a file's columns of flux, or else its first of magnitudes."""
    fluxes = {x: match for x in names if (match := _FLUX.fullmatch(column_key(x)))}
    ranks = {
        kind: rank for rank, kind in enumerate((*_FLUX_KINDS, "detrended", "det", "corr", "corrected", "sap"))
    }
    name = min(fluxes, key=lambda x: ranks.get(fluxes[x]["kind"], len(ranks)), default=None)
    name = name or next((x for x in names if _MAGNITUDE.fullmatch(column_key(x))), None)
    return FluxColumn(name, unit_named_by(name)) if name else None


def unit_named_by(name: str) -> str | None:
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
