"""Finding stars' files under a folder of any layout, with one walk for all stars."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from exobeam import storage
from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.manifest import CONFIG
from exobeam.configs.missions import MISSION_BY_PREFIX, OTHER
from exobeam.configs.products import CSV, PIXEL_PRODUCTS, PIXELS, Header, Product
from exobeam.errors import InputError
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.lightcurves.cutouts import Cutout
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.folder_walk import walk
from exobeam.transforms.lightcurves.pixel_file import is_pixel_file
from exobeam.transforms.lightcurves.products import gaia_ids_of, known_products, star_of
from exobeam.transforms.star_ids import CUTOUT_IDS, FIRST_GAIA_ID, GAIA_PREFIX, ID_PREFIXES, StarId

_FITS_SUFFIXES = tuple(suffix + zipped for suffix in (".fits", ".fit", ".fts") for zipped in ("", ".gz"))
TEXT_SUFFIXES = tuple(
    suffix + zipped
    for suffix in (".csv", ".tsv", ".txt", ".dat", ".tbl", ".ecsv", ".xls", ".parquet", ".parq", ".pq")
    for zipped in ("", ".gz")
)
_NOT_A_LIGHT_CURVE = re.compile(r"(_dvt|ffi[cr]|ffi-\w+|[_-][ls]?cbv)\.fit")
_LEADING_ID = re.compile(rf"({ID_PREFIXES}|{GAIA_PREFIX}|star)?[ _-]?(\d{{1,19}})(?![a-z0-9])")
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2]|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"(?:{_YEAR}([-_. ]){_MONTH}\1{_DAY}"  # 2024-03-01
    rf"|{_DAY}([-_. ])(?:{_MONTH}|{_DAY})\2{_YEAR}"  # 01-03-2024 or 03-01-2024
    rf"|{_YEAR}-(?:0[1-9]|1[0-2]))(?!\d)"  # 2024-03
)
# In `20240301.csv` the digits may be a star's id. Followed by more, as in `20240301_r.csv`, they are a date.
_COMPACT_DATE = re.compile(rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[-_ ]")
_PREFIXED_ID = re.compile(rf"(?<![a-z])({ID_PREFIXES}|{GAIA_PREFIX})[ _-]?(\d{{1,19}})(?!\d)")
_INJECTED = re.compile(r"_injected-(inj\d)")
_HEADER_BYTES = 12 * 2880
_HOW_TO_NAME = "start it with the star's id, as in 12_night1.csv or TIC 25155310.csv"


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A light-curve file that has been found for a star, and not read yet.

    Attributes:
        path: where the file is.
        stamp: text that changes whenever the file does, such as its size and modification time.
        mission: the star's mission; None if the file does not say, as with `757450.csv`.
        product: the name of the file's product; None if only its content can tell.
        injected_group: inj1, inj2 or inj3 for one of Kepler DR25's files with injected signals; else None.
        catalogue_id: if the star was asked for by its Gaia id, its id in the mission's catalogue, which is
            what the file goes by; else None.
        position: for a cutout, the right ascension and declination of the star in it; else None.
    """

    path: str
    stamp: str = ""
    mission: str | None = None
    product: str | None = None
    injected_group: str | None = None
    catalogue_id: int | None = None
    position: tuple[float, float] | None = None


class _Identity(NamedTuple):
    star_id: int
    mission: str | None
    product: str | None


class FileIndex:
    """The light-curve files under `folder` of the stars in `star_ids`, or of every star if that is None.

    Attributes:
        unrecognised: the files that could not be matched to any star, and files that a user has named for a
            star that was not asked for. Archive files of other stars are not listed.
    """

    def __init__(
        self,
        folder: str,
        star_ids: Collection[int] | None,
        settings: LightCurveSettings,
        pixels: str | None = None,
    ) -> None:
        for place, what in ((pixels, "pixel"), (folder, "light-curve")):
            if place and not storage.is_remote(place) and not os.path.isdir(place):
                raise InputError(f"the {what} folder {place} does not exist or is not a folder")
        self.folder, self._pixel_folder = folder, pixels
        self._pixels: dict[int, list[FoundFile]] = defaultdict(list)
        self._cutouts: dict[FoundFile, Cutout] = {}
        self.unrecognised: list[UnusedFile] = []
        self._files: dict[int, list[FoundFile]] = defaultdict(list)
        gaia_ids = {
            star_id for star_id in star_ids or () if star_id >= FIRST_GAIA_ID and star_id not in CUTOUT_IDS
        }
        # Until the headers have been read, any file may be a Gaia star's.
        wanted = None if gaia_ids else star_ids
        products = known_products(settings)
        for path, stamp in walk(folder, wanted, self.unrecognised):
            name = os.path.basename(path).lower()
            identity = "" if is_pixel_file(name) else _identify(path, name, products, star_ids)
            if is_pixel_file(name) or (not isinstance(identity, str) and identity.product == PIXELS):
                self._add_pixel_file(path, stamp, wanted)
            elif isinstance(identity, str):
                reason = _broken_link_reason(path) or identity
                self.unrecognised.append(UnusedFile(path, reason, is_faulty=True))
            elif wanted is None or identity.star_id in wanted:
                injected = _INJECTED.search(name)
                file = FoundFile(
                    path=path,
                    stamp=stamp or storage.local_stamp(path),
                    mission=identity.mission,
                    product=identity.product,
                    injected_group=injected[1] if injected else None,
                )
                self._files[identity.star_id].append(file)
            elif identity.product == CSV or not identity.mission:
                reason = f"it is taken for star {identity.star_id}'s, which is not among this run's stars"
                self.unrecognised.append(UnusedFile(path, reason))
        for path, stamp in walk(pixels, wanted, self.unrecognised) if pixels and pixels != folder else ():
            is_fits = path.lower().endswith(_FITS_SUFFIXES)
            if is_pixel_file(path) or (is_fits and is_pixel_file(path, read_start(path, _HEADER_BYTES))):
                self._add_pixel_file(path, stamp, wanted)
        if star_ids is None:
            self._name_cutouts()
        if gaia_ids:
            self._add_by_gaia_id(gaia_ids)
            self._files = {
                star_id: files for star_id, files in self._files.items() if star_id in (star_ids or ())
            }
        self.unrecognised = sorted(_outside_output_folders(self.unrecognised, folder))

    def files(self, star: StarId) -> tuple[FoundFile, ...]:
        """Returns the star's light-curve files or, if it has none, its pixel files."""
        return _of_mission(self._files.get(star.id, ()), star) or _of_mission(
            self._pixels.get(star.id, ()), star
        )

    @property
    def has_cutouts(self) -> bool:
        return bool(self._cutouts)

    def pixel_files(self, star: StarId) -> tuple[FoundFile, ...]:
        """Returns the star's files in the folder of pixels, and any that its light curve is made from."""
        own = self.files(star)
        return tuple(
            file
            for file in _of_mission(self._pixels.get(star.id, ()), star)
            if file in own or (self._pixel_folder and file.path.startswith(f"{self._pixel_folder}/"))
        )

    def place(self, star: StarId, position: tuple[float, float] | None) -> None:
        """Gives a star the cutouts that cover its position, which is otherwise taken from its first file."""
        if self._cutouts and not position and (files := self._files.get(star.id)):
            header = _read_header(files[0].path)
            centre = header and Cutout.of(header)
            position = (centre.ra, centre.dec) if centre else None
        known = {file.path for file in self._pixels.get(star.id, ())}
        for file, cutout in self._cutouts.items():
            if position and file.path not in known and cutout.distance(position) < cutout.reach:
                self._pixels[star.id].append(replace(file, mission=None, position=position))

    def spare_pixel_files(self, stars: Collection[StarId]) -> list[UnusedFile]:
        """Returns the cutouts, and these stars' own pixel files, that are not used."""
        used = {file.path for star in stars for file in self.pixel_files(star)}
        own = (file for star in stars for file in _of_mission(self._pixels.get(star.id, ()), star))
        reasons = {
            file.path: "it is a cutout, and no star is known to lie well inside it" for file in self._cutouts
        }
        reasons |= {file.path: "it is a pixel file, which only --pixels would use" for file in own}
        return [UnusedFile(path, reason) for path, reason in reasons.items() if path not in used]

    def _add_pixel_file(self, path: str, stamp: str, wanted: Collection[int] | None) -> None:
        name, file = (
            os.path.basename(path).lower(),
            FoundFile(path, stamp or storage.local_stamp(path), product=PIXELS),
        )
        named = ((x.star_id_from_name(name), x.mission) for x in PIXEL_PRODUCTS.values())
        star_id, mission = next((star for star in named if star[0]), (None, None))
        header = None if star_id else _read_header(path)
        if header and (star := star_of(header)):
            star_id, mission = star.id, star.mission
        elif not star_id and (cited := _PREFIXED_ID.search(name)):
            star_id, mission = int(cited[2]), MISSION_BY_PREFIX.get(cited[1])
        if header and not star_of(header) and (cutout := Cutout.of(header, read_start(path, 2**16))):
            self._cutouts[file] = cutout
            star_id = star_id or (cutout.star_id if cutout.star_id in (wanted or ()) else None)
        elif not star_id:
            self.unrecognised.append(
                UnusedFile(path, "it gives neither a star nor a position", is_faulty=True)
            )
        if star_id and (wanted is None or star_id in wanted):
            self._pixels[star_id].append(replace(file, mission=mission))

    def _name_cutouts(self) -> None:
        """Makes a star of the centre of each cutout that is not centred on one of the folder's own stars."""
        for star in self.stars() if self._cutouts else ():
            self.place(star, None)
        centred = {
            file.path
            for files in self._pixels.values()
            for file in files
            for original, cutout in self._cutouts.items()
            if original.path == file.path
            and (not file.position or cutout.distance(file.position) < 21 / 3600)
        }
        for file, cutout in self._cutouts.items():
            if file.path not in centred:
                self._pixels[cutout.star_id].append(file)

    def stars(self, only: str | None = None) -> list[StarId]:
        """Returns every star that has a file, in order.

        If `only` names a mission, other missions' stars are left out, and stars whose files name no mission
        are taken to be its own.
        """
        stars = []
        for star_id, files in (self._pixels | self._files).items():
            missions = {file.mission for file in files if file.mission} or {only or OTHER}
            stars += [StarId(mission, star_id) for mission in missions if only in (None, mission)]
        return sorted(stars)

    def fingerprint(self) -> str:
        """Returns a hash that changes when any of the files does, or when one is added or removed."""
        stamps = sorted(
            (file.path, file.stamp)
            for files in (*self._files.values(), *self._pixels.values())
            for file in files
        )
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def mission_of(self, star_id: int) -> str:
        """Returns the mission of the files that were found for a star whose id has no mission."""
        missions = {
            file.mission
            for file in self._files.get(star_id) or self._pixels.get(star_id) or ()
            if file.mission
        }
        if len(missions) > 1:
            raise InputError(
                f"{self.folder} has files of star {star_id} from both "
                f"{' and '.join(sorted(missions))}: say which with --set events.mission=..."
            )
        return missions.pop() if missions else OTHER

    def _add_by_gaia_id(self, gaia_ids: set[int]) -> None:
        """Lists a star's files under its Gaia id too, if the header of any one of them gives that id."""
        for star_id, files in list(self._files.items()):
            # A mission's own products carry no Gaia id, and there may be millions, so they are not opened.
            headers = (_read_header(file.path) for file in files if file.product in (None, "eleanor"))
            in_headers = {gaia_id for header in headers if header for gaia_id in gaia_ids_of(header)}
            for gaia_id in (in_headers & gaia_ids) - {star_id}:
                self._files[gaia_id] += [
                    replace(file, catalogue_id=star_id) for file in files if file.mission
                ]


def _of_mission(files: Iterable[FoundFile], star: StarId) -> tuple[FoundFile, ...]:
    return tuple(file for file in files if file.mission in (star.mission, None))


def mission_in_name(name: str) -> str | None:
    """Returns the mission whose catalogue a file's name cites, as `TIC 25155310.csv` does."""
    match = _PREFIXED_ID.search(name.lower())
    return MISSION_BY_PREFIX.get(match[1]) if match else None


def _outside_output_folders(files: list[UnusedFile], root: str) -> list[UnusedFile]:
    """Drops the files in any of exobeam's output folders below `root`, which are known by their config."""
    with_config = {file.path.removesuffix(CONFIG) for file in files if file.path.endswith(f"/{CONFIG}")}
    output_folders = tuple(with_config - {f"{root}/"})
    return [file for file in files if not file.path.startswith(output_folders)]


def _read_header(path: str) -> Header | None:
    return primary_header(read_start(path, _HEADER_BYTES))


def _identify(
    path: str, name: str, products: dict[str, Product], wanted: Collection[int] | None
) -> _Identity | str:
    """Returns a file's star, mission and product, or else the reason why it has no star.

    The name decides where it can, so that most files are never opened.
    """
    is_fits, is_text = name.endswith(_FITS_SUFFIXES), name.endswith(TEXT_SUFFIXES)
    if is_fits and _NOT_A_LIGHT_CURVE.search(name):
        is_fits = False
    for product_name, product in products.items():
        if (product.read or is_fits or is_text) and (star_id := product.star_id_from_name(name)) is not None:
            return _Identity(star_id, product.mission, product_name if product.read or is_fits else CSV)
    if not (is_fits or is_text):
        return "it is not a kind of light-curve file that exobeam reads"

    # In both patterns of an id, group 1 is the catalogue's prefix and group 2 is the digits.
    id_match = _LEADING_ID.match(name)
    is_compact_date = id_match and _COMPACT_DATE.match(name) and int(id_match[2]) not in (wanted or ())
    is_dated = _DATE.match(name) or is_compact_date
    if is_dated or not id_match:
        id_match = _PREFIXED_ID.search(name)
    mission = MISSION_BY_PREFIX.get(id_match[1]) if id_match else None
    starts_with_catalogue_id = mission and id_match and id_match.start() == 0
    if is_fits and not starts_with_catalogue_id:
        start = read_start(path, _HEADER_BYTES)
        if is_pixel_file(name, start):
            return _Identity(0, None, PIXELS)
        if (header := primary_header(start)) and (star := star_of(header)):
            return _Identity(star.id, star.mission, None)
    if id_match and int(id_match[2]) < 2**63:
        return _Identity(int(id_match[2]), mission, None if is_fits else CSV)
    if is_fits:
        return "its name and its header give no star" if storage.size(path) else "it is empty"
    return f"its name {'starts with a date' if is_dated else 'gives no star'}: {_HOW_TO_NAME}"


def _broken_link_reason(path: str) -> str:
    is_broken = os.path.islink(path) and not os.path.exists(path)
    return f"it is a link to {os.readlink(path)}, which leads nowhere" if is_broken else ""
