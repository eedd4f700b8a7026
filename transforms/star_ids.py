"""A star's identity, and reading it from text."""

import re
from dataclasses import dataclass
from decimal import Decimal

from exobeam.configs.missions import MISSION_BY_PREFIX, MISSIONS

ID_PREFIXES = "|".join(MISSION_BY_PREFIX)
GAIA_PREFIX = r"gaia(?:[ _-]?(?:e?dr[23]|id))?"
# The missions' catalogues end far below this, and nearly all of Gaia's ids lie above it.
FIRST_GAIA_ID = 10**11
_STAR_ID = re.compile(rf"({ID_PREFIXES}|{GAIA_PREFIX})?[\s_:-]*(?<!^-)\+?(\d.*)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0*)?")


@dataclass(frozen=True, order=True)
class StarId:
    """A star: its mission (kepler, k2, tess or other), and its id in that mission's catalogue or Gaia's."""

    mission: str
    id: int

    def __str__(self) -> str:
        return f"{'Gaia' if self.id >= FIRST_GAIA_ID else MISSIONS[self.mission].catalogue} {self.id}"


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
    if not re.fullmatch(r"\d{1,19}([.,]\d*)?([eE]\+?\d{1,2})?", digits):
        return None
    number = Decimal(digits.replace(",", "."))
    # A spreadsheet's 1.14428E+07 has lost digits, and would name another star.
    lost_digits = int(number.as_tuple().exponent) > 0
    if lost_digits or number != int(number) or number >= 2**63:
        return None
    return mission, int(number)
