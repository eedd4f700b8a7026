"""A star's identity, and how to parse one from text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from exobeam.configs.missions import MISSION_BY_PREFIX, MISSIONS

ID_PREFIXES = "|".join(MISSION_BY_PREFIX)
GAIA_PREFIX = r"gaia(?:[ _-]?(?:e?dr[23]|id))?"
# The ids in the missions' catalogues are all far below this, and nearly all of Gaia's are above it.
FIRST_GAIA_ID = 10**11
# A star that is known only as the centre of a cutout gets an id from this range, in which Gaia has none to
# speak of.
FIRST_CUTOUT_ID = 9 * 10**12
CUTOUT_IDS = range(FIRST_CUTOUT_ID, FIRST_CUTOUT_ID + 361 * 10**9)
# An optional catalogue prefix, and then the number, which must not be negative.
_STAR_ID = re.compile(rf"({ID_PREFIXES}|{GAIA_PREFIX})?[\s_:-]*(?<!^-)\+?(\d.*)", re.IGNORECASE)
# A number with thousands separators, such as 11,442,793 or 11 442 793. Group 1 is the separator.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0*)?")


@dataclass(frozen=True, order=True)
class StarId:
    """A star's identity.

    Attributes:
        mission: kepler, k2, tess or other.
        id: its number in that mission's catalogue (KIC, EPIC or TIC), or in Gaia's.
        is_shared: whether a star of another mission, in the same run, has that number too.
    """

    mission: str
    id: int
    is_shared: bool = field(default=False, compare=False, repr=False)

    @property
    def name(self) -> str:
        """The start of its events' ids: the number, after the catalogue's name if it is shared."""
        return str(self).replace(" ", "") if self.is_shared else str(self.id)

    def __str__(self) -> str:
        if self.id in CUTOUT_IDS:
            return f"star {self.id}"
        catalogue = "Gaia" if self.id >= FIRST_GAIA_ID else MISSIONS[self.mission].catalogue
        return f"{catalogue} {self.id}"


def told_apart(stars: Sequence[StarId]) -> list[StarId]:
    """Marks the stars whose number another mission's star has too. One of unknown mission does not count."""
    missions_by_id = Counter(star.id for star in set(stars) if star.mission)
    return [replace(x, is_shared=True) if x.mission and missions_by_id[x.id] > 1 else x for x in stars]


def parse_star_id(text: str) -> tuple[str | None, int] | None:
    """Parses text such as `KIC 757450` or `757450.0`.

    Returns:
        The mission (None unless a prefix gives it) and the id; or None if the text is not a star's id.
    """
    if text.isascii() and text.isdigit() and len(text) < 19:
        return None, int(text)
    if not (match := _STAR_ID.fullmatch(text.strip())):
        return None
    mission = MISSION_BY_PREFIX.get((match[1] or "").lower())
    digits = match[2]
    grouped = _GROUPED.fullmatch(digits)
    # `757.000` is taken for 757 with three decimals, not for 757,000.
    if grouped and not re.fullmatch(r"\d+\.000", digits):
        digits = digits.replace(grouped[1], "")
    if not re.fullmatch(r"\d{1,19}([.,]\d*)?([eE]\+?\d{1,2})?", digits):
        return None
    number = Decimal(digits.replace(",", "."))
    # A spreadsheet's 1.14428E+07 has lost digits, and would name another star.
    lost_digits = int(number.as_tuple().exponent) > 0
    if lost_digits or number != int(number) or number >= 2**63:
        return None
    return mission, int(number)
