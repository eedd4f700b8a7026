"""Finding stars' files under a folder of any layout, with one walk for all stars."""

import hashlib
import logging
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from exobeam import storage
from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSION_BY_PREFIX, MISSIONS, OTHER
from exobeam.configs.products import CSV, Product
from exobeam.errors import InputError
from exobeam.text import plural
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.fits import primary_header
from exobeam.transforms.lightcurves.products import known_products, star_of
from exobeam.transforms.star_ids import ID_PREFIXES, StarId

_log = logging.getLogger(__name__)

_FITS = (".fits", ".fit", ".fits.gz", ".fit.gz")
_TEXT = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_NOT_A_LIGHT_CURVE = re.compile(r"(-targ|[_-]tp|_dvt|ffi[cr]|ffi-\w+|[_-][ls]?cbv|_astrocut)\.fit")
_OWN_NAME = re.compile(rf"({ID_PREFIXES}|star)?[ _-]?(\d{{1,18}})(?![a-z0-9])")
_INJECTED = re.compile(r"_injected-(inj\d)")
_STAR_FOLDERS = [re.compile(pattern) for mission in MISSIONS.values() for pattern in mission.star_folders]
_HEADER_BYTES = 12 * 2880


@dataclass(frozen=True, slots=True)
class FoundFile:
    path: str
    stamp: str = ""  # Changes when the file does.
    mission: str | None = None  # None: the name does not say, as in `757450.csv`.
    product: str | None = None  # None: only the content can say.
    injected_group: str | None = None


class FileIndex:
    """The light-curve files under `folder` that belong to the stars with these ids."""

    def __init__(self, folder: str, star_ids: Collection[int], settings: LightCurveSettings) -> None:
        if not storage.is_remote(folder) and not os.path.isdir(folder):
            raise InputError(f"the light-curve folder {folder} does not exist or is not a folder")
        self.folder = folder
        self._files: dict[int, list[FoundFile]] = defaultdict(list)
        products, nameless = known_products(settings), []
        own_formats = {name: product for name, product in products.items() if product.read}
        for path, stamp in _walk(folder, star_ids):
            name = os.path.basename(path).lower()
            found = _by_name(name, own_formats)
            if not found and name.endswith(_FITS + _TEXT) and not _NOT_A_LIGHT_CURVE.search(name):
                found = _identify(path, name, products)
                nameless += [path] if not found and name.endswith(_FITS) else []
            if found and found[0] in star_ids:
                group = match[1] if (match := _INJECTED.search(name)) else None
                file = FoundFile(path, stamp or storage.local_stamp(path), *found[1:], group)
                self._files[found[0]].append(file)
        if nameless:
            count = plural(len(nameless), "FITS file")
            _log.warning("Ignoring %s whose name and header give no star: %s", count, nameless[0])

    def files(self, star: StarId) -> tuple[FoundFile, ...]:
        return tuple(f for f in self._files.get(star.id, ()) if f.mission in (star.mission, None))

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


def _by_name(name: str, products: dict[str, Product]) -> tuple[int, str | None, str | None] | None:
    """The star id, mission and product that a file's name promises."""
    for product_name, product in products.items():
        if (star_id := product.star_in(name)) is not None:
            return star_id, product.mission, product_name
    return None


def _identify(
    path: str, name: str, products: dict[str, Product]
) -> tuple[int, str | None, str | None] | None:
    """A FITS or CSV file's star id, mission and product, from its name where that is enough."""
    is_fits = name.endswith(_FITS)
    if found := _by_name(name, products):
        return found if is_fits else (*found[:2], CSV)
    own = _OWN_NAME.match(name)
    prefix = MISSION_BY_PREFIX.get(own[1]) if own else None
    if is_fits and not prefix:
        header = primary_header(read_start(path, _HEADER_BYTES))
        if header and (star := star_of(header)):
            return star.id, star.mission, None
    return (int(own[2]), prefix, None if is_fits else CSV) if own else None


def _walk(root: str, star_ids: Collection[int]) -> Iterator[tuple[str, str]]:
    """Each file's path and stamp. Hidden names and other stars' folders are passed over."""
    if (everything := storage.walk_if_cheaper(root, len(star_ids))) is None:
        yield from _walk_folder_by_folder(root, star_ids)
        return

    @cache
    def is_wanted(below: str) -> bool:
        parent, name = posixpath.split(below)
        is_ours = not (_is_hidden(name) or _belongs_to_another(storage.join(root, below), star_ids))
        return not below or (is_ours and is_wanted(parent))

    # In the order of a walk, so that a star's task does not depend on how the files were listed.
    for path in sorted(everything, key=lambda path: (path.count("/"), path.split("/"))):
        below, name = posixpath.split(path)
        if not name.startswith(".") and "//" not in f"/{path}" and is_wanted(below):
            yield storage.join(root, path), everything[path]


def _walk_folder_by_folder(root: str, star_ids: Collection[int]) -> Iterator[tuple[str, str]]:
    level, linked = [root], {os.path.realpath(root)}
    remote = storage.is_remote(root)
    with ThreadPoolExecutor(storage.LOOKUPS_AT_ONCE) as pool:
        while level:
            listings = (pool.map if remote else map)(_list, level)
            below = []
            for folder, (folders, files) in zip(level, listings, strict=True):
                for name, stamp in files.items():
                    if not name.startswith("."):
                        yield storage.join(folder, name), stamp
                for name in folders:
                    path = storage.join(folder, name)
                    if _is_hidden(name) or _belongs_to_another(path, star_ids):
                        continue
                    if not remote and os.path.islink(path):
                        if (target := os.path.realpath(path)) in linked:
                            continue
                        linked.add(target)
                    below.append(path)
            level = below


def _list(folder: str) -> storage.Listing:
    try:
        return storage.list_folder(folder)
    except InputError as error:  # One locked folder, such as lost+found, should not end the run.
        _log.warning("%s", error)
        return storage.Listing([], {})


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and not name.startswith(".lightkurve")


def _belongs_to_another(folder: str, star_ids: Collection[int]) -> bool:
    for pattern in _STAR_FOLDERS:
        if match := pattern.search(folder.replace(os.sep, "/")):
            return int(match["id"].replace("/", "")) not in star_ids
    return False
