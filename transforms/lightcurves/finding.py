"""Finding stars' files under a folder of any layout, with one walk for all stars."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from exobeam import storage
from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.manifest import CONFIG
from exobeam.configs.missions import MISSION_BY_PREFIX, OTHER
from exobeam.configs.products import CSV, Header, Product
from exobeam.errors import InputError
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.products import gaia_ids_of, known_products, star_of
from exobeam.transforms.lightcurves.walking import walk
from exobeam.transforms.star_ids import FIRST_GAIA_ID, GAIA_PREFIX, ID_PREFIXES, StarId

_FITS_SUFFIXES = tuple(x + zipped for x in (".fits", ".fit", ".fts") for zipped in ("", ".gz"))
TEXT_SUFFIXES = tuple(
    x + zipped for x in (".csv", ".tsv", ".txt", ".dat", ".tbl", ".ecsv", ".xls") for zipped in ("", ".gz")
)
_NOT_A_LIGHT_CURVE = re.compile(r"(-targ|[_-]tp|_dvt|ffi[cr]|ffi-\w+|[_-][ls]?cbv|_astrocut)\.fit")
_OWN_NAME = re.compile(rf"({ID_PREFIXES}|{GAIA_PREFIX}|star)?[ _-]?(\d{{1,19}})(?![a-z0-9])")
_DAY, _MONTH, _YEAR = (
    r"(?:0?[1-9]|[12]\d|3[01])",
    r"(?:0?[1-9]|1[0-2]|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)",
    r"(?:19|20)\d\d",
)
_DATE = re.compile(
    rf"(?:{_YEAR}([-_. ]){_MONTH}\1{_DAY}|{_DAY}([-_. "
    rf"])(?:{_MONTH}|{_DAY})\2{_YEAR}|{_YEAR}-(?:0[1-9]|1[0-2]))(?!\d)"
)
# `20240301.csv` may be a star's; followed by more, it is a night's.
_COMPACT_DATE = re.compile(rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[-_ ]")
_PREFIXED_ID = re.compile(rf"(?<![a-z])({ID_PREFIXES}|{GAIA_PREFIX})[ _-]?(\d{{1,19}})(?!\d)")
_INJECTED = re.compile(r"_injected-(inj\d)")
_HEADER_BYTES = 12 * 2880
_HOW_TO_NAME = "start it with the star's id, as in 12_night1.csv or TIC 25155310.csv"


@dataclass(frozen=True, slots=True)
class FoundFile:
    path: str
    stamp: str = ""  # Changes when the file does.
    mission: str | None = None  # None: the name does not say, as in `757450.csv`.
    product: str | None = None  # None: only the content can say.
    injected_group: str | None = None
    catalogue_id: int | None = None  # The star's id in its mission's catalogue, if it goes by Gaia's.


class _Identity(NamedTuple):
    star_id: int
    mission: str | None
    product: str | None


class FileIndex:
    """The light-curve files under `folder` that belong to the stars with these ids, or to any star.

    Attributes:
        unrecognised: the files that belong to no star at all, and those that their owner has named for a
            star that was not asked for. An archive's files of other stars are not listed.
    """

    def __init__(self, folder: str, star_ids: Collection[int] | None, settings: LightCurveSettings) -> None:
        if not storage.is_remote(folder) and not os.path.isdir(folder):
            raise InputError(f"the light-curve folder {folder} does not exist or is not a folder")
        self.folder = folder
        self.unrecognised: list[UnusedFile] = []
        self._files: dict[int, list[FoundFile]] = defaultdict(list)
        gaia_ids = {x for x in star_ids or () if x >= FIRST_GAIA_ID}
        # Until the headers have been read, any file may be a Gaia star's.
        wanted = None if gaia_ids else star_ids
        products = known_products(settings)
        for path, stamp in walk(folder, wanted, self.unrecognised):
            name = os.path.basename(path).lower()
            found = _identify(path, name, products, star_ids)
            if isinstance(found, str):
                self.unrecognised.append(UnusedFile(path, _link_fault(path) or found, is_faulty=True))
            elif wanted is None or found.star_id in wanted:
                group = match[1] if (match := _INJECTED.search(name)) else None
                file = FoundFile(
                    path, stamp or storage.local_stamp(path), found.mission, found.product, group
                )
                self._files[found.star_id].append(file)
            elif found.product == CSV or not found.mission:
                reason = f"it is taken for star {found.star_id}'s, which is not among this run's stars"
                self.unrecognised.append(UnusedFile(path, reason))
        if gaia_ids:
            self._add_by_gaia_id(gaia_ids)
            self._files = {x: files for x, files in self._files.items() if x in (star_ids or ())}
        # An output folder of ours may lie among the light curves.
        outputs = tuple(
            x.path.removesuffix(CONFIG) for x in self.unrecognised if x.path.endswith(f"/{CONFIG}")
        )
        outputs = tuple(x for x in outputs if x != f"{folder}/")
        self.unrecognised = sorted(x for x in self.unrecognised if not x.path.startswith(outputs))

    def files(self, star: StarId) -> tuple[FoundFile, ...]:
        return tuple(f for f in self._files.get(star.id, ()) if f.mission in (star.mission, None))

    def stars(self, only: str | None = None) -> list[StarId]:
        """Every star that has a file, in order. With a mission, `only` its stars and those that name none."""
        return sorted(
            StarId(mission, star_id)
            for star_id, files in self._files.items()
            for mission in {file.mission for file in files if file.mission} or {only or OTHER}
            if only in (None, mission)
        )

    def fingerprint(self) -> str:
        """Changes when any of the files does, or one is added or removed."""
        stamps = sorted((file.path, file.stamp) for files in self._files.values() for file in files)
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def mission_of(self, star_id: int) -> str:
        """The mission whose files were found for a bare id."""
        missions = {file.mission for file in self._files.get(star_id, ()) if file.mission}
        if len(missions) > 1:
            raise InputError(
                f"{self.folder} has files of star {star_id} from both "
                f"{' and '.join(sorted(missions))}: say which with --set events.mission=..."
            )
        return missions.pop() if missions else OTHER

    def _add_by_gaia_id(self, gaia_ids: set[int]) -> None:
        """One file that carries both ids brings all the star's files."""
        for star_id, files in list(self._files.items()):
            # A mission's own products carry no Gaia id, and may be millions.
            headers = (_header(x.path) for x in files if x.product in (None, "eleanor"))
            carried = {x for header in headers if header for x in gaia_ids_of(header)}
            for gaia_id in (carried & gaia_ids) - {star_id}:
                self._files[gaia_id] += [replace(x, catalogue_id=star_id) for x in files if x.mission]


def mission_in_name(name: str) -> str | None:
    """The mission whose catalogue a file's name cites, as `TIC 25155310.csv` does."""
    return MISSION_BY_PREFIX.get(match[1]) if (match := _PREFIXED_ID.search(name.lower())) else None


def _header(path: str) -> Header | None:
    return primary_header(read_start(path, _HEADER_BYTES))


def _identify(
    path: str, name: str, products: dict[str, Product], wanted: Collection[int] | None
) -> _Identity | str:
    """A file's star, mission and product, from its name where that is enough. Or why it has none."""
    is_fits, is_text = name.endswith(_FITS_SUFFIXES), name.endswith(TEXT_SUFFIXES)
    if is_fits and _NOT_A_LIGHT_CURVE.search(name):
        is_fits = False
    for product_name, product in products.items():
        if (product.read or is_fits or is_text) and (star_id := product.star_in(name)) is not None:
            return _Identity(star_id, product.mission, product_name if product.read or is_fits else CSV)
    if not (is_fits or is_text):
        return "it is not a kind of light-curve file that exobeam reads"
    own = _OWN_NAME.match(name)
    is_dated = _DATE.match(name) or (own and _COMPACT_DATE.match(name) and int(own[2]) not in (wanted or ()))
    if is_dated or not own:
        own = _PREFIXED_ID.search(name)
    mission = MISSION_BY_PREFIX.get(own[1]) if own else None
    if (
        is_fits
        and not (mission and own and not own.start())
        and (header := _header(path))
        and (star := star_of(header))
    ):
        return _Identity(star.id, star.mission, None)
    if own and int(own[2]) < 2**63:
        return _Identity(int(own[2]), mission, None if is_fits else CSV)
    if is_fits:
        return (
            "its name and its header give no star"
            if storage.is_remote(path) or storage.size(path)
            else "it is empty"
        )
    return f"its name {'starts with a date' if is_dated else 'gives no star'}: {_HOW_TO_NAME}"


def _link_fault(path: str) -> str:
    is_broken = os.path.islink(path) and not os.path.exists(path)
    return f"it is a link to {os.readlink(path)}, which leads nowhere" if is_broken else ""
