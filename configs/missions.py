"""The missions. Everything that differs from one to the next is in its record here."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# lightkurve's masks of the quality flags.
_KEPLER_MASKS = {"none": 0, "default": 1130799, "hard": 1664431, "hardest": 2096639}
_TESS_MASKS = {"none": 0, "default": 17087, "hard": 24319, "hardest": 65535}
MODERN_BJD = (2440000, 2480000)


@dataclass(frozen=True)
class ArchiveTree:
    """Where `download` finds a mission's light curves."""

    mirror_root: str
    mast_root: str
    # From a star's id to the folders that lead to its files.
    star_folders: Callable[[int], tuple[str, ...]]
    # If each campaign or sector has a folder above those, a pattern whose group is its number.
    segment_folder: str | None = None
    # The folders that the archive has between a segment's and a star's, and that we leave out.
    infix: str = ""
    # Whether a star's folder keeps a product's older versions, under names that sort before the newest.
    keeps_versions: bool = False


def tess_tree(mirror_root: str, mast_root: str, **fields: Any) -> ArchiveTree:
    """A folder for each sector, and in it the TIC id in fours."""
    return ArchiveTree(mirror_root, mast_root, _in_fours, segment_folder=r"s(\d{4})", **fields)


def _in_fours(star_id: int) -> tuple[str, ...]:
    return tuple(re.findall("....", f"{star_id:016d}"))


@dataclass(frozen=True)
class Mission:
    """How a mission names its stars, counts its time and flags its cadences.

    Attributes:
        catalogue: what is written before a star's id.
        id_prefixes: what may be written there, in lower case.
        id_columns: the names of a table's column of star ids, besides those of known catalogues.
        id_keyword: the FITS keyword that holds the star's id.
        id_feature: the feature that holds it in other people's records.
        segment_keyword: the FITS keyword that holds the quarter, campaign or sector.
        whole_segment: from that keyword's number to the segment's own.
        time_system: what its times count from; None if each file has to say.
        epochs_bjd: the range in which an epoch in that system is plausible.
        quality_masks: the quality flags that each named mask rejects.
        star_folders: patterns of a folder that holds one star's files alone; the group `id` is the star.
        inherits: the mission whose telescope it used, and the first star id that is its own.
    """

    catalogue: str
    id_prefixes: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    id_keyword: str | None = None
    id_feature: str | None = None
    segment_keyword: str | None = None
    whole_segment: Callable[[int], int] = int
    time_system: str | None = None
    epochs_bjd: tuple[float, float] = MODERN_BJD
    quality_masks: Mapping[str, int] = field(default_factory=lambda: _KEPLER_MASKS)
    star_folders: tuple[str, ...] = ()
    inherits: tuple[str, int] | None = None
    archive: ArchiveTree | None = None

    def quality_bits(self, mask: str | int) -> int:
        """The flags that a value of `light_curves.quality_mask` rejects."""
        return mask if isinstance(mask, int) else self.quality_masks[mask]


OTHER = "other"

# A range of epochs is the mission's years and one more on either side.
MISSIONS = {
    "kepler": Mission(
        catalogue="KIC",
        id_prefixes=("kic", "kplr"),
        id_columns=("kic", "kic_id", "kepler_id"),
        id_keyword="KEPLERID",
        id_feature="kepid",
        segment_keyword="QUARTER",
        time_system="bkjd",
        epochs_bjd=(2454588, 2456790),
        star_folders=(r"/(\d{4})/(?P<id>\1\d{5})$", r"/kplr(?P<id>\d{9})[_-][^/]*$"),
        archive=ArchiveTree(
            "kepler/public/lightcurves/",
            "pub/kepler/lightcurves/",
            lambda star_id: (f"{star_id:09d}"[:4], f"{star_id:09d}"),
        ),
    ),
    "k2": Mission(
        catalogue="EPIC",
        id_prefixes=("epic", "ktwo"),
        id_columns=("epic",),
        id_keyword="KEPLERID",
        segment_keyword="CAMPAIGN",
        # The halves of campaigns 9 to 11 are written as 91, 92, 101 and so on.
        whole_segment=lambda number: number // 10 if number > 90 else number,
        time_system="bkjd",
        epochs_bjd=(2456327, 2458753),
        star_folders=(r"/ktwo(?P<id>\d{9})[_-][^/]*$",),
        # KIC ids end at 13 million. K2's engineering targets start at 60 million.
        inherits=("kepler", 60_000_000),
        archive=ArchiveTree(
            "k2/public/lightcurves/",
            "pub/k2/lightcurves/",
            lambda star_id: (
                f"{star_id // 100_000 * 100_000:09d}",
                f"{star_id % 100_000 // 1000 * 1000:05d}",
            ),
            segment_folder=r"c(\d{1,3})",
        ),
    ),
    "tess": Mission(
        catalogue="TIC",
        id_prefixes=("tic",),
        id_keyword="TICID",
        id_feature="tic_id",
        segment_keyword="SECTOR",
        time_system="btjd",
        epochs_bjd=(2457960, 2467000),
        quality_masks=_TESS_MASKS,
        star_folders=(r"/s\d{4}/(?P<id>\d{4}/\d{4}/\d{4}/\d{4})$", r"/tess\d+-s\d+-(?P<id>\d{16})-[^/]*$"),
        archive=tess_tree("tess/public/tid/", "missions/tess/tid/"),
    ),
    OTHER: Mission(catalogue="star"),
}

MISSION_BY_PREFIX = {prefix: name for name, mission in MISSIONS.items() for prefix in mission.id_prefixes}


def mission_named(name: str | None) -> Mission:
    """The record of a mission, or that of other telescopes if none is named."""
    return MISSIONS[name or OTHER]


def mission_of_id(stated: str, star_id: int) -> str:
    """The stated mission, unless the id belongs to a later one on the same telescope."""
    for name, mission in MISSIONS.items():
        if mission.inherits and stated == mission.inherits[0] and star_id >= mission.inherits[1]:
            return name
    return stated
