"""Stars, their missions, and the one place where time systems are converted.

Every time inside exobeam is float64 days since BJD 2454833, Kepler's zero point.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from exobeam.transforms.numerics.jit import Floats

Time = TypeVar("Time", float, Floats)

ZERO_BJD = {"bjd": 0.0, "bkjd": 2454833.0, "btjd": 2457000.0, "mjd": 2400000.5, "rjd": 2400000.0}
NATIVE_TIME_SYSTEM = {"kepler": "bkjd", "k2": "bkjd", "tess": "btjd"}
# No offset system reaches this, so a larger time is a full Julian date.
FULL_BJD_ABOVE = 1e6

CATALOGUES = {"kepler": "KIC", "k2": "EPIC", "tess": "TIC", "other": "star"}
MISSION_BY_PREFIX = {"kic": "kepler", "kplr": "kepler", "epic": "k2", "ktwo": "k2", "tic": "tess"}
# KIC ids end at 13 million. K2's engineering targets start at 60 million, EPIC ids at 200 million.
FIRST_K2_ID = 60_000_000

_STAR_ID = re.compile(r"(kic|kplr|epic|ktwo|tic)?[\s_:-]*(?<!^-)\+?(\d.*)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0*)?")


def from_zero(time: Time, zero_bjd: float) -> Time:
    """Times counted from `zero_bjd`, on the internal scale."""
    return time + (zero_bjd - ZERO_BJD["bkjd"])


def to_system(time: Time, system: str) -> Time:
    return time + (ZERO_BJD["bkjd"] - ZERO_BJD[system])


def to_bjd(time: Time) -> Time:
    return to_system(time, "bjd")


@dataclass(frozen=True, order=True)
class Star:
    mission: str
    id: int

    def __str__(self) -> str:
        return f"{CATALOGUES[self.mission]} {self.id}"


def whole_campaign(number: int) -> int:
    """K2 writes the halves of campaigns 9 to 11 as 91, 92, 101 and so on."""
    return number // 10 if number > 90 else number


def parse_star_id(text: str) -> tuple[str | None, int] | None:
    """The mission, if a prefix gives it, and the id in `KIC 757450`, `757450.0` and the like."""
    if text.isascii() and text.isdigit() and len(text) < 19:
        return None, int(text)
    if not (match := _STAR_ID.fullmatch(text.strip())):
        return None
    mission = MISSION_BY_PREFIX.get((match[1] or "").lower())
    digits = match[2]
    if (grouped := _GROUPED.fullmatch(digits)) and not re.fullmatch(r"\d+\.000", digits):
        digits = digits.replace(grouped[1], "")
    if not re.fullmatch(r"\d{1,18}([.,]\d*)?([eE]\+?\d{1,2})?", digits):
        return None
    number = Decimal(digits.replace(",", "."))
    # A spreadsheet's 1.14428E+07 has lost digits, and would name another star.
    lost_digits = int(number.as_tuple().exponent) > 0
    if lost_digits or number != int(number) or number >= 2**63:
        return None
    return mission, int(number)
