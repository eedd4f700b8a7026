"""The missions. What differs between their telescopes is in their `Mission` records here."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# lightkurve's masks of the quality flags.
_KEPLER_MASKS = {"none": 0, "default": 1130799, "hard": 1664431, "hardest": 2096639}
_TESS_MASKS = {"none": 0, "default": 17087, "hard": 24319, "hardest": 65535}
# The year and day on which each of Kepler's quarters ended, from quarter 0.
_KEPLER_QUARTER_ENDS = (
    *(2009131, 2009166, 2009259, 2009350, 2010078, 2010174, 2010265, 2010355, 2011073),
    *(2011177, 2011271, 2012004, 2012088, 2012179, 2012277, 2013011, 2013098, 2013131),
)
# The range in which a full BJD is plausible, whatever the telescope: 1968 to 2077.
MODERN_BJD = (2440000, 2480000)


@dataclass(frozen=True)
class ArchiveTree:
    """The layout of the archive folders in which `exobeam download` finds light curves.

    Attributes:
        mirror_root: the path of the top folder on MAST's public mirror.
        mast_root: the path of the top folder on MAST itself.
        star_folders: takes a star's id, and returns the names of the nested folders that lead to its files.
        segment_folder: if each campaign or sector has a folder above the stars' folders, a regular
            expression for its name, whose group is the campaign's or sector's number.
        infix: any folders that the archive has between a segment's folder and a star's, such as `target/`.
            The downloaded copy leaves them out.
        keeps_versions: whether a star's folder also keeps older versions of a file, under names that sort
            before the newest.
        grows: whether the archive still adds segments, and files to its recent ones.
        segment_of_file: without folders for the segments, a function that gives one from a file's name.
    """

    mirror_root: str
    mast_root: str
    star_folders: Callable[[int], tuple[str, ...]]
    segment_folder: str | None = None
    infix: str = ""
    keeps_versions: bool = False
    grows: bool = False
    segment_of_file: Callable[[str], int] | None = None


def tess_tree(mirror_root: str, mast_root: str, **fields: Any) -> ArchiveTree:
    """Returns the TESS layout: a folder for each sector, then one for every four digits of the TIC id."""
    return ArchiveTree(
        mirror_root, mast_root, _groups_of_four_digits, segment_folder=r"s(\d{4})", grows=True, **fields
    )


def _kepler_quarter(file_name: str) -> int:
    """Returns the quarter in which a file's data end, from the year and day in its name."""
    return bisect_left(_KEPLER_QUARTER_ENDS, int(file_name.partition("-")[2][:7]))


def _groups_of_four_digits(star_id: int) -> tuple[str, ...]:
    return tuple(re.findall("....", f"{star_id:016d}"))


@dataclass(frozen=True)
class Mission:
    """How a mission names its stars, counts its time and flags its cadences.

    Attributes:
        catalogue: the prefix that exobeam prints before a star's id, such as KIC.
        id_prefixes: the prefixes that are accepted before a star's id, in lower case.
        id_columns: names for a table's column of star ids, besides those of the recognised catalogues.
        id_keyword: the FITS keyword that holds the star's id.
        id_feature: the feature that holds the star's id in records from other tools, such as AstroNet.
        segment_keyword: the FITS keyword that holds the quarter, campaign or sector.
        whole_segment: converts that keyword's value to the number of the quarter, campaign or sector.
        time_system: the time system of its files, such as bkjd; None if each file has to state it.
        epochs_bjd: the range of BJD in which an epoch in that time system is plausible.
        quality_masks: for each named mask, the quality flags that it rejects.
        star_folders: regular expressions for the path of a folder that holds the files of only one star. The
            group `id` is the star's id.
        inherits: if it reused an earlier mission's telescope, that mission's name and the lowest star id that
            belongs to this one.
        archive: where `download` finds the mission's own products.
        limb_darkening_scale: the linear limb-darkening coefficient in its band, relative to Kepler's. In
            redder light the limb is brighter.
        photon_k: hc / (k * wavelength) for its band, in kelvin, as it appears in Planck's law.
        reach_arcsec: how far a faint neighbour's light reaches on its detector.
        saturation: a pixel with more electrons a second than this may spill its charge.
        placing_error_pixels: how far a pixel file's header may put a star from where it is.
        offset_floor_arcsec: the least error of a difference image's offset.
        rolls: whether the stars drift across the pixels, as they did in K2.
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
    # These are TESS's values, which also serve for telescopes that exobeam does not know.
    limb_darkening_scale: float = 0.72
    photon_k: float = 17_500
    reach_arcsec: float = 150.0
    saturation: float = 8e4
    placing_error_pixels: float = 0.12
    offset_floor_arcsec: float = 2.5
    rolls: bool = False

    def quality_bits(self, mask: str | int) -> int:
        """Returns the quality flags that a value of `light_curves.quality_mask` rejects."""
        return mask if isinstance(mask, int) else self.quality_masks[mask]


OTHER = "other"

# Each `epochs_bjd` covers the mission's years, and one more year on either side.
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
            segment_of_file=_kepler_quarter,
        ),
        limb_darkening_scale=1.0,
        photon_k=21_000,
        reach_arcsec=50.0,
        saturation=1.3e5,
        placing_error_pixels=0.35,
        offset_floor_arcsec=0.067,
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
        limb_darkening_scale=1.0,
        photon_k=21_000,
        reach_arcsec=60.0,
        saturation=1.3e5,
        placing_error_pixels=0.35,
        offset_floor_arcsec=0.067,
        rolls=True,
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
    """Returns a mission's record. Without a name, it is the record for all other telescopes."""
    return MISSIONS[name or OTHER]


def mission_of_id(stated: str, star_id: int) -> str:
    """Returns the stated mission, unless the id belongs to a later one on the same telescope, as K2's do."""
    for name, mission in MISSIONS.items():
        if mission.inherits:
            earlier_mission, first_own_id = mission.inherits
            if stated == earlier_mission and star_id >= first_own_id:
                return name
    return stated
